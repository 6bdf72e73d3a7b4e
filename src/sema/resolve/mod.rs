//! Walks a tree once, in order, as ptxas does: it declares names, resolves their uses, and checks
//! everything but the forms of instructions.

mod calls;
mod constant;
mod debug_info;
mod functions;
mod header;
mod initializers;
mod labels;
mod limits;
mod operands;
pub(super) mod rules;
mod scopes;
mod shape;
mod statements;
mod tuning;
mod undefined;
mod variables;

use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;

use self::debug_info::DebugInfo;
use self::labels::ForwardUse;
use self::scopes::Scopes;
use self::undefined::Undefined;
use super::findings::Findings;
use super::gates::Gates;
use super::{Body, FuncId, LabelId, Module, OpId};
use crate::diagnostic::Diagnostic;
use crate::isa::Version;
use crate::span::Span;
use crate::syntax::tree::{Declarator, Tree};

/// The first ISA whose modules must follow the calling convention, since they can be linked.
const LINKABLE: Version = Version(3, 1);

struct Resolver<'a> {
    text: &'a str,
    tree: &'a Tree,
    module: Module,
    gates: Gates,
    findings: &'a mut Findings,
    scopes: Scopes<'a>,
    spellings: FxHashMap<&'a str, OpId>,
    debug_info: DebugInfo<'a>,
    undefined: Undefined<'a>,
    /// The function being read, and its body so far.
    function: Option<FuncId>,
    body: Body,
    /// Names that only a label further down can still explain, each in order of use.
    forward_uses: FxHashMap<&'a str, smallvec::SmallVec<[ForwardUse; 1]>>,
    /// The `name<N>` entries of target lists, which are resolved at the end of the body.
    label_ranges: Vec<(LabelId, &'a Declarator)>,
}

pub(super) fn resolve(tree: &Tree, text: &str, findings: &mut Findings) -> (Module, Gates) {
    let (header, gates, items) = header::read(tree, text, findings);
    let module = Module {
        span: tree.span,
        needs: gates.needs,
        header,
        variables: PrimaryMap::new(),
        functions: PrimaryMap::new(),
        operations: PrimaryMap::new(),
        locations: Default::default(),
        references: Vec::new(),
    };
    let mut resolver = Resolver {
        text,
        tree,
        module,
        gates,
        findings,
        scopes: Scopes::default(),
        spellings: FxHashMap::default(),
        debug_info: DebugInfo::default(),
        undefined: Undefined::default(),
        function: None,
        body: Body::default(),
        forward_uses: FxHashMap::default(),
        label_ranges: Vec::new(),
    };
    items.iter().for_each(|item| resolver.item(item));
    resolver.finish_debug_info();
    resolver.report_undefined_names();
    if !tree.is_truncated {
        resolver.check_definitions();
    }
    resolver.check_constant_space();
    (resolver.module, resolver.gates)
}

impl<'a> Resolver<'a> {
    fn text(&self, span: Span) -> &'a str {
        span.text(self.text)
    }

    /// The text at `span` in backticks, for a message.
    fn quote(&self, span: Span) -> String {
        format!("`{}`", crate::wording::clip(self.text(span)))
    }

    fn report(&mut self, diagnostic: Diagnostic) {
        self.findings.push(diagnostic);
    }

    fn version(&self) -> Version {
        self.module.header.version
    }

    fn require(&mut self, span: Span, feature: impl std::fmt::Display, version: Version, sm: u16) {
        self.gates.require(self.findings, span, feature, version, sm);
    }
}
