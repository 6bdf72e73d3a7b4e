//! Reads back the JSON that ptxlint wrote: reports and baselines.

use std::borrow::Cow;

use serde::Deserialize;
use serde::de::DeserializeOwned;

#[derive(Debug)]
pub enum Unreadable {
    Damaged(String),
    /// It is JSON, but of something else.
    Foreign,
    Newer {
        version: u64,
    },
}

#[derive(Deserialize)]
pub struct Versions {
    pub baseline_version: Option<u64>,
    pub schema_version: Option<u64>,
}

/// The version is read first, so that a newer file is never called damaged.
pub fn parse<T: DeserializeOwned>(
    bytes: &[u8],
    version: fn(Versions) -> Option<u64>,
    newest: u32,
) -> Result<T, Unreadable> {
    let damaged = |error: serde_json::Error| Unreadable::Damaged(error.to_string());
    let text = decode(bytes);
    if text.trim_start().starts_with('[') {
        return Err(Unreadable::Foreign);
    }
    let versions: Versions = serde_json::from_str(&text).map_err(damaged)?;
    match version(versions).ok_or(Unreadable::Foreign)? {
        version if version > newest.into() => Err(Unreadable::Newer { version }),
        _ => serde_json::from_str(&text).map_err(damaged),
    }
}

/// PowerShell redirects output as UTF-16 with a byte order mark.
fn decode(bytes: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}

/// PTX never starts with a brace.
pub fn looks_like_json(bytes: &[u8]) -> bool {
    decode(&bytes[..bytes.len().min(256)]).trim_start().starts_with('{')
}
