//! The pressure of a region when its instructions are reordered to hide latency.
//!
//! The region runs as on an out-of-order processor. An instruction starts once its operands are
//! ready, but only after the one that stands a window's length above it. A window of 1 keeps the order
//! written; a long one lifts loads together, and all their results are then live at once.
//!
//! Short of registers, ptxas does the opposite, and sinks each load to its first use.

use strum::EnumCount;

use super::behaviour::{Kind, Memory};
use super::dataflow::{Dataflow, Value};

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
    /// Indexed as `Value::producer` is, like the next two.
    starts: Vec<u32>,
    /// When the result of each node is ready.
    ready: Vec<u32>,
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
        let end = self.starts.iter().fold(0, |latest, &start| start.max(latest)) + 1;
        self.pressure.clear();
        self.pressure.resize(end as usize + 1, 0);
        let (starts, pressure) = (&self.starts[..], &mut self.pressure[..]);
        for (value, &last_use) in region.values.iter().zip(&self.last_uses) {
            let from = starts[value.producer as usize];
            let to = if value.is_live_out { end } else { last_use.max(from) };
            pressure[from as usize] += i32::from(value.words);
            pressure[to as usize] -= i32::from(value.words);
        }
        let (mut live, mut peak) = (0, 0);
        for step in pressure {
            live += *step;
            *step = live;
            peak = peak.max(live);
        }
        peak as u32
    }

    /// In the last schedule.
    pub fn live_after(&self, node: usize) -> u32 {
        self.pressure[self.starts[node + 1] as usize] as u32
    }

    fn reset(&mut self, region: &Dataflow, start: u32) {
        self.starts.clear();
        self.starts.resize(region.nodes.len() + 1, start);
        self.last_uses.clear();
        self.last_uses.resize(region.values.len(), 0);
    }

    /// Node `i` stands at step `2i + 2`, and what sinks to it at the step before.
    fn sink(&mut self, region: &Dataflow) {
        let end = 2 * region.nodes.len() as u32 + 1;
        self.reset(region, end);
        self.starts[Value::EARLIER as usize] = 0;
        let (mut before_fence, mut before_stores) = (end, [end; Memory::COUNT]);
        for (index, node) in region.nodes.iter().enumerate().rev() {
            let (written, first_use) = (2 * index as u32 + 2, self.starts[index + 1]);
            let start = match node.kind {
                Kind::Load(memory) => first_use.min(before_stores[memory as usize]),
                Kind::Store(memory) => {
                    before_stores[memory as usize] = written - 1;
                    written
                }
                _ if node.is_fence() => {
                    before_fence = written - 1;
                    written
                }
                _ if node.leads_to_load => first_use,
                _ => written,
            };
            let start = start.min(before_fence).max(written);
            self.starts[index + 1] = start;
            for &input in region.inputs(node) {
                self.last_uses[input as usize] = self.last_uses[input as usize].max(start);
                let latest = &mut self.starts[region.values[input as usize].producer as usize];
                *latest = (*latest).min((start - 1) | 1);
            }
        }
    }

    fn lift(&mut self, region: &Dataflow, window: Window) {
        self.reset(region, 0);
        let count = self.starts.len();
        // Each entry but the first is written before it is read.
        self.ready.resize(count, 0);
        self.frontier.resize(count, 0);
        let (starts, last_uses) = (&mut self.starts[..], &mut self.last_uses[..]);
        let (ready, frontier) = (&mut self.ready[..count], &mut self.frontier[..count]);
        let (mut latest, mut after_fence) = (0, 0);
        let mut last_stores = [0; Memory::COUNT];
        for (number, node) in (1..count).zip(&region.nodes) {
            let length = if node.leads_to_load { window.loads } else { window.others };
            let mut start = after_fence.max(frontier[number.saturating_sub(length)] + 1);
            let inputs = region.inputs(node);
            for &input in inputs {
                start = start.max(ready[region.values[input as usize].producer as usize]);
            }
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
            for &input in inputs {
                last_uses[input as usize] = last_uses[input as usize].max(start);
            }
            latest = latest.max(start);
            (starts[number], frontier[number]) = (start, latest);
            ready[number] = start + u32::from(node.latency);
        }
    }
}
