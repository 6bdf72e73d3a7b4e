//! Reading files, parsing, names and declarations, and control flow.

mod flow;
mod input;
mod names;
mod recovery;
mod robustness;
mod verdicts;

use serde_json::Value;

use crate::support::{HEADER, diagnostics};

/// A module whose kernel `k` has `body` from line 6 on.
fn kernel(body: &str) -> String {
    format!(
        "{HEADER}.entry k()\n{{ .reg .b32 %r<4>; .reg .b64 %rd<4>; .reg .pred %p;\n{body}\nret;\n}}\n"
    )
}

/// Each error as `line: message`.
fn errors(file: &Value) -> Vec<String> {
    let errors = diagnostics(file).iter().filter(|finding| finding["severity"] == "error");
    errors
        .map(|error| format!("{}: {}", error["line"], error["message"].as_str().unwrap()))
        .collect()
}
