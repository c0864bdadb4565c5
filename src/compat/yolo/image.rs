//! One image's IoUs, hits and confusion. Matrices are `[truth, prediction]`, row after row.

use std::ops::{Add, Div, Mul, Sub};

use crate::base::error::Result;
use crate::base::order::falling;
use crate::base::parallel::Workers;
use crate::matching::{Candidate, MatrixMatcher, TruthStatus, YoloPairs};
use crate::protocol::{EqualIou, Rule};
use crate::refuse;

const CELLS_PER_TASK: usize = 1 << 18;

/// YOLO computes and compares in the float width of the boxes that it is given.
pub trait Width:
    Copy
    + Default
    + PartialOrd
    + Into<f64>
    + Send
    + Sync
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
{
    fn nearest(value: f64) -> Self;

    fn rounded(value: f64) -> f64 {
        Self::nearest(value).into()
    }
}

impl Width for f32 {
    fn nearest(value: f64) -> Self {
        value as f32
    }
}

impl Width for f64 {
    fn nearest(value: f64) -> Self {
        value
    }
}

/// Fills `out` with the IoU of each of `a` and each of `b`, which are corners.
pub fn iou_matrix<W: Width>(
    a: &[[W; 4]],
    b: &[[W; 4]],
    epsilon: f64,
    out: &mut [W],
    workers: Workers,
) -> Result<()> {
    if out.is_empty() {
        return Ok(());
    }
    let (epsilon, zero) = (W::nearest(epsilon), W::default());
    let larger = |a: W, b: W| if a > b { a } else { b };
    let smaller = |a: W, b: W| if a < b { a } else { b };
    let area = |[x1, y1, x2, y2]: [W; 4]| (x2 - x1) * (y2 - y1);
    let rows = CELLS_PER_TASK.div_ceil(b.len());
    let workers = workers.sized(out.len(), CELLS_PER_TASK);
    workers.map(a.chunks(rows).zip(out.chunks_mut(rows * b.len())), |(a, out)| {
        for (&one, row) in a.iter().zip(out.chunks_mut(b.len())) {
            for (&other, cell) in b.iter().zip(row) {
                let length =
                    |i: usize| larger(smaller(one[i + 2], other[i + 2]) - larger(one[i], other[i]), zero);
                let overlap = length(0) * length(1);
                *cell = overlap / (area(one) + area(other) - overlap + epsilon);
            }
        }
        Ok(())
    })?;
    Ok(())
}

/// An image's IoUs, and the labels along their two axes.
#[derive(Clone, Copy)]
pub struct ImageIous<'a, W> {
    pub iou: &'a [W],
    pub truths: &'a [f64],
    pub predictions: &'a [f64],
}

impl<W: Width> ImageIous<'_, W> {
    fn iou(self, truth: usize, prediction: usize) -> f64 {
        self.iou[truth * self.predictions.len() + prediction].into()
    }

    /// `[prediction, threshold]`: whether it matched a truth of its class. Predictions choose in input order.
    pub fn hits(
        self,
        thresholds: &[f64],
        rule: Rule,
        equal_iou: EqualIou,
        workers: Workers,
    ) -> Result<Vec<bool>> {
        let thresholds: Vec<f64> = thresholds.iter().copied().map(W::rounded).collect();
        let statuses = self.truths.iter().map(|_| TruthStatus::default());
        let mut matcher = MatrixMatcher::new(rule, equal_iou, &thresholds, statuses);
        let mut hits = vec![false; self.predictions.len() * thresholds.len()];
        for (p, label) in self.predictions.iter().enumerate() {
            workers.check_at(p)?;
            let iou = |(t, true_label)| if true_label == label { self.iou(t, p) } else { f64::NAN };
            matcher.offer(self.truths.iter().enumerate().map(iou), true, |threshold, _| {
                hits[p * thresholds.len() + threshold] = true;
            });
        }
        Ok(hits)
    }

    /// The cells of the confusion matrix that gain one, as `(predicted, true)`, with the background at
    /// `classes`. Free is Ultralytics' rule and Best is YOLOv5's. Both comparisons are strict.
    pub fn confusion(
        self,
        scores: &[W],
        confidence: f64,
        threshold: f64,
        classes: usize,
        rule: Rule,
        workers: Workers,
    ) -> Result<Vec<(usize, usize)>> {
        let mut kept: Vec<usize> =
            (0..scores.len()).filter(|&p| scores[p] > W::nearest(confidence)).collect();
        if rule == Rule::Free {
            kept.sort_by_key(|&p| falling(scores[p].into()));
        }
        let (mut pairs, mut candidates) = (YoloPairs::new(rule, self.truths.len()), Vec::new());
        for (place, &p) in kept.iter().enumerate() {
            workers.check_at(place)?;
            let all = (0..self.truths.len()).map(|t| Candidate { truth: t as u32, iou: self.iou(t, p) });
            candidates.clear();
            candidates.extend(all.filter(|candidate| candidate.iou > W::rounded(threshold)));
            pairs.offer(p as u32, &mut candidates);
        }

        let position = |label: f64| {
            if label.fract() != 0.0 || !(0.0..classes as f64).contains(&label) {
                refuse!(
                    Classes,
                    "a box has class {label}, but the matrix has {classes} classes, numbered from 0"
                );
            }
            Ok(label as usize)
        };
        let (mut cells, mut paired) = (Vec::new(), vec![false; scores.len()]);
        for (partner, &label) in pairs.partners().zip(self.truths) {
            let predicted = partner.map_or(Ok(classes), |p| {
                paired[p as usize] = true;
                position(self.predictions[p as usize])
            })?;
            cells.push((predicted, position(label)?));
        }
        if pairs.counts_false_alarms() {
            for p in kept.into_iter().filter(|&p| !paired[p]) {
                cells.push((position(self.predictions[p])?, classes));
            }
        }
        Ok(cells)
    }
}
