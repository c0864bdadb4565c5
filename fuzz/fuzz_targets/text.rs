//! YOLO's rows and described columns. Plain rows must come out as the standard library reads them, and
//! YOLO's must have the same boxes whichever shapes are read with them.

#![no_main]

use std::path::Path;

use boxscore::base::id::Id;
use boxscore::dataset::Side;
use boxscore::geometry::{BoxFormat, Geometry};
use boxscore::read::ReadOptions;
use boxscore::read::columns::ColumnRoles;
use boxscore::read::folder::{Folder, ImageFiles};
use boxscore::read::yolo::Yolo;
use boxscore_fuzz::{Found, boxes, checks, one_file, plain_numbers, rows, serial};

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
        // In described columns, 01 is a name.
        let text = fields.next()?;
        let label = Id::Int(text.parse().ok().filter(|number: &i64| number.to_string() == text)?);
        let [x, y, w, h, score] = plain_numbers(fields)?;
        Some((Id::Int(0), label, [x, y, w, h], Some(score), 0))
    };
    let lines = std::str::from_utf8(bytes).ok()?.split(['\n', '\r']);
    lines.filter(|line| !line.trim_ascii().is_empty()).map(row).collect()
}

/// Reads a folder of one file, so that its rows decide the task.
fn whole_input(bytes: &[u8], side: Side, yolo: Yolo) {
    let path = std::env::temp_dir().join(format!("boxscore-fuzz-{}.txt", std::process::id()));
    let files = [ImageFiles { id: "a".into(), boxes: Some(path.clone()), picture: None }];
    let read = |geometry, infer_geometry| {
        let (normalized, keypoint_shape) = (Some(yolo.normalized), yolo.keypoints);
        let options =
            ReadOptions { side, geometry, infer_geometry, normalized, keypoint_shape, ..Default::default() };
        let folder = Folder { source: "", files: &files, lists_images: true, store: None };
        Yolo::read(folder, yolo.classes, &options, serial()).map(|dataset| (dataset.geometry, rows(&dataset)))
    };
    std::fs::write(&path, bytes).unwrap();
    let (inferred, as_boxes) = (read(Geometry::Box, true), read(Geometry::Box, false));
    if let Ok((geometry, rows)) = &inferred {
        assert_eq!(as_boxes, Ok((Geometry::Box, boxes(rows.clone()))));
        assert_eq!(read(*geometry, false), inferred);
    }
    for geometry in [Geometry::Mask, Geometry::Keypoints, Geometry::Rotated] {
        assert!(read(geometry, false).ok().is_none_or(|(read_as, _)| read_as == geometry));
    }
    // A last line that is a comment sends the file the general way.
    if !bytes.starts_with(b"\x1f\x8b") && bytes.is_ascii() && inferred.is_ok() {
        std::fs::write(&path, [bytes, b"\n#"].concat()).unwrap();
        let general = read(Geometry::Box, true);
        assert!(general == inferred || general.is_err_and(|error| error.to_string().contains("earlier run")));
    }
    std::fs::remove_file(path).unwrap();
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [mode, bytes @ ..] = data else { return };
    let side = if mode & 1 == 0 { Side::Predictions } else { Side::Truth };
    let (path, drop, order) = (Path::new(""), mode & 2 != 0, usize::from(mode >> 4 & 3));

    let keypoints = (mode & 8 != 0).then_some([2, 2 + usize::from(mode >> 6 & 1)]);
    let yolo = Yolo { normalized: mode & 4 != 0, keypoints, stated_keypoints: keypoints, classes: Some(2) };
    if mode & 128 != 0 {
        return whole_input(bytes, side, yolo);
    }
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
