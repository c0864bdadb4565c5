//! One image's IoUs, hits and confusion. Matrices are `[truth, prediction]`, row after row.

use std::ops::{Add, Div, Mul, Sub};

use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::matching::match_matrix;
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
pub struct Image<'a, W> {
    pub iou: &'a [W],
    pub truths: &'a [f64],
    pub predictions: &'a [f64],
}

impl<W: Width> Image<'_, W> {
    fn iou(self, truth: usize, prediction: usize) -> f64 {
        self.iou[truth * self.predictions.len() + prediction].into()
    }

    /// [`match_matrix`] for the listed predictions, which choose in that order.
    fn partners(
        self,
        order: &[usize],
        allowed: impl Fn(usize, usize) -> bool,
        thresholds: &[f64],
        (rule, equal_iou): (Rule, EqualIou),
        workers: Workers,
    ) -> Result<Vec<Option<usize>>> {
        // The matcher prefers the last row.
        let truth = |row: usize| if equal_iou == EqualIou::Last { row } else { self.truths.len() - 1 - row };
        let mut iou = Vec::with_capacity(self.truths.len() * order.len());
        for t in (0..self.truths.len()).map(truth) {
            iou.extend(order.iter().map(|&p| if allowed(t, p) { self.iou(t, p) } else { f64::NAN }));
        }
        let rows = match_matrix(&iou, &vec![0.0; order.len()], thresholds, rule, workers)?;
        Ok(rows.into_iter().map(|row| usize::try_from(row).ok().map(truth)).collect())
    }

    /// `[prediction, threshold]`: whether it matched a truth of its class. Predictions choose in input order.
    pub fn hits(self, thresholds: &[f64], rule: (Rule, EqualIou), workers: Workers) -> Result<Vec<bool>> {
        let thresholds: Vec<f64> = thresholds.iter().copied().map(W::rounded).collect();
        let lowest = thresholds.iter().copied().fold(f64::INFINITY, f64::min);
        let allowed = |t: usize, p: usize| self.truths[t] == self.predictions[p] && self.iou(t, p) >= lowest;
        let matches: Vec<usize> =
            (0..self.predictions.len()).filter(|&p| (0..self.truths.len()).any(|t| allowed(t, p))).collect();
        let partners = self.partners(&matches, allowed, &thresholds, rule, workers)?;
        let mut hits = vec![false; self.predictions.len() * thresholds.len()];
        for (cell, partner) in partners.iter().enumerate() {
            let (threshold, prediction) = (cell / matches.len(), matches[cell % matches.len()]);
            hits[prediction * thresholds.len() + threshold] = partner.is_some();
        }
        Ok(hits)
    }

    /// The cells of the confusion matrix that gain one, as `[predicted, true]`, with the background at
    /// `classes`. Free is Ultralytics' rule and Best is YOLOv5's. Both comparisons are strict.
    pub fn confusion(
        self,
        scores: &[W],
        (confidence, iou): (f64, f64),
        classes: usize,
        rule: Rule,
        workers: Workers,
    ) -> Result<Vec<[usize; 2]>> {
        let (least, free) = (W::rounded(iou).next_up(), rule == Rule::Free);
        let closest = |p: usize| (0..self.truths.len()).map(|t| self.iou(t, p)).fold(0.0, f64::max);
        let mut kept: Vec<(f64, usize)> = (0..scores.len())
            .filter(|&p| scores[p] > W::nearest(confidence))
            .map(|p| (if free { scores[p].into() } else { closest(p) }, p))
            .collect();
        // In YOLOv5 a truth keeps its closest nominee, and of equally close ones the last.
        if !free {
            kept.reverse();
        }
        kept.sort_by_key(|&(priority, _)| crate::base::order::falling(priority));
        let order: Vec<usize> = kept.into_iter().map(|(_, p)| p).collect();
        let equal_iou = if free { EqualIou::First } else { EqualIou::Last };
        let partners = self.partners(&order, |_, _| true, &[least], (rule, equal_iou), workers)?;

        let position = |label: f64| {
            if label.fract() != 0.0 || !(0.0..classes as f64).contains(&label) {
                refuse!(
                    Argument,
                    "a box has class {label}, but the matrix has {classes} classes, numbered from 0"
                );
            }
            Ok(label as usize)
        };
        let mut found = vec![classes; self.truths.len()];
        let mut cells = Vec::new();
        // YOLOv5 loses the false alarms of an image that has no pair at all.
        let false_alarms = free || partners.iter().any(Option::is_some);
        for (&prediction, partner) in order.iter().zip(partners) {
            match partner {
                Some(truth) => found[truth] = position(self.predictions[prediction])?,
                None if false_alarms => cells.push([position(self.predictions[prediction])?, classes]),
                None => {}
            }
        }
        for (predicted, &label) in found.into_iter().zip(self.truths) {
            cells.push([predicted, position(label)?]);
        }
        Ok(cells)
    }
}
