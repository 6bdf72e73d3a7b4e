//! Reads a table of what ptxas did, and simulates the kernels that it names.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::Path;

use ptxlint::internals::{Case, register_cases};

pub struct Sample {
    pub table: String,
    /// The name of the folder that holds the file.
    pub project: String,
    pub case: Case,
    pub registers: u32,
    pub spills: bool,
    /// Less for each of a file's many kernels, which are mostly one template.
    pub weight: f32,
}

struct Row<'a> {
    arch: &'a str,
    kernel: &'a str,
    registers: u32,
    spills: bool,
}

/// Kernels of one project that look the same and got the same count are kept once.
pub fn read(table: &Path, folder: &Path) -> Result<Vec<Sample>, String> {
    let text = fs::read_to_string(table).map_err(|it| format!("{}: {it}", table.display()))?;
    let files = parse(&text).map_err(|it| format!("{}: {it}", table.display()))?;
    let (mut samples, mut seen) = (Vec::new(), HashSet::new());
    for (file, rows) in files {
        let path = folder.join(file);
        let ptx = fs::read(&path).map_err(|it| format!("{}: {it}", path.display()))?;
        let kernels = Vec::from_iter(rows.iter().map(|row| (row.kernel, row.arch)));
        let project = name(path.parent().unwrap_or(folder));
        for (row, case) in rows.iter().zip(register_cases(ptx, &kernels)) {
            let Some(case) = case else {
                eprintln!("{file}: no estimate for {} on {}", row.kernel, row.arch);
                continue;
            };
            if seen.insert((project.clone(), case.clone(), row.registers)) {
                samples.push(Sample {
                    table: name(table),
                    project: project.clone(),
                    case,
                    registers: row.registers,
                    spills: row.spills,
                    weight: (rows.len() as f32).powf(-0.3),
                });
            }
        }
    }
    Ok(samples)
}

fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The rows, by file.
fn parse(text: &str) -> Result<BTreeMap<&str, Vec<Row<'_>>>, String> {
    let mut lines = text.lines().map(|line| Vec::from_iter(line.split('\t')));
    let header = lines.next().unwrap_or_default();
    let mut files = BTreeMap::<_, Vec<_>>::new();
    for (number, cells) in (2..).zip(lines) {
        let cell = |column: &str| {
            let position = header.iter().position(|&it| it == column);
            (position.and_then(|position| cells.get(position).copied()))
                .ok_or_else(|| format!("line {number} has no `{column}`"))
        };
        let registers = cell("registers")?.parse().ok().filter(|&count| count > 0);
        files.entry(cell("file")?).or_default().push(Row {
            arch: cell("arch")?,
            kernel: cell("kernel")?,
            registers: registers.ok_or_else(|| format!("line {number} has no register count"))?,
            spills: cell("spill_store_bytes")? != "0",
        });
    }
    Ok(files)
}
