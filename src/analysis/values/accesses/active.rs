//! Which lanes can reach an access, by the tests on the thread index that stand before it.

use super::Access;
use crate::analysis::FunctionAnalysis;
use crate::analysis::values::symbolic::{Atom, Evaluator, Expr};
use crate::analysis::values::{IntKind, Relation, Uniformity, WARP_SIZE};
use crate::flow::{BlockId, EdgeKind};

/// Tests further up the dominator tree, or deeper in one condition, are not looked at.
const MOST_DOMINATORS: usize = 256;
const MOST_NESTING: u32 = 4;

impl FunctionAnalysis<'_> {
    /// The lanes of the busiest warp that may run the access. A test that cannot be read is taken
    /// to pass.
    pub fn active_lanes(&self, access: &Access) -> u32 {
        self.evaluate(|evaluator| evaluator.active_lanes(access)).unwrap_or(u32::MAX)
    }
}

/// A mask of lanes for each warp of the block.
type Warps = [u32; 32];

impl Evaluator<'_> {
    fn active_lanes(&mut self, access: &Access) -> u32 {
        let (function, mut warps) = (self.function, [0; 32]);
        for (lanes, first) in warps.iter_mut().zip((0..self.algebra.threads).step_by(WARP_SIZE)) {
            *lanes = u32::MAX >> (first + WARP_SIZE).saturating_sub(self.algebra.threads);
        }
        if let Some(guard) = self.guard(access.instr) {
            self.require(&mut warps, guard, true, access.block, 0);
        }
        let above =
            std::iter::successors(Some(access.block), |&block| function.dominators().parent(block));
        for block in above.take(MOST_DOMINATORS) {
            if let Some(fork) = function.dominators().parent(block)
                && self.facts.branch(fork).level > Uniformity::Block
                && function.is_only_entered_from(block, fork)
                && let Some((_, kind @ (EdgeKind::Taken | EdgeKind::NotTaken))) =
                    function.cfg().edges(fork).take(2).find(|&(next, _)| next == block)
                && let Some(condition) =
                    function.cfg().last_instr(fork).and_then(|branch| self.guard(branch))
            {
                self.require(&mut warps, condition, kind == EdgeKind::Taken, access.block, 0);
            }
        }
        warps.into_iter().rev().max_by_key(|lanes| lanes.count_ones()).unwrap_or(0)
    }

    /// Takes out the threads for which `condition` cannot be `wanted`.
    fn require(
        &mut self,
        warps: &mut Warps,
        condition: Expr,
        wanted: bool,
        at: BlockId,
        nesting: u32,
    ) {
        if let Some(values) = self.algebra.values(condition) {
            for (thread, _) in
                values.iter().enumerate().filter(|&(_, value)| (value & 1 == 1) != wanted)
            {
                warps[thread / WARP_SIZE] &= !(1 << (thread % WARP_SIZE));
            }
            return;
        }
        let Some(Atom::Apply(op, [a, b, ..])) =
            self.algebra.as_atom(condition).filter(|_| nesting < MOST_NESTING)
        else {
            return;
        };
        match (op.kind, wanted) {
            (IntKind::Not, _) => self.require(warps, a, !wanted, at, nesting + 1),
            (IntKind::And, true) | (IntKind::Or, false) => {
                self.require(warps, a, wanted, at, nesting + 1);
                self.require(warps, b, wanted, at, nesting + 1);
            }
            (IntKind::Compare { relation: Relation::Eq, with: None }, true)
            | (IntKind::Compare { relation: Relation::Ne, with: None }, false) => {
                // Whichever value is looked for, only the lanes that share one can match.
                let difference = self.algebra.subtract(a, b, op.bits.max(2));
                if let Some(lanes) = self.spread(difference, at).lanes() {
                    let like_first =
                        (0..WARP_SIZE).filter(|&lane| lanes.values[lane] == lanes.values[0]);
                    let mask = like_first.fold(0, |mask, lane| mask | 1 << lane);
                    warps
                        .iter_mut()
                        .filter(|warp| **warp & mask != 0)
                        .for_each(|warp| *warp &= mask);
                }
            }
            _ => {}
        }
    }
}
