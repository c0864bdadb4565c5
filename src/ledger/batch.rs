//! What one update adds to a ledger.

use std::sync::Arc;

use super::findings::{Findings, refuse_mask_sizes};
use super::joining::{Warned, same};
use super::repeats::{Fingerprint, fingerprints};
use super::truths::Checksum;
use super::{Page, Run};
use crate::base::error::{Result, Warning};
use crate::base::id::Id;
use crate::base::parallel::Workers;
use crate::base::progress::{self, Stage};
use crate::dataset::{Class, Dataset, Frequency, Origin};
use crate::join::{Join, Options, Placeholders, check_default_protocol, renumbered};
use crate::protocol::{IGNORE, Protocol};

/// A page's working set stays in a core's cache, and is worth a thread's start.
pub const BOXES_PER_PAGE: usize = 1 << 13;

#[derive(Debug, Clone, Default)]
pub struct Batch {
    pub ids: Vec<Id>,
    /// Whether `ids` are only positions within the batch, to be renumbered by arrival.
    pub numbered: bool,
    /// Each image has one, unless no image can come twice.
    pub fingerprints: Vec<Fingerprint>,
    /// The checksum of each image's truth.
    pub checksums: Vec<Checksum>,
    /// Whether equal scores rank by their images' names, and not by the ids as they are spelled.
    pub by_name: bool,
    pub classes: Arc<Vec<Class>>,
    pub frequencies: Arc<Vec<(Id, Frequency)>>,
    /// The sigmas that its true keypoints were compared with.
    pub sigmas: Vec<f64>,
    /// Its pages are all here, or all on disk as `runs`.
    pub pages: Vec<Page>,
    pub runs: Vec<Arc<Run>>,
    /// Whether areas are in real pixels.
    pub sized: bool,
    pub warnings: Vec<Warning>,
    /// Which images the warnings are about, if it was joined from several batches.
    pub warned: Vec<Warned>,
    pub boxes: Option<Join>,
}

impl Batch {
    pub fn new(
        truth: Arc<Dataset>,
        predictions: Arc<Dataset>,
        protocol: &Protocol,
        options: &Options,
        workers: Workers,
    ) -> Result<Self> {
        Self::of_joined(Self::join(truth, predictions, protocol, options, workers)?, protocol, workers)
    }

    /// Matches what [`Self::join`] returned.
    pub fn of_joined(
        (join, ids, mut warnings): (Join, Vec<Id>, Vec<Warning>),
        protocol: &Protocol,
        workers: Workers,
    ) -> Result<Self> {
        warnings.extend(Placeholders::of(&join, &ids, protocol).warnings(protocol));
        progress::begin(Stage::Matched, join.predictions.boxes());
        let batch = Self::matched(join, ids, warnings, protocol, workers)?;
        refuse_mask_sizes(&batch.warnings).map(|()| batch)
    }

    /// Joins the two sides, and refuses units that the protocol cannot score. Also returns each image's id.
    pub fn join(
        truth: Arc<Dataset>,
        predictions: Arc<Dataset>,
        protocol: &Protocol,
        options: &Options,
        workers: Workers,
    ) -> Result<(Join, Vec<Id>, Vec<Warning>)> {
        let mut warnings = [&truth.warnings[..], &predictions.warnings].concat();
        warnings.retain(|warning| warning.code != "ignore-flag" || protocol.honoured & IGNORE == 0);
        if options.default_protocol {
            check_default_protocol(&truth)?;
        }
        let predictions = renumbered(&truth, predictions, options, &mut warnings);
        let (join, ids) = Join::new(truth, predictions, options, &mut warnings, workers)?;
        let unsized_image = join.unsized_image().map(|(image, mixed)| (&ids[image], mixed));
        join.check_units(protocol, join.undeclared_fractions(), unsized_image)?;
        Ok((join, ids, warnings))
    }

    /// Checks what [`Self::join`] returned, for a batch that will wait to be matched.
    pub fn unmatched(
        (mut join, ids, mut warnings): (Join, Vec<Id>, Vec<Warning>),
        protocol: &Protocol,
        workers: Workers,
    ) -> Result<Self> {
        join.prepare(protocol, &ids, &mut warnings, workers)?;
        Ok(Self { sized: join.sized(), warnings, ..Self::without_pages(join, ids) })
    }

    pub fn matched(
        mut join: Join,
        ids: Vec<Id>,
        mut warnings: Vec<Warning>,
        protocol: &Protocol,
        workers: Workers,
    ) -> Result<Self> {
        join.prepare(protocol, &ids, &mut warnings, workers)?;
        let sized = join.sized();
        let (batch, findings) = Self::of_prepared(join, ids, protocol, workers)?;
        warnings.extend(findings.warnings(protocol)?);
        Ok(Self { sized, warnings, ..batch })
    }

    /// Matches some of the images of a join that is prepared. Only the whole tells whether the batch is `sized`,
    /// and what it warns of.
    pub fn part(join: Join, ids: Vec<Id>, protocol: &Protocol, workers: Workers) -> Result<(Self, Findings)> {
        let (placeholders, mut shapes) = (Placeholders::of(&join, &ids, protocol), Vec::new());
        if protocol.view.geometry.has_shapes() {
            join.check_shapes(&ids, &mut shapes, workers)?;
        }
        let (batch, findings) = Self::of_prepared(join, ids, protocol, workers)?;
        Ok((batch, Findings { placeholders, shapes: shapes.pop(), ..findings }))
    }

    fn of_prepared(
        join: Join,
        ids: Vec<Id>,
        protocol: &Protocol,
        workers: Workers,
    ) -> Result<(Self, Findings)> {
        let (pages, checksums, findings) = Self::pages_of(&join, &ids, protocol, workers)?;
        Ok((Self { pages, checksums, ..Self::without_pages(join, ids) }, findings))
    }

    pub(super) fn pages_of(
        join: &Join,
        ids: &[Id],
        protocol: &Protocol,
        workers: Workers,
    ) -> Result<(Vec<Page>, Vec<Checksum>, Findings)> {
        let boxes = join.truth.boxes() + join.predictions.boxes();
        // Each page lists its classes, so many classes need larger pages.
        let ranges = join.ranges(BOXES_PER_PAGE.max(64 * join.classes.classes.len()).min(1 << 17));
        let pages = workers.sized(boxes, BOXES_PER_PAGE).map(ranges, |images| {
            Page::new(join, images, protocol, workers)
                .inspect(|(page, _)| progress::advance(page.entries.count() + page.discarded))
        })?;
        let (pages, checksums): (Vec<_>, Vec<_>) = pages.into_iter().unzip();

        let findings = Findings {
            discarded: pages.iter().map(|page| page.discarded).sum(),
            first_capped: pages.iter().find_map(|page| page.first_capped).map(|image| ids[image].clone()),
            unhonoured: (pages.iter())
                .fold((0, 0), |sum, page| (sum.0 + page.unhonoured.0, sum.1 | page.unhonoured.1)),
            ..Findings::default()
        };
        Ok((pages, checksums.concat(), findings))
    }

    fn without_pages(join: Join, ids: Vec<Id>) -> Self {
        Self {
            ids,
            numbered: join.truth.origin == Origin::Positions,
            fingerprints: Vec::new(),
            checksums: Vec::new(),
            by_name: !join.truth.coco,
            classes: Arc::new(join.classes.classes.clone()),
            frequencies: join.truth.frequencies.clone(),
            sigmas: if join.truth.boxes() > 0 { join.view.sigmas.clone() } else { Vec::new() },
            pages: Vec::new(),
            runs: Vec::new(),
            sized: true,
            warnings: Vec::new(),
            warned: Vec::new(),
            boxes: Some(join),
        }
    }

    /// Adds the fingerprints that a ledger needs, and drops the boxes unless they are to be kept.
    pub fn sealed(mut self, fingerprinted: bool, keep_boxes: bool) -> Self {
        if let Some(join) = self.boxes.as_ref().filter(|_| fingerprinted && !self.numbered) {
            self.fingerprints = fingerprints(join);
        }
        Self { boxes: self.boxes.filter(|_| keep_boxes), ..self }
    }

    /// The batch of the images at these positions, which ascend. Warnings, being about the whole, are left
    /// out. Its pages are in memory.
    pub fn select(&self, kept: &[usize]) -> Result<Self> {
        fn those<T: Clone>(items: &[T], kept: &[usize]) -> Vec<T> {
            kept.iter().filter_map(|&index| items.get(index).cloned()).collect()
        }
        let boxes = self.boxes.as_ref().map(|all| Join { images: those(&all.images, kept), ..all.clone() });
        let mut pages: Vec<_> = self.pages.iter().filter_map(|page| page.subset(kept)).collect();
        for run in &self.runs {
            let first = kept.get(kept.partition_point(|&image| image < run.images.start));
            if first.is_some_and(|image| run.images.contains(image)) {
                pages.extend(run.page()?.subset(kept));
            }
        }
        Ok(Self {
            ids: those(&self.ids, kept),
            numbered: self.numbered,
            fingerprints: those(&self.fingerprints, kept),
            checksums: those(&self.checksums, kept),
            by_name: self.by_name,
            classes: self.classes.clone(),
            frequencies: self.frequencies.clone(),
            sigmas: self.sigmas.clone(),
            pages,
            runs: Vec::new(),
            sized: boxes.as_ref().map_or(self.sized || kept.is_empty(), Join::sized),
            warnings: Vec::new(),
            warned: Vec::new(),
            boxes,
        })
    }

    /// Shares the lists that are the same in another batch, since a long one would outweigh a small batch.
    pub fn share_lists(&mut self, other: Option<&Self>) {
        if let Some(other) = other.filter(|other| same(&other.classes, &self.classes)) {
            self.classes = other.classes.clone();
        }
        if let Some(other) = other.filter(|other| same(&other.frequencies, &self.frequencies)) {
            self.frequencies = other.frequencies.clone();
        }
    }

    /// Whether batches that were just read can be spilled: their pages cover their images in order, and each
    /// number points at something.
    pub fn are_sound(batches: &[Arc<Self>]) -> bool {
        let words = batches.iter().flat_map(|batch| &batch.pages).map(Page::words).max().unwrap_or(0);
        batches.iter().all(|batch| {
            let end = batch.pages.iter().try_fold(0, |end, page| {
                let is_next = page.images.start == end && page.images.end >= end;
                (is_next && page.is_sound(batch.classes.len(), words)).then_some(page.images.end)
            });
            end == Some(batch.ids.len())
        })
    }
}
