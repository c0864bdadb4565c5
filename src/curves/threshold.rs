//! Chooses a confidence on a curve.

use crate::curves::sweep::Curve;

/// What the chosen point must satisfy.
#[derive(Debug, Clone, Copy, Default)]
pub struct Target {
    pub min_precision: Option<f64>,
    pub min_recall: Option<f64>,
    pub max_fp: Option<f64>,
}

/// A mean of rates that equals its target, or another mean, on paper may miss it by a rounding error.
const SLACK: f64 = 1e-12;

impl Target {
    /// How far a point is from the target: 0 when it is met, and up to 1 for each condition missed.
    fn shortfall(&self, curve: &Curve, index: usize) -> f64 {
        let gap = |gap: f64| {
            if gap.is_nan() {
                1.0
            } else if gap > SLACK {
                gap
            } else {
                0.0
            }
        };
        let fp = curve.fp[index];
        self.min_precision.map_or(0.0, |least| gap(least - curve.precision[index]))
            + self.min_recall.map_or(0.0, |least| gap(least - curve.recall[index]))
            + self
                .max_fp
                .map_or(0.0, |most| if fp > most * (1.0 + SLACK) { gap((fp - most) / fp) } else { 0.0 })
    }
}

/// The point with the best F-score among those that meet the target, or else among those closest to it,
/// and whether it meets the target. Of equal points, the highest confidence wins. None for an empty curve.
pub fn best(curve: &Curve, target: Target) -> Option<(usize, bool)> {
    let mut best: Option<(usize, f64)> = None;
    for index in 0..curve.confidence.len() {
        let shortfall = target.shortfall(curve, index);
        let better = best.is_none_or(|(held, least)| {
            shortfall < least - SLACK
                || (shortfall <= least + SLACK && curve.f_score[index] > curve.f_score[held] + SLACK)
        });
        if better {
            best = Some((index, shortfall));
        }
    }
    best.map(|(index, shortfall)| (index, shortfall == 0.0))
}
