//! `ptxlint check` and `ptxlint report`

use std::io::Write;
use std::path::PathBuf;

use clap::ValueEnum;

use super::options::Analysis;
use super::{Error, Status, batches, files, terminal};
use crate::diagnostic::Severity;
use crate::engine::Document;
use crate::report::formats::{Format, Json, Short};
use crate::report::{Checked, Depth, Tally};

#[derive(clap::Args)]
pub struct CheckArgs {
    /// PTX files, folders to search, or - for standard input
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// How to print the results
    #[arg(long, value_enum, default_value = "short")]
    format: FormatName,
    /// Show notes too, in `human` and `short`
    #[arg(long)]
    notes: bool,
    /// The least severity that fails the run
    #[arg(long, value_enum, value_name = "SEVERITY", default_value = "error")]
    fail_on: FailOn,
    #[command(flatten)]
    analysis: Analysis,
}

#[derive(clap::Args)]
pub struct ReportArgs {
    /// Print each function's instructions with their register pressure
    #[arg(long)]
    listing: bool,
    #[command(flatten)]
    check: CheckArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum FormatName {
    Short,
    Json,
}

#[derive(Clone, Copy, ValueEnum)]
enum FailOn {
    Error,
    Warning,
}

pub fn check(args: &CheckArgs) -> Result<Status, Error> {
    run(args, Depth::Findings)
}

pub fn report(args: &ReportArgs) -> Result<Status, Error> {
    run(&args.check, if args.listing { Depth::Listings } else { Depth::Figures })
}

fn run(args: &CheckArgs, depth: Depth) -> Result<Status, Error> {
    let settings = args.analysis.settings()?;
    batches::start_threads(args.analysis.jobs)?;
    let files::Discovery { inputs, mut problems } = files::discover(&args.paths);
    let mut format: Box<dyn Format> = match args.format {
        FormatName::Short => Box::new(Short { notes: args.notes }),
        FormatName::Json => Box::new(Json::default()),
    };
    let (mut out, mut tally) = (terminal::stdout(), Tally::default());
    format.begin(&mut out)?;
    let work = |input: &files::Input| {
        let document = Document::read(files::read(&input.path)?);
        Ok(Checked::new(input.name(), document, &settings, depth))
    };
    batches::for_each_in_order(&inputs, work, |result| {
        match result {
            Ok(file) => {
                tally.add(&file.report);
                format.file(&mut out, &file)?;
            }
            Err(problem) => problems.push(problem),
        }
        Ok(())
    })?;
    format.end(&mut out, &tally)?;
    out.flush()?;
    problems.iter().for_each(terminal::complain);
    let threshold = match args.fail_on {
        FailOn::Error => Severity::Error,
        FailOn::Warning => Severity::Warning,
    };
    Ok(match () {
        () if !problems.is_empty() => Status::Unusable,
        () if tally.has_at_least(threshold) => Status::Failed,
        () => Status::Passed,
    })
}
