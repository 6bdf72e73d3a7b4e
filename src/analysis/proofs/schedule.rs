//! The order in which waiting threads get their turn.
//!
//! It is a topological order in which each loop's blocks stand together, followed by a stop for the
//! threads that go round again. Always running the earliest stop makes threads meet again at every
//! join, keeps them on the same trip of a loop, and holds those that left it until all have.

use cranelift_entity::SecondaryMap;

use crate::analysis::FunctionAnalysis;
use crate::flow::{BlockId, LoopId, Loops};

#[derive(Clone, Copy, Debug)]
pub enum Stop {
    Block(BlockId),
    Repeat(LoopId),
}

#[derive(Debug, Default)]
pub struct Schedule {
    stops: Vec<Stop>,
    blocks: SecondaryMap<BlockId, u32>,
    repeats: SecondaryMap<LoopId, u32>,
}

impl Schedule {
    pub fn new(function: &FunctionAnalysis) -> Self {
        let (cfg, loops) = (function.cfg(), function.loops());
        let mut schedule = Self::default();
        schedule.blocks.resize(cfg.block_count());
        schedule.stops.resize(
            cfg.reverse_postorder().len() + loops.count(),
            Stop::Block(crate::flow::Cfg::ENTRY),
        );

        // An inner loop has a lower id, so its size is complete before its parent needs it.
        let mut repeats_inside = SecondaryMap::<LoopId, u32>::new();
        for (id, found) in loops.iter() {
            if let Some(parent) = found.parent {
                repeats_inside[parent] += repeats_inside[id] + 1;
            }
        }
        let (mut next_outside, mut next_in) = (0, SecondaryMap::<LoopId, u32>::new());
        for &block in cfg.reverse_postorder() {
            let headed = loops.headed_by(block);
            let around = headed.map_or(loops.innermost(block), |id| loops[id].parent);
            let size =
                headed.map_or(1, |id| loops.blocks(id).len() as u32 + repeats_inside[id] + 1);
            let next = around.map_or(&mut next_outside, |id| &mut next_in[id]);
            let turn = std::mem::replace(next, *next + size);
            schedule.blocks[block] = turn;
            schedule.stops[turn as usize] = Stop::Block(block);
            if let Some(id) = headed {
                next_in[id] = turn + 1;
                schedule.repeats[id] = turn + size - 1;
                schedule.stops[(turn + size - 1) as usize] = Stop::Repeat(id);
            }
        }
        schedule
    }

    pub fn stop(&self, turn: u32) -> Stop {
        self.stops[turn as usize]
    }

    pub fn turn_of(&self, block: BlockId) -> u32 {
        self.blocks[block]
    }

    /// Where threads wait that go from one block to another.
    pub fn turn_after(&self, from: BlockId, to: BlockId, loops: &Loops) -> u32 {
        match loops.headed_by(to) {
            Some(id) if loops.contains(id, from) => self.repeats[id],
            _ => self.blocks[to],
        }
    }
}
