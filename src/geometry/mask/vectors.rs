//! Reads run-length text a vector of characters at a time.
//!
//! Each function returns None for text that is bad, that does not fill a vector or whose numbers are too large
//! for the lanes, and where vectors are too narrow to gain. The plain reading in `rle` then judges it.

use fearless_simd::{Level, dispatch, prelude::*};

use super::rle::{MORE, Measures, number};
use super::spans::{Size, Span};

/// Positions below this are exact as f32, and no sum wraps before one of its terms has left the range.
const LIMIT: i32 = 1 << 24;
/// Numbers wait on the stack until there are this many.
const PIECE: usize = 256;
/// A lane reads a number of up to this many characters. The few longer ones are read plainly.
const SHORT: usize = 3;

pub(super) fn measure(level: Level, text: &[u8], size: Size) -> Option<Measures> {
    dispatch!(level, simd => measure_with(simd, text, size))
}

/// Replaces `spans` with the mask's. It also returns None for an empty run, unless that is the first.
pub(super) fn decode(level: Level, text: &[u8], size: Size, spans: &mut Vec<Span>) -> Option<()> {
    dispatch!(level, simd => decode_with(simd, text, size, spans))
}

#[inline(always)]
fn measure_with<S: Simd>(simd: S, text: &[u8], size: Size) -> Option<Measures> {
    let (height, inverse) = (size.height() as i32, 1.0 / size.height() as f32);
    let (zeros, limits) = (S::i32s::splat(simd, 0), S::i32s::splat(simd, LIMIT));
    let (mut area, mut first, mut end, mut top, mut bottom) = (zeros, limits, zeros, limits, zeros);
    each_vector(
        simd,
        text,
        size,
        #[inline(always)]
        |starts, fills, _| {
            // The column can be one out either way. As unsigned numbers, the true row is then the least.
            let column: S::i32s = (starts.to_float::<S::f32s>() * inverse).to_int();
            let near = (starts - column * height).cast_unsigned();
            let rows = near.min(near - height as u32).min(near + height as u32).cast_signed();
            let filled = fills.simd_gt(0);
            area += fills;
            first = filled.select(first.min(starts), first);
            end = filled.select(starts + fills, end);
            top = filled.select(top.min(rows), top);
            bottom = filled.select(bottom.max(rows + fills), bottom);
        },
    )?;
    let pixels = [first.reduce_min() as u32, end.reduce_max() as u32];
    Some(Measures::new(
        size,
        area.reduce_sum() as u32,
        pixels,
        [top.reduce_min() as u64, bottom.reduce_max() as u64],
    ))
}

#[inline(always)]
fn decode_with<S: Simd>(simd: S, text: &[u8], size: Size, spans: &mut Vec<Span>) -> Option<()> {
    spans.clear();
    spans.reserve(text.len() / 2 + S::i32s::LEN);
    each_vector(
        simd,
        text,
        size,
        #[inline(always)]
        |starts, fills, count| {
            let length = spans.len() + count;
            let (low, high) = starts.cast_unsigned().interleave((starts + fills).cast_unsigned());
            spans.extend_from_slice(low.as_slice().as_chunks().0);
            spans.extend_from_slice(high.as_slice().as_chunks().0);
            spans.truncate(length);
        },
    )?;
    let changes = spans.as_flattened();
    // A pass that never stops early is vectorised.
    changes.iter().zip(changes.get(1..)?).fold(true, |all, (a, b)| all & (a < b)).then_some(())
}

/// Visits the starts and the lengths of the mask's runs, and how many lanes hold one. The other lanes have a
/// length of 0. What was visited means nothing unless this succeeds.
#[inline(always)]
fn each_vector<S: Simd>(
    simd: S,
    text: &[u8],
    size: Size,
    mut visit: impl FnMut(S::i32s, S::i32s, usize),
) -> Option<()> {
    let (lanes, block) = (S::i32s::LEN, S::u8s::LEN);
    if is_narrow(simd) || text.len() < SHORT + block || text[text.len() - 1] >= b'0' + MORE {
        return None;
    }
    // Nothing is a difference from the first run, so the rest are pairs of a run of mask and a gap.
    let mut rest = text;
    let opening = small_number(&mut rest).filter(|run| *run >= 0)?;
    let (mut steps, mut held) = ([0; PIECE + 64], 0);
    while text.len() - rest.len() < SHORT {
        steps[held] = small_number(&mut rest)?;
        held += 1;
    }
    let (zeros, lane) = (S::i32s::splat(simd, 0), S::i32s::from_fn(simd, |lane| lane as i32));
    let (mut fill, mut gap, mut position, mut bits) = (zeros, zeros, zeros + opening, zeros);
    let mut at = text.len() - rest.len();
    while at < text.len() {
        while at < text.len() && held < PIECE {
            held += numbers(simd, text, at, &mut steps[held..][..block])?;
            at += block;
        }
        let used = if at < text.len() { PIECE } else { held };
        for (first, steps) in (0..used).step_by(2 * lanes).zip(steps.chunks_exact(2 * lanes)) {
            let (low, high) = steps.split_at(lanes);
            let (even, odd) = S::i32s::from_slice(simd, low).deinterleave(S::i32s::from_slice(simd, high));
            let (mut fills, mut gaps) = (running(simd, even, &mut fill), running(simd, odd, &mut gap));
            let count = (used - first).min(2 * lanes);
            if count < 2 * lanes {
                fills = lane.simd_lt(count.div_ceil(2) as i32).select(fills, zeros);
                gaps = lane.simd_lt((count / 2) as i32).select(gaps, zeros);
            }
            let next = running(simd, fills + gaps, &mut position);
            bits |= fills | gaps | next;
            visit(next - gaps - fills, fills, count.div_ceil(2));
        }
        steps.copy_within(PIECE..PIECE + block, 0);
        held -= used;
    }
    let is_whole = (bits & !(LIMIT - 1)).simd_eq(0) & position.simd_eq(i32::try_from(size.pixels()).ok()?);
    is_whole.all_true().then_some(())
}

/// Vectors of 128 bits are slower than the plain reading.
#[inline(always)]
fn is_narrow<S: Simd>(_: S) -> bool {
    S::i32s::LEN < 8
}

#[inline(always)]
fn small_number(text: &mut &[u8]) -> Option<i32> {
    number(text).filter(|value| value.abs() < LIMIT.into()).map(|value| value as i32)
}

/// The running sums of `values`, which go on from `total` and leave their last in all its lanes.
#[inline(always)]
fn running<S: Simd>(simd: S, mut values: S::i32s, total: &mut S::i32s) -> S::i32s {
    values += values.shift_elements_right::<1>(0);
    values += values.shift_elements_right::<2>(0);
    if S::i32s::LEN > 4 {
        values += values.shift_elements_right::<4>(0);
    }
    if S::i32s::LEN > 8 {
        values += values.shift_elements_right::<8>(0);
    }
    values += *total;
    *total = S::i32s::splat(simd, values[S::i32s::LEN - 1]);
    values
}

/// Writes the numbers that end in the block of characters from `at`, and returns how many there are.
#[inline(always)]
fn numbers<S: Simd>(simd: S, text: &[u8], at: usize, out: &mut [i32]) -> Option<usize> {
    // The last block is moved back to fit the text, and the lanes that it repeats are left out.
    let block = S::u8s::LEN;
    let start = at.min(text.len() - block);
    let is_new = S::i8s::from_fn(simd, |lane| lane as i8).simd_ge((at - start) as i8);
    // Each lane reads the number that would end at its character, backwards.
    let near = &text[start - SHORT..][..SHORT + block];
    let (last, second) = (codes(simd, &near[3..]), codes(simd, &near[2..]));
    let (third, fourth) = (codes(simd, &near[1..]), codes(simd, near));
    if last.cast_unsigned().simd_ge(2 * MORE).any_true() {
        return None;
    }
    let (more, zeros) = (MORE as i8, S::i8s::splat(simd, 0));
    let has_two = second.simd_ge(more);
    let has_three = has_two & third.simd_ge(more);
    let (signed, second, third) = ((last ^ 16) - 16, second - more, third - more);
    let ones = has_three.select(third, has_two.select(second, signed)).widen();
    let fives = has_three.select(second, has_two.select(signed, zeros)).widen();
    let tens = has_three.select(signed, zeros).widen();

    let ends = last.simd_lt(more) & is_new;
    let count = store::<S>(ones.0 + (fives.0 << 5) + (tens.0 << 10), ends.widen().0, out);
    store::<S>(ones.1 + (fives.1 << 5) + (tens.1 << 10), ends.widen().1, &mut out[count..]);
    let (mut long, ends) = ((ends & has_three & fourth.simd_ge(more)).to_bitmask(), ends.to_bitmask());
    while long != 0 {
        let before = &text[..start + long.trailing_zeros() as usize];
        let begins = before.iter().rposition(|&byte| byte < b'0' + MORE)? + 1;
        out[(ends & (long - 1) & !long).count_ones() as usize] = small_number(&mut &text[begins..])?;
        long &= long - 1;
    }
    Some(ends.count_ones() as usize)
}

#[inline(always)]
fn codes<S: Simd>(simd: S, text: &[u8]) -> S::i8s {
    (S::u8s::from_slice(simd, &text[..S::u8s::LEN]) - b'0').cast_signed()
}

/// Writes the values that are kept, and returns how many there are.
#[inline(always)]
fn store<S: Simd>(values: S::i16s, kept: S::mask16s, out: &mut [i32]) -> usize {
    let (low, high) = values.compress(kept).widen();
    let (first, second) = out[..S::i16s::LEN].split_at_mut(S::i32s::LEN);
    low.store_slice(first);
    high.store_slice(second);
    kept.to_bitmask().count_ones() as usize
}

#[cfg(test)]
mod tests {
    use super::super::rle::{decode_plainly, measure_plainly, write_list};
    use super::*;
    use crate::base::vectors::levels;

    /// Returns whether the best level took the text.
    fn agrees(text: &[u8], size: Size) -> bool {
        let (measures, mut expected, mut spans) = (measure_plainly(text, size).ok(), Vec::new(), Vec::new());
        let expected = decode_plainly(text, size, &mut expected).ok().map(|()| expected);
        for level in levels() {
            let shown = || format!("{level:?} {size} {}", text.escape_ascii());
            assert!(measure(level, text, size).is_none_or(|found| Some(found) == measures), "{}", shown());
            let decoded = decode(level, text, size, &mut spans);
            assert!(decoded.is_none() || Some(&spans) == expected.as_ref(), "{}", shown());
        }
        measure(Level::new(), text, size).is_some()
    }

    #[test]
    fn text_reads_as_it_does_plainly_even_when_damaged() {
        let mut state = 1u64;
        let mut random = |below: u32| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 33) as u32 % below
        };
        let mut taken = 0;
        for count in 60..600 {
            let height = [1, 3, 7, 100, 480, 1080, 20_000][count % 7];
            // Most masks keep to their columns. The others have empty runs, long runs and runs that wrap.
            let (wild, fill) = (count % 3 == 0, height / 4 + 1);
            let mut runs = vec![random(40) * height + height / 3];
            while runs.len() < count {
                let rise = random(3).min(height / 400);
                runs.extend(match random(if wild { 30 } else { 3 }) {
                    27 => [random(2), random(2)],
                    28 => [random(3 * height), random(3 * height)],
                    29 => [fill, random(1 << 20)],
                    _ => [fill + rise, height.saturating_sub(fill + rise).max(1)],
                });
            }
            runs.truncate(count);
            let width = runs.iter().sum::<u32>().div_ceil(height);
            runs[count - 1] += width * height - runs.iter().sum::<u32>();
            let (size, mut text) = (Size { height, width }, Vec::new());
            write_list(&runs.into_iter().map(f64::from).collect::<Vec<_>>(), &mut text).unwrap();
            assert!(measure_plainly(&text, size).is_ok());
            taken += usize::from(agrees(&text, size));
            agrees(&text, Size { width: width + 1, ..size });
            let at = random(text.len() as u32) as usize;
            agrees(&[&text[..at], &b"PPPPPPPP"[..count % 9], &text[at..]].concat(), size);
            text[at] = b"0O?PoO/p\xb0"[count % 9];
            agrees(&text, size);
        }
        assert!(taken > 450 || dispatch!(Level::new(), simd => is_narrow(simd)));
    }
}
