//! Detects a file that two runs wrote to. YOLO's `save_txt` appends, and so do most scripts.

use std::path::Path;

use memchr::memmem;

use crate::base::error::Result;
use crate::dataset::Row;
use crate::geometry::{Arithmetic, BoxFormat};
use crate::refuse;

/// How much a file shows of a second run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sign {
    /// It is too short to show a run that differs from the first.
    TooShort,
    None,
    /// One row comes again, which may also be a duplicate that the detector made.
    RepeatedRow,
    /// It holds one row, again and again.
    OnlyRow,
    /// The scores start over, on much the same boxes.
    Restart,
    RepeatedRows,
}

/// Whether the text starts over, and goes on as before until the first or the second writing ends. Two runs
/// of one model do so even at different confidence thresholds.
pub fn in_text(bytes: &[u8]) -> Sign {
    let bytes = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes).trim_ascii();
    let Some(end) = memchr::memchr(b'\n', bytes) else { return Sign::TooShort };
    let first = bytes[..end].trim_ascii_end();
    let starts = memmem::find_iter(&bytes[end..], first).map(|at| end + at);
    let sign = |start: usize| {
        let (earlier, later) = (bytes[..start].trim_ascii_end(), &bytes[start..]);
        let (short, long) = if earlier.len() < later.len() { (earlier, later) } else { (later, earlier) };
        let whole_lines = long.strip_prefix(short)?.first().is_none_or(u8::is_ascii_whitespace);
        let varies = |text: &[u8]| text.split(|byte| *byte == b'\n').any(|line| line.trim_ascii() != first);
        whole_lines.then(|| match (varies(short), varies(long)) {
            (true, _) => Sign::RepeatedRows,
            (_, true) => Sign::RepeatedRow,
            _ => Sign::OnlyRow,
        })
    };
    starts.filter(|&start| bytes[start - 1] == b'\n').take(8).filter_map(sign).max().unwrap_or(Sign::TooShort)
}

/// YOLO writes an image's rows in order of confidence, so a run of another model shows as a second such
/// stretch that finds the same objects. Suppression leaves no such pairs within one run.
pub fn in_rows(rows: &[Row], format: BoxFormat) -> Sign {
    const MOST_RUNS: usize = 4;
    const SAMPLE: usize = 4;
    if rows.len() < 4 {
        return Sign::TooShort;
    }
    let same_object = |a: &Row, b: &Row| {
        let [first, second] = [a, b].map(|row| Arithmetic::Coco.rect(format, row.coordinates));
        a.class == b.class && Arithmetic::Coco.iou(&first, &second, false) > 0.7
    };
    // YOLOv5's detect.py writes the lowest confidence first.
    let restarts = |direction: f64| {
        let stretches = rows.chunk_by(|a, b| direction * (a.value - b.value) >= 0.0);
        let stretches: Vec<_> = stretches.take(MOST_RUNS + 1).collect();
        let [first, second, ..] = stretches[..] else { return false };
        let (short, long) = if first.len() < second.len() { (first, second) } else { (second, first) };
        let count = short.len().min(SAMPLE);
        let surest = if direction > 0.0 { &short[..count] } else { &short[short.len() - count..] };
        let found_twice = || surest.iter().filter(|a| long.iter().any(|b| same_object(a, b))).count();
        stretches.len() <= MOST_RUNS
            && stretches.iter().all(|stretch| stretch.len() > 1)
            && 2 * found_twice() > count
    };
    if restarts(1.0) || restarts(-1.0) { Sign::Restart } else { Sign::None }
}

/// Rows that repeat are proof. The weaker signs count where most files show them, as a second run leaves
/// them.
pub fn check<'a>(files: impl Iterator<Item = (&'a Path, Sign)> + Clone) -> Result<()> {
    let showing = |least: Sign| files.clone().filter(move |(_, sign)| *sign >= least);
    let [all, long_enough, signs] =
        [Sign::TooShort, Sign::None, Sign::RepeatedRow].map(|least| showing(least).count());
    let restarts = showing(Sign::Restart).count();
    let most = (signs > 1 && (2 * signs > all || 2 * restarts > long_enough))
        || showing(Sign::OnlyRow).count() == all;
    let repeated = showing(Sign::RepeatedRows).next();
    if let Some((path, sign)) = repeated.or_else(|| showing(Sign::RepeatedRow).next().filter(|_| most)) {
        let shown = match sign {
            Sign::Restart => "its confidences start over, on boxes that repeat those above",
            _ => "it starts over and repeats its rows",
        };
        refuse!(
            Repeated at path.display(), "{}: {shown} ({signs} such file(s) in all), so it was appended to an earlier run's, and objects \
             would count twice; write it again into an empty folder (YOLO's save_txt appends)",
            path.display()
        );
    }
    Ok(())
}
