//! How far long work has come, for the command to show. Nothing that is computed reads it.
//!
//! There is one count for the process, because the command does one thing at a time. It takes no lock, so a
//! process may fork while another thread reports.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

crate::named! {
    /// Each name reads on from a count.
    #[derive(Clone, Copy)]
    pub enum Stage {
        Read = "rows read",
        Matched = "predictions matched",
        Ranked = "predictions ranked",
        Counted = "predictions counted",
        Resampled = "resamples drawn",
    }
}

const STAGES: [Stage; 5] = [Stage::Read, Stage::Matched, Stage::Ranked, Stage::Counted, Stage::Resampled];

static STAGE: AtomicUsize = AtomicUsize::new(0);
static DONE: AtomicU64 = AtomicU64::new(0);
static TOTAL: AtomicU64 = AtomicU64::new(0);

/// Starts a count from zero. A `total` of 0 is an unknown one.
pub fn begin(stage: Stage, total: usize) {
    DONE.store(0, Relaxed);
    TOTAL.store(total as u64, Relaxed);
    STAGE.store(stage as usize, Relaxed);
}

/// Callers report a block of work at a time, and never a row.
pub fn advance(count: usize) {
    DONE.fetch_add(count as u64, Relaxed);
}

/// The latest stage, how much of it is done, and its total.
pub fn current() -> (Stage, u64, u64) {
    (STAGES[STAGE.load(Relaxed)], DONE.load(Relaxed), TOTAL.load(Relaxed))
}
