//! The output formats. Each gets one file at a time, so that no run is held in memory whole.

mod json;
mod short;

use std::io::{Result, Write};

pub use self::json::Json;
pub use self::short::Short;
use super::{Checked, Tally};

pub trait Format {
    fn begin(&mut self, _out: &mut dyn Write) -> Result<()> {
        Ok(())
    }

    fn file(&mut self, out: &mut dyn Write, file: &Checked) -> Result<()>;

    fn end(&mut self, _out: &mut dyn Write, _tally: &Tally) -> Result<()> {
        Ok(())
    }
}
