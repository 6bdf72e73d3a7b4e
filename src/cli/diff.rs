//! `ptxlint diff`

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::ValueEnum;

use super::options::Analysis;
use super::plan::Plan;
use super::{Error, Status, batches, files, saved, terminal};
use crate::report::diff::{self, Aspect, Diff};
use crate::report::{Checked, Depth, wire};

#[derive(clap::Args)]
pub struct Args {
    /// A PTX file, a folder, - for PTX on standard input, or a saved JSON report
    old: PathBuf,
    /// The same, after the change
    new: PathBuf,
    /// How to print the differences
    #[arg(long, value_enum, default_value = "human")]
    format: Format,
    /// Exit with 1 if a function got worse [default: in any figure that is not an estimate]
    #[arg(long, value_enum, value_name = "ASPECTS")]
    #[arg(num_args = 0.., require_equals = true, value_delimiter = ',')]
    fail_on_regression: Option<Vec<Aspect>>,
    #[command(flatten)]
    analysis: Analysis,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    #[value(alias = "text")]
    Human,
    Markdown,
    Json,
}

pub fn run(args: &Args) -> Result<Status, Error> {
    if files::is_stdin(&args.old) && files::is_stdin(&args.new) {
        return Err(Error::new("only one side can be standard input"));
    }
    batches::start_threads(args.analysis.jobs)?;
    let mut problems = Vec::new();
    let old = read_side(&args.old, &args.analysis, &mut problems)?;
    let new = read_side(&args.new, &args.analysis, &mut problems)?;
    // What could not be read would show as removed or added, which is not true.
    if !problems.is_empty() {
        problems.iter().for_each(terminal::complain);
        return Ok(Status::Unusable);
    }
    let diff = Diff::new(&old, &new, args.fail_on_regression.as_deref().unwrap_or_default());
    let mut out = terminal::stream(matches!(args.format, Format::Human));
    match args.format {
        Format::Human => diff::write_text(&mut out, &diff)?,
        Format::Markdown => diff::write_markdown(&mut out, &diff)?,
        Format::Json => {
            serde_json::to_writer(&mut out, &diff).map_err(io::Error::from)?;
            writeln!(out)?;
        }
    }
    out.flush()?;
    Ok(Status::of(&[], args.fail_on_regression.is_some() && diff.has_regression()))
}

fn read_side(
    path: &Path,
    options: &Analysis,
    problems: &mut Vec<Error>,
) -> Result<Vec<wire::File>, Error> {
    if saved::is_report(path) {
        let files = saved::report(path)?.files;
        if files.iter().any(|file| file.modules.is_none()) {
            let error = Error::new(format!("{} has findings but no figures", path.display()));
            return Err(error.help("save it with `ptxlint report --format json`"));
        }
        return Ok(files);
    }
    let (mut plan, mut files) = (Plan::new(&[path.to_owned()], options)?, Vec::new());
    plan.run(
        &mut io::sink(),
        |path, bytes, settings| Checked::new(path, bytes, settings, Depth::Figures).report,
        |_, file| {
            files.push(file);
            Ok(())
        },
    )?;
    problems.append(&mut plan.problems);
    Ok(files)
}
