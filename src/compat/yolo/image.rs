//! One image's IoUs, hits and confusion. Matrices are `[truth, prediction]`, row after row.

use std::ops::{Add, Div, Mul, Sub};

use multiversion::multiversion;

use crate::base::error::Result;
use crate::base::memory::room;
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
    // With a column for each edge, the loop along a row is vectorised.
    let mut edges = Vec::with_capacity(4 * b.len());
    (0..4).for_each(|side| edges.extend(b.iter().map(|corners| corners[side])));
    let fill = |(a, out): (&[[W; 4]], &mut [W])| {
        for (&one, row) in a.iter().zip(out.chunks_mut(b.len())) {
            iou_row(one, &edges, W::nearest(epsilon), row);
        }
        Ok(())
    };
    if out.len() <= CELLS_PER_TASK {
        return fill((a, out));
    }
    let rows = CELLS_PER_TASK.div_ceil(b.len());
    workers.sized(out.len(), CELLS_PER_TASK).map(a.chunks(rows).zip(out.chunks_mut(rows * b.len())), fill)?;
    Ok(())
}

#[multiversion(targets("x86_64+avx2"))]
fn iou_row<W: Width>(one: [W; 4], edges: &[W], epsilon: W, row: &mut [W]) {
    let larger = |a: W, b: W| if a > b { a } else { b };
    let smaller = |a: W, b: W| if a < b { a } else { b };
    let area = |[x1, y1, x2, y2]: [W; 4]| (x2 - x1) * (y2 - y1);
    let edge = |side: usize| &edges[side * row.len()..][..row.len()];
    let others = edge(0).iter().zip(edge(1)).zip(edge(2)).zip(edge(3));
    for ((((&x1, &y1), &x2), &y2), cell) in others.zip(row) {
        let width = larger(smaller(one[2], x2) - larger(one[0], x1), W::default());
        let overlap = width * larger(smaller(one[3], y2) - larger(one[1], y1), W::default());
        *cell = overlap / (area(one) + area([x1, y1, x2, y2]) - overlap + epsilon);
    }
}

/// An image's IoUs, and the labels along their two axes.
#[derive(Clone, Copy)]
pub struct ImageIous<'a, W> {
    pub iou: &'a [W],
    pub truths: &'a [f64],
    pub predictions: &'a [f64],
}

impl<W: Width> ImageIous<'_, W> {
    /// Every truth, with its IoU with the prediction.
    fn candidates(self, prediction: usize) -> impl Iterator<Item = Candidate> {
        let iou = move |truth: usize| self.iou[truth * self.predictions.len() + prediction].into();
        (0..self.truths.len()).map(move |truth| Candidate { truth: truth as u32, iou: iou(truth) })
    }

    /// Each prediction's highest IoU with a truth of any class. Most reach no threshold.
    fn best(self) -> Vec<W> {
        let mut best = vec![W::nearest(f64::NEG_INFINITY); self.predictions.len()];
        for row in self.iou.chunks(best.len().max(1)) {
            best.iter_mut().zip(row).for_each(|(best, &iou)| *best = if iou > *best { iou } else { *best });
        }
        best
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
        let mut hits = vec![false; room::<bool>([self.predictions.len(), thresholds.len()])?];
        let least = W::nearest(thresholds.iter().copied().fold(f64::INFINITY, f64::min));
        for (place, (p, _)) in self.best().iter().enumerate().filter(|(_, best)| **best >= least).enumerate()
        {
            workers.check_at(place)?;
            // Few truths reach the threshold, so that test comes first.
            let near = self.candidates(p).filter(|candidate| {
                candidate.iou >= least.into() && self.truths[candidate.truth as usize] == self.predictions[p]
            });
            matcher.offer_among(near, true, |threshold, _| {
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
        let (best, mut kept) = (self.best(), Vec::with_capacity(scores.len()));
        kept.extend((0..scores.len()).filter(|&p| scores[p] > W::nearest(confidence)));
        if rule == Rule::Free {
            kept.sort_by_key(|&p| falling(scores[p].into()));
        }
        let (mut pairs, mut candidates) = (YoloPairs::new(rule, self.truths.len()), Vec::new());
        for (place, &p) in kept.iter().filter(|&&p| best[p] > W::nearest(threshold)).enumerate() {
            workers.check_at(place)?;
            candidates.clear();
            candidates.extend(self.candidates(p).filter(|candidate| candidate.iou > W::rounded(threshold)));
            pairs.offer(p as u32, &mut candidates);
        }

        let position = |label: f64| {
            if label != f64::from(label as u32) || label >= classes as f64 {
                refuse!(
                    Classes,
                    "a box has class {label}, but the matrix has {classes} classes, numbered from 0"
                );
            }
            Ok(label as usize)
        };
        let mut cells = Vec::with_capacity(self.truths.len() + kept.len());
        let mut paired = vec![false; scores.len()];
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
