//! Collects a partition's predictions.

use std::ops::Range;

use super::plan::Key;
use crate::base::error::Result;
use crate::base::order::sorted_by_falling_score;
use crate::base::parallel::Workers;
use crate::ledger::{Entry, EntryKind, Page, Run};
use crate::matching::Outcome;

/// From a batch's numbers to those of the whole.
#[derive(Clone, Copy)]
pub(super) struct Numbers<'a> {
    pub classes: &'a [u32],
    pub images: &'a [u32],
}

impl Numbers<'_> {
    #[inline]
    pub fn key(self, class: u32, score: f64, image: u32) -> Key {
        Key::new(self.classes[class as usize], score, self.images[image as usize])
    }
}

/// Some of one partition's predictions. An image's equal scores are in their given order, and nothing else is.
#[derive(Default)]
pub struct Part {
    /// A matched one holds its position in `ranks`.
    pub(crate) entries: Vec<Entry>,
    /// A class, and where this share of it ends.
    pub(crate) ends: Vec<(u32, usize)>,
    pub(crate) ranks: Vec<u32>,
    pub(crate) outcomes: Vec<Outcome>,
}

impl Part {
    pub(super) fn clear(&mut self) {
        self.entries.clear();
        self.ends.clear();
        self.ranks.clear();
        self.outcomes.clear();
    }

    /// The rank and the outcomes of [`EntryKind::Matched`].
    #[inline]
    pub(super) fn matched(&self, number: usize, words: usize) -> (u32, &[Outcome]) {
        (self.ranks[number], &self.outcomes[number * words..][..words])
    }

    /// Adds each of a page's predictions to the part of its partition.
    pub(super) fn deal(parts: &mut [Self], starts: &[Key], page: &Page, numbers: Numbers, words: usize) {
        let partition = |key: Key| starts.partition_point(|start| *start <= key) - 1;
        let (image, matched) =
            (|image: u32| numbers.images[image as usize], |number| page.matched(number, words));
        for (on_page, entries) in page.entries.classes().filter(|(_, entries)| !entries.is_empty()) {
            let class = numbers.classes[on_page as usize];
            let first = partition(Key::before(class));
            let cuts = &starts[first + 1..];
            let cuts = &cuts[..cuts.partition_point(|start| start.class == class)];
            for entries in entries.chunks(if cuts.is_empty() { usize::MAX } else { 1 }) {
                let key = numbers.key(on_page, entries[0].score, entries[0].image);
                parts[first + cuts.partition_point(|cut| *cut <= key)].push(class, entries, image, matched);
            }
        }
    }

    pub(super) fn append(&mut self, other: &Self, image: impl Fn(u32) -> u32, words: usize) {
        for (class, range) in other.shares() {
            self.push(class, &other.entries[range], &image, |number| other.matched(number, words));
        }
    }

    /// Adds a run's predictions within a range. The run must be sorted as the keys are.
    pub(super) fn read(
        &mut self,
        run: &Run,
        keys: &Range<Key>,
        numbers: Numbers,
        buffer: &mut Vec<u64>,
    ) -> Result<()> {
        let [first, end] = [keys.start, keys.end].map(|edge| {
            run.blocks.partition_point(|block| numbers.key(block.class, block.score, block.image) < edge)
        });
        run.read(first.saturating_sub(1)..end, buffer, |segment| {
            let (entries, key) =
                (segment.entries, |entry: &Entry| numbers.key(segment.class, entry.score, entry.image));
            let [start, end] =
                if keys.contains(&key(&entries[0])) && key(&entries[entries.len() - 1]) < keys.end {
                    [0, entries.len()]
                } else {
                    [keys.start, keys.end].map(|edge| entries.partition_point(|entry| key(entry) < edge))
                };
            if start < end {
                let (class, image) =
                    (numbers.classes[segment.class as usize], |image| numbers.images[image as usize]);
                self.push(class, &entries[start..end], image, |number| segment.matched(number));
            }
        })
    }

    /// Shows each class's predictions in their final order, by ascending class.
    pub(super) fn each_class(
        &self,
        workers: Workers,
        mut visit: impl FnMut(usize, &[Entry]) -> Result<()>,
    ) -> Result<()> {
        let mut shares: Vec<_> = self.shares().collect();
        shares.sort_by_key(|share| share.0);
        shares.chunk_by(|a, b| a.0 == b.0).try_for_each(|shares| {
            workers.check()?;
            let parts = shares.iter().map(|(_, range)| self.entries[range.clone()].iter().copied());
            let sorted = sorted_by_falling_score(parts, |entry| entry.score, |entry| entry.image, workers)?;
            visit(shares[0].0 as usize, &sorted)
        })
    }

    fn shares(&self) -> impl Iterator<Item = (u32, Range<usize>)> {
        let starts = [0].into_iter().chain(self.ends.iter().map(|&(_, end)| end));
        self.ends.iter().zip(starts).map(|(&(class, end), start)| (class, start..end))
    }

    #[inline]
    fn push<'a>(
        &mut self,
        class: u32,
        entries: &[Entry],
        image: impl Fn(u32) -> u32,
        matched: impl Fn(usize) -> (u32, &'a [Outcome]),
    ) {
        let Self { ranks, outcomes, .. } = self;
        self.entries.extend(entries.iter().map(|&entry| {
            let entry = entry.in_image(image(entry.image));
            let EntryKind::Matched(number) = entry.kind() else { return entry };
            let (rank, by_word) = matched(number);
            by_word.iter().for_each(|&outcome| outcomes.push(outcome));
            ranks.push(rank);
            entry.matched_as(ranks.len() - 1)
        }));
        match self.ends.last_mut() {
            Some(last) if last.0 == class => last.1 = self.entries.len(),
            _ => self.ends.push((class, self.entries.len())),
        }
    }
}
