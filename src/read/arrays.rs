//! Arrays: one batch of flat columns, or a batch for each image.
//!
//! Their rows follow the rules in `table`. A program made them, so each id keeps its type. Their units are
//! not inferred, and they are not searched for repeats.

use std::ops::Range;
use std::sync::Arc;

use super::ReadOptions;
use super::columns::ColumnRoles;
use super::table::batch::{Cell, Column, ColumnBatch, Values};
use super::table::header::Header;
use super::table::{BATCH_ROWS, TableRow, cells, plain};
use crate::base::error::{Error, Result};
use crate::base::id::{Id, Interner};
use crate::base::parallel::Workers;
use crate::dataset::{
    Builder, Checked, Checks, Dataset, Frequency, Image, Listing, Origin, Row, ShapeBuffer, Side,
};
use crate::geometry::{BoxFormat, Geometry, RawShape};
use crate::protocol::{CROWD, DIFFICULT, IGNORE, UNBOXED};
use crate::refuse;

/// The columns of a batch, by position.
pub const KEYS: [&str; 9] =
    ["boxes", "labels", "image_ids", "scores", "area", "iscrowd", "difficult", "ignore", "frequency"];
pub const BOXES: usize = 0;
const LABELS: usize = 1;
const IMAGES: usize = 2;
const SCORES: usize = 3;
const AREA: usize = 4;
const FLAGS: Range<usize> = 5..8;
const FREQUENCY: usize = 8;

/// The positions of the columns that go with the boxes, each with whether it is required.
pub fn wanted(side: Side, flat: bool, federated: bool) -> Vec<(usize, bool)> {
    let required = [Some(LABELS), flat.then_some(IMAGES), (side == Side::Predictions).then_some(SCORES)];
    let optional = (AREA..FLAGS.end).filter(|_| side == Side::Truth).chain(federated.then_some(FREQUENCY));
    required.into_iter().flatten().map(|at| (at, true)).chain(optional.map(|at| (at, false))).collect()
}

pub struct Arrays<'a> {
    /// As in [`KEYS`]. Each is null, or has `rows` values.
    pub columns: &'a [Column<'a>],
    pub rows: usize,
    /// Whether the boxes are placeholders, which the shapes' bounds replace.
    pub unboxed: bool,
    pub shapes: Option<Vec<RawShape<'a>>>,
}

/// What all of one input's batches share.
struct ArrayRules<'a> {
    source: &'a str,
    checks: Checks,
    /// What the batches' shapes are. If `checks` has another geometry, only their bounds are kept.
    shapes: Geometry,
    header: Header,
}

impl<'a> ArrayRules<'a> {
    fn new(source: &'a str, shapes: Geometry, options: &ReadOptions) -> Self {
        let mut checks = options.checks(options.default_box_format.unwrap_or(BoxFormat::Xywh));
        let truth = checks.side == Side::Truth;
        // True points are kept only with a scale, which their bounds do not need.
        if !truth || shapes.traits().is_region {
            checks.geometry = shapes;
        }
        let flags = FLAGS.zip([CROWD, DIFFICULT, IGNORE]).map(|(at, flag)| (at, KEYS[at], flag));
        let columns = ColumnRoles {
            count: KEYS.len(),
            image: Some(IMAGES),
            label: Some(LABELS),
            box_format: checks.box_format,
            coordinates: [(BOXES, KEYS[BOXES]); 4],
            rotated: None,
            score: (!truth).then_some(SCORES),
            area: truth.then_some(AREA),
            flags: flags.filter(|_| truth).collect(),
        };
        Self { source, checks, shapes, header: Header::fixed(&KEYS, columns, IMAGES, BOXES) }
    }

    fn builder(&self, capacity: usize) -> Builder {
        Builder::new(self.checks, self.place(None), capacity)
    }

    /// Begins a message about a row.
    fn place(&self, entry: Option<u32>) -> String {
        entry
            .map_or_else(|| [self.source, ", row"].concat(), |entry| format!("{}[{entry}], row", self.source))
    }

    fn refusal(&self, entry: Option<u32>, row: usize, fault: &str) -> Error {
        Error::record(&self.place(entry), row as u64, fault, "").at(self.source)
    }

    /// Adds the rows in `range`. If they are one entry of a list, `entry` is its position, which is also its
    /// image's number in the builder. `rows` is scratch space.
    fn add(
        &self,
        arrays: &Arrays,
        range: Range<usize>,
        entry: Option<u32>,
        builder: &mut Builder,
        rows: &mut Vec<Row>,
    ) -> Result<()> {
        let (checks, header, batch) = (self.checks, &self.header, &ColumnBatch::typed(arrays.columns));
        let unboxed = if arrays.unboxed && checks.geometry.has_shapes() { UNBOXED } else { 0 };
        let (mut shape, mut previous) = (ShapeBuffer::default(), (Cell::Null, entry.unwrap_or(0)));
        for start in range.clone().step_by(BATCH_ROWS) {
            plain::read(header, batch, start..range.end.min(start + BATCH_ROWS), rows);
            // Good boxes with integer labels and images need none of the steps below.
            let images =
                if let Values::Integers(ids) = arrays.columns[IMAGES].values { Some(ids) } else { None };
            if let (None, Values::Integers(labels)) = (&arrays.shapes, &arrays.columns[LABELS].values)
                && (entry.is_some() || images.is_some())
                && rows.iter().all(|row| checks.accepts(row))
            {
                for (row, &label) in rows.iter_mut().zip(&labels[start..]) {
                    row.class = builder.classes.int(label);
                }
                if let Some(image) = entry {
                    builder.push_all(start as u64, image, rows);
                } else if let Some(images) = images {
                    let mut first = 0;
                    for run in images[start..][..rows.len()].chunk_by(|a, b| a == b) {
                        let image = builder.images.int(run[0]);
                        builder.push_all((start + first) as u64, image, &rows[first..][..run.len()]);
                        first += run.len();
                    }
                }
                continue;
            }
            for (index, row) in (start..).zip(rows.iter_mut()) {
                let record = TableRow { header, batch, index, place: self.source };
                let mut checked = record.settle(row, checks)?;
                row.flags |= unboxed;
                if let (Ok(()), Some(shapes)) = (&checked, &arrays.shapes) {
                    checked = if checks.geometry != self.shapes {
                        let parsed = shape.set(self.shapes, shapes[index], true);
                        parsed.map(|()| row.coordinates = checks.box_format.of_xywh(shape.shape().bounds()))
                    } else if row.value.is_nan() && !record.is_null(header.columns.area) {
                        // An area scales OKS, so one that failed to compute must not pass for an absent one.
                        Err(checks.fault(row, "the box"))
                    } else {
                        shape.parse(shapes[index], checks).and_then(|()| shape.complete(row, None, checks))
                    };
                }
                let class = checked.and_then(|()| {
                    let class = cells::typed_id(record.cell(LABELS), &mut builder.classes);
                    class.map_err(|fault| record.fault(LABELS, &fault))
                });
                match class {
                    Ok(class) => row.class = class,
                    Err(fault) => {
                        builder.enter(self.place(entry));
                        builder.reject(index as u64, fault).map_err(|error| error.at(self.source))?;
                        continue;
                    }
                }
                if entry.is_none() && previous.0 != record.cell(IMAGES) {
                    let refusal = |fault: String| self.refusal(None, index, &record.fault(IMAGES, &fault));
                    let cell = record.cell(IMAGES);
                    previous = (cell, cells::typed_id(cell, &mut builder.images).map_err(refusal)?);
                }
                builder.push_shaped(index as u64, previous.1, *row, &shape);
            }
        }
        Ok(())
    }
}

/// Checks boxes that come with no labels or scores. Each is four of the `numbers`.
pub fn checked_boxes<'a>(name: &str, numbers: &'a [f64], format: BoxFormat) -> Result<&'a [[f64; 4]]> {
    let (boxes, checks) = (numbers.as_chunks().0, ReadOptions::default().checks(format));
    let rows = boxes.iter().map(|&coordinates| Row { coordinates, value: 0.0, class: 0, flags: 0 });
    match (0..).zip(rows).find(|(_, row)| !checks.accepts(row)) {
        Some((index, row)) => {
            Err(Error::record(&format!("{name}, row"), index, &checks.fault(&row, "the box"), ""))
        }
        None => Ok(boxes),
    }
}

/// `shapes` is the geometry of the arrays' shapes.
pub fn read_flat(
    source: &str,
    arrays: &Arrays,
    shapes: Geometry,
    options: &ReadOptions,
    workers: Workers,
) -> Result<Dataset> {
    let rules = ArrayRules::new(source, shapes, options);
    let rows_per_task = if arrays.shapes.is_some() { 1 << 12 } else { 1 << 16 };
    let builders = workers.map((0..arrays.rows).step_by(rows_per_task), |first| {
        let range = first..arrays.rows.min(first + rows_per_task);
        let mut builder = rules.builder(range.len());
        rules.add(arrays, range, None, &mut builder, &mut Vec::new()).map(|()| builder)
    })?;
    let images = options.image_ids.iter().flatten().cloned().map(Image::new).collect();
    let listing = Listing { images, complete: options.image_ids.is_some(), ..Listing::default() };
    Dataset::assemble(source, rules.checks, Origin::Records, listing, builders, workers)
}

/// Reads a list with an entry per image, one entry at a time.
pub struct EntryReader<'a> {
    rules: ArrayRules<'a>,
    origin: Origin,
    builder: Builder,
    rows: Vec<Row>,
    images: Vec<Image>,
    /// LVIS's frequency of each label, in the order of `rated`.
    frequencies: Vec<Frequency>,
    rated: Interner,
}

impl<'a> EntryReader<'a> {
    /// `rows` is how many the entries are expected to hold in all. Without ids, images are numbered.
    pub fn new(
        source: &'a str,
        entries: usize,
        rows: usize,
        shapes: Geometry,
        options: &ReadOptions,
    ) -> Result<Self> {
        let (ids, origin) = match &options.image_ids {
            Some(ids) => (ids.clone(), Origin::Entries),
            None => ((0..entries as i64).map(Id::Int).collect(), Origin::Positions),
        };
        if ids.len() != entries {
            refuse!(
                Images at source,
                "{source} has {entries} image(s), but there are {} image ids; give an entry for every image, \
                 empty ones too",
                ids.len()
            );
        }
        let rules = ArrayRules::new(source, shapes, options);
        let mut builder = rules.builder(rows);
        if let Some((_, id)) = (0..).zip(&ids).find(|(position, id)| builder.images.id(id) != *position) {
            refuse!(
                Images at source,
                "image id {} is given twice in {source}; give each image a unique id, and one entry with all of \
                 its boxes",
                id.quoted()
            );
        }
        let images = ids.into_iter().map(Image::new).collect();
        let (frequencies, rated) = Default::default();
        Ok(Self { rules, origin, builder, rows: Vec::new(), images, frequencies, rated })
    }

    /// Gives the entries' images their widths and heights, where those are known.
    pub fn set_sizes(&mut self, sizes: &[Option<[f64; 2]>]) {
        self.images.iter_mut().zip(sizes).for_each(|(image, &size)| image.size = size);
    }

    /// `checked` is what LVIS says of the image's classes.
    pub fn add(&mut self, entry: usize, arrays: &Arrays, checked: Option<Box<Checked>>) -> Result<()> {
        self.rules.add(arrays, 0..arrays.rows, Some(entry as u32), &mut self.builder, &mut self.rows)?;
        self.images[entry].checked = checked;
        let words = (0..arrays.rows).map(|row| arrays.columns[FREQUENCY].cell(row));
        for (row, word) in words.take_while(|word| *word != Cell::Null).enumerate() {
            let label = cells::typed_id(arrays.columns[LABELS].cell(row), &mut self.rated);
            let (Ok(label), Some(frequency)) = (label, Frequency::spelled(&word.spelled())) else {
                let fault = format!("column \"frequency\" {}", cells::unfit(word, r#""r", "c" or "f""#));
                return Err(self.rules.refusal(Some(entry as u32), row, &fault));
            };
            self.frequencies.resize(self.rated.ids.len(), frequency);
            self.frequencies[label as usize] = frequency;
        }
        Ok(())
    }

    pub fn finish(self, workers: Workers) -> Result<Dataset> {
        let ArrayRules { source, checks, .. } = self.rules;
        let listing = Listing { images: self.images, complete: true, ..Listing::default() };
        let mut dataset =
            Dataset::assemble(source, checks, self.origin, listing, vec![self.builder], workers)?;
        dataset.frequencies = Arc::new(self.rated.ids.into_iter().zip(self.frequencies).collect());
        Ok(dataset)
    }
}
