//! `ptxlint merge`

use std::path::PathBuf;

use super::output::{FormatName, Output, Printer};
use super::{Error, Status, saved};
use crate::report::{Checked, merge::merge};

#[derive(clap::Args)]
pub struct Args {
    /// Reports saved with `--format json`
    #[arg(value_name = "REPORT", required = true)]
    reports: Vec<PathBuf>,
    #[command(flatten)]
    output: Output,
}

/// One unreadable shard stops it: a report that silently lacks a part would pass for whole.
pub fn run(args: &Args) -> Result<Status, Error> {
    let mut files = Vec::new();
    for path in &args.reports {
        files.extend(saved::report(path)?.files);
    }
    let files = merge(files);
    let format = args.output.format.unwrap_or(FormatName::Json);
    let mut out = format.stream();
    let paths = files.iter().map(|file| file.path.clone());
    let mut printer = Printer::begin(&mut out, &args.output, format, paths)?;
    for report in files {
        printer.file(&mut out, Checked { report, source: None })?;
    }
    printer.end(&mut out, &[])
}
