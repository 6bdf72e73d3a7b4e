//! `rules`, `explain`, the rule pages, and the examples of every rule.

use serde_json::Value;

use crate::support::{diagnostics, json, ptxlint, report};

fn rules() -> Vec<Value> {
    json(ptxlint().arg("rules"))["rules"].as_array().unwrap().clone()
}

fn stdout(args: &[&str]) -> String {
    String::from_utf8(ptxlint().args(args).assert().success().get_output().stdout.clone()).unwrap()
}

#[test]
fn each_faulty_example_draws_its_rule_and_each_repair_does_not() {
    let mut failures = Vec::new();
    for rule in rules().iter().filter(|rule| rule["faulty"].is_string()) {
        let [faulty, repaired] =
            ["faulty", "repaired"].map(|it| report(rule[it].as_str().unwrap(), &[]));
        let name = &rule["name"];
        if !diagnostics(&faulty).iter().any(|finding| finding["rule"] == *name) {
            failures.push(format!("{name}: the faulty example does not draw it"));
        }
        for finding in diagnostics(&repaired) {
            if finding["rule"] == *name || finding["severity"] == "error" {
                failures.push(format!("{name}: the repair draws {}", finding["message"]));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn every_rule_on_the_code_itself_has_an_example() {
    let needs_one = |rule: &&Value| rule["category"] == "correctness" && rule["faulty"].is_null();
    assert_eq!(rules().iter().find(needs_one), None);
}

#[test]
fn the_rule_pages_are_current() {
    let page =
        std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/rules.md")).unwrap();
    assert!(
        page.replace("\r\n", "\n") == stdout(&["rules", "--format", "markdown"]),
        "run `cargo run -- rules --format markdown > docs/rules.md`"
    );
}

#[test]
fn the_list_can_be_narrowed_to_a_category() {
    let list = stdout(&["rules", "correctness"]);
    assert!(list.contains("shared-race") && !list.contains("bank-conflict"), "{list}");
}

#[test]
fn explain_gives_the_reason_and_the_repair() {
    let text = stdout(&["explain", "misaligned-access"]);
    assert!(text.starts_with("misaligned-access (correctness, warning)"), "{text}");
    assert!(
        text.contains(
            "-     ld.shared.f64 %x, [scratch+12];\n+     ld.shared.f64 %x, [scratch+16];"
        ),
        "{text}"
    );
}

#[test]
fn explain_helps_with_a_name_that_is_no_rule() {
    for (name, help) in [
        ("shared-rase", "did you mean `shared-race`?"),
        ("bounds", "did you mean `out-of-bounds`?"),
        ("correctness", "`ptxlint rules correctness`"),
    ] {
        let run = ptxlint().args(["explain", name]).assert().code(2);
        let complaint = String::from_utf8_lossy(&run.get_output().stderr);
        assert!(complaint.contains(help), "{complaint}");
    }
}
