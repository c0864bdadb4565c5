//! Finds where scores lie among a few others, with no search and hardly a branch.

use multiversion::multiversion;

use super::keys::{Buckets, Score};

/// A slot with more rungs than this has to be searched.
const NEAR: usize = 2;

/// Cuts the range of the rungs into slots.
#[derive(Clone, Copy)]
enum Scale {
    /// Equal in a float's bits, which suits probabilities.
    Keys(Buckets),
    /// Equal in value, which suits scores on both sides of zero.
    Values { low: f64, per_unit: f64, last: u32 },
}

impl Scale {
    #[inline]
    fn slot<S: Score>(self, score: S) -> usize {
        match self {
            Self::Keys(buckets) => buckets.of(score.key()),
            Self::Values { low, per_unit, last } => {
                (((score.wide() - low) * per_unit) as u32).min(last) as usize
            }
        }
    }

    /// The first rung of each slot, and the number of rungs that share a slot with too many.
    fn table<S: Score>(self, rungs: &[S]) -> (Vec<u32>, usize) {
        let slots = match self {
            Self::Keys(buckets) => buckets.count,
            Self::Values { last, .. } => last as usize + 1,
        };
        let mut firsts = vec![0u32; slots + 1];
        rungs.iter().for_each(|&rung| firsts[self.slot(rung)] += 1);
        let crowded = firsts.iter().map(|&count| if count > NEAR as u32 { count as usize } else { 0 }).sum();
        firsts.iter_mut().fold(0, |first, count| first + std::mem::replace(count, first));
        (firsts, crowded)
    }
}

#[multiversion(targets("x86_64+avx512f+avx512vl+avx512dq", "x86_64+avx2"))]
fn find_slots<S: Score>(scale: Scale, scores: &[S], slots: &mut [u32]) {
    let pairs = slots.iter_mut().zip(scores);
    // Each arm is a loop with no branch.
    match scale {
        Scale::Keys(buckets) => pairs.for_each(|(slot, score)| *slot = buckets.of(score.key()) as u32),
        Scale::Values { .. } => pairs.for_each(|(slot, &score)| *slot = scale.slot(score) as u32),
    }
}

/// 2 for a score above the rung, 1 for one on it, and 0 for one below.
#[inline]
fn passed<S: Score>(rung: S, score: S) -> usize {
    usize::from(rung < score) + usize::from(rung <= score)
}

/// Distinct scores, the rungs, from the lowest up. Cell `2 * i + 1` holds the scores that equal rung `i`, and
/// the even cells those below, between and above the rungs.
pub struct Ladder<S> {
    /// Infinities follow the last, so that the next few can always be read.
    rungs: Vec<S>,
    scale: Scale,
    firsts: Vec<u32>,
}

impl<S: Score> Ladder<S> {
    /// There are fewer than 2^32 rungs, and all are finite.
    pub fn new(mut rungs: Vec<S>) -> Self {
        let [low, high] = [rungs.first(), rungs.last()].map(|rung| rung.copied().unwrap_or_default());
        let bits = (rungs.len().max(1).ilog2() + if rungs.len() < 256 { 4 } else { 3 }).min(22);
        let mut scale = Scale::Keys(Buckets::new(low.key().into(), high.key().into(), bits));
        let (mut firsts, crowded) = scale.table(&rungs);
        let (low, per_unit) = (low.wide(), f64::from(1 << bits) / (high.wide() - low.wide()));
        if crowded > rungs.len() / 8 && per_unit.is_normal() {
            let even = Scale::Values { low, per_unit, last: (1 << bits) - 1 };
            let table = even.table(&rungs);
            if table.1 < crowded {
                (scale, firsts) = (even, table.0);
            }
        }
        rungs.extend([S::INFINITY; NEAR + 1]);
        Self { rungs, scale, firsts }
    }

    pub fn cells(&self) -> usize {
        2 * (self.rungs.len() - NEAR - 1) + 1
    }

    #[inline]
    pub fn cell(&self, score: S) -> usize {
        self.cell_in(self.scale.slot(score), score)
    }

    #[inline(always)]
    fn cell_in(&self, slot: usize, score: S) -> usize {
        let first = self.firsts[slot] as usize;
        let next = &self.rungs[first..first + NEAR + 1];
        if next[NEAR] <= score {
            return self.search(slot, score);
        }
        2 * first + next[..NEAR].iter().map(|&rung| passed(rung, score)).sum::<usize>()
    }

    #[cold]
    fn search(&self, slot: usize, score: S) -> usize {
        let [first, end] = [slot, slot + 1].map(|slot| self.firsts[slot] as usize);
        let below = first + self.rungs[first..end].partition_point(|&rung| rung < score);
        2 * below + passed(self.rungs[below], score)
    }

    /// Adds each score to its cell.
    pub fn count(&self, scores: &[S], cells: &mut [u64]) {
        let mut slots = [0; 256];
        for scores in scores.chunks(slots.len()) {
            find_slots(self.scale, scores, &mut slots);
            scores
                .iter()
                .zip(&slots)
                .for_each(|(&score, &slot)| cells[self.cell_in(slot as usize, score)] += 1);
        }
    }

    /// The same, but the first cell is left as it is. A good model has most scores there.
    pub fn count_from_lowest(&self, scores: &[S], cells: &mut [u64]) {
        let (lowest, mut kept) = (self.rungs[0], [S::default(); 256]);
        for scores in scores.chunks(255) {
            let mut count = 0u8;
            for &score in scores {
                kept[usize::from(count)] = score;
                count += u8::from(score >= lowest);
            }
            self.count(&kept[..usize::from(count)], cells);
        }
    }
}

/// Tells how much of the weight of some hits outranks a score.
pub struct HitsAbove {
    ladder: Ladder<f64>,
    doubled: Vec<f64>,
}

impl HitsAbove {
    /// From the hits' distinct scores, falling, and their weight down to each.
    pub fn new(scores: &[f64], weights: &[f64]) -> Self {
        let (mut doubled, mut above) = (vec![0.0], 0.0);
        for &weight in weights {
            doubled.extend([above + weight, weight + weight]);
            above = weight;
        }
        doubled.reverse();
        Self { ladder: Ladder::new(scores.iter().rev().copied().collect()), doubled }
    }

    /// Twice the weight above the score, and once the weight that ties with it.
    #[inline]
    pub fn doubled(&self, score: f64) -> f64 {
        self.doubled[self.ladder.cell(score)]
    }
}
