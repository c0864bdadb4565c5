//! The rates that follow from a square confusion matrix, stored a row for each true class.

use crate::curves::mean::sum;
use crate::curves::sweep::Point;

/// What a cell holds: a number of samples, or their weight.
pub trait Count: Copy {
    fn value(self) -> f64;
    fn total(cells: &[Self]) -> f64;
}

impl Count for i64 {
    fn value(self) -> f64 {
        self as f64
    }

    fn total(cells: &[Self]) -> f64 {
        cells.iter().fold(0, |total: i64, &cell| total.wrapping_add(cell)) as f64
    }
}

impl Count for f64 {
    fn value(self) -> f64 {
        self
    }

    fn total(cells: &[Self]) -> f64 {
        sum(cells)
    }
}

/// One class against the rest. 0/0 is NaN.
#[derive(Debug, Clone, Copy)]
pub struct ClassRates {
    pub point: Point,
    /// Every cell outside the class's row and column.
    pub tn: f64,
    pub accuracy: f64,
    pub fpr: f64,
}

pub struct ConfusionMatrix<'a, T> {
    cells: &'a [T],
    /// At least 1, so that an empty matrix can be cut into rows too.
    side: usize,
}

impl<'a, T: Count> ConfusionMatrix<'a, T> {
    pub fn new(cells: &'a [T]) -> Self {
        Self { cells, side: cells.len().isqrt().max(1) }
    }

    /// The diagonal's share of all cells.
    pub fn accuracy(&self) -> f64 {
        sum(&self.diagonal()) / T::total(self.cells)
    }

    pub fn per_class(&self) -> Vec<ClassRates> {
        let (total, truths, predictions) = (T::total(self.cells), self.truths(), self.predictions());
        let class = |(class, tp): (usize, f64)| {
            let (fp, misses) = (predictions[class] - tp, truths[class] - tp);
            let tn = total - tp - fp - misses;
            let point = Point::with_misses(tp, fp, misses);
            ClassRates { point, tn, accuracy: (tp + tn) / total, fpr: fp / (fp + tn) }
        };
        self.diagonal().into_iter().enumerate().map(class).collect()
    }

    /// Writes each cell's share of its row or, if not `by_truth`, of its column.
    pub fn shares(&self, by_truth: bool, out: &mut [f64]) {
        let totals = if by_truth { self.truths() } else { self.predictions() };
        for (row, (cells, shares)) in self.rows().zip(out.chunks_mut(self.side)).enumerate() {
            for (column, (cell, share)) in cells.iter().zip(shares).enumerate() {
                *share = cell.value() / totals[if by_truth { row } else { column }];
            }
        }
    }

    fn rows(&self) -> impl Iterator<Item = &[T]> {
        self.cells.chunks_exact(self.side).take(self.side)
    }

    fn diagonal(&self) -> Vec<f64> {
        self.rows().enumerate().map(|(class, row)| row[class].value()).collect()
    }

    fn truths(&self) -> Vec<f64> {
        self.rows().map(T::total).collect()
    }

    fn predictions(&self) -> Vec<f64> {
        let mut totals = vec![0.0; self.side];
        for row in self.rows() {
            totals.iter_mut().zip(row).for_each(|(total, cell)| *total += cell.value());
        }
        totals
    }
}
