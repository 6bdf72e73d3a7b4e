//! The pressure of a region when its instructions are reordered to hide latency.
//!
//! The region runs as on an out-of-order processor. An instruction starts once its operands are
//! ready, but only after the one that stands a window's length above it. A window of 1 keeps the order
//! written; a long one lifts loads together, and all their results are then live at once.
//!
//! Short of registers, ptxas does the opposite, and sinks each load to its first use.

use strum::EnumCount;

use super::behaviour::{Kind, Memory};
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
        self.lift(region, window);
        self.measure(region)
    }

    /// The same, with each load and its address just before the first use.
    pub fn peak_with_loads_sunk(&mut self, region: &Dataflow) -> u32 {
        self.sink(region);
        self.measure(region)
    }

    fn measure(&mut self, region: &Dataflow) -> u32 {
        let end = self.starts.iter().max().map_or(1, |&start| start + 1);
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

    /// Node `i` stands at step `2i + 2`, and what sinks to it at the step before.
    fn sink(&mut self, region: &Dataflow) {
        let end = 2 * region.nodes.len() as u32 + 1;
        self.starts.clear();
        self.starts.resize(region.nodes.len(), end);
        self.last_uses.clear();
        self.last_uses.resize(region.values.len(), 0);
        let (mut before_fence, mut before_stores) = (end, [end; Memory::COUNT]);
        for (index, node) in region.nodes.iter().enumerate().rev() {
            let written = 2 * index as u32 + 2;
            let start = match node.kind {
                Kind::Load(memory) => self.starts[index].min(before_stores[memory as usize]),
                Kind::Store(memory) => {
                    before_stores[memory as usize] = written - 1;
                    written
                }
                _ if node.is_fence() => {
                    before_fence = written - 1;
                    written
                }
                _ if node.leads_to_load => self.starts[index],
                _ => written,
            };
            let start = start.min(before_fence).max(written);
            self.starts[index] = start;
            for &input in region.inputs(index) {
                self.last_uses[input as usize] = self.last_uses[input as usize].max(start);
                if let Some(producer) = region.values[input as usize].producer {
                    let latest = &mut self.starts[producer as usize];
                    *latest = (*latest).min((start - 1) | 1);
                }
            }
        }
    }

    fn lift(&mut self, region: &Dataflow, window: Window) {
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
            if node.is_fence() {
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
