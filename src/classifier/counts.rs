//! Counts a classifier's decisions against the truth.

use super::Weights;

#[derive(Debug, Clone, PartialEq)]
pub struct Counts {
    /// `[tp, fp, fn]` of each class.
    pub classes: Vec<[f64; 3]>,
    /// Samples with nothing wrong.
    pub right: f64,
    pub total: f64,
}

impl Counts {
    fn new(classes: usize) -> Self {
        Self { classes: vec![[0.0; 3]; classes], right: 0.0, total: 0.0 }
    }

    /// For one class per sample, given as a position below `classes`.
    pub fn single_label(truth: &[u32], predicted: &[u32], classes: usize, weights: Weights) -> Self {
        let mut counts = Self::new(classes);
        for (sample, (&truth, &predicted)) in truth.iter().zip(predicted).enumerate() {
            let weight = weights.of(sample);
            counts.total += weight;
            if truth == predicted {
                counts.right += weight;
                counts.classes[truth as usize][0] += weight;
            } else {
                counts.classes[predicted as usize][1] += weight;
                counts.classes[truth as usize][2] += weight;
            }
        }
        counts
    }

    /// For flags indexed `[class][sample]`.
    pub fn multi_label(truth: &[&[u8]], predicted: &[&[u8]], weights: Weights) -> Self {
        let mut counts = Self::new(truth.len());
        let mut wrong = vec![false; truth.first().map_or(0, |flags| flags.len())];
        for ((truth, predicted), class) in truth.iter().zip(predicted).zip(&mut counts.classes) {
            for (sample, wrong) in wrong.iter_mut().enumerate() {
                let cell = match (truth[sample] != 0, predicted[sample] != 0) {
                    (true, true) => 0,
                    (false, true) => 1,
                    (true, false) => 2,
                    (false, false) => continue,
                };
                class[cell] += weights.of(sample);
                *wrong |= cell != 0;
            }
        }
        for (sample, wrong) in wrong.into_iter().enumerate() {
            counts.total += weights.of(sample);
            counts.right += if wrong { 0.0 } else { weights.of(sample) };
        }
        counts
    }
}

/// Adds to the matrix `[true, predicted]`, row after row.
pub fn confusion(truth: &[u32], predicted: &[u32], classes: usize, weights: Weights, cells: &mut [f64]) {
    for (sample, (&truth, &predicted)) in truth.iter().zip(predicted).enumerate() {
        cells[truth as usize * classes + predicted as usize] += weights.of(sample);
    }
}
