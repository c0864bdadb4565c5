//! Tests a vector of predictions against each of an image's few truths at once. Most predictions are near
//! none, and then need no branch that the processor could guess wrong.

use fearless_simd::{Level, dispatch, f32x16, f64x8, prelude::*, u32x16};

use crate::geometry::{Arithmetic, LEAST_SOUND_AREA, LEAST_SOUND_SIDE, SOUND_SHARE};
use crate::join::{Object, Scene};
use crate::protocol::{CROWD, Protocol};

/// How many predictions are sifted at once.
pub const BLOCK: usize = 16;

/// A truth, rounded to f32. Rounding keeps order, so a test on it never loses the truth.
struct Target {
    edges: [f32; 4],
    /// The overlap is no larger than the prediction, and the union no smaller than the truth, so a smaller
    /// prediction than this cannot match. Any can match a crowd.
    least_area: f32,
    class: u32,
}

/// What [`Sieve::sift`] finds of each prediction.
#[derive(Default)]
pub struct Sifted {
    /// A bit for at least each truth of its class whose IoU with it reaches the least.
    pub near: [u32; BLOCK],
    /// As [`Protocol::outside`] gives them.
    pub outside: [u32; BLOCK],
}

pub struct Sieve<'a> {
    protocol: &'a Protocol,
    least: f64,
    level: Level,
    targets: Vec<Target>,
}

impl<'a> Sieve<'a> {
    /// `least` is the value that IoUs are compared with.
    pub fn new(protocol: &'a Protocol, least: f64) -> Self {
        Self { protocol, least, level: Level::new(), targets: Vec::with_capacity(u32::BITS as usize) }
    }

    /// Takes the truths of a scene, unless they are shapes or too many, and returns whether it did.
    pub fn reset(&mut self, scene: &Scene) -> bool {
        self.targets.clear();
        if scene.shapes.are_compared() || scene.truths.len() > u32::BITS as usize || self.least <= 0.0 {
            return false;
        }
        let (pixel, share) = (self.protocol.arithmetic.pixel(), SOUND_SHARE * self.least);
        self.targets.extend(scene.truths.iter().map(|&Object { rect, class, flags, .. }| {
            let [x1, y1, x2, y2] = rect.corners;
            let least_area =
                if flags & self.protocol.honoured & CROWD == 0 { share * rect.area } else { 0.0 };
            let edges = [x1, y1, x2 + pixel, y2 + pixel].map(|edge| edge as f32);
            Target { edges, least_area: least_area as f32, class }
        }));
        true
    }

    /// There are from 1 to [`BLOCK`] `predictions`.
    #[inline]
    pub fn sift(&self, predictions: &[Object], sifted: &mut Sifted) {
        dispatch!(self.level, simd => self.sift_with(simd, predictions, sifted));
    }

    #[inline(always)]
    fn sift_with<S: Simd>(&self, simd: S, predictions: &[Object], sifted: &mut Sifted) {
        let (mut columns, mut classes) = ([[0.0; BLOCK]; 6], [0; BLOCK]);
        for (lane, &Object { rect, area, class, .. }) in predictions.iter().take(BLOCK).enumerate() {
            let [x1, y1, x2, y2] = rect.corners;
            for (column, value) in columns.iter_mut().zip([x1, y1, x2, y2, rect.area, area]) {
                column[lane] = value;
            }
            classes[lane] = class;
        }
        let zero = u32x16::splat(simd, 0);

        let areas = [f64x8::from_slice(simd, &columns[5][..8]), f64x8::from_slice(simd, &columns[5][8..])];
        let mut outside = zero;
        for (bit, &[low, high]) in self.protocol.area_ranges.iter().enumerate() {
            let first = areas[0].simd_lt(low) | areas[0].simd_gt(high);
            let second = areas[1].simd_lt(low) | areas[1].simd_gt(high);
            outside = first.narrow(second).select(outside | 1 << bit, outside);
        }
        outside.store_slice(&mut sifted.outside);

        let mut near = zero;
        if !self.targets.is_empty() {
            let arithmetic = self.protocol.arithmetic;
            let first = probes(simd, arithmetic, &columns, 0, self.least);
            let second = probes(simd, arithmetic, &columns, 8, self.least);
            let mut probe = [f32x16::splat(simd, 0.0); 5];
            for (field, probe) in probe.iter_mut().enumerate() {
                *probe = first[field].narrow(second[field]);
            }
            let classes = u32x16::from_slice(simd, &classes);
            for (bit, &Target { edges: [x1, y1, x2, y2], least_area, class }) in
                self.targets.iter().enumerate()
            {
                let across = probe[0].simd_le(x2) & probe[2].simd_ge(x1);
                let down = probe[1].simd_le(y2) & probe[3].simd_ge(y1);
                let fits = probe[4].simd_ge(least_area) & classes.simd_eq(class);
                near = (across & down & fits).select(near | 1 << bit, near);
            }
        }
        near.store_slice(&mut sifted.near);
    }
}

/// For eight predictions from `first` on, the edges that [`crate::geometry::Search`] probes with, and the area.
#[inline(always)]
fn probes<S: Simd>(
    simd: S,
    arithmetic: Arithmetic,
    columns: &[[f64; BLOCK]; 6],
    first: usize,
    least: f64,
) -> [f64x8<S>; 5] {
    let column = |field: usize| f64x8::from_slice(simd, &columns[field][first..first + 8]);
    let (x1, y1, area) = (column(0), column(1), column(4));
    let (x2, y2) = (column(2) + arithmetic.pixel(), column(3) + arithmetic.pixel());
    let (width, height) = (x2 - x1, y2 - y1);
    let sound = width.simd_gt(x1.abs() * LEAST_SOUND_SIDE)
        & height.simd_gt(y1.abs() * LEAST_SOUND_SIDE)
        & area.simd_gt(LEAST_SOUND_AREA);
    let share = sound.select(f64x8::splat(simd, SOUND_SHARE * least), f64x8::splat(simd, 0.0));
    let area = sound.select(area, f64x8::splat(simd, f64::INFINITY));
    [x1 + share * width, y1 + share * height, x2 - share * width, y2 - share * height, area]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::vectors::levels;
    use crate::geometry::BoxFormat;

    #[test]
    fn no_truth_that_could_match_is_lost_and_most_others_are() {
        let mut state = 1u64;
        let mut below = |count: u64| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 33) % count
        };
        let arithmetics = [Arithmetic::Coco, Arithmetic::Voc, Arithmetic::Yolo, Arithmetic::EarlyYolo];
        let (mut matching, mut near) = (0, 0);
        for turn in 0..2_000 {
            let protocol = Protocol {
                arithmetic: arithmetics[turn % 4],
                area_ranges: vec![[0.0, 1e10], [0.0, 4.0], [4.0, 9.0]],
                ..Protocol::plain([1e-9, 0.25, 0.5, 0.75, 1.0][turn % 5])
            };
            // Boxes on a small grid have IoUs exactly on the thresholds. Some grids are as fine as rounding.
            let grids =
                [(0.0, 1.0), (-3.0, 0.1), (1e7, 1.0), (1e15, 0.1), (1.0, 1e-16), (0.0, 1e-20), (0.0, 1e14)];
            let (origin, unit) = grids[turn % 7];
            let mut object = |_| {
                let [x, y, width, height] = [0; 4].map(|_| below(5) as f64 * unit);
                let rect = protocol.arithmetic.rect(BoxFormat::Xywh, [origin + x, origin + y, width, height]);
                Object::new(rect, width * height, 0.0, below(2) as u32, CROWD * u8::from(below(8) == 0))
            };
            let mut scene = Scene::default();
            scene.truths.extend((0..turn % 33).map(&mut object));
            scene.predictions.extend((0..=turn % BLOCK).map(&mut object));
            let least = protocol.least_iou(protocol.iou_thresholds[0]);
            for level in levels() {
                let (mut sieve, mut sifted) =
                    (Sieve { level, ..Sieve::new(&protocol, least) }, Sifted::default());
                assert!(sieve.reset(&scene));
                sieve.sift(&scene.predictions, &mut sifted);
                for (lane, prediction) in scene.predictions.iter().enumerate() {
                    assert_eq!(sifted.outside[lane], u32::from(protocol.outside(prediction.area)));
                    for (bit, truth) in scene.truths.iter().enumerate() {
                        let iou = protocol.arithmetic.iou(&truth.rect, &prediction.rect, truth.flags != 0);
                        let (is_near, is_alike) =
                            (sifted.near[lane] >> bit & 1 == 1, truth.class == prediction.class);
                        assert!(
                            if is_near { is_alike } else { !(is_alike && iou >= least) },
                            "{truth:?} {prediction:?}"
                        );
                        if turn % 7 == 0 {
                            (matching, near) =
                                (matching + u32::from(is_alike && iou >= least), near + u32::from(is_near));
                        }
                    }
                }
            }
        }
        assert!(matching > 1_000 && near < 6 * matching, "{near} for {matching}");
    }
}
