//! Text just as YOLO writes it. At anything else these give up, and the general way reads the file or words
//! its fault.

use super::Yolo;
use crate::dataset::{Checks, Row, Side};
use crate::read::coco::number;
use crate::read::lines::MAX_LINE_BYTES;

/// `value` with the leading digits appended, and what follows them.
#[inline(always)]
fn digits(mut bytes: &[u8], mut value: u64) -> (u64, &[u8]) {
    while let [digit @ b'0'..=b'9', rest @ ..] = bytes {
        (value, bytes) = (value.wrapping_mul(10).wrapping_add(u64::from(digit - b'0')), rest);
    }
    (value, bytes)
}

/// The number that `bytes` begin with, and what follows it.
#[inline(always)]
fn decimal(bytes: &[u8]) -> Option<(f64, &[u8])> {
    const POWERS: [f64; 15] =
        [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14];
    // Up to 15 digits, the mantissa and the power are exact, so there is one rounding.
    if let [first @ b'0'..=b'9', b'.', fraction @ ..] = bytes {
        let first = u64::from(first - b'0');
        // YOLO drops trailing zeros, so a loop over the digits would end where no processor can foresee.
        if let Some((word, others)) = number::digits(fraction)
            && let count @ 0..8 = others.trailing_zeros() as usize / 8
            && fraction[count] | 0x20 != b'e'
        {
            let mantissa = first * 100_000_000 + number::value(word & ((1 << (8 * count)) - 1), 8);
            return Some((mantissa as i64 as f64 / 1e8, &fraction[count..]));
        }
        if let (mantissa, rest) = digits(fraction, first)
            && let Some(power) = POWERS.get(fraction.len() - rest.len())
            && !matches!(rest, [b'e' | b'E', ..])
        {
            return Some((mantissa as i64 as f64 / power, rest));
        }
    }
    fast_float2::parse_partial(bytes).ok().map(|(value, count)| (value, &bytes[count..]))
}

#[inline(always)]
fn label(bytes: &[u8]) -> Option<(u32, &[u8])> {
    let (label, rest) = digits(bytes, 0);
    (1..=9).contains(&(bytes.len() - rest.len())).then_some((label as u32, rest))
}

#[inline(always)]
fn next_line(bytes: &[u8]) -> Option<&[u8]> {
    match bytes {
        [b'\n', rest @ ..] | [b'\r', b'\n', rest @ ..] | rest @ [] => Some(rest),
        _ => None,
    }
}

/// Appends the numbers of the first line to `numbers`. Returns its label, and the lines after it.
pub(super) fn line<'a>(bytes: &'a [u8], numbers: &mut Vec<f64>) -> Option<(u32, &'a [u8])> {
    let (label, mut rest) = label(bytes)?;
    while let [b' ', field @ ..] = rest {
        let value;
        (value, rest) = decimal(field)?;
        numbers.push(value);
    }
    (bytes.len() - rest.len() <= MAX_LINE_BYTES).then_some((label, next_line(rest)?))
}

impl Yolo {
    /// Reads a file of good boxes, with each row's label as its class.
    pub(super) fn plain_boxes(self, mut bytes: &[u8], checks: Checks, rows: &mut Vec<Row>) -> Option<()> {
        let numbers = if checks.side == Side::Predictions { 5 } else { 4 };
        while !bytes.is_empty() {
            let class;
            (class, bytes) = label(bytes)?;
            let mut values = [f64::NAN; 5];
            for value in &mut values[..numbers] {
                (*value, bytes) = decimal(bytes.strip_prefix(b" ")?)?;
            }
            bytes = next_line(bytes)?;
            let [a, b, c, d, value] = values;
            let row = Row { coordinates: [a, b, c, d], value, class, flags: 0 };
            (checks.accepts(&row) && !self.too_large(&row, checks)).then_some(())?;
            rows.push(row);
        }
        Some(())
    }
}
