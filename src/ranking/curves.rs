//! Walks each class's hits and false alarms in rank order, for its sweep, its line and its ties.

use super::reduce::SweepStep;
use super::{RankedClass, Ranking};
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::curves::average_precision::{Hits, PrLine};
use crate::curves::sweep::Sweep;
use crate::ledger::EntryKind;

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
    /// Each class's predictions at one of the protocol's thresholds. Ignored predictions take no part.
    pub fn sweeps(&self, threshold: usize, workers: Workers) -> Result<Vec<Sweep>> {
        self.each_class(workers, |class, _| {
            Ok(Sweep::from_sorted(self.steps(class, threshold), class.positives(0) as f64))
        })
    }

    pub(super) fn steps<'a>(
        &'a self,
        class: &'a RankedClass,
        threshold: usize,
    ) -> impl Iterator<Item = SweepStep> {
        self.verdicts(class, threshold).map(|(score, hit)| (score, f64::from(hit), f64::from(!hit)))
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

    /// `above` are the hits and the counted predictions of the class that rank before this ranking's.
    pub(super) fn ties(&self, class: &RankedClass, threshold: usize, above: (u64, u64)) -> Ties {
        let (mut ties, mut before, mut now, mut tied_score) = (Ties::default(), above, above, f64::NAN);
        // Nothing below the last matched prediction can tie with a hit.
        let last = class.entries.iter().rfind(|entry| matches!(entry.kind(), EntryKind::Matched(_)));
        let lowest = last.map_or(f64::INFINITY, |entry| entry.score);
        let verdicts = self.verdicts(class, threshold).take_while(|&(score, _)| score >= lowest);
        // A last step of NaN closes the last tie.
        for (score, hit) in verdicts.chain([(f64::NAN, false)]) {
            if score != tied_score {
                ties.add_tie(before, now.0 - before.0, now.1 - before.1, tied_score);
                (before, tied_score) = (now, score);
            }
            now = (now.0 + u64::from(hit), now.1 + 1);
        }
        ties
    }
}
