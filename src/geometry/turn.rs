//! Rotated boxes as they would be had their angles been read otherwise, for the diagnosis of a low score.

use std::ops::Range;

use super::{Geometry, Point, ShapeKind, Shapes};

/// Another reading of an angle.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Turn {
    /// What was taken for degrees is radians.
    pub radians: bool,
    /// It runs the other way.
    pub reversed: bool,
}

impl Geometry {
    pub fn has_angles(self) -> bool {
        self == Self::Rotated
    }
}

impl Shapes {
    /// Appends some of the rotated boxes of `given`, turned.
    pub fn extend_turned(&mut self, given: &Self, rows: Range<usize>, turn: Turn) {
        for (kind, range) in &given.items[rows] {
            let points = &mut self.columns.points;
            let start = points.len();
            if let (ShapeKind::Rotated(stated_area), Some(corners)) =
                (kind, given.columns.points.get(range.clone()).and_then(<[Point]>::first_chunk))
            {
                // Only a box that came as five numbers has a stated area, and a unit that could be misread.
                points.extend(turned(
                    *corners,
                    Turn { radians: turn.radians && !stated_area.is_nan(), ..turn },
                ));
            }
            self.items.push((*kind, start..points.len()));
        }
    }
}

fn turned(corners: [Point; 4], Turn { radians, reversed }: Turn) -> [Point; 4] {
    let [x, y] = [0, 1].map(|axis| corners.iter().map(|corner| corner[axis]).sum::<f64>() / 4.0);
    // `Angle::corners` puts the width between the last corner and the first.
    let angle = (corners[0][1] - corners[3][1]).atan2(corners[0][0] - corners[3][0]);
    let (sin, cos) = if radians { angle.to_degrees() - angle } else { 0.0 }.sin_cos();
    let down = if reversed { -1.0 } else { 1.0 };
    corners.map(|[a, b]| [x + (a - x) * cos - (b - y) * sin, y + down * ((a - x) * sin + (b - y) * cos)])
}
