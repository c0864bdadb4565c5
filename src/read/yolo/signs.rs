//! What one row's numbers look like. Nothing in YOLO's files names their task, so these signs must tell.

use crate::geometry::Point;

/// How nearly four corners form a rectangle. In fractions of an image, that is a parallelogram.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Corners {
    Rectangle,
    /// It would be one, had its corners not been moved onto the image's edge.
    Clipped,
    /// It might be one whose corners were rounded to the pixels of a small image.
    Near,
    Other,
}

impl Corners {
    pub fn of(&[ax, ay, bx, by, cx, cy, dx, dy]: &[f64; 8], normalized: bool) -> Self {
        // The first allows for three decimals, half precision or whole pixels in each of four corners.
        let [rounding, near] = if normalized { [0.0025, 0.01] } else { [2.0, 6.0] };
        let on_axis = |first: [f64; 2], second: [f64; 2]| {
            // The diagonals of a parallelogram share their middle.
            let gap = first[0] + first[1] - second[0] - second[1];
            let (higher, lower) = if gap > 0.0 { (first, second) } else { (second, first) };
            match gap.abs() {
                gap if gap <= rounding => Self::Rectangle,
                _ if higher.contains(&0.0) || (normalized && lower.contains(&1.0)) => Self::Clipped,
                gap if gap <= near => Self::Near,
                _ => Self::Other,
            }
        };
        on_axis([ax, cx], [bx, dx]).max(on_axis([ay, cy], [by, dy]))
    }
}

/// Whether a label's numbers are a box, then points that each end in a visibility of 0, 1 or 2.
pub fn has_visibilities(values: &[f64], normalized: bool) -> bool {
    let Some((&[x, y, width, height], rest)) = values.split_first_chunk() else { return false };
    // A polygon along the image's edge has 0 and 1 in many places, but no box's centre lies there.
    let inside = |centre: f64| centre > 0.0 && (centre < 1.0 || !normalized);
    let flagged = |point: &[f64; 3]| [0.0, 1.0, 2.0].contains(&point[2]);
    inside(x) && inside(y) && width > 0.0 && height > 0.0 && rest.as_chunks().0.iter().all(flagged)
}

/// Whether the numbers are a box, then points of `width` numbers that lie in it, and could hardly be a
/// polygon.
pub fn has_keypoints(values: &[f64], width: usize) -> bool {
    let Some((&[x, y, box_width, box_height], rest)) = values.split_first_chunk() else { return false };
    let size = [box_width, box_height];
    // YOLO has written an unseen point as 0, 0.
    let seen = rest.chunks_exact(width).filter(|point| point[0] > 0.0 || point[1] > 0.0);
    let (mut count, mut inside, mut reach) = (0, 0, 0.0_f64);
    let (mut low, mut high): (Point, Point) = ([f64::INFINITY; 2], [f64::NEG_INFINITY; 2]);
    for offset in seen.map(|point| [point[0] - x, point[1] - y]) {
        count += 1;
        if (0..2).all(|axis| offset[axis].abs() <= 0.7 * size[axis]) {
            inside += 1;
            reach = reach.max(offset[0] * offset[0] + offset[1] * offset[1]);
            (low, high) = ([0, 1].map(|i| low[i].min(offset[i])), [0, 1].map(|i| high[i].max(offset[i])));
        }
    }
    // A small polygon lies in the box that its first two points spell, so more is needed. The box's size, as
    // a vertex, lies far from all the others; or the points surround the first, and spread as wide as the
    // box.
    let spike = (box_width - x).powi(2) + (box_height - y).powi(2) > 4.5 * reach;
    let surrounded = (0..2).all(|axis| low[axis] < -0.15 * size[axis] && high[axis] > 0.15 * size[axis]);
    // In a polygon each number is close to the one two places later, and here to the one three places later.
    let mean_step = |stride: usize| {
        let steps = rest.iter().zip(&rest[stride..]).map(|(a, b)| (a - b).abs());
        steps.sum::<f64>() / (rest.len() - stride) as f64
    };
    let in_threes = || width == 3 && count > 2 && mean_step(3) < 0.75 * mean_step(2);
    count > 0 && 5 * inside >= 4 * count && (spike || surrounded || in_threes())
}
