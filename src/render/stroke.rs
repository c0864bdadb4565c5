//! How much of each pixel a line covers. Its ends and corners are round, so a line of one point is a dot.

use std::ops::Range;

pub type Point = [f32; 2];

/// One line's cover of a picture, from 0 to 255. Where the line crosses itself, it covers a pixel once.
pub struct Cover {
    width: usize,
    height: usize,
    shares: Vec<u8>,
    touched: Vec<usize>,
}

impl Cover {
    pub fn new(width: usize, height: usize) -> Self {
        Self { width, height, shares: vec![0; width * height], touched: Vec::new() }
    }

    pub fn add_line(&mut self, points: &[Point], thickness: f32) {
        for pair in points.windows(2) {
            self.add_segment(pair[0], pair[1], thickness);
        }
    }

    /// `dashes` are the lengths of a dash and of a gap, without the round ends.
    pub fn add_dashes(&mut self, points: &[Point], thickness: f32, [dash, gap]: [f32; 2]) {
        // Where the latest dash began, measured from the start of the segment.
        let mut start = 0.0;
        for pair in points.windows(2) {
            let ([x, y], [dx, dy]) = (pair[0], [pair[1][0] - pair[0][0], pair[1][1] - pair[0][1]]);
            let length = dx.hypot(dy);
            let at = |distance: f32| {
                let share = distance.clamp(0.0, length) / length.max(f32::MIN_POSITIVE);
                [x + share * dx, y + share * dy]
            };
            loop {
                if start + dash >= 0.0 {
                    self.add_segment(at(start), at(start + dash), thickness);
                }
                if start + dash + gap > length {
                    break;
                }
                start += dash + gap;
            }
            start -= length;
        }
    }

    /// Visits each covered pixel's place and share, and leaves nothing covered.
    pub fn drain(&mut self, mut visit: impl FnMut(usize, u8)) {
        for place in self.touched.drain(..) {
            visit(place, std::mem::take(&mut self.shares[place]));
        }
    }

    fn add_segment(&mut self, [x, y]: Point, to: Point, thickness: f32) {
        let (dx, dy, reach) = (to[0] - x, to[1] - y, thickness / 2.0 + 0.5);
        let inverse = 1.0 / (dx * dx + dy * dy).max(1e-12);
        for row in pixels(y, to[1], reach, self.height) {
            let down = row as f32 + 0.5 - y;
            // Only the part of the segment that lies within reach of this row can cover any of it.
            let across_at = |height: f32| x + dx * (height / dy).clamp(0.0, 1.0);
            let [first, last] =
                if dy == 0.0 { [x, to[0]] } else { [down - reach, down + reach].map(across_at) };
            for column in pixels(first, last, reach, self.width) {
                let across = column as f32 + 0.5 - x;
                let along = ((across * dx + down * dy) * inverse).clamp(0.0, 1.0);
                let distance = ((across - along * dx).powi(2) + (down - along * dy).powi(2)).sqrt();
                // The cast stops at 0 and at 255.
                let share = ((reach - distance).min(thickness) * 255.0 + 0.5) as u8;
                let place = row * self.width + column;
                let held = &mut self.shares[place];
                if *held == 0 && share > 0 {
                    self.touched.push(place);
                }
                *held = share.max(*held);
            }
        }
    }
}

/// The pixels, of `count`, whose centres lie within `reach` of the span between `a` and `b`.
fn pixels(a: f32, b: f32, reach: f32, count: usize) -> Range<usize> {
    let [first, end] = [a.min(b) - reach, a.max(b) + reach].map(|edge| (edge + 0.5) as u32 as usize);
    first..end.min(count)
}
