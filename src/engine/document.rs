//! The front end: from a file's bytes to typed modules and assembler findings.

use crate::diagnostic::Diagnostic;
use crate::sema::Module;
use crate::syntax::Source;

/// One file, read as ptxas would read it.
#[derive(Debug)]
pub struct Document {
    pub source: Source,
    /// One, or as many as a dump holds, or none if the file is not PTX.
    pub units: Vec<Unit>,
    /// What concerns the file as a whole.
    pub diagnostics: Vec<Diagnostic>,
}

/// One module of a file.
#[derive(Debug)]
pub struct Unit {
    pub module: Module,
    /// The register limit in a dump's banner.
    pub maxrregcount: Option<u32>,
    pub diagnostics: Vec<Diagnostic>,
}

impl Document {
    pub fn read(bytes: Vec<u8>) -> Self {
        let source = Source::new(String::from_utf8_lossy(&bytes).into_owned());
        Self { source, units: Vec::new(), diagnostics: Vec::new() }
    }
}
