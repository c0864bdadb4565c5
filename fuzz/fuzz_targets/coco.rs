//! Learnt layouts, small shares and small windows against the plain path, and that against serde_json.
//! The input is also tried as the spelling of a number, against the standard library.

#![no_main]

use boxscore::dataset::Side;
use boxscore::geometry::BoxFormat;
use boxscore::read::coco::{Reading, Source, Tuning};
use boxscore_fuzz::{Found, checks, rows, serial};
use serde_json::Value;

const PLAIN: Tuning = Tuning { share_bytes: None, window_bytes: 1 << 16, learn_layouts: false };

/// The rows, and each warning's code and count.
type Read = (Vec<Found>, Vec<(String, u64)>);

fn read(bytes: &[u8], side: Side, drop: bool, tuning: Tuning) -> Option<Read> {
    let (source, checks) = (Source::Bytes(bytes), checks(side, BoxFormat::Xywh, drop));
    let dataset = Reading { source, name: "", checks, named: true, tuning, workers: serial() }.read().ok()?;
    Some((rows(&dataset), dataset.warnings.into_iter().map(|found| (found.code, found.count)).collect()))
}

fn spelled(value: &Value) -> Option<f64> {
    value.as_number()?.as_str().parse().ok()
}

/// A list of results that has only plain numbers, as another library reads it.
fn theirs(document: &Value) -> Option<Vec<(f64, [f64; 4])>> {
    let record = |record: &Value| {
        let whole = |key| record[key].as_i64().is_some();
        let numbers = record["bbox"].as_array()?.iter().map(spelled).collect::<Option<Vec<_>>>()?;
        let (score, bbox): (_, [f64; 4]) = (spelled(&record["score"])?, numbers.try_into().ok()?);
        let modest = score.is_finite() && bbox.iter().all(|value| (0.0..1e15).contains(value));
        (whole("image_id") && whole("category_id") && modest).then_some((score, bbox))
    };
    document.as_array()?.iter().map(record).collect()
}

fn against_the_library(bytes: &[u8], ours: Option<Vec<Found>>) {
    match (serde_json::from_slice::<Value>(bytes), ours) {
        (Ok(document), ours) => {
            if let Some(mut theirs) = theirs(&document) {
                // Results that repeat may be refused.
                if ours.is_none() && (1..theirs.len()).any(|row| theirs[..row].contains(&theirs[row])) {
                    return;
                }
                let mut ours: Vec<_> = ours.unwrap().iter().map(|row| (row.3.unwrap(), row.2)).collect();
                ours.sort_by(|a, b| a.partial_cmp(b).unwrap());
                theirs.sort_by(|a, b| a.partial_cmp(b).unwrap());
                assert_eq!(ours, theirs);
            }
        }
        // We also take NaN, Infinity, deeper nesting and, in text that we skip, any bytes.
        (Err(error), Some(_)) if bytes.starts_with(b"[") && bytes.is_ascii() => {
            let text = String::from_utf8_lossy(bytes);
            let excused = ["NaN", "Infinity", "\\u"].iter().any(|word| text.contains(word));
            assert!(excused || error.to_string().contains("recursion"), "{error}");
        }
        _ => {}
    }
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [mode, share, window, bytes @ ..] = data else { return };
    let side = if mode & 1 == 0 { Side::Predictions } else { Side::Truth };
    let drop = mode & 2 != 0;
    let share_bytes = (mode & 4 != 0).then_some(u64::from(*share) + 16);
    let tuned = Tuning { share_bytes, window_bytes: 4 * usize::from(*window) + 1, learn_layouts: true };

    let mut bytes = bytes.to_vec();
    if mode & 8 != 0 {
        // The first record teaches the layout, so the others' numbers take the fast path.
        let record =
            |n: &str| format!(r#"{{"image_id":1,"category_id":2,"bbox":[{n},1,{n},2],"score":{n}}}"#);
        let numbers = format!("1|{}|1", String::from_utf8_lossy(&bytes));
        bytes = format!("[{}]", numbers.split('|').map(record).collect::<Vec<_>>().join(",")).into_bytes();
    }
    let plain = read(&bytes, side, drop, PLAIN);
    assert_eq!(read(&bytes, side, drop, tuned), plain);
    if side == Side::Predictions {
        against_the_library(&bytes, plain.map(|found| found.0));
    }
});
