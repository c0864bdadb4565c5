//! Matches predictions that are read a part at a time, so that their boxes are never all held.
//!
//! The two sides are joined once, on an *outline* of the predictions that has every image and class but few
//! rows. So what is joined, refused and warned of does not depend on how the parts are cut.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Batch, Ledger};
use crate::base::error::{Result, Warning};
use crate::base::id::Id;
use crate::base::parallel::Workers;
use crate::dataset::Dataset;
use crate::join::{Join, PairedImage};
use crate::protocol::Protocol;
use crate::refuse;

/// An image's file, and its position in the join unless it was dropped.
type PlacedFile = (Option<String>, Option<usize>);

pub struct Stream {
    protocol: Protocol,
    fingerprinted: bool,
    outline: Join,
    ids: Vec<Id>,
    warnings: Vec<Warning>,
    /// The predicted images by id. Images with different files may share one.
    images: FxHashMap<Id, Vec<PlacedFile>>,
    /// Each predicted label's class in the join.
    classes: FxHashMap<Id, u32>,
    matched: Vec<bool>,
    batches: Vec<Batch>,
}

impl Stream {
    pub fn new(
        ledger: &Ledger,
        truth: Arc<Dataset>,
        outline: Arc<Dataset>,
        workers: Workers,
    ) -> Result<Self> {
        let labels: Vec<Id> = outline.classes.iter().map(|class| class.label.clone()).collect();
        let (outline, ids, mut warnings) =
            Batch::join(truth, outline, &ledger.protocol, &ledger.options, workers)?;
        warnings.extend(
            crate::join::Placeholders::of(&outline, &ids, &ledger.protocol).warnings(&ledger.protocol),
        );
        let mut positions = vec![None; outline.predictions.images.len()];
        for (position, image) in outline.images.iter().enumerate() {
            image.predictions.inspect(|&number| positions[number as usize] = Some(position));
        }
        let mut images: FxHashMap<Id, Vec<_>> = FxHashMap::default();
        for (image, position) in outline.predictions.images.iter().zip(positions) {
            let namesakes = images.entry(image.id.clone()).or_insert_with(|| Vec::with_capacity(1));
            namesakes.push((image.file.clone(), position));
        }
        unknown_images(&mut warnings).for_each(|count| *count = 0);
        Ok(Self {
            protocol: ledger.protocol.clone(),
            fingerprinted: ledger.options.partial,
            matched: vec![false; ids.len()],
            batches: Vec::new(),
            classes: labels.into_iter().zip(outline.classes.of_predictions.iter().copied()).collect(),
            outline,
            ids,
            warnings,
            images,
        })
    }

    /// Closed ranges that together hold every key, and cut the predicted images into `parts` even parts.
    pub fn key_ranges(&self, parts: usize) -> Vec<(u64, u64)> {
        let mut keys: Vec<u64> = self.images.keys().map(Id::key).collect();
        keys.sort_unstable();
        let inner = keys.iter().step_by(keys.len().div_ceil(parts.max(1)).max(1)).skip(1);
        let mut cuts: Vec<u64> = [0].iter().chain(inner).copied().collect();
        cuts.dedup();
        cuts.iter().copied().zip(cuts[1..].iter().map(|next| next - 1).chain([u64::MAX])).collect()
    }

    /// An image's predictions must all be in one part.
    pub fn add(&mut self, part: &Dataset, workers: Workers) -> Result<()> {
        let whole = &self.outline.predictions;
        let changed = || refuse!(Unreadable at whole.source, "{} changed while it was being read; evaluate it again", whole.source);
        let mut found = Vec::new();
        for (number, image) in (0..).zip(part.images.iter()).filter(|(number, _)| part.boxes_in(*number) > 0)
        {
            let namesakes = self.images.get(&image.id).map_or(&[][..], Vec::as_slice);
            match namesakes
                .iter()
                .find(|(file, _)| namesakes.len() == 1 || *file == image.file)
                .map(|&(_, position)| position)
            {
                Some(Some(position)) if !std::mem::replace(&mut self.matched[position], true) => {
                    found.push((position, number))
                }
                Some(None) => unknown_images(&mut self.warnings)
                    .for_each(|count| *count += part.boxes_in(number) as u64),
                _ => return changed(),
            }
        }
        found.sort_unstable();
        let paired = |&(position, number): &(usize, u32)| {
            let image = PairedImage { predictions: Some(number), ..self.outline.images[position] };
            (image, self.ids[position].clone())
        };
        let (images, ids) = found.iter().map(paired).unzip();
        let mut classes = self.outline.classes.clone();
        let numbers = part.classes.iter().map(|class| self.classes.get(&class.label).copied());
        let Some(numbers) = numbers.collect() else { return changed() };
        classes.of_predictions = numbers;

        let mut predictions = part.clone();
        predictions.normalized = whole.normalized;
        let join = Join { predictions: Arc::new(predictions), images, classes, ..self.outline.clone() };
        self.push(join, ids, workers)
    }

    /// Adds the images that had no prediction.
    pub fn finish(mut self, workers: Workers) -> Result<Vec<Arc<Batch>>> {
        let rest = || (0..self.ids.len()).filter(|&position| !self.matched[position]);
        let alone = |position: usize| PairedImage { predictions: None, ..self.outline.images[position] };
        let join = Join { images: rest().map(alone).collect(), ..self.outline.clone() };
        self.push(join, rest().map(|position| self.ids[position].clone()).collect(), workers)?;
        // The first batch to lose a prediction to the cap gives the warning its example.
        self.batches.sort_by_cached_key(|batch| {
            let first = batch.pages.iter().find_map(|page| page.first_capped);
            (first.is_none(), first.map(|image| batch.ids[image].clone()))
        });
        self.batches[0].warnings.splice(..0, self.warnings);
        Ok(self.batches.into_iter().map(Arc::new).collect())
    }

    fn push(&mut self, join: Join, ids: Vec<Id>, workers: Workers) -> Result<()> {
        let batch = Batch::matched(join, ids, Vec::new(), &self.protocol, workers)?;
        super::findings::refuse_mask_sizes(&batch.warnings)?;
        self.batches.push(batch.sealed(self.fingerprinted, false));
        Ok(())
    }
}

/// The outline has too few rows to count the predictions that are dropped with their image.
fn unknown_images(warnings: &mut [Warning]) -> impl Iterator<Item = &mut u64> {
    warnings.iter_mut().filter(|warning| warning.code == "unknown-images").map(|warning| &mut warning.count)
}
