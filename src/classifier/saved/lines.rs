//! One picture's saved text: a line for each of its best classes, with a probability, a space and a name.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use crate::base::error::{Code, Error, Result, excerpt};
use crate::read::{file, text};
use crate::{refusal, refuse};

/// This leaves room for a line for each of ImageNet's 21,841 classes.
pub const MAX_FILE_BYTES: u64 = 1 << 20;
const WRITE_AGAIN: &str = "write the predictions again into an empty folder (YOLO's save_txt appends)";

/// Hands `take` each name, best first, and returns the sum of the probabilities. Rounded probabilities tie,
/// so only the order of the lines ranks the names.
pub fn read(path: &Path, bytes: &[u8], mut take: impl FnMut(&str)) -> Result<f64> {
    let place = path.display();
    let text =
        text::decode(bytes, None, true).map_err(|garbled| garbled.refusal(&place, "save it as UTF-8"))?;
    let mut seen = FxHashSet::with_capacity_and_hasher(5, Default::default());
    let (mut sum, mut least) = (0.0, f64::INFINITY);
    let lines = (1..).zip(text.lines().flat_map(|line| line.split('\r')).map(str::trim));
    for (number, line) in lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#')) {
        if is_detection(line) {
            refuse!(
                Geometry at place,
                "{place}, line {number} holds a class and coordinates, as a detector's labels do; score \
                 those with `boxscore eval` (boxscore.evaluate), or give a classifier's predictions"
            );
        }
        let Some((probability, name)) = fields(line) else {
            let fault =
                format!("{:?} is not a probability from 0 to 1, a space and a class's name", excerpt(line));
            let advice = "; write it as YOLO's save_txt does, such as \"0.87 tabby cat\"";
            return Err(Error::record(&format!("{place}, line"), number, &fault, advice));
        };
        if !seen.insert(name) {
            refuse!(
                Repeated at place,
                "{place}, line {number} names {:?} again, so two runs or two pictures of one name wrote to \
                 this file; {WRITE_AGAIN}",
                excerpt(name)
            );
        }
        if probability > least {
            refuse!(
                Repeated at place,
                "{place}, line {number}: the probability rises from {least} to {probability}, so a second \
                 run wrote to this file, or its lines are not best first; {WRITE_AGAIN}"
            );
        }
        take(name);
        (sum, least) = (sum + probability, probability);
    }
    if seen.is_empty() {
        return Err(
            refusal!(Format at place, "{place} is empty, so its picture has no prediction; predict it again"),
        );
    }
    Ok(sum)
}

fn fields(line: &str) -> Option<(f64, &str)> {
    let (first, name) = line.split_once(char::is_whitespace)?;
    let probability = first.parse().or_else(|_| first.replace(',', ".").parse()).ok()?;
    (0.0..=1.0).contains(&probability).then(|| (probability, name.trim_start()))
}

/// A class's name may be a number, or even several, but it is not four or more with a fraction among them.
fn is_detection(line: &str) -> bool {
    let fields = || line.split_ascii_whitespace();
    fields().nth(4).is_some()
        && fields().all(|field| field.parse::<f64>().is_ok())
        && (fields().skip(1).any(|field| field.contains('.')) || !line.contains('.'))
}

/// The refusal of the first file that holds a detector's rows, among the first few.
pub(super) fn detections_among(folder: &Path, texts: &[PathBuf]) -> Option<Error> {
    let mut bytes = Vec::new();
    let mut refusals = texts.iter().take(32).map(|text| folder.join(text)).filter_map(|path| {
        file::read(&path, MAX_FILE_BYTES, &mut bytes).and_then(|()| read(&path, &bytes, |_| ())).err()
    });
    refusals.find(|error| matches!(error, Error::Input(refusal) if refusal.code == Code::Geometry))
}
