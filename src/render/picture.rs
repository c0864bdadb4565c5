//! A picture as a list of marks on white, and its pixels. Places are in pixels from the top left.

use super::png;
use super::stroke::{Cover, Point};
use crate::base::error::Result;
use crate::base::parallel::Workers;

pub type Colour = [u8; 3];

/// A point further off than this breaks its line, as NaN does. That bounds the number of dashes.
const FAR: f32 = 1e5;

pub enum Mark {
    /// Rectangles between these edges, with their colours row by row.
    Cells { columns: Vec<usize>, rows: Vec<usize>, colours: Vec<Colour> },
    /// Lines that points with NaN keep apart.
    Lines { points: Vec<Point>, thickness: f32, colour: Colour, opacity: f32, dashes: Option<[f32; 2]> },
    /// Text, as its share of each pixel of a rectangle.
    Stamp { left: isize, top: isize, width: usize, shares: Vec<u8>, colour: Colour },
}

pub struct Picture {
    pub width: usize,
    pub height: usize,
    pub dpi: f64,
    pub marks: Vec<Mark>,
}

impl Picture {
    pub fn png(&self, workers: Workers) -> Result<Vec<u8>> {
        Ok(png::encode(&self.pixels(workers)?, self.width, self.dpi))
    }

    fn pixels(&self, workers: Workers) -> Result<Vec<Colour>> {
        let mut pixels = vec![[255; 3]; self.width * self.height];
        let mut cover = Cover::new(self.width, self.height);
        for mark in &self.marks {
            match mark {
                Mark::Cells { columns, rows, colours } => self.fill(&mut pixels, columns, rows, colours),
                &Mark::Lines { ref points, thickness, colour, opacity, dashes } => {
                    for line in points.split(|point| !point.iter().all(|value| value.abs() < FAR)) {
                        workers.check()?;
                        match dashes {
                            Some(dashes) => cover.add_dashes(line, thickness, dashes),
                            None => cover.add_line(line, thickness),
                        }
                        cover.drain(|place, share| {
                            blend(&mut pixels[place], colour, (f32::from(share) * opacity + 0.5) as u8);
                        });
                    }
                }
                &Mark::Stamp { left, top, width, ref shares, colour } => {
                    let within = |place: isize, count| usize::try_from(place).ok().filter(|&at| at < count);
                    for (y, row) in (top..).zip(shares.chunks_exact(width)) {
                        for (x, &share) in (left..).zip(row).filter(|(_, share)| **share > 0) {
                            if let Some((x, y)) = within(x, self.width).zip(within(y, self.height)) {
                                blend(&mut pixels[y * self.width + x], colour, share);
                            }
                        }
                    }
                }
            }
        }
        Ok(pixels)
    }

    fn fill(&self, pixels: &mut [Colour], columns: &[usize], rows: &[usize], colours: &[Colour]) {
        let between = |edges: &[usize], count: usize| edges[0].min(count)..edges[1].max(edges[0]).min(count);
        for (down, colours) in rows.windows(2).zip(colours.chunks_exact(columns.len() - 1)) {
            let rows = between(down, self.height);
            if rows.is_empty() {
                continue;
            }
            let first = rows.start * self.width;
            for (across, &colour) in columns.windows(2).zip(colours) {
                pixels[first..][between(across, self.width)].fill(colour);
            }
            let whole = between(&[columns[0], columns[columns.len() - 1]], self.width);
            for row in rows.skip(1) {
                pixels.copy_within(first + whole.start..first + whole.end, row * self.width + whole.start);
            }
        }
    }
}

fn blend(pixel: &mut Colour, colour: Colour, share: u8) {
    let (share, rest) = (u16::from(share), u16::from(255 - share));
    for (old, new) in pixel.iter_mut().zip(colour) {
        *old = ((u16::from(*old) * rest + u16::from(new) * share + 127) / 255) as u8;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The red of each pixel of a picture that is 8 wide and 3 high.
    fn reds(marks: Vec<Mark>) -> Vec<Vec<u8>> {
        let pixels = Picture { width: 8, height: 3, dpi: 72.0, marks }.pixels(Workers::new(Some(1), None));
        pixels.unwrap().chunks(8).map(|row| row.iter().map(|pixel| pixel[0]).collect()).collect()
    }

    fn line(points: &[Point], opacity: f32, dashes: Option<[f32; 2]>) -> Mark {
        Mark::Lines { points: points.to_vec(), thickness: 1.0, colour: [0; 3], opacity, dashes }
    }

    #[test]
    fn a_line_shares_itself_between_the_pixels_that_it_straddles() {
        let rows = reds(vec![line(&[[-50.0, 1.0], [50.0, 1.0]], 1.0, None)]);
        assert_eq!(rows, [[127; 8], [127; 8], [255; 8]]);
    }

    #[test]
    fn a_faint_line_darkens_another_and_not_itself() {
        let (there, back, gap) = ([0.5, 0.5], [7.5, 0.5], [f32::NAN; 2]);
        assert_eq!(reds(vec![line(&[there, back, there], 0.5, None)])[0], [127; 8]);
        assert_eq!(reds(vec![line(&[there, back, gap, back, there], 0.5, None)])[0], [63; 8]);
    }

    #[test]
    fn dashes_carry_on_from_segment_to_segment() {
        let points = [[0.5, 0.5], [1.0, 0.5], [1.0, 0.5], [3.0, 0.5], [7.5, 0.5]];
        assert_eq!(reds(vec![line(&points, 1.0, Some([1.0, 2.0]))])[0], [0, 0, 255, 0, 0, 255, 0, 0]);
    }

    #[test]
    fn cells_and_stamps_stop_at_the_edge() {
        let cells = Mark::Cells { columns: vec![5, 6, 99], rows: vec![1, 99], colours: vec![[1; 3], [2; 3]] };
        let stamp = Mark::Stamp { left: -1, top: -1, width: 2, shares: vec![255; 4], colour: [9; 3] };
        let filled = [255, 255, 255, 255, 255, 1, 2, 2];
        assert_eq!(reds(vec![cells, stamp]), [[9, 255, 255, 255, 255, 255, 255, 255], filled, filled]);
    }
}
