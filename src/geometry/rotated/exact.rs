//! The exact overlap of two quadrilaterals, convex or not, in either winding.
//!
//! A vertical line enters and leaves an outline at its edges. Give an edge the sign 1 if the shape lies on
//! one side of it, and -1 if on the other. The length that two shapes share on the line is then minus half
//! the sum, over every pair of their edges, of both signs times the distance between the two edges. So the
//! shared area is that sum of the areas between pairs of edges. No step asks on which side of an edge a
//! corner lies, so touching edges and shared corners are no special case, and the sixteen pairs are computed
//! as vectors.

use multiversion::multiversion;

use super::{cross, from_to};
use crate::geometry::Point;
use crate::geometry::boxes::{larger, smaller};

/// A quadrilateral made ready for comparing. Each array has an item per edge.
#[derive(Debug, Clone, Copy)]
pub(super) struct Quadrilateral {
    /// Left, top, right and bottom.
    pub(super) bounds: [f64; 4],
    area: f64,
    left: [f64; 4],
    right: [f64; 4],
    y_at_left: [f64; 4],
    slope: [f64; 4],
    sign: [f64; 4],
}

/// Where two edges cross, the order of the corners that goes around them instead.
pub(super) fn uncrossed(corners @ [a, b, c, d]: [Point; 4]) -> Option<[Point; 4]> {
    let edges: [Point; 4] = std::array::from_fn(|i| from_to(corners[i], corners[(i + 1) % 4]));
    let turns: [f64; 4] = std::array::from_fn(|i| cross(edges[(i + 3) % 4], edges[i]));
    let reverses = |i: usize| turns[i] * turns[(i + 1) % 4] < 0.0;
    if reverses(0) && reverses(2) {
        Some([a, c, b, d])
    } else {
        (reverses(1) && reverses(3)).then_some([a, b, d, c])
    }
}

/// The area has the same bits, but for its sign, whichever corner comes first and whichever way they run.
pub(super) fn signed_area([a, b, c, d]: [Point; 4]) -> f64 {
    cross(from_to(a, c), from_to(b, d)) / 2.0
}

impl Quadrilateral {
    pub(super) fn new(corners: [Point; 4]) -> Self {
        let corners @ [a, b, c, d] = uncrossed(corners).unwrap_or(corners);
        let [left, top] = [0, 1].map(|i| smaller(smaller(a[i], b[i]), smaller(c[i], d[i])));
        let [right, bottom] = [0, 1].map(|i| larger(larger(a[i], b[i]), larger(c[i], d[i])));
        let (width, height, area) = (right - left, bottom - top, signed_area(corners));
        // Corners on one line keep up to this much area from the rounding of their coordinates.
        let noise = 4.0 * f64::EPSILON * (larger(-left, right) * height + larger(-top, bottom) * width);
        let ends: [[Point; 2]; 4] = std::array::from_fn(|i| {
            let (from, to) = (corners[i], corners[(i + 1) % 4]);
            if from[0] < to[0] { [from, to] } else { [to, from] }
        });
        let slope = |[from, to]: [Point; 2]| (to[1] - from[1]) / (to[0] - from[0]);
        Self {
            bounds: [left, top, right, bottom],
            area: if area.abs() > larger(noise, 1e-100) { smaller(area.abs(), width * height) } else { 0.0 },
            left: ends.map(|[from, _]| from[0]),
            right: ends.map(|[_, to]| to[0]),
            y_at_left: ends.map(|[from, _]| from[1]),
            // An upright edge spans no width, so any small slope will do for it.
            slope: ends.map(slope).map(|slope| if slope.abs() < 1e200 { slope } else { 0.0 }),
            sign: std::array::from_fn(|i| ((corners[(i + 1) % 4][0] - corners[i][0]) * area).signum()),
        }
    }

    /// Against a crowd, the union is the prediction alone. An IoU below `least` may be given as 0.
    #[inline]
    pub(super) fn iou(&self, prediction: &Self, crowd: bool, least: f64) -> f64 {
        let (a, b) = (self.bounds, prediction.bounds);
        let width = smaller(a[2], b[2]) - larger(a[0], b[0]);
        let height = smaller(a[3], b[3]) - larger(a[1], b[1]);
        let most = smaller(width * height, smaller(self.area, prediction.area));
        let union = |overlap| if crowd { prediction.area } else { self.area + prediction.area - overlap };
        if width <= 0.0 || most <= 0.0 || most < 0.999 * least * union(most) {
            return 0.0;
        }
        // Within the sum's own rounding, a shape lies wholly inside the other or wholly outside it.
        let noise = 16.0 * f64::EPSILON * width * (larger(a[3], b[3]) - smaller(a[1], b[1]));
        let sums = signed_gaps(self, prediction);
        let overlap = match ((sums[0] + sums[2]) + (sums[1] + sums[3])) / -4.0 {
            overlap if overlap >= larger(most - noise, most / 2.0) => most,
            overlap if overlap <= noise => 0.0,
            overlap => overlap,
        };
        overlap / union(overlap)
    }
}

/// For each edge of `b`, twice the signed areas between it and the edges of `a`. Adding the four here would
/// make the compiler halve its vectors.
#[multiversion(targets("x86_64+avx2"))]
fn signed_gaps(a: &Quadrilateral, b: &Quadrilateral) -> [f64; 4] {
    let mut sums = [0.0; 4];
    for i in 0..4 {
        for (j, sum) in sums.iter_mut().enumerate() {
            let (left, right) = (larger(a.left[i], b.left[j]), smaller(a.right[i], b.right[j]));
            let gap = |x: f64| {
                let climbs = [(x - a.left[i]) * a.slope[i], (x - b.left[j]) * b.slope[j]];
                (a.y_at_left[i] - b.y_at_left[j]) + (climbs[0] - climbs[1])
            };
            let (first, last) = (gap(left), gap(right));
            // Between two edges lies a trapezium or, if they cross, a pair of triangles.
            let both = first.abs() + last.abs();
            let twice_mean = both + 2.0 * smaller(first * last, 0.0) / larger(both, f64::MIN_POSITIVE);
            let term = a.sign[i] * b.sign[j] * (right - left) * twice_mean;
            *sum += if right > left { term } else { 0.0 };
        }
    }
    sums
}
