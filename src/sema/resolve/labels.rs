//! Labels, which alone may be used before they are defined, and the lists that they name.

use cranelift_entity::packed_option::ReservedValue;

use super::Resolver;
use super::constant::integer_literal;
use super::functions::Owner;
use super::rules::{INVALID_DIRECTIVE, UNDEFINED_NAME};
use super::scopes::Entity;
use crate::isa::Version;
use crate::sema::{Label, LabelId, LabelKind, Operand};
use crate::span::Span;
use crate::syntax::tree::{Declarator, Prototype};
use crate::syntax::{Token, tokens};
use crate::wording::clip;

#[derive(Clone, Copy, Debug)]
pub(super) struct ForwardUse {
    span: Span,
    slot: Slot,
}

/// What waits for a label.
#[derive(Clone, Copy, Debug)]
pub(super) enum Slot {
    Operand(u32),
    BranchTarget { list: LabelId, position: usize },
}

impl<'a> Resolver<'a, '_> {
    pub(super) fn use_before_label(&mut self, name: &'a str, span: Span, slot: Slot) {
        self.forward_uses.entry(name).or_default().push(ForwardUse { span, slot });
    }

    pub(super) fn code_label(&mut self, span: Span) {
        let label = self.label(span, LabelKind::Code(self.body.instrs.next_key()));
        let (name, scope_start) = (self.text(span), self.scopes.start());
        let Some(uses) = self.forward_uses.get_mut(name) else { return };
        // Uses before this scope opened cannot see the label.
        let visible = uses.partition_point(|used| used.span.start < scope_start);
        for used in uses.drain(visible..) {
            match used.slot {
                Slot::Operand(slot) => self.body.operands[slot as usize] = Operand::Label(label),
                Slot::BranchTarget { list, position } => {
                    if let LabelKind::BranchTargets(targets) = &mut self.body.labels[list].kind {
                        targets[position] = label;
                    }
                }
            }
        }
    }

    fn label(&mut self, span: Span, kind: LabelKind) -> LabelId {
        let label = self.body.labels.push(Label { span, kind });
        if let Err(earlier) = self.scopes.declare(self.text(span), span, Entity::Label(label)) {
            self.report_duplicate(span, earlier);
        }
        label
    }

    pub(super) fn refuse_forward_uses_in(&mut self, statement: Span) {
        for (_, name) in tokens(self.text, statement).filter(|(token, _)| *token == Token::Name) {
            let uses = self.forward_uses.get_mut(self.text(name));
            if uses.is_some_and(|uses| {
                uses.last().is_some_and(|used| used.span >= statement) && uses.pop().is_some()
            }) {
                self.note_undefined(name);
            }
        }
    }

    /// At the end of a body: what still waits is undefined.
    pub(super) fn give_up_on_forward_uses(&mut self) {
        let mut spans: Vec<Span> =
            self.forward_uses.drain().flat_map(|(_, uses)| uses).map(|used| used.span).collect();
        spans.sort_unstable();
        spans.into_iter().for_each(|span| self.note_undefined(span));
        self.resolve_label_ranges();
        for label in self.body.labels.values_mut() {
            if let LabelKind::BranchTargets(targets) = &mut label.kind {
                targets.retain(|target| !target.is_reserved_value());
            }
        }
    }

    pub(super) fn branch_targets(&mut self, label: Span, written: &[Declarator]) {
        self.require(label, "`.branchtargets`", Version(6, 0), 30);
        let list = self.label(label, LabelKind::BranchTargets(Vec::new()));
        let mut targets = Vec::with_capacity(written.len());
        for target in written {
            let name = target.name;
            match (target.count, self.lookup(name)) {
                (Some(count), _) => {
                    let count = integer_literal(self.text(self.tree[count].span));
                    self.label_ranges.push((list, name, count));
                }
                (_, Some(Entity::Label(label))) => targets.push(label),
                (_, Some(_)) => self.report(
                    INVALID_DIRECTIVE.at(name, format!("{} is not a label", self.quote(name))),
                ),
                (_, None) => {
                    self.use_before_label(
                        self.text(name),
                        name,
                        Slot::BranchTarget { list, position: targets.len() },
                    );
                    targets.push(LabelId::reserved_value());
                }
            }
        }
        self.body.labels[list].kind = LabelKind::BranchTargets(targets);
    }

    /// `N<5>` in a list stands for the labels `N0` to `N4`.
    fn resolve_label_ranges(&mut self) {
        if self.label_ranges.is_empty() {
            return;
        }
        let labels: rustc_hash::FxHashMap<&str, LabelId> =
            self.body.labels.iter().map(|(id, label)| (self.text(label.span), id)).collect();
        for (list, stem, count) in std::mem::take(&mut self.label_ranges) {
            for name in (0..count).map(|number| format!("{}{number}", stem.text(self.text))) {
                let (Some(&label), LabelKind::BranchTargets(targets)) =
                    (labels.get(&*name), &mut self.body.labels[list].kind)
                else {
                    self.findings.push(
                        UNDEFINED_NAME
                            .at(stem, format!("the label `{}` is not defined", clip(&name))),
                    );
                    break;
                };
                targets.push(label);
            }
        }
    }

    pub(super) fn call_targets(&mut self, label: Span, names: &[Span]) {
        self.require(label, "`.calltargets`", Version(2, 1), 20);
        let functions = names.iter().filter_map(|&name| self.named_function(name)).collect();
        self.label(label, LabelKind::CallTargets(functions));
    }

    pub(super) fn call_prototype(&mut self, prototype: &Prototype) {
        self.require(prototype.label, "`.callprototype`", Version(2, 1), 20);
        if self.text(prototype.name) != "_" {
            let error = INVALID_DIRECTIVE
                .at(prototype.name, "a `.callprototype` has `_` in place of a function's name");
            self.report(error.fix(prototype.name, "_"));
        }
        let (mut signature, _) = self.signature(
            Owner::CallPrototype,
            prototype.returns.as_deref(),
            prototype.parameters.as_deref(),
        );
        self.tuning(Owner::CallPrototype, &prototype.directives, &mut signature);
        self.label(prototype.label, LabelKind::Prototype(Box::new(signature)));
    }
}
