//! A team adopts ptxlint, and it catches their next regression.

use super::project::{KERNELS, Project, recompiled, with_strided_load};

const GATE: &str = "build --baseline ptxlint-baseline.json --format short";

#[test]
fn a_baseline_lets_old_findings_pass_and_stops_a_new_one() {
    let config = "[rules]\nbank-conflict = 'deny'\nuncoalesced-access = 'deny'\n";
    let laptop = Project::with(&[("ptxlint.toml", config), ("build/kernels.ptx", KERNELS)]);
    laptop.run("build").exits(1).prints("error[bank-conflict]");
    laptop.run("build --write-baseline ptxlint-baseline.json").exits(0);
    assert_eq!(laptop.run(GATE).exits(0).stdout, "");
    let main_report = laptop.run("report build --format json").stdout;

    let runner = Project::with(&[
        ("ptxlint.toml", config),
        ("ptxlint-baseline.json", &laptop.read("ptxlint-baseline.json")),
        ("main.json", &main_report),
        ("build/kernels.ptx", &recompiled(KERNELS)),
    ]);
    assert_eq!(runner.run(GATE).exits(0).stdout, "");
    runner.run("diff main.json build --fail-on-regression").exits(0).prints("3 the same");

    runner.write("build/kernels.ptx", recompiled(&with_strided_load(KERNELS)));
    let failed = runner.run(GATE).exits(1).prints("[uncoalesced-access]");
    assert_eq!(failed.stdout.lines().count(), 1, "{}", failed.stdout);

    let diff =
        runner.run("diff main.json build --fail-on-regression --format json").exits(1).json();
    let [changed] = diff["functions"].as_array().unwrap().as_slice() else { panic!("{diff}") };
    assert_eq!(changed["demangled"], "void demo::sum<8>(float*, float const*, int)");
    assert_eq!(changed["new_findings"][0]["rule"], "uncoalesced-access");
}
