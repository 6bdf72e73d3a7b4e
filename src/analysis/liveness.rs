//! Exact register liveness, and the pressure on entry to each instruction.
//!
//! Registers are solved in groups of 64, one machine word per block. Each group spreads backwards
//! from its reads and touches only the blocks where it is live, so the cost follows the live ranges
//! and never blocks × registers.

use std::collections::BinaryHeap;

use cranelift_entity::{EntityRef, SecondaryMap, entity_impl};

use super::FunctionAnalysis;
use super::register_uses::RegisterUses;
use crate::flow::{BlockId, Cfg};
use crate::lists::Lists;
use crate::sema::{Body, InstrId, RegId};

/// Pairs of a block and a group that is live in it. Real kernels stay below a hundredth of this.
const MOST_LIVE_GROUPS: usize = 1 << 23;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pressure {
    /// 32-bit words. A 64-bit register counts 2, a narrower one 1.
    pub words: u32,
    pub predicates: u32,
}

#[derive(Debug)]
pub struct Liveness {
    /// Each block's are sorted by group.
    live_in: Lists<BlockId, LiveGroup>,
    pressure: SecondaryMap<InstrId, Pressure>,
    /// The most words and the most predicates, which may be live at different places.
    pub max: Pressure,
    /// The first instruction with the most words.
    pub peak: Option<InstrId>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Group(u32);
entity_impl!(Group);

#[derive(Clone, Copy, Debug)]
struct LiveGroup {
    group: u32,
    mask: u64,
}

/// What one block does to one group.
#[derive(Clone, Copy)]
struct Effect {
    block: BlockId,
    read_first: u64,
    killed: u64,
}

impl Liveness {
    /// `None` if the function is too large to solve within the budget.
    pub fn new(function: &FunctionAnalysis) -> Option<Self> {
        let cfg = function.cfg();
        let mut liveness = Self {
            live_in: Lists::group(cfg.block_count(), &solve(cfg, &effects(function))?),
            pressure: SecondaryMap::new(),
            max: Pressure::default(),
            peak: None,
        };
        liveness.measure(function);
        Some(liveness)
    }

    fn measure(&mut self, function: &FunctionAnalysis) {
        let (cfg, uses) = (function.cfg(), function.register_uses());
        self.pressure.resize(function.body.instrs.len());
        let (mut live, mut held) = (LiveSet::new(function.body), &[][..]);
        for block in cfg.blocks().rev().filter(|&block| cfg.is_reachable(block)) {
            live.change(held, cfg.successors(block).map(|next| &self.live_in[next]));
            for instr in cfg.instrs(block).rev() {
                live.step_back(uses, instr);
                let pressure = live.pressure();
                self.pressure[instr] = pressure;
                self.max.predicates = self.max.predicates.max(pressure.predicates);
                if pressure.words >= self.max.words {
                    (self.max.words, self.peak) = (pressure.words, Some(instr));
                }
            }
            held = &self.live_in[block];
        }
    }

    /// On entry to `instr`. Zero in unreachable code.
    pub fn pressure(&self, instr: InstrId) -> Pressure {
        self.pressure[instr]
    }

    pub fn live_in(&self, block: BlockId) -> impl Iterator<Item = RegId> {
        self.live_in[block].iter().flat_map(|live| registers(live.group, live.mask))
    }

    pub fn is_live_in(&self, block: BlockId, reg: RegId) -> bool {
        let (group, bit) = place(reg);
        let groups = &self.live_in[block];
        let found = groups.binary_search_by_key(&(group as u32), |live| live.group);
        found.is_ok_and(|index| groups[index].mask & bit != 0)
    }

    /// The registers live on entry to `instr`. It walks the block, so ask for few instructions.
    pub fn live_at(&self, function: &FunctionAnalysis, instr: InstrId) -> Vec<RegId> {
        let (cfg, uses) = (function.cfg(), function.register_uses());
        let block = cfg.block_of(instr);
        let mut live = LiveSet::new(function.body);
        live.change(&[], cfg.successors(block).map(|next| &self.live_in[next]));
        cfg.instrs(block)
            .rev()
            .take_while(|&later| later >= instr)
            .for_each(|later| live.step_back(uses, later));
        (0..).zip(live.masks).flat_map(|(group, mask)| registers(group, mask)).collect()
    }
}

fn place(reg: RegId) -> (usize, u64) {
    (reg.index() / 64, 1 << (reg.index() % 64))
}

fn registers(group: u32, mut mask: u64) -> impl Iterator<Item = RegId> {
    std::iter::from_fn(move || {
        let bit = (mask != 0).then(|| mask.trailing_zeros())?;
        mask &= mask - 1;
        Some(RegId::from_u32(group * 64 + bit))
    })
}

/// For each group, the reachable blocks that read or write it.
fn effects(function: &FunctionAnalysis) -> Lists<Group, Effect> {
    let (cfg, uses) = (function.cfg(), function.register_uses());
    let group_count = function.body.registers.len().div_ceil(64);
    let mut effects = Vec::with_capacity(2 * cfg.block_count());
    // What the block in hand reads first and kills in each group, and the groups where that is anything.
    let (mut masks, mut touched) = (vec![(0u64, 0u64); group_count], Vec::new());
    for &block in cfg.reverse_postorder() {
        let mut note = |reg, reads: bool| {
            let (group, bit) = place(reg);
            let (read_first, killed) = &mut masks[group];
            if *read_first | *killed == 0 {
                touched.push(Group::new(group));
            }
            if reads { *read_first |= bit & !*killed } else { *killed |= bit }
        };
        for instr in cfg.instrs(block) {
            uses.reads(instr).iter().for_each(|&reg| note(reg, true));
            uses.writes(instr).iter().filter(|it| it.kills).for_each(|it| note(it.reg, false));
        }
        for group in touched.drain(..) {
            let (read_first, killed) = std::mem::take(&mut masks[group.index()]);
            effects.push((group, Effect { block, read_first, killed }));
        }
    }
    Lists::group(group_count, &effects)
}

fn solve(cfg: &Cfg, groups: &Lists<Group, Effect>) -> Option<Vec<(BlockId, LiveGroup)>> {
    let mut solved = Vec::with_capacity(4 * cfg.block_count());
    let mut live = vec![0u64; cfg.block_count()];
    let mut killed = vec![0u64; cfg.block_count()];
    let mut queued = vec![false; cfg.block_count()];
    let mut touched = Vec::new();
    // Latest block first, so that code without loops takes one pass.
    let mut queue = BinaryHeap::<u32>::new();
    for (group, effects) in (0..).zip(groups.iter()) {
        for effect in effects {
            killed[effect.block.index()] = effect.killed;
            if effect.read_first != 0 {
                live[effect.block.index()] = effect.read_first;
                queued[effect.block.index()] = true;
                touched.push(effect.block);
                queue.push(cfg.rank(effect.block).unwrap_or(0));
            }
        }
        while let Some(rank) = queue.pop() {
            let block = cfg.reverse_postorder()[rank as usize];
            queued[block.index()] = false;
            for before in cfg.predecessors(block) {
                let new = live[block.index()] & !killed[before.index()] & !live[before.index()];
                if new == 0 {
                    continue;
                }
                if live[before.index()] == 0 {
                    touched.push(before);
                }
                live[before.index()] |= new;
                if !std::mem::replace(&mut queued[before.index()], true) {
                    queue.push(cfg.rank(before).unwrap_or(0));
                }
            }
        }
        effects.iter().for_each(|effect| killed[effect.block.index()] = 0);
        solved.extend(touched.drain(..).map(|block| {
            (block, LiveGroup { group, mask: std::mem::take(&mut live[block.index()]) })
        }));
        if solved.len() > MOST_LIVE_GROUPS {
            return None;
        }
    }
    Some(solved)
}

/// A set of registers that knows its pressure.
struct LiveSet {
    masks: Vec<u64>,
    /// Zero between two calls of `change`.
    wanted: Vec<u64>,
    /// By register: its words in the low half, or a 1 in the high half for a predicate.
    weights: Vec<u64>,
    total_weight: u64,
}

impl LiveSet {
    fn new(body: &Body) -> Self {
        let weight = |words| if words == 0 { 1 << 32 } else { u64::from(words) };
        let masks = vec![0; body.registers.len().div_ceil(64)];
        Self {
            wanted: masks.clone(),
            masks,
            weights: body.registers.values().map(|register| weight(register.words())).collect(),
            total_weight: 0,
        }
    }

    fn pressure(&self) -> Pressure {
        Pressure { words: self.total_weight as u32, predicates: (self.total_weight >> 32) as u32 }
    }

    /// From the groups `held` to the union of `sets`. Neighbouring blocks differ in few registers.
    fn change<'a>(
        &mut self,
        held: &[LiveGroup],
        sets: impl Iterator<Item = &'a [LiveGroup]> + Clone,
    ) {
        for set in sets.clone() {
            set.iter().for_each(|live| self.wanted[live.group as usize] |= live.mask);
        }
        held.iter().for_each(|live| self.settle(live.group));
        for set in sets.clone() {
            set.iter().for_each(|live| self.settle(live.group));
        }
        for set in sets {
            set.iter().for_each(|live| self.wanted[live.group as usize] = 0);
        }
    }

    #[inline]
    fn settle(&mut self, group: u32) {
        let wanted = self.wanted[group as usize];
        let held = std::mem::replace(&mut self.masks[group as usize], wanted);
        for reg in registers(group, held & !wanted) {
            self.total_weight -= self.weights[reg.index()];
        }
        for reg in registers(group, wanted & !held) {
            self.total_weight += self.weights[reg.index()];
        }
    }

    /// Whether a register is live is hard to predict, so this multiplies instead of branching.
    #[inline]
    fn step_back(&mut self, uses: &RegisterUses, instr: InstrId) {
        for write in uses.writes(instr) {
            let (group, bit) = place(write.reg);
            let ended = self.masks[group] & bit & u64::from(write.kills).wrapping_neg();
            self.masks[group] ^= ended;
            self.total_weight -= self.weights[write.reg.index()] * u64::from(ended != 0);
        }
        for &reg in uses.reads(instr) {
            let (group, bit) = place(reg);
            self.total_weight +=
                self.weights[reg.index()] * u64::from(self.masks[group] & bit == 0);
            self.masks[group] |= bit;
        }
    }
}
