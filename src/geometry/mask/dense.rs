//! Turns arrays of pixels into run-length text.

use std::fmt::Display;

use super::rle;
use super::spans::{Size, Span, between};
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::geometry::Fault;
use crate::refusal;

/// Encoding this many pixels is worth a thread's start.
const PIXELS_PER_THREAD: usize = 1 << 22;

/// Dense masks of one size, laid end to end.
#[derive(Clone, Copy)]
pub enum Pixels<'a> {
    /// A mask changes wherever the byte does, as in pycocotools. Booleans need no other rule.
    Changes(&'a [u8]),
    /// In this and the next two, 1 and 255 are inside, 0 is outside, and any other value is refused.
    Bytes(&'a [u8]),
    Singles(&'a [f32]),
    Doubles(&'a [f64]),
}

impl Pixels<'_> {
    /// The run-length text of each of `count` masks, which `source` names.
    pub fn encode(
        self,
        source: &str,
        count: usize,
        size: Size,
        by_column: bool,
        workers: Workers,
    ) -> Result<Vec<Vec<u8>>> {
        let each = size.pixels() as usize;
        workers.sized(count * each, PIXELS_PER_THREAD).map(0..count, |index| {
            let range = index * each..(index + 1) * each;
            let spans = match self {
                // Bytes of 0 and 1 are read where they lie.
                Self::Bytes(all) if all[range.clone()].iter().fold(0, |bits, byte| bits | byte) > 1 => {
                    from_values(&all[range], size, by_column)
                }
                Self::Changes(all) | Self::Bytes(all) => Ok(from_pixels(&all[range], size, by_column)),
                Self::Singles(all) => from_values(&all[range], size, by_column),
                Self::Doubles(all) => from_values(&all[range], size, by_column),
            };
            let spans = spans.map_err(|fault| refusal!(Record, "{source} {fault}"))?;
            Ok(rle::encode(&spans, size))
        })
    }
}

/// Visits each position at which two slices of one length differ.
fn differences(a: &[u8], b: &[u8], mut visit: impl FnMut(usize)) {
    const BLOCK: usize = 16;
    let ((a_blocks, a_rest), (b_blocks, b_rest)) = (a.as_chunks::<BLOCK>(), b.as_chunks::<BLOCK>());
    let mut scan = |start: usize, a: &[u8], b: &[u8]| {
        (start..).zip(a.iter().zip(b)).filter(|(_, (a, b))| a != b).for_each(|(at, _)| visit(at));
    };
    for (block, (a, b)) in a_blocks.iter().zip(b_blocks).enumerate() {
        if a != b {
            scan(block * BLOCK, a, b);
        }
    }
    scan(a_blocks.len() * BLOCK, a_rest, b_rest);
}

/// The mask starts empty and changes wherever the value does. `pixels` has `size.pixels()` values, laid out
/// column by column or else row by row.
pub fn from_pixels(pixels: &[u8], size: Size, by_column: bool) -> Vec<Span> {
    let Some(&first) = pixels.first() else { return Vec::new() };
    let mut changes = if first == 0 { Vec::new() } else { vec![0] };
    let (height, width, count) = (size.height as usize, size.width as usize, pixels.len());
    if by_column {
        differences(&pixels[..count - 1], &pixels[1..], |at| changes.push(at as u32 + 1));
    } else {
        // Comparing whole rows reads memory in order, and the few changes are cheaper to sort than the
        // pixels are to transpose.
        differences(&pixels[..count - width], &pixels[width..], |at| {
            changes.push((at % width * height + at / width + 1) as u32);
        });
        differences(&pixels[count - width..count - 1], &pixels[1..width], |column| {
            changes.push(((column + 1) * height) as u32);
        });
        changes.sort_unstable();
    }
    between(&changes, size).collect()
}

/// As [`from_pixels`], where 1 and 255 are inside, 0 is outside, and any other value is refused.
fn from_values<T: Copy + PartialEq + From<u8> + Display>(
    values: &[T],
    size: Size,
    by_column: bool,
) -> Fault<Vec<Span>> {
    let [outside, inside, white] = [0, 1, 255].map(T::from);
    let known = |value: T| (value == outside) | (value == inside) | (value == white);
    // A pass that never stops early is vectorised.
    if !values.iter().fold(true, |all, &value| all & known(value))
        && let Some(&value) = values.iter().find(|&&value| !known(value))
    {
        return Err(format!("holds {value}; give 0 or 1, for instance with masks > 0.5"));
    }
    let pixels: Vec<_> = values.iter().map(|&value| u8::from(value != outside)).collect();
    Ok(from_pixels(&pixels, size, by_column))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_layouts_give_the_same_spans() {
        let size = Size::new(2.0, 3.0).unwrap();
        assert_eq!(from_pixels(&[1, 0, 0, 1, 1, 1], size, true), [[0, 1], [3, 6]]);
        assert_eq!(from_pixels(&[1, 0, 1, 0, 1, 1], size, false), [[0, 1], [3, 6]]);
    }
}
