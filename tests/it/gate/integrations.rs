//! The files that other tools read: the Action, the hook and the completions.

use super::project::{KERNELS, Project};

#[test]
fn completions_know_the_commands_and_flags() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        let run = Project::with(&[]).run(&format!("completions {shell}")).exits(0);
        run.prints("merge").prints("write-baseline");
    }
}

#[test]
fn the_hook_runs_on_the_files_that_it_is_given() {
    let hooks = include_str!("../../../.pre-commit-hooks.yaml");
    let entry = hooks.lines().find_map(|line| line.trim().strip_prefix("entry: ptxlint ")).unwrap();
    let project = Project::with(&[("good.ptx", KERNELS), ("bad.ptx", "add")]);
    project.run(&format!("{entry} good.ptx")).exits(0);
    project.run(&format!("{entry} good.ptx bad.ptx")).exits(1);
}

/// Runs the last step of the Action as a runner would.
#[cfg(unix)]
#[test]
fn the_action_annotates_gates_and_writes_sarif() {
    let action = include_str!("../../../action.yml");
    let script = action.rsplit("run: |\n").next().unwrap();
    let project = Project::with(&[("out dir/k.ptx", KERNELS)]);
    let run = |baseline: &str| {
        let mut step = assert_cmd::Command::new("bash");
        step.args(["-eo", "pipefail", "-c", script])
            .current_dir(project.path(""))
            .env_remove("GITHUB_PATH")
            .envs([
                ("PTXLINT", env!("CARGO_BIN_EXE_ptxlint")),
                ("PATHS", "out dir\n\n"),
                ("FAIL_ON", "warning"),
                ("BASELINE", baseline),
                ("SARIF", "results.sarif"),
                ("ARGS", "--arch sm_90"),
            ]);
        super::project::Run::of(&mut step)
    };
    run("").exits(1).prints("::warning file=out dir/k.ptx,");
    assert!(project.read("results.sarif").contains(r#""ruleId":"bank-conflict""#));
    project.run(". --write-baseline base.json").exits(0);
    assert_eq!(run("base.json").exits(0).stdout, "");
}
