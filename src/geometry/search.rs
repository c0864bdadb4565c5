//! Finds the few truths that a prediction could match, without computing an IoU for the rest.

use std::ops::Range;

use multiversion::multiversion;

use super::{Arithmetic, Rect};

const LANES: usize = 32;

/// This share of a bound on the IoU leaves room for rounding. It does not for a prediction with a side that is
/// less than this share of its coordinate, or with less area than this.
pub const SOUND_SHARE: f64 = 0.99;
pub const LEAST_SOUND_SIDE: f64 = 1e-9;
pub const LEAST_SOUND_AREA: f64 = 1e-30;

/// The edges of some truths, as f32 columns. Rounding keeps order, so the test never loses a truth.
#[derive(Debug, Default)]
pub struct Search {
    edges: [Vec<f32>; 4],
}

impl Search {
    pub fn reset<'a>(&mut self, arithmetic: Arithmetic, truths: impl Iterator<Item = &'a Rect> + Clone) {
        for (side, edge) in self.edges.iter_mut().enumerate() {
            let pixel = if side < 2 { 0.0 } else { arithmetic.pixel() };
            edge.clear();
            edge.extend(truths.clone().map(|truth| (truth.corners[side] + pixel) as f32));
            edge.resize(edge.len() + LANES, 0.0);
        }
    }

    /// Visits, in order, at least every position in `range` whose IoU with `prediction` reaches `least`.
    #[inline]
    pub fn near(
        &self,
        arithmetic: Arithmetic,
        prediction: &Rect,
        least: f64,
        range: Range<usize>,
        mut visit: impl FnMut(usize),
    ) {
        let probe = probe(arithmetic, prediction, least);
        for start in range.clone().step_by(LANES) {
            let count = (range.end - start).min(LANES);
            let mut found = if count <= 4 {
                mask::<4>(&self.edges, start, probe)
            } else {
                wide_mask(&self.edges, start, probe)
            } & (u32::MAX >> (LANES - count));
            while found != 0 {
                visit(start + found.trailing_zeros() as usize);
                found &= found - 1;
            }
        }
    }
}

/// The union is no smaller than the prediction, so an IoU of t needs an overlap of at least t times its
/// width and t times its height: the truth must reach that far in from each edge.
#[inline]
fn probe(arithmetic: Arithmetic, prediction: &Rect, least: f64) -> [f32; 4] {
    if least <= 0.0 {
        return [f32::NEG_INFINITY, f32::NEG_INFINITY, f32::INFINITY, f32::INFINITY];
    }
    let [x1, y1, x2, y2] = prediction.corners;
    let (x2, y2) = (x2 + arithmetic.pixel(), y2 + arithmetic.pixel());
    let (width, height) = (x2 - x1, y2 - y1);
    let sound = (width > LEAST_SOUND_SIDE * x1.abs())
        & (height > LEAST_SOUND_SIDE * y1.abs())
        & (prediction.area > LEAST_SOUND_AREA);
    let share = if sound { SOUND_SHARE * least } else { 0.0 };
    [x1 + share * width, y1 + share * height, x2 - share * width, y2 - share * height].map(|edge| edge as f32)
}

#[inline(always)]
fn mask<const N: usize>(edges: &[Vec<f32>; 4], start: usize, probe: [f32; 4]) -> u32 {
    let column = |side: usize| &edges[side][start..start + N];
    let (x1, y1, x2, y2) = (column(0), column(1), column(2), column(3));
    let mut found = 0;
    for i in 0..N {
        let near = (x2[i] >= probe[0]) & (y2[i] >= probe[1]) & (x1[i] <= probe[2]) & (y1[i] <= probe[3]);
        found |= u32::from(near) << i;
    }
    found
}

#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn wide_mask(edges: &[Vec<f32>; 4], start: usize, probe: [f32; 4]) -> u32 {
    mask::<LANES>(edges, start, probe)
}
