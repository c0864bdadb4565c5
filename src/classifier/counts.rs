//! Counts a classifier's decisions against the truth, and derives precision, recall and F-scores.

use std::sync::Mutex;

use super::bins::Histogram;
use super::placing::count_hits;
use super::samples::{Labels, Samples};
use super::{Average, Classification, Data, Task};
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::curves::mean::{mean, sum, weighted_mean};
use crate::curves::sweep::Point;

/// One class's decisions against the rest.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Outcomes {
    pub tp: f64,
    pub fp: f64,
    pub misses: f64,
}

impl Outcomes {
    /// Of samples without weights, whose flags are 0 or 1.
    fn of(truth: &[u8], predicted: &[u8]) -> Self {
        let both = |(truth, predicted): (&[u8], &[u8])| {
            usize::from(truth.iter().zip(predicted).map(|(truth, predicted)| truth & predicted).sum::<u8>())
        };
        let tp: usize = truth.chunks(128).zip(predicted.chunks(128)).map(both).sum();
        Self {
            tp: tp as f64,
            fp: (count_hits(predicted) - tp) as f64,
            misses: (count_hits(truth) - tp) as f64,
        }
    }

    pub fn predictions(self) -> f64 {
        self.tp + self.fp
    }

    pub fn point(self) -> Point {
        Point::with_misses(self.tp, self.fp, self.misses)
    }

    /// The overlap of the class's truths and predictions, over their union. 0/0 is NaN.
    pub fn jaccard(self) -> f64 {
        self.tp / (self.tp + self.fp + self.misses)
    }
}

/// Where there are no decisions, `classes` and `right` are NaN.
#[derive(Debug, Clone, PartialEq)]
pub struct DecisionCounts {
    pub classes: Vec<Outcomes>,
    pub truths: Vec<f64>,
    /// The classes that a macro average covers. As in scikit-learn, those are the ones that are true or
    /// predicted somewhere, or all of them if the problem is multi-label.
    pub averaged: Vec<bool>,
    /// The number, or the weight, of the samples with nothing wrong.
    pub right: f64,
    pub total: f64,
    positive: Option<usize>,
}

impl DecisionCounts {
    pub fn accuracy(&self) -> f64 {
        self.right / self.total
    }

    pub fn true_negatives(&self, class: usize) -> f64 {
        // Weights can round to just under zero.
        (self.total - self.truths[class] - self.classes[class].fp).clamp(0.0, f64::INFINITY)
    }

    /// Without an `average`, the rates of the positive class if there is one, and otherwise macro rates.
    pub fn rates(&self, average: Option<Average>) -> Point {
        if let (None, Some(positive)) = (average, self.positive) {
            return self.classes[positive].point();
        }
        if average == Some(Average::Micro) || self.classes.iter().any(|class| class.tp.is_nan()) {
            return self.pooled();
        }
        let classes: Vec<usize> = (0..self.classes.len()).filter(|&class| self.averaged[class]).collect();
        let truths: Vec<f64> = classes.iter().map(|&class| self.truths[class]).collect();
        self.reduced(&classes, |mut rates| {
            // A class's 0/0 counts as 0, as in scikit-learn, or never predicting it would raise the mean.
            rates.iter_mut().filter(|rate| rate.is_nan()).for_each(|rate| *rate = 0.0);
            weighted_mean(&rates, (average == Some(Average::Weighted)).then_some(&truths))
        })
    }

    /// The point that the curves have at the threshold, found without a sweep. Over all classes, counts are
    /// sums, and rates are means over the classes that have truth.
    pub fn operating_point(&self) -> Point {
        if let Some(positive) = self.positive {
            return self.classes[positive].point();
        }
        let classes: Vec<usize> = (0..self.classes.len()).filter(|&class| self.truths[class] > 0.0).collect();
        self.reduced(&classes, mean)
    }

    /// All classes' counts added up, and the rates that follow from those.
    fn pooled(&self) -> Point {
        let total = |count: fn(&Outcomes) -> f64| sum(&self.classes.iter().map(count).collect::<Vec<_>>());
        Point::with_misses(total(|class| class.tp), total(|class| class.fp), total(|class| class.misses))
    }

    /// The pooled counts, with each rate reduced over `classes`.
    fn reduced(&self, classes: &[usize], reduce: impl Fn(Vec<f64>) -> f64) -> Point {
        let points: Vec<Point> = classes.iter().map(|&class| self.classes[class].point()).collect();
        let over = |rate: fn(&Point) -> f64| reduce(points.iter().map(rate).collect());
        Point {
            precision: over(|point| point.precision),
            recall: over(|point| point.recall),
            f_score: over(|point| point.f_score),
            ..self.pooled()
        }
    }
}

impl<'a> Classification<'a> {
    pub fn counts(self, workers: Workers) -> Result<DecisionCounts> {
        if !self.is_decided() {
            // Any threshold gives the numbers of truths.
            let unknown = Outcomes { tp: f64::NAN, fp: f64::NAN, misses: f64::NAN };
            let counts = Self { threshold: Some(0.0), ..self }.counts(workers)?;
            return Ok(DecisionCounts { classes: vec![unknown; self.classes], right: f64::NAN, ..counts });
        }
        let mut counts = DecisionCounts {
            classes: vec![Outcomes::default(); self.classes],
            truths: Vec::new(),
            averaged: vec![self.task() == Task::MultiLabel; self.classes],
            right: 0.0,
            total: 0.0,
            positive: self.positive,
        };
        match self.data {
            _ if self.task() != Task::MultiLabel => self.count_pairs(&mut counts, workers)?,
            Data::Exact(samples) => self.count_flags(samples, &mut counts, workers)?,
            Data::Binned(tally) => {
                let at_threshold = |histogram: &Histogram| histogram.outcomes(self.threshold.unwrap_or(0.0));
                counts.classes = tally.histograms.iter().map(at_threshold).collect();
                let known = self.threshold == Some(tally.binning.threshold);
                (counts.right, counts.total) =
                    (if known { tally.right as f64 } else { f64::NAN }, tally.size as f64);
            }
        }
        counts.truths = counts.classes.iter().map(|class| class.tp + class.misses).collect();
        Ok(counts)
    }

    /// Adds the decisions to a matrix `[true, predicted]`, row after row.
    pub fn confusion(self, cells: &mut [f64], workers: Workers) -> Result<()> {
        self.for_each_pair(workers, |truth, predicted, weight| {
            cells[truth * self.classes + predicted] += weight
        })
    }

    /// Calls `add` with a true class, a predicted class and a weight. Weighted samples come one at a time and
    /// in order, and others may come together. Multi-label has no such pairs.
    pub fn for_each_pair(self, workers: Workers, mut add: impl FnMut(usize, usize, f64)) -> Result<()> {
        let mut add_binary = |positive: usize, Outcomes { tp, fp, misses }| {
            let (other, tn) = (1 - positive, self.size() as f64 - tp - fp - misses);
            let cells = [
                (positive, positive, tp),
                (other, positive, fp),
                (positive, other, misses),
                (other, other, tn),
            ];
            cells.into_iter().filter(|cell| cell.2 > 0.0).for_each(|cell| add(cell.0, cell.1, cell.2));
        };
        match (self.data, self.threshold.zip(self.positive)) {
            (Data::Exact(Samples { truth: Labels::Flags(_), .. }), _) => {}
            (Data::Exact(samples @ Samples { truth: Labels::Positions(truth), .. }), _) => {
                let predicted = self.predicted_classes(samples, workers)?;
                for (sample, (&truth, &predicted)) in truth.iter().zip(&*predicted).enumerate() {
                    add(truth as usize, predicted as usize, samples.weights.of(sample));
                }
            }
            (Data::Exact(samples @ Samples { truth: Labels::Binary(truth), .. }), _) => {
                let predicted = self.predicted_second(samples, workers)?;
                let Some(weights) = samples.weights.0 else {
                    add_binary(1, Outcomes::of(truth, &predicted));
                    return Ok(());
                };
                for ((&truth, &predicted), &weight) in truth.iter().zip(&*predicted).zip(weights) {
                    add(truth.into(), predicted.into(), weight);
                }
            }
            (Data::Binned(tally), Some((threshold, positive))) => {
                add_binary(positive, tally.histograms[self.row_of(positive)].outcomes(threshold));
            }
            (Data::Binned(tally), None) => {
                for (cell, &count) in tally.cells.iter().enumerate().filter(|(_, count)| **count > 0) {
                    add(cell / self.classes, cell % self.classes, count as f64);
                }
            }
        }
        Ok(())
    }

    fn count_pairs(self, counts: &mut DecisionCounts, workers: Workers) -> Result<()> {
        let (classes, averaged) = (&mut counts.classes[..], &mut counts.averaged[..]);
        let (mut right, mut total) = (0.0, 0.0);
        self.for_each_pair(workers, |truth, predicted, weight| {
            total += weight;
            if truth == predicted {
                right += weight;
                classes[truth].tp += weight;
            } else {
                classes[predicted].fp += weight;
                classes[truth].misses += weight;
            }
            // To scikit-learn, a sample of no weight still brings its classes into the mean.
            if weight == 0.0 {
                (averaged[truth], averaged[predicted]) = (true, true);
            }
        })?;
        for (class, averaged) in classes.iter().zip(averaged) {
            *averaged |= *class != Outcomes::default();
        }
        (counts.right, counts.total) = (right, total);
        Ok(())
    }

    fn count_flags(self, samples: Samples<'a>, counts: &mut DecisionCounts, workers: Workers) -> Result<()> {
        let wrong = Mutex::new(vec![0; self.size()]);
        let wrong = || wrong.lock().expect("nothing under the lock can fail");
        counts.classes = self.map_flags(samples, workers, |truth, predicted| {
            wrong().iter_mut().zip(truth.iter().zip(predicted)).for_each(|(wrong, (a, b))| *wrong |= a ^ b);
            let Some(weights) = samples.weights.0 else { return Outcomes::of(truth, predicted) };
            let mut outcomes = Outcomes::default();
            for ((&truth, &predicted), weight) in truth.iter().zip(predicted).zip(weights) {
                // Multiplying by a flag spares a branch that the processor could not foresee.
                outcomes.tp += weight * f64::from(truth & predicted);
                outcomes.fp += weight * f64::from(predicted & !truth);
                outcomes.misses += weight * f64::from(truth & !predicted);
            }
            outcomes
        })?;
        for (sample, &wrong) in wrong().iter().enumerate() {
            counts.total += samples.weights.of(sample);
            counts.right += if wrong != 0 { 0.0 } else { samples.weights.of(sample) };
        }
        Ok(())
    }
}
