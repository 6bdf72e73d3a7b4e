//! Remembers who wrote each cell of a variable last.

use rustc_hash::FxHashMap;

/// Beyond this many cells, a map is cheaper than a table.
const MOST_DENSE_CELLS: i64 = 1 << 14;

/// An access, by its position in the group being checked, and one of its threads.
#[derive(Clone, Copy, Debug)]
pub(super) struct Writer {
    pub access: u32,
    pub thread: u16,
}

#[derive(Debug, Default)]
pub(super) struct Shadow {
    /// The cells from `first` on. All others are in `sparse`.
    dense: Vec<Option<Writer>>,
    first: i64,
    sparse: FxHashMap<i64, Writer>,
}

impl Shadow {
    /// Forgets everything, and expects writes to cells `first..=last`.
    pub(super) fn reset(&mut self, first: i64, last: i64) {
        self.first = first;
        self.dense.clear();
        self.dense.resize((last - first + 1).clamp(0, MOST_DENSE_CELLS) as usize, None);
        self.sparse.clear();
    }

    #[inline]
    pub(super) fn get(&self, cell: i64) -> Option<Writer> {
        match self.dense.get(cell.wrapping_sub(self.first) as usize) {
            Some(&writer) => writer,
            None if self.sparse.is_empty() => None,
            None => self.sparse.get(&cell).copied(),
        }
    }

    #[inline]
    pub(super) fn replace(&mut self, cell: i64, writer: Writer) -> Option<Writer> {
        match self.dense.get_mut(cell.wrapping_sub(self.first) as usize) {
            Some(slot) => slot.replace(writer),
            None => self.sparse.insert(cell, writer),
        }
    }
}
