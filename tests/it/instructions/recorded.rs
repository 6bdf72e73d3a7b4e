//! Replays the verdicts of ptxas that `tools/forms` recorded, and those on a hand-written statement
//! for each matrix and asynchronous form and on its near misses.

#[path = "../../../tools/forms/frame.rs"]
mod frame;

use self::frame::Header;

/// A case that is marked as differing must still differ, so that the list stays true.
#[test]
fn recorded_verdicts_hold() {
    let tables = [
        include_str!("../../../fixtures/forms/generated.tsv"),
        include_str!("../../../fixtures/forms/modern.tsv"),
    ];
    let rows = tables.iter().flat_map(|table| table.lines().skip(1));
    let mut surprises = Vec::new();
    for row in rows {
        let [version, target, ptxas, ptxlint, statement] = row.split('\t').collect::<Vec<_>>()[..]
        else {
            panic!("malformed row: {row}");
        };
        let header = Header { version: version.parse().unwrap(), target: target.parse().unwrap() };
        let verdict = header.lint(statement);
        if (verdict.is_ok() == (ptxas == "accept")) != (ptxlint == "same") {
            surprises.push(format!("{row}: {verdict:?}"));
        }
    }
    assert!(surprises.is_empty(), "{}", surprises.join("\n"));
}
