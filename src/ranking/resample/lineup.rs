//! One class in one area range, laid out so that a block of resamples can pass through it without a branch.

use multiversion::multiversion;

use super::draws::{BLOCK, BlockCount, ImageWeights, add};
use crate::ledger::EntryKind;
use crate::ranking::{RankedClass, Ranking};

/// All in rank order. Of a truth or an unmatched prediction, only the image matters.
pub struct Lineup {
    pub truths: Vec<u32>,
    unmatched: Vec<u32>,
    matches: Vec<Match>,
    /// For each threshold, the matches that count there. None if they are those of the threshold before.
    pub steps: Vec<Option<Vec<Step>>>,
}

struct Match {
    image: u32,
    rank: u32,
    /// How many unmatched predictions rank above it.
    unmatched: u32,
    /// At how many thresholds it is a hit.
    hits: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Step {
    /// Its place among the lineup's matches.
    pub place: u32,
    pub is_hit: bool,
    /// Whether it ends a run of hits. Precision only rises along a run, so its envelope rests on these.
    pub is_peak: bool,
}

/// A lineup's matches in a block of resamples.
#[derive(Default)]
pub struct Drawn {
    /// Each match's copies, and how many unmatched predictions rank above it.
    pub matches: Vec<[BlockCount; 2]>,
    pub unmatched: BlockCount,
    pub positives: BlockCount,
}

impl Lineup {
    pub fn new(ranking: &Ranking, class: &RankedClass, area: usize) -> Self {
        let truths: Vec<u32> = class.counted_truths(area).collect();
        let (mut unmatched, mut matches, mut outcomes) = (Vec::new(), Vec::new(), Vec::new());
        let lanes = ranking.lanes.of_areas(1 << area);
        for entry in class.entries.iter().filter(|_| !truths.is_empty()) {
            match entry.kind() {
                EntryKind::Unmatched { outside, .. } if outside >> area & 1 == 1 => {}
                EntryKind::Unmatched { .. } => unmatched.push(entry.image),
                EntryKind::Matched(number) => {
                    let (rank, words) = ranking.matched(entry.image, number, ranking.lanes.words());
                    let hits = words.iter().map(|outcome| (outcome.hit & lanes).count_ones()).sum();
                    if words.iter().any(|outcome| !outcome.ignored & lanes != 0) {
                        let unmatched = unmatched.len() as u32;
                        matches.push(Match { image: entry.image, rank, unmatched, hits });
                        outcomes.push(words);
                    }
                }
            }
        }

        let mut steps: Vec<Option<Vec<Step>>> = Vec::new();
        for threshold in 0..ranking.protocol.iou_thresholds.len() {
            let (word, bit) = ranking.lanes.locate(area, threshold);
            let counted = (0..).zip(&outcomes).filter(|(_, words)| words[word].ignored >> bit & 1 == 0);
            let mut listed: Vec<_> = counted
                .map(|(place, words)| (place, words[word].hit >> bit & 1 == 1))
                .map(|(place, is_hit)| Step { place, is_hit, is_peak: is_hit })
                .collect();
            let above = |step: Step| matches[step.place as usize].unmatched;
            for index in 1..listed.len() {
                let (before, step) = (listed[index - 1], listed[index]);
                listed[index - 1].is_peak &= !step.is_hit || above(step) > above(before);
            }
            let is_new = steps.iter().flatten().next_back() != Some(&listed);
            steps.push(is_new.then_some(listed));
        }
        Self { truths, unmatched, matches, steps }
    }

    pub fn draw(&self, weights: &ImageWeights, drawn: &mut Drawn) {
        draw(self, weights, drawn);
    }

    /// The hits among each image's first `cap` predictions, summed over the thresholds.
    pub fn hits(&self, weights: &ImageWeights, cap: u32) -> BlockCount {
        hits(self, weights, cap)
    }
}

#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn draw(lineup: &Lineup, weights: &ImageWeights, drawn: &mut Drawn) {
    let (mut above, mut passed) = ([0; BLOCK], 0);
    drawn.matches.clear();
    for matched in &lineup.matches {
        for &image in &lineup.unmatched[passed..matched.unmatched as usize] {
            add(&mut above, weights.of(image), 1);
        }
        drawn.matches.push([weights.of(matched.image), above]);
        passed = matched.unmatched as usize;
    }
    add(&mut above, weights.sum(&lineup.unmatched[passed..]), 1);
    (drawn.unmatched, drawn.positives) = (above, weights.sum(&lineup.truths));
}

#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn hits(lineup: &Lineup, weights: &ImageWeights, cap: u32) -> BlockCount {
    let mut tally = [0; BLOCK];
    for matched in &lineup.matches {
        add(&mut tally, weights.of(matched.image), if matched.rank < cap { matched.hits } else { 0 });
    }
    tally
}
