//! What each thread computes: SSA values, uniformity, lane values and memory accesses.

mod callers;
mod frontiers;
mod integer;
mod lists;
mod origins;
mod shape;
mod ssa;
mod uniformity;

use std::cell::OnceCell;
use std::sync::OnceLock;

use self::frontiers::Frontiers;
pub use self::integer::{IntKind, IntOp, Relation, sign_extend, truncate};
pub use self::origins::{Origin, Origins};
pub use self::shape::{BlockShape, ShapeSource, WARP_SIZE};
pub use self::ssa::{Def, Ssa, User, ValueId};
pub use self::uniformity::{Fact, Uniformities, Uniformity};
use super::FunctionAnalysis;

#[derive(Default)]
pub(super) struct ModuleCache {
    shape_hints: OnceLock<shape::Hints>,
}

#[derive(Default)]
pub(super) struct FunctionCache {
    frontiers: OnceCell<Option<Frontiers>>,
    ssa: OnceCell<Option<Ssa>>,
    origins: OnceCell<Origins>,
    uniformity: OnceCell<Option<Uniformities>>,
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

    /// `None` past the budget.
    pub fn origins(&self) -> Option<&Origins> {
        let ssa = self.ssa()?;
        Some(self.values.origins.get_or_init(|| Origins::new(self, ssa)))
    }

    /// `None` past the budget.
    pub fn uniformity(&self) -> Option<&Uniformities> {
        let solve = || uniformity::solve(self, self.ssa()?, self.frontiers()?);
        let facts = self.values.uniformity.get_or_init(solve);
        if facts.is_none() {
            self.mark_incomplete("values");
        }
        facts.as_ref()
    }

    fn frontiers(&self) -> Option<&Frontiers> {
        let compute = || Frontiers::new(self.cfg(), self.dominators(), self.loops());
        self.values.frontiers.get_or_init(compute).as_ref()
    }
}
