//! Seeded edits of text. Most keep PTX valid, so that they reach the analyses; the rest damage it.

use fastrand::Rng;

const NUMBERS: &[&str] = &[
    "0",
    "1",
    "-1",
    "2",
    "3",
    "7",
    "31",
    "32",
    "33",
    "63",
    "64",
    "255",
    "1024",
    "65536",
    "2147483647",
    "-2147483648",
    "4294967295",
    "4294967296",
    "9223372036854775807",
    "-9223372036854775808",
    "18446744073709551615",
];
const FRAGMENTS: &[&str] = &[
    "{",
    "}",
    "(",
    ")",
    "[",
    "]",
    ";",
    ",",
    ":",
    "@",
    "!",
    "-",
    "+",
    "|",
    "<",
    ">",
    "=",
    "\"",
    "/*",
    "//",
    "#",
    "\n",
    "\r",
    "\0",
    "é",
    "\u{1b}",
    "_",
    ".",
    ".v4",
    ".entry",
    ".func",
    ".version 5.0\n.target sm_35\n",
    ".section",
    "%tid.x",
    "%laneid",
    "null",
    "[[kernel]]",
    "1e999",
    "\n# 7 \"a.c\"\n",
    "// ptxlint: ",
];
const OPERATIONS: &[&str] = &[
    "add.s32",
    "sub.s32",
    "mul.lo.s32",
    "mul.hi.u32",
    "div.s32",
    "rem.u32",
    "shl.b32",
    "shr.s32",
    "and.b32",
    "or.b32",
    "xor.b32",
    "min.s32",
    "max.u32",
];

pub fn mutate(text: &str, rng: &mut Rng) -> Vec<u8> {
    let mut lines: Vec<String> = text.lines().map(String::from).collect();
    lines.push(String::new());
    let damages = rng.u8(..3) == 0;
    for _ in 0..rng.usize(1..8) {
        let (at, other) = (rng.usize(..lines.len()), rng.usize(..lines.len()));
        if damages { damage(&mut lines, at, other, rng) } else { vary(&mut lines, at, other, rng) }
    }
    let mut bytes = lines.join("\n").into_bytes();
    if damages && rng.u8(..4) == 0 {
        let at = rng.usize(..=bytes.len());
        bytes.splice(at..if rng.bool() { at } else { bytes.len() }, [rng.u8(..)]);
    }
    bytes
}

/// Swaps a word for another of its kind, or moves an instruction.
fn vary(lines: &mut [String], at: usize, other: usize, rng: &mut Rng) {
    let near = (at + rng.usize(..12)).min(lines.len() - 1);
    let is_instruction = |line: &str| line.ends_with(';') && !line.trim_start().starts_with('.');
    if rng.u8(..5) == 0 && is_instruction(&lines[at]) && is_instruction(&lines[near]) {
        return lines.swap(at, near);
    }
    let Some(word) = rng.choice(words(&lines[at])) else { return };
    let stem = word.trim_end_matches(|c: char| c.is_ascii_digit());
    let replacement = if stem.is_empty() {
        rng.choice(NUMBERS).copied()
    } else if OPERATIONS.contains(&word) {
        rng.choice(OPERATIONS).copied()
    } else {
        let window = &lines[at.min(other).max(at.saturating_sub(60))..(at + 60).min(lines.len())];
        let alike = window
            .iter()
            .flat_map(|line| words(line))
            .filter(|other| other.trim_end_matches(|c: char| c.is_ascii_digit()) == stem);
        rng.choice(alike.collect::<Vec<_>>())
    };
    let start = word.as_ptr() as usize - lines[at].as_ptr() as usize;
    let (range, replacement) = (start..start + word.len(), replacement.unwrap_or(word).to_owned());
    lines[at].replace_range(range, &replacement);
}

fn damage(lines: &mut [String], at: usize, other: usize, rng: &mut Rng) {
    let cut = lines[at].floor_char_boundary(rng.usize(..=lines[at].len()));
    match rng.u8(..6) {
        0 => lines[at].clear(),
        1 => lines[at].truncate(cut),
        2 => lines.swap(at, other),
        3 => {
            let word = rng.choice(words(&lines[other])).unwrap_or_default().to_owned();
            lines[at].insert_str(cut, &word);
        }
        4 if cut < lines[at].len() => drop(lines[at].remove(cut)),
        _ => lines[at].insert_str(cut, FRAGMENTS[rng.usize(..FRAGMENTS.len())]),
    }
}

fn words(line: &str) -> Vec<&str> {
    line.split(|c: char| !c.is_alphanumeric() && !"_$%.".contains(c))
        .filter(|word| !word.is_empty())
        .collect()
}
