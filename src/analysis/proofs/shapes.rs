//! Decides which faults hold when nobody said what block a kernel runs in.
//!
//! Code is written for some shapes and is nonsense in others, so a fault in a guessed shape means
//! little. When the guess shows one, the usual shapes are ranked by how well the code fits them: it
//! stays inside its shared arrays, reads only what it wrote, fills them, and its tests of the thread
//! index tell threads apart. A fault is kept only if it shows in all shapes that fit best.

use std::cmp::Reverse;

use fixedbitset::FixedBitSet;
use rustc_hash::{FxHashMap, FxHashSet};

use super::checks;
use super::fault::{Fault, FaultKind};
use super::inputs::Sample;
use super::search::Search;
use super::threads::{Block, MOST_THREADS};
use super::trace::{AccessKind, EventKind, Trace};
use crate::analysis::FunctionAnalysis;
use crate::analysis::values::WARP_SIZE;
use crate::isa::Space;
use crate::sema::VarId;

/// More than any device gives a block, in 32-bit words.
const MOST_SHARED_WORDS: usize = 1 << 16;

/// The less, the better.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Misfit {
    overruns: usize,
    reads_unwritten: bool,
    is_below_bound: bool,
    words_written: Reverse<usize>,
    splitting_branches: Reverse<usize>,
}

pub fn find_faults(function: &FunctionAnalysis) -> Vec<Fault> {
    let shape = function.block_shape();
    // `launch-resources` reports a block that no device launches.
    let Some(block) = Block::new(shape.dimensions) else { return Vec::new() };
    let mut search = Search::new(function, !shape.is_assumed());
    let faults = search.faults(block);
    if !shape.is_assumed() || faults.is_empty() {
        return faults;
    }
    let (anywhere, of_guess): (Vec<_>, Vec<_>) = faults.into_iter().partition(holds_in_any_shape);
    let mut confirmed =
        if of_guess.is_empty() { of_guess } else { confirm(&mut search, block, of_guess) };
    confirmed.retain(|fault| !holds_in_any_shape(fault));
    confirmed.extend(anywhere);
    confirmed
}

fn holds_in_any_shape(fault: &Fault) -> bool {
    matches!(fault.kind, FaultKind::WrongSpace { .. } | FaultKind::Underaligned { .. })
}

fn confirm(search: &mut Search, guess: Block, of_guess: Vec<Fault>) -> Vec<Fault> {
    let mut of_guess = Some(of_guess);
    let mut common: Option<Vec<Fault>> = None;
    for block in best_fits(search, guess) {
        if search.is_spent() {
            search.function.mark_incomplete("correctness");
            return Vec::new();
        }
        let found = of_guess.take_if(|_| block == guess).unwrap_or_else(|| search.faults(block));
        let faults = match common {
            None => found,
            Some(faults) => shared_with(faults, found, block),
        };
        if faults.is_empty() {
            return faults;
        }
        common = Some(faults);
    }
    common.unwrap_or_default()
}

/// The `faults` that another block shows too, each with its weaker witness. A block of one warp can
/// only ever show a race as one within a warp, so that does not weaken it.
fn shared_with(faults: Vec<Fault>, others: Vec<Fault>, block: Block) -> Vec<Fault> {
    let mut others: FxHashMap<_, _> =
        others.into_iter().map(|fault| (fault.key(), fault)).collect();
    let weaker = |fault: Fault| {
        let other = others.remove(&fault.key())?;
        let counts = !(other.is_lock_step() && block.threads() <= WARP_SIZE);
        Some(if counts && other.strength() < fault.strength() { other } else { fault })
    };
    faults.into_iter().filter_map(weaker).collect()
}

/// The guess first if it is among them, then the largest.
fn best_fits(search: &mut Search, guess: Block) -> Vec<Block> {
    let first = search.run(guess, &Sample::default());
    let mut ranked = vec![(misfit(search.function, &first, guess), guess)];
    for block in candidates(search.function, &first, guess) {
        if search.is_spent() {
            break;
        }
        let trace = search.run(block, &Sample::default());
        ranked.push((misfit(search.function, &trace, block), block));
    }
    let best = ranked.iter().map(|&(misfit, _)| misfit).min();
    ranked.into_iter().filter(|&(misfit, _)| Some(misfit) == best).map(|(_, block)| block).collect()
}

fn thread_bound(function: &FunctionAnalysis) -> Option<usize> {
    let (dimensions, _) = function.function.tuning.maxntid?;
    Block::new(dimensions).map(Block::threads)
}

/// Other shapes along the axes of the guess, largest first.
fn candidates(function: &FunctionAnalysis, trace: &Trace, guess: Block) -> Vec<Block> {
    let used = guess.0.map(|size| size > 1);
    let is_flat = used.iter().filter(|&&used| used).count() == 1;
    let sizes = |axis: usize| -> Vec<u32> {
        match (used[axis], axis) {
            (false, _) => vec![1],
            _ if is_flat => flat_sizes(function, trace),
            (_, 0) => vec![4, 8, 16, 32, 64, 128],
            (_, 1) if !used[2] => vec![2, 4, 8, 16, 32],
            _ => vec![2, 4, 8],
        }
    };
    let [xs, ys, zs] = [0, 1, 2].map(sizes);
    let shapes = xs
        .iter()
        .flat_map(|&x| ys.iter().map(move |&y| (x, y)))
        .flat_map(|(x, y)| zs.iter().map(move |&z| [x, y, z]));
    let counts =
        if is_flat { 1 } else { WARP_SIZE }..=thread_bound(function).unwrap_or(MOST_THREADS);
    let mut blocks: Vec<Block> = shapes
        .filter_map(Block::new)
        .filter(|&block| block != guess && counts.contains(&block.threads()))
        .collect();
    blocks.sort_by_key(|block| Reverse((block.threads(), block.0)));
    blocks.dedup();
    blocks
}

/// Powers of two, and one thread for each element of a shared array.
fn flat_sizes(function: &FunctionAnalysis, trace: &Trace) -> Vec<u32> {
    let mut sizes = vec![32, 64, 128, 256, 512, 1024];
    for (_, access) in trace.accesses().filter(|(_, access)| access.address.varies()) {
        let variable = access.variable().map(|id| &function.module.variables[id]);
        let bytes = variable.filter(|it| it.space == Space::Shared).and_then(|it| it.bytes);
        let elements = bytes.unwrap_or(0) / u64::from(access.bytes.max(1));
        let size = elements.min(MOST_THREADS as u64) as u32;
        let size = if size < WARP_SIZE as u32 { size } else { size - size % WARP_SIZE as u32 };
        if size > 1 && !sizes.contains(&size) {
            sizes.push(size);
        }
    }
    sizes
}

fn misfit(function: &FunctionAnalysis, trace: &Trace, block: Block) -> Misfit {
    let module = function.module;
    let mut overruns = FxHashSet::default();
    let mut usage = FxHashMap::<VarId, Usage>::default();
    for (event, access) in trace.accesses() {
        let Some(variable) = access.variable() else { continue };
        if access.basis.is_fixed() && checks::overrunning(module, event, access).is_some() {
            overruns.insert(event.site);
        }
        if module.variables[variable].space == Space::Shared {
            let usage = usage.entry(variable).or_default();
            usage.is_scattered |= access.kind != AccessKind::Load && !access.basis.is_fixed();
            let words =
                if access.kind == AccessKind::Load { &mut usage.read } else { &mut usage.written };
            for thread in event.active.iter().filter(|_| access.basis.inputs.is_empty()) {
                let first = access.address.offset(thread) as usize / 4;
                let touched = first..first.saturating_add(access.bytes.div_ceil(4) as usize);
                touched
                    .take_while(|&word| word < MOST_SHARED_WORDS)
                    .for_each(|word| words.grow_and_insert(word));
            }
        }
    }
    let sized = usage.iter().filter(|&(&variable, _)| module.variables[variable].bytes.is_some());
    let splits = trace.events.iter().filter(|event| {
        matches!(event.kind, EventKind::Branch { taken: Some(_), condition } if condition.is_fixed())
    });
    Misfit {
        overruns: overruns.len(),
        reads_unwritten: usage
            .values()
            .any(|it| !it.is_scattered && !it.read.is_subset(&it.written)),
        is_below_bound: thread_bound(function).is_some_and(|bound| block.threads() < bound),
        words_written: Reverse(sized.map(|(_, usage)| usage.written.count_ones(..)).sum()),
        splitting_branches: Reverse(splits.map(|event| event.site).collect::<FxHashSet<_>>().len()),
    }
}

/// The words of a shared variable that a run touched at known places.
#[derive(Default)]
struct Usage {
    read: FixedBitSet,
    written: FixedBitSet,
    /// It was written at unknown places too.
    is_scattered: bool,
}
