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

fn long_float(bytes: &[u8]) -> Option<(f64, usize)> {
    // The float library also takes "01", "1.", ".5" and "nan", which are not JSON.
    let (_, whole) = integer(bytes)?;
    if *bytes.get(whole)? == b'.' && !bytes.get(whole + 1)?.is_ascii_digit() {
        return None;
    }
    let (value, count) = fast_float2::parse_partial::<f64, _>(bytes).ok()?;
    (value.is_finite() && count < 64).then_some((value + 0.0, count))
}

/// The states of [`STEPS`], each as its bit offset in a row.
mod state {
    pub const FAILED: u64 = 0;
    pub const OPENED: u64 = 6;
    pub const COMMA: u64 = 12;
    pub const MINUS: u64 = 18;
    pub const ZERO: u64 = 24;
    pub const WHOLE: u64 = 30;
    pub const POINT: u64 = 36;
    pub const FRACTION: u64 = 42;
    pub const AFTER: u64 = 48;
}

/// The grammar of a list of plain decimals. A byte's row packs the next state for every state, so a step
/// is one shift, with no branch.
static STEPS: [u64; 256] = {
    use state::*;
    let mut rows = [0; 256];
    let mut byte = 0;
    while byte < 256 {
        let digit = WHOLE << WHOLE | FRACTION << POINT | FRACTION << FRACTION;
        rows[byte] = match byte as u8 {
            b'0' => digit | ZERO << OPENED | ZERO << COMMA | ZERO << MINUS,
            b'1'..=b'9' => digit | WHOLE << OPENED | WHOLE << COMMA | WHOLE << MINUS,
            b'-' => MINUS << OPENED | MINUS << COMMA,
            b'.' => POINT << ZERO | POINT << WHOLE,
            b',' => COMMA << ZERO | COMMA << WHOLE | COMMA << FRACTION | COMMA << AFTER,
            b' ' | b'\n' | b'\r' | b'\t' => {
                OPENED << OPENED
                    | COMMA << COMMA
                    | AFTER << ZERO
                    | AFTER << WHOLE
                    | AFTER << FRACTION
                    | AFTER << AFTER
            }
            _ => FAILED,
        };
        byte += 1;
    }
    rows
};

/// The length of a list of plain decimals, such as keypoints, or of a list of such lists, such as polygons.
pub fn skip_lists(bytes: &[u8]) -> Option<usize> {
    let after_space = |at: usize| {
        let count = bytes.get(at..)?.iter().position(|byte| !matches!(byte, b' ' | b'\n' | b'\r' | b'\t'))?;
        Some(at + count)
    };
    let list = |at: usize| {
        let inside = bytes.get(at..)?.strip_prefix(b"[")?;
        let length = memchr::memchr(b']', inside)?;
        let step = |state: u64, byte: &u8| STEPS[usize::from(*byte)] >> (state & 63);
        let last = inside[..length].iter().fold(state::OPENED, step) & 63;
        matches!(last, state::OPENED | state::ZERO | state::WHOLE | state::FRACTION | state::AFTER)
            .then_some(at + length + 2)
    };
    let mut at = after_space(1)?;
    if bytes[0] != b'[' || bytes[at] != b'[' {
        return list(0);
    }
    loop {
        at = after_space(list(at)?)?;
        match bytes[at] {
            b']' => return Some(at + 1),
            b',' => at = after_space(at + 1)?,
            _ => return None,
        }
    }
}

#[cfg(test)]
mod tests {
    use jiter::Jiter;

    use super::*;

    /// Every text of up to `length` bytes of the alphabet, followed by padding.
    fn each_text(alphabet: &[u8], length: u32, before: &str, after: &str, mut check: impl FnMut(&[u8])) {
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
            each_text(b"079.-e", 6, before, ", 1234567890", |text| {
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

    #[test]
    fn only_valid_lists_are_skipped() {
        let mut skipped = 0;
        each_text(b"01.-, []", 6, "[", "]}", |text| {
            if let Some(length) = skip_lists(text) {
                let mut parser = Jiter::new(text);
                assert_eq!(
                    parser.next_skip().map(|()| parser.current_index()),
                    Ok(length),
                    "{}",
                    text.escape_ascii()
                );
                skipped += 1;
            }
        });
        assert!(skipped > 1_000);
    }
}
