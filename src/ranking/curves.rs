//! Each class's ties between hits and false alarms, its sweep, and the line that encloses its AP.

use super::Ranking;
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::curves::average_precision::{Hits, PrLine};
use crate::curves::sweep::Sweep;

const SPREAD_UNIT: f64 = 1.0 / (1u128 << 90) as f64;

/// The ties between one class's hits and its false alarms.
#[derive(Debug, Clone, Copy, Default)]
pub struct Ties {
    /// In units of [`SPREAD_UNIT`], so that any way of adding it up gives the same bits.
    pub(crate) spread: u128,
    /// How many predictions stand in them.
    pub predictions: u64,
    /// The size and the score of the first of the largest ties.
    pub largest: u64,
    pub score: f64,
}

impl Ties {
    /// How far their order could move the sum of the hits' precisions.
    pub fn spread(&self) -> f64 {
        self.spread as f64 * SPREAD_UNIT
    }

    /// Adds the `size` counted predictions of the next lower score, if only some of them are `hits`. `above`
    /// are the hits and the counted predictions that rank before them.
    #[inline]
    pub(super) fn add_tie(&mut self, above: (u64, u64), hits: u64, size: u64, score: f64) {
        if hits > 0 && hits < size {
            let middle = (hits + 1) as f64 / 2.0;
            let (tp, early) = (above.0 as f64 + middle, above.1 as f64 + middle);
            let spread = hits as f64 * (tp / early - tp / (early + (size - hits) as f64));
            self.add(Self {
                spread: (spread / SPREAD_UNIT) as u128,
                predictions: size,
                largest: size,
                score,
            });
        }
    }

    pub(super) fn add(&mut self, lower: Self) {
        self.spread += lower.spread;
        self.predictions += lower.predictions;
        if lower.largest > self.largest {
            (self.largest, self.score) = (lower.largest, lower.score);
        }
    }
}

impl Ranking {
    /// Each class's counts at every distinct score. As in counting, -0.0 becomes 0.0.
    pub fn sweeps(&self, threshold: usize, workers: Workers) -> Result<Vec<Sweep>> {
        self.each_class(workers, |class, _| {
            let step = |(score, hit): (f64, bool)| (score + 0.0, f64::from(hit), f64::from(!hit));
            Ok(Sweep::from_sorted(self.verdicts(class, threshold).map(step), class.positives(0) as f64))
        })
    }

    /// Each class's line at one of the protocol's thresholds. Unlike a sweep, it follows the order within
    /// ties.
    pub fn pr_lines(&self, threshold: usize, workers: Workers) -> Result<Vec<PrLine>> {
        self.each_class(workers, |class, _| {
            let (mut positions, mut counted) = (Vec::new(), 0);
            for (_, hit) in self.verdicts(class, threshold) {
                counted += 1;
                positions.extend(hit.then_some(counted));
            }
            let hits = Hits { positions: &positions, counted, positives: class.positives(0) };
            Ok(hits.line(self.protocol.integration))
        })
    }
}
