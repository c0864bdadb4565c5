//! Matches sides whose rows wait in a store, so that their boxes are never all held.
//!
//! The sides are joined once, as outlines. So what is joined, refused and warned of does not depend on how the
//! parts are cut.

use std::sync::Arc;

use super::{Batch, Findings, Ledger};
use crate::base::error::{Result, Warning};
use crate::base::parallel::Workers;
use crate::base::progress::{self, Stage};
use crate::dataset::{Dataset, RowStore};
use crate::join::{Join, Parts};

/// A part's rows take about this much memory, unless the input is so large that it would have too many parts.
const PART_BYTES: usize = 6 << 20;
/// Each part takes a slice of every chunk of shuffled rows, and leaves a run for the summary to merge.
const PARTS: usize = 512;
/// Parts are no smaller than this allows, whatever the budget.
const MOST_PARTS: usize = 4096;

impl Ledger {
    /// The batches of an update in which at least one side has a store. The ledger is not changed.
    pub fn match_stored(
        &self,
        truth: Arc<Dataset>,
        predictions: Arc<Dataset>,
        workers: Workers,
    ) -> Result<Vec<Arc<Batch>>> {
        let outline =
            |side: &Arc<Dataset>| side.store().map_or_else(|| side.outline().into(), |_| side.clone());
        let (mut join, ids, warnings) =
            Batch::join(outline(&truth), outline(&predictions), &self.protocol, &self.options, workers)?;
        join.prepare(&self.protocol, &ids, &mut Vec::new(), workers)?;
        let (whole, sized) = (Join { images: Vec::new(), ..join.clone() }, join.sized());

        let budget = truth.store().or(predictions.store()).map_or(usize::MAX, RowStore::budget);
        let (bytes, boxes) = (truth.bytes() + predictions.bytes(), truth.boxes() + predictions.boxes());
        let threads = workers.threads();
        let part_bytes = PART_BYTES.max(bytes / PARTS).min(budget.min(2 * bytes) / (4 * threads));
        let ranges = join.ranges(1 + boxes / (bytes / part_bytes.max(1)).clamp(1, MOST_PARTS));
        progress::begin(Stage::Matched, predictions.boxes());
        (join.truth, join.predictions) = (truth, predictions);
        let parts = Parts::new(&join, &ranges, workers)?;

        let (classes, store) = (Arc::new(join.classes.classes.clone()), self.store());
        let matched = workers.map(ranges.iter().enumerate(), |(part, range)| {
            let (workers, ids) = (workers.serial(), ids[range.clone()].to_vec());
            let (batch, findings) = Batch::part(parts.load(part, workers)?, ids, &self.protocol, workers)?;
            let mut batch = Batch { classes: classes.clone(), ..batch.sealed(self.options.partial, false) };
            store.stow(&mut batch, workers)?;
            Ok((batch, findings))
        })?;
        let (batches, findings): (Vec<_>, Vec<_>) = matched.into_iter().unzip();
        self.completed(batches, findings, (whole, sized), warnings, workers)
    }

    /// Gives the batches of an update what only the whole shows. `whole` is its join without the images, and
    /// whether that is sized. `warnings` are the join's.
    pub(super) fn completed(
        &self,
        mut batches: Vec<Batch>,
        findings: Vec<Findings>,
        (whole, sized): (Join, bool),
        mut warnings: Vec<Warning>,
        workers: Workers,
    ) -> Result<Vec<Arc<Batch>>> {
        let mut all = Findings::default();
        findings.into_iter().for_each(|findings| all.merge(findings));
        warnings.extend(all.warnings(&self.protocol)?);
        // This one has no images, but every class.
        let (last, _) = Batch::part(whole, Vec::new(), &self.protocol, workers)?;
        batches.push(last.sealed(false, false));
        // A batch whose images are all repeats loses its warnings, as the whole update would.
        batches[0].warnings = warnings;
        Ok(batches.into_iter().map(|batch| Arc::new(Batch { sized, ..batch })).collect())
    }
}
