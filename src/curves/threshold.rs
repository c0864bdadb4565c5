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

/// What the choice of a point depends on.
#[derive(Debug, Clone, Copy)]
pub struct Merit {
    /// How far the point is from the target: 0 when it is met, and up to 1 for each condition missed.
    pub shortfall: f64,
    pub f_score: f64,
}

impl Merit {
    /// Whether it takes the place of a point at a higher confidence.
    pub fn beats(self, held: Self) -> bool {
        self.shortfall < held.shortfall - SLACK
            || (self.shortfall <= held.shortfall + SLACK && self.f_score > held.f_score + SLACK)
    }

    /// Whatever beats this merit beats both.
    pub fn or(self, other: Self) -> Self {
        let (near, far) = if self.shortfall <= other.shortfall { (self, other) } else { (other, self) };
        let is_beaten = far.shortfall > near.shortfall + 3.0 * SLACK;
        if is_beaten { near } else { Self { f_score: near.f_score.max(far.f_score), ..near } }
    }
}

impl Target {
    pub fn merit(&self, precision: f64, recall: f64, fp: f64, f_score: f64) -> Merit {
        let gap = |gap: f64| {
            if gap.is_nan() {
                1.0
            } else if gap > SLACK {
                gap
            } else {
                0.0
            }
        };
        let shortfall = self.min_precision.map_or(0.0, |least| gap(least - precision))
            + self.min_recall.map_or(0.0, |least| gap(least - recall))
            + self
                .max_fp
                .map_or(0.0, |most| if fp > most * (1.0 + SLACK) { gap((fp - most) / fp) } else { 0.0 });
        Merit { shortfall, f_score }
    }
}

/// The point with the best F-score among those that meet the target, or else among those closest to it,
/// and whether it meets the target. Of equal points, the highest confidence wins. None for an empty curve.
pub fn best(curve: &Curve, target: Target) -> Option<(usize, bool)> {
    let merit =
        |i: usize| (i, target.merit(curve.precision[i], curve.recall[i], curve.fp[i], curve.f_score[i]));
    let better = |held: (usize, Merit), next: (usize, Merit)| if next.1.beats(held.1) { next } else { held };
    (0..curve.confidence.len())
        .map(merit)
        .reduce(better)
        .map(|(index, merit)| (index, merit.shortfall == 0.0))
}
