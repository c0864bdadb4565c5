//! YOLO's rows and described columns. Plain rows must come out as the standard library reads them.

#![no_main]

use std::path::Path;

use boxscore::base::id::Id;
use boxscore::dataset::Side;
use boxscore::geometry::BoxFormat;
use boxscore::read::columns::ColumnRoles;
use boxscore::read::yolo::Yolo;
use boxscore_fuzz::{Found, checks, one_file, plain_numbers, serial};

const ORDERS: [&str; 4] = [
    "label,x,y,w,h,score",
    "score,x1,y1,x2,y2,label",
    "image,score,cx,cy,w,h",
    "x,y,label,_,w,h,score,iscrowd",
];

/// A class, a box and a score on every line that is not blank.
fn plain(bytes: &[u8]) -> Option<Vec<Found>> {
    let row = |line: &str| {
        let mut fields = line.split_ascii_whitespace();
        let label = Id::Int(fields.next()?.parse().ok()?);
        let [x, y, w, h, score] = plain_numbers(fields)?;
        Some((Id::Int(0), label, [x, y, w, h], Some(score), 0))
    };
    let lines = std::str::from_utf8(bytes).ok()?.split(['\n', '\r']);
    lines.filter(|line| !line.trim_ascii().is_empty()).map(row).collect()
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [mode, bytes @ ..] = data else { return };
    let side = if mode & 1 == 0 { Side::Predictions } else { Side::Truth };
    let (path, drop, order) = (Path::new(""), mode & 2 != 0, usize::from(mode >> 4 & 3));

    let yolo =
        Yolo { normalized: mode & 4 != 0, keypoints: (mode & 8 != 0).then_some([2, 3]), classes: Some(2) };
    let as_yolo = one_file(checks(side, BoxFormat::Cxcywh, drop), |image, builder| {
        yolo.file(path, bytes, image, builder, serial())
    });
    let columns = ColumnRoles::typed(&ORDERS[order].split(',').collect::<Vec<_>>(), side, None).unwrap();
    let as_columns = one_file(checks(side, columns.box_format, drop), |image, builder| {
        columns.file(path, bytes, (columns.image.is_none().then_some(image), None), builder, serial())
    });

    if let (Side::Predictions, Some(rows)) = (side, plain(bytes)) {
        assert!(yolo.normalized || as_yolo.as_ref() == Ok(&rows), "{as_yolo:?}");
        assert!(order > 0 || as_columns.as_ref() == Ok(&rows), "{as_columns:?}");
    }
});
