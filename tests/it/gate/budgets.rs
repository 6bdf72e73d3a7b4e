use super::project::{KERNELS, Project, ptxas_log};

fn budgeted(name: &str, table: &str) -> Project {
    let config = format!("[[kernel]]\nname = '{name}'\n{table}\n");
    Project::with(&[("k.ptx", KERNELS), ("ptxlint.toml", &config), ("log", &ptxas_log(40, 8))])
}

#[track_caller]
fn assert_one(findings: &[String], start: &str) {
    assert!(matches!(findings, [only] if only.starts_with(start)), "{findings:?}");
}

#[test]
fn an_exact_figure_over_its_budget_fails_the_run() {
    budgeted("transpose", "budget.shared = 4096").run("k.ptx").exits(0);
    let project = budgeted("transpose", "budget.shared = 4096\ndynamic-shared = 1");
    project.run("k.ptx").exits(1).prints("over the `shared` budget of 4096: 4097 bytes");
    budgeted("copy", "budget.max-live = 8").run("k.ptx").exits(0);
    budgeted("copy", "budget.max-live = 7").run("k.ptx").exits(1).prints("8 words live at once");
}

#[test]
fn registers_warn_by_the_estimate_and_fail_by_a_log() {
    let project = budgeted("copy", "budget.registers = 2");
    assert_one(&project.findings("budget", "k.ptx"), "warning: over the `registers` budget of 2");
    project.run("k.ptx --ptxas-log log").exits(1).prints("ptxas allocated 40 on sm_80");
}

#[test]
fn a_spill_budget_says_when_it_checks_nothing() {
    let project = budgeted("copy", "budget.spill = 0");
    assert_one(&project.findings("budget", "k.ptx"), "note: the `spill` budget cannot be checked");
    assert_one(&project.findings("budget", "k.ptx --ptxas-log log"), "error: over the `spill`");
    let unlogged = budgeted("sum", "budget.spill = 0").findings("budget", "k.ptx --ptxas-log log");
    assert_one(&unlogged, "warning: the `spill` budget cannot be checked");
}

#[test]
fn occupancy_is_an_error_only_where_no_guess_decides_it() {
    let project = budgeted("copy", "dynamic-shared = 40000\nbudget.occupancy = 75");
    assert_one(&project.findings("budget", "k.ptx"), "warning: under the `occupancy` budget");
    assert_one(&project.findings("budget", "k.ptx --block 64"), "error: under the `occupancy`");
}

#[test]
fn a_baseline_tells_one_budget_from_another() {
    let project = budgeted("transpose", "budget.shared = 1");
    project.run("k.ptx --write-baseline base.json").exits(0);
    project.write("ptxlint.toml", "[[kernel]]\nname = 'transpose'\nbudget.max-live = 1");
    project.run("k.ptx --baseline base.json").exits(1).prints("`max-live`");
}

#[test]
fn a_budget_on_no_kernel_is_pointed_out() {
    let project = budgeted("tranpose", "budget.shared = 1");
    project.run(".").exits(0).complains("no function in this run is named `tranpose`");
    assert_eq!(project.run("k.ptx").stderr, "");
}
