//! `ptxlint fmt`

use std::io::Write;
use std::path::PathBuf;

use super::config::Configs;
use super::files::{self, Input};
use super::{Error, Status, batches, terminal};
use crate::diagnostic::Diagnostic;
use crate::printer;
use crate::report::snippet::{self, Mark};
use crate::report::text::printable;
use crate::syntax::{self, Source};

#[derive(clap::Args)]
#[command(after_help = "Without --check or --write, the formatted text goes to standard output.")]
pub struct Args {
    /// PTX files, folders to search, or - for standard input
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// Change nothing, and fail if a file is not formatted
    #[arg(long, conflicts_with = "write")]
    check: bool,
    /// Replace each file, whole or not at all
    #[arg(long)]
    write: bool,
}

enum Outcome {
    Formatted {
        bytes: Vec<u8>,
        has_changed: bool,
    },
    /// The file's content cannot be formatted.
    Refused(Error),
}

pub fn run(args: &Args) -> Result<Status, Error> {
    let files::Discovery { inputs, mut problems } = Configs::default().discover(&args.paths);
    if args.write && inputs.iter().any(Input::is_stdin) {
        let error = Error::new("`--write` cannot replace standard input");
        return Err(error.help("`ptxlint fmt -` prints the formatted text"));
    }
    batches::start_threads(None)?;
    let (mut out, mut has_failed) = (terminal::stdout(), false);
    for batch in batches::split(&inputs, |input| input.bytes) {
        for (input, outcome) in batch.iter().zip(batches::map(batch, format)) {
            match outcome.and_then(|outcome| deliver(args, input, outcome, &mut out)) {
                Ok(status) => has_failed |= status == Status::Failed,
                Err(problem) => problems.push(problem),
            }
        }
    }
    out.flush()?;
    problems.iter().for_each(terminal::complain);
    Ok(Status::of(&problems, has_failed))
}

fn deliver(
    args: &Args,
    input: &Input,
    outcome: Outcome,
    out: &mut impl Write,
) -> Result<Status, Error> {
    let name = input.name();
    match outcome {
        Outcome::Refused(cause) => {
            terminal::complain(&cause);
            return Ok(Status::Failed);
        }
        Outcome::Formatted { has_changed: true, .. } if args.check => {
            writeln!(out, "{}: not formatted", printable(&name))?;
            return Ok(Status::Failed);
        }
        Outcome::Formatted { has_changed: true, bytes } if args.write => {
            files::write_atomically(&input.path, &bytes)?;
            writeln!(out, "{}: formatted", printable(&name))?;
        }
        Outcome::Formatted { .. } if args.check || args.write => {}
        Outcome::Formatted { bytes, .. } => out.write_all(&bytes)?,
    }
    Ok(Status::Passed)
}

fn format(input: &Input) -> Result<Outcome, Error> {
    let (name, original) = (input.name(), files::read(&input.path)?);
    let refuse = |cause: Error| {
        Ok(Outcome::Refused(Error { message: format!("cannot format {}", cause.message), ..cause }))
    };
    let decoded = match syntax::decode(original.clone()) {
        Ok(decoded) => decoded,
        Err(error) => return refuse(located(&name, &Source::new(String::new()), *error)),
    };
    let text = match printer::format(&decoded.text) {
        Ok(text) => text,
        Err(error) => return refuse(located(&name, &Source::new(decoded.text), *error)),
    };
    match printer::reencode(&original, &decoded, &text) {
        Some(bytes) => Ok(Outcome::Formatted { has_changed: bytes != original, bytes }),
        None => refuse(Error::new(format!(
            "{name}: it holds bytes that are not {}, and they would be lost",
            decoded.encoding.name()
        ))),
    }
}

/// A syntax error, for standard error.
pub(super) fn located(name: &str, source: &Source, error: Diagnostic) -> Error {
    let Diagnostic { span, message, label, help, severity, .. } = error;
    if source.text().is_empty() {
        return Error { message: format!("{name}: {message}"), snippet: None, help };
    }
    let mark = Mark { label: label.as_deref(), ..Mark::new(source, span) };
    Error {
        message: format!("{name}:{}:{}: {message}", mark.line, mark.column),
        snippet: Some(snippet::render(name, source, &[mark], severity)),
        help,
    }
}
