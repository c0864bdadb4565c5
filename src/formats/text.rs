//! Boxes as lines of text: YOLO's files, per-image files of any column order, and the VOC devkit's results.

use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};

use rustc_hash::FxHasher;

use super::columns::{self, Columns, Fault, Fields};
use super::{ImageFiles, read_each, read_file};
use crate::dataset::{Builder, Checks, DIFFICULT, Dataset, Listing, Origin, Row, Side};
use crate::error::{Result, Warning, excerpt};
use crate::geometry::BoxFormat;
use crate::parallel::Workers;
use crate::refuse;

const MAX_LINE_BYTES: usize = 1 << 20;
/// For a file that covers many images.
const MAX_FILE_BYTES: u64 = 1 << 30;

impl Fields for Vec<&str> {
    fn text(&self, column: usize) -> &str {
        self[column]
    }

    fn number(&self, column: usize, role: &str) -> Fault<f64> {
        columns::number(role, self[column])
    }
}

/// Hands `read` each line that has content, with its number and its fields. A line that starts with `#` is a
/// comment unless `read` takes it, since a class may be named so.
fn each_line(
    path: &Path,
    bytes: &[u8],
    builder: &mut Builder,
    workers: Workers,
    mut read: impl for<'a> FnMut(u64, &'a str, &mut Vec<&'a str>, &mut Builder) -> Fault<()>,
) -> Result<()> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed {
        refuse!("{} is not UTF-8 text; save it as UTF-8", path.display());
    }
    builder.enter(format!("{}, line", path.display()));
    let mut fields = Vec::new();
    let breaks = memchr::memchr2_iter(b'\n', b'\r', text.as_bytes()).chain([text.len()]);
    let (mut start, mut number, mut next_check) = (0, 0, 1 << 16);
    for end in breaks {
        let inside_crlf = end == start && text[..start].ends_with('\r') && text[end..].starts_with('\n');
        let line = text[start..end].trim();
        (start, number) = (end + 1, number + u64::from(!inside_crlf));
        if start >= next_check {
            next_check = start + (1 << 16);
            workers.check()?;
        }
        if line.len() > MAX_LINE_BYTES {
            refuse!(
                "{}, line {number} is longer than the limit of 1 MiB; check the file's format",
                path.display()
            );
        }
        split(line, &mut fields);
        if !fields.is_empty()
            && let Err(fault) = read(number, line, &mut fields, builder)
            && !line.starts_with('#')
        {
            builder.reject(number, fault)?;
        }
    }
    Ok(())
}

/// Fields are apart by semicolons if there are any; else by white space; else by commas. In the first two
/// cases a comma inside a field is a decimal comma.
fn split<'a>(line: &'a str, fields: &mut Vec<&'a str>) {
    fields.clear();
    if memchr::memchr3(b',', b';', b'"', line.as_bytes()).is_none() && line.is_ascii() {
        return fields.extend(line.split_ascii_whitespace());
    } else if line.contains(';') {
        fields.extend(line.split(';').map(unquoted));
    } else if line.split_whitespace().nth(4).is_some() && !line.contains(", ") || !line.contains(',') {
        fields.extend(line.split_whitespace().map(unquoted));
    } else {
        fields.extend(line.split(',').map(unquoted));
    }
    while fields.last() == Some(&"") {
        fields.pop();
    }
}

/// `value` with the leading digits appended, and what follows them.
#[inline(always)]
fn digits(mut bytes: &[u8], mut value: u64) -> (u64, &[u8]) {
    while let [digit @ b'0'..=b'9', rest @ ..] = bytes {
        (value, bytes) = (value.wrapping_mul(10).wrapping_add(u64::from(digit - b'0')), rest);
    }
    (value, bytes)
}

/// The number that `bytes` begin with, and what follows it.
#[inline(always)]
fn decimal(bytes: &[u8]) -> Option<(f64, &[u8])> {
    const POWERS: [f64; 15] =
        [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14];
    if let [first @ b'0'..=b'9', b'.', fraction @ ..] = bytes
        && let (mantissa, rest) = digits(fraction, u64::from(first - b'0'))
        && let Some(power) = POWERS.get(fraction.len() - rest.len())
        && !matches!(rest, [b'e' | b'E', ..])
    {
        // Up to 15 digits, both are exact, so there is one rounding.
        return Some((mantissa as i64 as f64 / power, rest));
    }
    fast_float2::parse_partial(bytes).ok().map(|(value, count)| (value, &bytes[count..]))
}

fn unquoted(field: &str) -> &str {
    field.trim().trim_matches('"')
}

/// How to read YOLO's rows.
#[derive(Debug, Clone, Copy)]
pub struct Yolo {
    pub normalized: bool,
    /// Whether what follows the box is keypoints, which look like a polygon.
    pub keypoints: bool,
}

impl Yolo {
    /// The row, and a hash that tells apart polygons which share a box.
    fn row(self, fields: &[&str], checks: Checks) -> Fault<(Row, u64)> {
        let side = checks.side.name();
        let describe =
            || format!("if these are not YOLO rows, describe them with {}", columns::option(checks.side));
        if columns::number("", fields[0]).is_err() {
            return Err(format!(
                "the class is \"{}\", where YOLO has a number; {}",
                excerpt(fields[0]),
                describe()
            ));
        }
        let scored = checks.side == Side::Predictions;
        let values = &fields[1..fields.len().saturating_sub(usize::from(scored)).max(1)];
        let mut row = Row { coordinates: [0.0; 4], value: f64::NAN, class: 0, flags: 0 };
        let mut outline = FxHasher::default();
        match (values.len(), scored) {
            (4.., _) if values.len() == 4 || self.keypoints => {
                for (coordinate, text) in row.coordinates.iter_mut().zip(values) {
                    *coordinate = columns::number("a coordinate", text)?;
                }
            }
            (count @ 6.., _) if count % 2 == 0 => {
                row.coordinates = self.polygon(values, checks.box_format, &mut outline)?
            }
            (count @ 3.., true) if count % 2 == 1 => {
                return Err(format!(
                    "its {} fields leave none for the confidence; save predictions with save_conf=True \
                     (--save-conf), swap the arguments if this is the truth or, {}",
                    fields.len(),
                    describe()
                ));
            }
            (5, false) => {
                return Err(format!(
                    "it has 6 fields, as predictions do; check that the arguments are not swapped or, {}",
                    describe()
                ));
            }
            _ => {
                return Err(format!(
                    "it has {} field(s), which is neither a box nor a polygon; {}",
                    fields.len(),
                    describe()
                ));
            }
        }
        if scored {
            row.value = columns::number("the confidence", fields[fields.len() - 1])?;
        }
        if !checks.accepts(&row) {
            return Err(checks.fault(&row, "the box"));
        }
        if self.too_large(&row, checks) {
            return Err(format!(
                "the box {:?} is not normalised; if it is in pixels say --{side}-normalized false \
                 (normalized=False) or, {}",
                row.coordinates,
                describe()
            ));
        }
        Ok((row, outline.finish()))
    }

    /// Reads a file of good boxes just as YOLO writes them, with each row's label as its class. At anything
    /// else it gives up, and the general way reads the file or words its fault.
    fn plain_rows(self, mut bytes: &[u8], checks: Checks, rows: &mut Vec<(Row, u64)>) -> Option<()> {
        let numbers = if checks.side == Side::Predictions { 5 } else { 4 };
        while !bytes.is_empty() {
            let (label, rest) = digits(bytes, 0);
            (1..=9).contains(&(bytes.len() - rest.len())).then(|| bytes = rest)?;
            let mut values = [f64::NAN; 5];
            for value in &mut values[..numbers] {
                (*value, bytes) = decimal(bytes.strip_prefix(b" ")?)?;
            }
            bytes = match bytes {
                [b'\n', rest @ ..] | [b'\r', b'\n', rest @ ..] | rest @ [] => rest,
                _ => return None,
            };
            let [a, b, c, d, value] = values;
            let row = Row { coordinates: [a, b, c, d], value, class: label as u32, flags: 0 };
            (checks.accepts(&row) && !self.too_large(&row, checks)).then_some(())?;
            rows.push((row, FxHasher::default().finish()));
        }
        Some(())
    }

    /// A normalised box may lie anywhere, but none is over twice its image's size in both directions.
    fn too_large(self, row: &Row, checks: Checks) -> bool {
        self.normalized && checks.box_format.size(row.coordinates).iter().all(|length| *length > 2.0)
    }

    fn polygon(self, values: &[&str], format: BoxFormat, outline: &mut FxHasher) -> Fault<[f64; 4]> {
        let (mut low, mut high) = ([f64::INFINITY; 2], [f64::NEG_INFINITY; 2]);
        for (index, text) in values.iter().enumerate() {
            let value = columns::number("a coordinate", text)?;
            // Keypoints give themselves away by their visibility of 2.
            if !value.is_finite() || (self.normalized && value.abs() >= 2.0) {
                return Err(format!(
                    "a polygon's coordinate is {value:?}; it must be finite and normalised (for pose labels, \
                     give the data.yaml that has kpt_shape)"
                ));
            }
            (low[index % 2], high[index % 2]) = (low[index % 2].min(value), high[index % 2].max(value));
            (value as f32).to_bits().hash(outline);
        }
        let [width, height] = [high[0] - low[0], high[1] - low[1]];
        Ok(match format {
            BoxFormat::Xyxy => [low[0], low[1], high[0], high[1]],
            BoxFormat::Xywh => [low[0], low[1], width, height],
            BoxFormat::Cxcywh => [(low[0] + high[0]) / 2.0, (low[1] + high[1]) / 2.0, width, height],
        })
    }

    pub fn read(
        self,
        source: &str,
        files: &[ImageFiles],
        listed: bool,
        checks: Checks,
        workers: Workers,
    ) -> Result<Dataset> {
        let (images, builders, repeats) =
            read_each(files, checks, workers, |path, bytes, image, builder| {
                self.file(path, bytes, image, builder, workers)
            })?;
        let listing = Listing { images, complete: listed, classes: Vec::new() };
        let mut dataset = Dataset::assemble(source, checks, Origin::TextFiles, listing, builders, workers)?;
        dataset.normalized = self.normalized;
        if let Some(first) = repeats.iter().position(|count| count.is_some_and(|count| count > 0)) {
            let image = &files[first].id;
            let (code, message) = match checks.side {
                Side::Truth => (
                    "duplicate-rows",
                    format!(
                        "duplicate label row(s) in {source} count once, as in YOLO (first, image {image:?})"
                    ),
                ),
                Side::Predictions => (
                    "duplicate-predictions",
                    format!(
                        "row(s) in {source} repeat an earlier one exactly (first, image {image:?}), and are scored \
                         too. save_txt appends to an earlier run's files; predict into an empty folder"
                    ),
                ),
            };
            dataset.warnings.push(Warning::new(code, repeats.iter().flatten().sum(), message));
        }
        Ok(dataset)
    }

    /// Returns how many rows were repeats.
    pub fn file(
        self,
        path: &Path,
        bytes: &[u8],
        image: u32,
        builder: &mut Builder,
        workers: Workers,
    ) -> Result<usize> {
        let mut rows = Vec::with_capacity((bytes.len() / 32).min(1 << 10));
        if bytes.len() <= MAX_LINE_BYTES && self.plain_rows(bytes, builder.checks, &mut rows).is_some() {
            builder.enter(format!("{}, line", path.display()));
            rows.iter_mut().for_each(|(row, _)| row.class = builder.classes.int(row.class.into()));
        } else {
            rows.clear();
            each_line(path, bytes, builder, workers, |_, _, fields, builder| {
                let (mut row, outline) = self.row(fields, builder.checks)?;
                row.class = columns::class(fields[0], builder)?;
                rows.push((row, outline));
                Ok(())
            })?;
        }

        // Predictions are many, so they are searched only for a second run, which repeats the first row.
        let truth = builder.checks.side == Side::Truth;
        let mut repeats = 0;
        if truth || rows.split_first().is_some_and(|(first, rest)| rest.contains(first)) {
            let key = |(row, outline): &(Row, u64)| {
                let coordinates = row.coordinates.map(|c| !crate::order::falling(f64::from(c as f32)));
                (&builder.classes.ids[row.class as usize], coordinates, *outline, row.value.to_bits())
            };
            let mut distinct = rows.clone();
            distinct.sort_by_key(key);
            distinct.dedup_by_key(|row| key(row));
            repeats = rows.len() - distinct.len();
            // YOLO keeps one of identical labels and, only then, leaves the file's rows sorted.
            if truth && repeats > 0 {
                rows = distinct;
            }
        }
        for (row, _) in rows {
            builder.push(1, image, row);
        }
        Ok(repeats)
    }
}

impl Columns {
    /// Reads a file whose rows may leave out their image or their class, which are then the ones given.
    pub fn file(
        &self,
        path: &Path,
        bytes: &[u8],
        (image, class): (Option<u32>, Option<&str>),
        builder: &mut Builder,
        workers: Workers,
    ) -> Result<()> {
        each_line(path, bytes, builder, workers, |number, line, fields, builder| {
            let title =
                |field: &&str| field.starts_with(char::is_alphabetic) && columns::role(field).is_some();
            if self.coordinates.iter().all(|own| fields.get(own.0).is_some_and(title)) {
                return Ok(());
            }
            let difficult = fields.len() > self.count
                && fields.last().is_some_and(|last| last.eq_ignore_ascii_case("difficult"));
            fields.truncate(fields.len() - usize::from(difficult));
            self.join_words(line, fields)?;
            let mut row = self.row(fields, builder.checks)?;
            row.flags |= if difficult { DIFFICULT } else { 0 };
            row.class = match self.label {
                Some(column) => columns::class(fields[column], builder)?,
                None => columns::class(class.unwrap_or("0"), builder)?,
            };
            let image = image.or_else(|| Some(builder.images.text(fields[self.image?])));
            builder.push(number, image.ok_or("no column names the image")?, row);
            Ok(())
        })
    }

    /// Makes one field of a name with spaces, such as "traffic light".
    fn join_words<'a>(&self, line: &'a str, fields: &mut Vec<&'a str>) -> Fault<()> {
        let extra = fields.len().checked_sub(self.count);
        match (extra, self.label.or(self.image)) {
            (Some(0), _) => return Ok(()),
            (Some(_), _) if line.split('\t').count() == self.count && !line.starts_with('#') => {
                *fields = line.split('\t').map(unquoted).collect();
                return Ok(());
            }
            // Without tabs, a name that ends in a number cannot be told from a column too many.
            (Some(extra), Some(at))
                if columns::number("", fields[at + extra]).is_err()
                    && columns::number("", fields[at]).is_err()
                    && !line.starts_with('#') =>
            {
                let offset = |field: &str| field.as_ptr() as usize - line.as_ptr() as usize;
                fields[at] = &line[offset(fields[at])..offset(fields[at + extra]) + fields[at + extra].len()];
                fields.drain(at + 1..=at + extra);
                return Ok(());
            }
            _ => {}
        }
        Err(format!(
            "it has {} field(s), but {} columns were described; check the columns",
            fields.len(),
            self.count
        ))
    }

    pub fn read_per_image(
        &self,
        source: &str,
        files: &[ImageFiles],
        listed: bool,
        checks: Checks,
        workers: Workers,
    ) -> Result<Dataset> {
        let (images, builders, _) = read_each(files, checks, workers, |path, bytes, image, builder| {
            self.file(path, bytes, (Some(image), None), builder, workers)
        })?;
        let listing = Listing { images, complete: listed, classes: Vec::new() };
        Dataset::assemble(source, checks, Origin::TextFiles, listing, builders, workers)
    }

    /// Reads files whose rows name their image. Each comes with the class of rows that name none.
    pub fn read_per_class(
        &self,
        source: &str,
        files: &[(PathBuf, String)],
        checks: Checks,
        workers: Workers,
    ) -> Result<Dataset> {
        let builders = workers.map(files, |(path, class)| {
            let (mut builder, mut bytes) = (Builder::new(checks, String::new(), 0), Vec::new());
            read_file(path, MAX_FILE_BYTES, &mut bytes)?;
            self.file(path, &bytes, (None, Some(class)), &mut builder, workers).map(|()| builder)
        })?;
        Dataset::assemble(source, checks, Origin::Records, Listing::default(), builders, workers)
    }
}
