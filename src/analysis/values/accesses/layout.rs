//! What lies behind an address, and what it would cost if one thing about it were changed.

use super::{Access, Address, Footprint};
use crate::analysis::FunctionAnalysis;
use crate::analysis::values::Origin;
use crate::analysis::values::symbolic::{Atom, AtomId, Evaluator, Expr, SumId, Term};
use crate::analysis::values::warp::{Offset, Spread};
use crate::flow::BlockId;
use crate::isa::{Axis, Space, SpecialRegister};
use crate::sema::{InstrId, Operand, Role, VarId};

/// Stands for a run-time size: large enough that no two rows share a line.
const TYPICAL_SIZE: i64 = 1 << 10;

/// Two accesses have the same one exactly if the terms in question are the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TermsId(SumId);

/// One change to how an address is computed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    None,
    /// `tid.x` and this axis trade places.
    Swap(Axis),
    /// Rows of `from` bytes become rows of `to` bytes.
    Pitch {
        from: i64,
        to: i64,
    },
}

impl Access {
    /// The address as terms and a literal offset. Neighbours differ only in the offset.
    pub fn place(&self) -> Option<(TermsId, i64)> {
        self.address.map(|Address { expr, .. }| (TermsId(expr.sum), expr.constant))
    }
}

impl FunctionAnalysis<'_> {
    fn with_address<T>(
        &self,
        access: &Access,
        work: impl FnOnce(&mut Evaluator, Expr) -> Option<T>,
    ) -> Option<T> {
        let expr = access.address?.expr;
        self.evaluate(|evaluator| work(evaluator, expr))?
    }

    fn address_operand(&self, access: &Access) -> Option<&Operand> {
        self.operands(access.instr).get(usize::from(access.operand))
    }

    pub fn address_origin(&self, access: &Access) -> Origin {
        self.address_operand(access)
            .map_or(Origin::Unknown, |address| self.origin_of(access.instr, address))
    }

    /// The instruction from which the address first varies between threads.
    pub fn address_source(&self, access: &Access) -> Option<InstrId> {
        let value = self.ssa()?.read(access.instr, self.address_operand(access)?.register()?)?;
        self.uniformity()?.of(value).source()
    }

    /// The variable that an access lands in.
    pub fn variable_of(&self, access: &Access) -> Option<VarId> {
        self.with_address(access, |evaluator, expr| {
            let terms = evaluator.algebra.terms(expr);
            terms.iter().find_map(|term| match evaluator.algebra.atom(term.sole_factor()?) {
                Atom::Symbol(id) => Some(id),
                _ => None,
            })
        })
    }

    /// The terms that set lanes apart. Accesses that share them have one cause.
    pub fn lane_terms(&self, access: &Access) -> Option<TermsId> {
        self.with_address(access, |evaluator, expr| {
            Some(TermsId(evaluator.varying(expr, access.block).sum))
        })
    }

    /// Those terms as a formula.
    pub fn lane_formula(&self, access: &Access) -> Option<String> {
        self.with_address(access, |evaluator, expr| {
            let varying = evaluator.varying(expr, access.block);
            Some(evaluator.formula(varying))
        })
    }

    /// The literal steps, in bytes, by which those terms set lanes apart, largest first.
    pub fn pitches(&self, access: &Access) -> Vec<i64> {
        let pitches = self.with_address(access, |evaluator, expr| {
            let varying = evaluator.varying(expr, access.block);
            Some(evaluator.algebra.terms(varying).iter().map(|term| term.coefficient).collect())
        });
        let mut pitches: Vec<i64> = pitches.unwrap_or_default();
        pitches.sort_unstable_by_key(|pitch| std::cmp::Reverse(pitch.unsigned_abs()));
        pitches.dedup();
        pitches
    }

    /// What the lanes in `active` would touch after `change`, if each run-time stride were large.
    pub fn footprint_after(
        &self,
        access: &Access,
        change: Change,
        active: u32,
    ) -> Option<Footprint> {
        self.with_address(access, |evaluator, expr| {
            let mut sum = Spread::constant(expr.constant);
            for &term in evaluator.algebra.terms(expr).iter() {
                sum = sum.add(&evaluator.changed_term(term, change, access.block)?);
            }
            access.footprint_of(&sum, active)
        })
    }

    /// How far each trip of the innermost loop moves the address, if that is a literal.
    pub fn bytes_per_trip(&self, access: &Access) -> Option<i64> {
        let header = self.loops()[self.loops().innermost(access.block)?].header;
        self.with_address(access, |evaluator, expr| {
            let mut bytes = 0i64;
            for term in evaluator.algebra.terms(expr).iter() {
                for atom in term.factors() {
                    if let Atom::Drift(phi) = evaluator.algebra.atom(atom)
                        && evaluator.ssa.block(phi) == header
                    {
                        let step = term.sole_factor().and(evaluator.step(phi))?.as_constant()?;
                        bytes = bytes.wrapping_add(step.wrapping_mul(term.coefficient));
                    }
                }
            }
            Some(bytes)
        })
    }

    /// A power of two that divides the address less its literal offset, in every thread and on every
    /// trip. Only declarations count: a plain pointer parameter proves nothing.
    pub fn proven_alignment(&self, access: &Access) -> u64 {
        let zeros = self.with_address(access, |evaluator, expr| {
            Some(evaluator.proven_zeros(expr.without_constant(), true))
        });
        1 << zeros.unwrap_or(0).min(16)
    }
}

impl Evaluator<'_> {
    fn varying(&mut self, expr: Expr, at: BlockId) -> Expr {
        let terms = self.algebra.terms(expr);
        let varying = terms
            .iter()
            .copied()
            .filter(|&term| !self.term_spread(term, at).is_uniform())
            .collect();
        self.algebra.collect(varying, 0, 64)
    }

    fn changed_term(&mut self, term: Term, change: Change, at: BlockId) -> Option<Spread> {
        let (mut lanes, mut sizes) = (Spread::constant(term.coefficient), Spread::constant(1));
        for atom in term.factors() {
            match self.changed_atom(atom, change, at)? {
                Spread::Lanes(size) if size.is_uniform() && size.offset != Offset::None => {
                    sizes = Spread::UNIFORM
                }
                factor => lanes = lanes.multiply(&factor),
            }
        }
        Some(match change {
            _ if lanes.is_uniform() => lanes.multiply(&sizes),
            _ if sizes == Spread::UNIFORM => lanes.multiply(&Spread::constant(TYPICAL_SIZE)),
            Change::Pitch { from, to } if term.coefficient.checked_rem(from) == Some(0) => self
                .changed_term(
                    term.with_coefficient((term.coefficient / from).wrapping_mul(to)),
                    Change::None,
                    at,
                )?,
            _ => lanes,
        })
    }

    /// `None` where the thread index to be swapped lies inside another operation.
    fn changed_atom(&mut self, atom: AtomId, change: Change, at: BlockId) -> Option<Spread> {
        let Change::Swap(other) = change else { return Some(self.atom_spread(atom, at)) };
        let axis = match self.algebra.atom(atom) {
            Atom::Special(SpecialRegister::Tid, Some(Axis::X)) => other,
            Atom::Special(SpecialRegister::Tid, Some(axis)) if axis == other => Axis::X,
            Atom::Special(SpecialRegister::Tid, _) => return Some(self.atom_spread(atom, at)),
            _ => return Some(self.atom_spread(atom, at)).filter(Spread::is_uniform),
        };
        let swapped = self.special(SpecialRegister::Tid, Some(axis))?;
        Some(self.spread(swapped, at))
    }

    fn proven_zeros(&mut self, expr: Expr, follows_steps: bool) -> u32 {
        let (symbolic, plain) = self.algebra.partition(expr, |_, traits| traits.is_symbolic);
        let mut zeros = self.algebra.trailing_zeros(plain);
        for term in self.algebra.terms(symbolic).iter() {
            let of_factors: u32 =
                term.factors().map(|atom| self.atom_zeros(atom, follows_steps)).sum();
            zeros = zeros.min(term.coefficient.trailing_zeros() + of_factors);
        }
        zeros
    }

    fn atom_zeros(&mut self, atom: AtomId, follows_steps: bool) -> u32 {
        let (function, variables) = (self.function, &self.function.module.variables);
        let align = match self.algebra.atom(atom) {
            Atom::Symbol(id) => Some(variables[id].align),
            Atom::Parameter { position, offset: 0, .. } => {
                // Parameters are declared first, after at most the return values.
                let declared = function
                    .body
                    .variables
                    .iter()
                    .skip(position as usize)
                    .take(2)
                    .map(|&id| &variables[id]);
                let mut declared = declared.filter(|variable| {
                    variable.role == Role::Parameter(position) && variable.space == Space::Param
                });
                declared.next().and_then(|variable| variable.pointee?.align)
            }
            Atom::Drift(phi) if follows_steps => {
                return self.step(phi).map_or(0, |step| self.proven_zeros(step, false));
            }
            _ => None,
        };
        align.unwrap_or(1).max(1).trailing_zeros()
    }
}
