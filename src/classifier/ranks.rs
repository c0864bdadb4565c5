//! Top-k accuracy. Classes rank by falling score, and of two with one score the first ranks higher, so the
//! class at rank 0 is the one that the top score decides for.

use super::counts::DecisionCounts;
use super::rows::ScoreRows;
use super::{Classification, Data, Task};
use crate::base::error::Result;
use crate::base::parallel::Workers;

/// Whether each sample's true class is among the `k` highest, by scikit-learn's rules instead.
///
/// Of two classes with one score, the last ranks higher. A single column is the second class's, which leads
/// above 0.5 if all the scores could be probabilities, and otherwise above 0.
pub fn sklearn_top_k<T: Copy + Default + PartialOrd + From<f32> + Sync>(
    truth: &[u32],
    scores: ScoreRows<T>,
    k: usize,
    workers: Workers,
) -> Result<Vec<bool>> {
    if scores.columns == 1 {
        let probable = scores.values.iter().all(|score| (T::from(0.0)..=T::from(1.0)).contains(score));
        let threshold = T::from(if probable { 0.5 } else { 0.0 });
        let hit = |(&truth, &score): (&u32, &T)| k > 1 || u32::from(score > threshold) == truth;
        return Ok(truth.iter().zip(scores.values).map(hit).collect());
    }
    scores.map(1, workers, |sample, row, hit| {
        let truth = truth[sample];
        let true_score = row[truth as usize];
        let above =
            |(&score, class): (&T, u32)| (score > true_score) | ((score == true_score) & (class > truth));
        hit[0] = (row.iter().zip(0..).map(above).map(u32::from).sum::<u32>() as usize) < k;
    })
}

impl Classification<'_> {
    /// The share of the samples whose true class is among the `k` highest. NaN if that cannot be known.
    pub fn top_k_accuracy(self, k: usize, counts: &DecisionCounts, workers: Workers) -> Result<f64> {
        let ranked_by_score = self.task() == Task::MultiClass && self.rows() > 1;
        Ok(match self.data {
            _ if self.task() == Task::MultiLabel => f64::NAN,
            _ if k == 1 && !(ranked_by_score && self.predicted().is_some()) => counts.accuracy(),
            _ if self.rows() == 0 => f64::NAN,
            _ if k >= self.classes => 1.0,
            Data::Exact(samples) => {
                let ranks = &samples.leaders(workers)?.ranks;
                let within = ranks.iter().enumerate().filter(|&(_, &rank)| (rank as usize) < k);
                // Weights are added in the order of the total, so that the share never passes 1.
                within.fold(0.0, |sum, (sample, _)| sum + samples.weights.of(sample)) / counts.total
            }
            Data::Binned(tally) if tally.ranks.iter().sum::<u64>() != tally.size as u64 => f64::NAN,
            Data::Binned(tally) => tally.ranks.iter().take(k).sum::<u64>() as f64 / counts.total,
        })
    }
}
