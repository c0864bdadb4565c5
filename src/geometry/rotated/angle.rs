//! The corners of a rectangle that is given by its centre, its sides and an angle.

use crate::geometry::Point;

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
    #[inline]
    pub fn corners(self, [x, y, width, height, angle]: [f64; 5]) -> [Point; 4] {
        let (sin, cos) = match self {
            Self::RadiansClockwise => angle.sin_cos(),
            Self::RadiansCounterclockwise => (-angle).sin_cos(),
            Self::DegreesClockwise => sin_cos_of_degrees(angle),
            Self::DegreesCounterclockwise => sin_cos_of_degrees(-angle),
        };
        let (u, v) = ([width / 2.0 * cos, width / 2.0 * sin], [-height / 2.0 * sin, height / 2.0 * cos]);
        let ([p, q], [r, s]) = ([u[0] + v[0], u[1] + v[1]], [u[0] - v[0], u[1] - v[1]]);
        [[x + p, y + q], [x + r, y + s], [x - p, y - q], [x - r, y - s]]
    }
}

/// Whole quarter turns are taken out first, so that they add no rounding.
#[inline]
fn sin_cos_of_degrees(degrees: f64) -> (f64, f64) {
    let degrees = if degrees.abs() < 360.0 { degrees } else { degrees % 360.0 };
    let quarters = (degrees / 90.0 + 0.5f64.copysign(degrees)) as i32;
    let (sin, cos) = (degrees - 90.0 * f64::from(quarters)).to_radians().sin_cos();
    [(sin, cos), (cos, -sin), (-sin, -cos), (-cos, sin)][(quarters & 3) as usize]
}
