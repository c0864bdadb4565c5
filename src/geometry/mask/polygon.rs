//! Polygons, and exactly the pixels that COCO gives them.
//!
//! COCO moves vertices to a grid five times finer than the pixels, and draws each edge on it as a digital
//! line. The mask changes where a line crosses the middle of a column. Only those crossings are computed
//! here, so the cost is the polygon's width, however long its edges are.

use super::spans::{Size, Span, between, unite};
use crate::geometry::{Fault, Point};

/// A point on the fine grid. A list of vertices may hold several polygons, each ended by [`END`].
pub type Vertex = [i32; 2];
const END: Vertex = [i32::MIN; 2];

pub(super) const FINE: i32 = 5;
/// Column c is crossed between `FINE * c + MIDDLE` and the next fine step.
const MIDDLE: i32 = 2;
/// Up to here, rounding cannot make a line skip a fine step.
pub(super) const MAX_COORDINATE: f64 = 1e6;
/// Bounds the memory that drawing one mask takes.
pub(super) const MAX_CROSSINGS: u64 = 1 << 22;

/// The points of one polygon, given as x, y, x, y and so on.
pub fn points(coordinates: &[f64]) -> Fault<&[Point]> {
    let (points, []) = coordinates.as_chunks::<2>() else {
        return Err(format!("a polygon has {} numbers; give an x and a y for each point", coordinates.len()));
    };
    if let Some(value) = coordinates.iter().find(|value| value.is_nan() || value.abs() > MAX_COORDINATE) {
        return Err(format!("a polygon holds {value:?}; give pixels, within the limit of {MAX_COORDINATE}"));
    }
    Ok(points)
}

/// Appends one polygon.
pub fn push(coordinates: &[f64], vertices: &mut Vec<Vertex>) -> Fault<()> {
    points(coordinates).map(|points| push_points(points.iter().copied(), vertices))
}

/// The points must be within the limit.
pub(super) fn push_points(points: impl Iterator<Item = Point>, vertices: &mut Vec<Vertex>) {
    vertices.extend(points.map(vertex));
    vertices.push(END);
}

#[inline]
pub(super) fn vertex(point: Point) -> Vertex {
    point.map(|value| (f64::from(FINE) * value + 0.5) as i32)
}

pub(super) fn polygons(vertices: &[Vertex]) -> impl Iterator<Item = &[Vertex]> {
    vertices.split(|vertex| *vertex == END).filter(|polygon| !polygon.is_empty())
}

/// Each polygon's points, as near to those given as the fine grid keeps them.
pub fn in_pixels(vertices: &[Vertex]) -> Vec<Vec<Point>> {
    let point = |vertex: &Vertex| vertex.map(|fine| f64::from(fine) / f64::from(FINE));
    polygons(vertices).map(|polygon| polygon.iter().map(point).collect()).collect()
}

fn edges(polygon: &[Vertex]) -> impl Iterator<Item = (Vertex, Vertex)> {
    polygon.iter().copied().zip(polygon[1..].iter().chain(&polygon[..1]).copied())
}

/// The first pixel whose middle is at or past a place on the fine grid.
pub(super) fn pixel(fine: i32) -> i32 {
    (fine + MIDDLE).div_euclid(FINE)
}

/// Refuses polygons that would take too much memory to draw.
pub fn check(vertices: &[Vertex]) -> Fault<()> {
    let columns = |(a, b): (Vertex, Vertex)| u64::from(pixel(a[0]).abs_diff(pixel(b[0])));
    if polygons(vertices).flat_map(edges).map(columns).sum::<u64>() > MAX_CROSSINGS {
        return Err(format!(
            "the outline crosses more than {MAX_CROSSINGS} pixel columns, which is the limit; simplify it"
        ));
    }
    Ok(())
}

/// Left, top, width and height of a box that holds the mask, in an image of any size.
pub fn bounds(vertices: &[Vertex]) -> [u32; 4] {
    let (mut low, mut high) = ([i32::MAX; 2], [0; 2]);
    for vertex in vertices.iter().filter(|vertex| **vertex != END) {
        for axis in 0..2 {
            (low[axis], high[axis]) = (low[axis].min(vertex[axis]), high[axis].max(vertex[axis]));
        }
    }
    let [right, bottom] = high.map(|fine| pixel(fine) as u32);
    let [left, top] = [0, 1].map(|axis| pixel(low[axis].clamp(0, high[axis])) as u32);
    [left, top, right - left, bottom - top]
}

/// Replaces `spans` with the union of the polygons. `changes` is scratch space.
pub fn draw(vertices: &[Vertex], size: Size, changes: &mut Vec<u32>, spans: &mut Vec<Span>) {
    spans.clear();
    for polygon in polygons(vertices) {
        changes.clear();
        edges(polygon).for_each(|(a, b)| cross(a, b, size, changes));
        changes.sort_unstable();
        spans.extend(between(changes, size).filter(|[start, end]| start < end));
    }
    unite(spans);
}

/// Appends the pixel at which the edge crosses each column.
fn cross(a: Vertex, b: Vertex, size: Size, changes: &mut Vec<u32>) {
    let within = |fine: i32, length: u32| (pixel(fine).max(0) as u32).min(length);
    let columns = within(a[0].min(b[0]), size.width())..within(a[0].max(b[0]), size.width());
    // The line takes one fine step at a time along its longer axis, from the lower end.
    let (along, across) = if a[0].abs_diff(b[0]) >= a[1].abs_diff(b[1]) { (0, 1) } else { (1, 0) };
    let (from, to) = if a[along] <= b[along] { (a, b) } else { (b, a) };
    let steps = to[along] - from[along];
    let slope = f64::from(to[across] - from[across]) / f64::from(steps);
    let line = |step: i32| (f64::from(from[across]) + slope * f64::from(step) + 0.5) as i32;

    changes.extend(columns.map(|column| {
        let before = FINE * column as i32 + MIDDLE;
        let fine_row = if along == 0 {
            line(before - from[0] + i32::from(slope < 0.0))
        } else {
            let crossed = |step: i32| (line(step) > before) == (slope > 0.0);
            // The estimate can be a step out either way, so the line itself decides.
            let mut step = (((f64::from(before - from[0]) + 0.5) / slope) as i32).clamp(0, steps - 1);
            while step > 0 && crossed(step) {
                step -= 1;
            }
            while step + 1 < steps && !crossed(step + 1) {
                step += 1;
            }
            from[1] + step
        };
        column * size.height() + within(fine_row, size.height())
    }));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::geometry::BoxFormat;

    #[test]
    fn boxes_are_clipped_and_united() {
        let (mut vertices, mut spans) = (Vec::new(), Vec::new());
        push(&BoxFormat::Xywh.outline([-3.0, 1.0, 5.0, 2.0]), &mut vertices).unwrap();
        push(&BoxFormat::Xywh.outline([1.0, 2.0, 900.0, 900.0]), &mut vertices).unwrap();
        draw(&vertices, Size::new(4.0, 3.0).unwrap(), &mut Vec::new(), &mut spans);
        assert_eq!(spans, [[1, 3], [5, 8], [10, 12]]);
        assert_eq!(bounds(&vertices), [0, 1, 901, 901]);
    }
}
