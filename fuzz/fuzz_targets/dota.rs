//! DOTA's labels and results. Plain rows must come out as the standard library reads them, and every geometry
//! must give the same boxes.

#![no_main]

use std::path::Path;

use boxscore::base::id::Id;
use boxscore::dataset::{Checks, Side};
use boxscore::geometry::{BoxFormat, Geometry};
use boxscore::protocol::DIFFICULT;
use boxscore::read::dota;
use boxscore_fuzz::{Found, boxes, checks, one_file, plain_numbers, serial};

/// Rows of the image or the class "a", and nothing else but blank lines.
fn plain(bytes: &[u8], side: Side) -> Option<Vec<Found>> {
    let row = |line: &str| {
        let fields: Vec<_> = line.split_ascii_whitespace().collect();
        let (image, corners, score, flags) = match (side, &fields[..]) {
            (Side::Truth, [corners @ .., "a", flag]) => {
                (Id::Int(0), corners, None, if flag.parse::<i32>().ok()? == 0 { 0 } else { DIFFICULT })
            }
            (Side::Predictions, ["a", score, corners @ ..]) => {
                ("a".into(), corners, Some(plain_numbers::<1>([*score].into_iter())?[0]), 0)
            }
            _ => return None,
        };
        let corners: [f64; 8] = plain_numbers(corners.iter().copied())?;
        let along = |axis: usize| corners.into_iter().skip(axis).step_by(2);
        let [left, top] = [0, 1].map(|axis| along(axis).fold(f64::INFINITY, f64::min));
        let [right, bottom] = [0, 1].map(|axis| along(axis).fold(0.0, f64::max));
        Some((image, "a".into(), [left, top, right, bottom], score, flags))
    };
    let lines = std::str::from_utf8(bytes).ok()?.split(['\n', '\r']);
    lines.filter(|line| !line.trim_ascii().is_empty()).map(row).collect()
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [mode, bytes @ ..] = data else { return };
    let side = if mode & 1 == 0 { Side::Predictions } else { Side::Truth };
    let read = |geometry| {
        let checks = Checks { geometry, ..checks(side, BoxFormat::Xyxy, mode & 2 != 0) };
        one_file(checks, |image, builder| match side {
            Side::Truth => dota::labels(Path::new(""), bytes, image, builder, serial()),
            Side::Predictions => dota::results(Path::new(""), bytes, "a", builder, serial()),
        })
    };
    let as_boxes = read(Geometry::Box);
    if let Some(rows) = plain(bytes, side) {
        assert_eq!(as_boxes.as_ref(), Ok(&rows));
    }
    assert_eq!(read(Geometry::Rotated).map(boxes), as_boxes);
    _ = read(Geometry::Mask);
});
