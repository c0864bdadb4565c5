//! Lists of plain decimals, such as polygons and keypoints, read 64 bytes at a time.
//!
//! Each function returns None for whatever it is not sure of, which includes the last bytes of the text.
//! Results carry the number of bytes read.

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

use crate::geometry::keypoints::{Decimal, EXPONENT_BITS};

/// A block of 64 bytes, and room to load a word at its end.
type Block = [u8; 72];

/// Two to the 52nd. Its last bit is worth 1, so an integer that is put in its bits is added to it.
pub(super) const WHOLE: f64 = (1u64 << 52) as f64;

/// The length of a list of plain decimals, or of a list of such lists.
pub fn skip(level: Level, bytes: &[u8]) -> Option<usize> {
    dispatch!(level, simd => skip_with(simd, bytes))
}

/// Appends the numbers of a list, if none has more than eight characters. Each is correctly rounded, and
/// negative zero is read as zero.
pub fn short_numbers(level: Level, bytes: &[u8], numbers: &mut Vec<f64>) -> Option<usize> {
    let before = numbers.len();
    let length = dispatch!(level, simd => short_numbers_with(simd, bytes, numbers));
    if length.is_none() {
        numbers.truncate(before);
    }
    length
}

/// Appends the first two of every three numbers of such a list, if their count is a multiple of three.
pub fn short_points(
    level: Level,
    bytes: &[u8],
    scratch: &mut Vec<f64>,
    points: &mut Vec<[Decimal; 2]>,
) -> Option<usize> {
    dispatch!(level, simd => short_points_with(simd, bytes, scratch, points))
}

#[inline(always)]
fn skip_with<S: Simd>(simd: S, bytes: &[u8]) -> Option<usize> {
    let after_space = |at: usize| {
        let count = bytes.get(at..)?.iter().position(|byte| !matches!(byte, b' ' | b'\n' | b'\r' | b'\t'))?;
        Some(at + count)
    };
    let mut at = after_space(1)?;
    if bytes[0] != b'[' || bytes[at] != b'[' {
        return each_block(simd, bytes, |_, _, _| Some(()));
    }
    loop {
        at = after_space(at + each_block(simd, &bytes[at..], |_, _, _| Some(()))?)?;
        match bytes[at] {
            b']' => return Some(at + 1),
            b',' => at = after_space(at + 1)?,
            _ => return None,
        }
    }
}

#[inline(always)]
fn short_numbers_with<S: Simd>(simd: S, bytes: &[u8], numbers: &mut Vec<f64>) -> Option<usize> {
    append_converted(
        simd,
        bytes,
        numbers,
        #[inline(always)]
        |words| {
            // Both the integer and the power of ten are exact, so there is one rounding.
            let (integer, whole, is_negative) = parts::<S>(words);
            let power = eight_digits::<S>((whole ^ whole >> 8) & 0x0101_0101_0101_0101);
            let size = float::<S>(integer) / float::<S>(power);
            is_negative.select(-size + 0.0, size)
        },
    )
}

#[inline(always)]
fn short_points_with<S: Simd>(
    simd: S,
    bytes: &[u8],
    scratch: &mut Vec<f64>,
    points: &mut Vec<[Decimal; 2]>,
) -> Option<usize> {
    scratch.clear();
    // Each decimal waits in the low bits of a float.
    let length = append_converted(
        simd,
        bytes,
        scratch,
        #[inline(always)]
        |words| {
            let (integer, whole, is_negative) = parts::<S>(words);
            let signed = is_negative.select(!integer + 1, integer);
            S::f64s::from_bits(signed << EXPONENT_BITS | (!whole).count_ones() >> 3)
        },
    )?;
    let (triples, []) = scratch.as_chunks::<3>() else { return None };
    let before = points.len();
    points.resize(before + triples.len(), [0; 2]);
    for (point, [x, y, _]) in points[before..].iter_mut().zip(triples) {
        *point = [x.to_bits() as Decimal, y.to_bits() as Decimal];
    }
    Some(length)
}

/// Appends the first eight bytes of each number of a list, and then converts whole vectors of those words.
#[inline(always)]
fn append_converted<S: Simd>(
    simd: S,
    bytes: &[u8],
    numbers: &mut Vec<f64>,
    convert: impl Fn(S::u64s) -> S::f64s,
) -> Option<usize> {
    /// Few blocks hold more numbers. Taking this many from each spares the processor a guess at the count.
    const USUAL: usize = 10;
    let (before, mut carried) = (numbers.len(), 0);
    let length = each_block(
        simd,
        bytes,
        #[inline(always)]
        |block, inside, mut starts| {
            // A number of nine bytes lies within this block, or began in the one before.
            let twos = inside & inside >> 1;
            let fours = twos & twos >> 2;
            if fours & fours >> 4 & inside >> 8 != 0 || carried + inside.trailing_ones() > 8 {
                return None;
            }
            carried = inside.leading_ones();
            let count = numbers.len() + starts.count_ones() as usize;
            while starts != 0 {
                numbers.extend((0..USUAL).map(|_| {
                    let word = block[starts.trailing_zeros() as usize..].first_chunk().copied();
                    starts &= starts.wrapping_sub(1);
                    f64::from_le_bytes(word.unwrap_or_default())
                }));
            }
            numbers.truncate(count);
            Some(())
        },
    )?;
    let (count, lanes) = (numbers.len() - before, S::f64s::LEN);
    numbers.extend_from_slice(&[0.0; 8][..lanes]);
    for words in numbers[before..][..count.next_multiple_of(lanes)].chunks_exact_mut(lanes) {
        convert(S::f64s::from_slice(simd, words).to_bits()).store_slice(words);
    }
    numbers.truncate(before + count);
    Some(length)
}

/// Moves the bits of one block after another to later bytes, and keeps what passes the end for the next.
#[derive(Clone, Copy, Default)]
struct Carry(u64);

impl Carry {
    #[inline(always)]
    fn shift(&mut self, bits: u64, count: u32) -> u64 {
        bits << count | std::mem::replace(&mut self.0, bits >> (64 - count))
    }

    /// The first byte after each of `marks` that is not among `skipped`. No byte is both.
    #[inline(always)]
    fn next(&mut self, marks: u64, skipped: u64) -> u64 {
        // Adding a bit to the start of a run of bits carries it to the byte after the run.
        let (sum, is_open) = self.shift(marks, 1).overflowing_add(skipped);
        self.0 |= u64::from(is_open);
        sum & !skipped
    }
}

/// Checks a list that is not empty, and visits each block with a bit for each byte of its numbers, and a bit
/// for each number's first. No block's place depends on the text, so the processor works on several at once.
#[inline(always)]
fn each_block<S: Simd>(
    simd: S,
    bytes: &[u8],
    mut visit: impl FnMut(&Block, u64, u64) -> Option<()>,
) -> Option<usize> {
    let mut at = bytes.starts_with(b"[").then_some(1)?;
    let [mut number, mut sign, mut point, mut fraction, mut zero] = [Carry(0); 5];
    let mut separator = Carry(1);
    loop {
        let block: &Block = bytes[at..].first_chunk()?;
        let text = u8x64::from_slice(simd, &block[..64]);
        let brackets = places(text, b']');
        let (used, separators) = (brackets ^ brackets.wrapping_sub(1), places(text, b',') | brackets);
        let digits = (text - b'0').simd_lt(10).to_bitmask();
        let (points, signs) = (places(text, b'.'), places(text, b'-'));
        let inside = digits | points | signs;
        let spaces = !(inside | separators);
        let mut wrong = spaces & !places(text, b' ');
        if wrong & used != 0 {
            wrong &= !(places(text, b'\n') | places(text, b'\r') | places(text, b'\t'));
        }
        let (starts, signed) = (inside & !number.shift(inside, 1), sign.shift(signs, 1));
        wrong |= starts ^ separator.next(separators, spaces);
        wrong |= signs & !starts | (signed | point.shift(points, 1)) & !digits | points & starts;
        wrong |= fraction.next(points, digits) & points;
        wrong |= zero.shift((starts | signed) & places(text, b'0'), 1) & digits;
        // The library has a limit for the length of a number.
        if wrong & used != 0 || separators == 0 {
            return None;
        }
        visit(block, inside & used, starts & used)?;
        if brackets != 0 {
            return Some(at + brackets.trailing_zeros() as usize + 1);
        }
        at += 64;
    }
}

#[inline(always)]
fn places<S: Simd>(text: u8x64<S>, byte: u8) -> u64 {
    text.simd_eq(byte).to_bitmask()
}

/// Without its point, and filled up with zeros, the number that a word begins with is an integer of eight
/// digits. Returns that integer, the bits of the bytes before the point, and whether there is a sign.
#[inline(always)]
fn parts<S: Simd>(words: S::u64s) -> (S::u64s, S::u64s, S::mask64s) {
    let text: S::u8s = words.bitcast();
    // Of the bytes that a number may hold or end at, only those that end it lie outside `-` to `9`.
    let inside = before_first::<S>((text - b'-').simd_gt(b'9' - b'-'));
    let whole = before_first::<S>(text.simd_eq(b'.')) & inside;
    // A sign becomes a leading zero.
    let digits = text.saturating_sub(b'0').bitcast::<S::u64s>() & inside;
    let integer = eight_digits::<S>(digits & whole | digits >> 8 & !whole);
    (integer, whole, (words & 0xff).simd_eq(u64::from(b'-')))
}

/// In each word, all the bits of the bytes before the first that is marked.
#[inline(always)]
pub(super) fn before_first<S: Simd>(marks: S::mask8s) -> S::u64s {
    let marks: S::u64s = marks.to_vector().bitcast();
    (marks - 1) & !marks
}

#[inline(always)]
pub(super) fn eight_digits<S: Simd>(digits: S::u64s) -> S::u64s {
    let pairs: S::i16s = ((digits.bitcast::<S::u16s>() * ((10 << 8) + 1)) >> 8).bitcast();
    let weights: S::i16s = S::i32s::splat(digits.token(), 100 + (1 << 16)).bitcast();
    let fours: S::u64s = pairs.pairwise_dot_product(weights).bitcast();
    (fours & 0xffff_ffff) * 10_000 + (fours >> 32)
}

#[inline(always)]
pub(super) fn float<S: Simd>(integers: S::u64s) -> S::f64s {
    S::f64s::from_bits(integers | WHOLE.to_bits()) - WHOLE
}

#[cfg(test)]
mod tests {
    use jiter::{Jiter, JsonValue};

    use super::super::number::tests::each_text;
    use super::*;
    use crate::base::vectors::levels;
    use crate::geometry::keypoints::Keypoints;

    /// Checks every reading of a text against the library's, and returns whether it was skipped, and read.
    fn taken(level: Level, text: &[u8]) -> [bool; 2] {
        let (text, mut numbers) = ([text, &[b'}'; 72]].concat(), vec![7.0]);
        let (skipped, read) = (skip(level, &text), short_numbers(level, &text, &mut numbers));
        let mut points = Vec::new();
        let triples = short_points(level, &text, &mut vec![7.0], &mut points);
        assert_eq!(triples, read.filter(|_| numbers.len() % 3 == 1));
        let pairs = numbers[1..].chunks(3).filter(|_| triples.is_some()).flat_map(|triple| &triple[..2]);
        let converted = Keypoints::Decimals(&points).floats();
        assert!(pairs.map(|x| x.to_bits()).eq(converted.as_flattened().iter().map(|x| x.to_bits())));
        if skipped.or(read).is_some() {
            let (mut parser, shown) = (Jiter::new(&text), text.escape_ascii().to_string());
            let Ok(JsonValue::Array(items)) = parser.next_value() else { panic!("{shown}") };
            assert_eq!(skipped, Some(parser.current_index()), "{shown}");
            if read.is_some() {
                let theirs =
                    items.iter().map(|item| super::super::record::number("", item).unwrap().to_bits());
                assert!(read == skipped && theirs.eq(numbers.drain(1..).map(f64::to_bits)), "{shown}");
            }
        }
        assert_eq!(numbers, [7.0]);
        [skipped.is_some(), read.is_some()]
    }

    #[test]
    fn only_valid_lists_are_taken() {
        // The second start puts the end of a block among the varied bytes.
        for (before, length) in [("[".into(), 6), (format!("[{}", "1, ".repeat(20)), 5)] {
            let mut count = 0;
            each_text(b"01.-, []", length, &before, "]", |text| {
                count += usize::from(taken(Level::new(), text)[0])
            });
            assert!(count > 500);
        }
    }

    #[test]
    fn every_short_number_is_read_at_every_level() {
        let spelled = |turn: usize| {
            let (digits, whole) = ((10_000_000 + turn * 7_654_321 % 89_999_999).to_string(), 1 + turn % 8);
            let number = format!("{}{}.{}", ["", "-"][turn / 8 % 2], &digits[..whole], &digits[whole..]);
            number[..(2 + turn / 16 % 7).min(number.len())].trim_end_matches('.').to_owned()
        };
        for level in levels() {
            for (count, comma) in (1..130).zip([",", ", ", ",\r\n\t  ", " , "].into_iter().cycle()) {
                let numbers: Vec<_> = (count..2 * count).map(spelled).collect();
                assert_eq!(taken(level, format!("[{}]", numbers.join(comma)).as_bytes()), [true; 2]);
            }
            assert_eq!(taken(level, b"[0, -0, -0.0, 0.000001, 99999999, -9999999]"), [true; 2]);
            // The end of a block falls at each byte of these.
            for spaces in (54..64).map(|count| " ".repeat(count)) {
                let taken = |rest: &str| taken(level, format!("[1,{}{rest}]", &spaces[2..]).as_bytes());
                assert_eq!([taken("-123.567, 1"), taken("1234.5678")], [[true; 2], [true, false]]);
                assert_eq!(["1.2345.6", "-012", "12 34", "1,    ,2"].map(taken), [[false; 2]; 4]);
            }
            assert_eq!(taken(level, b"[ [1, 2],\n[3] ]"), [true, false]);
            for text in [&b"[1e2]"[..], b"[1/2]", b"[1:]", b"[1,\x0b2]", b"[\xb1]", b"[+1]"] {
                assert_eq!(taken(level, text), [false; 2]);
            }
        }
    }
}
