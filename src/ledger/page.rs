//! What matching leaves of a range of images.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::dataset::{CROWD, DIFFICULT, Flags};
use crate::error::Result;
use crate::matching::{Outcome, SceneMatcher};
use crate::pairing::{Pairing, Scene};
use crate::parallel::Workers;
use crate::protocol::Protocol;

/// One prediction, in 16 bytes. Most predictions are *clutter*, which matched nothing in any lane; only the
/// others, the *contenders*, point to outcomes.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Entry {
    pub score: f64,
    pub image: u32,
    /// The top bit marks a contender, and the rest is its number in the page. Clutter has its rank, above a
    /// byte for the area ranges that it lies outside.
    tag: u32,
}

pub enum Kind {
    Clutter { rank: u32, outside: u8 },
    Contender(usize),
}

const CONTENDER: u32 = 1 << 31;
/// Higher ranks are stored as this one. No cap may exceed it, so they need not be told apart.
pub const MAX_RANK: u32 = (1 << 23) - 1;

impl Entry {
    #[inline]
    pub fn kind(self) -> Kind {
        match self.tag & CONTENDER {
            0 => Kind::Clutter { rank: self.tag >> 8, outside: self.tag as u8 },
            _ => Kind::Contender((self.tag ^ CONTENDER) as usize),
        }
    }

    #[inline]
    pub fn in_image(self, image: u32) -> Self {
        Self { image, ..self }
    }
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Truth {
    pub image: u32,
    /// The area ranges in which it is ignored.
    pub ignored: u8,
}

/// Items sorted by class, and in their given order within a class.
#[derive(Debug, Serialize, Deserialize)]
pub struct ByClass<T> {
    items: Vec<T>,
    /// Each class that has items, and where they end.
    ends: Vec<(u32, usize)>,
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

    pub fn classes(&self) -> impl Iterator<Item = (u32, &[T])> {
        let starts = [0].into_iter().chain(self.ends.iter().map(|&(_, end)| end));
        self.ends.iter().zip(starts).map(|(&(class, end), start)| (class, &self.items[start..end]))
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Page {
    pub images: Range<usize>,
    pub entries: ByClass<Entry>,
    pub truths: ByClass<Truth>,
    /// Each contender's rank, and its outcomes, a word each.
    pub ranks: Vec<u32>,
    pub outcomes: Vec<Outcome>,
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
            [self.images.start, self.images.end].map(|own| kept.partition_point(|&image| image < own));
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

    pub fn new(
        pairing: &Pairing,
        images: Range<usize>,
        protocol: &Protocol,
        workers: Workers,
    ) -> Result<Self> {
        let class_count = pairing.classes.classes.len();
        let boxes = images.clone().map(|image| pairing.boxes_in(image)).sum();
        let mut matcher = SceneMatcher::new(protocol, class_count, workers);
        let mut scene = Scene::default();
        let (mut entries, mut entry_classes) = (Vec::with_capacity(boxes), Vec::with_capacity(boxes));
        let (mut truths, mut truth_classes) = (Vec::new(), Vec::new());
        let (mut ranks, mut outcomes) = (Vec::new(), Vec::new());
        let (mut discarded, mut first_capped, mut unhonoured) = (0, None, (0, 0));

        for index in images.clone() {
            let image = index as u32;
            pairing.load(index, protocol.arithmetic, &mut scene);
            let lost = matcher.run(&scene, |verdict| {
                let rank = verdict.rank.min(MAX_RANK);
                let tag = if verdict.outcomes.is_empty() {
                    rank << 8 | u32::from(verdict.outside)
                } else {
                    outcomes.extend(verdict.outcomes.iter().copied());
                    ranks.push(rank);
                    CONTENDER | (ranks.len() as u32 - 1)
                };
                entries.push(Entry { score: verdict.prediction.score, image, tag });
                entry_classes.push(verdict.prediction.class);
            })?;
            discarded += lost;
            first_capped = first_capped.or((lost > 0).then_some(index));
            for (truth, standing) in scene.truths.iter().zip(matcher.standings()) {
                truths.push(Truth { image, ignored: standing.ignored });
                truth_classes.push(truth.class);
                if truth.flags & (CROWD | DIFFICULT) != 0 && !standing.reusable {
                    unhonoured = (unhonoured.0 + 1, unhonoured.1 | truth.flags);
                }
            }
        }
        ranks.shrink_to_fit();
        outcomes.shrink_to_fit();
        let entries = ByClass::new(entries, &entry_classes, class_count);
        let truths = ByClass::new(truths, &truth_classes, class_count);
        Ok(Self { images, entries, truths, ranks, outcomes, discarded, first_capped, unhonoured })
    }
}
