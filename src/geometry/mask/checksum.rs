//! A mask's share of its image's checksum, which is the same for one polygon in COCO's JSON and in YOLO's
//! text.

use super::Mask;
use super::polygon::{self, FINE, Vertex, pixel, vertex};
use crate::geometry::{Point, scaled};

/// Six decimals of a fraction lose less than this many pixels, in an image of up to 8,000.
const ROUNDING: f64 = 0.004;

impl Mask<'_> {
    /// The sum, and how far it may lie from another format's. `edge` is what one pixel of its bounds adds to
    /// the checksum at most.
    pub(in crate::geometry) fn checksum(self, weights: Point, scale: Point, edge: f64) -> (f64, f64) {
        let weighted = |(index, [x, y]): (u32, Vertex)| {
            (f64::from(x) * weights[0] + f64::from(y) * weights[1]) * (1.0 + f64::from(index % 16) / 16.0)
                / f64::from(FINE)
        };
        match self {
            Self::Runs(..) => (f64::from(self.hash() as u16), 0.0),
            Self::Polygons(vertices) => {
                ((0..).zip(polygon::polygons(vertices).flatten().copied()).map(weighted).sum(), 0.0)
            }
            Self::Outline(outline) => {
                // A polygon's vertices lie on the fine grid, so rounding moves one by a whole step or not at
                // all.
                let moved = |point: Point, by: f64| vertex(scaled(point, scale).map(|value| value + by));
                let sum = |by: f64| -> f64 {
                    (0..).zip(outline.points.iter().map(|&point| moved(point, by))).map(weighted).sum()
                };
                let [left, top, width, height] = outline.extent();
                let edges =
                    |by: f64| [[left, top], [left + width, top + height]].map(|at| moved(at, by).map(pixel));
                let [low, high] = [-ROUNDING, ROUNDING].map(edges);
                let unsure =
                    low.as_flattened().iter().zip(high.as_flattened()).filter(|(a, b)| a != b).count();
                (sum(0.0), sum(ROUNDING) - sum(-ROUNDING) + edge * unsure as f64)
            }
        }
    }
}
