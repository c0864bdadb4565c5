//! Rotated boxes, which are held as four corners.

use super::{Fault, Operand, Point, RawShape, ShapeRules, Traits, scaled};

pub(super) const TRAITS: Traits = Traits {
    key: "poly",
    count_key: None,
    expected: "the x and y of four corners",
    point_numbers: Some(2),
    takes_runs: false,
    is_region: true,
    scaled_measure: None,
};

/// Up to here, an area is finite.
const MAX_COORDINATE: f64 = 1e15;

crate::named! {
    /// An angle's unit, and its direction on a screen whose y points down.
    #[derive(Debug, Clone, Copy, PartialEq)]
    pub enum Angle {
        RadiansClockwise = "radians-clockwise",
        RadiansCounterclockwise = "radians-counterclockwise",
        DegreesClockwise = "degrees-clockwise",
        DegreesCounterclockwise = "degrees-counterclockwise",
    }
}

impl Angle {
    /// The corners of a centre, width, height and angle, in order around the rectangle.
    pub fn corners(self, [x, y, width, height, angle]: [f64; 5]) -> [Point; 4] {
        let (sin, cos) = match self {
            Self::RadiansClockwise => angle,
            Self::RadiansCounterclockwise => -angle,
            Self::DegreesClockwise => angle.to_radians(),
            Self::DegreesCounterclockwise => -angle.to_radians(),
        }
        .sin_cos();
        let (u, v) = ([width / 2.0 * cos, width / 2.0 * sin], [-height / 2.0 * sin, height / 2.0 * cos]);
        [[1.0, 1.0], [1.0, -1.0], [-1.0, -1.0], [-1.0, 1.0]]
            .map(|[a, b]| [x + a * u[0] + b * v[0], y + a * u[1] + b * v[1]])
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Rotated<'a> {
    pub corners: &'a [Point; 4],
    /// The product of the sides, where the input gave those, and otherwise NaN.
    stated_area: f64,
}

/// Appends the corners, and returns the stated area or NaN.
pub(super) fn parse(raw: RawShape, points: &mut Vec<Point>) -> Fault<f64> {
    let (corners, area) = match raw {
        RawShape::Turned(numbers @ [_, _, width, height, _], angle) => {
            if width < 0.0 || height < 0.0 {
                return Err(format!("the rotated box {numbers:?} has a negative side; repair or remove it"));
            }
            (angle.corners(numbers), width * height)
        }
        RawShape::Numbers(numbers)
        | RawShape::Outline(numbers)
        | RawShape::Points { numbers, .. }
        | RawShape::Lists(super::Lists { numbers, .. }) => match numbers.as_chunks::<2>() {
            (&[a, b, c, d], []) => ([a, b, c, d], f64::NAN),
            _ => return Err(format!("there are {} numbers; give {}", numbers.len(), TRAITS.expected)),
        },
        RawShape::Runs { .. } | RawShape::Text { .. } => {
            return Err(format!("an RLE is no rotated box; give {}", TRAITS.expected));
        }
    };
    if !corners.as_flattened().iter().all(|value| value.abs() <= MAX_COORDINATE) {
        return Err(format!("the corners are {corners:?}; give finite numbers, up to {MAX_COORDINATE:e}"));
    }
    points.extend(corners);
    Ok(area)
}

impl<'a> Rotated<'a> {
    #[inline]
    pub(super) fn stored(points: &'a [Point], stated_area: f64) -> Self {
        Self { corners: points.first_chunk().unwrap_or(&[[0.0; 2]; 4]), stated_area }
    }

    pub(super) fn area(self, scale: [f64; 2]) -> f64 {
        let area = if self.stated_area.is_nan() { signed_area(self.corners).abs() } else { self.stated_area };
        area * scale[0] * scale[1]
    }

    /// It is the same whichever corner comes first.
    pub(super) fn checksum(self, [x_weight, y_weight]: [f64; 2]) -> f64 {
        self.corners.iter().map(|[x, y]| x * x_weight + y * y_weight).sum()
    }
}

/// Compares the rotated boxes of one image.
#[derive(Debug, Default)]
pub(super) struct RotatedScene {
    rules: ShapeRules,
}

impl RotatedScene {
    pub(super) fn reset(&mut self, rules: ShapeRules) {
        self.rules = rules;
    }

    pub(super) fn least_box_iou(&self, least: f64) -> f64 {
        if self.rules.probiou { 0.0 } else { least.min(f64::MIN_POSITIVE) }
    }

    pub(super) fn similarity(&self, boxes: [Rotated; 2], objects: [&Operand; 2], crowd: bool) -> f64 {
        let [truth, prediction] = [0, 1].map(|i| boxes[i].corners.map(|at| scaled(at, objects[i].scale)));
        let (true_area, predicted_area) = (signed_area(&truth).abs(), signed_area(&prediction));
        let mut shared = truth.to_vec();
        for (a, b) in (0..4).map(|i| (prediction[i], prediction[(i + 1) % 4])) {
            let side = |p: Point| cross(a, b, p) * predicted_area.signum();
            let mut kept = Vec::new();
            for (&p, &q) in shared.iter().zip(shared.iter().cycle().skip(1)) {
                kept.extend((side(p) >= 0.0).then_some(p));
                let share = side(p) / (side(p) - side(q));
                kept.extend((side(p) * side(q) < 0.0).then(|| [0, 1].map(|i| p[i] + share * (q[i] - p[i]))));
            }
            shared = kept;
        }
        let overlap = signed_area(&shared).abs();
        let union = predicted_area.abs() + if crowd { 0.0 } else { true_area - overlap };
        if overlap > 0.0 && predicted_area != 0.0 { overlap / union } else { 0.0 }
    }
}

fn cross(origin: Point, a: Point, b: Point) -> f64 {
    (a[0] - origin[0]) * (b[1] - origin[1]) - (a[1] - origin[1]) * (b[0] - origin[0])
}

fn signed_area(points: &[Point]) -> f64 {
    points.windows(2).map(|edge| cross(points[0], edge[0], edge[1])).sum::<f64>() / 2.0
}
