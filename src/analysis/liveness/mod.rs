//! Exact register liveness, and the pressure on entry to each instruction.
//!
//! Registers are solved in groups of 64, one machine word per block. Each group spreads backwards
//! from its reads and touches only the blocks where it is live, so the cost follows the live ranges
//! and never blocks × registers.

use std::collections::BinaryHeap;
use std::hint::select_unpredictable;

use cranelift_entity::{EntityRef, entity_impl};
use fixedbitset::FixedBitSet;

use super::FunctionAnalysis;
use super::register_uses::Use;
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
    /// By instruction.
    pressure: Vec<Pressure>,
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
            live_in: Lists::group(
                cfg.block_count(),
                solve(cfg, &effects(function))?.iter().copied(),
            ),
            pressure: Vec::new(),
            max: Pressure::default(),
            peak: None,
        };
        liveness.measure(function);
        Some(liveness)
    }

    fn measure(&mut self, function: &FunctionAnalysis) {
        let (cfg, uses) = (function.cfg(), function.register_uses());
        let mut pressures = vec![Pressure::default(); function.body.instrs.len()];
        let (mut live, mut held) = (LiveSet::new(function.body), &[][..]);
        let (mut before_use, mut max) = (Vec::new(), Pressure::default());
        for block in cfg.blocks().rev().filter(|&block| cfg.is_reachable(block)) {
            live.change(held, cfg.successors(block).map(|next| &self.live_in[next]));
            held = &self.live_in[block];
            let instrs = cfg.range(block);
            live.step_back(uses.within(instrs.clone()), &mut before_use);
            let own = &mut pressures[instrs.start as usize..instrs.end as usize];
            for (pressure, position) in own.iter_mut().zip(uses.positions(instrs)) {
                *pressure = Pressure::of_weight(before_use[position]);
                max.words = max.words.max(pressure.words);
                max.predicates = max.predicates.max(pressure.predicates);
            }
        }
        self.peak = function.body.instrs.keys().zip(&pressures).find_map(|(instr, pressure)| {
            (pressure.words == max.words && cfg.is_reachable(cfg.block_of(instr))).then_some(instr)
        });
        (self.pressure, self.max) = (pressures, max);
    }

    /// On entry to `instr`. Zero in unreachable code.
    pub fn pressure(&self, instr: InstrId) -> Pressure {
        self.pressure[instr.index()]
    }

    pub fn live_in(&self, block: BlockId) -> impl Iterator<Item = RegId> {
        self.live_in[block].iter().flat_map(|live| registers(live.group, live.mask))
    }

    pub fn is_live_in(&self, block: BlockId, reg: RegId) -> bool {
        let (group, bit) = (reg.index() / 64, 1 << (reg.index() % 64));
        let groups = &self.live_in[block];
        let found = groups.binary_search_by_key(&(group as u32), |live| live.group);
        found.is_ok_and(|index| groups[index].mask & bit != 0)
    }

    /// The registers live on entry to `instr`. It walks the block, so ask for few instructions.
    pub fn live_at(&self, function: &FunctionAnalysis, instr: InstrId) -> Vec<RegId> {
        let (cfg, uses) = (function.cfg(), function.register_uses());
        let block = cfg.block_of(instr);
        let mut live = FixedBitSet::with_capacity(function.body.registers.len());
        live.extend(cfg.successors(block).flat_map(|next| self.live_in(next)).map(RegId::index));
        for used in uses.within(instr.as_u32()..cfg.range(block).end).iter().rev() {
            if used.reads || used.kills {
                live.set(used.reg.index(), used.reads);
            }
        }
        live.ones().map(RegId::new).collect()
    }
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
    let (mut masks, mut touched) = (vec![(0u64, 0u64); group_count], vec![0; group_count + 1]);
    for &block in cfg.reverse_postorder() {
        let mut count = 0;
        // What a use does is hard to predict, so nothing here branches on it.
        for &Use { reg, reads, kills } in uses.within(cfg.range(block)) {
            let (group, shift) = (reg.index() / 64, reg.index() % 64);
            let (read_first, killed) = &mut masks[group];
            touched[count] = group;
            count += usize::from((*read_first | *killed == 0) & (reads | kills));
            *read_first |= u64::from(reads) << shift & !*killed;
            *killed |= u64::from(kills) << shift;
        }
        effects.extend(touched[..count].iter().map(|&group| {
            let (read_first, killed) = std::mem::take(&mut masks[group]);
            (Group::new(group), Effect { block, read_first, killed })
        }));
    }
    Lists::group(group_count, effects.iter().copied())
}

fn solve(cfg: &Cfg, groups: &Lists<Group, Effect>) -> Option<Vec<(BlockId, LiveGroup)>> {
    let mut solved = Vec::with_capacity(4 * cfg.block_count());
    let mut live = vec![0u64; cfg.block_count()];
    let mut killed = vec![0u64; cfg.block_count()];

    let mut touched = Vec::new();
    let mut queue = RankQueue::new(cfg.block_count());
    for (group, effects) in (0..).zip(groups.iter()) {
        for effect in effects {
            killed[effect.block.index()] = effect.killed;
            if effect.read_first != 0 {
                live[effect.block.index()] = effect.read_first;

                touched.push(effect.block);
                queue.push(cfg.rank(effect.block).unwrap_or(0));
            }
        }
        while let Some(rank) = queue.pop() {
            let block = cfg.reverse_postorder()[rank as usize];

            for before in cfg.predecessors(block) {
                let new = live[block.index()] & !killed[before.index()] & !live[before.index()];
                if new == 0 {
                    continue;
                }
                if live[before.index()] == 0 {
                    touched.push(before);
                }
                live[before.index()] |= new;
                queue.push(cfg.rank(before).unwrap_or(0));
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

/// Gives the latest block first, so that code without loops takes one pass.
struct RankQueue {
    words: Vec<u64>,
    /// The positions of those that are not zero.
    filled: BinaryHeap<u32>,
}

impl RankQueue {
    fn new(block_count: usize) -> Self {
        Self { words: vec![0; block_count.div_ceil(64)], filled: BinaryHeap::new() }
    }

    #[inline]
    fn push(&mut self, rank: u32) {
        let word = &mut self.words[rank as usize / 64];
        if *word == 0 {
            self.filled.push(rank / 64);
        }
        *word |= 1 << (rank % 64);
    }

    #[inline]
    fn pop(&mut self) -> Option<u32> {
        let position = *self.filled.peek()?;
        let word = &mut self.words[position as usize];
        let bit = word.ilog2();
        *word ^= 1 << bit;
        if *word == 0 {
            self.filled.pop();
        }
        Some(position * 64 + bit)
    }
}

impl Pressure {
    fn of_weight(weight: u64) -> Self {
        Self { words: weight as u32, predicates: (weight >> 32) as u32 }
    }
}

#[derive(Clone, Copy)]
struct Weighed {
    /// Its words in the low half, or a 1 in the high half for a predicate.
    weight: u64,
    /// `weight` while it is live, else 0.
    held: u64,
}

/// A set of registers that knows its pressure.
struct LiveSet {
    registers: Vec<Weighed>,
    /// By group. Zero between two calls of `change`.
    wanted: Vec<u64>,
    total_weight: u64,
}

impl LiveSet {
    fn new(body: &Body) -> Self {
        let weighed = |words| Weighed {
            weight: if words == 0 { 1 << 32 } else { u64::from(words) },
            held: 0,
        };
        Self {
            registers: body.registers.values().map(|register| weighed(register.words())).collect(),
            wanted: vec![0; body.registers.len().div_ceil(64)],
            total_weight: 0,
        }
    }

    /// From the groups `held` to the union of `sets`. Neighbouring blocks differ in few registers.
    #[inline]
    fn change<'a>(
        &mut self,
        held: &[LiveGroup],
        sets: impl Iterator<Item = &'a [LiveGroup]> + Clone,
    ) {
        let (weighed, wanted) = (&mut self.registers[..], &mut self.wanted[..]);
        for set in sets.clone() {
            set.iter().for_each(|live| wanted[live.group as usize] |= live.mask);
        }
        for &LiveGroup { group, mask } in held {
            let wanted = &mut wanted[group as usize];
            for reg in registers(group, mask & !*wanted) {
                self.total_weight -= std::mem::take(&mut weighed[reg.index()].held);
            }
            *wanted &= !mask;
        }
        for set in sets {
            for &LiveGroup { group, .. } in set {
                for reg in registers(group, std::mem::take(&mut wanted[group as usize])) {
                    let Weighed { weight, held } = &mut weighed[reg.index()];
                    (*held, self.total_weight) = (*weight, self.total_weight + *weight);
                }
            }
        }
    }

    /// Leaves the total weight before each use in `totals`, and then that after the last.
    #[inline]
    fn step_back(&mut self, uses: &[Use], totals: &mut Vec<u64>) {
        if totals.len() <= uses.len() {
            totals.resize(uses.len() + 1, 0);
        }
        let (weighed, mut total) = (&mut self.registers[..], self.total_weight);
        totals[uses.len()] = total;
        for (&Use { reg, reads, kills }, before) in uses.iter().zip(&mut totals[..uses.len()]).rev()
        {
            let Weighed { weight, held } = &mut weighed[reg.index()];
            let now = select_unpredictable(reads, *weight, select_unpredictable(kills, 0, *held));
            total = total - std::mem::replace(held, now) + now;
            *before = total;
        }
        self.total_weight = total;
    }
}
