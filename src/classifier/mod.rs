//! Scores classifiers. Each class is taken against the rest, so one code path serves binary,
//! multi-class and multi-label problems.

pub mod areas;
pub mod bins;
pub mod columns;
pub mod counts;
pub mod pairs;
mod repeats;

use crate::base::error::Result;
use crate::base::order::by_falling_score;
use crate::base::parallel::Workers;
use crate::curves::sweep::Sweep;

/// The fewest samples that are worth a thread.
const GRAIN: usize = 1 << 15;

/// One per sample, or None where every sample counts once.
#[derive(Clone, Copy)]
pub struct Weights<'a>(pub Option<&'a [f64]>);

impl Weights<'_> {
    #[inline]
    fn of(self, sample: usize) -> f64 {
        self.0.map_or(1.0, |weights| weights[sample])
    }
}

/// One class's finite scores, and for each a byte that is not zero where the sample is of that class.
#[derive(Clone, Copy)]
pub struct Scored<'a> {
    pub hits: &'a [u8],
    pub scores: &'a [f64],
    pub weights: Weights<'a>,
}

impl Scored<'_> {
    /// Samples of zero weight leave no point.
    pub fn sweep(self, workers: Workers) -> Result<Sweep> {
        // A negative carries its weight negated, which keeps what is sorted at 16 bytes.
        let signed = |sample: usize, hit: u8| self.weights.of(sample) * if hit == 0 { -1.0 } else { 1.0 };
        let mut samples = Vec::with_capacity(self.scores.len());
        samples.extend(
            (self.scores.iter().zip(self.hits).enumerate())
                .map(|(sample, (&score, &hit))| (score, signed(sample, hit)))
                .filter(|sample| sample.1 != 0.0),
        );
        let sorted = by_falling_score(&[&samples], |sample| sample.0, |_| 0, workers)?;
        drop(samples);
        workers.check()?;
        let steps = sorted.into_iter().map(|(score, weight)| (score, weight.max(0.0), (-weight).max(0.0)));
        let mut sweep = Sweep::from_sorted(steps, 0.0);
        // Summed in any other order, weights could round differently and leave recall short of 1.
        sweep.positives = sweep.tp.last().copied().unwrap_or(0.0);
        Ok(sweep)
    }
}

/// Every sample of a classifier has a score, so the sweep ends with all negatives let in.
pub fn negatives(sweep: &Sweep) -> f64 {
    sweep.fp.last().copied().unwrap_or(0.0)
}

/// Sweeps each class, and keeps only what `read` makes of the sweep.
pub fn sweep_each<R: Send>(
    classes: &[Scored],
    workers: Workers,
    read: impl Fn(Sweep) -> R + Sync,
) -> Result<Vec<R>> {
    let sizes: Vec<usize> = classes.iter().map(|class| class.scores.len()).collect();
    workers.map_uneven(&sizes, GRAIN, |class, workers| classes[class].sweep(workers).map(&read))
}
