//! Reads the output of `ptxas -v`.

use super::Measurement;

/// Each function's figures by raw name, or why the text is no such log.
pub fn parse(_text: &str) -> Result<Vec<(String, Measurement)>, String> {
    Err("reading ptxas logs is not implemented".to_owned())
}
