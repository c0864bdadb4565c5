//! The texts of a ledger that may hold a path and play no part in any number.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Batch, Ledger};
use crate::dataset::Dataset;

impl Ledger {
    pub fn sources(&self) -> impl Iterator<Item = &str> {
        self.datasets().map(|dataset| dataset.source.as_str())
    }

    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.datasets().flat_map(Dataset::files)
    }

    pub fn messages(&self) -> impl Iterator<Item = &str> {
        let warnings = self.batches.iter().flat_map(|batch| &batch.warnings);
        warnings.map(|warning| warning.message.as_str()).chain(self.datasets().flat_map(Dataset::messages))
    }

    /// Replaces each source, file name and message that `changes` has. Batches are shared, so one that may
    /// hold such a text is copied.
    pub fn reworded(mut self, changes: &HashMap<String, String>) -> Self {
        if changes.is_empty() {
            return self;
        }
        let affected = |batch: &&mut Arc<Batch>| {
            batch.boxes.is_some()
                || batch.warnings.iter().any(|warning| changes.contains_key(&warning.message))
        };
        for batch in self.batches.iter_mut().filter(affected) {
            let Batch { warnings, boxes, .. } = Arc::make_mut(batch);
            for warning in warnings {
                warning.message = changes.get(&warning.message).unwrap_or(&warning.message).clone();
            }
            for dataset in boxes.iter_mut().flat_map(|join| [&mut join.truth, &mut join.predictions]) {
                Arc::make_mut(dataset).reword(changes);
            }
        }
        self
    }

    fn datasets(&self) -> impl Iterator<Item = &Dataset> {
        self.joins().flat_map(|join| [&*join.truth, &*join.predictions])
    }
}
