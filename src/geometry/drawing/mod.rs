//! The lines that a picture shows of a shape. No number depends on them.

mod runs;

use super::keypoints::labelled;
use super::mask::{Mask, polygon};
use super::{Point, Shape, extent, scaled};

/// One point is a dot, two are a stroke, and more are a closed loop.
pub type Line = Vec<Point>;

/// The loops of one mask have at most this many points, which bounds its share of a page.
const MOST_POINTS: usize = 200;
/// A polygon is drawn to within this share of its longer side, which is about a pixel of a thumbnail.
const TOLERANCE: f64 = 1.0 / 200.0;

/// The limbs, the trunk and the face of COCO's 17 points.
#[rustfmt::skip]
const COCO_SKELETON: [[u32; 2]; 19] = [
    [5, 7], [7, 9], [6, 8], [8, 10], [11, 13], [13, 15], [12, 14], [14, 16],
    [5, 6], [11, 12], [5, 11], [6, 12],
    [0, 1], [0, 2], [1, 2], [1, 3], [2, 4], [3, 5], [4, 6],
];

impl Shape<'_> {
    /// The lines, multiplied by `scale`. `skeleton` has the pairs of keypoints that the input joins, if any.
    pub fn lines(self, scale: [f64; 2], skeleton: &[[u32; 2]]) -> Vec<Line> {
        let placed = |points: &[Point]| points.iter().map(|&point| scaled(point, scale)).collect();
        match self {
            Self::Mask(Mask::Runs(measures, text)) => {
                let (loops, tolerance) = runs::trace(measures, text);
                simplified(loops, tolerance)
            }
            Self::Mask(Mask::Polygons(vertices)) => of_polygons(polygon::in_pixels(vertices)),
            Self::Mask(Mask::Outline(outline)) => of_polygons(vec![placed(outline.points)]),
            Self::Keypoints(points) => of_keypoints(&placed(&points.floats()), skeleton),
            Self::Rotated(rotated) => vec![placed(rotated.corners)],
        }
    }
}

fn of_keypoints(points: &Line, skeleton: &[[u32; 2]]) -> Vec<Line> {
    let skeleton = if skeleton.is_empty() && points.len() == 17 { &COCO_SKELETON } else { skeleton };
    let point = |&number: &u32| points.get(number as usize).copied().filter(labelled);
    let bones = skeleton.iter().filter_map(|ends| ends.iter().map(point).collect());
    bones.chain(points.iter().copied().filter(labelled).map(|point| vec![point])).collect()
}

fn of_polygons(loops: Vec<Line>) -> Vec<Line> {
    let [.., width, height] = extent(loops.iter().flatten().copied());
    simplified(loops, TOLERANCE * width.max(height))
}

/// The loops to within `tolerance`. Where they have too many points, the smallest go, and then the detail.
fn simplified(mut loops: Vec<Line>, mut tolerance: f64) -> Vec<Line> {
    let size = |line: &Line| extent(line.iter().copied())[2..].iter().sum::<f64>();
    loops.retain(|line| !line.is_empty());
    loops.sort_by(|a, b| size(b).total_cmp(&size(a)));
    loops.truncate(MOST_POINTS / 5);
    loop {
        let lines: Vec<_> = loops.iter().map(|line| thinned(line, tolerance)).collect();
        if lines.iter().map(Vec::len).sum::<usize>() <= MOST_POINTS {
            return lines;
        }
        tolerance = (1.5 * tolerance).max(f64::MIN_POSITIVE);
    }
}

/// The points of a loop that keep all of it within `tolerance` (Ramer, Douglas and Peucker). It stops once
/// they are too many, so that the time is linear in the loop's length.
fn thinned(line: &[Point], tolerance: f64) -> Line {
    let at = |index: usize| line[index % line.len()];
    let (mut kept, mut stretches) = (vec![0], vec![(0, line.len())]);
    while let Some((start, end)) = stretches.pop().filter(|_| kept.len() <= MOST_POINTS) {
        let distances = (start + 1..end).map(|index| (distance(at(index), at(start), at(end)), index));
        let farthest = distances.max_by(|a, b| a.0.total_cmp(&b.0));
        if let Some((_, index)) = farthest.filter(|&(distance, _)| distance > tolerance) {
            kept.push(index);
            stretches.extend([(start, index), (index, end)]);
        }
    }
    kept.sort_unstable();
    kept.into_iter().map(at).collect()
}

/// From a point to the stroke between two others.
fn distance([x, y]: Point, from: Point, to: Point) -> f64 {
    let ([dx, dy], [x, y]) = ([to[0] - from[0], to[1] - from[1]], [x - from[0], y - from[1]]);
    let along = ((x * dx + y * dy) / (dx * dx + dy * dy).max(f64::MIN_POSITIVE)).clamp(0.0, 1.0);
    (x - along * dx).hypot(y - along * dy)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loop_keeps_its_corners_and_a_ragged_one_is_bounded() {
        let square = vec![[0.0, 0.0], [5.0, 0.0], [9.0, 0.0], [9.0, 9.0], [4.0, 9.01], [0.0, 9.0]];
        assert_eq!(of_polygons(vec![square]), [[[0.0, 0.0], [9.0, 0.0], [9.0, 9.0], [0.0, 9.0]]]);
        let ragged = |x: u32| [f64::from(x), f64::from(x * 7919 % 1000)];
        let points = of_polygons(vec![(0..5000).map(ragged).collect()])[0].len();
        assert!((3..=MOST_POINTS).contains(&points));
    }
}
