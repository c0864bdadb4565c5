//! A shape as 32-bit words, which is how it waits in a temporary file. No release reads another's.

use bytemuck::{cast_slice, cast_slice_mut};

use super::mask::rle::Measures;
use super::mask::spans::Size;
use super::{ShapeColumns, ShapeKind, Shapes};

impl Shapes {
    /// Appends a row's shape. Its first word is the number of its words.
    pub fn write_words(&self, row: usize, words: &mut Vec<u32>) {
        let ((kind, range), start) = (self.items[row].clone(), words.len());
        let (ShapeColumns { text, vertices, points }, count) = (&self.columns, range.len() as u32);
        let (tag, bytes): (u32, &[u8]) = match kind {
            ShapeKind::Runs(_) => (0, &text[range]),
            ShapeKind::Polygons => (1, cast_slice(&vertices[range])),
            ShapeKind::DecimalKeypoints => (2, cast_slice(&vertices[range])),
            ShapeKind::Outline => (3, cast_slice(&points[range])),
            ShapeKind::Keypoints => (4, cast_slice(&points[range])),
            ShapeKind::Rotated(_) => (5, cast_slice(&points[range])),
        };
        words.extend([0, tag, count]);
        match kind {
            ShapeKind::Runs(Measures { size, area, bounds }) => {
                words.extend([size.height, size.width, area].into_iter().chain(bounds));
            }
            ShapeKind::Rotated(area) => words.extend(bytemuck::cast::<f64, [u32; 2]>(area)),
            _ => {}
        }
        let body = words.len();
        words.resize(body + bytes.len().div_ceil(4), 0);
        cast_slice_mut(&mut words[body..])[..bytes.len()].copy_from_slice(bytes);
        words[start] = (words.len() - start) as u32;
    }

    /// Adds the shape that [`Self::write_words`] left at the start of `words`.
    pub fn push_words(&mut self, words: &[u32]) {
        fn append<T: bytemuck::Pod>(column: &mut Vec<T>, count: u32, body: &[u32]) -> std::ops::Range<usize> {
            let start = column.len();
            column.resize(start + count as usize, T::zeroed());
            let bytes: &mut [u8] = cast_slice_mut(&mut column[start..]);
            bytes.copy_from_slice(&cast_slice(body)[..bytes.len()]);
            start..column.len()
        }
        let (ShapeColumns { text, vertices, points }, count, rest) =
            (&mut self.columns, words[2], &words[3..]);
        self.items.push(match words[1] {
            0 => {
                let size = Size { height: rest[0], width: rest[1] };
                let measures = Measures { size, area: rest[2], bounds: [rest[3], rest[4], rest[5], rest[6]] };
                (ShapeKind::Runs(measures), append(text, count, &rest[7..]))
            }
            1 => (ShapeKind::Polygons, append(vertices, count, rest)),
            2 => (ShapeKind::DecimalKeypoints, append(vertices, count, rest)),
            3 => (ShapeKind::Outline, append(points, count, rest)),
            4 => (ShapeKind::Keypoints, append(points, count, rest)),
            _ => (ShapeKind::Rotated(bytemuck::cast([rest[0], rest[1]])), append(points, count, &rest[2..])),
        });
    }

    /// Removes the shapes, and keeps their memory.
    pub fn clear(&mut self) {
        self.items.clear();
        self.columns.text.clear();
        self.columns.vertices.clear();
        self.columns.points.clear();
    }

    /// Adds a copy of a row's shape.
    pub fn push_from(&mut self, other: &Self, row: usize) {
        let mut words = Vec::new();
        other.write_words(row, &mut words);
        self.push_words(&words);
    }

    /// About how much memory the shapes take.
    pub fn bytes(&self) -> usize {
        let ShapeColumns { text, vertices, points } = &self.columns;
        size_of_val(&self.items[..]) + text.len() + size_of_val(&vertices[..]) + size_of_val(&points[..])
    }
}
