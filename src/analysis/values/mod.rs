//! What each thread computes: SSA values, uniformity, lane values and memory accesses.

mod frontiers;
mod lists;
mod shape;
mod ssa;

use std::cell::OnceCell;
use std::sync::OnceLock;

use self::frontiers::Frontiers;
pub use self::shape::{BlockShape, ShapeSource, WARP_SIZE};
pub use self::ssa::{Def, Ssa, User, ValueId};
use super::FunctionAnalysis;

#[derive(Default)]
pub(super) struct ModuleCache {
    shape_hints: OnceLock<shape::Hints>,
}

#[derive(Default)]
pub(super) struct FunctionCache {
    frontiers: OnceCell<Option<Frontiers>>,
    ssa: OnceCell<Option<Ssa>>,
}

impl FunctionAnalysis<'_> {
    /// The block that this function is analysed for.
    pub fn block_shape(&self) -> BlockShape {
        let hints =
            || self.parent.values.shape_hints.get_or_init(|| shape::Hints::new(self.parent));
        BlockShape::choose(self, hints)
    }

    /// `None` past the budget.
    pub fn ssa(&self) -> Option<&Ssa> {
        let ssa =
            self.values.ssa.get_or_init(|| Ssa::new(self, self.frontiers()?, self.liveness()?));
        if ssa.is_none() {
            self.mark_incomplete("values");
        }
        ssa.as_ref()
    }

    fn frontiers(&self) -> Option<&Frontiers> {
        let compute = || Frontiers::new(self.cfg(), self.dominators(), self.loops());
        self.values.frontiers.get_or_init(compute).as_ref()
    }
}
