//! Outlines, which wait for the size of their image, and the masks that YOLO traced them from.
//!
//! YOLO saves the indices of a mask's boundary pixels. To *restore* the mask is to round the outline to whole
//! points, and set every whole point that lies inside it or on it.

use super::polygon::{self, MAX_COORDINATE, MAX_CROSSINGS, Vertex};
use super::spans::{Size, Span, append};
use crate::geometry::{Fault, Point, corners, scaled};

/// One closed line, in its input's units.
#[derive(Debug, Clone, Copy)]
pub struct Outline<'a> {
    pub points: &'a [Point],
    /// The least x and y, and the greatest.
    corners: &'a [Point; 2],
}

/// Appends the corners of an outline's bounds, and then its points.
pub(super) fn push(coordinates: &[f64], stored: &mut Vec<Point>) -> Fault<()> {
    let points = polygon::points(coordinates)?;
    stored.extend(corners(points.iter().copied()));
    stored.extend_from_slice(points);
    Ok(())
}

impl<'a> Outline<'a> {
    /// Takes what [`push`] appended.
    #[inline]
    pub(in crate::geometry) fn stored(stored: &'a [Point]) -> Self {
        let (corners, points) = stored.split_first_chunk().unwrap_or((&[[0.0; 2]; 2], &[]));
        Self { points, corners }
    }

    /// Left, top, width and height, in the input's units.
    pub(super) fn extent(self) -> [f64; 4] {
        let [[left, top], [right, bottom]] = *self.corners;
        [left, top, right - left, bottom - top]
    }

    /// Applies the limits of a polygon, which can be known only in pixels. Nothing is drawn before this.
    pub(super) fn check(self, scale: [f64; 2]) -> Fault<()> {
        let corners = self.corners.map(|corner| scaled(corner, scale));
        if let Some(value) = corners.as_flattened().iter().find(|value| value.abs() > MAX_COORDINATE) {
            return Err(format!(
                "an outline reaches {value:?} pixels, past the limit of {MAX_COORDINATE}; check its units \
                 and the image's size"
            ));
        }
        // No edge is wider than the whole, which settles nearly every outline without a look at its points.
        if (corners[1][0] - corners[0][0] + 2.0) * self.points.len() as f64 <= MAX_CROSSINGS as f64 {
            return Ok(());
        }
        polygon::check(self.as_polygon(scale, &mut Vec::new()))
    }

    /// Replaces `vertices` with those of the polygon that COCO would fill.
    pub(super) fn as_polygon(self, scale: [f64; 2], vertices: &mut Vec<Vertex>) -> &[Vertex] {
        vertices.clear();
        polygon::push_points(self.points.iter().map(|&point| scaled(point, scale)), vertices);
        vertices
    }

    /// Left, top, width and height of a box that holds the polygon's pixels.
    pub(super) fn polygon_bounds(self, scale: [f64; 2]) -> [u32; 4] {
        polygon::bounds(&self.corners.map(|corner| polygon::vertex(scaled(corner, scale))))
    }

    /// The same for the restored mask.
    pub(super) fn restored_bounds(self, scale: [f64; 2]) -> [u32; 4] {
        let [low, high] = self.corners.map(|corner| whole(corner, scale));
        let [left, top] = low.map(|value| value.max(0) as u32);
        let [right, bottom] = high.map(|value| (value + 1).max(0) as u32);
        [left, top, right - left, bottom - top]
    }
}

/// The nearest whole point in pixels. Halves go to the even number.
#[inline]
fn whole(point: Point, scale: [f64; 2]) -> [i32; 2] {
    // Doubles of this size have no fraction, so the addition rounds. `round_ties_even` is a library call.
    const WHOLE: f64 = (3u64 << 51) as f64;
    scaled(point, scale).map(|value| (value + WHOLE - WHOLE) as i32)
}

/// Restores masks, at a cost that follows an outline's width and not its area.
#[derive(Debug, Default)]
pub(super) struct Restorer {
    /// The outline's whole points, with the first again at the end.
    path: Vec<[i32; 2]>,
    /// Where edges cross each column in turn: twice the row, plus 1 if they cross between it and the next.
    crossings: Vec<i32>,
    /// For each column, where its next crossing goes.
    cursors: Vec<i32>,
    /// The parts of the outline that cross no column: upright edges, and corners that point right.
    rims: Vec<Span>,
}

impl Restorer {
    /// Replaces `spans` with the mask. A point is inside if an odd number of edges pass above it.
    pub(super) fn draw(&mut self, outline: Outline, scale: [f64; 2], size: Size, spans: &mut Vec<Span>) {
        spans.clear();
        self.path.clear();
        self.path.extend(outline.points.iter().map(|&point| whole(point, scale)));
        let Some(&first) = self.path.first() else { return };
        self.path.push(first);
        let [left, _, width, _] = outline.restored_bounds(scale);
        let [left, right] = [left, left + width].map(|edge| edge.min(size.width()) as i32);
        self.cross(left, right);

        // The rows are inclusive, and may lie outside the image.
        let span = |column: i32, top: i32, bottom: i32| {
            [top, bottom + 1]
                .map(|row| column as u32 * size.height() + (row.max(0) as u32).min(size.height()))
        };
        self.rims.clear();
        let mut before = self.path[self.path.len() - 2][0];
        for edge in self.path.windows(2) {
            let ([x, y], [next_x, next_y]) = (edge[0], edge[1]);
            if (next_x == x || (next_x < x && before < x)) && (left..right).contains(&x) {
                let end = if next_x == x { next_y } else { y };
                self.rims.push(span(x, y.min(end), y.max(end)));
            }
            before = x;
        }
        self.rims.sort_unstable_by_key(|rim| rim[0]);

        let (mut rims, mut start) = (&self.rims[..], 0);
        for (column, &end) in (left..right).zip(&self.cursors) {
            let crossings = &mut self.crossings[std::mem::replace(&mut start, end as usize)..end as usize];
            if crossings.len() > 2 {
                crossings.sort_unstable();
            }
            for &[a, b] in crossings.as_chunks().0 {
                let inside = span(column, (a.min(b) + 1) >> 1, a.max(b) >> 1);
                while let [rim, later @ ..] = rims
                    && rim[0] <= inside[0]
                {
                    append(spans, *rim);
                    rims = later;
                }
                append(spans, inside);
            }
        }
        rims.iter().for_each(|&rim| append(spans, rim));
    }

    /// Lists the crossings of the columns from `left` up to `right`, and leaves each cursor at its column's
    /// end. An edge crosses the column of its left end and not that of its right, so each has an even number.
    fn cross(&mut self, left: i32, right: i32) {
        let Self { path, crossings, cursors, .. } = self;
        let place = |x: i32| (x.clamp(left, right) - left) as usize;
        cursors.clear();
        cursors.resize(place(right) + 1, 0);
        for edge in path.windows(2) {
            cursors[place(edge[0][0].min(edge[1][0]))] += 1;
            cursors[place(edge[0][0].max(edge[1][0]))] -= 1;
        }
        let (mut count, mut total) = (0, 0);
        for cursor in cursors.iter_mut() {
            count += std::mem::replace(cursor, total);
            total += count;
        }
        crossings.clear();
        crossings.resize(total as usize, 0);
        for edge in path.windows(2) {
            let (from, to) = if edge[0][0] < edge[1][0] { (edge[0], edge[1]) } else { (edge[1], edge[0]) };
            let columns = place(from[0])..place(to[0]);
            if columns.is_empty() {
                continue;
            }
            // The edge is at `row + part / run`, exactly.
            let (run, rise) = (to[0] - from[0], to[1] - from[1]);
            let (mut row, mut part) = (from[1], 0);
            if from[0] < left {
                let risen = i64::from(left - from[0]) * i64::from(rise);
                row += risen.div_euclid(run.into()) as i32;
                part = risen.rem_euclid(run.into()) as i32;
            }
            let (rows_per_column, part_per_column) = (rise.div_euclid(run), rise.rem_euclid(run));
            for cursor in &mut cursors[columns] {
                crossings[*cursor as usize] = 2 * row + i32::from(part != 0);
                *cursor += 1;
                part += part_per_column;
                let carry = i32::from(part >= run);
                (row, part) = (row + rows_per_column + carry, part - carry * run);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn restored(coordinates: &[f64]) -> Vec<Span> {
        let (mut stored, mut spans) = (Vec::new(), Vec::new());
        push(coordinates, &mut stored).unwrap();
        let size = Size::new(10.0, 4.0).unwrap();
        Restorer::default().draw(Outline::stored(&stored), [1.0; 2], size, &mut spans);
        spans
    }

    #[test]
    fn the_outline_itself_is_inside() {
        assert_eq!(restored(&[1.0, 1.0, 1.0, 3.0, 3.0, 1.0]), [[11, 14], [21, 23], [31, 32]]);
        assert_eq!(restored(&[2.5, 3.5]), [[24, 25]]);
        assert_eq!(restored(&[0.0, 0.0, 2.0, 1.0]), [[0, 1], [21, 22]]);
        assert!(restored(&[]).is_empty());
    }

    #[test]
    fn the_farthest_outline_is_clipped() {
        assert_eq!(restored(&[-1e6, -1e6, 1e6, 1e6, -1e6, 1e6]), [[0, 10], [11, 20], [22, 30], [33, 40]]);
    }
}
