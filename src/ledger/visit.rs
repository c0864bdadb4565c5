//! Visits a ledger's pages, wherever they are.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::{BOXES_PER_PAGE, Batch, Entry, Ledger, Page, Run, Truth};
use crate::base::error::Result;
use crate::base::memory::room;
use crate::base::parallel::Workers;
use crate::base::progress;
use crate::refuse;

/// Each thread holds a whole run, so only so many read them.
const MOST_READERS: usize = 16;
/// A question that brings a ledger back ranks it, and then needs about as much again.
const COPIES_IN_MEMORY: usize = 3;

#[derive(Clone, Copy)]
pub(super) enum Place<'a> {
    Held(&'a Page),
    Spilled(&'a Run),
}

impl Ledger {
    /// Shows every prediction and truth to `visit` once, on some page, with the positions of that page's
    /// classes among those of [`Self::number_classes`]. Each thread adds to a state of its own, and those are
    /// returned. How pages are cut, ordered and shared out is not fixed, so answers must add up exactly.
    /// All of an image is on one page, and its number lies in that page's `images`.
    pub fn fold_pages<S: Send>(
        &self,
        workers: Workers,
        start: impl Fn() -> S + Sync,
        visit: impl Fn(&mut S, &Page, &[u32]) -> Result<()> + Sync,
    ) -> Result<Vec<S>> {
        let (_, numbers) = self.number_classes()?;
        self.fold_batches(workers, start, |state, page, batch| {
            visit(state, page, &numbers[batch])?;
            progress::advance(page.entries.count());
            Ok(())
        })
    }

    /// The same, with the position of each page's batch.
    pub fn fold_batches<S: Send>(
        &self,
        workers: Workers,
        start: impl Fn() -> S + Sync,
        visit: impl Fn(&mut S, &Page, usize) -> Result<()> + Sync,
    ) -> Result<Vec<S>> {
        let visits = self.places();
        let (workers, next) = (workers.sized(self.predictions(), 4 * BOXES_PER_PAGE), AtomicUsize::new(0));
        let threads = workers.threads().min(if self.is_spilled() { MOST_READERS } else { usize::MAX });
        workers.map(0..threads, |_| {
            let (mut state, mut entries) = (start(), Vec::new());
            while let Some((batch, page)) = visits.get(next.fetch_add(1, Relaxed)) {
                let visited = workers.check().and_then(|()| match page {
                    Place::Held(page) => visit(&mut state, page, *batch),
                    Place::Spilled(run) => {
                        let page = run.page_in(std::mem::take(&mut entries))?;
                        visit(&mut state, &page, *batch).map(|()| entries = page.entries.items)
                    }
                });
                visited.inspect_err(|_| next.store(visits.len(), Relaxed))?;
            }
            Ok(state)
        })
    }

    /// Where each page is, with the position of its batch.
    pub(super) fn places(&self) -> Vec<(usize, Place<'_>)> {
        let mut places = Vec::new();
        for (number, batch) in self.batches.iter().enumerate() {
            places.extend(batch.pages.iter().map(|page| (number, Place::Held(page))));
            places.extend(batch.runs.iter().map(|run| (number, Place::Spilled(run))));
        }
        places
    }

    /// One or more ledgers that merge into this one. Each has a single batch, or about `bytes` of them at most.
    pub fn split(&self, bytes: usize) -> Vec<Self> {
        let empty = || Self::new(self.protocol.clone(), self.options.clone());
        let (mut all, mut last, mut held) = (Vec::new(), empty(), 0);
        for batch in &self.batches {
            if !last.batches.is_empty() && held + row_bytes(batch) > bytes {
                all.push(std::mem::replace(&mut last, empty()));
                held = 0;
            }
            held += row_bytes(batch);
            last.batches.push(batch.clone());
        }
        all.push(last);
        all
    }

    /// The ledger with all of its pages in memory, or a failure if the memory for ranking it cannot be had.
    pub fn in_memory(&self, workers: Workers) -> Result<Cow<'_, Self>> {
        if !self.is_spilled() {
            return Ok(Cow::Borrowed(self));
        }
        let needed = COPIES_IN_MEMORY * self.batches.iter().map(row_bytes).sum::<usize>();
        if room::<u8>([needed]).is_err() {
            refuse!(
                Limit,
                "this question ranks all {} predictions in memory, and the {:.1} GB that it needs cannot be had; \
                 ask it of fewer images, or on a larger machine",
                self.predictions(),
                needed as f64 / 1e9
            );
        }
        let batches = workers.map(&self.batches, |batch| match batch.in_memory(workers.serial())? {
            Cow::Borrowed(_) => Ok(batch.clone()),
            Cow::Owned(batch) => Ok(Arc::new(batch)),
        })?;
        Ok(Cow::Owned(Self { batches, ..Self::new(self.protocol.clone(), self.options.clone()) }))
    }
}

/// About what its predictions and truths take in memory.
fn row_bytes(batch: &Arc<Batch>) -> usize {
    batch.predictions() * size_of::<Entry>() + batch.truths() * size_of::<Truth>()
}
