//! Rotated boxes, which are held as four corners.

mod angle;
mod exact;
mod matrix;
mod probiou;
mod scene;

pub use angle::Angle;
pub use matrix::iou_matrix;
pub(super) use scene::RotatedScene;

use super::{Fault, Point, RawShape, Traits};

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

#[derive(Debug, Clone, Copy)]
pub struct Rotated<'a> {
    pub corners: &'a [Point; 4],
    /// The product of the sides, where the input gave those, and otherwise NaN.
    stated_area: f64,
}

/// Fails unless the corners can be scored. Any order will do, and so will a shape with no area.
#[inline]
pub fn check_corners(corners: [Point; 4]) -> Fault<[Point; 4]> {
    if corners.as_flattened().iter().all(|value| value.abs() <= MAX_COORDINATE) {
        return Ok(corners);
    }
    Err(format!("the corners are {corners:?}; give finite numbers, up to {MAX_COORDINATE:e}"))
}

/// The corners of a centre, width, height and angle, if those can be scored.
#[inline]
pub fn checked_corners_of(numbers @ [_, _, width, height, _]: [f64; 5], angle: Angle) -> Fault<[Point; 4]> {
    if width < 0.0 || height < 0.0 {
        return Err(format!("the rotated box {numbers:?} has a negative side; repair or remove it"));
    }
    check_corners(angle.corners(numbers))
        .map_err(|_| format!("the rotated box is {numbers:?}; give finite numbers, up to {MAX_COORDINATE:e}"))
}

/// Appends the corners, and returns the stated area or NaN.
pub(super) fn parse(raw: RawShape, points: &mut Vec<Point>) -> Fault<f64> {
    let (corners, area) = match raw {
        RawShape::Turned(numbers, angle) => (checked_corners_of(numbers, angle)?, numbers[2] * numbers[3]),
        RawShape::Numbers(numbers)
        | RawShape::Outline(numbers)
        | RawShape::Points { numbers, .. }
        | RawShape::Lists(super::Lists { numbers, .. }) => match numbers.as_chunks::<2>() {
            (&[a, b, c, d], []) => (check_corners([a, b, c, d])?, f64::NAN),
            _ => return Err(format!("there are {} numbers; give {}", numbers.len(), TRAITS.expected)),
        },
        RawShape::Runs { .. } | RawShape::Text { .. } => {
            return Err(format!("an RLE is no rotated box; give {}", TRAITS.expected));
        }
    };
    points.extend(corners);
    Ok(area)
}

impl<'a> Rotated<'a> {
    #[inline]
    pub(super) fn stored(points: &'a [Point], stated_area: f64) -> Self {
        Self { corners: points.first_chunk().unwrap_or(&[[0.0; 2]; 4]), stated_area }
    }

    pub(super) fn area(self, scale: [f64; 2]) -> f64 {
        let measured = || exact::signed_area(exact::uncrossed(*self.corners).unwrap_or(*self.corners)).abs();
        let area = if self.stated_area.is_nan() { measured() } else { self.stated_area };
        area * scale[0] * scale[1]
    }

    /// The sum is the same whichever corner comes first. The slant tells a box from its mirror image, which
    /// has the same centre and bounds.
    pub(super) fn checksum(self, weights: [f64; 2]) -> f64 {
        let corners = self.corners.map(|corner| super::scaled(corner, weights));
        let sums = [0, 1].map(|axis| corners.iter().map(|corner| corner[axis]).sum::<f64>());
        let slant = |corner| {
            let [x, y] = from_to(sums.map(|sum| sum / 4.0), corner);
            x * y / (x.abs() + y.abs()).max(f64::MIN_POSITIVE)
        };
        sums[0] + sums[1] + corners.into_iter().map(slant).sum::<f64>()
    }
}

#[inline]
fn from_to(from: Point, to: Point) -> Point {
    [to[0] - from[0], to[1] - from[1]]
}

#[inline]
fn cross(a: Point, b: Point) -> f64 {
    a[0] * b[1] - a[1] * b[0]
}
