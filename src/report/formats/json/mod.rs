//! `--format json`: the wire types as they are, one file to a line.

mod plain_keys;

use std::io::{Result, Write};

use serde::Serialize;

use super::Format;
use crate::report::wire::{SCHEMA_VERSION, TOOL_VERSION};
use crate::report::{Checked, Tally};

#[derive(Default)]
pub struct Json {
    files: Items,
}

impl Format for Json {
    fn begin(&mut self, out: &mut dyn Write) -> Result<()> {
        write!(
            out,
            r#"{{"schema_version":{SCHEMA_VERSION},"tool_version":"{TOOL_VERSION}","files":["#
        )
    }

    fn file(&mut self, out: &mut dyn Write, file: &Checked) -> Result<()> {
        self.files.write(out, &file.report)
    }

    fn end(&mut self, out: &mut dyn Write, _tally: &Tally) -> Result<()> {
        writeln!(out, "\n]}}")
    }
}

/// The items of a JSON array that is written as they come.
#[derive(Default)]
pub(super) struct Items {
    has_begun: bool,
}

impl Items {
    pub fn write(&mut self, out: &mut dyn Write, item: &impl Serialize) -> Result<()> {
        out.write_all(if std::mem::replace(&mut self.has_begun, true) { b",\n" } else { b"\n" })?;
        Ok(plain_keys::to_writer(out, item)?)
    }
}
