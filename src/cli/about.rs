//! `ptxlint completions` and `ptxlint schema`: the program describes itself to other programs.

use std::io::Write;

use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, Error, Status, terminal};
use crate::report::wire::Report;

pub fn completions(shell: Shell) -> Result<Status, Error> {
    // The generator panics if a write fails, which one to memory cannot.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "ptxlint", &mut script);
    print(&script)
}

pub fn schema() -> Result<Status, Error> {
    print(format!("{:#}\n", schemars::schema_for!(Report).as_value()).as_bytes())
}

fn print(text: &[u8]) -> Result<Status, Error> {
    let mut out = terminal::stdout();
    out.write_all(text)?;
    out.flush()?;
    Ok(Status::Passed)
}
