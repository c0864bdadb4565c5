//! Sweeps of each class against the rest, from which the curves and the areas are read.

use std::borrow::Cow;
use std::ops::Range;

use super::decisions::top_scores;
use super::samples::SampleWeights;
use super::{Classification, Data, GRAIN};
use crate::base::error::Result;
use crate::base::order::by_falling_score;
use crate::base::parallel::Workers;
use crate::curves::sweep::Sweep;

/// Every sample of a classifier has a score, so a sweep ends with all negatives let in.
pub fn negatives(sweep: &Sweep) -> f64 {
    sweep.fp.last().copied().unwrap_or(0.0)
}

/// Pools rows of hits and scores, `size` samples in all, into one sweep. Samples of no weight leave no point.
fn sweep<'a>(
    rows: &mut dyn Iterator<Item = (Cow<'a, [u8]>, &'a [f64])>,
    size: usize,
    weights: SampleWeights,
    workers: Workers,
) -> Result<Sweep> {
    // A negative carries its weight negated, which keeps what is sorted at 16 bytes.
    let signed = |sample: usize, hit: u8| weights.of(sample) * if hit == 0 { -1.0 } else { 1.0 };
    let mut samples = Vec::with_capacity(size);
    for (hits, scores) in rows {
        samples.extend(
            (scores.iter().zip(&*hits).enumerate())
                .map(|(sample, (&score, &hit))| (score, signed(sample, hit)))
                .filter(|sample| sample.1 != 0.0),
        );
    }
    let sorted = by_falling_score(&[&samples], |sample| sample.0, |_| 0, workers)?;
    drop(samples);
    workers.check()?;
    let steps = sorted.into_iter().map(|(score, weight)| (score, weight.max(0.0), (-weight).max(0.0)));
    let mut sweep = Sweep::from_sorted(steps, 0.0);
    // Summed in any other order, weights could round differently and leave recall short of 1.
    sweep.positives = sweep.tp.last().copied().unwrap_or(0.0);
    Ok(sweep)
}

impl Classification<'_> {
    /// Sweeps each of `rows`, or with `pooled` all of them as one class. Only what `read` makes of a sweep is
    /// kept, since sweeps take three times the memory of the scores.
    pub fn map_sweeps<R: Send>(
        self,
        rows: Range<usize>,
        pooled: bool,
        workers: Workers,
        read: impl Fn(Sweep) -> R + Sync,
    ) -> Result<Vec<R>> {
        if pooled {
            return Ok(vec![read(self.sweep(rows, workers.sized(self.rows() * self.size(), GRAIN))?)]);
        }
        let size = |row: usize| match self.data {
            Data::Exact(_) => self.size(),
            Data::Binned(tally) => tally.histograms[row].bins.len(),
        };
        workers.map_uneven(&rows.clone().map(size).collect::<Vec<_>>(), GRAIN, |task, workers| {
            self.sweep(rows.start + task..rows.start + task + 1, workers).map(&read)
        })
    }

    /// Sweeps each sample's top score. It is a hit where its class is the true one.
    pub fn top_score_sweep(self, workers: Workers) -> Result<Sweep> {
        match self.data {
            Data::Exact(samples) => {
                let (predicted, tops) = top_scores(samples.scores);
                let truth = samples.truth.positions().unwrap_or_default();
                let hits =
                    truth.iter().zip(predicted).map(|(&truth, class)| u8::from(truth == class)).collect();
                sweep(&mut [(hits, &tops[..])].into_iter(), tops.len(), samples.weights, workers)
            }
            Data::Binned(tally) => Ok(tally.top.sweep()),
        }
    }

    fn sweep(self, rows: Range<usize>, workers: Workers) -> Result<Sweep> {
        match self.data {
            Data::Exact(samples) => {
                let size = rows.len() * self.size();
                let mut rows =
                    rows.map(|row| (samples.truth.hits(self.class_of(row)), samples.scores.row(row)));
                sweep(&mut rows, size, samples.weights, workers)
            }
            Data::Binned(tally) => Ok(tally.pooled(rows).sweep()),
        }
    }
}

#[cfg(test)]
pub fn unweighted(hits: &[u8], scores: &[f64]) -> Sweep {
    sweep(&mut [(hits.into(), scores)].into_iter(), 0, SampleWeights(None), Workers::new(Some(1), None))
        .unwrap()
}
