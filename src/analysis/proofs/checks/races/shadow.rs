//! Remembers who wrote each cell of a variable last.

use rustc_hash::FxHashMap;

use crate::analysis::proofs::effort::RUN_BUDGET;
use crate::analysis::proofs::threads::MOST_THREADS;

/// Beyond this many cells, a map is cheaper than a table.
const MOST_DENSE_CELLS: i64 = 1 << 14;

/// An access, by its position in the group being checked, and one of its threads.
#[derive(Clone, Copy, Debug)]
pub(super) struct Writer {
    pub access: u32,
    pub thread: u16,
}

/// An `Option<Writer>` in one word, so that a table is quick to clear and to search.
#[derive(Clone, Copy, Debug, Default)]
struct Packed(u32);

const THREAD_BITS: u32 = MOST_THREADS.ilog2();
// A run's budget bounds its accesses, of which one step makes two at most.
const _: () = assert!(4 * RUN_BUDGET < 1 << (u32::BITS - THREAD_BITS));

impl From<Writer> for Packed {
    fn from(writer: Writer) -> Self {
        Self((writer.access + 1) << THREAD_BITS | u32::from(writer.thread))
    }
}

impl Packed {
    #[inline]
    fn unpack(self) -> Option<Writer> {
        let access = (self.0 >> THREAD_BITS).checked_sub(1)?;
        Some(Writer { access, thread: (self.0 as usize % MOST_THREADS) as u16 })
    }
}

#[derive(Debug, Default)]
pub(super) struct Shadow {
    /// The cells from `first` on. All others are in `sparse`.
    dense: Vec<Packed>,
    first: i64,
    sparse: FxHashMap<i64, Writer>,
}

impl Shadow {
    /// Forgets everything, and expects writes to cells `first..=last`.
    pub(super) fn reset(&mut self, first: i64, last: i64) {
        self.first = first;
        self.dense.clear();
        self.dense
            .resize((last - first + 1).clamp(0, MOST_DENSE_CELLS) as usize, Packed::default());
        self.sparse.clear();
    }

    #[inline]
    pub(super) fn get(&self, cell: i64) -> Option<Writer> {
        match self.dense.get(cell.wrapping_sub(self.first) as usize) {
            Some(writer) => writer.unpack(),
            None if self.sparse.is_empty() => None,
            None => self.sparse.get(&cell).copied(),
        }
    }

    #[inline]
    pub(super) fn replace(&mut self, cell: i64, writer: Writer) -> Option<Writer> {
        match self.dense.get_mut(cell.wrapping_sub(self.first) as usize) {
            Some(slot) => std::mem::replace(slot, writer.into()).unpack(),
            None => self.sparse.insert(cell, writer),
        }
    }
}
