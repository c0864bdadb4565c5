//! A ledger with each class's predictions in their final order: by falling score, then by image id, then
//! in input order. Exact curves and the analyses read it. AP and recall need no such order, and are [`Scored`]
//! without one.

mod curves;
mod images;
pub mod partition;
mod placing;
pub mod printed;
mod resample;
mod scores;
mod summary;
mod unranked;

use std::sync::Arc;

pub use curves::Ties;
pub use images::ImageCounts;
pub use resample::{Draws, Kept, Measure, Resampled};
pub use summary::{Figure, PrintedPoint, Summary, SummaryOptions};
pub use unranked::Scored;

use crate::base::error::Result;
use crate::base::memory::room;
use crate::base::order::sorted_by_falling_score;
use crate::base::parallel::Workers;
use crate::dataset::Class;
use crate::ledger::{Batch, ClassNumbers, Entry, Ledger, Truth, number_images};
use crate::matching::{Lanes, Outcome};
use crate::protocol::Protocol;

/// The fewest predictions that are worth a thread's start.
pub const GRAIN: usize = 1 << 14;

pub struct RankedClass {
    pub class: Class,
    pub entries: Vec<Entry>,
    pub truths: Vec<Truth>,
}

impl RankedClass {
    pub fn positives(&self, area: usize) -> u64 {
        self.counted_truths(area).count() as u64
    }

    /// The image of each truth that counts in an area range.
    fn counted_truths(&self, area: usize) -> impl Iterator<Item = u32> {
        self.truths.iter().filter(move |truth| truth.counts_in(area)).map(|truth| truth.image)
    }
}

pub struct Ranking {
    pub protocol: Protocol,
    pub batches: Vec<Arc<Batch>>,
    /// By ascending label.
    pub classes: Vec<RankedClass>,
    /// For each batch, from its class numbers to positions in `classes`.
    pub class_numbers: Vec<ClassNumbers>,
    /// For each batch, from its image numbers to places in the order of all images.
    pub image_numbers: Vec<Vec<u32>>,
    pub lanes: Lanes,
    /// For each image, by ascending id: the batch and page that hold it.
    image_pages: Vec<(u32, u32)>,
}

/// Each item is a page's share of one class, and the image numbers of that page's batch.
type Shares<'a, T> = Vec<(&'a [T], &'a [u32])>;

impl Ranking {
    pub fn new(ledger: &Ledger, workers: Workers) -> Result<Self> {
        let ledger = &*ledger.in_memory(workers)?;
        room::<Entry>([ledger.predictions()])?;
        let batches = &ledger.batches;
        let (classes, class_numbers) = ledger.number_classes()?;
        let image_numbers = number_images(batches, ledger.image_order());
        let mut image_pages = vec![(0, 0); image_numbers.iter().map(Vec::len).sum()];
        let mut shares = vec![(Shares::<Entry>::new(), Shares::<Truth>::new()); classes.len()];
        for (number, batch) in batches.iter().enumerate() {
            let (images, classes) = (&image_numbers[number][..], &class_numbers[number]);
            for (page_number, page) in (0..).zip(&batch.pages) {
                images[page.images.clone()]
                    .iter()
                    .for_each(|&image| image_pages[image as usize] = (number as u32, page_number));
                for (class, entries) in page.entries.classes() {
                    shares[classes[class as usize] as usize].0.push((entries, images));
                }
                for (class, truths) in page.truths.classes() {
                    shares[classes[class as usize] as usize].1.push((truths, images));
                }
            }
        }

        let sizes: Vec<usize> =
            shares.iter().map(|share| share.0.iter().map(|part| part.0.len()).sum()).collect();
        let classes = workers.map_uneven(&sizes, GRAIN, |index, workers| {
            let (entries, truths) = &shares[index];
            let entries = entries.iter().map(|&(entries, images)| {
                entries.iter().map(move |entry| entry.in_image(images[entry.image as usize]))
            });
            let truths = truths.iter().flat_map(|&(truths, images)| {
                truths.iter().map(move |&truth| Truth { image: images[truth.image as usize], ..truth })
            });
            Ok(RankedClass {
                class: classes[index].clone(),
                entries: sorted_by_falling_score(entries, |entry| entry.score, |entry| entry.image, workers)?,
                truths: truths.collect(),
            })
        })?;
        let protocol = ledger.protocol.clone();
        Ok(Self {
            lanes: protocol.lanes(),
            protocol,
            batches: batches.clone(),
            classes,
            class_numbers,
            image_numbers,
            image_pages,
        })
    }

    pub fn images(&self) -> usize {
        self.image_pages.len()
    }

    pub(crate) fn each_class<R: Send>(
        &self,
        workers: Workers,
        work: impl Fn(&RankedClass, Workers) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let sizes: Vec<usize> = self.classes.iter().map(|class| class.entries.len()).collect();
        workers.map_uneven(&sizes, GRAIN, |index, workers| work(&self.classes[index], workers))
    }

    /// The rank and the outcomes of a matched prediction.
    #[inline]
    fn matched(&self, image: u32, number: usize, words: usize) -> (u32, &[Outcome]) {
        let (batch, page) = self.image_pages[image as usize];
        self.batches[batch as usize].pages[page as usize].matched(number, words)
    }

    /// The score of each counted prediction at one threshold, over all areas, and whether it is a hit.
    fn verdicts<'a>(
        &'a self,
        class: &'a RankedClass,
        threshold: usize,
    ) -> impl Iterator<Item = (f64, bool)> + 'a {
        self.counted(class, threshold).map(|(entry, hit)| (entry.score, hit))
    }

    /// The image of each counted prediction at or above `confidence`, and whether it is a hit.
    fn kept<'a>(
        &'a self,
        class: &'a RankedClass,
        threshold: usize,
        confidence: f64,
    ) -> impl Iterator<Item = (u32, bool)> + 'a {
        (self.counted(class, threshold))
            .take_while(move |(entry, _)| entry.score >= confidence)
            .map(|(entry, hit)| (entry.image, hit))
    }

    fn counted<'a>(
        &'a self,
        class: &'a RankedClass,
        threshold: usize,
    ) -> impl Iterator<Item = (&'a Entry, bool)> + 'a {
        let ((word, bit), words) = (self.lanes.locate(0, threshold), self.lanes.words());
        class.entries.iter().filter_map(move |entry| {
            Some((entry, entry.is_hit(bit, |number| self.matched(entry.image, number, words).1[word])?))
        })
    }
}
