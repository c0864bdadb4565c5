//! Learnt layouts, small shares and small windows against the plain path, and that against serde_json.
//! The input is also tried as the spelling of a number, against the standard library.

#![no_main]

use boxscore::dataset::{Dataset, Side};
use boxscore::geometry::Geometry;
use boxscore::read::ReadOptions;
use boxscore::read::coco::Tuning;
use boxscore_fuzz::{Found, PLAIN, check_same_boxes, read_coco, rows};
use serde_json::Value;

/// The rows, each warning's code and count, and the geometry that is scored before those that are not read.
type Read = (Vec<Found>, Vec<(String, u64)>, Vec<Geometry>);

fn summary(dataset: &Dataset) -> Read {
    let warnings = dataset.warnings.iter().map(|found| (found.code.clone(), found.count)).collect();
    (rows(dataset), warnings, [&[dataset.scored_as()], &dataset.unread[..]].concat())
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
    let (drop_invalid, infer_geometry) = (mode & 2 != 0, mode & 16 != 0);
    let geometry = if mode & 32 == 0 { Geometry::Box } else { Geometry::Rotated };
    let options = ReadOptions { side, geometry, infer_geometry, drop_invalid, ..Default::default() };
    let share_bytes = (mode & 4 != 0).then_some(u64::from(*share) + 16);
    let tuned = Tuning { share_bytes, window_bytes: 4 * usize::from(*window) + 1, learn_layouts: true };

    let mut bytes = bytes.to_vec();
    if mode & 8 != 0 {
        // The first record teaches the layout, so the others' numbers take the fast path.
        let angle = |n: &str| if mode & 64 == 0 { String::new() } else { format!(",{n}") };
        let record = |n: &str| {
            format!(r#"{{"image_id":1,"category_id":2,"bbox":[{n},1,{n},2{}],"score":{n}}}"#, angle(n))
        };
        // They also fall at every place of a series, and past its end.
        let before: String = (0..=share % 80).map(|number| format!("{number}|")).collect();
        let numbers = format!("{before}{}|99", String::from_utf8_lossy(&bytes));
        bytes = format!("[{}]", numbers.split('|').map(record).collect::<Vec<_>>().join(",")).into_bytes();
    }
    // Lists and long decimals take their fast paths only where enough text follows them.
    bytes.extend([b' '; 72]);
    let [fast, usual, plain] =
        [tuned, Tuning::default(), PLAIN].map(|tuning| read_coco(&bytes, &options, tuning));
    assert_eq!(fast.as_ref().map(summary), plain.as_ref().map(summary));
    assert_eq!(usual.as_ref().map(summary), plain.as_ref().map(summary));
    if !infer_geometry && geometry == Geometry::Box {
        if side == Side::Predictions {
            against_the_library(&bytes, plain.as_ref().map(rows));
        }
    } else if let Some(shaped) = plain.filter(|_| !drop_invalid)
        && let Some(upright) = read_coco(&bytes, &ReadOptions { side, ..Default::default() }, PLAIN)
        && upright.geometry == Geometry::Box
    {
        check_same_boxes(&shaped, &upright);
    }
});
