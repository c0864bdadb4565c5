//! Sweeps over predictions and over images, from the ledger alone.

use rustc_hash::FxHashMap;

use super::{GRAIN, RankedClass, Ranking};
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::curves::average_precision::{Hits, PrLine};
use crate::curves::sweep::Sweep;
use crate::ledger::Kind;

pub type Ties = (f64, u64, (u64, f64));

#[derive(Clone, Copy, Default)]
struct ImageSample {
    has_truth: bool,
    positive: bool,
    score: Option<f64>,
}

impl Ranking {
    /// Each class's predictions at one of the protocol's thresholds. Ignored predictions take no part.
    pub fn sweeps(&self, threshold: usize, workers: Workers) -> Result<Vec<Sweep>> {
        self.each_class(workers, |class, _| {
            let steps =
                self.verdicts(class, threshold).map(|(score, hit)| (score, f64::from(hit), f64::from(!hit)));
            Ok(Sweep::from_sorted(steps, class.positives(0) as f64))
        })
    }

    /// Each class's line at one of the protocol's thresholds. Unlike a sweep, it follows the order within ties.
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

    /// Images as samples, scored by their top prediction: a sweep and its number of negatives for each class,
    /// and lastly for any class.
    pub fn image_sweeps(&self, workers: Workers) -> Result<Vec<(Sweep, f64)>> {
        let mut sweeps = self
            .each_class(workers, |class, workers| self.image_sweep(std::slice::from_ref(class), workers))?;
        sweeps.push(self.image_sweep(&self.classes, workers)?);
        Ok(sweeps)
    }

    fn image_sweep(&self, classes: &[RankedClass], workers: Workers) -> Result<(Sweep, f64)> {
        let mut images: FxHashMap<u32, ImageSample> = FxHashMap::default();
        for class in classes {
            workers.check()?;
            for truth in &class.truths {
                let image = images.entry(truth.image).or_default();
                image.has_truth = true;
                image.positive |= truth.ignored & 1 == 0;
            }
            for entry in &class.entries {
                let score = &mut images.entry(entry.image).or_default().score;
                *score = Some(score.map_or(entry.score, |held| held.max(entry.score)));
            }
        }
        // An image whose truths are all ignored is neither positive nor negative.
        let counted = images.values().filter(|image| image.positive || !image.has_truth);
        let samples: Vec<_> = counted.filter_map(|image| Some((image.score?, image.positive))).collect();
        let positives = images.values().filter(|image| image.positive).count();
        let negatives = self.images() - images.values().filter(|image| image.has_truth).count();
        Ok((Sweep::from_samples(&samples, positives as f64, workers)?, negatives as f64))
    }

    /// For each class, at one threshold, the ties between hits and false alarms: how far they could move the
    /// sum of the hits' precisions, how many predictions stand in them, and the largest one's size and score.
    /// `above` are the hits and the counted predictions that rank before these, if there are any.
    pub fn ties(&self, threshold: usize, above: &[(u64, u64)], workers: Workers) -> Result<Vec<Ties>> {
        let sizes: Vec<usize> = self.classes.iter().map(|class| class.entries.len()).collect();
        workers.map_uneven(&sizes, GRAIN, |index, _| {
            let (mut spread, mut tied, mut largest) = (0.0, 0, (0, 0.0));
            let mut now = above.get(index).copied().unwrap_or_default();
            let (mut before, mut held) = (now, f64::NAN);
            // Nothing below the last matched's score can tie with a hit.
            let entries = &self.classes[index].entries;
            let last = entries.iter().rfind(|entry| matches!(entry.kind(), Kind::Matched(_)));
            let lowest = last.map_or(f64::INFINITY, |entry| entry.score);
            let verdicts = self.verdicts(&self.classes[index], threshold).take_while(|own| own.0 >= lowest);
            // A last step of NaN closes the last tie.
            for (score, hit) in verdicts.chain([(f64::NAN, false)]) {
                if score != held {
                    let (hits, size) = (now.0 - before.0, now.1 - before.1);
                    if hits > 0 && hits < size {
                        let middle = (hits + 1) as f64 / 2.0;
                        let (tp, early) = (before.0 as f64 + middle, before.1 as f64 + middle);
                        spread += hits as f64 * (tp / early - tp / (early + (size - hits) as f64));
                        tied += size;
                        largest = if size > largest.0 { (size, held) } else { largest };
                    }
                    (before, held) = (now, score);
                }
                now = (now.0 + u64::from(hit), now.1 + 1);
            }
            Ok((spread, tied, largest))
        })
    }
}
