//! The greedy matching rules. They see IoUs and flags, never coordinates or files.
//!
//! A *lane* is one IoU threshold in one area range. The lanes are the bits of a word, so one pass over a
//! prediction's candidates settles all of them.

mod matrix;
mod scene;
mod sieve;
mod yolo;

pub use matrix::{MatrixMatcher, match_matrix};
pub use scene::{Finder, SceneMatcher};
pub use yolo::YoloPairs;

use crate::base::order::falling;
use crate::protocol::{EqualIou, Rule};

#[derive(Debug, Clone, Copy)]
pub struct Candidate {
    pub truth: u32,
    pub iou: f64,
}

impl EqualIou {
    /// Puts the preferred candidate first.
    #[inline]
    pub fn sort(self, candidates: &mut [Candidate]) {
        let flip = if self == Self::First { 0 } else { u32::MAX };
        candidates.sort_unstable_by_key(|candidate| (falling(candidate.iou), candidate.truth ^ flip));
    }
}

/// How the matcher treats a truth.
#[derive(Debug, Clone, Copy, Default)]
pub struct TruthStatus {
    /// The area ranges in which it is ignored.
    pub ignored: u8,
    /// Crowds and difficult truths absorb any number of predictions.
    pub reusable: bool,
}

/// One word of lanes for one prediction. In a lane that is in neither set, it is a false alarm.
#[derive(Debug, Clone, Copy, Default, PartialEq, Hash, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub struct Outcome {
    pub hit: u64,
    pub ignored: u64,
}

/// Where each lane lies. A word holds a run of thresholds for every area range, so words are independent.
#[derive(Debug, Clone)]
pub struct Lanes {
    thresholds: Vec<f64>,
    areas: usize,
    pub per_word: usize,
    /// The first lane of every area range.
    spread: u64,
    /// The lanes of each set of area ranges.
    of_areas: Vec<u64>,
}

impl Lanes {
    /// `thresholds` ascend.
    pub fn new(thresholds: Vec<f64>, areas: usize) -> Self {
        let per_word = (64 / areas).min(32);
        let first_bits =
            |set: usize| (0..areas).map(|area| (set as u64 >> area & 1) << (area * per_word)).sum::<u64>();
        let of_areas = (0..1 << areas).map(|set| first_bits(set) * ((1 << per_word) - 1)).collect();
        Self { thresholds, areas, per_word, spread: first_bits(usize::MAX), of_areas }
    }

    pub fn words(&self) -> usize {
        self.thresholds.len().div_ceil(self.per_word)
    }

    /// A lane's word and bit.
    pub fn locate(&self, area: usize, threshold: usize) -> (usize, usize) {
        (threshold / self.per_word, area * self.per_word + threshold % self.per_word)
    }

    #[inline]
    pub fn of_areas(&self, set: u8) -> u64 {
        self.of_areas[usize::from(set) & ((1 << self.areas) - 1)]
    }

    /// The lanes of a word whose threshold `iou` reaches.
    #[inline]
    fn reached(&self, word: usize, iou: f64) -> u64 {
        let thresholds = self.thresholds[word * self.per_word..].iter().take(self.per_word);
        ((1 << thresholds.filter(|&&threshold| iou >= threshold).count()) - 1) * self.spread
    }
}

/// Matches one image's predictions, which must come in falling score.
#[derive(Debug)]
struct Matcher {
    lanes: Lanes,
    rule: Rule,
    statuses: Vec<TruthStatus>,
    /// For each truth, each word's lanes in which it is used up.
    taken: Vec<u64>,
    words: usize,
}

impl Matcher {
    fn new(rule: Rule, lanes: Lanes) -> Self {
        Self { words: lanes.words(), lanes, rule, statuses: Vec::new(), taken: Vec::new() }
    }

    fn reset(&mut self, statuses: impl Iterator<Item = TruthStatus>) {
        self.statuses.clear();
        self.statuses.extend(statuses);
        self.taken.clear();
        self.taken.resize(self.statuses.len() * self.words, 0);
    }

    /// Settles one word for the next prediction. `candidates` reach the lowest threshold, and are sorted by
    /// [`EqualIou::sort`]. `pair` is called with each truth that is matched, and its lanes.
    #[inline]
    fn settle(&mut self, word: usize, candidates: &[Candidate], mut pair: impl FnMut(u32, u64)) -> Outcome {
        let mut outcome = Outcome::default();
        let considered =
            if self.rule == Rule::Free { candidates } else { &candidates[..candidates.len().min(1)] };
        for want_ignored in [false, true] {
            for candidate in considered {
                let status = self.statuses[candidate.truth as usize];
                let ignored = self.lanes.of_areas(status.ignored);
                let wanted = if want_ignored { ignored } else { self.lanes.of_areas(!status.ignored) };
                let taken = &mut self.taken[candidate.truth as usize * self.words + word];
                let open = wanted & !*taken & !(outcome.hit | outcome.ignored);
                if open == 0 {
                    continue;
                }
                let won = open & self.lanes.reached(word, candidate.iou);
                *(if want_ignored { &mut outcome.ignored } else { &mut outcome.hit }) |= won;
                if !status.reusable {
                    *taken |= if self.rule == Rule::Once { wanted } else { won };
                }
                pair(candidate.truth, won);
            }
        }
        outcome
    }
}
