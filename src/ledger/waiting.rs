//! Lets a training loop's batches wait, so that they are matched together, on every core.
//!
//! A batch waits only if it keeps its boxes, and only once it has passed every check. Matching cannot refuse so
//! few boxes, so any refusal still comes from the update that caused it.

use std::sync::Arc;

use super::{BOXES_PER_PAGE, Batch, Checksum, Findings, Ledger, Page};
use crate::base::error::{Result, Warning};
use crate::base::parallel::Workers;
use crate::join::{Join, Placeholders};
use crate::protocol::Protocol;

/// A batch of more boxes has work for several threads by itself.
const MOST_IN_BATCH: usize = 2 * BOXES_PER_PAGE;
/// So many boxes are still in the processor's cache, and take a few milliseconds.
const MOST_IN_ALL: usize = 1 << 18;
/// An image takes about as long as this many boxes.
const BOXES_PER_IMAGE: usize = 8;

/// The batches of a ledger that have no pages yet.
#[derive(Debug, Clone, Default)]
pub struct Waiting {
    waiters: Vec<Waiter>,
    work: usize,
}

#[derive(Debug, Clone)]
struct Waiter {
    position: usize,
    batch: Arc<Batch>,
    /// The batch as it came. If it has lost repeated images, its warnings are still about all of them.
    given: Arc<Batch>,
}

/// What matching gives a batch that waited.
pub struct Matched {
    pages: Vec<Page>,
    checksums: Vec<Checksum>,
    warnings: Vec<Warning>,
}

fn work(join: &Join) -> usize {
    join.truth.boxes() + join.predictions.boxes() + BOXES_PER_IMAGE * join.images.len()
}

impl Waiting {
    pub fn admits(join: &Join, protocol: &Protocol) -> bool {
        !protocol.view.geometry.has_shapes() && work(join) < MOST_IN_BATCH
    }

    pub fn is_empty(&self) -> bool {
        self.waiters.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.work >= MOST_IN_ALL
    }

    pub fn matched(&self, protocol: &Protocol, workers: Workers) -> Result<Vec<Matched>> {
        let matched = |batch: &Batch| {
            let join = batch.boxes.as_ref().expect("a batch that waits has its boxes");
            let (pages, checksums, findings) = Batch::pages_of(join, &batch.ids, protocol, workers.serial())?;
            let findings =
                Findings { placeholders: Placeholders::of(join, &batch.ids, protocol), ..findings };
            Ok(Matched { pages, checksums, warnings: findings.warnings(protocol)? })
        };
        workers.sized(self.work, BOXES_PER_PAGE).map(&self.waiters, |Waiter { batch, given, .. }| {
            let own = matched(batch)?;
            Ok(if Arc::ptr_eq(batch, given) {
                own
            } else {
                Matched { warnings: matched(given)?.warnings, ..own }
            })
        })
    }
}

impl Ledger {
    /// Adds a batch that is [`Batch::unmatched`]. Nothing may read the ledger until it is settled.
    pub fn add_unmatched(&mut self, mut batch: Batch) -> Result<()> {
        batch.share_lists(self.batches.last().map(|last| &**last));
        let (position, given) = (self.batches.len(), Arc::new(batch));
        self.extend(std::slice::from_ref(&given))?;
        let batch = self.batches[position].clone();
        if !batch.ids.is_empty() {
            self.waiting.work += given.boxes.as_ref().map_or(0, work);
            self.waiting.waiters.push(Waiter { position, batch, given });
        }
        Ok(())
    }

    /// Gives the batches of `earlier`, which was cloned from this ledger, what [`Waiting::matched`] made of
    /// them. Meanwhile more may have come, or another thread may have settled them.
    pub fn settle(&mut self, earlier: Waiting, matched: Vec<Matched>) {
        let firsts = earlier.waiters.first().zip(self.waiting.waiters.first());
        if !firsts.is_some_and(|(a, b)| Arc::ptr_eq(&a.batch, &b.batch)) {
            return;
        }
        self.waiting.work -= earlier.work;
        // With no other holder left, a batch is completed in place.
        drop(earlier);
        let positions: Vec<_> =
            self.waiting.waiters.drain(..matched.len()).map(|each| each.position).collect();
        for (position, Matched { pages, checksums, warnings }) in positions.into_iter().zip(matched) {
            let batch = Arc::make_mut(&mut self.batches[position]);
            (batch.pages, batch.checksums) = (pages, checksums);
            batch.warnings.extend(warnings);
        }
    }
}
