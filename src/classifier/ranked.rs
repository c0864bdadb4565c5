//! One class's samples by falling score. They are handed over in pieces, so that no curve need be kept.

use super::bins::Histogram;
use super::keys::{CHUNK, ChunkPiles, Piles, Quantiles, Score, each_bucket, sort_falling};
use super::placing::count_hits;
use super::scores::{Row, in_width};
use crate::base::error::Result;
use crate::base::memory::{reserve, room};
use crate::base::parallel::Workers;
use crate::curves::sweep::Sweep;

/// This many steps stay in the first-level cache.
const PIECE: usize = 512;

/// The counts at or above a distinct score.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Step {
    pub score: f64,
    pub tp: f64,
    pub fp: f64,
}

#[derive(Clone, Copy)]
pub enum Ranked<'a> {
    /// `hits` is not zero for a positive. Where classes are pooled, `weights` repeats for each.
    Exact {
        scores: Row<'a>,
        hits: &'a [u8],
        weights: Option<&'a [f64]>,
    },
    Binned(&'a Histogram),
}

impl Ranked<'_> {
    /// Calls `visit` with the steps at every distinct score, a few at a time. Samples of no weight leave none.
    pub fn walk(self, workers: Workers, visit: &mut dyn FnMut(&[Step])) -> Result<()> {
        let mut stepper = Stepper { last: Step::default(), visit };
        match self {
            Self::Exact { scores, hits, weights: None } => in_width!(Row, scores, |scores| {
                in_order(scores, signed(scores, hits), workers, |samples| stepper.add(samples))
            }),
            Self::Exact { scores, hits, weights: Some(weights) } => in_width!(Row, scores, |scores| {
                in_order(scores, weighted(scores, hits, weights), workers, |samples| stepper.add(samples))
            }),
            Self::Binned(histogram) => {
                let Sweep { confidence, tp, fp, .. } = histogram.sweep();
                let step = |at: usize| Step { score: confidence[at], tp: tp[at], fp: fp[at] };
                (stepper.visit)(&Vec::from_iter((0..confidence.len()).map(step)));
                Ok(())
            }
        }
    }

    /// Calls `visit` with the score, the weight of hits and the weight of negatives of each sample or bin that
    /// has any, in no order.
    pub fn each_unordered(self, mut visit: impl FnMut(f64, f64, f64)) {
        match self {
            Self::Exact { scores, hits, weights } => {
                for ((sample, &hit), &weight) in
                    hits.iter().enumerate().zip(weights.unwrap_or(&[1.0]).iter().cycle())
                {
                    if weight > 0.0 {
                        visit(scores.get(sample), weight * f64::from(hit != 0), weight * f64::from(hit == 0));
                    }
                }
            }
            Self::Binned(histogram) => {
                histogram.bins.iter().for_each(|bin| visit(bin.low, bin.positives, bin.negatives))
            }
        }
    }

    /// No more samples or bins than this hold a hit.
    pub fn most_hits(self) -> usize {
        match self {
            Self::Exact { hits, .. } => count_hits(hits),
            Self::Binned(histogram) => histogram.bins.iter().filter(|bin| bin.positives > 0.0).count(),
        }
    }

    /// The weight of the hits and of the negatives. Weights are added in the order of the steps, since in any
    /// other they could round differently and leave recall short of 1.
    pub fn totals(self, workers: Workers) -> Result<(f64, f64)> {
        if let Self::Exact { hits, weights: None, .. } = self {
            let positives = count_hits(hits);
            return Ok((positives as f64, (hits.len() - positives) as f64));
        }
        let mut last = Step::default();
        self.walk(workers, &mut |steps| last = steps.last().copied().unwrap_or(last))?;
        Ok((last.tp, last.fp))
    }

    pub fn sweep(self, workers: Workers) -> Result<Sweep> {
        let (mut sweep, mut grown) = (Sweep::default(), Ok(()));
        self.walk(workers, &mut |steps| {
            let columns = [&mut sweep.confidence, &mut sweep.tp, &mut sweep.fp];
            grown = grown
                .clone()
                .and_then(|()| columns.into_iter().try_for_each(|column| reserve(column, steps.len())));
            if grown.is_ok() {
                sweep.confidence.extend(steps.iter().map(|step| step.score));
                sweep.tp.extend(steps.iter().map(|step| step.tp));
                sweep.fp.extend(steps.iter().map(|step| step.fp));
            }
        })?;
        grown?;
        [&mut sweep.confidence, &mut sweep.tp, &mut sweep.fp].into_iter().for_each(Vec::shrink_to_fit);
        sweep.positives = sweep.tp.last().copied().unwrap_or(0.0);
        Ok(sweep)
    }
}

/// Where each hit stands among all the samples, from 1. Equal scores keep their order.
pub fn hit_positions(scores: Row, hits: &[u8], workers: Workers) -> Result<Vec<u32>> {
    if u32::try_from(hits.len()).is_err() {
        crate::refuse!(Limit, "there are more than 2^32 scores, which is the limit");
    }
    let mut positions = vec![0; room::<u32>([count_hits(hits) + 1])?];
    let (mut found, mut position) = (0, 0);
    in_width!(Row, scores, |scores| in_order(scores, signed(scores, hits), workers, |samples| {
        for sample in samples {
            position += 1;
            positions[found] = position;
            found += usize::from(sample.weight > 0);
        }
    }))?;
    positions.truncate(found);
    Ok(positions)
}

/// A negative carries its weight negated, which keeps what is sorted small.
#[derive(Clone, Copy, Default)]
#[repr(C, packed)]
struct Sample<S: Copy, W: Copy> {
    score: S,
    weight: W,
}

/// Makes the samples that have weight, among some consecutive ones.
trait Source<S: Copy, W: Copy>: Fn(usize, usize) -> Vec<Sample<S, W>> + Sync {}
impl<S: Copy, W: Copy, F: Fn(usize, usize) -> Vec<Sample<S, W>> + Sync> Source<S, W> for F {}

fn signed<S: Score>(scores: &[S], hits: &[u8]) -> impl Source<S, i8> {
    |start: usize, end: usize| {
        let sample = |(&score, &hit): (&S, &u8)| Sample { score, weight: if hit == 0 { -1 } else { 1 } };
        scores[start..end].iter().zip(&hits[start..]).map(sample).collect()
    }
}

fn weighted<S: Score>(scores: &[S], hits: &[u8], weights: &[f64]) -> impl Source<S, f64> {
    |start: usize, end: usize| {
        let mut samples = Vec::with_capacity(end - start);
        while start + samples.len() < end {
            let at = start + samples.len();
            let given = scores[at..end].iter().zip(&hits[at..]).zip(&weights[at % weights.len()..]);
            samples.extend(given.map(|((&score, &hit), &weight)| Sample {
                score,
                weight: weight * if hit == 0 { -1.0 } else { 1.0 },
            }));
        }
        samples.retain(|sample| { sample.weight } != 0.0);
        samples
    }
}

/// Calls `visit` with runs of the samples, by falling score and then in their given order. No tie spans two.
fn in_order<S: Score, W: Copy + Default + Send + Sync>(
    scores: &[S],
    source: impl Source<S, W>,
    workers: Workers,
    mut visit: impl FnMut(&[Sample<S, W>]),
) -> Result<()> {
    let sorted = |mut samples: Vec<Sample<S, W>>| {
        sort_falling(&mut samples, |sample| sample.score)?;
        Ok(samples)
    };
    if scores.len() <= CHUNK {
        visit(&sorted(source(0, scores.len()))?);
        return Ok(());
    }
    let (workers, buckets) = (workers.sized(scores.len(), CHUNK), Quantiles::new(scores));
    let piles = ChunkPiles::new(scores.len(), workers, |start| {
        let samples = source(start, scores.len().min(start + CHUNK));
        Ok(Piles::new(&samples, &buckets.of(&samples, |sample| { sample.score }.key()), buckets.count))
    })?;
    each_bucket(buckets.count, workers, |bucket| sorted(piles.gathered(bucket)?), |samples| visit(&samples))
}

/// Adds up samples in order, and hands on a step at the end of each tie.
struct Stepper<'a> {
    last: Step,
    visit: &'a mut dyn FnMut(&[Step]),
}

impl Stepper<'_> {
    fn add<S: Score, W: Copy + Into<f64>>(&mut self, samples: &[Sample<S, W>]) {
        let Some(first) = samples.first() else { return };
        let mut steps = vec![Step::default(); PIECE.min(samples.len())];
        let mut step = Step { score: { first.score }.wide(), ..self.last };
        for piece in samples.chunks(PIECE) {
            let mut count = 0;
            for &Sample { score, weight } in piece {
                let (score, weight): (f64, f64) = (score.wide(), weight.into());
                steps[count] = step;
                count += usize::from(score != step.score);
                // A tie of the two zeros keeps the sign of its first.
                step.score = std::hint::select_unpredictable(score != step.score, score, step.score);
                (step.tp, step.fp) = (step.tp + weight.max(0.0), step.fp + (-weight).max(0.0));
            }
            (self.visit)(&steps[..count]);
        }
        (self.visit)(&[step]);
        self.last = step;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::classifier::keys::examples;
    use crate::classifier::{fast_auc, placing};

    #[test]
    fn agrees_with_a_plain_sort_whatever_the_scores_and_balance() {
        let workers = Workers::new(Some(3), None);
        for (hits, wide) in examples() {
            let narrow: Vec<f32> = wide.iter().map(|&score| score as f32).collect();
            let given: Vec<f64> = (0..hits.len()).map(|sample| (sample % 7) as f64 / 3.0).collect();
            for (scores, weights) in [
                (Row::Narrow(&narrow), None),
                (Row::Wide(&wide), None),
                (Row::Narrow(&narrow), Some(&given[..])),
            ] {
                let step = |at: usize| {
                    let (weight, hit) = (weights.map_or(1.0, |weights| weights[at]), f64::from(hits[at]));
                    (scores.get(at), weight * hit, weight * (1.0 - hit))
                };
                let mut steps: Vec<_> =
                    (0..hits.len()).map(step).filter(|step| step.1 + step.2 > 0.0).collect();
                steps.sort_by(|a, b| b.0.partial_cmp(&a.0).unwrap());
                let positives = steps.iter().map(|step| step.1).sum();
                let ranked = Ranked::Exact { scores, hits: &hits, weights };
                assert_eq!(ranked.sweep(workers), Ok(Sweep::from_sorted(steps.clone(), positives)));
                if weights.is_none() {
                    let positions = (1..).zip(&steps).filter(|(_, step)| step.1 > 0.0).map(|(at, _)| at);
                    assert_eq!(hit_positions(scores, &hits, workers), Ok(positions.collect()));
                    let area = ranked.swept_area(1.0, workers).unwrap();
                    in_width!(Row, scores, |scores| {
                        assert_eq!(placing::area(scores, &hits, workers), Ok(Some(area)));
                        assert_eq!(fast_auc::auc(&hits, scores, workers), Ok(area.auc));
                    });
                }
            }
        }
    }
}
