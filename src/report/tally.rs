//! The totals of a run.

use std::fmt;

use super::wire::File;
use crate::diagnostic::Severity;
use crate::wording::{count, list};

#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub files: u64,
    pub errors: u64,
    pub warnings: u64,
    pub notes: u64,
    /// Findings that a baseline holds, and that are not among the others.
    pub known: u64,
    /// Paths that could not be read.
    pub unreadable: u64,
}

impl Tally {
    pub fn add(&mut self, file: &File) {
        self.files += 1;
        file.diagnostics.iter().for_each(|finding| self.add_finding(finding.severity));
    }

    pub fn add_finding(&mut self, severity: Severity) {
        match severity {
            Severity::Error => self.errors += 1,
            Severity::Warning => self.warnings += 1,
            Severity::Note => self.notes += 1,
        }
    }

    fn by_severity(&self) -> impl Iterator<Item = (Severity, u64)> {
        let (errors, warnings) =
            ((Severity::Error, self.errors), (Severity::Warning, self.warnings));
        [errors, warnings, (Severity::Note, self.notes)].into_iter().filter(|(_, found)| *found > 0)
    }

    pub fn worst(&self) -> Option<Severity> {
        self.by_severity().next().map(|(severity, _)| severity)
    }
}

/// `1 error and 2 notes`
impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let counts = self.by_severity().map(|(severity, found)| count(found, severity.into()));
        match self.worst() {
            Some(_) => f.write_str(&list(counts, "and")),
            None if self.known > 0 => f.write_str("no new findings"),
            None => f.write_str("no findings"),
        }
    }
}
