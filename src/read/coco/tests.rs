//! Learnt layouts and guessed boundaries must read what the plain path reads.

use jiter::Jiter;

use super::layout::Layout;
use super::record::Sink;
use super::rules::RecordRules;
use super::shares::Framing;
use super::window::Window;
use super::{Reading, Source, Tuning};
use crate::base::parallel::Workers;
use crate::dataset::Side;
use crate::geometry::Geometry;
use crate::read::ReadOptions;

const PLAIN: Tuning = Tuning { share_bytes: Some(1 << 20), window_bytes: 4096, learn_layouts: false };
const LEARNT: Tuning = Tuning { learn_layouts: true, ..PLAIN };

/// A search for the start or the end of a record could mistake these for one.
const DECOY: &str = r#""}, {\"image_id\": 9, \"category_id\": 9, \"bbox\": [9, 9, 9, 9], \"score\": 9}, {""#;
const INNER: &str = r#"{"image_id": 9, "category_id": 9, "bbox": [9, 9, 9, 9], "score": 9}"#;

/// Each document has five records, which share a layout until the last.
fn documents() -> Vec<(Side, Geometry, String)> {
    let list = |extras: [&str; 4], comma: &str| {
        let ids = ["1", "1", "2.0", r#""\u56fe""#];
        let numbers = ["0", "123456.7", "25e-1", "2.5000000000000001"];
        let record = |at: usize| {
            let (id, number, extra) = (ids[at], numbers[at], extras[at]);
            format!(
                r#"{{"image_id": {id},{comma}"category_id": {at}, "bbox": [-1.5, {number}, 7, {number}], {extra}}}"#
            )
        };
        let last = format!(r#"{{{},"bbox":[1,2,3,4],"category_id":"a","image_id":3}}"#, extras[0]);
        format!("[{},{last}]", [0, 1, 2, 3].map(record).join(&format!(",{comma}")))
    };
    let geometry = |name: &str| name.parse().unwrap();
    let nested = format!("[{INNER}, {INNER}]");
    let notes = [DECOY, INNER, &nested, r#""\\\"]""#].map(|note| format!(r#""note": {note}, "score": 0.5"#));
    let marks = [("4", "0"), ("1e2", "1"), ("null", "0"), ("0.5", "true")].map(|(area, crowd)| {
        format!(r#""segmentation": [[1.5, 2], []], "area": {area}, "iscrowd": {crowd}"#)
    });
    let masks = [r#"{"size": [2, 3], "counts": "15"}"#, r#"{"size": [2, 3], "counts": "222"}"#]
        .into_iter()
        .chain([r#"{"size": [2, 3], "counts": [1, 5]}"#, "[[0, 0, 2, 0, 2.5, 2]]"])
        .map(|mask| format!(r#""segmentation": {mask}, "score": 1"#))
        .collect::<Vec<_>>();
    let points =
        ["1", "2.5", "0", "1e1"].map(|x| format!(r#""keypoints": [{x}, 2, 1, 3, 4, 0], "score": 1"#));
    let of = |extras: &[String], comma| list([0, 1, 2, 3].map(|at| extras[at].as_str()), comma);
    let truth = format!(r#"{{"info": {DECOY}, "annotations": {}, "more": {nested}}}"#, of(&marks, "\r\n\t"));
    let corners = ["0", "1.5", "2e0", "-1"]
        .map(|x| format!(r#""rbox": [1, 2, 3, 4, {x}], "poly": [{x}, 0, 9, 0, 9, 4, 3, 4], "score": 1"#));
    let unboxed = |text: String| text.replace("bbox", "note");
    let scores = [0; 4].map(|_| r#""score": 1"#.to_string());
    let turned = of(&scores, " ").replace(" 7, ", " 7, 8, ").replace("3,4]", "3,4,5]");
    let polygons =
        ["]", ", 0, 0]", "]", "]"].map(|end| format!(r#""segmentation": [[0, 0, 9, 1, 8, 4, 1, 4{end}]"#));
    let late = ["[]", "[]", "[[1, 2]]", "[]"].map(|shape| format!(r#""keypoints": {shape}"#));
    let annotations = |list: &str| format!(r#"{{"annotations": {list}}}"#);
    vec![
        (Side::Predictions, geometry("box"), of(&corners, " ")),
        (Side::Predictions, geometry("box"), unboxed(of(&corners, " ")).replace("poly", "other")),
        (Side::Predictions, geometry("box"), turned),
        (Side::Truth, geometry("rotated"), annotations(&of(&polygons, " "))),
        (Side::Truth, geometry("box"), annotations(&of(&late, " "))),
        (Side::Predictions, geometry("box"), of(&notes, " ")),
        (Side::Truth, geometry("box"), truth),
        (Side::Predictions, geometry("mask"), of(&masks, "")),
        (Side::Predictions, geometry("keypoints"), of(&points, " ")),
    ]
}

/// Every row with its image, label and shape, or the refusal.
fn read(side: Side, geometry: Geometry, text: &[u8], tuning: Tuning) -> Result<Vec<String>, String> {
    let options = ReadOptions { side, geometry, infer_geometry: true, ..Default::default() };
    let rules = RecordRules::new(&options, false);
    let workers = Workers::new(Some(1), None);
    let reading = Reading { source: Source::Bytes(text), name: "boxes", rules, tuning, store: None, workers };
    let dataset = reading.read().map_err(|error| error.to_string())?;
    let mut rows = Vec::new();
    for (number, image) in (0..).zip(dataset.images.iter()) {
        let mut places = dataset.places(number);
        dataset.visit(number, |row, class| {
            let shape =
                places.next().filter(|_| dataset.geometry.has_shapes()).map(|place| dataset.at(place).1);
            let label = &dataset.classes[class as usize].label;
            rows.push(format!(
                "{:?}",
                (&image.id, label, row.coordinates, row.value, row.flags, shape, &dataset.unread)
            ));
        });
    }
    Ok(rows)
}

#[test]
fn a_boundary_may_fall_at_any_byte() {
    for (side, geometry, text) in documents() {
        let read = |tuning| read(side, geometry, text.as_bytes(), tuning);
        let expected = read(PLAIN);
        assert_eq!(expected.as_ref().map(Vec::len), Ok(5));
        // The first share, and the first window, end at `size`.
        for size in 8..=text.len() {
            assert_eq!(read(Tuning { share_bytes: Some(size as u64), ..LEARNT }), expected, "share {size}");
            assert_eq!(read(Tuning { window_bytes: size, ..LEARNT }), expected, "window {size}");
        }
    }
}

#[test]
fn damage_is_judged_as_the_library_judges_it() {
    for (side, geometry, text) in documents() {
        for at in 0..text.len() {
            // Each byte gets a seventh of the kinds of damage, which keeps the test quick.
            for damage in b"0-.e,\"[]{} \\x\n".chunks(1).chain([&[][..]]).skip(at % 7).step_by(7) {
                let damaged = [&text.as_bytes()[..at], damage, &text.as_bytes()[at + 1..]].concat();
                let read = |tuning| read(side, geometry, &damaged, tuning);
                let (expected, shown) = (read(PLAIN), String::from_utf8_lossy(&damaged));
                assert_eq!(read(LEARNT), expected, "{shown}");
                assert_eq!(
                    read(Tuning { share_bytes: Some(20 + at as u64 % 280), ..LEARNT }),
                    expected,
                    "{shown}"
                );
            }
        }
    }
}

/// Records with every kind of value that a series takes. `note` is the text of one more value.
fn long_list(count: usize, note: impl Fn(usize) -> String) -> Vec<String> {
    let record = |at: usize| {
        let single = f64::from((at as f32 * 1.37).sqrt());
        let numbers =
            [format!("{at}"), format!("{single:?}"), format!("{single:.3}"), format!("{:e}", single / 1e6)];
        let [a, b, c, d] = [1, 3, 70, 200].map(|run| &numbers[at / run % 4]);
        let (image, sign) = (
            if at % 90 < 80 { format!("{}", at / 7) } else { format!("\"a{}\"", at / 7) },
            ["", "-"][at / 50 % 2],
        );
        format!(
            r#"{{"id": {at}, "note": {}, "image_id": {image}, "iscrowd": {}, "category_id": {}, "bbox": [{sign}{a}, {b}, {c}, {d}], "area": {b}, "x": 1}}"#,
            note(at),
            ["0", "1", "false"][at % 3],
            at % 11
        )
    };
    (0..count).map(record).collect()
}

#[test]
fn a_series_ends_at_the_first_record_that_departs() {
    let long = format!("\"{}\"", "x".repeat(1 << 16));
    for (side, key) in [(Side::Truth, "area"), (Side::Predictions, "score")] {
        for at in [2, 3, 9, 10, 65, 66, 67, 129, 130, 149] {
            let edits = [
                ("\"note\": 0", format!("\"note\": {DECOY}")),
                ("\"note\": 0", format!("\"note\": [{INNER}]")),
                ("\"note\": 0", format!("\"note\": {long}")),
                ("\"note\": 0", "\"note\": 00".into()),
                ("\"bbox\": [", "\"bbox\":  [".into()),
                ("\"bbox\": [", "\"bbox\": [1e99, ".into()),
                ("\"bbox\": [", "\"bbox\": [9999999999999999".into()),
                ("], ", "., ".into()),
                ("\"x\": 1}", "\"x\": 1} ".into()),
                ("\"x\": 1}", "\"x\": 1},".into()),
                ("\"x\": 1}", "\"x\": 1}]".into()),
            ];
            for (turn, (old, new)) in edits.iter().enumerate() {
                let mut records = long_list(150, |_| "0".into());
                records[at] = records[at].replace(old, new);
                let text = match (turn + at) % 3 {
                    0 => records.join("\n"),
                    1 => format!("[{}]", records.join(",")),
                    _ => format!("[{}]", records.join(",\r\n    ")),
                };
                let text = text.replace("area", key);
                let read = |tuning| read(side, Geometry::Box, text.as_bytes(), tuning);
                let expected = read(PLAIN);
                assert!(turn > 2 || expected.as_ref().map(Vec::len) == Ok(150));
                assert_eq!(read(Tuning::default()), expected, "{new} at {at}");
                assert_eq!(
                    read(Tuning { share_bytes: Some(11_000 + at as u64), ..LEARNT }),
                    expected,
                    "{new} at {at}"
                );
            }
        }
    }
}

#[test]
fn a_series_takes_every_record_that_follows_the_layout() {
    // With the long notes, a view ends before a series is full.
    for (note, least) in [(0, 299), (1_500, 39)] {
        let records = long_list(300, |at| format!("\"{}\"", "x".repeat(note + at % 40)));
        let (text, workers) = (records.join(", "), Workers::new(Some(1), None));
        let rules = RecordRules::new(&ReadOptions::default(), false);
        let (mut layout, mut sink) = (Layout::default(), Sink::new(rules, String::new(), 0));
        let values = layout.values(&mut Jiter::new(text.as_bytes()), &rules).unwrap().unwrap();
        layout.learn(records[0].as_bytes(), &values, None, &rules);
        let mut window = Window::open(Source::Bytes(text.as_bytes()), 1 << 20, workers).unwrap();
        window.advance(records[0].len());
        let length = layout.read_series(&window, u64::MAX, Framing::Array, &mut sink);
        assert!(sink.records >= least, "{}", sink.records);
        assert_eq!(records[0].len() + length, records[..=sink.records as usize].join(", ").len());
    }
}
