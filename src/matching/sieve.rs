//! Tests a vector of predictions against each of an image's few truths at once. Most predictions are near
//! none, and then need no branch that the processor could guess wrong.

use fearless_simd::{Level, dispatch, f32x16, f64x4, f64x8, prelude::*, u32x8, u32x16};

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
        let (first, second) = (Columns::of(simd, predictions, 0), Columns::of(simd, predictions, 8));
        let zero = u32x16::splat(simd, 0);

        let mut outside = zero;
        for (bit, &[low, high]) in self.protocol.area_ranges.iter().enumerate() {
            let beyond = (first.area.simd_lt(low) | first.area.simd_gt(high))
                .narrow(second.area.simd_lt(low) | second.area.simd_gt(high));
            outside = beyond.select(outside | 1 << bit, outside);
        }
        outside.store_slice(&mut sifted.outside);

        let mut near = zero;
        if !self.targets.is_empty() {
            let arithmetic = self.protocol.arithmetic;
            let classes = first.classes.combine(second.classes);
            let (first, second) =
                (first.probes(arithmetic, self.least), second.probes(arithmetic, self.least));
            let mut probe = [f32x16::splat(simd, 0.0); 5];
            for (field, probe) in probe.iter_mut().enumerate() {
                *probe = first[field].narrow(second[field]);
            }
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

/// Eight predictions, field by field.
struct Columns<S: Simd> {
    corners: [f64x8<S>; 4],
    /// That of the rectangle, and that which decides the area ranges.
    box_area: f64x8<S>,
    area: f64x8<S>,
    classes: u32x8<S>,
}

impl<S: Simd> Columns<S> {
    /// From `first` on. The last prediction stands in for any that are missing.
    #[inline(always)]
    fn of(simd: S, predictions: &[Object], first: usize) -> Self {
        let at = |lane: usize| &predictions[(first + lane).min(predictions.len() - 1)];
        // Shuffling whole rows is quicker than gathering each field.
        let [a, b, c, d, e, f, g, h] = [at(0), at(1), at(2), at(3), at(4), at(5), at(6), at(7)];
        let (early_x, early_y) = corners(simd, a, b).deinterleave(corners(simd, c, d));
        let (late_x, late_y) = corners(simd, e, f).deinterleave(corners(simd, g, h));
        let ((x1, x2), (y1, y2)) = (early_x.deinterleave(late_x), early_y.deinterleave(late_y));
        let (box_area, area) = areas(simd, [a, b, c, d]).deinterleave(areas(simd, [e, f, g, h]));
        let classes = [a.class, b.class, c.class, d.class, e.class, f.class, g.class, h.class];
        Self { corners: [x1, y1, x2, y2], box_area, area, classes: u32x8::load_array(simd, classes) }
    }

    /// The edges that [`crate::geometry::Search`] probes with, and the area.
    #[inline(always)]
    fn probes(&self, arithmetic: Arithmetic, least: f64) -> [f64x8<S>; 5] {
        let (simd, [x1, y1, x2, y2]) = (self.area.token(), self.corners);
        let (x2, y2) = (x2 + arithmetic.pixel(), y2 + arithmetic.pixel());
        let (width, height) = (x2 - x1, y2 - y1);
        let sound = width.simd_gt(x1.abs() * LEAST_SOUND_SIDE)
            & height.simd_gt(y1.abs() * LEAST_SOUND_SIDE)
            & self.box_area.simd_gt(LEAST_SOUND_AREA);
        let share = sound.select(f64x8::splat(simd, SOUND_SHARE * least), f64x8::splat(simd, 0.0));
        let area = sound.select(self.box_area, f64x8::splat(simd, f64::INFINITY));
        [x1 + share * width, y1 + share * height, x2 - share * width, y2 - share * height, area]
    }
}

#[inline(always)]
fn corners<S: Simd>(simd: S, a: &Object, b: &Object) -> f64x8<S> {
    f64x4::load_array_ref(simd, &a.rect.corners).combine(f64x4::load_array_ref(simd, &b.rect.corners))
}

#[inline(always)]
fn areas<S: Simd>(simd: S, [a, b, c, d]: [&Object; 4]) -> f64x8<S> {
    let areas = [a.rect.area, a.area, b.rect.area, b.area, c.rect.area, c.area, d.rect.area, d.area];
    f64x8::load_array(simd, areas)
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
