//! What matching leaves of a range of images.

use std::hash::BuildHasher;
use std::ops::Range;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::truths::Checksum;
use crate::base::error::{Result, option};
use crate::base::parallel::Workers;
use crate::join::{Join, Scene};
use crate::matching::{Outcome, SceneMatcher};
use crate::protocol::{CROWD, DIFFICULT, Flags, Protocol};
use crate::refuse;

/// One prediction, in 16 bytes. Most predictions match nothing in any lane, so only the matched ones point to
/// outcomes.
#[derive(Debug, Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Entry {
    pub score: f64,
    pub image: u32,
    /// The top bit is set for a matched prediction. The rest then holds its pattern's number, above the low
    /// bits of its rank. Otherwise it holds the rank, above a byte for the area ranges that the box lies
    /// outside.
    pub(crate) tag: u32,
}

pub enum EntryKind {
    Unmatched { rank: u32, outside: u8 },
    Matched(usize),
}

pub(crate) const MATCHED: u32 = 1 << 31;
const LOW_RANK_BITS: u32 = 9;
const LOW_RANK: u32 = (1 << LOW_RANK_BITS) - 1;
/// Higher ranks are stored as this one. No cap may exceed it, so they need not be told apart.
pub const MAX_RANK: u32 = (1 << 23) - 1;

impl Entry {
    #[inline]
    pub fn kind(self) -> EntryKind {
        match self.tag & MATCHED {
            0 => EntryKind::Unmatched { rank: self.tag >> 8, outside: self.tag as u8 },
            _ => EntryKind::Matched((self.tag ^ MATCHED) as usize),
        }
    }

    /// Whether it is a hit in a lane over all areas, or None if it is ignored there. The lane is one `bit` of
    /// the word that `outcome` finds for [`EntryKind::Matched`].
    #[inline]
    pub fn is_hit(self, bit: usize, outcome: impl FnOnce(usize) -> Outcome) -> Option<bool> {
        match self.kind() {
            EntryKind::Unmatched { outside, .. } => (outside & 1 == 0).then_some(false),
            EntryKind::Matched(number) => {
                let outcome = outcome(number);
                (outcome.ignored >> bit & 1 == 0).then_some(outcome.hit >> bit & 1 == 1)
            }
        }
    }

    /// The same prediction, as [`EntryKind::Matched`] with another number.
    #[inline]
    pub fn matched_as(self, number: usize) -> Self {
        Self { tag: MATCHED | number as u32, ..self }
    }

    #[inline]
    pub fn in_image(self, image: u32) -> Self {
        Self { image, ..self }
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Truth {
    pub image: u32,
    /// The area ranges in which it is ignored.
    pub ignored: u8,
}

impl Truth {
    #[inline]
    pub fn counts_in(self, area: usize) -> bool {
        self.ignored >> area & 1 == 0
    }
}

/// Items grouped by class, and in their given order within a class.
#[derive(Debug, Clone)]
pub struct ByClass<T> {
    pub(crate) items: Vec<T>,
    /// Each class that has items, and where they end.
    pub(crate) ends: Vec<(u32, usize)>,
}

impl<T: Copy + Default> ByClass<T> {
    fn new(unsorted: Vec<T>, classes: &[u32], class_count: usize) -> Self {
        let mut places = vec![0; class_count];
        classes.iter().for_each(|&class| places[class as usize] += 1);
        let (mut ends, mut end) = (Vec::new(), 0);
        for (class, place) in (0..).zip(&mut places).filter(|(_, count)| **count > 0) {
            (*place, end) = (end, end + *place);
            ends.push((class, end));
        }
        ends.shrink_to_fit();
        if ends.len() < 2 {
            let mut items = unsorted;
            items.shrink_to_fit();
            return Self { items, ends };
        }
        let mut items = vec![T::default(); unsorted.len()];
        for (&item, &class) in unsorted.iter().zip(classes) {
            items[places[class as usize]] = item;
            places[class as usize] += 1;
        }
        Self { items, ends }
    }

    fn filter_map(&self, keep: impl Fn(T) -> Option<T>) -> Self {
        let mut kept = Self { items: Vec::new(), ends: Vec::new() };
        for (class, items) in self.classes() {
            let start = kept.items.len();
            kept.items.extend(items.iter().copied().filter_map(&keep));
            kept.ends.extend((kept.items.len() > start).then_some((class, kept.items.len())));
        }
        kept
    }

    fn bytes(&self) -> usize {
        size_of_val(&self.items[..]) + size_of_val(&self.ends[..])
    }

    /// Whether the ends rise to the last item, and name only classes that there are.
    fn is_sound(&self, classes: usize) -> bool {
        self.ends.is_sorted_by_key(|&(_, end)| end)
            && self.ends.last().map_or(0, |&(_, end)| end) == self.items.len()
            && self.ends.iter().all(|&(class, _)| (class as usize) < classes)
    }

    pub fn count(&self) -> usize {
        self.items.len()
    }

    pub fn classes(&self) -> impl Iterator<Item = (u32, &[T])> {
        let starts = [0].into_iter().chain(self.ends.iter().map(|&(_, end)| end));
        self.ends.iter().zip(starts).map(|(&(class, end), start)| (class, &self.items[start..end]))
    }
}

#[derive(Debug, Clone)]
pub struct Page {
    pub images: Range<usize>,
    pub entries: ByClass<Entry>,
    pub truths: ByClass<Truth>,
    /// Matched predictions share a few *patterns*. A pattern is the high bits of a rank, and an outcome per
    /// word.
    pub(crate) ranks: Vec<u32>,
    pub(crate) outcomes: Vec<Outcome>,
    /// How many predictions the cap discarded, and the first image that lost one.
    pub discarded: usize,
    pub first_capped: Option<usize>,
    /// How many truths have a flag that the protocol does not honour, and which flags.
    pub unhonoured: (usize, Flags),
}

impl Page {
    /// The page of those images that are among `kept`, which ascends, numbered by their places there.
    pub fn subset(&self, kept: &[usize]) -> Option<Self> {
        let [start, end] =
            [self.images.start, self.images.end].map(|edge| kept.partition_point(|&image| image < edge));
        let place =
            |image: u32| Some((start + kept[start..end].binary_search(&(image as usize)).ok()?) as u32);
        (start < end).then(|| Self {
            images: start..end,
            entries: self.entries.filter_map(|entry| Some(entry.in_image(place(entry.image)?))),
            truths: self.truths.filter_map(|truth| Some(Truth { image: place(truth.image)?, ..truth })),
            ranks: self.ranks.clone(),
            outcomes: self.outcomes.clone(),
            discarded: 0,
            first_capped: None,
            unhonoured: (0, 0),
        })
    }

    /// Also returns each image's checksum.
    pub fn new(
        join: &Join,
        images: Range<usize>,
        protocol: &Protocol,
        workers: Workers,
    ) -> Result<(Self, Vec<Checksum>)> {
        let class_count = join.classes.classes.len();
        let boxes = images.clone().map(|image| join.boxes_in(image)).sum();
        let mut matcher = SceneMatcher::new(protocol, class_count, workers);
        let mut scene = Scene::default();
        scene.predictions.reserve(boxes / images.len().max(1));
        let mut writer = PageWriter::default();
        writer.entries.reserve(boxes);
        writer.entry_classes.reserve(boxes);
        writer.patterns.reserve(boxes.min(1 << 12) / 8);
        let (mut discarded, mut first_capped, mut unhonoured) = (0, None, (0, 0));
        let mut checksums = Vec::with_capacity(images.len());

        for index in images.clone() {
            let image = index as u32;
            join.load(index, protocol.arithmetic, &mut scene);
            checksums.push(Checksum::of(join, index, &scene.truths, protocol));
            let lost = matcher.run(&scene, |verdict| {
                let rank = verdict.rank.min(MAX_RANK);
                let tag = match verdict.outcomes {
                    [] => rank << 8 | u32::from(verdict.outside),
                    outcomes => writer.matched_tag(rank, outcomes),
                };
                writer.push(verdict.prediction.class, Entry { score: verdict.prediction.score, image, tag });
            })?;
            discarded += lost;
            first_capped = first_capped.or((lost > 0).then_some(index));
            for (truth, status) in scene.truths.iter().zip(matcher.statuses()) {
                writer.truths.push(Truth { image, ignored: status.ignored });
                writer.truth_classes.push(truth.class);
                if truth.flags & (CROWD | DIFFICULT) != 0 && !status.reusable {
                    unhonoured = (unhonoured.0 + 1, unhonoured.1 | truth.flags);
                }
            }
        }
        Ok((Self { discarded, first_capped, unhonoured, ..writer.finish(images, class_count)? }, checksums))
    }

    pub fn boxes(&self) -> usize {
        self.entries.count() + self.truths.count()
    }

    pub fn bytes(&self) -> usize {
        let patterns = size_of_val(&self.ranks[..]) + size_of_val(&self.outcomes[..]);
        size_of::<Self>() + self.entries.bytes() + self.truths.bytes() + patterns
    }

    /// How many outcomes a pattern has, or 0 if there is no pattern.
    pub(super) fn words(&self) -> usize {
        self.outcomes.len().checked_div(self.ranks.len()).unwrap_or(0)
    }

    /// Whether each number in it points at something, if patterns have so many `words`.
    pub(super) fn is_sound(&self, classes: usize, words: usize) -> bool {
        let holds = |image: u32| self.images.contains(&(image as usize));
        let has_pattern = |entry: &Entry| match entry.kind() {
            EntryKind::Unmatched { .. } => true,
            EntryKind::Matched(number) => words > 0 && number >> LOW_RANK_BITS < self.ranks.len(),
        };
        self.outcomes.len() == self.ranks.len() * words
            && self.entries.is_sound(classes)
            && self.truths.is_sound(classes)
            && self.entries.items.iter().all(|entry| holds(entry.image) && has_pattern(entry))
            && self.truths.items.iter().all(|truth| holds(truth.image))
    }

    /// The rank and the outcomes of [`EntryKind::Matched`].
    #[inline]
    pub fn matched(&self, number: usize, words: usize) -> (u32, &[Outcome]) {
        let pattern = number >> LOW_RANK_BITS;
        (self.ranks[pattern] | number as u32 & LOW_RANK, &self.outcomes[pattern * words..][..words])
    }
}

#[derive(Default)]
pub(super) struct PageWriter {
    entries: Vec<Entry>,
    entry_classes: Vec<u32>,
    truths: Vec<Truth>,
    truth_classes: Vec<u32>,
    ranks: Vec<u32>,
    outcomes: Vec<Outcome>,
    /// Each pattern's number, by its hash. Of two patterns with one hash, the second is merely stored again.
    patterns: FxHashMap<u64, usize>,
}

impl PageWriter {
    pub(super) fn finish(mut self, images: Range<usize>, class_count: usize) -> Result<Page> {
        if self.ranks.len() > (MATCHED >> LOW_RANK_BITS) as usize {
            refuse!(
                Limit,
                "one image has too many overlapping predictions; cap them with {option}",
                option = option("max_detections")
            );
        }
        self.ranks.shrink_to_fit();
        self.outcomes.shrink_to_fit();
        Ok(Page {
            images,
            entries: ByClass::new(self.entries, &self.entry_classes, class_count),
            truths: ByClass::new(self.truths, &self.truth_classes, class_count),
            ranks: self.ranks,
            outcomes: self.outcomes,
            discarded: 0,
            first_capped: None,
            unhonoured: (0, 0),
        })
    }

    #[inline]
    fn push(&mut self, class: u32, entry: Entry) {
        self.entries.push(entry);
        self.entry_classes.push(class);
    }

    #[inline]
    pub(super) fn matched_tag(&mut self, rank: u32, outcomes: &[Outcome]) -> u32 {
        let (high, words, next) = (rank & !LOW_RANK, outcomes.len(), self.ranks.len());
        let mut pattern = *self.patterns.entry(FxBuildHasher.hash_one((high, outcomes))).or_insert(next);
        if self.ranks.get(pattern) != Some(&high) || self.outcomes[pattern * words..][..words] != *outcomes {
            pattern = next;
            self.ranks.push(high);
            self.outcomes.extend(outcomes.iter().copied());
        }
        MATCHED | (pattern as u32) << LOW_RANK_BITS | rank & LOW_RANK
    }
}
