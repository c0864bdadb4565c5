//! The diagonal and the margins of the confusion matrix, found without the matrix.
//!
//! Each margin adds its weights in the order of the samples, as scikit-learn does. Its report prints such
//! sums to the last digit, and a margin that was put together from hits and misses could round otherwise.

use super::samples::SampleWeights;
use super::{Classification, Data, Task};
use crate::base::error::Result;
use crate::base::parallel::Workers;

/// For each class, the number or the weight of its true positives, its truths and its predictions.
#[derive(Debug, Clone, PartialEq)]
pub struct Margins {
    pub tp: Vec<f64>,
    pub truths: Vec<f64>,
    pub predictions: Vec<f64>,
}

/// Each sample's classes, as the rows of a sparse matrix. No row names a class twice.
#[derive(Clone, Copy)]
pub struct ClassLists<'a> {
    /// Where each sample's classes begin, and then where the last one's end.
    pub starts: &'a [usize],
    pub classes: &'a [u32],
}

impl<'a> ClassLists<'a> {
    fn rows(self) -> impl Iterator<Item = &'a [u32]> {
        self.starts.windows(2).map(move |bounds| &self.classes[bounds[0]..bounds[1]])
    }
}

impl Margins {
    pub(super) fn new(classes: usize) -> Self {
        Self { tp: vec![0.0; classes], truths: vec![0.0; classes], predictions: vec![0.0; classes] }
    }

    /// With `by_sample`, the margins are each sample's instead of each class's.
    pub fn of_lists(
        [truth, predicted]: [ClassLists; 2],
        classes: usize,
        weights: SampleWeights,
        by_sample: bool,
    ) -> Self {
        let mut margins = Self::new(if by_sample { truth.starts.len() - 1 } else { classes });
        // Holds, for each class, the latest sample that truly has it.
        let mut latest = vec![usize::MAX; classes];
        for (sample, (truth, predicted)) in truth.rows().zip(predicted.rows()).enumerate() {
            let weight = weights.of(sample);
            let place = |class: u32| if by_sample { sample } else { class as usize };
            for &class in truth {
                margins.truths[place(class)] += weight;
                latest[class as usize] = sample;
            }
            for &class in predicted {
                margins.predictions[place(class)] += weight;
                margins.tp[place(class)] += weight * f64::from(latest[class as usize] == sample);
            }
        }
        margins
    }

    pub(super) fn add(&mut self, truth: usize, predicted: usize, weight: f64) {
        self.tp[truth] += weight * f64::from(truth == predicted);
        self.truths[truth] += weight;
        self.predictions[predicted] += weight;
    }
}

impl Classification<'_> {
    /// Bins of a multi-label problem have no margins, and give zeros.
    pub fn margins(self, workers: Workers) -> Result<Margins> {
        let mut margins = Margins::new(self.classes);
        match self.data {
            Data::Exact(samples) if self.task() == Task::MultiLabel => {
                let classes = self.map_flags(samples, workers, |truth, predicted| {
                    let (mut tp, mut truths, mut predictions) = (0.0, 0.0, 0.0);
                    for (sample, (&truth, &predicted)) in truth.iter().zip(predicted).enumerate() {
                        let weight = samples.weights.of(sample);
                        tp += weight * f64::from(truth & predicted);
                        truths += weight * f64::from(truth);
                        predictions += weight * f64::from(predicted);
                    }
                    (tp, truths, predictions)
                })?;
                (margins.tp, margins.truths, margins.predictions) = classes.into_iter().collect();
            }
            _ => {
                self.for_each_pair(workers, |truth, predicted, weight| margins.add(truth, predicted, weight))?
            }
        }
        Ok(margins)
    }
}
