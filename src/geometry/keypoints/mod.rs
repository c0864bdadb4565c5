//! Keypoints, and object keypoint similarity (OKS) in pycocotools' order of operations.

mod bound;
mod decimal;
mod layout;
mod yolo;

use bound::Target;
use decimal::Converted;
pub use decimal::{Decimal, EXPONENT_BITS, Keypoints};
use fearless_simd::{Level, Simd, dispatch};
pub use layout::{KeypointLayout, SIGMA_RANGE, coco_sigmas};
use yolo::YoloOks;

use super::boxes::larger;
use super::{Fault, Operand, Owner, Point, RawShape, Traits, scaled};
use crate::base::error::{Result, option};
use crate::refuse;

pub(super) const TRAITS: Traits = Traits {
    key: "keypoints",
    count_key: Some("num_keypoints"),
    expected: "a list of numbers",
    point_numbers: Some(3),
    takes_runs: false,
    is_region: false,
    scaled_measure: Some("OKS"),
};

/// A truth's unlabelled point is NaN.
pub type Keypoint = Point;

/// Up to here, a squared distance is finite.
const MAX_COORDINATE: f64 = 1e15;

/// Appends the points. Each has an x, a y and a visibility or score, which only an array may leave out.
pub fn parse(raw: RawShape, truth: bool, points: &mut Vec<Keypoint>) -> Fault<()> {
    let (numbers, width) = match raw {
        RawShape::Numbers(numbers) => (numbers, 3),
        RawShape::Points { numbers, width } => (numbers, width),
        RawShape::Lists(lists) => match lists.iter().find(|point| point.len() != 3) {
            Some(point) => {
                return Err(format!("a point has {} numbers; give x, y and visibility", point.len()));
            }
            None => (lists.numbers, 3),
        },
        RawShape::Outline(_) | RawShape::Turned(..) => {
            return Err("an outline holds no keypoints; check the geometry".into());
        }
        RawShape::Runs { .. } | RawShape::Text { .. } => {
            return Err("an RLE holds no points; give numbers".into());
        }
    };
    if !matches!(width, 2 | 3) || !numbers.len().is_multiple_of(width) {
        return Err(format!("there are {} numbers; give x, y and visibility for each point", numbers.len()));
    }
    let counts = |point: &[f64]| !truth || point.get(2).is_none_or(|&flag| flag > 0.0);
    let fits = |point: &[f64]| (point[0].abs() <= MAX_COORDINATE) & (point[1].abs() <= MAX_COORDINATE);
    // A pass that never stops early is vectorised, and nearly always spares the search.
    if !numbers.iter().fold(true, |all, number| all & (number.abs() <= MAX_COORDINATE))
        && let Some(index) = numbers.chunks_exact(width).position(|point| counts(point) && !fits(point))
    {
        let (number, place) = (index + 1, &numbers[index * width..][..2]);
        return Err(format!("point {number} is at {place:?}; give finite pixels, up to {MAX_COORDINATE:e}"));
    }
    let kept = |point: &[f64; 3]| if counts(point) { [point[0], point[1]] } else { [f64::NAN; 2] };
    match width {
        2 => points.extend_from_slice(numbers.as_chunks().0),
        _ if truth => points.extend(numbers.as_chunks().0.iter().map(kept)),
        _ => points.extend(numbers.as_chunks().0.iter().map(|&[x, y, _]| [x, y])),
    }
    Ok(())
}

/// `has_scale` is whether the object came with an area or a box.
pub(super) fn check(count: usize, truth: bool, has_scale: bool) -> Fault<()> {
    if truth && !has_scale {
        Err("there is no area and no box, and OKS needs the object's scale; give one".into())
    } else if !truth && count == 0 {
        Err("the keypoints are empty; give every point".into())
    } else {
        Ok(())
    }
}

pub(super) fn labelled(point: &Keypoint) -> bool {
    !point[0].is_nan()
}

/// A weighted sum of the labelled points, which changes if x and y, or two points, trade places.
pub(super) fn checksum(points: &[Keypoint], [x_weight, y_weight]: [f64; 2]) -> f64 {
    let weighted = |(index, [x, y]): (u32, &Keypoint)| {
        (x * x_weight + y * y_weight) * (1.0 + f64::from(index % 16) / 16.0)
    };
    (0..).zip(points).map(weighted).filter(|value| value.is_finite()).sum()
}

/// Compares the keypoints of one image, by pycocotools' rules or by YOLO's.
#[derive(Debug, Default)]
pub(super) struct KeypointScene {
    is_yolo: bool,
    oks: Oks,
    yolo: YoloOks,
    prediction: Converted,
    pixels: [Vec<Keypoint>; 2],
}

impl KeypointScene {
    /// `true_pairs` is whether the truth's points came with no visibility.
    pub(super) fn reset(&mut self, is_yolo: bool, sigmas: &[f64], true_pairs: bool) {
        self.is_yolo = is_yolo;
        self.prediction.reset();
        self.oks.reset(sigmas);
        if is_yolo {
            self.yolo.reset(sigmas, true_pairs);
        }
    }

    /// Refuses an object that has points, but not one for each sigma. There are no sigmas only if no truth
    /// has a point.
    pub(super) fn check(&self, count: usize, Owner { source, image, .. }: Owner) -> Result<()> {
        let sigmas = self.oks.variances.len();
        if count != 0 && sigmas != 0 && count != sigmas {
            refuse!(
                Sigmas at source,
                "{source}: an object of image {} has {count} keypoints, but the protocol has {sigmas} \
                 sigmas; give every object the same points, and a sigma for each with {}",
                image.quoted(),
                option("sigmas")
            );
        }
        Ok(())
    }

    /// The OKS of a truth and a prediction. One below `least` may be given as 0.
    #[inline]
    pub(super) fn similarity(
        &mut self,
        [truth, prediction]: [Keypoints; 2],
        objects: [&Operand; 2],
        least: f64,
    ) -> f64 {
        let truth = truth.floats();
        let points = [&truth, self.prediction.floats(prediction, objects[1].number)];
        if self.is_yolo {
            return self.yolo.similarity(points, objects, least);
        }
        let Operand { xywh, area, .. } = *objects[0];
        if objects.iter().all(|object| object.scale == [1.0; 2]) {
            return self.oks.similarity(points[0], points[1], xywh, area, least);
        }
        place(&mut self.pixels, points, objects);
        self.oks.similarity(&self.pixels[0], &self.pixels[1], xywh, area, least)
    }

    /// Visits each labelled point with its position, its distance in pixels and its term of the OKS.
    pub(super) fn each_point(
        &mut self,
        [truth, prediction]: [Keypoints; 2],
        objects: [&Operand; 2],
        mut visit: impl FnMut(usize, f64, f64),
    ) {
        let truth = truth.floats();
        let points = [&truth, self.prediction.floats(prediction, objects[1].number)];
        place(&mut self.pixels, points, objects);
        let offsets = self.pixels[0].iter().zip(&self.pixels[1]).map(|(a, b)| (b[0] - a[0], b[1] - a[1]));
        let mut yolo_terms = self.is_yolo.then(|| self.yolo.terms(points, objects));
        for (point, ((dx, dy), &variance)) in offsets.zip(&self.oks.variances).enumerate() {
            let term = (yolo_terms.as_mut().and_then(Iterator::next))
                .unwrap_or_else(|| (-exponent(dx, dy, variance, objects[0].area)).exp());
            if !term.is_nan() {
                visit(point, (dx * dx + dy * dy).sqrt(), term);
            }
        }
    }
}

fn place(pixels: &mut [Vec<Keypoint>; 2], points: [&[Keypoint]; 2], objects: [&Operand; 2]) {
    for ((pixels, points), object) in pixels.iter_mut().zip(points).zip(objects) {
        pixels.clear();
        pixels.extend(points.iter().map(|&point| scaled(point, object.scale)));
    }
}

/// A point's term of the OKS is exp(-exponent).
#[inline]
fn exponent(dx: f64, dy: f64, variance: f64, area: f64) -> f64 {
    (dx * dx + dy * dy) / variance / (area + f64::EPSILON) / 2.0
}

#[derive(Debug, Default)]
pub struct Oks {
    variances: Vec<f64>,
    /// The inverse of each variance, for the x and for the y.
    weights: Vec<Point>,
    terms: Vec<f64>,
}

impl Oks {
    pub fn reset(&mut self, sigmas: &[f64]) {
        self.variances.clear();
        self.variances.extend(sigmas.iter().map(|sigma| (sigma * 2.0) * (sigma * 2.0)));
        self.weights.clear();
        self.weights.extend(self.variances.iter().map(|variance| [1.0 / variance; 2]));
    }

    /// `xywh` and `area` are the truth's. If it has no labelled point, distances are to that box, tripled.
    /// The prediction has a point for each sigma. A similarity below `least` may be given as 0.
    pub fn similarity(
        &mut self,
        truth: &[Keypoint],
        prediction: &[Keypoint],
        xywh: [f64; 4],
        area: f64,
        least: f64,
    ) -> f64 {
        dispatch!(Level::new(), simd => self.similarity_with(simd, [truth, prediction], xywh, area, least))
    }

    #[inline(always)]
    fn similarity_with<S: Simd>(
        &mut self,
        simd: S,
        [truth, prediction]: [&[Keypoint]; 2],
        xywh: [f64; 4],
        area: f64,
        least: f64,
    ) -> f64 {
        let count = truth.iter().filter(|point| labelled(point)).count();
        let [left, top, width, height] = xywh;
        let corners @ [low, high] = [[left - width, top - height], [left + width * 2.0, top + height * 2.0]];
        let (target, count) = if count == 0 {
            (Target::Box(corners), prediction.len())
        } else {
            (Target::Points(truth), count)
        };
        if least > 0.0
            && bound::most(simd, target, prediction, &self.weights, count, area) < least * count as f64
        {
            return 0.0;
        }
        // The exponents have a pass of their own, so that their divisions are vectorised.
        let outside =
            |value: f64, axis: usize| larger(low[axis] - value, 0.0) + larger(value - high[axis], 0.0);
        let points = prediction.iter().zip(&self.variances);
        self.terms.clear();
        match target {
            Target::Box(_) => self.terms.extend(
                points.map(|(&[x, y], &variance)| exponent(outside(x, 0), outside(y, 1), variance, area)),
            ),
            Target::Points(truth) => {
                self.terms.extend(points.zip(truth).map(|((&[x, y], &variance), [true_x, true_y])| {
                    exponent(x - true_x, y - true_y, variance, area)
                }));
                let mut kept = 0;
                for (index, point) in (0..self.terms.len()).zip(truth) {
                    self.terms[kept] = self.terms[index];
                    kept += usize::from(labelled(point));
                }
                self.terms.truncate(kept);
            }
        }
        // Points inside a box would each pay for the library's exp(0).
        self.terms.iter_mut().for_each(|term| *term = if *term == 0.0 { 1.0 } else { (-*term).exp() });
        pairwise_sum(&self.terms) / self.terms.len() as f64
    }
}

/// Adds in NumPy's order: eight running sums, over halves of at most 128 values.
fn pairwise_sum(values: &[f64]) -> f64 {
    if values.len() > 128 {
        let (low, high) = values.split_at(values.len() / 16 * 8);
        return pairwise_sum(low) + pairwise_sum(high);
    }
    let (blocks, rest) = values.as_chunks::<8>();
    let [a, b, c, d, e, f, g, h] =
        blocks.iter().fold([0.0; 8], |sums, block| std::array::from_fn(|lane| sums[lane] + block[lane]));
    rest.iter().fold(((a + b) + (c + d)) + ((e + f) + (g + h)), |sum, value| sum + value)
}
