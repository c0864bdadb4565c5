//! The record of everything matched so far. Batches never change, so ledgers share them and merge cheaply.

mod page;

use std::sync::Arc;

pub use page::{Entry, Kind, MAX_RANK, Page, Truth};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::dataset::{CROWD, Class, Dataset, Frequency, IGNORE, Origin};
use crate::error::{Result, Warning};
use crate::geometry::Arithmetic;
use crate::id::Id;
use crate::pairing::{Options, Pairing};
use crate::parallel::Workers;
use crate::protocol::Protocol;
use crate::refuse;

/// A page's working set stays in a core's cache, and is worth a thread's start.
pub const BOXES_PER_PAGE: usize = 1 << 13;

/// The outcome of one update.
#[derive(Debug, Serialize, Deserialize)]
pub struct Batch {
    pub ids: Vec<Id>,
    /// Whether `ids` are only positions within the batch, to be renumbered by arrival.
    pub numbered: bool,
    pub classes: Vec<Class>,
    pub frequencies: Arc<Vec<(Id, Frequency)>>,
    pub pages: Vec<Page>,
    /// Whether areas are in real pixels.
    pub sized: bool,
    pub warnings: Vec<Warning>,
    pub boxes: Option<Pairing>,
}

impl Batch {
    pub fn new(
        truth: Arc<Dataset>,
        predictions: Arc<Dataset>,
        protocol: &Protocol,
        options: &Options,
        workers: Workers,
    ) -> Result<Self> {
        let mut warnings = [&truth.warnings[..], &predictions.warnings].concat();
        warnings.retain(|warning| warning.code != "ignore-flag" || protocol.honoured & IGNORE == 0);
        let (pairing, ids) = Pairing::new(truth, predictions, options, &mut warnings)?;
        if let Some((image, mixed)) = pairing.unsized_image()
            && (mixed || protocol.arithmetic == Arithmetic::Voc)
        {
            let source =
                if pairing.truth.normalized { &pairing.truth.source } else { &pairing.predictions.source };
            let need =
                if mixed { "the other side is in pixels" } else { "the VOC protocols count real pixels" };
            refuse!(
                "{source} has normalised boxes and {need}, but the size of image {} is unknown; give \
                 --image-sizes (image_sizes=), or a data.yaml whose images are present",
                ids[image].quoted()
            );
        }
        Self::matched(pairing, ids, warnings, protocol, workers)
    }

    pub fn matched(
        mut pairing: Pairing,
        ids: Vec<Id>,
        mut warnings: Vec<Warning>,
        protocol: &Protocol,
        workers: Workers,
    ) -> Result<Self> {
        pairing.prepare(&protocol.view, &ids, &mut warnings)?;
        let boxes = pairing.truth.boxes() + pairing.predictions.boxes();
        // Each page lists its classes, so many classes need larger pages.
        let ranges = pairing.ranges(BOXES_PER_PAGE.max(64 * pairing.classes.classes.len()).min(1 << 17));
        let pages = workers
            .sized(boxes, BOXES_PER_PAGE)
            .map(ranges, |images| Page::new(&pairing, images, protocol, workers))?;

        if let (Some(image), Some(cap)) =
            (pages.iter().find_map(|page| page.first_capped), protocol.max_detections)
        {
            let scope = if protocol.view.federated { "image" } else { "image and class" };
            let message = format!(
                "prediction(s) discarded by the cap of {cap} per {scope} (first, in image {}); raise it \
                 with --max-detections (max_detections=) if images hold that many objects",
                ids[image].quoted()
            );
            warnings.push(Warning::new("capped", pages.iter().map(|page| page.discarded).sum(), message));
        }
        let (count, flags) =
            pages.iter().fold((0, 0), |sum, page| (sum.0 + page.unhonoured.0, sum.1 | page.unhonoured.1));
        if count > 0 {
            let (flag, preset) =
                if flags & CROWD != 0 { ("iscrowd", "coco") } else { ("difficult", "voc12") };
            let message = format!(
                "truth(s) marked {flag} count as ordinary objects, because this protocol has no such rule; remove \
                 them, or use the {preset} protocol, which ignores them"
            );
            warnings.push(Warning::new("unhonoured-flag", count, message));
        }
        Ok(Self {
            ids,
            numbered: pairing.truth.origin == Origin::Positions,
            classes: pairing.classes.classes.clone(),
            frequencies: pairing.truth.frequencies.clone(),
            pages,
            sized: pairing.unsized_image().is_none(),
            warnings,
            boxes: Some(pairing),
        })
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Ledger {
    pub protocol: Protocol,
    pub options: Options,
    pub batches: Vec<Arc<Batch>>,
    ids: FxHashSet<Id>,
}

impl Ledger {
    pub fn new(protocol: Protocol, options: Options) -> Self {
        Self { protocol, options, batches: Vec::new(), ids: FxHashSet::default() }
    }

    /// Adds all of the batches, or none.
    pub fn extend(&mut self, batches: &[Arc<Batch>]) -> Result<()> {
        let mut kinds = (self.batches.iter().find(|batch| !batch.ids.is_empty()).into_iter().chain(batches))
            .filter(|batch| !batch.ids.is_empty())
            .map(|batch| batch.numbered);
        if let Some(first) = kinds.next()
            && kinds.any(|numbered| numbered != first)
        {
            refuse!(
                "some batches have image ids and some do not; give image_ids with every batch, or with none"
            );
        }
        let mut fresh = FxHashSet::default();
        for id in batches.iter().filter(|batch| !batch.numbered).flat_map(|batch| &batch.ids) {
            if self.ids.contains(id) || !fresh.insert(id.clone()) {
                refuse!(
                    "image {} is given twice; give all of an image's boxes in one update, under a unique id",
                    id.quoted()
                );
            }
        }
        if self.ids.is_empty() {
            self.ids = fresh
        } else {
            self.ids.extend(fresh)
        }
        self.batches.extend_from_slice(batches);
        Ok(())
    }

    pub fn merge(&mut self, others: &[Self]) -> Result<()> {
        if others
            .iter()
            .any(|other| other.protocol != self.protocol || other.options.classes != self.options.classes)
        {
            refuse!("these evaluators differ in protocol or classes; make them all with the same arguments");
        }
        self.extend(&others.iter().flat_map(|other| other.batches.clone()).collect::<Vec<_>>())
    }

    /// The batches' warnings, one for each code, with the counts added up and the first example.
    pub fn warnings(&self) -> Vec<Warning> {
        let mut all: Vec<Warning> = Vec::new();
        for warning in self.batches.iter().flat_map(|batch| &batch.warnings) {
            match all.iter_mut().find(|held| held.code == warning.code) {
                Some(held) => held.count += warning.count,
                None => all.push(warning.clone()),
            }
        }
        all
    }
}
