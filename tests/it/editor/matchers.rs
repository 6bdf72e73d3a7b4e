//! Runs the patterns in `editors/` on the binary's `--format short` output.

use regex::Regex;
use serde_json::Value;

use super::TRANSPOSE;
use crate::support::{diagnostics, json, ptxlint};

/// Where paths cannot hold these names, the temporary folder has a real drive letter.
#[cfg(unix)]
const NAMES: &[&str] = &["plain.ptx", "my kernels (1).ptx", r"C:\Program Files\a b\k.ptx"];
#[cfg(not(unix))]
const NAMES: &[&str] = &["plain.ptx", "my kernels (1).ptx"];

/// The path, line, column and severity.
type Place = [String; 4];

/// Each line of output, with its path and the same finding as JSON.
fn findings() -> Vec<(String, String, Value)> {
    let folder = tempfile::tempdir().unwrap();
    // A bank conflict is a warning, a second module an error, and a debug build a note.
    let text = format!("{TRANSPOSE}.version 5.0\n.target sm_50, debug\n");
    let mut all = Vec::new();
    for name in NAMES {
        std::fs::write(folder.path().join(name), &text).unwrap();
        let path = if cfg!(unix) { name.into() } else { folder.path().join(name) };
        let run = || {
            let mut command = ptxlint();
            command.current_dir(&folder).arg(&path).arg("--notes");
            command
        };
        let short = run().args(["--format", "short"]).output().unwrap().stdout;
        let (short, report) = (String::from_utf8(short).unwrap(), json(&mut run()));
        let expected = diagnostics(&report["files"][0]);
        assert_eq!(short.lines().count(), expected.len());
        let path = path.display().to_string();
        all.extend(
            short.lines().zip(expected).map(|(line, it)| (line.into(), path.clone(), it.clone())),
        );
    }
    for severity in ["error", "warning", "note"] {
        assert!(all.iter().any(|(_, _, finding)| finding["severity"] == severity), "no {severity}");
    }
    all
}

fn assert_reads(read: impl Fn(&str, &Value) -> Option<Place>) {
    for (line, path, finding) in findings() {
        let [row, column] = ["line", "column"].map(|key| finding[key].to_string());
        let expected = [path, row, column, finding["severity"].as_str().unwrap().to_owned()];
        assert_eq!(read(&line, &finding), Some(expected), "{line}");
    }
}

/// GitHub and VS Code share this notation. A pattern with no severity is one for notes.
fn read_with(pattern: &Value, line: &str, finding: &Value) -> Option<Place> {
    let found = Regex::new(pattern["regexp"].as_str()?).unwrap().captures(line)?;
    let group = |key: &str| pattern[key].as_u64().map_or("note", |index| &found[index as usize]);
    assert_eq!(finding["rule"], group("code"));
    assert!(group("message").starts_with(finding["message"].as_str()?));
    Some(["file", "line", "column", "severity"].map(|key| group(key).to_owned()))
}

#[test]
fn github() {
    let file: Value =
        serde_json::from_str(include_str!("../../../editors/github-problem-matcher.json")).unwrap();
    let matchers = file["problemMatcher"].as_array().unwrap();
    assert_reads(|line, finding| {
        matchers.iter().find_map(|matcher| read_with(&matcher["pattern"][0], line, finding))
    });
}

#[test]
fn vs_code() {
    let file: Value =
        serde_json::from_str(include_str!("../../../editors/vscode-tasks.json")).unwrap();
    assert_reads(|line, finding| {
        read_with(&file["tasks"][0]["problemMatcher"]["pattern"], line, finding)
    });
}

#[test]
fn vim() {
    let (_, formats) =
        include_str!("../../../editors/ptxlint.vim").split_once("errorformat=").unwrap();
    let items = [(r"\ ", " "), ("%f", "(.+?)"), ("%l", r"(\d+)"), ("%c", r"(\d+)"), ("%m", ".+")];
    let patterns = Vec::from_iter(formats.trim().split(',').map(|format| {
        let pattern =
            items.iter().fold(format.to_owned(), |text, (from, to)| text.replace(from, to));
        // `%t` takes the first letter of the severity.
        let pattern = Regex::new("%t([a-z]+)").unwrap().replace(&pattern, "(.$1)");
        Regex::new(&format!("^{pattern}$")).unwrap()
    }));
    assert_reads(|line, _| {
        let found = patterns.iter().find_map(|pattern| pattern.captures(line))?;
        Some([1, 2, 3, 4].map(|group| found[group].to_owned()))
    });
}

#[test]
fn emacs() {
    let mut lines = include_str!("../../../editors/ptxlint.el").lines().map(str::trim);
    let quoted = lines.find(|line| line.starts_with("\"^")).unwrap().trim_matches('"');
    let escapes = [(r"\\(", "("), (r"\\)", ")"), (r"\\|", "|"), (r"\\", r"\")];
    let pattern = escapes.iter().fold(quoted.to_owned(), |text, (from, to)| text.replace(from, to));
    let pattern = Regex::new(&pattern).unwrap();
    assert!(lines.next().unwrap().starts_with("1 2 3 (4 . 5)"));
    assert_reads(|line, _| {
        let found = pattern.captures(line)?;
        let severity = found.get(4).or(found.get(5)).map_or("error", |it| it.as_str());
        Some([&found[1], &found[2], &found[3], severity].map(str::to_owned))
    });
}
