//! Holds the instruction table against ptxas.
//!
//! It draws statements from the table, damages some of them, and lists those on which ptxlint and
//! ptxas disagree. See docs/assembler.md.

mod frame;
mod generate;
mod mutate;
mod ptxas;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::{fs, io};

use clap::Parser;
use ptxlint::internals::Opcode;
use strum::IntoEnumIterator;

use crate::frame::{Header, Verdict};
use crate::generate::Generator;
use crate::ptxas::Toolkits;

/// Compares ptxlint with ptxas on generated instructions.
#[derive(Parser)]
struct Options {
    /// The opcodes to try [default: all]
    opcodes: Vec<Opcode>,
    /// ptxas programs. Each module goes to the first that reads its version, so list old ones first
    #[arg(long, required = true, value_delimiter = ':')]
    ptxas: Vec<PathBuf>,
    /// Statements for each form of the table
    #[arg(long, default_value_t = 20)]
    count: usize,
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Leave these opcodes out
    #[arg(long, value_delimiter = ',')]
    except: Vec<Opcode>,
    /// Examples to show for each kind of disagreement
    #[arg(long, default_value_t = 2)]
    examples: usize,
    /// Write the verdicts of ptxas to this file, as the tests read them
    #[arg(long)]
    record: Option<PathBuf>,
}

struct Case {
    header: Header,
    statement: String,
    theirs: Verdict,
    ours: Verdict,
}

fn main() -> ExitCode {
    match run(&Options::parse()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}

/// Returns whether the two agree throughout.
fn run(options: &Options) -> io::Result<bool> {
    let toolkits = Toolkits::new(&options.ptxas)?;
    let mut cases = Vec::new();
    for (header, statements) in draw(options, &toolkits) {
        let statements: Vec<&str> = statements.iter().map(String::as_str).collect();
        for (statement, mut theirs) in statements.iter().zip(toolkits.judge(header, &statements)?) {
            let ours = header.lint(statement);
            if ours.is_ok() != theirs.is_ok() {
                // Its neighbours in the batch may have swayed the verdict.
                theirs = toolkits.judge(header, &[statement])?.remove(0);
            }
            cases.push(Case { header, statement: statement.to_string(), theirs, ours });
        }
    }
    if let Some(path) = &options.record {
        fs::write(path, record(&cases))?;
    }
    print_disagreements(&cases, options.examples);
    print_totals(&cases);
    Ok(cases.iter().all(Case::agrees))
}

fn draw(options: &Options, toolkits: &Toolkits) -> BTreeMap<Header, BTreeSet<String>> {
    let mut generator = Generator::new(options.seed, toolkits.newest_version());
    let is_wanted = |opcode: &Opcode| {
        (options.opcodes.is_empty() || options.opcodes.contains(opcode))
            && !options.except.contains(opcode)
    };
    let mut statements = BTreeMap::<_, BTreeSet<_>>::new();
    for opcode in Opcode::iter().filter(is_wanted) {
        for (header, statement) in generator.statements(opcode, options.count) {
            statements.entry(header).or_default().insert(statement);
        }
    }
    statements
}

impl Case {
    fn agrees(&self) -> bool {
        self.ours.is_ok() == self.theirs.is_ok()
    }

    /// The opcode, and the message of the side that rejects without what it quotes.
    fn kind(&self) -> String {
        let (side, message) = match (&self.ours, &self.theirs) {
            (Err(message), _) => ("only ptxlint rejects", message),
            (_, Err(message)) => ("only ptxas rejects", message),
            _ => return String::new(),
        };
        let opcode = self.statement.split(['.', ' ', ';']).next().unwrap_or_default();
        let unquoted: Vec<_> = message.split(['`', '\'']).step_by(2).collect();
        format!("{side} {opcode} {}", unquoted.concat())
    }
}

fn print_disagreements(cases: &[Case], examples: usize) {
    let mut kinds = BTreeMap::<_, Vec<_>>::new();
    for case in cases.iter().filter(|case| !case.agrees()) {
        kinds.entry(case.kind()).or_default().push(case);
    }
    for cases in kinds.values() {
        for case in cases.iter().step_by(cases.len().div_ceil(examples.max(1))) {
            let (side, verdict) =
                if case.ours.is_err() { ("ptxlint", &case.ours) } else { ("ptxas", &case.theirs) };
            let (Header { version, target }, message) = (case.header, verdict.as_ref().err());
            let message = message.map_or("", String::as_str);
            println!("{}x {version} {target} {}  {side}: {message}", cases.len(), case.statement);
        }
    }
}

fn print_totals(cases: &[Case]) {
    for (is_valid, name) in
        [(true, "valid statements accepted"), (false, "invalid statements rejected")]
    {
        let cases = || cases.iter().filter(|case| case.theirs.is_ok() == is_valid);
        println!("{} of {} {name}", cases().filter(|case| case.agrees()).count(), cases().count());
    }
}

fn record(cases: &[Case]) -> String {
    let mut table = String::from("version\ttarget\tptxas\tptxlint\tstatement\n");
    let word = |verdict: &Verdict| if verdict.is_ok() { "accept" } else { "reject" };
    for case in cases {
        let Header { version, target } = case.header;
        let (theirs, ours) = (word(&case.theirs), if case.agrees() { "same" } else { "differs" });
        let _ = writeln!(table, "{version}\t{target}\t{theirs}\t{ours}\t{}", case.statement);
    }
    table
}
