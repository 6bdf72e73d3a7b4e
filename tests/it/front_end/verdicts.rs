//! Declarations, directives and calls, against the recorded verdicts of ptxas.

use super::errors;
use crate::support::{json, ptxlint};

const FRAME: &str = include_str!("../../../fixtures/front-end/frame.txt");
const VERDICTS: &str = include_str!("../../../fixtures/front-end/verdicts.tsv");

#[test]
fn every_case_gets_the_verdict_of_ptxas() {
    let folder = tempfile::tempdir().unwrap();
    let rows: Vec<Vec<&str>> =
        VERDICTS.lines().skip(1).map(|row| row.split('\t').collect()).collect();
    for (number, row) in rows.iter().enumerate() {
        let [version, target, place, text, _] = row[..] else { panic!("malformed row {row:?}") };
        let framed = FRAME.replace("@VERSION@", version).replace("@TARGET@", target);
        let module = match place {
            "module" => framed.replace("@MODULE@", text).replace("@BODY@", ""),
            "body" => framed.replace("@MODULE@", "").replace("@BODY@", text),
            _ => format!("{text}\n"),
        };
        let module =
            module.replace('⏎', "\n").replace('␍', "\r").replace('␌', "\x0c").replace('␀', "\0");
        std::fs::write(folder.path().join(format!("{number:04}.ptx")), module).unwrap();
    }
    let report = json(ptxlint().args(["--only", "assembler"]).arg(folder.path()));
    let files = report["files"].as_array().unwrap();
    assert_eq!(files.len(), rows.len());
    let disagreements: Vec<_> = (rows.iter().zip(files.iter().map(errors)))
        .filter(|(row, errors)| {
            errors.is_empty() != (row[4] == "accept") || errors.concat().contains("ptxlint failed")
        })
        .collect();
    assert!(disagreements.is_empty(), "{disagreements:#?}");
}
