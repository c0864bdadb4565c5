//! Where a ledger is cut, and what is read from each partition.

use std::ops::Range;

use crate::base::order::falling;
use crate::ledger::{Entry, LedgerCounts, Page};
use crate::protocol::Protocol;
use crate::ranking::SummaryOptions;

/// How many predictions are sampled of each partition's worth.
const SAMPLES_PER_PARTITION: usize = 128;

/// A place in the ranking of all classes. It includes the image, so that equal scores can be cut too.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub(crate) class: u32,
    /// It rises as the score falls. No score has 0, so that precedes the whole of a class.
    pub(crate) score: u64,
    pub(crate) image: u32,
}

impl Key {
    #[inline]
    pub(super) fn new(class: u32, score: f64, image: u32) -> Self {
        Self { class, score: falling(score), image }
    }

    pub(super) fn before(class: u32) -> Self {
        Self { class, ..Self::default() }
    }
}

/// What a pass over the partitions works out, besides the ties.
#[derive(Clone)]
pub struct Wanted {
    /// The caps at which recall is counted. So many of the first also get AP.
    pub(crate) caps: Vec<u32>,
    pub(crate) integrated: usize,
    /// The thresholds that get the lines that enclose AP, under the first cap.
    pub(crate) lines: Range<usize>,
    pub(crate) knots: bool,
}

impl Wanted {
    /// Only AP and recall, under one cap.
    pub fn under(cap: u32) -> Self {
        Self { caps: vec![cap], integrated: 1, lines: 0..0, knots: false }
    }
}

#[derive(Clone)]
pub struct Plan {
    pub(crate) protocol: Protocol,
    pub(crate) options: SummaryOptions,
    pub(crate) wanted: Wanted,
    pub(crate) counts: LedgerCounts,
    /// Where each partition begins. A class that is cut shares no partition with another.
    pub(crate) starts: Vec<Key>,
}

impl Plan {
    /// Whether a partition holds only a part of a class.
    pub(super) fn is_cut(&self, partition: usize) -> bool {
        self.starts[partition..].iter().take(2).any(|key| key.score > 0)
    }

    pub(super) fn lanes(&self) -> usize {
        self.protocol.area_ranges.len() * self.protocol.iou_thresholds.len()
    }

    /// A *cell* is a lane under one of the caps, numbered in `[cap, area, threshold]` order.
    pub(super) fn positives(&self, class: usize, cell: usize) -> u64 {
        self.counts.classes[class].positives[cell % self.lanes() / self.protocol.iou_thresholds.len()]
    }
}

/// Small classes share a partition of up to `size` predictions. A larger one is cut at its `samples`, each of
/// which stands for so many predictions.
pub(super) fn starts(counts: &LedgerCounts, mut samples: Vec<(Key, usize)>, size: usize) -> Vec<Key> {
    samples.sort_unstable();
    let (mut starts, mut room) = (Vec::new(), 0);
    for (class, count) in (0..).zip(counts.classes.iter().map(|class| class.predictions)) {
        if count > room {
            starts.push(Key::before(class));
            room = size;
        }
        room = room.saturating_sub(count);
        if count > size {
            let [first, end] =
                [class, class + 1].map(|edge| samples.partition_point(|held| held.0.class < edge));
            let sampled: usize = samples[first..end].iter().map(|&(_, weight)| weight).sum();
            let (even, mut held) = (sampled.div_ceil(count.div_ceil(size)), 0);
            for &(key, weight) in &samples[first..end] {
                if held >= even && starts.last() != Some(&key) {
                    starts.push(key);
                    held = 0;
                }
                held += weight;
            }
        }
    }
    starts
}

/// Picks about one prediction in every `step`, with its class on the page.
pub(super) struct Sampler {
    pub step: usize,
    turn: usize,
    skipped: usize,
}

impl Sampler {
    pub fn for_partitions_of(size: usize) -> Self {
        Self { step: (size / SAMPLES_PER_PARTITION).max(1), turn: 0, skipped: 0 }
    }

    pub fn pick(&mut self, page: &Page, mut take: impl FnMut(u32, &Entry)) {
        for (class, entries) in page.entries.classes() {
            while let Some(entry) = entries.get(self.skipped) {
                take(class, entry);
                // A fixed stride could hit the same rank in every image, if all have equally many predictions.
                self.turn = self.turn.wrapping_add(0x9e37_79b9);
                self.skipped += 1 + (self.turn >> 8) % (2 * self.step - 1);
            }
            self.skipped -= entries.len();
        }
    }
}
