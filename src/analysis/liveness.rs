//! Exact register liveness, and the pressure on entry to each instruction.
//!
//! Registers are solved in groups of 64, one machine word per block. Each group spreads backwards
//! from its reads and touches only the blocks where it is live, so the cost follows the live ranges
//! and never blocks × registers.

use std::collections::BinaryHeap;

use cranelift_entity::{EntityRef, SecondaryMap};

use crate::flow::{BlockId, Cfg};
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
    /// Sorted by block, then by group.
    live_in: Vec<LiveGroup>,
    /// Where each block's groups start in `live_in`, and where the last ones end.
    starts: Vec<u32>,
    pressure: SecondaryMap<InstrId, Pressure>,
    /// The most words and the most predicates, which may be live at different places.
    pub max: Pressure,
    /// The first instruction with the most words.
    pub peak: Option<InstrId>,
}

#[derive(Clone, Copy, Debug)]
struct LiveGroup {
    block: BlockId,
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
    pub fn new(body: &Body, cfg: &Cfg) -> Option<Self> {
        let mut live_in = solve(cfg, &effects(body, cfg))?;
        live_in.sort_by_key(|live| live.block);
        let mut starts = vec![0; cfg.block_count() + 1];
        live_in.iter().for_each(|live| starts[live.block.index() + 1] += 1);
        for block in 1..starts.len() {
            starts[block] += starts[block - 1];
        }
        let mut liveness = Self {
            live_in,
            starts,
            pressure: SecondaryMap::new(),
            max: Pressure::default(),
            peak: None,
        };
        liveness.measure(body, cfg);
        Some(liveness)
    }

    fn measure(&mut self, body: &Body, cfg: &Cfg) {
        self.pressure.resize(body.instrs.len());
        let mut live = LiveSet::new(body);
        for block in cfg.blocks().rev().filter(|&block| cfg.is_reachable(block)) {
            self.fill_with_live_out(&mut live, cfg, block);
            for instr in cfg.instrs(block).rev() {
                live.step_back(body, instr);
                self.pressure[instr] = live.pressure;
                self.max.predicates = self.max.predicates.max(live.pressure.predicates);
                if live.pressure.words >= self.max.words {
                    (self.max.words, self.peak) = (live.pressure.words, Some(instr));
                }
            }
            // What is left is the block's live-in set.
            self.groups(block).iter().for_each(|group| live.masks[group.group as usize] = 0);
            live.pressure = Pressure::default();
        }
    }

    fn groups(&self, block: BlockId) -> &[LiveGroup] {
        &self.live_in[self.starts[block.index()] as usize..self.starts[block.index() + 1] as usize]
    }

    fn fill_with_live_out(&self, live: &mut LiveSet, cfg: &Cfg, block: BlockId) {
        for group in cfg.successors(block).flat_map(|next| self.groups(next)) {
            let new = group.mask & !live.masks[group.group as usize];
            registers(group.group, new).for_each(|reg| live.insert(reg));
        }
    }

    /// On entry to `instr`. Zero in unreachable code.
    pub fn pressure(&self, instr: InstrId) -> Pressure {
        self.pressure[instr]
    }

    pub fn live_in(&self, block: BlockId) -> impl Iterator<Item = RegId> {
        self.groups(block).iter().flat_map(|live| registers(live.group, live.mask))
    }

    pub fn is_live_in(&self, block: BlockId, reg: RegId) -> bool {
        let (group, bit) = place(reg);
        let groups = self.groups(block);
        let found = groups.binary_search_by_key(&(group as u32), |live| live.group);
        found.is_ok_and(|index| groups[index].mask & bit != 0)
    }

    /// The registers live on entry to `instr`. It walks the block, so ask for few instructions.
    pub fn live_at(&self, body: &Body, cfg: &Cfg, instr: InstrId) -> Vec<RegId> {
        let block = cfg.block_of(instr);
        let mut live = LiveSet::new(body);
        self.fill_with_live_out(&mut live, cfg, block);
        cfg.instrs(block)
            .rev()
            .take_while(|&later| later >= instr)
            .for_each(|later| live.step_back(body, later));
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
fn effects(body: &Body, cfg: &Cfg) -> Vec<Vec<Effect>> {
    fn current(effects: &mut Vec<Effect>, block: BlockId) -> &mut Effect {
        if effects.last().is_none_or(|effect| effect.block != block) {
            effects.push(Effect { block, read_first: 0, killed: 0 });
        }
        let last = effects.len() - 1;
        &mut effects[last]
    }

    let mut groups = vec![Vec::new(); body.registers.len().div_ceil(64)];
    for &block in cfg.reverse_postorder() {
        for instr in cfg.instrs(block).map(|id| &body.instrs[id]) {
            body.for_each_read(instr, |reg| {
                let (group, bit) = place(reg);
                let effect = current(&mut groups[group], block);
                effect.read_first |= bit & !effect.killed;
            });
            body.for_each_write(instr, |reg, kills| {
                let (group, bit) = place(reg);
                current(&mut groups[group], block).killed |= if kills { bit } else { 0 };
            });
        }
    }
    groups
}

fn solve(cfg: &Cfg, groups: &[Vec<Effect>]) -> Option<Vec<LiveGroup>> {
    let mut solved = Vec::new();
    let mut live = vec![0u64; cfg.block_count()];
    let mut killed = vec![0u64; cfg.block_count()];
    let mut queued = vec![false; cfg.block_count()];
    let mut touched = Vec::new();
    // Latest block first, so that code without loops takes one pass.
    let mut queue = BinaryHeap::new();
    for (group, effects) in (0..).zip(groups) {
        for effect in effects {
            killed[effect.block.index()] = effect.killed;
            if effect.read_first != 0 {
                live[effect.block.index()] = effect.read_first;
                queued[effect.block.index()] = true;
                touched.push(effect.block);
                queue.push((cfg.rank(effect.block), effect.block));
            }
        }
        while let Some((_, block)) = queue.pop() {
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
                    queue.push((cfg.rank(before), before));
                }
            }
        }
        effects.iter().for_each(|effect| killed[effect.block.index()] = 0);
        solved.extend(touched.drain(..).map(|block| LiveGroup {
            block,
            group,
            mask: std::mem::take(&mut live[block.index()]),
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
    /// By register. A predicate has none.
    words: Vec<u8>,
    pressure: Pressure,
}

impl LiveSet {
    fn new(body: &Body) -> Self {
        Self {
            masks: vec![0; body.registers.len().div_ceil(64)],
            words: body.registers.values().map(|register| register.words() as u8).collect(),
            pressure: Pressure::default(),
        }
    }

    fn insert(&mut self, reg: RegId) {
        let (group, bit) = place(reg);
        if self.masks[group] & bit == 0 {
            self.masks[group] |= bit;
            self.pressure.words += u32::from(self.words[reg.index()]);
            self.pressure.predicates += u32::from(self.words[reg.index()] == 0);
        }
    }

    fn remove(&mut self, reg: RegId) {
        let (group, bit) = place(reg);
        if self.masks[group] & bit != 0 {
            self.masks[group] &= !bit;
            self.pressure.words -= u32::from(self.words[reg.index()]);
            self.pressure.predicates -= u32::from(self.words[reg.index()] == 0);
        }
    }

    fn step_back(&mut self, body: &Body, instr: InstrId) {
        let instr = &body.instrs[instr];
        body.for_each_write(instr, |reg, kills| {
            if kills {
                self.remove(reg);
            }
        });
        body.for_each_read(instr, |reg| self.insert(reg));
    }
}
