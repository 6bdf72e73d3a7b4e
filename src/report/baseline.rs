//! The findings that a project has accepted for now.

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::fingerprint;
use super::pairing::{Likeness, Pairing, source_line};
use super::stored::{self, Unreadable};
use super::wire::Finding;
use crate::diagnostic::Severity;

const VERSION: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub struct Baseline {
    baseline_version: u32,
    files: Vec<File>,
}

#[derive(Debug, Serialize, Deserialize)]
struct File {
    path: String,
    findings: Vec<Entry>,
}

/// It holds no position in the PTX, so that a baseline changes little when it is written again.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Entry {
    function: Option<String>,
    rule: String,
    kind: String,
    severity: Severity,
    message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    source: Option<String>,
    #[serde(default)]
    repeats: u32,
}

/// A run that did not check everything must not pass, however often it happens.
fn is_recordable(finding: &Finding) -> bool {
    finding.rule != "internal-error"
}

impl Default for Baseline {
    fn default() -> Self {
        Self { baseline_version: VERSION, files: Vec::new() }
    }
}

impl Baseline {
    pub fn parse(bytes: &[u8]) -> Result<Self, Unreadable> {
        stored::parse(bytes, |versions| versions.baseline_version, VERSION)
    }

    /// Takes what it records out of `findings`.
    pub fn record(&mut self, path: String, findings: &mut Vec<Finding>) {
        let recorded = findings.extract_if(.., |finding| is_recordable(finding));
        let mut findings: Vec<Entry> = recorded.map(Entry::new).collect();
        findings.sort();
        self.files.push(File { path, findings });
    }

    pub fn into_json(mut self) -> serde_json::Result<String> {
        self.files.retain(|file| !file.findings.is_empty());
        self.files.sort_by(|a, b| a.path.cmp(&b.path));
        serde_json::to_string_pretty(&self).map(|json| json + "\n")
    }

    /// Readies the baseline for a run over `paths`.
    pub fn against(self, paths: &[String]) -> Known {
        let recorded: Vec<&str> = self.files.iter().map(|file| file.path.as_str()).collect();
        let pairing = Pairing::of_paths(&recorded, paths);
        let likenesses = |file: usize| self.files[file].findings.iter().map(Entry::likeness);
        let own = |file: &Option<usize>| file.iter().copied().flat_map(likenesses).collect();
        let mut known = Known {
            by_path: paths.iter().cloned().zip(pairing.old_of.iter().map(own)).collect(),
            unclaimed: Default::default(),
        };
        for likeness in pairing.unpaired_old().flat_map(likenesses) {
            known.unclaimed.entry(likeness.kind).or_default().push(likeness);
        }
        known
    }
}

impl Entry {
    fn new(finding: Finding) -> Self {
        Self {
            source: source_line(&finding),
            kind: fingerprint::kind(&finding.fingerprint).to_owned(),
            function: finding.function.as_deref().map(fingerprint::stable_name),
            rule: finding.rule,
            severity: finding.severity,
            message: finding.message,
            repeats: finding.repeats,
        }
    }

    fn likeness(&self) -> Likeness {
        Likeness::new(
            &self.kind,
            self.severity,
            &self.message,
            self.source.as_deref(),
            self.repeats,
        )
    }
}

/// What is left of a baseline during a run. Each entry excuses one finding.
#[derive(Debug)]
pub struct Known {
    by_path: FxHashMap<String, Vec<Likeness>>,
    /// By kind, the entries of files that the run does not have. Their functions may have moved,
    /// or their files been renamed.
    unclaimed: FxHashMap<u64, Vec<Likeness>>,
}

impl Known {
    pub fn remove_from(&mut self, path: &str, findings: &mut Vec<Finding>) {
        let found: Vec<Likeness> = findings.iter().map(Likeness::of).collect();
        let mut entries = self.by_path.remove(path).unwrap_or_default();
        let own = entries.len();
        entries.extend(found.iter().filter_map(|it| self.unclaimed.remove(&it.kind)).flatten());
        // A file answers for its own kinds: another file's entry must not excuse one more of them.
        let own_kinds: FxHashSet<u64> = entries[..own].iter().map(|it| it.kind).collect();
        let barred: Vec<_> = entries.extract_if(own.., |it| own_kinds.contains(&it.kind)).collect();

        let pairing = Pairing::of_findings(&entries, &found);
        let mut are_news = pairing.are_news(&entries, &found);
        findings.retain(|_| are_news.next() == Some(true));
        let (unused, borrowed): (Vec<_>, Vec<_>) = pairing.unpaired_old().partition(|&at| at < own);
        self.by_path.insert(path.to_owned(), unused.into_iter().map(|at| entries[at]).collect());
        for likeness in borrowed.into_iter().map(|at| entries[at]).chain(barred) {
            self.unclaimed.entry(likeness.kind).or_default().push(likeness);
        }
    }
}
