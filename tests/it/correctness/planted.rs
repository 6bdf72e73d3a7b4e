//! Each planted fault of `fixtures/bugs` is found, and its corrected twin is left alone.

use super::findings;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/bugs");

/// The rules that warn of a file.
fn alarms(name: &str, kind: &str, options: &[&str]) -> Vec<String> {
    let ptx = std::fs::read_to_string(format!("{FOLDER}/{name}.{kind}.ptx")).unwrap();
    let loud = findings(&ptx, options).into_iter().filter(|finding| finding["severity"] != "note");
    loud.map(|finding| finding["rule"].as_str().unwrap().to_owned()).collect()
}

fn check_cases(gives_block: bool) {
    let table = std::fs::read_to_string(format!("{FOLDER}/cases.tsv")).unwrap();
    let mut failures = Vec::new();
    for row in table.lines().skip(1) {
        let [name, rule, block, needs_block, fault] = row.split('\t').collect::<Vec<_>>()[..]
        else {
            panic!("malformed row: {row}");
        };
        let options: &[&str] = if gives_block { &["--block", block] } else { &[] };
        if (gives_block || needs_block == "no")
            && !alarms(name, "faulty", options).contains(&rule.into())
        {
            failures.push(format!("{name} draws no {rule}: {fault}"));
        }
        for alarm in alarms(name, "corrected", options) {
            failures.push(format!("the twin of {name} draws {alarm}"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn with_the_block_given() {
    check_cases(true);
}

#[test]
fn with_the_block_guessed() {
    check_cases(false);
}
