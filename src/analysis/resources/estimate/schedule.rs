//! The pressure of a region when its instructions are reordered to hide latency.
//!
//! The region runs as on an out-of-order processor. An instruction starts once its operands are
//! ready, but only after the one that stands a window's length above it. A window of 1 keeps the order
//! written; a long one lifts loads together, and all their results are then live at once.

use strum::EnumCount;

use super::behaviour::{Expansion, Kind, Memory};
use super::dataflow::Dataflow;

/// One more than the instructions that may be overtaken.
#[derive(Clone, Copy)]
pub struct Window {
    /// By a load, and by what computes its address.
    loads: usize,
    others: usize,
}

impl Window {
    pub const IN_ORDER: Self = Self { loads: 1, others: 1 };
    pub const NEAR: Self = Self { loads: 32, others: 4 };
    pub const FAR: Self = Self { loads: 200, others: 8 };
}

/// Buffers, reused from region to region.
#[derive(Default)]
pub struct Scheduler {
    /// By node.
    starts: Vec<u32>,
    /// The latest start among the nodes up to each one.
    frontier: Vec<u32>,
    /// By value.
    last_uses: Vec<u32>,
    /// By step.
    pressure: Vec<i32>,
}

impl Scheduler {
    /// Schedules the region, and returns the most words that are live at once.
    pub fn peak(&mut self, region: &Dataflow, window: Window) -> u32 {
        self.place(region, window);
        let end = self.frontier.last().map_or(1, |&start| start + 1);
        self.pressure.clear();
        self.pressure.resize(end as usize + 1, 0);
        for (value, &last_use) in region.values.iter().zip(&self.last_uses) {
            let from = value.producer.map_or(0, |node| self.starts[node as usize]);
            let to = if value.is_live_out { end } else { last_use.max(from) };
            self.pressure[from as usize] += i32::from(value.words);
            self.pressure[to as usize] -= i32::from(value.words);
        }
        let (mut live, mut peak) = (0, 0);
        for step in &mut self.pressure {
            live += *step;
            *step = live;
            peak = peak.max(live);
        }
        peak as u32
    }

    /// In the last schedule.
    pub fn live_after(&self, node: usize) -> u32 {
        self.pressure[self.starts[node] as usize] as u32
    }

    fn place(&mut self, region: &Dataflow, window: Window) {
        self.starts.clear();
        self.frontier.clear();
        self.last_uses.clear();
        self.last_uses.resize(region.values.len(), 0);
        let (mut latest, mut after_fence) = (0, 0);
        let mut last_stores = [0; Memory::COUNT];
        for (index, node) in region.nodes.iter().enumerate() {
            let length = if node.leads_to_load { window.loads } else { window.others };
            let above = index.checked_sub(length).map_or(0, |above| self.frontier[above]);
            let mut start = self.operands_ready(region, index).max(above + 1).max(after_fence);
            if let Kind::Load(memory) | Kind::Store(memory) = node.kind {
                start = start.max(last_stores[memory as usize]);
            }
            if let Kind::Store(memory) = node.kind {
                last_stores[memory as usize] = start;
            }
            if node.kind == Kind::Fence || node.expansion.is_some_and(Expansion::branches) {
                start = start.max(latest + 1);
                after_fence = start + 1;
            }
            for &input in region.inputs(index) {
                self.last_uses[input as usize] = self.last_uses[input as usize].max(start);
            }
            latest = latest.max(start);
            self.starts.push(start);
            self.frontier.push(latest);
        }
    }

    fn operands_ready(&self, region: &Dataflow, node: usize) -> u32 {
        (region.inputs(node).iter())
            .filter_map(|&input| region.values[input as usize].producer)
            .map(|it| self.starts[it as usize] + latency(region.nodes[it as usize].kind))
            .fold(0, u32::max)
    }
}

/// In steps of one simple instruction. The peak hardly depends on the exact figures.
fn latency(kind: Kind) -> u32 {
    match kind {
        Kind::Load(Memory::Shared) | Kind::LoadConstant => 4,
        Kind::Load(_) | Kind::LoadReadOnly => 12,
        Kind::SlowCompute => 2,
        _ => 1,
    }
}
