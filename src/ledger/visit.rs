//! Visits a ledger's pages, wherever they are.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::{BOXES_PER_PAGE, Ledger, Page};
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::base::progress;

impl Ledger {
    /// Shows every prediction and truth to `visit` once, on some page, with the positions of that page's
    /// classes among those of [`Self::number_classes`]. Each thread adds to a state of its own, and those are
    /// returned. How pages are cut, ordered and shared out is not fixed, so answers must add up exactly.
    pub fn fold_pages<S: Send>(
        &self,
        workers: Workers,
        start: impl Fn() -> S + Sync,
        visit: impl Fn(&mut S, &Page, &[u32]) -> Result<()> + Sync,
    ) -> Result<Vec<S>> {
        let (_, numbers) = self.number_classes()?;
        let pages: Vec<_> = (self.batches.iter().zip(&numbers))
            .flat_map(|(batch, numbers)| batch.pages.iter().map(move |page| (page, numbers)))
            .collect();
        let (workers, next) = (workers.sized(self.predictions(), 4 * BOXES_PER_PAGE), AtomicUsize::new(0));
        workers.map(0..workers.threads(), |_| {
            let mut state = start();
            while let Some(&(page, numbers)) = pages.get(next.fetch_add(1, Relaxed)) {
                workers.check()?;
                visit(&mut state, page, numbers)?;
                progress::advance(page.entries.count());
            }
            Ok(state)
        })
    }
}
