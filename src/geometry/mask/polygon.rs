//! Polygons, and exactly the pixels that COCO gives them.
//!
//! COCO moves vertices to a grid five times finer than the pixels, and draws each edge on it as a digital
//! line. The mask changes where a line crosses the middle of a column. Only those crossings are computed
//! here, so the cost is the polygon's width, however long its edges are.

use std::ops::Range;

use fearless_simd::{Level, dispatch, prelude::*};

use super::spans::{Size, Span, append, unite};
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
    let fits = |value: &f64| value.abs() <= MAX_COORDINATE;
    // A pass that never stops early is vectorised.
    if !coordinates.iter().fold(true, |all, value| all & fits(value))
        && let Some(value) = coordinates.iter().find(|value| !fits(value))
    {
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
    // No edge is wider than the whole, which settles nearly every mask without a look at its edges.
    let [low, high] = corners(vertices).map(|[x, _]| pixel(x));
    if u64::from(low.abs_diff(high)) * vertices.len() as u64 > MAX_CROSSINGS
        && polygons(vertices).flat_map(edges).map(columns).sum::<u64>() > MAX_CROSSINGS
    {
        return Err(format!(
            "the outline crosses more than {MAX_CROSSINGS} pixel columns, which is the limit; simplify it"
        ));
    }
    Ok(())
}

/// The least x and y, and the greatest or else 0.
fn corners(vertices: &[Vertex]) -> [Vertex; 2] {
    // Less one, the end of a polygon wraps round to the greatest number, so no branch has to leave it out.
    let widened = |[low, high]: [Vertex; 2], &[x, y]: &Vertex| {
        [[low[0].min(x.wrapping_sub(1)), low[1].min(y.wrapping_sub(1))], [high[0].max(x), high[1].max(y)]]
    };
    let [low, high] = vertices.iter().fold([[i32::MAX; 2], [0; 2]], widened);
    [[0, 1].map(|axis| low[axis].saturating_add(1).min(high[axis])), high]
}

/// Left, top, width and height of a box that holds the mask, in an image of any size.
pub fn bounds(vertices: &[Vertex]) -> [u32; 4] {
    let [low, high] = corners(vertices);
    let [right, bottom] = high.map(|fine| pixel(fine) as u32);
    let [left, top] = low.map(|fine| pixel(fine.max(0)) as u32);
    [left, top, right - left, bottom - top]
}

/// Replaces `spans` with the union of the polygons.
pub fn draw(vertices: &[Vertex], size: Size, scratch: &mut Vec<u32>, spans: &mut Vec<Span>) {
    dispatch!(Level::new(), simd => draw_with(simd, vertices, size, scratch, spans))
}

#[inline(always)]
fn draw_with<S: Simd>(
    simd: S,
    vertices: &[Vertex],
    size: Size,
    scratch: &mut Vec<u32>,
    spans: &mut Vec<Span>,
) {
    spans.clear();
    let mut count = 0;
    for polygon in polygons(vertices) {
        fill(simd, polygon, size, scratch, spans);
        count += 1;
    }
    if count > 1 {
        unite(spans);
    }
}

/// Appends one polygon's spans. Its crossings are counted and placed by column, so only the few in one column
/// are sorted. A closed line crosses each column an even number of times.
#[inline(always)]
fn fill<S: Simd>(simd: S, polygon: &[Vertex], size: Size, scratch: &mut Vec<u32>, spans: &mut Vec<Span>) {
    let column = |fine: i32| ((fine + MIDDLE).max(0) as u32 / FINE as u32).min(size.width()) as usize;
    let [left, right] = polygon
        .iter()
        .fold([i32::MAX, i32::MIN], |[low, high], &[x, _]| [low.min(x), high.max(x)])
        .map(column);
    let columns = |a: Vertex, b: Vertex| column(a[0].min(b[0]))..column(a[0].max(b[0]));
    scratch.clear();
    scratch.resize(right - left + 1, 0);
    for (a, b) in edges(polygon) {
        let Range { start, end } = columns(a, b);
        scratch[start - left] = scratch[start - left].wrapping_add(1);
        scratch[end - left] = scratch[end - left].wrapping_sub(1);
    }
    let (mut crossing, mut total) = (0u32, 0);
    for cursor in scratch.iter_mut() {
        crossing = crossing.wrapping_add(*cursor);
        (*cursor, total) = (total, total + crossing);
    }
    scratch.resize(scratch.len() + total as usize, 0);
    let (cursors, changes) = scratch.split_at_mut(right - left + 1);

    for (a, b) in edges(polygon) {
        let (columns, edge) = (columns(a, b), Edge::new(a, b));
        let vectors = cursors[columns.start - left..columns.end - left].chunks_mut(S::f64s::LEN);
        for (cursors, first) in vectors.zip(columns.step_by(S::f64s::LEN)) {
            for (cursor, &pixel) in cursors.iter_mut().zip(edge.crossings(simd, first, size).as_slice()) {
                changes[*cursor as usize] = pixel as u32;
                *cursor += 1;
            }
        }
    }

    // Spans are joined only with those of their own polygon, since an earlier polygon's may start later.
    let (mut own, mut start) = (if spans.is_empty() { std::mem::take(spans) } else { Vec::new() }, 0);
    own.reserve(total as usize / 2);
    for &end in &cursors[..right - left] {
        match &mut changes[std::mem::replace(&mut start, end as usize)..end as usize] {
            &mut [a, b] => append(&mut own, [a.min(b), a.max(b)]),
            &mut [a, b, c, d] => {
                let ([a, b], [c, d]) = ([a.min(b), a.max(b)], [c.min(d), c.max(d)]);
                let (second, third) = (a.max(c), b.min(d));
                append(&mut own, [a.min(c), second.min(third)]);
                append(&mut own, [second.max(third), b.max(d)]);
            }
            many => {
                many.sort_unstable();
                many.as_chunks().0.iter().for_each(|&span| append(&mut own, span));
            }
        }
    }
    if spans.is_empty() { *spans = own } else { spans.append(&mut own) }
}

/// A digital line, which takes one fine step at a time along its longer axis, from the lower end.
struct Edge {
    is_steep: bool,
    from: Point,
    steps: f64,
    /// How far it moves along the shorter axis in a step, and the inverse of that.
    slope: f64,
    inverse: f64,
}

impl Edge {
    #[inline(always)]
    fn new(a: Vertex, b: Vertex) -> Self {
        let is_steep = a[0].abs_diff(b[0]) < a[1].abs_diff(b[1]);
        let (along, across) = (usize::from(is_steep), usize::from(!is_steep));
        let (from, to) = if a[along] <= b[along] { (a, b) } else { (b, a) };
        let [steps, rise] = [along, across].map(|axis| f64::from(to[axis] - from[axis]));
        Self { is_steep, from: from.map(f64::from), steps, slope: rise / steps, inverse: steps / rise }
    }

    /// The pixel at which it crosses each column from `first` on, in the low half of a word. A lane means
    /// nothing for a column that it does not cross.
    #[inline(always)]
    fn crossings<S: Simd>(&self, simd: S, first: usize, size: Size) -> S::u64s {
        /// The last bit of this is worth 1, so adding it leaves a whole number in the low bits.
        const WHOLE: f64 = (1u64 << 52) as f64;
        let &Self { from: [x, y], steps, slope, inverse, .. } = self;
        let (fine, middle, height) = (f64::from(FINE), f64::from(MIDDLE), f64::from(size.height()));
        let columns = S::f64s::from_fn(simd, |lane| lane as f64) + f64::from(first as u32);
        let before = columns * fine + middle;
        let fine_rows = if self.is_steep {
            // The line has crossed at the step after this one. The estimate can be a step out either way, so
            // the line itself decides.
            let estimate = (before - x + 0.5) * inverse - 1e-6f64.copysign(slope);
            let mut step = estimate.trunc().max(0.0).min(steps - 1.0);
            let is_falling = S::mask64s::splat(simd, slope < 0.0);
            loop {
                let has_crossed = (step * slope + x + 0.5).simd_ge(before + 1.0) ^ is_falling;
                let will_cross = ((step + 1.0) * slope + x + 0.5).simd_ge(before + 1.0) ^ is_falling;
                let (back, on) = (has_crossed & step.simd_gt(0.0), !will_cross & step.simd_lt(steps - 1.0));
                if (back | on).all_false() {
                    break step + y;
                }
                step = back.select(step - 1.0, on.select(step + 1.0, step));
            }
        } else {
            ((before - x + f64::from(slope < 0.0)) * slope + y + 0.5).trunc()
        };
        // The half keeps the product clear of whole numbers, so that its rounding cannot matter.
        let rows = ((fine_rows + (middle + 0.5)) * (1.0 / fine)).trunc().max(0.0).min(height);
        (columns * height + rows + WHOLE).to_bits()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::vectors::levels;
    use crate::geometry::BoxFormat;

    /// Walks each edge a fine step at a time, and flips every pixel from each crossing on.
    fn walked(polygon: &[Vertex], size: Size) -> Vec<Span> {
        let mut flips = vec![false; size.pixels() as usize + 1];
        for (a, b) in edges(polygon).filter(|(a, b)| a != b) {
            let Edge { is_steep, from, steps, slope, .. } = Edge::new(a, b);
            let point = |step: i32| {
                let across = (from[usize::from(!is_steep)] + slope * f64::from(step) + 0.5) as i32;
                let along = from[usize::from(is_steep)] as i32 + step;
                if is_steep { [across, along] } else { [along, across] }
            };
            for [[x, y], [next_x, next_y]] in (0..steps as i32).map(|step| [point(step), point(step + 1)]) {
                let column = x.min(next_x) / FINE;
                if x != next_x && x.min(next_x) % FINE == MIDDLE && column < size.width() as i32 {
                    let row = pixel(y.min(next_y)).clamp(0, size.height() as i32);
                    flips[(column * size.height() as i32 + row) as usize] ^= true;
                }
            }
        }
        let changes: Vec<u32> = (0..).zip(flips).filter(|flip| flip.1).map(|flip| flip.0).collect();
        changes.as_chunks().0.to_vec()
    }

    #[test]
    fn every_level_draws_the_pixels_of_the_whole_line() {
        let (size, mut state) = (Size::new(31.0, 23.0).unwrap(), 1u64);
        let mut random = || {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 33) as i32 % 190 - 20
        };
        for count in (1..12).cycle().take(400) {
            let polygon: Vec<Vertex> = (0..count).map(|_| [random(), random()]).collect();
            let (expected, mut spans) = (walked(&polygon, size), Vec::new());
            for level in levels() {
                dispatch!(level, simd => draw_with(simd, &polygon, size, &mut Vec::new(), &mut spans));
                assert_eq!(spans, expected, "{level:?} {polygon:?}");
            }
        }
    }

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
