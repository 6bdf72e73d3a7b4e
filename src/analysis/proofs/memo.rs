//! What runs work out from the thread index, kept from one function to the next.
//!
//! The kernels of a library compute the same few indices and share memory in the same few ways. No
//! result and no count of work depends on what was kept, so a report is the same on any number of threads.

use std::cell::Cell;

use super::arithmetic::Arithmetic;
use super::checks::CleanGroups;
use super::threads::SharedThreads;

#[derive(Default)]
pub struct Memo {
    pub arithmetic: Arithmetic,
    pub sets: SharedThreads,
    pub clean: CleanGroups,
}

thread_local! {
    static IDLE: Cell<Option<Memo>> = const { Cell::new(None) };
}

impl Memo {
    /// Lends the thread's memo for the runs of one function.
    pub fn lend<T>(work: impl FnOnce(&mut Self) -> T) -> T {
        let mut memo = IDLE.take().unwrap_or_default();
        let result = work(&mut memo);
        if memo.arithmetic.is_worth_keeping() {
            memo.arithmetic.count_afresh();
            IDLE.set(Some(memo));
        }
        result
    }
}
