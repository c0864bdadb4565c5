//! JSON numbers, quickly. Each function returns None for whatever it is not sure of, and the JSON library
//! then judges the whole record. Results carry the number of bytes read.

const POWERS: [f64; 8] = [1.0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7];
const BYTES: u64 = 0x0101_0101_0101_0101;

/// Eight bytes with digits turned into their values, and the top bit of every byte that is no digit.
#[inline(always)]
pub fn digits(bytes: &[u8]) -> Option<(u64, u64)> {
    let word = u64::from_le_bytes(*bytes.first_chunk()?) ^ (BYTES * 0x30);
    // A carry out of a byte that is no digit can only mark more bytes, never fewer.
    Some((word, (word.wrapping_add(BYTES * 0x76) | word) & (BYTES * 0x80)))
}

/// The value of the first `count` digits, from 1 to 8.
#[inline(always)]
pub fn value(word: u64, count: usize) -> u64 {
    let word = word << (64 - 8 * count);
    let pairs = (word.wrapping_mul((10 << 8) + 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul((100 << 16) + 1) >> 16) & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul((10_000 << 32) + 1) >> 32
}

/// An integer of up to 18 digits. What follows is the caller's to check.
#[inline(always)]
pub fn integer(bytes: &[u8]) -> Option<(i64, usize)> {
    let (word, others) = digits(bytes)?;
    let count = others.trailing_zeros() as usize / 8;
    if (1..8).contains(&count) && (word as u8 != 0 || count == 1) {
        return Some((value(word, count) as i64, count));
    }
    let sign = usize::from(bytes[0] == b'-');
    let count = bytes[sign..].iter().take(19).take_while(|byte| byte.is_ascii_digit()).count();
    if !(1..=18).contains(&count) || (bytes[sign] == b'0' && count > 1) {
        return None;
    }
    let size = bytes[sign..sign + count].iter().fold(0, |sum, digit| sum * 10 + i64::from(digit - b'0'));
    Some((if sign == 1 { -size } else { size }, sign + count))
}

/// A correctly rounded float. Negative zero is read as zero.
#[inline(always)]
pub fn float(bytes: &[u8]) -> Option<(f64, usize)> {
    let (word, others) = digits(bytes)?;
    let whole = others.trailing_zeros() as usize / 8;
    if (1..7).contains(&whole) && (word as u8 != 0 || whole == 1) {
        let point = bytes[whole] == b'.';
        let end = if point { (others & (others - 1)).trailing_zeros() as usize / 8 } else { whole };
        let next = *bytes.get(end)?;
        // A decimal of up to 7 digits is an integer over a power of ten, both exact: one rounding.
        if next | 0x20 != b'e' && !next.is_ascii_digit() && end != whole + 1 {
            let low = (1 << (8 * whole)) - 1;
            let count = end - usize::from(point);
            let mantissa = value((word & low) | (word >> 8 & !low), count);
            return Some((mantissa as i64 as f64 / POWERS[(count - whole) & 7], end));
        }
    }
    long_float(bytes)
}

#[inline(never)]
fn long_float(bytes: &[u8]) -> Option<(f64, usize)> {
    long_decimal(bytes).or_else(|| any_float(bytes))
}

/// Each power of ten that fits a word, the top 64 bits of its inverse rounded down, and its length in bits.
const TENS: [(u64, u64, u32); 20] = {
    let (mut tens, mut exponent) = ([(1, 0, 0); 20], 1);
    while exponent < tens.len() {
        let power = 10u64.pow(exponent as u32);
        let bits = power.ilog2() + 1;
        tens[exponent] = (power, ((1u128 << (63 + bits)) / power as u128) as u64, bits);
        exponent += 1;
    }
    tens
};

/// A decimal of up to 19 digits with no sign or exponent, which is how Python writes nearly every float.
#[inline(always)]
fn long_decimal(bytes: &[u8]) -> Option<(f64, usize)> {
    let bytes: &[u8; 40] = bytes.first_chunk()?;
    let (word, others) = digits(bytes)?;
    let whole = others.trailing_zeros() as usize / 8;
    if !(1..8).contains(&whole) || bytes[whole] != b'.' || (word as u8 == 0 && whole > 1) {
        return None;
    }
    let (mut mantissa, mut places) = (value(word, whole), 0);
    for turn in 0..3 {
        let (word, others) = digits(&bytes[whole + 1 + 8 * turn..])?;
        let count = others.trailing_zeros() as usize / 8;
        // There may be no digit left, so they are moved to the end of the word here.
        let more = value(word.unbounded_shl(64 - 8 * count as u32), 8);
        mantissa = mantissa.wrapping_mul(TENS[count].0).wrapping_add(more);
        places += count;
        if count < 8 {
            break;
        }
    }
    let length = whole + 1 + places;
    let significant = places + if word as u8 == 0 { 0 } else { whole };
    if places == 0 || significant > 19 || mantissa == 0 || bytes[length] | 0x20 == b'e' {
        return None;
    }
    // The exact quotient lies less than 2 above this, so it rounds as both ends do if they agree.
    let ((_, inverse, bits), zeros) = (TENS[places], mantissa.leading_zeros());
    let least = ((u128::from(mantissa << zeros) * u128::from(inverse)) >> 65) as i64;
    let scale = f64::from_bits(u64::from(1023 + 2 - zeros - bits) << 52);
    (least as f64 == (least + 2) as f64).then_some((least as f64 * scale, length))
}

#[inline(never)]
fn any_float(bytes: &[u8]) -> Option<(f64, usize)> {
    // The float library also takes "01", "1.", ".5" and "nan", which are not JSON.
    let (_, whole) = integer(bytes)?;
    if *bytes.get(whole)? == b'.' && !bytes.get(whole + 1)?.is_ascii_digit() {
        return None;
    }
    let (value, count) = fast_float2::parse_partial::<f64, _>(bytes).ok()?;
    (value.is_finite() && count < 64).then_some((value + 0.0, count))
}

#[cfg(test)]
pub(super) mod tests {
    use jiter::Jiter;

    use super::*;

    /// Every text of up to `length` bytes of the alphabet, followed by padding.
    pub fn each_text(alphabet: &[u8], length: u32, before: &str, after: &str, mut check: impl FnMut(&[u8])) {
        let base = alphabet.len();
        for (length, code) in
            (0..=length).flat_map(|length| (0..base.pow(length)).map(move |code| (length, code)))
        {
            let middle = (0..length).map(|place| alphabet[code / base.pow(place) % base]);
            check(&before.bytes().chain(middle).chain(after.bytes()).collect::<Vec<_>>());
        }
    }

    #[test]
    fn short_texts_read_as_the_library_reads_them() {
        let mut read = 0;
        for before in ["", "12", "1234.", "0.0000"] {
            each_text(b"079.-e", 6, before, ", 1234567890, 1234567890, 1234567890, 1234567890", |text| {
                let mut parser = Jiter::new(text);
                let whole = |count: &usize| text[*count] == b',';
                let theirs = parser.next_float().ok().filter(|value| value.is_finite());
                let theirs = theirs
                    .map(|value| ((value + 0.0).to_bits(), parser.current_index()))
                    .filter(|found| whole(&found.1));
                let ours = float(text).filter(|found| whole(&found.1));
                assert_eq!(
                    ours.map(|(value, count)| (value.to_bits(), count)),
                    theirs,
                    "{}",
                    text.escape_ascii()
                );
                if let Some((value, _)) = integer(text).filter(|found| whole(&found.1)) {
                    assert_eq!(Some(value as f64), ours.map(|found| found.0));
                }
                read += usize::from(ours.is_some());
            });
        }
        assert!(read > 10_000);
    }

    /// Floats as Python writes them, and decimals that are hard to round.
    pub fn each_long_decimal(mut check: impl FnMut(String)) {
        let mut state = 1u64;
        for turn in 0..10_000 {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            let value = (state >> 11) as f64 / 2f64.powi(30 + turn % 32);
            check(format!("{value:?}"));
            check(format!("{:?}", f64::from(value as f32)));
            // These digits lie next to the middle between two floats, on either side of it.
            let middle = ((u128::from(state >> 11 | 1 << 52) * 2 + 1) * 10u128.pow(16)) >> 44;
            for digits in [middle - 1, middle, middle + 1].map(|digits| digits.to_string()) {
                let (whole, fraction) = digits.split_at(digits.len() - 16);
                check(format!("{whole}.{fraction}"));
            }
        }
    }

    #[test]
    fn long_decimals_are_rounded_as_the_standard_library_rounds_them() {
        let mut quick = 0;
        each_long_decimal(|text| {
            let found = long_decimal(format!("{text},{:40}", "").as_bytes());
            assert!(found.is_none_or(|found| found == (text.parse().unwrap(), text.len())), "{text}");
            quick += usize::from(found.is_some());
        });
        assert!(quick > 15_000);
    }
}
