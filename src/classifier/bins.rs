//! One class's scores in a bounded number of bins, for streams too long to keep.
//!
//! Scores lie on one fixed scale, and a bin is a run of `2^shift` steps on it. The shift is the least at
//! which the occupied bins fit the limit. That depends only on the set of scores, and so does every bin:
//! batch size and merge order leave no trace.

use rustc_hash::FxHashMap;

use super::GRAIN;
use super::counts::Outcomes;
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::curves::sweep::Sweep;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Bin {
    /// The least and the greatest score in the bin.
    pub low: f64,
    pub high: f64,
    pub positives: f64,
    pub negatives: f64,
}

impl Bin {
    fn absorb(&mut self, other: &Self) {
        (self.low, self.high) = (self.low.min(other.low), self.high.max(other.high));
        self.positives += other.positives;
        self.negatives += other.negatives;
    }
}

/// Bins by rising score. All the samples of a bin are taken to have its lowest score, so the counts at that
/// confidence are the true ones.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Histogram {
    pub shift: u32,
    pub bins: Vec<Bin>,
}

impl Histogram {
    pub fn total(&self, count: impl Fn(&Bin) -> f64) -> f64 {
        self.bins.iter().fold(0.0, |total, bin| total + count(bin))
    }

    pub fn outcomes(&self, threshold: f64) -> Outcomes {
        let kept = |bin: &Bin| f64::from(bin.low >= threshold);
        Outcomes {
            tp: self.total(|bin| kept(bin) * bin.positives),
            fp: self.total(|bin| kept(bin) * bin.negatives),
            misses: self.total(|bin| (1.0 - kept(bin)) * bin.positives),
        }
    }

    pub fn sweep(&self) -> Sweep {
        let steps = self.bins.iter().rev().map(|bin| (bin.low, bin.positives, bin.negatives));
        Sweep::from_sorted(steps, self.total(|bin| bin.positives))
    }

    /// The most that the sweep's AUC can differ from the samples'. A positive and a negative in one bin count
    /// half, where in truth they count 0 or 1, unless all the bin's scores are equal.
    pub fn auc_error_bound(&self) -> f64 {
        let mixed = self.bins.iter().filter(|bin| bin.low < bin.high);
        let hidden_pairs: u128 = mixed.map(|bin| (bin.positives * bin.negatives) as u128).sum();
        hidden_pairs as f64 / (2.0 * (self.total(|bin| bin.positives) * self.total(|bin| bin.negatives)))
    }
}

#[derive(Clone, Copy)]
pub struct Binning {
    /// The most bins that a class may have. It is at least 3, which is what the largest shift can leave.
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

impl Binning {
    fn key(self, score: f64, shift: u32) -> (i64, bool) {
        (step(score) >> shift, score >= self.threshold)
    }

    /// `held`, with more samples. They are counted at its shift, since anything finer would be wasted.
    pub fn add(self, held: &Histogram, hits: &[u8], scores: &[f64], workers: Workers) -> Result<Histogram> {
        let threads = workers.sized(scores.len(), GRAIN.max(4 * self.limit)).threads();
        let share = scores.len().div_ceil(threads).max(1);
        let shares = workers.map(hits.chunks(share).zip(scores.chunks(share)), |(hits, scores)| {
            self.count_share(hits, scores, held.shift, workers)
        })?;
        Ok(self.merge(shares.iter().chain([held])))
    }

    pub fn merge<'a>(self, parts: impl IntoIterator<Item = &'a Histogram>) -> Histogram {
        let (shifts, bins): (Vec<u32>, Vec<&[Bin]>) =
            parts.into_iter().map(|part| (part.shift, &part.bins[..])).unzip();
        let (mut shift, mut bins) = (shifts.into_iter().max().unwrap_or(0), bins.concat());
        bins.sort_by(|a, b| a.low.total_cmp(&b.low));
        loop {
            bins.dedup_by(|bin, held| {
                let same = self.key(bin.low, shift) == self.key(held.low, shift);
                if same {
                    held.absorb(bin);
                }
                same
            });
            if bins.len() <= self.limit {
                bins.shrink_to_fit();
                return Histogram { shift, bins };
            }
            shift += 1;
        }
    }

    /// The bins are unsorted, and there may be up to `GRAIN` more of them than twice the limit.
    fn count_share(self, hits: &[u8], scores: &[f64], mut shift: u32, workers: Workers) -> Result<Histogram> {
        let mut bins: FxHashMap<(i64, bool), Bin> = FxHashMap::default();
        for (hits, scores) in hits.chunks(GRAIN).zip(scores.chunks(GRAIN)) {
            workers.check()?;
            if bins.len() > 2 * self.limit {
                let fitted = self.merge([&Histogram { shift, bins: bins.into_values().collect() }]);
                shift = fitted.shift;
                bins = fitted.bins.into_iter().map(|bin| (self.key(bin.low, shift), bin)).collect();
            }
            for (&hit, &score) in hits.iter().zip(scores) {
                // Adding zero turns -0 into 0, or the first to arrive would decide a bin's sign.
                let sample = Bin {
                    low: score + 0.0,
                    high: score + 0.0,
                    positives: f64::from(hit != 0),
                    negatives: f64::from(hit == 0),
                };
                bins.entry(self.key(score, shift)).and_modify(|bin| bin.absorb(&sample)).or_insert(sample);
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
