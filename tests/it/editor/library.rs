//! The public API.

use ptxlint::{NodeKind, Options, Severity};

use super::{TRANSPOSE, UNTIDY, kernel};
use crate::support::{diagnostics, function, report};

#[test]
fn every_word_of_a_module_is_in_a_node_inside_its_parent() {
    let tree = ptxlint::parse(UNTIDY);
    assert!(tree.errors().is_empty());
    let mut uncovered = UNTIDY.to_owned();
    for node in tree.modules().flat_map(|module| module.descendants()) {
        let mut end = node.range().start;
        for child in node.children() {
            assert!(
                end <= child.range().start && child.range().end <= node.range().end,
                "{child:?}"
            );
            end = child.range().end;
        }
        if node.children().next().is_none() {
            uncovered.replace_range(node.range(), &" ".repeat(node.text().len()));
        }
    }
    let keywords = r"(?s:/\*.*?\*/)|//.*|#.*|\.[a-z_]+|function_name|inlined_at|\)_";
    let rest = regex::Regex::new(keywords).unwrap().replace_all(&uncovered, "");
    assert!(!rest.contains(char::is_alphanumeric), "{rest}");
}

#[test]
fn a_declarator_takes_in_its_brackets() {
    let tree = ptxlint::parse(kernel(".reg .b32 %r<4>, s; .local .b8 a[2][], b[1] = {0};"));
    let nodes = tree.modules().flat_map(|module| module.descendants());
    let declarators = nodes.filter(|node| node.kind() == NodeKind::Declarator);
    assert_eq!(
        Vec::from_iter(declarators.map(|it| it.text())),
        ["%r<4>", "s", "a[2][]", "b[1] = {0}"]
    );
}

#[test]
fn validation_gives_assembler_errors_alone() {
    assert!(ptxlint::validate(TRANSPOSE).is_empty());
    let text = kernel("  bra nowhere;");
    let [error] = &ptxlint::validate(&*text)[..] else { panic!("not one error") };
    assert_eq!((error.category(), error.severity()), ("assembler", Severity::Error));
    assert_eq!((error.line(), error.column(), error.function()), (6, 7, Some("k")));
    assert_eq!(&text[error.range()], "nowhere");
}

#[test]
fn analysis_agrees_with_the_command_line() {
    let expected = report(TRANSPOSE, &["--arch", "sm_80"]);
    let found = ptxlint::analyse(TRANSPOSE, &Options::default().arch("sm_80").unwrap());
    let rules = diagnostics(&expected).iter().map(|finding| finding["rule"].as_str().unwrap());
    assert!(found.findings().iter().map(|finding| finding.rule()).eq(rules));

    let (found, expected) = (found.functions().next().unwrap(), function(&expected, "transpose"));
    assert_eq!((found.arch(), found.shared_bytes()), ("sm_80", Some(4096)));
    assert_eq!(expected["registers"]["estimate"], found.estimated_registers().unwrap());
    assert_eq!(Vec::from_iter(found.accesses().filter_map(|it| it.bank_conflict_ways())), [1, 32]);
}

#[test]
fn bad_options_say_what_is_wrong() {
    assert!(Options::default().arch("gfx90a").unwrap_err().to_string().contains("gfx90a"));
    assert!(Options::default().block([0, 1, 1]).is_err());
    assert!(Options::from_toml("\nnonsense = 1").unwrap_err().to_string().starts_with("line 2: "));
}
