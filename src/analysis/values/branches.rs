//! Uniformity as users are shown it. The data-flow facts take `tid.x < 64` to vary like any other
//! function of the thread index; evaluating it shows that each warp agrees.

use super::symbolic::Evaluator;
use super::{Fact, Uniformity, ValueId};
use crate::analysis::FunctionAnalysis;
use crate::flow::BlockId;
use crate::sema::{InstrId, RegId};

impl FunctionAnalysis<'_> {
    /// Whether lanes of one warp may go different ways at the end of `block`.
    pub fn is_divergent_branch(&self, block: BlockId) -> bool {
        let is_suspect =
            self.uniformity().is_some_and(|facts| facts.branch(block).level.is_divergent());
        is_suspect
            && self
                .evaluate(|evaluator| {
                    let branch = self
                        .cfg()
                        .last_instr(block)
                        .filter(|&branch| evaluator.ssa.reads(branch).len() == 1)?;
                    evaluator.guard(branch).map(|condition| evaluator.algebra.level(condition))
                })
                .flatten()
                .is_none_or(|level| !level.is_warp_uniform())
    }

    /// Which threads agree on `reg`: after `instr` if that writes it, or else as `instr` reads it.
    pub fn register_uniformity(&self, instr: InstrId, reg: RegId) -> Option<Fact> {
        let (ssa, block) = (self.ssa()?, self.cfg().block_of(instr));
        let value = ssa.written(instr, reg).or_else(|| ssa.read(instr, reg))?;
        self.evaluate(|evaluator| evaluator.fact(block, value))
    }
}

impl Evaluator<'_> {
    /// Which threads agree on `value` in `block`.
    pub fn fact(&mut self, block: BlockId, value: ValueId) -> Fact {
        let fact = self.facts.read_in(self.function, self.ssa, block, value);
        if !fact.level.is_divergent() {
            return fact;
        }
        let expr = self.value_in(block, value);
        if self.algebra.level(expr).is_warp_uniform() {
            fact.at_level(Uniformity::Warp)
        } else {
            fact
        }
    }
}
