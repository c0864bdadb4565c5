//! Boxes as lines of text: per-image files of any column order, and the VOC devkit's results.

use std::path::Path;

use super::columns::{self, ColumnRoles};
use super::folder::Folder;
use super::{ReadOptions, appended, file, text};
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::dataset::{Builder, Checks, Dataset, Listing, Origin, ShapeBuffer};
use crate::geometry::Fault;
use crate::protocol::DIFFICULT;
use crate::refuse;

pub(super) const MAX_LINE_BYTES: usize = 1 << 20;
/// The limit for a file that covers many images.
const MAX_FILE_BYTES: u64 = 1 << 30;

/// Hands `read` each line that has content, with its number and its fields. A line that starts with `#` is a
/// comment unless `read` takes it, since a class may be named so.
pub(super) fn each_line(
    path: &Path,
    bytes: &[u8],
    builder: &mut Builder,
    workers: Workers,
    mut read: impl for<'a> FnMut(u64, &'a str, &mut Vec<&'a str>, &mut Builder) -> Fault<()>,
) -> Result<()> {
    let text = text::decode(bytes, None, false)
        .map_err(|garbled| garbled.refusal(path.display(), "save it as UTF-8"))?;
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
                Limit at path.display(), "{}, line {number} is longer than the limit of 1 MiB; check the file's format",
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

/// Semicolons separate the fields if there are any; else white space; else commas. In the first two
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

fn unquoted(field: &str) -> &str {
    field.trim().trim_matches('"')
}

/// Reads files whose rows name their image. `read` is given a file's path, its bytes and its item of
/// `classes`.
pub(super) fn per_class(
    folder: Folder,
    classes: &[String],
    checks: Checks,
    workers: Workers,
    read: impl Fn(&Path, &[u8], &str, &mut Builder) -> Result<()> + Sync,
) -> Result<Dataset> {
    let files =
        folder.files.iter().zip(classes).filter_map(|(files, class)| Some((files.boxes.as_deref()?, class)));
    let read = workers.map(files, |(path, class)| {
        let (mut builder, mut bytes) = (Builder::new(checks, String::new(), 0), Vec::new());
        let version = file::read_versioned(path, MAX_FILE_BYTES, &mut bytes)?;
        read(path, &bytes, class, &mut builder)?;
        builder.close(folder.store)?;
        Ok((builder, (path, version, appended::in_text(&bytes))))
    })?;
    let (builders, files): (Vec<_>, Vec<_>) = read.into_iter().unzip();
    files.iter().try_for_each(|&(path, version, _)| file::check_unchanged(path, version))?;
    appended::check(files.into_iter().map(|(path, _, sign)| (path, sign)))?;
    Dataset::assemble(folder.source, checks, Origin::Records, Listing::default(), builders, workers)
}

impl ColumnRoles {
    /// Reads a file whose rows may leave out their image or their class, which are then the ones given.
    pub fn file(
        &self,
        path: &Path,
        bytes: &[u8],
        (image, class): (Option<u32>, Option<&str>),
        builder: &mut Builder,
        workers: Workers,
    ) -> Result<()> {
        let mut shape = ShapeBuffer::default();
        each_line(path, bytes, builder, workers, |number, line, fields, builder| {
            let title =
                |field: &&str| field.starts_with(char::is_alphabetic) && columns::role(field).is_some();
            if self.coordinates.iter().all(|&(column, _)| fields.get(column).is_some_and(title)) {
                return Ok(());
            }
            let difficult = fields.len() > self.count
                && fields.last().is_some_and(|last| last.eq_ignore_ascii_case("difficult"));
            fields.truncate(fields.len() - usize::from(difficult));
            self.join_words(line, fields)?;
            let mut row = self.row(fields, &mut shape, builder.checks)?;
            row.flags |= if difficult { DIFFICULT } else { 0 };
            row.class = match self.label {
                Some(column) => columns::class(fields[column], builder)?,
                None => columns::class(class.unwrap_or("0"), builder)?,
            };
            let image = image.or_else(|| Some(builder.images.text(fields[self.image?])));
            builder.push_shaped(number, image.ok_or("no column names the image")?, row, &shape);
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

    fn with_angles(&self, source: &str, options: &ReadOptions) -> Result<Self> {
        let (mut columns, option) = (self.clone(), options.side.option("columns"));
        let skip = |_: &str| format!("write _ in its place in {option}");
        columns.read_angles(source, options, |part| part.role.into(), skip).map(|()| columns)
    }

    pub fn read_per_image(&self, folder: Folder, options: &ReadOptions, workers: Workers) -> Result<Dataset> {
        let (columns, checks) = (self.with_angles(folder.source, options)?, self.checks(options));
        let (scanned, builders) =
            folder.read_each(checks, false, workers, |path, bytes, image, builder| {
                columns
                    .file(path, bytes, (Some(image), None), builder, workers)
                    .map(|()| appended::in_text(bytes))
            })?;
        appended::check(folder.findings(&scanned).map(|(path, sign)| (path, *sign)))?;
        let sizes = scanned.iter().map(|image| image.size);
        let mut dataset = folder.assemble(checks, Origin::TextFiles, sizes, builders, workers)?;
        dataset.normalized = columns::looks_normalized(&dataset);
        dataset.classless = self.label.is_none().then(Vec::new);
        columns.check_geometry(&mut dataset, options)?;
        Ok(dataset)
    }

    /// Reads files whose rows name their image. `classes` has each file's class, for rows that name none.
    /// The VOC devkit's files are always in pixels.
    pub fn read_per_class(
        &self,
        folder: Folder,
        classes: &[String],
        devkit: bool,
        options: &ReadOptions,
        workers: Workers,
    ) -> Result<Dataset> {
        let (columns, checks) = (self.with_angles(folder.source, options)?, self.checks(options));
        let mut dataset = per_class(folder, classes, checks, workers, |path, bytes, class, builder| {
            columns.file(path, bytes, (None, Some(class)), builder, workers)
        })?;
        dataset.normalized = !devkit && columns::looks_normalized(&dataset);
        columns.check_geometry(&mut dataset, options)?;
        Ok(dataset)
    }
}
