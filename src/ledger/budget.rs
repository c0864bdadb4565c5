//! Keeps a ledger within its share of the memory budget.

use std::sync::Arc;

use super::{Batch, Ledger};
use crate::base::error::{Result, Warning};
use crate::base::parallel::Workers;

/// Collects the batches of one long update, which a ledger then takes all at once.
pub struct Intake {
    batches: Vec<Arc<Batch>>,
}

impl Intake {
    pub fn new(_ledger: &Ledger) -> Self {
        Self { batches: Vec::new() }
    }

    /// Takes a sealed batch.
    pub fn push(&mut self, batch: Batch, workers: Workers) -> Result<()> {
        self.batches.push(Arc::new(batch));
        workers.check()
    }

    /// `warnings` are about the whole update, and come before the batches' own.
    pub fn finish(mut self, warnings: Vec<Warning>) -> Vec<Arc<Batch>> {
        if let Some(first) = self.batches.first_mut() {
            Arc::make_mut(first).warnings.splice(..0, warnings);
        }
        self.batches
    }
}
