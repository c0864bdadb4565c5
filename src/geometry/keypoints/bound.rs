//! A bound on OKS, which rules out most pairs with no exponential, no division and no branch.

use fearless_simd::prelude::*;

use super::Keypoint;
use crate::geometry::Point;

/// A term, exp(-e), lies under a line of this slope until e is [`FAR`], and under [`FLOOR`] from there on.
/// Both leave far more room than rounding needs.
const SLOPE: f64 = 0.317;
const FAR: f64 = 3.0;
const FLOOR: f64 = 0.05;

/// What a prediction's distances are measured to.
#[derive(Clone, Copy)]
pub(super) enum Target<'a> {
    Points(&'a [Keypoint]),
    /// The least x and y, and the greatest.
    Box([Point; 2]),
}

/// The most that the terms of the `count` points that count can add up to.
#[inline(always)]
pub(super) fn most<S: Simd>(
    simd: S,
    target: Target,
    prediction: &[Keypoint],
    weights: &[Point],
    count: usize,
    area: f64,
) -> f64 {
    let (scale, length) = (0.5 / (area + f64::EPSILON), prediction.len().min(weights.len()));
    let (prediction, weights) = (prediction[..length].as_flattened(), weights[..length].as_flattened());
    FLOOR * count as f64 + SLOPE * nearness(simd, target, prediction, weights, scale)
}

/// At least the sum of how far each exponent lies under [`FAR`].
#[inline(always)]
fn nearness<S: Simd>(simd: S, target: Target, prediction: &[f64], weights: &[f64], scale: f64) -> f64 {
    let (lanes, zeros) = (S::f64s::LEN, S::f64s::splat(simd, 0.0));
    let mut sum = zeros;
    for (vector, (predicted, weights)) in
        prediction.chunks_exact(lanes).zip(weights.chunks_exact(lanes)).enumerate()
    {
        let predicted = S::f64s::from_slice(simd, predicted);
        let offsets = match target {
            Target::Points(truth) => match truth.as_flattened().get(vector * lanes..(vector + 1) * lanes) {
                Some(truth) => predicted - S::f64s::from_slice(simd, truth),
                None => zeros,
            },
            Target::Box([low, high]) => {
                let low = S::f64s::from_fn(simd, |lane| low[lane % 2]);
                let high = S::f64s::from_fn(simd, |lane| high[lane % 2]);
                (low - predicted).max(predicted - high).max(0.0)
            }
        };
        // Both lanes of a point get its exponent. An unlabelled point's is NaN, and adds nothing.
        let squares = offsets * offsets;
        let exponents = (squares + squares.slide_within_blocks::<1>(squares))
            * S::f64s::from_slice(simd, weights)
            * scale;
        sum += exponents.simd_lt(FAR).select(-exponents + FAR, zeros);
    }
    // The points that do not fill a vector are taken to be as near as can be.
    (sum.reduce_sum() + FAR * (prediction.len() % lanes) as f64) / 2.0
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;

    use super::super::Oks;
    use crate::base::vectors::levels;

    #[test]
    fn no_level_rules_out_a_pair_that_reaches_the_threshold() {
        let (mut oks, mut state, mut spared) = (Oks::default(), 1u64, 0);
        let mut random = || {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 33) as f64 / f64::from(1u32 << 31)
        };
        for turn in 0..1000 {
            let (count, reach, unlabelled) = (1 + turn % 19, 99.0 * random().powi(2), 1.2 * random());
            oks.reset(&Vec::from_iter((0..count).map(|_| 0.02 + random() / 10.0)));
            let prediction = Vec::from_iter((0..count).map(|_| [reach * random(), reach * random()]));
            let truth =
                Vec::from_iter((0..count).map(|_| [if random() < unlabelled { f64::NAN } else { 1.0 }; 2]));
            let (points, xywh) = ([&truth[..], &prediction], [9.0, 2.0, 3.0, 8.0]);
            let exact = oks.similarity(&truth, &prediction, xywh, 5000.0, 0.0);
            for level in levels() {
                let mut at =
                    |least| dispatch!(level, simd => oks.similarity_with(simd, points, xywh, 5000.0, least));
                assert_eq!(at(exact), exact, "{level:?} {points:?}");
                spared += usize::from(exact > 0.0 && at(0.5) == 0.0);
            }
        }
        assert!(spared > 100);
    }
}
