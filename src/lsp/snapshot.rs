//! One version of an open document. What is worked out from it is kept, and shared between threads.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use lsp_types::{Location, Position, Range, Uri};

use super::positions::Positions;
use crate::analysis::ModuleAnalysis;
use crate::engine::{self, Document, Finding, Unit};
use crate::isa::Target;
use crate::settings::Settings;
use crate::span::Span;

const BYTE_ORDER_MARK: char = '\u{feff}';

pub struct Snapshot {
    pub uri: Uri,
    pub version: i32,
    /// As the editor has it. Spans count in [`Self::decoded`].
    pub text: String,
    pub settings: Arc<Settings>,
    is_stale: AtomicBool,
    positions: OnceLock<Positions>,
    document: OnceLock<Document>,
    findings: OnceLock<Vec<Finding>>,
}

impl Snapshot {
    pub fn new(uri: Uri, version: i32, text: String, settings: Arc<Settings>) -> Self {
        Self {
            uri,
            version,
            text,
            settings,
            is_stale: AtomicBool::new(false),
            positions: OnceLock::new(),
            document: OnceLock::new(),
            findings: OnceLock::new(),
        }
    }

    pub fn mark_stale(&self) {
        self.is_stale.store(true, Ordering::Relaxed);
    }

    pub fn is_stale(&self) -> bool {
        self.is_stale.load(Ordering::Relaxed)
    }

    pub fn document(&self) -> &Document {
        self.document.get_or_init(|| Document::read(self.text.clone().into_bytes()))
    }

    pub fn decoded(&self) -> &str {
        self.document().source.text()
    }

    pub fn findings(&self) -> &[Finding] {
        self.findings.get_or_init(|| engine::check(self.document(), &self.settings))
    }

    /// The module at `offset`, or the last one before it.
    pub fn unit_at(&self, offset: u32) -> Option<&Unit> {
        let units = &self.document().units;
        units[..units.partition_point(|unit| unit.module.span.start <= offset)].last()
    }

    /// The configured devices, or else the module's own target. Never empty.
    pub fn archs<'a>(&'a self, unit: &'a Unit) -> &'a [Target] {
        match &self.settings.archs[..] {
            [] => std::slice::from_ref(&unit.module.header.target),
            archs => archs,
        }
    }

    pub fn analysis<'a>(&'a self, unit: &'a Unit, arch: Target) -> ModuleAnalysis<'a> {
        let source = &self.document().source;
        ModuleAnalysis::new(source, &unit.module, &self.settings, arch, unit.maxrregcount)
    }

    pub fn range(&self, span: Span) -> Range {
        let dropped = self.dropped_bytes();
        self.positions().range(Span::new(span.start + dropped, span.end + dropped))
    }

    pub fn location(&self, span: Span) -> Location {
        Location::new(self.uri.clone(), self.range(span))
    }

    pub fn offset(&self, position: Position) -> u32 {
        let offset = self.positions().offset(position).saturating_sub(self.dropped_bytes());
        self.decoded().floor_char_boundary(offset as usize) as u32
    }

    fn positions(&self) -> &Positions {
        self.positions.get_or_init(|| Positions::new(&self.text))
    }

    /// Decoding drops a byte order mark, which some editors count as a character.
    fn dropped_bytes(&self) -> u32 {
        let is_dropped =
            self.text.starts_with(BYTE_ORDER_MARK) && !self.decoded().starts_with(BYTE_ORDER_MARK);
        if is_dropped { BYTE_ORDER_MARK.len_utf8() as u32 } else { 0 }
    }
}
