//! COCO's run-length text. Runs alternate between background and mask, starting with background.
//!
//! A number is written five bits to a character, lowest first, in two's complement. Characters count from
//! `0`, and bit 5 says that another follows. From the fourth run on, the number is the difference from
//! the run two before.

use fearless_simd::Level;

use super::spans::{Size, Span};
use super::vectors;
use crate::geometry::Fault;

pub(super) const MORE: u8 = 32;
/// Seven characters hold the difference of any two runs.
const MAX_BITS: u32 = 35;

/// What one pass over a mask's text finds, without decoding it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Measures {
    pub size: Size,
    pub area: u32,
    /// Left, top, width and height; zeros for an empty mask.
    pub bounds: [u32; 4],
}

impl Measures {
    /// From a mask's first pixel and the one after its last, the least row at which a run starts, and the most
    /// that a run's row and length add up to.
    pub(super) fn new(size: Size, area: u32, [first, end]: Span, [top, bottom]: [u64; 2]) -> Self {
        if area == 0 {
            return Self { size, area, bounds: [0; 4] };
        }
        // A run that passes the foot of a column goes on at the head of the next.
        let height = size.height();
        let (top, bottom) = if bottom > height.into() { (0, height) } else { (top as u32, bottom as u32) };
        let (left, right) = (first / height, (end - 1) / height + 1);
        Self { size, area, bounds: [left, top, right - left, bottom - top] }
    }
}

/// Takes the number that `text` starts with. None at the end, and at anything that is not a number.
#[inline(always)]
pub(super) fn number(text: &mut &[u8]) -> Option<i64> {
    let signed = |value: u64, bits: u32| (value << (64 - bits)) as i64 >> (64 - bits);
    let (first, mut rest) = text.split_first()?;
    let mut code = first.wrapping_sub(b'0');
    if code < MORE {
        *text = rest;
        return Some(signed(code.into(), 5));
    }
    let (mut value, mut bits) = (u64::from(code & 31), 5);
    while (MORE..2 * MORE).contains(&code) && bits < MAX_BITS {
        code = rest.split_off_first()?.wrapping_sub(b'0');
        value |= u64::from(code & 31) << bits;
        bits += 5;
    }
    (code < MORE).then(|| {
        *text = rest;
        signed(value, bits)
    })
}

/// Visits each run of background with the run of mask after it, which may be empty. Fails unless the text is
/// valid and its runs cover `size` exactly.
#[inline(always)]
fn pairs(whole: &[u8], size: Size, mut visit: impl FnMut(u32, u32)) -> Fault<()> {
    let (mut text, mut left) = (whole, i64::from(size.pixels()));
    let (mut gap, mut fill, mut first) = (0, 0, true);
    while let Some(step) = number(&mut text) {
        gap += step;
        fill = number(&mut text).map_or(0, |step| fill + step);
        left -= gap + fill;
        if (gap | fill | left) < 0 {
            return Err(if (gap | fill) < 0 { negative() } else { misfit("more", size) });
        }
        visit(gap as u32, fill as u32);
        if first {
            (gap, first) = (0, false);
        }
    }
    match (text.is_empty(), left) {
        (true, 0) => Ok(()),
        (true, _) => Err(misfit("fewer", size)),
        (false, _) => Err(unreadable(whole.len() - text.len())),
    }
}

#[cold]
fn negative() -> String {
    "the counts hold a negative run; encode the mask again".into()
}

#[cold]
fn misfit(amount: &str, size: Size) -> String {
    format!("the counts cover {amount} pixels than the size {size} has; check the size, or encode it again")
}

#[cold]
fn unreadable(at: usize) -> String {
    format!(
        "the counts are not COCO's run-length text, from character {}; give the text of \
         pycocotools.mask.encode, decoded as ASCII, or a list of runs",
        at + 1
    )
}

pub fn measure(text: &[u8], size: Size) -> Fault<Measures> {
    vectors::measure(Level::new(), text, size).map_or_else(|| measure_plainly(text, size), Ok)
}

/// Replaces `spans` with the mask's.
pub fn decode(text: &[u8], size: Size, spans: &mut Vec<Span>) -> Fault<()> {
    vectors::decode(Level::new(), text, size, spans).map_or_else(|| decode_plainly(text, size, spans), Ok)
}

/// [`measure`], one number at a time. This has the last word on what is valid.
pub fn measure_plainly(text: &[u8], size: Size) -> Fault<Measures> {
    let height = u64::from(size.height()).max(1);
    let (mut at, mut row, mut area) = (0, 0, 0);
    let (mut first, mut end, mut top, mut bottom) = (u32::MAX, 0, u64::MAX, 0);
    pairs(text, size, |gap, fill| {
        // Nearly every run starts in the column after the last, which takes no division.
        row += u64::from(gap);
        row = row.min(row.wrapping_sub(height));
        if row >= height {
            row %= height;
        }
        at += gap;
        if fill > 0 {
            (first, top) = (first.min(at), top.min(row));
            (at, row, area) = (at + fill, row + u64::from(fill), area + fill);
            (end, bottom) = (at, bottom.max(row));
        }
    })?;
    Ok(Measures::new(size, area, [first, end], [top, bottom]))
}

/// [`decode`], one number at a time.
pub fn decode_plainly(text: &[u8], size: Size, spans: &mut Vec<Span>) -> Fault<()> {
    spans.clear();
    let mut at = 0;
    pairs(text, size, |gap, fill| {
        at += gap + fill;
        match spans.last_mut() {
            _ if fill == 0 => {}
            Some(last) if last[1] == at - fill => last[1] = at,
            _ => spans.push([at - fill, at]),
        }
    })
}

/// Appends the text of `runs`, as they are.
fn write(runs: impl IntoIterator<Item = u32>, text: &mut Vec<u8>) {
    let mut before = [0; 2];
    for (index, run) in runs.into_iter().map(i64::from).enumerate() {
        let mut value = if index > 2 { run - before[index % 2] } else { run };
        before[index % 2] = run;
        while !(-16..16).contains(&value) {
            text.push(b'0' + MORE + (value & 31) as u8);
            value >>= 5;
        }
        text.push(b'0' + (value & 31) as u8);
    }
}

pub fn encode(spans: &[Span], size: Size) -> Vec<u8> {
    let changes = spans.as_flattened();
    let end = Some(size.pixels()).filter(|end| changes.last() != Some(end));
    let (mut at, mut text) = (0, Vec::with_capacity(changes.len() * 5 / 4 + 16));
    write(changes.iter().copied().chain(end).map(|next| next - std::mem::replace(&mut at, next)), &mut text);
    text
}

/// Appends the text of a plain list of runs.
pub fn write_list(runs: &[f64], text: &mut Vec<u8>) -> Fault<()> {
    if let Some(run) = runs.iter().find(|&&run| f64::from(run as u32) != run) {
        return Err(format!("the counts hold {run}; give whole numbers of pixels, from 0"));
    }
    text.reserve(runs.len());
    write(runs.iter().map(|&run| run as u32), text);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_runs_survive() {
        let size = Size::new(65535.0, 65537.0).unwrap();
        let spans = [[0, u32::MAX - 3], [u32::MAX - 2, u32::MAX - 1]];
        let (text, mut back) = (encode(&spans, size), Vec::new());
        decode(&text, size, &mut back).unwrap();
        assert_eq!(back, spans);
        assert_eq!(
            measure(&text, size),
            Ok(Measures { size, area: u32::MAX - 2, bounds: [0, 0, 65537, 65535] })
        );
    }

    #[test]
    fn bad_text_is_refused() {
        let size = Size::new(2.0, 2.0).unwrap();
        let fault = |text: &[u8]| measure(text, size).unwrap_err();
        assert!(fault(b"12").contains("fewer"));
        assert!(fault(b"14").contains("more"));
        assert!(fault(b"1O").contains("negative"));
        for text in [&b"1 3"[..], b"1P", b"1PPPPPPP0", b"1\xff"] {
            assert!(fault(text).contains("from character 2"));
        }
    }
}
