//! Collects assembler findings, so that one cause gives one finding.

use rustc_hash::FxHashMap;

use crate::diagnostic::Diagnostic;

/// Findings with the same message are one, with its repeats counted.
#[derive(Debug, Default)]
pub struct Findings {
    diagnostics: Vec<Diagnostic>,
    by_message: FxHashMap<String, usize>,
    /// Where each error starts, repeats included.
    error_offsets: Vec<u32>,
    /// Repeats included.
    pub count: usize,
}

impl Findings {
    pub fn push(&mut self, diagnostic: Diagnostic) {
        self.count += 1;
        if diagnostic.severity == crate::diagnostic::Severity::Error {
            self.error_offsets.push(diagnostic.span.start);
        }
        let Some(&index) = self.by_message.get(&diagnostic.message) else {
            self.by_message.insert(diagnostic.message.clone(), self.diagnostics.len());
            self.diagnostics.push(diagnostic);
            return;
        };
        let known = &mut self.diagnostics[index];
        let repeats = known.repeats + 1 + diagnostic.repeats;
        if diagnostic.span < known.span {
            *known = diagnostic;
        }
        known.repeats = repeats;
    }

    pub fn error_offsets(&self) -> &[u32] {
        &self.error_offsets
    }

    pub fn into_diagnostics(self) -> Vec<Diagnostic> {
        self.diagnostics
    }
}
