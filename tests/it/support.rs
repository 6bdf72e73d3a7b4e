//! Runs the real binary.

use assert_cmd::Command;
use serde_json::Value;

pub const HEADER: &str = ".version 5.0\n.target sm_35\n.address_size 64\n";

/// The binary, started in the project's root.
pub fn ptxlint() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ptxlint"));
    command.current_dir(env!("CARGO_MANIFEST_DIR")).env("NO_COLOR", "1");
    command
}

/// The JSON that a command prints.
pub fn json(command: &mut Command) -> Value {
    let output = command.args(["--format", "json"]).output().unwrap();
    serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| panic!("no JSON: {}", String::from_utf8_lossy(&output.stderr)))
}

/// The `files` entry that `ptxlint report` gives for `ptx`.
pub fn report(ptx: impl Into<Vec<u8>>, options: &[&str]) -> Value {
    json(ptxlint().args(["report", "-"]).args(options).write_stdin(ptx))["files"][0].take()
}

pub fn diagnostics(file: &Value) -> &[Value] {
    file["diagnostics"].as_array().unwrap()
}

pub fn function<'a>(file: &'a Value, name: &str) -> &'a Value {
    let modules = file["modules"].as_array().unwrap();
    let mut functions = modules.iter().flat_map(|module| module["functions"].as_array().unwrap());
    functions.find(|function| function["name"] == name).unwrap_or_else(|| panic!("no {name}"))
}
