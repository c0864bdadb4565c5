//! Tells what kind of numbers a classifier gave: probabilities, softmax, percentages or logits.

use std::ops::Range;

use super::keys::Score;
use super::samples::Labels;
use super::scores::{Block, Row, Scores, in_width};
use super::{Classification, Data};
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::curves::calibration::PROBABILITIES;

/// This many samples are enough to tell logits from log-probabilities and percentages.
const FIRST: usize = 1000;

pub struct ScoreKind {
    pub low: f64,
    pub high: f64,
    /// Whether softmax would rank the scores differently, and so change AUC and AP.
    pub needs_softmax: bool,
    /// Whether a threshold of a half is a sound guess.
    pub suits_default_threshold: bool,
}

/// Whether scores with this least and greatest value are probabilities.
pub fn are_probabilities((low, high): (f64, f64)) -> bool {
    low >= *PROBABILITIES.start() && high <= *PROBABILITIES.end()
}

/// Whether each sample's scores sum to 1, allowing for a table that was rounded to two decimals or more.
pub fn sum_to_one(scores: Scores, workers: Workers) -> Result<bool> {
    // Scores that do not add up nearly always show it at once.
    let (first, of) =
        (FIRST.min(scores.size()), |samples| converted_sum_to_one(scores, samples, |score| score, workers));
    Ok(of(0..first)? && of(first..scores.size())?)
}

/// The same for some samples, after converting each score.
fn converted_sum_to_one(
    scores: Scores,
    samples: Range<usize>,
    convert: impl Fn(f64) -> f64 + Sync,
    workers: Workers,
) -> Result<bool> {
    // Among many classes, the small scores round to 0, and each can take half of the last digit with it.
    let rounding_explains = |sample: usize, gap: f64| {
        [100.0, 1000.0, 10_000.0].into_iter().any(|scale: f64| {
            let mut scaled = (0..scores.rows()).map(|row| convert(scores.get(row, sample)) * scale);
            gap <= scores.rows() as f64 / scale / 2.0
                && scaled.all(|score| (score - score.round()).abs() < 1e-3)
        })
    };
    let blocks = scores.map_blocks(samples, workers, |block: Block| {
        let mut sums = vec![0.0; block.samples.len()];
        block.each_row(|_, row| {
            in_width!(Row, row, |row| sums
                .iter_mut()
                .zip(row)
                .for_each(|(sum, score)| *sum += convert(score.wide())))
        })?;
        let mut gaps = block.samples.zip(sums.into_iter().map(|sum| (sum - 1.0).abs()));
        Ok(gaps.all(|(sample, gap)| gap <= 0.05 || (gap <= 0.5 && rounding_explains(sample, gap))))
    })?;
    Ok(!blocks.contains(&false))
}

fn are_logarithms_or_percentages(scores: Scores, workers: Workers) -> Result<bool> {
    let samples = 0..scores.size().min(FIRST);
    let logarithms =
        samples.clone().all(|sample| (0..scores.rows()).all(|row| scores.get(row, sample) <= 0.0));
    converted_sum_to_one(
        scores,
        samples,
        |score| if logarithms { score.exp() } else { score / 100.0 },
        workers,
    )
}

impl Classification<'_> {
    pub fn score_kind(self, workers: Workers) -> Result<ScoreKind> {
        let (low, high) = self.score_range();
        let probabilities = are_probabilities((low, high));
        let rank_as_probabilities = || match self.data {
            Data::Exact(samples) => are_logarithms_or_percentages(samples.scores, workers),
            // Bins keep no sample whole, so the range alone must tell log-probabilities and percentages.
            Data::Binned(_) => Ok(high <= 0.0 || (low >= 0.0 && high <= 100.0)),
        };
        // Two columns that do not add up, such as similarities, have no reason to cross at a half.
        let two_columns_add_up = || match self.data {
            _ if self.positive.is_none() || self.predicted().is_some() => Ok(false),
            Data::Exact(samples) => sum_to_one(samples.scores, workers),
            Data::Binned(tally) => Ok(tally.normalized),
        };
        Ok(ScoreKind {
            low,
            high,
            needs_softmax: self.has_top_score() && !probabilities && !rank_as_probabilities()?,
            suits_default_threshold: probabilities && (!self.has_top_score() || two_columns_add_up()?),
        })
    }

    /// Whether a matrix of truth stands for one class per sample. A one-hot matrix does, unless each class
    /// has a separate probability.
    pub fn is_one_hot_multi_class(self, workers: Workers) -> Result<bool> {
        let Data::Exact(samples) = self.data else { return Ok(false) };
        let is_one_hot = |labels: Labels| labels.positions().is_some();
        Ok(self.rows() > 0
            && is_one_hot(samples.truth)
            && samples.predicted.is_none_or(is_one_hot)
            && (!are_probabilities(self.score_range()) || sum_to_one(samples.scores, workers)?))
    }

    pub(super) fn score_range(self) -> (f64, f64) {
        match self.data {
            Data::Exact(samples) => samples.scores.range,
            Data::Binned(tally) => tally.score_range(),
        }
    }
}
