//! `ptxlint fmt`

use std::fs;
use std::process::Output;

use super::{TRANSPOSE, UNTIDY, kernel};
use crate::support::{HEADER, ptxlint};

const TIDY: &str = include_str!("../../../fixtures/editor/tidy.ptx");

fn filter(input: impl Into<Vec<u8>>) -> Output {
    ptxlint().args(["fmt", "-"]).write_stdin(input).output().unwrap()
}

fn format(text: &str) -> String {
    ptxlint::format(text).unwrap_or_else(|error| panic!("{error} in\n{text}"))
}

/// The offsets after punctuation in code, where blanks and comments may go.
fn gaps(text: &str) -> Vec<usize> {
    let lexemes = regex::Regex::new(r#"//.*|#.*|(?s:/\*.*?\*/)|".*"|([,;(){}\[\]|@])"#).unwrap();
    lexemes.captures_iter(text).filter_map(|found| Some(found.get(1)?.end())).collect()
}

fn with_insertions(text: &str, seed: u64, insertions: &[&str]) -> String {
    let (mut random, mut changed) = (fastrand::Rng::with_seed(seed), text.to_owned());
    for gap in gaps(text).into_iter().rev() {
        if random.u8(..4) == 0 {
            changed.insert_str(gap, random.choice(insertions).unwrap());
        }
    }
    changed
}

fn without_blanks(text: &str) -> String {
    text.split_whitespace().collect()
}

#[test]
fn lays_out_every_kind_of_statement() {
    assert_eq!(String::from_utf8(filter(UNTIDY).stdout).unwrap(), TIDY);
    assert_eq!(format(TIDY), TIDY);
    assert_eq!(format(TRANSPOSE), TRANSPOSE);
}

#[test]
fn undoes_changes_of_spacing() {
    for seed in 0..50 {
        assert_eq!(format(&with_insertions(TIDY, seed, &[" ", "\t", "   "])), TIDY);
    }
}

#[test]
fn keeps_comments_wherever_they_stand() {
    let comments = ["/* a */", "// b\n", "\n// c\n", "\n\n/* d\n e */", "\n", "\n# 1 \"f\"\n"];
    for seed in 0..200 {
        let commented = with_insertions(UNTIDY, seed, &comments);
        let formatted = format(&commented);
        assert_eq!(without_blanks(&formatted), without_blanks(&commented));
        assert_eq!(gaps(&formatted).len(), gaps(UNTIDY).len(), "a comment swallowed code");
        assert_eq!(format(&formatted), formatted, "seed {seed}");
    }
}

#[test]
fn keeps_the_encoding_and_the_line_endings() {
    let encodings: [fn(&str) -> Vec<u8>; 6] = [
        |text| text.replace('\n', "\r\n").into(),
        |text| format!("\u{feff}{text}").into(),
        |text| format!("{text}\0").into(),
        |text| text.chars().map(|c| c as u8).collect(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for encode in encodings {
        let [untidy, tidy] = [UNTIDY, TIDY].map(|text| encode(&format!("// café\n{text}")));
        assert_eq!(filter(untidy).stdout, tidy);
    }
    assert_eq!(format(&format!("\u{feff}{UNTIDY}")), format!("\u{feff}{TIDY}"));
    let damaged = filter([b"\xef\xbb\xbf// \xff\n", TIDY.as_bytes()].concat());
    assert_eq!((damaged.status.code(), &damaged.stdout[..]), (Some(1), &b""[..]));
}

#[test]
fn leaves_the_banners_of_a_dump_alone() {
    let banner = "\nFatbin ptx code:\n================\narch = sm_35\ncode version = [5,0]\n\n";
    let dump = |module: &str| format!("{banner}{module}{banner}{module}");
    assert_eq!(format(&dump(&kernel("ret ;"))), dump(&kernel("    ret;")));
}

#[test]
fn checks_and_writes_files() {
    let folder = tempfile::tempdir().unwrap();
    let broken = kernel("mov.u32   %r1 %r2;");
    for (name, text) in [("broken.ptx", &broken[..]), ("tidy.ptx", TIDY), ("untidy.ptx", UNTIDY)] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let run = |args: &[&str]| ptxlint().current_dir(&folder).arg("fmt").args(args).assert();
    let read = |name| fs::read_to_string(folder.path().join(name)).unwrap();

    run(&["--check", "tidy.ptx"]).code(0).stdout("");
    run(&["--check", "tidy.ptx", "untidy.ptx"]).code(1).stdout("untidy.ptx: not formatted\n");
    assert_eq!(read("untidy.ptx"), UNTIDY);

    let written = run(&["--write", "."]).code(1);
    let complaint = String::from_utf8_lossy(&written.get_output().stderr).into_owned();
    assert!(
        complaint.contains("cannot format") && complaint.contains("broken.ptx:6:"),
        "{complaint}"
    );
    assert_eq!((read("broken.ptx"), read("untidy.ptx")), (broken, TIDY.to_owned()));
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 3);

    run(&["--write", "-"]).code(2);
    run(&["tidy.ptx", "missing.ptx"]).code(2).stdout(TIDY);
}

#[test]
fn deep_nesting_neither_overflows_nor_swells() {
    let [open, close, enter, leave] = ["(", ")", "{", "}"].map(|bracket| bracket.repeat(100_000));
    let expression = format!("{HEADER}.global .u32 x = {open}1{close};\n");
    assert_eq!(filter(&*expression).stdout, expression.as_bytes());
    ptxlint().args(["ast", "-"]).write_stdin(expression).assert().code(0);

    let scopes = kernel(&format!("{enter}{leave}"));
    let formatted = filter(&*scopes);
    assert!(formatted.status.success() && formatted.stdout.len() < 70 * scopes.len());
}
