//! Tables with a row per box.

pub mod header;
mod lists;

use header::Header;
pub use lists::{class_rows, image_sizes};

use super::columns::{self, Fault, Fields, option};
use crate::dataset::{Builder, Checks, Dataset, Image, Listing, Origin, Row, Side};
use crate::error::{Result, Warning, excerpt};
use crate::geometry::BoxFormat;
use crate::id::{Id, Interner};
use crate::parallel::Workers;
use crate::table::{self, Column, Table, Text};

/// `box_format` is the user's, if they gave one; that of `checks` is not used.
pub fn read(
    text: Text,
    described: &[(String, Option<String>)],
    checks: Checks,
    box_format: Option<BoxFormat>,
    workers: Workers,
) -> Result<Dataset> {
    let name = text.name.clone();
    let (table, header) = header::open(text, described, checks.side, box_format)?;
    let checks = Checks { box_format: header.columns.box_format, ..checks };
    let mut reading = Reading {
        table: &table,
        header: &header,
        builder: Builder::new(checks, format!("{name}, line"), 0),
        images: Vec::new(),
        names: Some(Vec::new()),
        sizes_are_boxes: true,
        size_conflict: Ok(()),
        boxless: (0, 0),
    };
    table.rows(workers, |row| reading.add(row))?;

    let Reading { builder, images, names, sizes_are_boxes, size_conflict, boxless, .. } = reading;
    if !sizes_are_boxes {
        size_conflict?;
    }
    let image = |(id, seen): (&Id, Seen)| Image {
        file: file_among(&seen.others),
        size: seen.size.filter(|_| !sizes_are_boxes),
        ..Image::new(id.clone())
    };
    let listing =
        Listing { images: builder.images.ids.iter().zip(images).map(image).collect(), ..Listing::default() };
    let boxes = builder.offered();
    let mut dataset = Dataset::assemble(&name, checks, Origin::Records, listing, vec![builder], workers)?;
    for (class, name) in dataset.classes.iter_mut().zip(names.into_iter().flatten()) {
        class.name = Some(name).filter(|name| !name.is_empty());
    }
    if let (count @ 1.., line) = boxless {
        let message = format!(
            "row(s) of {name} have a class but no box (first, line {line}), and only list their image; fill in \
             the box if there is an object"
        );
        dataset.warnings.push(Warning::new("boxless-rows", count, message));
    }
    let unlabelled = header.unlabelled(&name, checks.side);
    dataset.warnings.extend(unlabelled.map(|message| Warning::new("no-class-column", boxes, message)));
    Ok(dataset)
}

/// Of the further names that an image's rows give it, the first that is no number.
pub fn file_among(others: &[String]) -> Option<String> {
    others.iter().find(|other| Id::parse(other).text().is_some()).cloned()
}

/// What an image's first row said about it.
struct Seen {
    others: Vec<String>,
    size: Option<[f64; 2]>,
}

struct Reading<'a> {
    table: &'a Table,
    header: &'a Header,
    builder: Builder,
    /// In the builder's order.
    images: Vec<Seen>,
    /// Each class's name, in the builder's order. None once a class has had two: the column is something else.
    names: Option<Vec<String>>,
    /// Whether every row's width and height are those of its box, and so say nothing about the image.
    sizes_are_boxes: bool,
    size_conflict: Result<()>,
    /// How many rows have a class and no box, and the first one's line.
    boxless: (usize, usize),
}

impl Reading<'_> {
    fn add(&mut self, row: &table::Row) -> Result<()> {
        let (Header { columns, .. }, line) = (self.header, row.line() as u64);
        let cells = Cells::new(self.table, row, self.header)?;
        let text = |column: Option<usize>| column.map_or("", |column| cells.text(column));
        if text(columns.image).is_empty() {
            return self.builder.reject(line, "the image is missing; name it in every row".into());
        }
        let size = match self.header.size {
            Some([width, height]) => row.float_if_any(Column(width))?.zip(row.float_if_any(Column(height))?),
            None => None,
        };
        let size = size.map(<[f64; 2]>::from);

        // A row with no box lists a background image.
        if columns.coordinates.iter().all(|own| cells.text(own.0).is_empty())
            && text(columns.score).is_empty()
        {
            if !text(columns.label).is_empty() {
                self.boxless =
                    (self.boxless.0 + 1, if self.boxless.0 == 0 { row.line() } else { self.boxless.1 });
            }
            self.sizes_are_boxes &= size.is_none();
            return self.image(row, text(columns.image), size).map(drop);
        }
        let found = match cells.row(&mut self.builder) {
            Ok(found) => found,
            Err(fault) => return self.builder.reject(line, fault),
        };
        if let Some(size) = size {
            let own = columns.box_format.size(found.coordinates);
            // A box's stated size may be rounded, or count both end pixels.
            self.sizes_are_boxes &= (0..2).all(|axis| (size[axis] - own[axis]).abs() < 2.0);
        }
        let name = text(self.header.class_name);
        match self.names.as_mut() {
            Some(names) if names.len() == found.class as usize => names.push(name.into()),
            Some(names) if names[found.class as usize] != name => self.names = None,
            _ => {}
        }
        let image = self.image(row, text(columns.image), size)?;
        self.builder.push(line, image, found);
        Ok(())
    }

    /// The image's number. Rows that share an id but differ in file or size are of two images.
    fn image(&mut self, row: &table::Row, id: &str, size: Option<[f64; 2]>) -> Result<u32> {
        let size = size.filter(|size| size.iter().all(|length| *length > 0.0 && length.is_finite()));
        let number = intern_image(&mut self.builder.images, id);
        let others = self.header.other_images.iter().map(|&column| Column(column));
        let Some(seen) = self.images.get_mut(number as usize) else {
            if let Some(column) = self.header.columns.image.filter(|_| was_rounded(id)) {
                let problem = "is an id that a spreadsheet has rounded; export the column again, as text";
                return Err(row.error(Column(column), problem));
            }
            self.images.push(Seen { others: others.map(|column| row.text(column).into()).collect(), size });
            return Ok(number);
        };
        let side = self.builder.checks.side;
        let conflict = |column, before: &str| row.error(column, &conflict(id, before, side));
        if let Some((column, before)) =
            others.zip(&seen.others).find(|(column, before)| row.text(*column) != *before)
        {
            return Err(conflict(column, before));
        }
        if let (Some(before), Some(now), Some(columns)) = (seen.size, size, self.header.size)
            && let Some(axis) = (0..2).find(|&axis| before[axis] != now[axis])
            && self.size_conflict.is_ok()
        {
            self.size_conflict = Err(conflict(Column(columns[axis]), &before[axis].to_string()));
        }
        seen.size = seen.size.or(size);
        Ok(number)
    }
}

fn conflict(id: &str, before: &str, side: Side) -> String {
    format!(
        "differs from the {:?} of an earlier row of image {:?}, so that id stands for two images; give each a \
         unique id or, if the column means something else, leave it out with {}, as in _=header",
        excerpt(before),
        excerpt(id),
        option(side)
    )
}

/// Spreadsheets save a long number as 1.23457E+17, which then stands for many images.
fn was_rounded(id: &str) -> bool {
    id.split_once('+').is_some_and(|(start, _)| start.ends_with(['E', 'e']))
        && columns::number("", id).is_ok()
}

/// 7 and 7.0 are the number, as in JSON. 007 is a file's name, and stays text.
fn intern_image(images: &mut Interner, text: &str) -> u32 {
    let whole = text.strip_suffix(".0").unwrap_or(text);
    let digits = whole.strip_prefix('-').unwrap_or(whole);
    let numeric =
        digits.bytes().all(|byte| byte.is_ascii_digit()) && (whole == "0" || !digits.starts_with('0'));
    match whole.parse() {
        Ok(id) if numeric => images.int(id),
        _ if numeric && !digits.is_empty() => images.id(&Id::parse(whole)),
        _ => images.text(text),
    }
}

/// A row with its numbers read, so that an ambiguous one is refused even where bad rows are dropped.
struct Cells<'a> {
    table: &'a Table,
    row: &'a table::Row<'a>,
    header: &'a Header,
    /// The values in a cell that holds a whole box.
    parts: Vec<&'a str>,
    numbers: [Option<(usize, f64)>; 5],
}

impl<'a> Cells<'a> {
    fn new(table: &'a Table, row: &'a table::Row<'a>, header: &'a Header) -> Result<Self> {
        let Header { columns, whole_box, .. } = header;
        let whole = whole_box.map_or("", |column| row.text(Column(column)));
        let apart = |c: char| c.is_whitespace() || matches!(c, ',' | '[' | ']' | '(' | ')');
        let parts: Vec<_> = whole.split(apart).filter(|part| !part.is_empty()).take(5).collect();
        let mut numbers = [None; 5];
        let wanted = columns.coordinates.iter().map(|own| own.0).chain(columns.score.or(columns.area));
        for (number, column) in numbers.iter_mut().zip(wanted) {
            let value = match column.checked_sub(table.header().len()) {
                Some(part) => parts.get(part).and_then(|part| part.parse().ok()),
                None => row.float_if_any(Column(column))?,
            };
            *number = value.map(|value| (column, value));
        }
        Ok(Self { table, row, header, parts, numbers })
    }

    fn row(&self, builder: &mut Builder) -> Fault<Row> {
        let Header { columns, whole_box, .. } = self.header;
        if let Some(column) = *whole_box
            && (self.parts.len() != 4 || self.numbers[..4].contains(&None))
        {
            let title = excerpt(self.table.title(Column(column)));
            return Err(format!("{title} is \"{}\"; give four numbers", excerpt(self.text(column))));
        }
        let row = columns.row(self, builder.checks)?;
        Ok(Row {
            class: columns::class(columns.label.map_or("0", |column| self.text(column)), builder)?,
            ..row
        })
    }
}

impl Fields for Cells<'_> {
    fn text(&self, column: usize) -> &str {
        match column.checked_sub(self.table.header().len()) {
            Some(part) => self.parts.get(part).unwrap_or(&""),
            None => self.row.text(Column(column)),
        }
    }

    fn number(&self, column: usize, _: &str) -> Fault<f64> {
        self.numbers.iter().flatten().find(|number| number.0 == column).map(|number| number.1).ok_or_else(
            || {
                let title = excerpt(self.table.title(Column(column)));
                format!("{title} is \"{}\"; give a number", excerpt(self.text(column)))
            },
        )
    }
}
