//! One class's scores in a bounded number of bins, for streams too long to keep.
//!
//! Scores lie on one fixed scale, and a bin is a run of `2^shift` steps on it. The shift is the least at
//! which the occupied bins fit the limit. That depends only on the set of scores, and so does every bin:
//! batch size and merge order leave no trace.

use rustc_hash::FxHashMap;

use super::GRAIN;
use crate::base::error::Result;
use crate::base::parallel::Workers;

/// The lowest score, the highest, and the numbers of positives and of negatives.
pub type Bin = [f64; 4];

/// Bins by rising score.
#[derive(Debug, Clone, PartialEq)]
pub struct Histogram {
    pub shift: u32,
    pub bins: Vec<Bin>,
}

#[derive(Clone, Copy)]
pub struct Binning {
    /// At least 3, which is what the largest shift can leave.
    pub limit: usize,
    /// No bin spans it, so the counts there are exact.
    pub threshold: f64,
}

/// A float's bits give each power of two as many steps as the next, which suits logits and small
/// probabilities. From 0.5 to 1 the scale is mirrored, so that large probabilities are told apart as well.
fn step(score: f64) -> i64 {
    let bits = |value: f64| value.abs().to_bits() as i64;
    match score {
        ..0.0 => -bits(score),
        ..=0.5 => bits(score),
        ..1.0 => bits(0.5) + (bits(0.5) - bits(1.0 - score)),
        _ => bits(score).saturating_add(52 << 52),
    }
}

fn absorb(bin: &mut Bin, other: &Bin) {
    *bin = [bin[0].min(other[0]), bin[1].max(other[1]), bin[2] + other[2], bin[3] + other[3]];
}

impl Binning {
    fn key(self, score: f64, shift: u32) -> (i64, bool) {
        (step(score) >> shift, score >= self.threshold)
    }

    /// `shift` is that of the histogram which this one will join: anything finer would be wasted.
    pub fn count(self, hits: &[u8], scores: &[f64], shift: u32, workers: Workers) -> Result<Histogram> {
        let threads = workers.sized(scores.len(), GRAIN.max(4 * self.limit)).threads();
        let share = scores.len().div_ceil(threads).max(1);
        let shares = workers.map(hits.chunks(share).zip(scores.chunks(share)), |(hits, scores)| {
            self.count_share(hits, scores, shift, workers)
        })?;
        Ok(self.merge(shares))
    }

    pub fn merge(self, parts: Vec<Histogram>) -> Histogram {
        let mut shift = parts.iter().map(|part| part.shift).max().unwrap_or(0);
        let mut bins: Vec<Bin> = parts.into_iter().flat_map(|part| part.bins).collect();
        bins.sort_by(|a, b| a[0].total_cmp(&b[0]));
        loop {
            bins.dedup_by(|bin, held| {
                let same = self.key(bin[0], shift) == self.key(held[0], shift);
                if same {
                    absorb(held, bin);
                }
                same
            });
            if bins.len() <= self.limit {
                return Histogram { shift, bins };
            }
            shift += 1;
        }
    }

    /// Unsorted, and with up to a grain more bins than twice the limit.
    fn count_share(self, hits: &[u8], scores: &[f64], mut shift: u32, workers: Workers) -> Result<Histogram> {
        let mut bins: FxHashMap<(i64, bool), Bin> = FxHashMap::default();
        for (hits, scores) in hits.chunks(GRAIN).zip(scores.chunks(GRAIN)) {
            workers.check()?;
            if bins.len() > 2 * self.limit {
                let fitted = self.merge(vec![Histogram { shift, bins: bins.into_values().collect() }]);
                shift = fitted.shift;
                bins = fitted.bins.into_iter().map(|bin| (self.key(bin[0], shift), bin)).collect();
            }
            for (&hit, &score) in hits.iter().zip(scores) {
                // Adding zero turns -0 into 0, or the first to arrive would decide a bin's sign.
                let sample = [score + 0.0, score + 0.0, f64::from(hit != 0), f64::from(hit == 0)];
                bins.entry(self.key(score, shift)).and_modify(|bin| absorb(bin, &sample)).or_insert(sample);
            }
        }
        Ok(Histogram { shift, bins: bins.into_values().collect() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_rise_with_the_score() {
        let near = |score: f64| [score.next_down(), score, score.next_up()];
        let scores = [-1e200, -1.0, 0.0, 0.5, 0.75, 1.0, 1e200].map(near);
        assert!(scores.as_flattened().windows(2).all(|pair| step(pair[0]) < step(pair[1])));
        assert_eq!(step(-0.0), step(0.0));
        assert!(step(1e200) < step(f64::MAX));
    }
}
