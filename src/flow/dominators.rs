//! Dominator and post-dominator trees, by Semi-NCA (Georgiadis, Tarjan and Werneck, "Finding
//! Dominators in Practice").
//!
//! petgraph's `simple_fast` is quadratic where many branches share one target, which is what a run
//! of bounds checks looks like. The tests use it as the reference.

use cranelift_entity::EntityRef;

use super::{BlockId, Cfg};
use crate::lists::Lists;

const NONE: u32 = u32::MAX;

/// A tree over the reachable blocks. The post-dominator tree hangs from a virtual exit.
#[derive(Debug)]
pub struct Dominators {
    parents: Vec<u32>,
    /// A node's subtree is the run of `size` nodes that starts at `first` in preorder.
    first: Vec<u32>,
    size: Vec<u32>,
    preorder: Vec<BlockId>,
    block_count: u32,
}

impl Dominators {
    pub fn forward(cfg: &Cfg) -> Self {
        let mut edges = Vec::with_capacity(cfg.edge_count());
        for &block in cfg.reverse_postorder() {
            edges.extend(cfg.successors(block).map(|next| (block.as_u32(), next.as_u32())));
        }
        Self::new(cfg, Cfg::ENTRY.as_u32(), &edges)
    }

    /// Post-dominators. A loop that never ends is given an exit at its last block.
    pub fn backward(cfg: &Cfg) -> Self {
        let exit = cfg.block_count() as u32;
        let mut edges = Vec::with_capacity(cfg.edge_count() + 1);
        let mut reaches_exit = vec![false; cfg.block_count()];
        let blocks = cfg.reverse_postorder().iter().rev().copied();
        for block in blocks.clone().filter(|&block| cfg.may_leave(block)).chain(blocks) {
            let is_new = !std::mem::replace(&mut reaches_exit[block.index()], true);
            if is_new || cfg.may_leave(block) {
                edges.push((exit, block.as_u32()));
            }
            let mut stack = if is_new { vec![block] } else { Vec::new() };
            while let Some(block) = stack.pop() {
                for before in cfg.predecessors(block) {
                    edges.push((block.as_u32(), before.as_u32()));
                    if !std::mem::replace(&mut reaches_exit[before.index()], true) {
                        stack.push(before);
                    }
                }
            }
        }
        Self::new(cfg, exit, &edges)
    }

    fn new(cfg: &Cfg, root: u32, edges: &[(u32, u32)]) -> Self {
        let block_count = cfg.block_count() as u32;
        let node_count = cfg.block_count() + 1;
        let (order, dominators) = immediate_dominators(node_count, root, edges);
        let mut parents = vec![NONE; node_count];
        let mut size = vec![0; node_count];
        for (&node, &dominator) in order.iter().zip(&dominators).rev() {
            size[node as usize] += 1;
            if node != root {
                parents[node as usize] = order[dominator as usize];
                size[order[dominator as usize] as usize] += size[node as usize];
            }
        }
        let mut first = vec![NONE; node_count];
        let mut next_free = vec![1; node_count];
        let mut preorder = vec![BlockId::from_u32(root); order.len()];
        first[root as usize] = 0;
        for node in order[1..].iter().map(|&node| node as usize) {
            first[node] = next_free[parents[node] as usize];
            next_free[parents[node] as usize] += size[node];
            next_free[node] = first[node] + 1;
            preorder[first[node] as usize] = BlockId::new(node);
        }
        Self { parents, first, size, preorder, block_count }
    }

    /// `None` for the entry, for unreachable blocks, and where it is the virtual exit.
    pub fn parent(&self, block: BlockId) -> Option<BlockId> {
        let parent = self.parents[block.index()];
        (parent < self.block_count).then(|| BlockId::from_u32(parent))
    }

    /// Every reachable block dominates itself.
    pub fn dominates(&self, above: BlockId, below: BlockId) -> bool {
        self.first[below.index()].wrapping_sub(self.first[above.index()]) < self.size[above.index()]
    }

    /// The blocks that `block` dominates, in preorder of the tree, so itself first.
    pub fn subtree(&self, block: BlockId) -> &[BlockId] {
        let (first, size) = (self.first[block.index()] as usize, self.size[block.index()] as usize);
        self.preorder.get(first..first + size).unwrap_or_default()
    }
}

/// The nodes in depth-first order, and each one's immediate dominator as a position in that order.
fn immediate_dominators(
    node_count: usize,
    root: u32,
    edges: &[(u32, u32)],
) -> (Vec<u32>, Vec<u32>) {
    let successors =
        Lists::group(node_count, edges.iter().map(|&(from, to)| (BlockId::from_u32(from), to)));
    let predecessors =
        Lists::group(node_count, edges.iter().map(|&(from, to)| (BlockId::from_u32(to), from)));

    let mut numbers = vec![NONE; node_count];
    let (mut order, mut parents) = (Vec::with_capacity(node_count), Vec::with_capacity(node_count));
    let mut stack = Vec::with_capacity(edges.len() + 1);
    stack.push((root, 0));
    while let Some((node, parent)) = stack.pop() {
        if numbers[node as usize] == NONE {
            let number = order.len() as u32;
            numbers[node as usize] = number;
            order.push(node);
            parents.push(parent);
            stack.extend(
                successors[BlockId::from_u32(node)].iter().rev().map(|&next| (next, number)),
            );
        }
    }

    let mut semi: Vec<u32> = (0..order.len() as u32).collect();
    let mut least_semi_above = semi.clone();
    let mut ancestors = parents.clone();
    let mut path = Vec::new();
    for current in (1..order.len()).rev() {
        for &before in &predecessors[BlockId::from_u32(order[current])] {
            let start = numbers[before as usize] as usize;
            let mut top = start;
            while top > current && ancestors[top] as usize > current {
                path.push(top);
                top = ancestors[top] as usize;
            }
            while let Some(below) = path.pop() {
                least_semi_above[below] = least_semi_above[below].min(least_semi_above[top]);
                ancestors[below] = ancestors[top];
                top = below;
            }
            semi[current] = semi[current].min(least_semi_above[start]);
        }
        least_semi_above[current] = semi[current];
    }

    let mut dominators = parents;
    for current in 1..order.len() {
        while dominators[current] > semi[current] {
            dominators[current] = dominators[dominators[current] as usize];
        }
    }
    (order, dominators)
}
