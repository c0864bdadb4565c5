//! DOTA's text, in pixels: a file of labels for each image, and a file of results for each class.

use std::path::Path;

use super::folder::Folder;
use super::lines::{self, each_line};
use super::{ReadOptions, columns};
use crate::base::error::{Result, excerpt, setting};
use crate::base::parallel::Workers;
use crate::dataset::{Builder, Checks, Dataset, Origin, Row, ShapeBuffer, Side};
use crate::geometry::{self, BoxFormat, Fault, Geometry, RawShape};
use crate::protocol::{DIFFICULT, UNBOXED};
use crate::refuse;

/// What four corners can be read as, besides their bounds.
const HELD: [Geometry; 2] = [Geometry::Rotated, Geometry::Mask];

/// For results, `classes` has each file's class.
pub fn read(folder: Folder, classes: &[String], options: &ReadOptions, workers: Workers) -> Result<Dataset> {
    let mut checks = Checks { box_format: BoxFormat::Xyxy, ..options.checks(BoxFormat::Xyxy) };
    if checks.infer_geometry {
        checks.geometry = Geometry::Rotated;
    }
    if checks.geometry.has_shapes() && !HELD.contains(&checks.geometry) {
        refuse!(
            Geometry at folder.source,
            "{} holds DOTA's rotated boxes, and the geometry {} is being scored; give {}",
            folder.source,
            checks.geometry.name(),
            setting("geometry", "rotated")
        );
    }
    let mut dataset = match checks.side {
        Side::Truth => {
            let (scanned, builders) =
                folder.read_each(checks, false, workers, |path, bytes, image, builder| {
                    labels(path, bytes, image, builder, workers)
                })?;
            let sizes = scanned.iter().map(|image| image.size);
            folder.assemble(checks, Origin::AnnotationFiles, sizes, builders, workers)?
        }
        Side::Predictions => {
            lines::per_class(folder, classes, checks, workers, |path, bytes, class, builder| {
                results(path, bytes, class, builder, workers)
            })?
        }
    };
    if checks.side == Side::Truth || !checks.geometry.has_shapes() {
        dataset.unread = HELD.into_iter().filter(|&held| held != checks.geometry).collect();
    }
    Ok(dataset)
}

/// Reads rows of four corners, a class and perhaps a flag, below any lines such as `gsd:0.146`.
pub fn labels(path: &Path, bytes: &[u8], image: u32, builder: &mut Builder, workers: Workers) -> Result<()> {
    let mut shape = ShapeBuffer::default();
    each_line(path, bytes, builder, workers, |line, _, fields, builder| {
        if fields[0].contains(':') || is_prose(fields) {
            return Ok(());
        }
        let Some((corners, rest @ [_, ..])) = fields.split_first_chunk() else {
            return Err(format!(
                "it has {} field(s), and DOTA's labels have the x and y of four corners, then a class; \
                 repair or remove it",
                fields.len()
            ));
        };
        // A class may have several words, but a 0 after the first is the flag.
        if rest[1..].iter().rev().skip(1).any(|word| *word == "0") {
            return Err(
                "it has a field after the difficult flag; DOTA's labels end there, so remove it".into()
            );
        }
        let (words, difficult) = match rest {
            [words @ .., last] if !words.is_empty() => match flag(last)? {
                Some(difficult) => (words, difficult),
                None => (rest, false),
            },
            _ => (rest, false),
        };
        let mut row = row(corners, f64::NAN, &mut shape, builder.checks)?;
        row.flags |= if difficult { DIFFICULT } else { 0 };
        row.class = match words {
            [word] => columns::class(word, builder),
            _ => columns::class(&words.join(" "), builder),
        }?;
        builder.push_shaped(line, image, row, &shape);
        Ok(())
    })
}

/// Reads rows of an image, a score and four corners.
pub fn results(
    path: &Path,
    bytes: &[u8],
    class: &str,
    builder: &mut Builder,
    workers: Workers,
) -> Result<()> {
    let mut shape = ShapeBuffer::default();
    each_line(path, bytes, builder, workers, |line, text, fields, builder| {
        // An image's name may hold spaces, so a row that is commented out could pass for one.
        if text.starts_with("# ") || (fields.len() > 1 && is_prose(fields)) {
            return Ok(());
        }
        let (words, score, corners) = match fields.split_last_chunk() {
            // A name that ends in a number cannot be told from a field too many.
            Some(([words @ .., last, score], corners))
                if words.is_empty() || columns::number("", last).is_err() =>
            {
                (&fields[..=words.len()], score, corners)
            }
            _ => {
                return Err(format!(
                    "it has {} field(s), and DOTA's results have 10: an image, a score, and the x and y of \
                     four corners; repair or remove it",
                    fields.len()
                ));
            }
        };
        let mut row = row(corners, columns::number("the score", score)?, &mut shape, builder.checks)?;
        row.class = columns::class(class, builder)?;
        let image = match words {
            [word] => builder.images.text(word),
            _ => builder.images.text(&words.join(" ")),
        };
        builder.push_shaped(line, image, row, &shape);
        Ok(())
    })
}

/// Whether a line is a title or a header. It begins with words, and has too few numbers to be a spoilt row.
fn is_prose(fields: &[&str]) -> bool {
    let are_numbers = fields.iter().map(|field| columns::number("", field).is_ok());
    !are_numbers.clone().take(2).any(|is| is) && are_numbers.filter(|&is| is).count() < 4
}

/// Whether a label's last field marks it as difficult. It is None if that is a word of the class's name.
fn flag(text: &str) -> Fault<Option<bool>> {
    match columns::number("", text) {
        Ok(value) if value.fract() == 0.0 => Ok(Some(value != 0.0)),
        Ok(_) => Err(format!(
            "the difficult flag is {}, which is not a whole number; if it is a score, check that the \
             arguments are not swapped",
            excerpt(text)
        )),
        Err(_) if text.eq_ignore_ascii_case("difficult") => Ok(Some(true)),
        Err(_) => Ok(columns::boolean("", text).ok()),
    }
}

/// The checked row without its class. Its box is the bounds of its corners.
fn row(fields: &[&str; 8], value: f64, shape: &mut ShapeBuffer, checks: Checks) -> Fault<Row> {
    let mut corners = [0.0; 8];
    for (corner, text) in corners.iter_mut().zip(fields) {
        *corner = columns::number("a coordinate", text)?;
        if !corner.is_finite() {
            return Err(format!("a coordinate is {corner:?}; give a finite number"));
        }
    }
    let [[x1, y1], [x2, y2]] = geometry::corners(corners.as_chunks().0.iter().copied());
    let mut row = Row { coordinates: [x1, y1, x2, y2], value, class: 0, flags: 0 };
    if !checks.accepts(&row) {
        return Err(checks.fault(&row, "the box"));
    }
    if checks.geometry.has_shapes() {
        shape.parse(RawShape::Outline(&corners), checks)?;
        shape.complete(&mut row, None, checks)?;
        row.flags |= UNBOXED;
    }
    Ok(row)
}
