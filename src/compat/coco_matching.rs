//! The free rule on one cell's IoU matrix, which the caller has computed and may have edited.

use super::coco_cells::Cell;
use crate::base::order::falling;
use crate::geometry::Arithmetic;
use crate::matching::{Candidate, MatrixMatcher, TruthStatus};
use crate::protocol::{EqualIou, Rule};

/// An integer that rises as the score falls. NaN comes last, as in NumPy's sort.
pub fn rank_key(score: f64) -> u64 {
    if score.is_nan() { u64::MAX } else { falling(score) }
}

/// The length of Python's `items[:cap]`, so a negative cap counts from the end.
pub fn within_cap(count: usize, cap: i64) -> usize {
    let size = usize::try_from(cap.unsigned_abs()).unwrap_or(usize::MAX);
    if cap < 0 { count.saturating_sub(size) } else { count.min(size) }
}

/// The positions of the scores within the cap, by falling score and then in the order given.
pub fn best(scores: &[f64], cap: i64) -> Vec<usize> {
    let mut order: Vec<usize> = (0..scores.len()).collect();
    order.sort_by_key(|&position| rank_key(scores[position]));
    order.truncate(within_cap(scores.len(), cap));
    order
}

/// What decides the matches of a cell, besides the cell itself.
pub struct Matrix<'a> {
    /// In any order.
    pub thresholds: &'a [f64],
    /// `[prediction, truth]`.
    pub ious: &'a [f64],
    pub crowds: &'a [bool],
    /// Whether each prediction uses up its truth. In pycocotools, one whose id is not positive does not.
    pub uses_up: &'a [bool],
}

impl Matrix<'_> {
    /// Adds the pairs of the cell's first area range. The cell has truths.
    pub fn pair(&self, cell: &mut Cell) {
        // No IoU is less than NaN, so every one passes such a threshold.
        let least =
            |&given: &f64| if given.is_nan() { f64::NEG_INFINITY } else { Arithmetic::Coco.threshold(given) };
        let thresholds: Vec<_> = self.thresholds.iter().map(least).collect();
        let status = |(truth, &reusable)| TruthStatus { ignored: u8::from(cell.ignores(truth, 0)), reusable };
        let statuses: Vec<_> = self.crowds.iter().enumerate().map(status).collect();
        // What a NaN does depends on which truths are free, and that differs between thresholds.
        let has_nan = self.ious.iter().any(|iou| iou.is_nan());
        let together = if has_nan { 1 } else { thresholds.len().max(1) };
        for (first, thresholds) in (0..).step_by(together).zip(thresholds.chunks(together)) {
            let mut matcher =
                MatrixMatcher::new(Rule::Free, EqualIou::Last, thresholds, statuses.iter().copied());
            let mut free = vec![true; statuses.len()];
            for ((prediction, row), &uses_up) in (0..).zip(self.ious.chunks(statuses.len())).zip(self.uses_up)
            {
                let numbers = has_nan.then(|| without_nan(row, &statuses, &free));
                matcher.offer(
                    numbers.as_deref().unwrap_or(row).iter().copied(),
                    uses_up,
                    |threshold, truth| {
                        free[truth] = !uses_up || statuses[truth].reusable;
                        cell.pair(
                            prediction,
                            Candidate { truth: truth as u32, iou: row[truth] },
                            0,
                            first + threshold,
                        );
                    },
                );
            }
        }
    }
}

/// A row of numbers on which the matcher chooses as pycocotools does on `row`.
///
/// pycocotools walks the free truths, and moves to each whose IoU is not less than the best so far. It
/// therefore moves to a NaN, and from there to the next truth whatever its IoU. So the best truth after the
/// last NaN wins at any threshold, or the NaN's own if none follows.
fn without_nan(row: &[f64], statuses: &[TruthStatus], free: &[bool]) -> Vec<f64> {
    let mut numbers = row.to_vec();
    for ignored in [0, 1] {
        let open: Vec<_> =
            (0..row.len()).filter(|&truth| free[truth] && statuses[truth].ignored == ignored).collect();
        if let Some(last) = open.iter().rposition(|&truth| row[truth].is_nan()) {
            let after = open[last + 1..].iter().rev().min_by_key(|&&truth| falling(row[truth]));
            open.iter().for_each(|&truth| numbers[truth] = f64::NAN);
            numbers[*after.unwrap_or(&open[last])] = f64::INFINITY;
        }
    }
    numbers
}
