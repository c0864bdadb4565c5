//! Keeps a ledger within its share of the memory budget.
//!
//! Spilling takes long, and needs no lock on the ledger: [`Ledger::excess`] says what must go,
//! [`Excess::spill`] writes it, and [`Ledger::relieve`] puts the spilled batches in the place of the old.

use std::sync::{Arc, Weak};

use super::{Batch, Ledger, Store};
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::base::spill::{Appender, SharedSpill};

/// Once a ledger needs this many files, it copies what comes in any other to its own.
const MOST_FILES: usize = 8;

#[derive(Debug, Clone, Default)]
pub struct Budget {
    /// How many bytes of pages it may hold. None if it keeps its boxes, and so never spills.
    share: Option<usize>,
    held: usize,
    /// No batch before this one holds pages that could be spilled.
    settled: usize,
    /// The batches own their files, so that each closes with the last one that needs it.
    own_file: Weak<SharedSpill>,
    files: Vec<Weak<SharedSpill>>,
}

/// What must go to disk before a ledger takes more.
pub struct Excess {
    store: Store,
    start: usize,
    /// The ledger's batches from `start` on, and what they become.
    held: Vec<Arc<Batch>>,
    spilled: Vec<Arc<Batch>>,
    spills_incoming: bool,
    /// The files that incoming batches may stay in.
    files: Vec<Weak<SharedSpill>>,
}

impl Budget {
    pub(super) fn count(&mut self, batches: &[Arc<Batch>]) {
        for batch in batches {
            self.held += batch.held_bytes();
            for run in &batch.runs {
                if !holds(&self.files, &run.file) {
                    self.files.push(Arc::downgrade(&run.file));
                }
            }
        }
    }

    /// A store that adds to the ledger's own file.
    pub(super) fn own_store(&self) -> Store {
        Store::new(Appender::to(self.own_file.upgrade()), self.share.unwrap_or(usize::MAX), 0)
    }

    pub(super) fn keep_file(&mut self, store: &Store) {
        if let Some(file) = store.out.opened() {
            self.own_file = Arc::downgrade(&file);
        }
    }
}

fn holds(files: &[Weak<SharedSpill>], file: &Arc<SharedSpill>) -> bool {
    files.iter().any(|held| held.as_ptr() == Arc::as_ptr(file))
}

impl Ledger {
    /// How many bytes of pages it may hold.
    pub fn share(&self) -> Option<usize> {
        self.budget.share
    }

    /// It takes effect at the next update.
    pub fn set_share(&mut self, share: Option<usize>) {
        self.budget.share = share;
        self.recount(0);
    }

    pub fn is_spilled(&self) -> bool {
        self.batches.iter().any(|batch| !batch.runs.is_empty())
    }

    /// A store for one long update. It has a file of its own, which goes if the update is refused.
    pub fn store(&self) -> Store {
        let share = self.budget.share.unwrap_or(usize::MAX);
        Store::new(Appender::to(None), share, share - self.budget.held.min(share / 2))
    }

    /// None if the ledger can take the `incoming` batches as they are.
    pub fn excess<'a>(&self, incoming: impl Iterator<Item = &'a Arc<Batch>> + Clone) -> Option<Excess> {
        let Budget { share, held, settled, ref files, .. } = self.budget;
        let (mut files, mut bytes, mut is_crowded) = (files.clone(), 0, false);
        for batch in incoming {
            bytes += batch.held_bytes();
            for run in &batch.runs {
                if !holds(&files, &run.file) {
                    is_crowded |= files.len() >= MOST_FILES;
                    files.extend((!is_crowded).then(|| Arc::downgrade(&run.file)));
                }
            }
        }
        let share = share.unwrap_or(usize::MAX);
        let is_full = held + bytes > share;
        (is_full || is_crowded).then(|| Excess {
            store: self.budget.own_store(),
            start: settled,
            held: if is_full { self.batches[settled..].to_vec() } else { Vec::new() },
            spilled: Vec::new(),
            spills_incoming: bytes > share,
            files,
        })
    }

    /// Another thread may have spilled the same batches meanwhile, and then its work stands.
    pub fn relieve(&mut self, excess: Excess) {
        let Excess { store, start, held, spilled, .. } = excess;
        let (old, end) = (start..start + held.len(), start + spilled.len());
        let is_same = |now: &[Arc<Batch>]| now.iter().zip(&held).all(|(a, b)| Arc::ptr_eq(a, b));
        self.budget.keep_file(&store);
        if self.batches.get(old.clone()).is_some_and(is_same) {
            self.batches.splice(old, spilled);
            self.recount(end);
            if let Some(seen) = &mut self.seen {
                Arc::make_mut(seen).follow(&self.batches, start);
            }
        }
    }

    /// The batches before `settled` are counted already, and hold nothing.
    pub(super) fn recount(&mut self, settled: usize) {
        let counted = self.budget.settled.min(settled);
        (self.budget.held, self.budget.settled) = (0, settled);
        self.budget.files.retain(|file| file.strong_count() > 0);
        self.budget.count(&self.batches[counted..]);
    }
}

impl Excess {
    /// Also spills the `incoming` lists, if they are too large by themselves. A failure frees what was written.
    pub fn spill(mut self, incoming: &mut [&mut Vec<Arc<Batch>>], workers: Workers) -> Result<Self> {
        let written = self.write(incoming, workers);
        written.inspect_err(|_| self.store.out.take_back()).map(|()| self)
    }

    fn write(&mut self, incoming: &mut [&mut Vec<Arc<Batch>>], workers: Workers) -> Result<()> {
        self.spilled = self.store.settle(&self.held, workers)?;
        for batches in incoming {
            for batch in batches.iter_mut() {
                if batch.runs.iter().any(|run| !holds(&self.files, &run.file)) {
                    *batch = Arc::new(self.store.adopted(batch, workers)?);
                }
            }
            if self.spills_incoming {
                **batches = self.store.settle(batches, workers)?;
            }
        }
        Ok(())
    }
}
