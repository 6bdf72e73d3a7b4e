//! Natural loops, one per header, and their nesting.
//!
//! An edge to a block that dominates its source is a back edge. Headers are taken innermost first,
//! and each walks backwards from its back edges, stepping over the loops already found.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use smallvec::SmallVec;

use super::{BlockId, Cfg, Dominators};

/// An inner loop has a lower id than the loops around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LoopId(u32);
entity_impl!(LoopId);

#[derive(Debug)]
pub struct Loop {
    pub header: BlockId,
    /// The sources of its back edges.
    pub latches: SmallVec<[BlockId; 2]>,
    pub parent: Option<LoopId>,
    /// 1 for an outermost loop.
    pub depth: u32,
    /// Its blocks, those of inner loops included, are this run of `Loops::members`.
    first: u32,
    size: u32,
}

#[derive(Debug, Default)]
pub struct Loops {
    loops: PrimaryMap<LoopId, Loop>,
    innermost: SecondaryMap<BlockId, PackedOption<LoopId>>,
    members: Vec<BlockId>,
    /// Edges that close a cycle with several entries, which is no natural loop.
    pub irreducible_edges: Vec<(BlockId, BlockId)>,
}

impl Loops {
    pub fn new(cfg: &Cfg, dominators: &Dominators) -> Self {
        let mut found = Self::default();
        found.innermost.resize(cfg.block_count());
        // For each loop, one around it that is known so far, or itself: a union-find forest.
        let mut outer = PrimaryMap::new();
        for &header in cfg.reverse_postorder().iter().rev() {
            let mut latches = SmallVec::new();
            for source in
                cfg.predecessors(header).filter(|&source| cfg.rank(source) >= cfg.rank(header))
            {
                if dominators.dominates(header, source) {
                    latches.push(source);
                } else {
                    found.irreducible_edges.push((source, header));
                }
            }
            if !latches.is_empty() {
                let id = found.loops.push(Loop {
                    header,
                    latches,
                    parent: None,
                    depth: 1,
                    first: 0,
                    size: 1,
                });
                outer.push(id);
                found.claim_blocks(id, cfg, &mut outer);
            }
        }
        found.lay_out(cfg);
        found
    }

    fn claim_blocks(&mut self, id: LoopId, cfg: &Cfg, outer: &mut PrimaryMap<LoopId, LoopId>) {
        self.innermost[self.loops[id].header] = id.into();
        let mut stack = self.loops[id].latches.to_vec();
        while let Some(block) = stack.pop() {
            let Some(mut inner) = self.innermost(block) else {
                self.innermost[block] = id.into();
                self.loops[id].size += 1;
                stack.extend(cfg.predecessors(block));
                continue;
            };
            while outer[inner] != inner {
                outer[inner] = outer[outer[inner]];
                inner = outer[inner];
            }
            if inner != id {
                outer[inner] = id;
                self.loops[inner].parent = Some(id);
                self.loops[id].size += self.loops[inner].size;
                stack.extend(cfg.predecessors(self.loops[inner].header));
            }
        }
    }

    /// Gives each loop its depth and its run of `members`, inside its parent's.
    fn lay_out(&mut self, cfg: &Cfg) {
        let mut next_free = SecondaryMap::<LoopId, u32>::new();
        let mut total = 0;
        for id in self.loops.keys().rev() {
            let parent = self.loops[id].parent;
            let cursor = parent.map_or(&mut total, |parent| &mut next_free[parent]);
            let first = *cursor;
            *cursor += self.loops[id].size;
            next_free[id] = first;
            self.loops[id].first = first;
            self.loops[id].depth = parent.map_or(1, |parent| self.loops[parent].depth + 1);
        }
        self.members = vec![Cfg::ENTRY; total as usize];
        for &block in cfg.reverse_postorder() {
            if let Some(id) = self.innermost(block) {
                self.members[next_free[id] as usize] = block;
                next_free[id] += 1;
            }
        }
    }

    pub fn count(&self) -> usize {
        self.loops.len()
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (LoopId, &Loop)> {
        self.loops.iter()
    }

    pub fn innermost(&self, block: BlockId) -> Option<LoopId> {
        self.innermost[block].expand()
    }

    /// The loop whose header `block` is.
    pub fn headed_by(&self, block: BlockId) -> Option<LoopId> {
        self.innermost(block).filter(|&id| self.loops[id].header == block)
    }

    /// 0 outside loops.
    pub fn depth(&self, block: BlockId) -> u32 {
        self.innermost(block).map_or(0, |id| self.loops[id].depth)
    }

    pub fn max_depth(&self) -> u32 {
        self.loops.values().map(|found| found.depth).max().unwrap_or(0)
    }

    pub fn contains(&self, id: LoopId, block: BlockId) -> bool {
        let outer = &self.loops[id];
        self.innermost(block).is_some_and(|inner| {
            inner <= id && self.loops[inner].first.wrapping_sub(outer.first) < outer.size
        })
    }

    /// The blocks of a loop and of the loops inside it, in no useful order.
    pub fn blocks(&self, id: LoopId) -> &[BlockId] {
        &self.members[self.loops[id].first as usize..][..self.loops[id].size as usize]
    }
}

impl std::ops::Index<LoopId> for Loops {
    type Output = Loop;

    fn index(&self, id: LoopId) -> &Loop {
        &self.loops[id]
    }
}
