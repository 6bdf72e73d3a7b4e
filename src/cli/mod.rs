//! The command line: files, configuration, threads and the terminal.

use std::process::ExitCode;

pub fn main() -> ExitCode {
    ExitCode::from(2)
}
