//! Tables of boxes, classes and image sizes. Plain rows must come out as the standard library reads them,
//! also when they are saved with semicolons and decimal commas, unless that is refused as ambiguous.
//! A rotated box must come out the same in each of its layouts.

#![no_main]

use boxscore::base::error::Result;
use boxscore::dataset::{Dataset, Side};
use boxscore::geometry::{Angle, BoxFormat, Geometry, Shape};
use boxscore::read::csv::{Blocks, Text};
use boxscore::read::{ReadOptions, table};
use boxscore_fuzz::{check_same_boxes, plain_numbers, rows, serial};

type Boxes = Vec<([f64; 4], Option<f64>)>;

fn read_csv(bytes: &[u8], options: &ReadOptions) -> Result<Dataset> {
    table::read_csv(Blocks::new(String::new(), bytes), options, serial())
}

fn read(bytes: &[u8], roles: &str, side: Side, drop: bool) -> Result<Boxes> {
    let role = |word: &str| match word.split_once('=') {
        Some((role, header)) => (role.into(), Some(header.into())),
        None => (word.into(), None),
    };
    let options = ReadOptions {
        columns: roles.split_terminator(',').map(role).collect(),
        box_format: Some(BoxFormat::Xywh),
        drop_invalid: drop,
        side,
        ..Default::default()
    };
    Ok(rows(&read_csv(bytes, &options)?).into_iter().map(|row| (row.2, row.3)).collect())
}

/// Reads rotated boxes, and checks them against the reading of their bounds.
fn corners(bytes: &[u8], angle: Option<Angle>) -> Option<Vec<[[f64; 2]; 4]>> {
    let (box_format, normalized) = (Some(BoxFormat::Cxcywh), Some(false));
    let options = |geometry| ReadOptions { geometry, angle, box_format, normalized, ..Default::default() };
    let dataset = read_csv(bytes, &options(Geometry::Rotated)).ok()?;
    check_same_boxes(&dataset, &read_csv(bytes, &options(Geometry::Box)).unwrap());
    let places = (0..dataset.images.len() as u32).flat_map(|image| dataset.places(image));
    let corners = |place| match dataset.at(place).1 {
        Shape::Rotated(rotated) => *rotated.corners,
        other => panic!("{other:?}"),
    };
    Some(places.map(corners).collect())
}

/// A row of a centre, a size and an angle has the same corners in each layout.
fn against_a_turned_row(text: &str) -> Option<()> {
    let numbers: [f64; 5] = plain_numbers(text.split(',')).filter(|all| all.iter().all(|&n| n < 1e14))?;
    let angle = Angle::DegreesClockwise;
    let expected = angle.corners(numbers);
    let listed = expected.as_flattened().iter().map(f64::to_string).collect::<Vec<_>>().join(",");
    for (saved, angle) in [
        (format!("image,cx,cy,w,h,theta\na,{text}\n"), Some(angle)),
        (format!("image,rbox\na,\"[{text}]\"\n"), Some(angle)),
        (format!("image,x0,y0,x1,y1,x2,y2,x3,y3\na,{listed}\n"), None),
        (format!("image,poly\na,\"{expected:?}\"\n"), None),
    ] {
        assert_eq!(corners(saved.as_bytes(), angle), Some(vec![expected]), "{saved}");
    }
    Some(())
}

fn against_plain_rows(text: &str) -> Option<()> {
    let lines: Vec<_> = text.split(['\n', '\r']).filter(|line| !line.is_empty()).collect();
    let row =
        |line: &&str| plain_numbers(line.split(',')).map(|[x, y, w, h, score]| ([x, y, w, h], Some(score)));
    let expected: Boxes =
        lines.iter().map(row).collect::<Option<_>>().filter(|rows: &Boxes| !rows.is_empty())?;
    let body: String = lines.iter().map(|line| format!("a,{line}\n")).collect();
    let european = body.replace(',', ";").replace('.', ",");
    let repeats = |row: usize| expected[..row].contains(&expected[row]);
    for (saved, roles) in [
        (format!("image,x,y,w,h,score\n{body}"), ""),
        (format!("Title\n\nImage;X;Y;W;H;Score\n{european}"), ""),
        (body, "image,x,y,w,h,score"),
        (european, "image,x,y,w,h,score"),
    ] {
        match read(saved.as_bytes(), roles, Side::Predictions, false) {
            Err(error) if saved.contains(';') && error.to_string().contains("ambiguous") => {}
            Err(error) if error.to_string().contains("there twice") && (1..lines.len()).any(repeats) => {}
            found => assert_eq!(found.as_ref(), Ok(&expected), "{saved}"),
        }
    }
    Some(())
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [mode, bytes @ ..] = data else { return };
    let side = if mode & 1 == 0 { Side::Predictions } else { Side::Truth };
    let roles = ["", "image,x,y,w,h,score,label", "image=a,_=b", "box,score,image,image_width,image_height"];
    match mode >> 2 & 7 {
        choice @ 0..4 => _ = read(bytes, roles[usize::from(choice)], side, mode & 2 != 0),
        4 => {
            let Ok(text) = Text::read(String::new(), bytes, serial()) else { return };
            _ = table::class_rows(text.clone(), serial());
            _ = table::image_sizes(text, serial());
        }
        5 => _ = corners(bytes, (mode & 2 != 0).then_some(Angle::RadiansCounterclockwise)),
        6 => _ = std::str::from_utf8(bytes).map(against_a_turned_row),
        _ => _ = std::str::from_utf8(bytes).map(against_plain_rows),
    }
});
