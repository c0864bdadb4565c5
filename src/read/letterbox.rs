//! Masks that a model drew on its input, which is the image scaled to fit and centred in padding.

use std::ops::Range;

use crate::base::error::Result;
use crate::base::memory::room;
use crate::base::parallel::Workers;
use crate::geometry::mask::rle;
use crate::geometry::mask::spans::{Size, Span, append};

/// Restoring this many of the input's pixels is worth a thread's start.
const PIXELS_PER_THREAD: usize = 1 << 22;

/// Where one of the image's pixels has its centre: between two of the input's, along one axis.
#[derive(Clone, Copy)]
struct Sample {
    between: [usize; 2],
    /// They add up to twice the image's length, so that no step rounds.
    weights: [u64; 2],
}

/// A sample for each pixel along an axis. `gain` is the scale at which the whole image fits the input.
fn samples(input: u32, image: u32, gain: f64) -> Vec<Sample> {
    let filled = (f64::from(image) * gain).round_ties_even().clamp(1.0, input.into()) as u64;
    let (padding, whole) = ((u64::from(input) - filled) / 2, 2 * u64::from(image));
    let sample = |pixel: u64| {
        let centre = (u128::from(2 * pixel + 1) * u128::from(filled)).saturating_sub(image.into());
        let (before, past) = ((centre / u128::from(whole)) as u64, (centre % u128::from(whole)) as u64);
        let between = [before, (before + 1).min(filled - 1)].map(|at| (padding + at) as usize);
        Sample { between, weights: [whole - past, past] }
    };
    (0..image.into()).map(sample).collect()
}

/// The image's pixels that draw on any of the input's in `range`.
fn reaching(samples: &[Sample], range: Range<usize>) -> Range<usize> {
    samples.partition_point(|sample| sample.between[1] < range.start)
        ..samples.partition_point(|sample| sample.between[0] < range.end)
}

/// The run-length text, at the image's size, of each of `count` masks that lie row by row in `pixels`.
///
/// The padding is cut off and the rest is resized bilinearly. A pixel is inside if it comes to more than
/// half.
pub fn restore(
    pixels: &[u8],
    count: usize,
    input: Size,
    image: Size,
    workers: Workers,
) -> Result<Vec<Vec<u8>>> {
    if input.pixels() == 0 || image.pixels() == 0 {
        return Ok(vec![rle::encode(&[], image); count]);
    }
    // A sample for each row and column, and as much again for the spans of a column.
    room::<Sample>([2, image.height() as usize + image.width() as usize])?;
    let gain = |side: fn(Size) -> u32| f64::from(side(input)) / f64::from(side(image));
    let gain = gain(Size::height).min(gain(Size::width));
    let [down, across] = [Size::height, Size::width].map(|side| samples(side(input), side(image), gain));
    workers.sized(pixels.len(), PIXELS_PER_THREAD).map(pixels.chunks(input.pixels() as usize), |mask| {
        Ok(rle::encode(&resized(mask, input.width() as usize, &down, &across), image))
    })
}

fn resized(mask: &[u8], width: usize, down: &[Sample], across: &[Sample]) -> Vec<Span> {
    let (mut rows, mut columns) = (None::<Range<usize>>, vec![0; width]);
    for (y, row) in mask.chunks(width).enumerate() {
        if row.iter().fold(0, |any, pixel| any | pixel) != 0 {
            rows.get_or_insert(y..y).end = y + 1;
            columns.iter_mut().zip(row).for_each(|(any, pixel)| *any |= pixel);
        }
    }
    let is_set = |any: &u8| *any != 0;
    let (Some(rows), Some(left), Some(right)) =
        (rows, columns.iter().position(is_set), columns.iter().rposition(is_set))
    else {
        return Vec::new();
    };
    // Where the image is the larger, neighbouring rows lie between the same two of the input's.
    let rows = reaching(down, rows);
    let bands: Vec<_> = down[rows.clone()].chunk_by(|a, b| a.between == b.between).collect();
    let (mut spans, half) = (Vec::new(), across.len() as u64);
    let mut add = |start: usize, length: usize| append(&mut spans, [start as u32, (start + length) as u32]);
    for x in reaching(across, left..right + 1) {
        let Sample { between: [a, b], weights } = across[x];
        let blend = |y: usize| {
            weights[0] * u64::from(mask[y * width + a] != 0)
                + weights[1] * u64::from(mask[y * width + b] != 0)
        };
        let mut start = x * down.len() + rows.start;
        for band in &bands {
            let [upper, lower] = band[0].between.map(blend);
            if upper.min(lower) > half {
                add(start, band.len());
            } else if upper.max(lower) > half {
                for (at, Sample { weights, .. }) in (start..).zip(*band) {
                    if weights[0] * upper + weights[1] * lower > half * (weights[0] + weights[1]) {
                        add(at, 1);
                    }
                }
            }
            start += band.len();
        }
    }
    spans
}
