//! Tells what kind of numbers a classifier gave: probabilities, softmax, percentages or logits.

use super::samples::{ClassMatrix, Labels};
use super::{Classification, Data};
use crate::curves::calibration::PROBABILITIES;

/// The scores of this many samples are added up at a time. One block is enough to tell logits from
/// log-probabilities and percentages.
const BLOCK: usize = 1000;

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
pub fn sum_to_one(scores: ClassMatrix<f64>) -> bool {
    converted_sum_to_one(scores, scores.columns, |score| score)
}

/// The same for the first `samples` samples, after converting each score.
fn converted_sum_to_one(scores: ClassMatrix<f64>, samples: usize, convert: impl Fn(f64) -> f64) -> bool {
    // Among many classes, the small scores round to 0, and each can take half of the last digit with it.
    let rounding_explains = |sample: usize, gap: f64| {
        [100.0, 1000.0, 10_000.0].into_iter().any(|scale: f64| {
            let mut scaled = (0..scores.rows).map(|row| convert(scores.row(row)[sample]) * scale);
            gap <= scores.rows as f64 / scale / 2.0
                && scaled.all(|score| (score - score.round()).abs() < 1e-3)
        })
    };
    (0..samples).step_by(BLOCK).all(|start| {
        let mut sums = [0.0; BLOCK];
        for row in 0..scores.rows {
            sums.iter_mut().zip(&scores.row(row)[start..]).for_each(|(sum, &score)| *sum += convert(score));
        }
        let mut gaps = (start..samples).zip(sums.map(|sum| (sum - 1.0).abs()));
        gaps.all(|(sample, gap)| gap <= 0.05 || (gap <= 0.5 && rounding_explains(sample, gap)))
    })
}

/// The least and the greatest of finite scores.
fn range(scores: &[f64]) -> (f64, f64) {
    // Eight running extremes let the compiler use vector instructions.
    let (mut lows, mut highs) = ([f64::INFINITY; 8], [f64::NEG_INFINITY; 8]);
    let (chunks, rest) = scores.as_chunks::<8>();
    for chunk in chunks {
        lows = std::array::from_fn(|at| if chunk[at] < lows[at] { chunk[at] } else { lows[at] });
        highs = std::array::from_fn(|at| if chunk[at] > highs[at] { chunk[at] } else { highs[at] });
    }
    let (lows, highs) = (lows.iter().chain(rest).copied(), highs.iter().chain(rest).copied());
    (lows.fold(f64::INFINITY, f64::min), highs.fold(f64::NEG_INFINITY, f64::max))
}

fn are_logarithms_or_percentages(scores: ClassMatrix<f64>) -> bool {
    let samples = scores.columns.min(BLOCK);
    let logarithms = (0..scores.rows).all(|row| range(&scores.row(row)[..samples]).1 <= 0.0);
    converted_sum_to_one(scores, samples, |score| if logarithms { score.exp() } else { score / 100.0 })
}

impl Classification<'_> {
    pub fn score_kind(self) -> ScoreKind {
        let (low, high) = self.score_range();
        let probabilities = are_probabilities((low, high));
        let rank_as_probabilities = || match self.data {
            Data::Exact(samples) => are_logarithms_or_percentages(samples.scores),
            // Bins keep no sample whole, so the range alone must tell log-probabilities and percentages.
            Data::Binned(_) => high <= 0.0 || (low >= 0.0 && high <= 100.0),
        };
        // Two columns that do not add up, such as similarities, have no reason to cross at a half.
        let two_columns_add_up = || match self.data {
            _ if self.positive.is_none() || self.predicted().is_some() => false,
            Data::Exact(samples) => sum_to_one(samples.scores),
            Data::Binned(tally) => tally.normalized,
        };
        ScoreKind {
            low,
            high,
            needs_softmax: self.has_top_score() && !probabilities && !rank_as_probabilities(),
            suits_default_threshold: probabilities && (!self.has_top_score() || two_columns_add_up()),
        }
    }

    /// Whether a matrix of truth stands for one class per sample. A one-hot matrix does, unless each class
    /// has a separate probability.
    pub fn is_one_hot_multi_class(self) -> bool {
        let Data::Exact(samples) = self.data else { return false };
        let is_one_hot = |labels: Labels| labels.positions().is_some();
        self.rows() > 0
            && is_one_hot(samples.truth)
            && samples.predicted.is_none_or(is_one_hot)
            && (sum_to_one(samples.scores) || !are_probabilities(self.score_range()))
    }

    pub(super) fn score_range(self) -> (f64, f64) {
        match self.data {
            Data::Exact(samples) => range(samples.scores.values),
            Data::Binned(tally) => tally.score_range(),
        }
    }
}
