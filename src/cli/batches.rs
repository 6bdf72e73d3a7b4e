//! Spreads files over threads, and hands their results on in order.

use std::num::NonZeroUsize;

use rayon::prelude::*;

use super::Error;
use super::files::Input;

/// Files are in memory together only up to this size, so a run's memory follows its largest file.
const BATCH_BYTES_PER_THREAD: u64 = 2 << 20;
const MOST_THREADS: usize = 1024;
const STACK_BYTES: usize = 8 << 20;

/// The calling thread is one of the pool, so `--jobs 1` starts none.
pub fn start_threads(jobs: Option<NonZeroUsize>) -> Result<(), Error> {
    rayon::ThreadPoolBuilder::new()
        .num_threads(jobs.map_or(0, |jobs| jobs.get().min(MOST_THREADS)))
        .stack_size(STACK_BYTES)
        .use_current_thread()
        .build_global()
        .map_err(|cause| {
            Error::new(format!("cannot start threads: {cause}")).help("try `--jobs 1`")
        })
}

pub fn for_each_in_order<T: Send>(
    inputs: &[Input],
    work: impl Fn(&Input) -> T + Sync,
    mut consume: impl FnMut(T) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut rest = inputs;
    while !rest.is_empty() {
        let (batch, later) = rest.split_at(batch_length(rest));
        let results: Vec<T> = batch.par_iter().with_max_len(1).map(&work).collect();
        results.into_iter().try_for_each(&mut consume)?;
        rest = later;
    }
    Ok(())
}

fn batch_length(inputs: &[Input]) -> usize {
    let room = match rayon::current_num_threads() {
        1 => return 1,
        threads => threads as u64 * BATCH_BYTES_PER_THREAD,
    };
    let totals = inputs.iter().scan(0u64, |total, input| {
        *total = total.saturating_add(input.bytes);
        Some(*total)
    });
    totals.take_while(|&total| total <= room).count().max(1)
}
