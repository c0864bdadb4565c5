//! ProbIoU, which compares rotated boxes as Gaussians with the same centres and spreads.

use super::{cross, from_to};
use crate::geometry::Point;
use crate::geometry::boxes::{larger, smaller};

/// Ultralytics adds this to every divisor, and to the arguments of the logarithm and the root.
const EPSILON: f64 = 1e-7;

/// Pairs of a margin and a score. Unless both are specks, two rectangles score less than that if their
/// upright bounds are apart by the margin times the size of one of them.
///
/// Along the axis that parts them, their centres are at least √3 ((1 + 2 margin) σ₁ + σ₂) apart. The
/// Bhattacharyya distance on that axis alone is then at least 1.45 and 1.85, which score 0.125 and 0.082, and
/// the whole distance is no less. The second serves the analyses that look down to 0.1.
pub(super) const MOST_WHEN_APART: [[f64; 2]; 2] = [[0.0, 0.13], [0.5, 0.09]];

/// The Gaussian of a rectangle.
#[derive(Debug, Clone, Copy)]
pub(super) struct Gaussian {
    centre: Point,
    /// From the centre to the middles of two neighbouring sides. The covariance is (uuᵀ + vvᵀ) / 3.
    axes: [Point; 2],
    /// The root of the covariance's determinant.
    spread: f64,
}

/// The least and the greatest product of a direction with the points, of which the first is the origin. As a
/// closure in `map` it is not always inlined, and then takes twice as long.
#[inline(always)]
fn extent(points: &[Point; 4], [x, y]: Point) -> [f64; 2] {
    let product = |index: usize| points[index][0] * x + points[index][1] * y;
    let (a, b, c) = (product(1), product(2), product(3));
    [smaller(smaller(a, b), smaller(c, 0.0)), larger(larger(a, b), larger(c, 0.0))]
}

impl Gaussian {
    /// Of the smallest rectangle that holds the corners. It has a side along the line through two of them.
    ///
    /// Labels drawn by hand often have two such rectangles. The corners are sorted and the first is kept, so
    /// that neither rounding nor the corners' order chooses.
    pub(super) fn new(mut corners: [Point; 4]) -> Self {
        for [i, j] in [[0, 1], [2, 3], [0, 2], [1, 3], [1, 2]] {
            let (a, b) = (corners[i], corners[j]);
            [corners[i], corners[j]] = if b < a { [b, a] } else { [a, b] };
        }
        let origin = corners[0];
        let points = corners.map(|corner| from_to(origin, corner));
        let (mut best, mut least) =
            (Self { centre: origin, axes: [[0.0; 2]; 2], spread: 0.0 }, f64::INFINITY);
        for [from, to] in [[0, 1], [0, 2], [0, 3], [1, 2], [1, 3], [2, 3]] {
            let along @ [x, y] = from_to(corners[from], corners[to]);
            let (across, square) = ([-y, x], x * x + y * y);
            let (s, t) = (extent(&points, along), extent(&points, across));
            let area = (s[1] - s[0]) * (t[1] - t[0]) / square;
            if square > 1e-100 && area < least * (1.0 - 1e-9) {
                let [middle_s, middle_t, half_s, half_t] =
                    [s[0] + s[1], t[0] + t[1], s[1] - s[0], t[1] - t[0]].map(|sum| sum / (2.0 * square));
                let centre = [0, 1].map(|i| origin[i] + (middle_s * along[i] + middle_t * across[i]));
                let axes = [along.map(|value| value * half_s), across.map(|value| value * half_t)];
                (best, least) = (Self { centre, axes, spread: area / 12.0 }, area);
            }
        }
        best
    }

    /// Whether it covers under 0.4 square pixels. Between two such boxes [`EPSILON`] rules the formula, so
    /// that two points score 0.9995 however far apart they are.
    pub(super) fn is_speck(&self) -> bool {
        self.spread < 0.033
    }

    /// Widens left, top, width and height to hold the rectangle, which can reach past the corners that it was
    /// fitted to. Its reach is cut by a thousandth, so that rounding never widens a true rectangle.
    pub(super) fn widen(&self, mut bounds: [f64; 4]) -> [f64; 4] {
        for i in 0..2 {
            let reach = 0.999 * (self.axes[0][i].abs() + self.axes[1][i].abs());
            let before = larger(bounds[i] - (self.centre[i] - reach), 0.0);
            let after = larger(self.centre[i] + reach - (bounds[i] + bounds[i + 2]), 0.0);
            (bounds[i], bounds[i + 2]) = (bounds[i] - before, bounds[i + 2] + (before + after));
        }
        bounds
    }

    /// A score below `least` may be given as 0.
    #[inline]
    pub(super) fn probiou(&self, other: &Self, least: f64) -> f64 {
        // As sums of squares, neither of these loses a thin box's digits or falls below 0.
        let squares =
            |of: Point, [u, v]: [Point; 2]| cross(of, u) * cross(of, u) + cross(of, v) * cross(of, v);
        let apart = from_to(self.centre, other.centre);
        let offset = (squares(apart, self.axes) + squares(apart, other.axes)) / 3.0;
        let determinant = (self.spread * self.spread + other.spread * other.spread)
            + (squares(self.axes[0], other.axes) + squares(self.axes[1], other.axes)) / 9.0;

        let moved = offset / (4.0 * (determinant + EPSILON));
        let reshaped = determinant / (4.0 * self.spread * other.spread + EPSILON) + EPSILON;
        // The score is at most exp(-moved) / √reshaped, and the exponential's first terms bound that.
        let bound = 0.999 * least * (1.0 + moved + moved * moved / 2.0);
        if bound * bound * reshaped > 1.0 {
            return 0.0;
        }
        let distance = (moved + reshaped.ln() / 2.0).clamp(EPSILON, 100.0);
        larger(1.0 - (1.0 - (-distance).exp() + EPSILON).sqrt(), 0.0)
    }
}
