//! Kernels as NVRTC compiles them. The expected figures are model-labelled.

use std::collections::BTreeSet;
use std::fs::read_to_string;

use super::{accesses, checked_report, figure};

fn fixture(name: &str) -> String {
    read_to_string(format!("{}/fixtures/memory/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

#[test]
fn two_compilers_idioms_give_the_figures_of_the_source() {
    let source = fixture("idioms.cu");
    let expectations: Vec<_> =
        source.lines().filter_map(|line| line.split_once("{ //= ")).collect();
    assert!(expectations.len() > 10);
    for compiled in ["idioms-11.8.ptx", "idioms-13.5.ptx"] {
        let file = checked_report(&fixture(compiled), &["--block", "256"]);
        for (signature, figures) in &expectations {
            let name = signature.split('(').next().unwrap().rsplit(' ').next().unwrap();
            let found: BTreeSet<String> = accesses(&file, name).iter().map(figure).collect();
            assert_eq!(
                found,
                figures.split(' ').map(str::to_owned).collect(),
                "{name} in {compiled}"
            );
        }
    }
}

#[test]
fn tiled_kernels_give_their_figures_line_by_line() {
    let table = fixture("figures.tsv");
    let rows: Vec<Vec<&str>> = table.lines().skip(1).map(|row| row.split('\t').collect()).collect();
    assert!(rows.len() > 30);
    for rows in rows.chunk_by(|a, b| a[0] == b[0]) {
        let file = checked_report(&fixture(rows[0][0]), &["--block", rows[0][2]]);
        for row in rows {
            let [_, kernel, _, line, space, _, value] = row[..] else { panic!("{row:?}") };
            let line: u32 = line.parse().unwrap();
            let access =
                accesses(&file, kernel).iter().find(|access| access["line"] == line).unwrap();
            assert_eq!(
                (access["space"].as_str().unwrap(), figure(access).as_str()),
                (space, value),
                "{row:?}"
            );
        }
    }
}
