//! Holds each instruction against the form table.
//!
//! A module spells few distinct operations, so each is bound to its overloads once. An instruction
//! then only tries their operand lists. Messages are made only when none fits.

mod addresses;
mod constraints;
mod describe;
mod fault;
mod operands;
mod plain;
mod rules;
mod spelling;
mod statement;
mod vectors;

use std::cell::Cell;

use cranelift_entity::PrimaryMap;

use self::constraints::Constraint;
use self::plain::PlainOperands;
use self::rules::*;
use self::statement::Statement;
use super::findings::Findings;
use super::gates::{Gates, NEEDS_TARGET, NEEDS_VERSION};
use super::{Body, Header, Module, OpId, Operand};
use crate::diagnostic::{Diagnostic, Rule};
use crate::isa::table::{self, Mismatch, Overload};
use crate::isa::{Gate, Modifier, Opcode, Operation, Type, Version};

pub(super) static RULES: &[&Rule] = &[
    &INVALID_ADDRESS,
    &INVALID_MODIFIER,
    &INVALID_OPERAND,
    &NEEDS_TARGET,
    &NEEDS_VERSION,
    &OPERAND_COUNT,
    &OPERAND_TYPE,
    &REMOVED_FORM,
    &UNKNOWN_INSTRUCTION,
];

/// What the table says of one spelling.
enum Plan {
    /// Never empty. Those that the module's version and target have come first.
    Candidates(Vec<Candidate>),
    Mismatch(Mismatch),
    /// With the opcode that was probably meant.
    Unknown(Option<String>),
}

struct Candidate {
    overload: Overload,
    /// By parameter.
    plain: Vec<PlainOperands>,
    constraints: Vec<Constraint>,
    is_available: bool,
    /// Its gates are already part of what the module needs.
    is_noted: Cell<bool>,
}

/// The plans for a module's operations, made as they are met.
#[derive(Default)]
pub(super) struct Checker {
    plans: PrimaryMap<OpId, Plan>,
}

impl Checker {
    /// Runs once a body's names are resolved. It fills in each instruction's `written` and `updated`.
    pub fn check(
        &mut self,
        module: &Module,
        body: &mut Body,
        text: &str,
        gates: &mut Gates,
        findings: &mut Findings,
    ) {
        for operation in module.operations.values().skip(self.plans.len()) {
            self.plans.push(Plan::new(operation, &module.header));
            // ptxas demotes doubles on older targets, so they are no error there.
            if !module.header.map_f64_to_f32 && operation.types.contains(&Type::F64) {
                gates.note(&Gate::new(Version(1, 0), 13));
            }
        }
        let mut instrs = std::mem::take(&mut body.instrs);
        let (uses, misfits) = Default::default();
        for instr in instrs.values_mut() {
            let statement = Statement { module, body, text, instr, uses: &uses, misfits: &misfits };
            (instr.written, instr.updated) =
                statement.check(&self.plans[instr.op], gates, findings);
        }
        report_misfits(misfits.into_inner(), findings);
        body.instrs = instrs;
    }
}

/// Where many operands disagree with one declaration, that is the likely cause, and one finding.
fn report_misfits(mut errors: Vec<Diagnostic>, findings: &mut Findings) {
    const FEWEST_TO_FOLD: usize = 3;
    let declaration = |error: &Diagnostic| error.related.first().map(|related| related.span);
    errors.sort_by_key(declaration);
    for group in
        errors.chunk_by(|a, b| declaration(a).is_some() && declaration(a) == declaration(b))
    {
        let (first, count) = (&group[0], group.len());
        if count < FEWEST_TO_FOLD || group.iter().all(|error| error.message == first.message) {
            group.iter().for_each(|error| findings.push(error.clone()));
        } else {
            let help = format!(
                "{count} operands disagree with this declaration, so it may be what is wrong"
            );
            findings.push(first.clone().help(help).repeats(count as u32 - 1));
        }
    }
}

impl Plan {
    fn new(operation: &Operation, header: &Header) -> Self {
        let candidate = |overload: Overload| Candidate {
            plain: overload.parameters.iter().map(PlainOperands::of).collect(),
            constraints: overload.checks.iter().map(|name| constraints::find(name)).collect(),
            is_available: overload.is_available(header.version, header.target),
            is_noted: Cell::new(false),
            overload,
        };
        let mut candidates: Vec<_> = table::bind(operation).into_iter().map(candidate).collect();
        if candidates.is_empty() {
            let unknown = || Self::Unknown(spelling::near_opcode(&operation.text));
            return table::explain(operation).map_or_else(unknown, Self::Mismatch);
        }
        candidates.sort_by_key(|candidate| !candidate.is_available);
        Self::Candidates(candidates)
    }
}

impl Statement<'_> {
    /// Returns the masks of the operands that are written, and of those that are updated.
    #[inline]
    fn check(&self, plan: &Plan, gates: &mut Gates, findings: &mut Findings) -> (u8, u8) {
        if let Some(error) = self.guard_error() {
            self.misfits.borrow_mut().push(error);
        }
        match plan {
            Plan::Candidates(candidates) => {
                if let Some(candidate) =
                    candidates.iter().find(|c| self.fits(&c.overload, &c.plain))
                {
                    self.accept(candidate, gates, findings);
                    if self.operation().opcode != Opcode::Call {
                        return (candidate.overload.written, candidate.overload.updated);
                    }
                } else {
                    self.reject(candidates, gates, findings);
                }
            }
            Plan::Mismatch(mismatch) => findings.push(self.spelling_error(mismatch)),
            Plan::Unknown(near) => findings.push(self.opcode_error(near.as_deref())),
        }
        (self.likely_written(), 0)
    }

    #[inline]
    fn accept(&self, candidate: &Candidate, gates: &mut Gates, findings: &mut Findings) {
        if !(candidate.is_available && candidate.is_noted.replace(true)) {
            self.pass_gates(&candidate.overload, gates, findings);
        }
        if !self.uses.borrow().is_empty() {
            self.pass_operand_gates(gates, findings);
        }
        for constraint in &candidate.constraints {
            if let Err(error) = constraint(self, gates, findings) {
                findings.push(*error);
                break;
            }
        }
    }

    #[cold]
    fn pass_operand_gates(&self, gates: &mut Gates, findings: &mut Findings) {
        for (span, feature) in self.uses.borrow_mut().drain(..) {
            gates.require_gate(findings, span, feature.name(span, self.text), &feature.gate());
        }
    }

    #[cold]
    fn reject(&self, candidates: &[Candidate], gates: &mut Gates, findings: &mut Findings) {
        if !candidates[0].is_available {
            self.pass_gates(&candidates[0].overload, gates, findings);
        }
        let overloads: Vec<_> = candidates.iter().map(|candidate| &candidate.overload).collect();
        self.misfits.borrow_mut().push(self.operands_error(&overloads));
    }

    #[cold]
    fn pass_gates(&self, overload: &Overload, gates: &mut Gates, findings: &mut Findings) {
        let (header, span) = (&self.module.header, self.mnemonic_span());
        gates.require_all(findings, span, &overload.gates);
        if let Some(removal) = &overload.removal
            && overload.is_removed(header.version, header.target)
            && header.version_span.is_some()
        {
            findings.push(self.removal_error(removal));
        }
    }

    /// For a call, and so that the analyses can go on past an instruction that fits no form.
    fn likely_written(&self) -> u8 {
        let operation = self.operation();
        u8::from(match (operation.opcode, self.operands().first()) {
            (Opcode::Call, first) => matches!(first, Some(Operand::List(_))),
            (Opcode::Bar | Opcode::Barrier, _) => operation.has(Modifier::Red),
            (Opcode::Bra | Opcode::Brx | Opcode::Nanosleep | Opcode::Stackrestore, _) => false,
            (_, first) => first.is_some_and(|first| {
                first.base().is_none()
                    && !matches!(first, Operand::Bracketed(_) | Operand::Indexed(_))
            }),
        })
    }
}
