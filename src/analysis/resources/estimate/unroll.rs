//! Which loops ptxas unrolls, and how far.
//!
//! It takes small innermost loops that count by a literal step and have one exit. A known number of
//! trips is unrolled far, and any other four times.

use super::folding::Folding;
use crate::analysis::FunctionAnalysis;
use crate::analysis::values::{Def, Ssa, ValueId};
use crate::flow::{BlockId, LoopId};
use crate::isa::Opcode;
use crate::sema::{InstrId, Operand};

/// The copies that a counter is followed through.
const MOST_MOVES: usize = 4;
const MOST_BLOCKS: usize = 4;
const MOST_INSTRUCTIONS: usize = 60;
const USUAL_COPIES: usize = 4;
/// More copies than this no longer change the pressure.
const MOST_COPIES: usize = 16;

pub struct Unrolled {
    /// In the order that they run.
    pub blocks: Vec<BlockId>,
    pub copies: usize,
}

pub fn plan(function: &FunctionAnalysis, folding: &Folding, id: LoopId) -> Option<Unrolled> {
    let (body, cfg, loops) = (function.body, function.cfg(), function.loops());
    let mut blocks = Some(loops.blocks(id)).filter(|it| it.len() <= MOST_BLOCKS)?.to_vec();
    blocks.sort_by_key(|&block| cfg.rank(block));
    let instrs = blocks.iter().flat_map(|&block| cfg.instrs(block));
    let leaves = |&&block: &&BlockId| {
        cfg.may_leave(block) || cfg.successors(block).any(|next| !loops.contains(id, next))
    };
    let &[&exit] = &Vec::from_iter(blocks.iter().filter(leaves))[..] else { return None };
    if instrs.clone().nth(MOST_INSTRUCTIONS).is_some()
        || blocks.iter().any(|&block| loops.innermost(block) != Some(id))
        || instrs.clone().any(|instr| folding.behaviour(body.instrs[instr].op).branches())
        || instrs.clone().any(|instr| body.nounroll.binary_search(&instr).is_ok())
    {
        return None;
    }
    let counter = Counter { function, ssa: function.ssa()?, id };
    let copies = match counter.trips(cfg.last_instr(exit)?)? {
        Trips::Known(trips) => trips.clamp(1, MOST_COPIES as u64) as usize,
        Trips::Unknown => USUAL_COPIES,
    };
    Some(Unrolled { blocks, copies })
}

enum Trips {
    Known(u64),
    Unknown,
}

struct Counter<'a> {
    function: &'a FunctionAnalysis<'a>,
    ssa: &'a Ssa,
    id: LoopId,
}

impl Counter<'_> {
    /// `None` unless the branch compares a counter with a bound that the loop does not change.
    fn trips(&self, branch: InstrId) -> Option<Trips> {
        let test = self.result_of(*self.ssa.reads(branch).first()?, Opcode::Setp)?;
        let &[_, left, right] = self.function.operands(test) else { return None };
        [(left, right), (right, left)].into_iter().find_map(|(counter, bound)| {
            let (start, step) = self.progression(self.ssa.read(test, counter.register()?)?)?;
            let bound_value = bound.register().and_then(|reg| self.ssa.read(test, reg));
            let literal_bound = match bound {
                Operand::Int(bound) => Some(bound),
                _ => self.literal(bound_value?),
            };
            if let Some((start, bound)) = self.literal(start).zip(literal_bound) {
                return Some(Trips::Known(start.abs_diff(bound).checked_div(step.unsigned_abs())?));
            }
            (bound_value.is_none_or(|value| self.is_invariant(value))).then_some(Trips::Unknown)
        })
    }

    /// The start and the step, if `value` is a counter before or after its step.
    fn progression(&self, value: ValueId) -> Option<(ValueId, i64)> {
        let value = self.through_copies(value);
        let phi = self.step(value).map_or(value, |(before, _)| before);
        let (loops, inputs) = (self.function.loops(), self.ssa.phi_inputs(phi));
        let from =
            |inside| inputs.iter().find(|(block, _)| loops.contains(self.id, *block) == inside);
        let (before, step) = self.step(self.through_copies(from(true)?.1))?;
        (before == phi).then_some((from(false)?.1, step))
    }

    fn step(&self, value: ValueId) -> Option<(ValueId, i64)> {
        let sum =
            self.result_of(value, Opcode::Add).or_else(|| self.result_of(value, Opcode::Sub))?;
        let &[_, Operand::Reg(before), Operand::Int(step)] = self.function.operands(sum) else {
            return None;
        };
        Some((self.through_copies(self.ssa.read(sum, before)?), step))
    }

    fn literal(&self, value: ValueId) -> Option<i64> {
        match self.function.operands(self.result_of(self.through_copies(value), Opcode::Mov)?) {
            [_, Operand::Int(literal)] => Some(*literal),
            _ => None,
        }
    }

    fn is_invariant(&self, value: ValueId) -> bool {
        let value = self.through_copies(value);
        !self.function.loops().contains(self.id, self.ssa.block(value))
            || matches!(self.ssa.def(value), Def::Result { instr, .. } if self.ssa.reads(instr).is_empty())
    }

    fn through_copies(&self, value: ValueId) -> ValueId {
        let source =
            |&value: &ValueId| self.ssa.reads(self.result_of(value, Opcode::Mov)?).last().copied();
        std::iter::successors(Some(value), source).take(MOST_MOVES).last().unwrap_or(value)
    }

    fn result_of(&self, value: ValueId, opcode: Opcode) -> Option<InstrId> {
        let Def::Result { instr, .. } = self.ssa.def(value) else { return None };
        (self.function.operation(instr).opcode == opcode).then_some(instr)
    }
}
