use super::project::{KERNELS, Project, with_strided_load};

fn sharded(shards: [&str; 2]) -> Project {
    let project = Project::with(&[("a.ptx", KERNELS), ("b.ptx", &with_strided_load(KERNELS))]);
    for (index, shard) in shards.iter().enumerate() {
        let report = project.run(&format!("report {shard} --format json"));
        project.write(&format!("{index}.json"), report.stdout);
    }
    project
}

#[test]
fn shards_by_file_or_by_device_merge_into_the_report_of_one_run() {
    for (shards, whole) in [
        (["b.ptx", "a.ptx"], "a.ptx b.ptx"),
        (["a.ptx b.ptx", "b.ptx"], "a.ptx b.ptx"),
        (["b.ptx --arch sm_90", "b.ptx --arch sm_80"], "b.ptx --arch sm_80,sm_90"),
    ] {
        let project = sharded(shards);
        let expected = project.run(&format!("report {whole} --format json")).json();
        assert_eq!(project.run("merge 0.json 1.json").exits(0).json(), expected, "{shards:?}");
    }
}

#[test]
fn a_merged_report_is_gated_and_printed_like_any_other() {
    let project = sharded(["a.ptx", "b.ptx"]);
    project
        .run("merge 0.json 1.json --fail-on warning --format human")
        .exits(1)
        .prints("at: a.ptx:");
    project.run("merge 0.json 1.json --format html").exits(0).prints("6 functions in 2 files");
    project.run("a.ptx b.ptx --write-baseline base.json").exits(0);
    project.run("merge 0.json 1.json --fail-on warning --baseline base.json").exits(0);
}

#[test]
fn different_files_under_one_name_both_stay() {
    let project = sharded(["a.ptx", "b.ptx"]);
    project.write("1.json", project.read("1.json").replace("b.ptx", "a.ptx"));
    assert_eq!(project.run("merge 0.json 1.json").json()["files"].as_array().unwrap().len(), 2);
}

#[test]
fn reports_from_powershell_and_from_the_first_release_open() {
    let report = include_str!("../../../fixtures/gate/report-v1.json");
    let utf16 = format!("\u{feff}{report}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [report.as_bytes().to_vec(), utf16] {
        let project = Project::with(&[]);
        project.write("old.json", saved);
        project.run("merge old.json --format short").exits(0).prints("[bank-conflict]");
    }
}

#[test]
fn one_bad_shard_stops_the_merge() {
    let project = sharded(["a.ptx", "b.ptx"]);
    project.write("1.json", r#"{"schema_version": 9}"#);
    assert_eq!(project.run("merge 0.json 1.json").exits(2).complains("newer ptxlint").stdout, "");
}
