use serde_json::{Value, json};

use super::project::{KERNELS, Project, example_config};
use crate::support::function;

const SUM: &str = "_ZN4demo3sumILi8EEEvPfPKfi";

fn configured(config: &str) -> Project {
    Project::with(&[("ptxlint.toml", config), ("build/deep/k.ptx", KERNELS)])
}

fn report(project: &Project, flags: &str) -> Value {
    project.run(&format!("report build --format json {flags}")).json()["files"][0].take()
}

#[test]
fn the_nearest_file_above_each_input_holds() {
    let project = configured("[rules]\nbank-conflict = 'deny'");
    project.write("lax/ptxlint.toml", "[rules]\nperformance = 'allow'");
    project.write("lax/k.ptx", KERNELS);
    let run = project.run(". --format short").exits(1).prints("deep/k.ptx");
    assert!(!run.stdout.contains("lax"));
    project.command("-").write_stdin(KERNELS).assert().code(1);
    project.run("build --no-config").exits(0);
    project.run("lax --config ptxlint.toml").exits(1);
}

#[test]
fn flags_win_over_the_file_and_a_rule_over_its_category() {
    let project =
        configured("arch = 'sm_90'\n[rules]\nbank-conflict = 'deny'\nperformance = 'allow'");
    project.run("build").exits(1);
    project.run("build --warn performance").exits(0).prints("warning[bank-conflict]");
    project.run("build --only correctness").exits(0);
    project.run("build --deny performance --allow bank-conflict").exits(0);
    assert_eq!(report(&project, "")["modules"][0]["arch"], "sm_90");
    assert_eq!(report(&project, "--arch sm_86")["modules"][0]["arch"], "sm_86");
}

#[test]
fn kernels_are_chosen_by_any_spelling_of_their_name() {
    let whole = "void demo::sum<8>(float*, float const*, int)";
    for name in [SUM, whole, "demo::sum<8>", "demo::sum", "sum<8>", "sum", "s?m*", "{sum,other}"] {
        let project =
            configured(&format!("block = 64\n[[kernel]]\nname = '{name}'\nblock = [16, 2]"));
        let file = report(&project, "");
        assert_eq!(function(&file, SUM)["occupancy"]["block"], json!([16, 2, 1]), "{name}");
        assert_eq!(function(&file, "copy")["occupancy"]["block"], json!([64, 1, 1]), "{name}");
    }
}

#[test]
fn a_later_table_wins_key_by_key_and_a_flag_over_both() {
    let project = configured(
        "[[kernel]]\nname = 'c*'\nblock = 32\ndynamic-shared = 512\n[[kernel]]\nname = 'copy'\nblock = 96",
    );
    let occupancy = |flags| function(&report(&project, flags), "copy")["occupancy"].clone();
    assert_eq!(occupancy("")["block"][0], 96);
    assert_eq!(occupancy("")["shared_bytes"], 512);
    assert_eq!(occupancy("--block 128")["block"][0], 128);
}

#[test]
fn a_threshold_turns_a_warning_into_a_note() {
    let project = configured("[thresholds]\nbank-conflict-ways = 33");
    project.run("build --fail-on warning").exits(0);
    project.run("build --fail-on warning --no-config").exits(1);
}

#[test]
fn excludes_hold_in_folders_but_not_for_a_named_file() {
    let project = configured("exclude = ['vendor/', '*.old.ptx', 'build/*.ptx']");
    for path in ["a/vendor/b/k.ptx", "build/deep/k.old.ptx", "build/top.ptx"] {
        project.write(path, "broken");
        project.run(path).exits(1);
    }
    project.run(".").exits(0).prints("Checked 1 file:");
    project.run("a").exits(2).complains("not excluded");
}

#[test]
fn a_bad_key_or_value_is_shown_with_advice() {
    for (config, advice) in [
        ("arhc = 'sm_80'", "did you mean `arch`?"),
        ("[rules]\nbank-conflicts = 'deny'", "did you mean `bank-conflict`?"),
        ("[rules]\nbank-conflict = 'warning'", "did you mean `warn`?"),
        ("[rules]\nbank-conflict = 'off'", "expected `allow`, `note`, `warn` or `deny`"),
        ("[budget]\nregsters = 3", "did you mean `registers`?"),
        ("[budget]\nshared = '48K'", "expected a number of bytes"),
        ("[budget]\noccupancy = 150", "150 is not a percentage"),
        ("arch = 'sm_81'", "sm_80"),
        ("block = [64, 64]", "at most 1024 threads"),
        ("[[kernel]]\nname = 'a[b'", "bad pattern"),
        ("[[kernel]]", "missing key `name`"),
        ("shiny = true\nversion = 2", "upgrade ptxlint"),
    ] {
        let (line, text) = (config.lines().count(), config.lines().last().unwrap());
        let run = configured(config).run("build").exits(2).complains(advice);
        run.complains(&format!("error: ptxlint.toml:{line}: ")).complains(&format!("│ {text}"));
    }
}

#[test]
fn the_example_in_the_manual_is_valid() {
    let example = example_config();
    configured(example).run("build").exits(1).prints("error[bank-conflict]");
}
