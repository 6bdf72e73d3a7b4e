//! How much work a search may take. One unit is one instruction on numbers that all threads share.
//!
//! A module of ordinary size is searched in depth, since that takes milliseconds anyway. In a library,
//! the work has to stay in proportion to the code, so each kernel first gets a short look, and only
//! one that shows a fault is searched in depth.

use crate::sema::Module;

/// Modules with more instructions are libraries.
const LIBRARY: usize = 30_000;

/// The work that one run may take, which also bounds its memory.
pub const RUN_BUDGET: u64 = 200_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    Deep,
    Short,
}

/// What decides how many trips of a loop are run.
#[derive(Clone, Copy, Debug)]
pub struct LoopKind {
    /// An input decides when it ends.
    pub is_open: bool,
    pub has_barrier: bool,
    /// It neither waits at a barrier nor touches a variable.
    pub is_idle: bool,
    /// A loop around it is past its first trip.
    pub is_repeated: bool,
}

impl Effort {
    pub fn for_module(module: &Module) -> Self {
        let instrs: usize = module.definitions().map(|(_, _, body)| body.instrs.len()).sum();
        if instrs > LIBRARY { Self::Short } else { Self::Deep }
    }

    /// The work after which no further sample is started, for a function of this length.
    pub fn search_budget(self, instrs: usize) -> u64 {
        match self {
            Self::Deep => 10_000 + 10 * instrs as u64,
            Self::Short => 3 * instrs as u64,
        }
    }

    /// The work on one function after which no further shape is tried.
    pub fn function_budget(self) -> u64 {
        match self {
            Self::Deep => 700_000,
            Self::Short => 60_000,
        }
    }

    pub fn trips(self, kind: LoopKind) -> u32 {
        match self {
            // The third trip is where a double buffer is used again.
            Self::Deep if kind.is_open => 2 + u32::from(kind.has_barrier),
            Self::Deep if kind.is_idle => 40,
            Self::Deep => 1100,
            // Its back edge was crossed on the outer loop's first trip.
            Self::Short if kind.is_repeated => 1,
            Self::Short if kind.is_open && !kind.has_barrier => 1,
            Self::Short => 2,
        }
    }
}
