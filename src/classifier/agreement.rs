//! The figures that allow for chance: balanced accuracy, Matthews' correlation and Cohen's kappa.
//!
//! Time and memory grow with the samples and with the classes, never with the pairs of classes.

use rustc_hash::FxHashMap;

use super::Classification;
use super::margins::Margins;
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::curves::mean::{mean, sum};

crate::named! {
    /// What kappa charges for taking a class for another that is some places away.
    #[derive(Debug, Clone, Copy, PartialEq)]
    pub enum Penalty {
        Flat = "flat",
        Linear = "linear",
        Quadratic = "quadratic",
    }
}

impl Penalty {
    fn at(self, distance: usize) -> f64 {
        match self {
            Self::Flat => f64::from(distance > 0),
            Self::Linear => distance as f64,
            Self::Quadratic => distance as f64 * distance as f64,
        }
    }

    /// The sum of `later[i] * earlier[j] * self.at(i - j)` over all `j < i`. Nothing is subtracted, so it is
    /// exactly 0 if no such pair has weight.
    fn over_pairs(self, later: &[f64], earlier: &[f64]) -> f64 {
        // These are the earlier classes' weights times the powers 0, 1 and 2 of their distances.
        let (mut flat, mut linear, mut quadratic) = (0.0, 0.0, 0.0);
        let term = |(later, earlier): (&f64, &f64)| {
            let charged = match self {
                Self::Flat => flat,
                Self::Linear => linear,
                Self::Quadratic => quadratic,
            };
            flat += earlier;
            quadratic += 2.0 * linear + flat;
            linear += flat;
            later * charged
        };
        sum(&later.iter().zip(earlier).map(term).collect::<Vec<_>>())
    }
}

/// A true class, a predicted class, and the weight of the samples that have both.
type Cell = ((usize, usize), f64);

/// A confusion matrix of one class per sample, without its empty cells.
pub struct Agreement {
    cells: Vec<Cell>,
    pub margins: Margins,
}

impl Agreement {
    /// The mean recall of the classes that have truth. With `adjusted`, guessing scores 0.
    pub fn balanced_accuracy(&self, adjusted: bool) -> f64 {
        let Margins { tp, truths, .. } = &self.margins;
        let recall = mean(tp.iter().zip(truths).map(|(tp, truths)| tp / truths));
        let chance = 1.0 / truths.iter().filter(|&&truths| truths > 0.0).count() as f64;
        if adjusted { (recall - chance) / (1.0 - chance) } else { recall }
    }

    /// Gorodkin's form for any number of classes. NaN if either side has only one.
    pub fn matthews(&self) -> f64 {
        let Margins { tp, truths, predictions } = &self.margins;
        // The total is raised to the fourth power. Dividing by a power of two keeps that in range, exactly.
        let unit = f64::from_bits(sum(truths).to_bits() & f64::INFINITY.to_bits());
        let [tp, truths, predictions] = [tp, truths, predictions]
            .map(|counts| counts.iter().map(|count| count / unit).collect::<Vec<_>>());
        let dot = |a: &[f64], b: &[f64]| sum(&a.iter().zip(b).map(|(a, b)| a * b).collect::<Vec<_>>());
        // Each side uses its own total, so that a single class leaves exactly 0 however weights round.
        let variance = |counts: &[f64]| sum(counts) * sum(counts) - dot(counts, counts);
        let variances = variance(&predictions) * variance(&truths);
        let covariance = sum(&tp) * sum(&predictions) - dot(&truths, &predictions);
        if variances > 0.0 { covariance / variances.sqrt() } else { f64::NAN }
    }

    /// One less the penalty over the penalty that chance would bring. NaN if chance would bring none.
    pub fn kappa(&self, penalty: Penalty) -> f64 {
        let Margins { truths, predictions, .. } = &self.margins;
        let charge = |&((truth, predicted), weight): &Cell| weight * penalty.at(truth.abs_diff(predicted));
        let observed = sum(&self.cells.iter().map(charge).collect::<Vec<_>>());
        let pairs = penalty.over_pairs(truths, predictions) + penalty.over_pairs(predictions, truths);
        if pairs > 0.0 { 1.0 - observed / (pairs / sum(predictions)) } else { f64::NAN }
    }
}

impl Classification<'_> {
    /// Of the first `classes` classes. A sample that has another, on either side, is left out.
    pub fn agreement(self, classes: usize, workers: Workers) -> Result<Agreement> {
        let mut cells = self.cells(workers)?;
        cells.retain(|&((truth, predicted), _)| truth.max(predicted) < classes);
        let mut margins = Margins::new(classes);
        cells.iter().for_each(|&((truth, predicted), weight)| margins.add(truth, predicted, weight));
        Ok(Agreement { cells, margins })
    }

    /// The cells that have weight, row after row. Both ways of finding them add in the order of the samples.
    fn cells(self, workers: Workers) -> Result<Vec<Cell>> {
        let side = self.classes;
        if side <= self.size().isqrt() {
            let mut matrix = vec![0.0; side * side];
            self.confusion(&mut matrix, workers)?;
            let filled = matrix.into_iter().enumerate().filter(|&(_, weight)| weight > 0.0);
            return Ok(filled.map(|(at, weight)| ((at / side, at % side), weight)).collect());
        }
        let mut weights = FxHashMap::default();
        self.for_each_pair(workers, |truth, predicted, weight| {
            *weights.entry((truth, predicted)).or_insert(0.0) += weight;
        })?;
        let mut cells: Vec<Cell> = weights.into_iter().filter(|&(_, weight)| weight > 0.0).collect();
        cells.sort_unstable_by_key(|&(place, _)| place);
        Ok(cells)
    }
}
