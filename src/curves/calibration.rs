//! Whether scores can be read as probabilities: of the predictions scored near 0.8, are 80% right?

use std::ops::RangeInclusive;

use crate::curves::sweep::Sweep;

/// Each column has one value per bin. Rates are NaN in an empty bin.
#[derive(Debug, Clone, PartialEq)]
pub struct Calibration {
    pub predictions: Vec<f64>,
    /// The mean score.
    pub confidence: Vec<f64>,
    pub precision: Vec<f64>,
    /// The expected calibration error: the gap between the two, averaged over predictions.
    pub ece: f64,
}

/// Probabilities that were computed in single precision can overshoot by a rounding error.
pub const PROBABILITIES: RangeInclusive<f64> = -1e-6..=1.0 + 1e-6;

/// A score that is not a probability, if the sweeps have any.
pub fn improbable_score(sweeps: &[&Sweep]) -> Option<f64> {
    sweeps
        .iter()
        .filter_map(|sweep| sweep.score_range())
        .flatten()
        .find(|score| !PROBABILITIES.contains(score))
}

/// Pools the sweeps' scores at or above `least` into equal bins of 0 to 1.
pub fn calibration(sweeps: &[&Sweep], bins: usize, least: f64) -> Calibration {
    let mut sums = Reliability::new(bins);
    sweeps.iter().for_each(|sweep| sums.add_sweep(sweep, least));
    sums.finish()
}

/// Each bin's sums so far.
pub struct Reliability {
    predictions: Vec<f64>,
    hits: Vec<f64>,
    scores: Vec<f64>,
}

impl Reliability {
    pub fn new(bins: usize) -> Self {
        Self { predictions: vec![0.0; bins], hits: vec![0.0; bins], scores: vec![0.0; bins] }
    }

    pub fn add(&mut self, bin: usize, predictions: f64, hits: f64, scores: f64) {
        self.predictions[bin] += predictions;
        self.hits[bin] += hits;
        self.scores[bin] += scores;
    }

    /// Adds the scores at or above `least`. A score on an edge belongs to the bin below it.
    pub fn add_sweep(&mut self, sweep: &Sweep, least: f64) {
        let bins = self.hits.len();
        let (mut bin, mut before) = (bins - 1, (0.0, 0.0));
        let kept = sweep.confidence.iter().take_while(|&&score| score >= least);
        for ((&score, &tp), &fp) in kept.zip(&sweep.tp).zip(&sweep.fp) {
            while bin > 0 && score <= bin as f64 / bins as f64 {
                bin -= 1;
            }
            let (right, wrong) = (tp - before.0, fp - before.1);
            self.add(bin, right + wrong, right, score * (right + wrong));
            before = (tp, fp);
        }
    }

    pub fn finish(self) -> Calibration {
        let Self { predictions, hits, scores } = self;
        let gaps: f64 = scores.iter().zip(&hits).map(|(scores, hits)| (scores - hits).abs()).sum();
        let means = |sums: &[f64]| sums.iter().zip(&predictions).map(|(sum, count)| sum / count).collect();
        Calibration {
            confidence: means(&scores),
            precision: means(&hits),
            ece: gaps / predictions.iter().sum::<f64>(),
            predictions,
        }
    }
}
