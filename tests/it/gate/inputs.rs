use std::process::{Command, Stdio};

use super::project::{KERNELS, Project, text, with_strided_load};

#[test]
fn a_folder_gives_its_ptx_files_in_order() {
    let project = Project::with(&[
        ("d/b.PTX", KERNELS),
        ("d/a/clang.s", KERNELS),
        ("d/.hidden/k.ptx", KERNELS),
        ("d/x86.s", ".version \"01.01\"\n.text\nret\n"),
        ("d/notes.txt", KERNELS),
    ]);
    let report = project.run("d d/notes.txt d/b.PTX --format json").exits(0).json();
    let files = report["files"].as_array().unwrap().iter();
    let paths: Vec<String> = files.map(|file| text(&file["path"]).replace('\\', "/")).collect();
    assert_eq!(paths[..4], ["d/.hidden/k.ptx", "d/a/clang.s", "d/b.PTX", "d/notes.txt"]);
    assert_eq!(paths.len(), if cfg!(windows) { 5 } else { 4 });
}

#[test]
fn the_status_tells_findings_from_bad_usage() {
    let project = Project::with(&[("k.ptx", KERNELS), ("bad.ptx", "add"), ("none/readme", "")]);
    project.run("k.ptx").exits(0);
    project.run("check k.ptx --fail-on warning").exits(1);
    project.run("bad.ptx").exits(1);
    project.run("none").exits(2).complains("no PTX files below none");
    project
        .run("gone.ptx k.ptx")
        .exits(2)
        .complains("cannot read gone.ptx")
        .prints("bank-conflict");
    project.run("k.ptx --only bank-conflit").exits(2).complains("did you mean `bank-conflict`?");
    project.run("k.ptx --block 0").exits(2);
    project.run("k.ptx --arch sm_81").exits(2);
    project.run("k.ptx --format html").exits(2).complains("ptxlint report");
    project.run("reprot k.ptx").exits(2).complains("did you mean the command `report`?");
    project.run("").exits(2).complains("Usage");
}

#[cfg(unix)]
#[test]
fn a_link_loop_is_named_and_the_rest_is_checked() {
    let project = Project::with(&[("d/k.ptx", KERNELS)]);
    std::os::unix::fs::symlink("nowhere", project.path("d/stale.so")).unwrap();
    project.write("d/real/k.ptx", KERNELS);
    std::os::unix::fs::symlink("real", project.path("d/second-way")).unwrap();
    project.run("d").exits(0).prints("Checked 2 files");
    std::os::unix::fs::symlink(".", project.path("d/again")).unwrap();
    project.run("d").exits(2).complains("d/again: a symbolic link loop").prints("Checked 2 files");
}

#[test]
fn output_is_the_same_for_any_number_of_threads() {
    let project = Project::with(&[]);
    for index in 0..12 {
        project.write(&format!("{index}.ptx"), with_strided_load(KERNELS));
    }
    for format in ["human", "json", "html"] {
        let run = |jobs| project.run(&format!("report . --format {format} --jobs {jobs}")).stdout;
        assert_eq!(run(1), run(5));
    }
}

#[test]
fn a_closed_pipe_ends_quietly_with_the_true_status() {
    let project = Project::with(&[("a.ptx", KERNELS), ("z.ptx", "add")]);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = Command::new(env!("CARGO_BIN_EXE_ptxlint"));
    command.arg("report").arg(project.path("")).stdout(writer).stderr(Stdio::piped());
    let output = command.output().unwrap();
    assert_eq!((output.status.code(), output.stderr.as_slice()), (Some(1), &b""[..]));
}
