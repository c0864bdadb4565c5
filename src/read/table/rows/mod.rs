//! The rules that turn the rows of a table into images, classes and boxes, whatever holds the table.

mod finish;

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::batch::{Cell, Column, ColumnBatch};
use super::header::Header;
use super::known::{self, Lookup, UNKNOWN};
use super::numbering::{Numbered, Numbering};
use super::record::TableRow;
use super::survey::Survey;
use super::{BATCH_ROWS, cells, plain};
use crate::base::error::{Error, Result, excerpt, option};
use crate::base::id::Id;
use crate::dataset::{Builder, Checks, Class, MAX_CLASSES, Row};
use crate::geometry::{Fault, Geometry, ShapeBuffer};
use crate::read::columns::{self, ColumnRoles};
use crate::read::{ReadOptions, splits};
use crate::refuse;

/// Turns batches into a dataset. [`Self::enter`] comes before those of each file or frame.
pub struct RowReader<'a> {
    source: &'a str,
    checks: Checks,
    options: &'a ReadOptions,
    /// The first header's roles, and the shapes that it has beside its boxes.
    columns: ColumnRoles,
    beside_boxes: Vec<Geometry>,
    /// The current row's rotated box.
    shape: ShapeBuffer,
    /// The survey of the whole table, if these rows are a cluster's shard of it.
    whole: Option<&'a Survey>,
    possible_labels: Option<Vec<String>>,
    builder: Builder,
    /// Begins a message about a row of the current file or frame.
    place: String,
    images: Numbering,
    /// What each image's first row stated, if there are columns for that.
    stated: Vec<Stated>,
    classes: Numbering,
    spellings: FxHashMap<Box<str>, u32>,
    survey: Survey,
    /// The first image with two sizes. This counts only if the sizes turn out to be the images'.
    size_conflict: Result<()>,
    /// How many rows have a class and no box, and the first one's place.
    boxless: (usize, String),
    scratch: Scratch,
}

/// What is worked out for [`BATCH_ROWS`] rows at a time.
#[derive(Default)]
struct Scratch {
    rows: Vec<Row>,
    differs: Vec<bool>,
    /// Where each run of one image's rows starts.
    starts: Vec<usize>,
    /// Each run's image, if the builder has had it.
    numbered: Vec<Option<Numbered>>,
    /// The table's number for each run's image, and for each row's class. These outlast a batch, so they
    /// must be emptied with the numbering that they look in.
    images: Lookup,
    classes: Lookup,
}

#[derive(Default, Clone)]
struct Stated {
    names: Option<Vec<String>>,
    size: Option<[f64; 2]>,
}

/// Rows mostly repeat the image and the split of the row before, which then need no looking up.
#[derive(Default)]
struct Previous<'a> {
    image: (Cell<'a>, u32),
    split: (Cell<'a>, bool),
    /// Whether the row gave the builder a box.
    pushed: bool,
}

impl<'a> RowReader<'a> {
    /// `header` is that of the first file or frame.
    pub fn new(
        source: &'a str,
        header: &Header,
        options: &'a ReadOptions,
        whole: Option<&'a Survey>,
    ) -> Self {
        Self {
            source,
            checks: header.columns.checks(options),
            options,
            columns: header.columns.clone(),
            beside_boxes: header.beside_boxes(),
            shape: ShapeBuffer::default(),
            whole,
            possible_labels: header.columns.label.is_none().then(|| header.possible_labels.clone()),
            builder: Builder::new(header.columns.checks(options), String::new(), 0),
            place: String::new(),
            images: Numbering::default(),
            stated: Vec::new(),
            classes: Numbering::default(),
            spellings: FxHashMap::default(),
            survey: Survey::default(),
            size_conflict: Ok(()),
            boxless: (0, String::new()),
            scratch: Scratch::default(),
        }
    }

    /// Starts on a file or frame, whose rows are called `unit` in messages.
    pub fn enter(&mut self, name: &str, unit: &str, header: &Header) -> Result<()> {
        if let (Some(split), None, false) = (&self.options.split, header.split, self.options.may_be_split) {
            refuse!(
                Split at name, "{name} has no column of splits to choose {split:?} by; leave out {option}, or pick \
                 the column with {}, as in split=header",
                self.checks.side.option("columns"), option = option("split"));
        }
        match std::mem::replace(&mut self.place, format!("{name}, {unit}")).as_str() {
            "" => self.builder.enter(self.place.clone()),
            _ => self.builder.continue_in(self.place.clone()),
        }
        self.survey.places.push(self.place.clone());
        Ok(())
    }

    /// Between batches, its rows may be set aside.
    pub fn builder(&mut self) -> &mut Builder {
        &mut self.builder
    }

    pub fn add(&mut self, header: &Header, batch: &ColumnBatch) -> Result<()> {
        let (place, mut scratch) = (self.place.clone(), std::mem::take(&mut self.scratch));
        scratch.images.enter(&batch.columns[header.image]);
        header.columns.label.inspect(|&label| scratch.classes.enter(&batch.columns[label]));
        // Under titles that are numbers, a row of numbers may be a repeated header.
        let has_numeric_titles = header.boxes().all(|at| header.titles[at].parse::<f64>().is_ok());
        let mut previous = Previous::default();
        for start in (0..batch.numbers.len()).step_by(BATCH_ROWS) {
            let range = start..batch.numbers.len().min(start + BATCH_ROWS);
            plain::read(header, batch, range.clone(), &mut scratch.rows);
            let first = TableRow { header, batch, index: start, place: &place };
            // Upright boxes have loops of their own, with no step for a shape.
            if header.columns.rotated.is_some() {
                self.add_each::<true>(first, &mut scratch.rows, &mut previous)?;
            } else if has_numeric_titles || !scratch.rows.iter().any(|row| self.checks.accepts(row)) {
                self.add_each::<false>(first, &mut scratch.rows, &mut previous)?;
            } else {
                self.look_up(header, batch, range, &mut scratch);
                self.add_runs(first, &mut scratch, &mut previous)?;
            }
        }
        self.scratch = scratch;
        if self.classes.interner.ids.len() > MAX_CLASSES {
            refuse!(Limit at self.source, "{} has more than {MAX_CLASSES} classes; check the class column", self.source);
        }
        Ok(())
    }

    /// Finds the runs of `range`, and those of its images and classes that need no rule but a lookup.
    #[inline(never)]
    fn look_up(&self, header: &Header, batch: &ColumnBatch, range: Range<usize>, scratch: &mut Scratch) {
        let Scratch { differs, starts, images, classes, .. } = scratch;
        let about_image =
            || header.other_images.iter().chain(header.size.iter().flatten()).chain(&header.split);
        let columns = about_image().chain([&header.image]).map(|&at| &batch.columns[at]);
        known::runs(columns, range.clone(), differs, starts);
        // Where further columns describe the image, the row rules check them once in each run.
        let column =
            if about_image().next().is_some() { &Column::default() } else { &batch.columns[header.image] };
        images.fill(column, starts.iter().copied(), &self.images.interner, |cell| {
            cells::known_image(cell, &self.images.interner)
        });

        let Some(label) = header.columns.label else {
            classes.found.clear();
            return classes.found.resize(range.len(), self.classes.interner.get_int(0).unwrap_or(UNKNOWN));
        };
        classes.fill(&batch.columns[label], range.clone(), &self.classes.interner, |cell| {
            self.known_label(cell)
        });
        if let Some(column) = self.names_classes(header) {
            for (class, row) in classes.found.iter_mut().zip(range).filter(|(class, _)| **class != UNKNOWN) {
                let name = self.survey.classes[*class as usize].name.as_deref().unwrap_or("");
                if name != cells::other_name(batch.columns[column].cell(row)) {
                    *class = UNKNOWN;
                }
            }
        }
    }

    /// Adds at once the good rows of a known image and class. Every other row goes through the row rules.
    #[inline(never)]
    fn add_runs<'b>(
        &mut self,
        first: TableRow<'b>,
        scratch: &mut Scratch,
        previous: &mut Previous<'b>,
    ) -> Result<()> {
        let Scratch { rows, starts, numbered, images, classes, .. } = scratch;
        // In a loop of their own, the lookups of shuffled rows do not wait for each other.
        numbered.clear();
        numbered.extend(images.found.iter().map(|&image| self.images.get(image)));
        let ends = starts[1..].iter().map(|end| end - first.index).chain([rows.len()]);
        let mut at = 0;
        for ((end, &(mut image)), &numbered) in ends.zip(&images.found).zip(&*numbered) {
            if at + 1 == end
                && let (Some(image), Some(class)) = (numbered, self.classes.get(classes.found[at]))
                && self.checks.accepts(&rows[at])
            {
                let row = Row { class: class.number, ..rows[at] };
                self.survey.note_box([image.key, class.key], &row, self.checks.box_format);
                self.survey.rows += 1;
                self.builder.push(first.batch.numbers[first.index + at] as u64, image.number, row);
                at = end;
            }
            while at < end {
                if image != UNKNOWN {
                    let record = first.batch.numbers[first.index + at] as u64;
                    at += self.add_known(record, image, &mut rows[at..end], &classes.found[at..end]);
                    if at == end {
                        break;
                    }
                }
                previous.pushed = false;
                self.add_each::<false>(
                    TableRow { index: first.index + at, ..first },
                    &mut rows[at..=at],
                    previous,
                )?;
                // Until the sizes are known to be the images', each row's box is compared with them.
                if previous.pushed && (first.header.size.is_none() || self.survey.sizes_images) {
                    image = previous.image.1;
                }
                at += 1;
            }
        }
        Ok(())
    }

    /// Adds rows of one image up to the first that is bad or of an unknown class, and returns how many.
    #[inline(always)]
    fn add_known(&mut self, record: u64, image: u32, rows: &mut [Row], classes: &[u32]) -> usize {
        let checks = self.checks;
        let is_good = |(row, &class): (&Row, &u32)| (class != UNKNOWN) & checks.accepts(row);
        let good = rows.iter().zip(classes).take_while(|&pair| is_good(pair)).count();
        if good == 0 {
            return 0;
        }
        let builder = &mut self.builder;
        let image = self.images.in_builder(image, |id| builder.images.id(id));
        for (row, &class) in rows[..good].iter_mut().zip(classes) {
            let class = self.classes.in_builder(class, |id| builder.classes.id(id));
            row.class = class.number;
            self.survey.note_box([image.key, class.key], row, checks.box_format);
            self.survey.rows += 1;
        }
        match &rows[..good] {
            [row] => builder.push(record, image.number, *row),
            rows => builder.push_all(record, image.number, rows),
        }
        good
    }

    /// Applies the row rules to `first` and the rows after it, which are as `plain` left them.
    #[inline(never)]
    fn add_each<'b, const ROTATED: bool>(
        &mut self,
        first: TableRow<'b>,
        rows: &mut [Row],
        previous: &mut Previous<'b>,
    ) -> Result<()> {
        for (index, row) in (first.index..).zip(rows) {
            if let Err(fault) = self.record::<ROTATED>(TableRow { index, ..first }, row, previous)? {
                self.builder.reject(first.batch.numbers[index] as u64, fault)?;
            }
            self.survey.rows += 1;
        }
        Ok(())
    }

    /// A fault is the row's alone, which may then be dropped. An error refuses the whole table.
    /// `row` is as `plain` left it.
    #[inline(always)]
    fn record<'b, const ROTATED: bool>(
        &mut self,
        record: TableRow<'b>,
        row: &mut Row,
        previous: &mut Previous<'b>,
    ) -> Result<Fault<()>> {
        let (header, columns) = (record.header, &record.header.columns);
        let cell = record.cell(header.image);
        match cell {
            // Joined files repeat their header.
            Cell::Null | Cell::Text(_)
                if record.is_title(header.image) && header.boxes().all(|at| record.is_title(at)) =>
            {
                return Ok(Ok(()));
            }
            Cell::Null if header.used().all(|column| record.is_null(Some(column))) => return Ok(Ok(())),
            Cell::Null | Cell::List(..) => return Ok(Err(record.unfit(header.image, "one id"))),
            _ => {}
        }
        if let Some(column) = header.split {
            if self.options.split.is_some() && record.is_null(Some(column)) {
                return Ok(Err(record.unfit(column, "a split")));
            }
            if !self.is_chosen(record.cell(column), &mut previous.split) {
                return Ok(Ok(()));
            }
        }
        let size = match header.size {
            Some([width, height]) => record.number(width)?.zip(record.number(height)?),
            None => None,
        };
        let size = size.map(<[f64; 2]>::from).filter(|size| size.iter().all(|length| length.is_finite()));

        let settled = match &columns.rotated {
            Some(rotated) if ROTATED => record.settle_rotated(rotated, row, &mut self.shape, self.checks)?,
            _ => record.settle(row, self.checks)?,
        };
        match settled {
            Ok(()) => {}
            // A row with no box lists a background image.
            Err(_) if header.boxes().all(|at| record.is_null(Some(at))) && record.is_null(columns.score) => {
                // A line of dashes or backticks under a pasted table names no image.
                if matches!(cell, Cell::Text(text) if text.bytes().all(|byte| byte.is_ascii_punctuation())) {
                    return Ok(Ok(()));
                }
                if !record.is_null(columns.label) {
                    if self.boxless.0 == 0 {
                        self.boxless.1 = record.locate();
                    }
                    self.boxless.0 += 1;
                }
                self.survey.sizes_images |= size.is_some_and(|size| size.iter().all(|length| *length > 0.0));
                return self.image(record, cell, size, &mut previous.image).map(|_| Ok(()));
            }
            Err(fault) => return Ok(Err(fault)),
        }
        let class = match self.known_class(record) {
            Some(class) => class,
            None => match self.class(record) {
                Ok(class) => class,
                Err(fault) => return Ok(Err(fault)),
            },
        };
        let image = self.image(record, cell, size, &mut previous.image)?;

        let builder = &mut self.builder;
        let image = self.images.in_builder(image, |id| builder.images.id(id));
        let class = self.classes.in_builder(class, |id| builder.classes.id(id));
        let (numbered, mut keys) = (Row { class: class.number, ..*row }, [image.key, class.key]);
        if ROTATED {
            builder.push_shaped(record.ordinal(), image.number, numbered, &self.shape);
            // Two boxes that are mirror images have the same bounds, and are no copies.
            keys[1] ^= u64::from(self.shape.shape().hash());
        } else {
            builder.push(record.ordinal(), image.number, numbered);
        }

        let survey = &mut self.survey;
        if let Some(size) = size {
            let box_size = self.checks.box_format.size(row.coordinates);
            // A box's stated size may be rounded, or count both end pixels.
            survey.sizes_images |= (0..2).any(|axis| (size[axis] - box_size[axis]).abs() >= 2.0);
        }
        survey.note_box(keys, row, self.checks.box_format);
        previous.pushed = true;
        Ok(Ok(()))
    }

    fn is_chosen<'b>(&mut self, cell: Cell<'b>, previous: &mut (Cell<'b>, bool)) -> bool {
        if previous.0 != cell {
            let name = cells::other_name(cell);
            self.survey.note_split(&name);
            *previous = (cell, self.options.split.as_ref().is_some_and(|split| splits::same(split, &name)));
            self.survey.has_chosen |= previous.1;
        }
        previous.1 || self.options.split.is_none()
    }

    /// [`Self::class`] for a label that was met before, where no column names the classes.
    #[inline(always)]
    fn known_class(&self, record: TableRow) -> Option<u32> {
        self.known_label(
            record.cell(record.header.columns.label.filter(|_| record.header.class_name.is_none())?),
        )
    }

    #[inline(always)]
    fn known_label(&self, cell: Cell) -> Option<u32> {
        match cell {
            Cell::Int(label) => self.classes.interner.get_int(label),
            Cell::Text(text) => self.spellings.get(text).copied(),
            _ => self.classes.interner.get_int(cells::integer(cell).ok()??),
        }
    }

    /// The column of the classes' names, for as long as it may hold those.
    fn names_classes(&self, header: &Header) -> Option<usize> {
        header.class_name.filter(|_| !self.options.partial && !self.survey.misnamed)
    }

    /// The class's number in the table.
    #[inline(never)]
    fn class(&mut self, record: TableRow) -> Fault<u32> {
        let header = record.header;
        let number = match header.columns.label.map(|column| (column, record.cell(column))) {
            None => self.classes.interner.int(0),
            Some((column, Cell::Null | Cell::List(..))) => return Err(record.unfit(column, "one class")),
            Some((column, cell)) => {
                match cells::integer(cell).map_err(|fault| record.fault(column, &fault))? {
                    Some(label) => self.classes.interner.int(label),
                    None => self.spelled_class(&cell.spelled(), header.positional)?,
                }
            }
        };
        let named = self.names_classes(header);
        let name = named.map(|column| cells::other_name(record.cell(column))).filter(|name| !name.is_empty());
        match self.survey.classes.get(number as usize) {
            Some(class) => {
                self.survey.misnamed |= named.is_some() && class.name.as_deref() != name.as_deref()
            }
            None => {
                let label = self.classes.interner.ids[number as usize].clone();
                self.survey.classes.push(Class { label, name: name.map(Into::into) });
            }
        }
        Ok(number)
    }

    fn spelled_class(&mut self, text: &str, positional: bool) -> Fault<u32> {
        if let Some(&number) = self.spellings.get(text) {
            return Ok(number);
        }
        let label = if positional { columns::positional_label(text)? } else { Id::label(text) };
        Ok(*self.spellings.entry(text.into()).or_insert(self.classes.interner.id(&label)))
    }

    /// The image's number in the table.
    #[inline(always)]
    fn image<'b>(
        &mut self,
        record: TableRow<'b>,
        cell: Cell<'b>,
        size: Option<[f64; 2]>,
        previous: &mut (Cell<'b>, u32),
    ) -> Result<u32> {
        if previous.0 != cell {
            let number = cells::image(cell, &mut self.images.interner).map_err(|fault| {
                Error::record(record.place, record.ordinal(), &record.fault(record.header.image, &fault), "")
            })?;
            *previous = (cell, number);
        }
        if size.is_some() || !record.header.other_images.is_empty() {
            self.state(record, previous.1, size)?;
        }
        Ok(previous.1)
    }

    /// Rows that share an id but differ in file or size are of two images.
    fn state(&mut self, record: TableRow, image: u32, size: Option<[f64; 2]>) -> Result<()> {
        let (header, image) = (record.header, image as usize);
        if self.stated.len() <= image {
            self.stated.resize(image + 1, Stated::default());
        }
        let name = |column: &usize| cells::other_name(record.cell(*column));
        let size = size.filter(|size| size.iter().all(|length| *length > 0.0));
        let stated = &mut self.stated[image];
        stated.size = stated.size.or(size);
        stated.names.get_or_insert_with(|| header.other_images.iter().map(|at| name(at).into()).collect());

        let stated = &self.stated[image];
        let conflict = |column: usize, before: &str| {
            let problem = format!(
                "differs from the {:?} of an earlier row of image {}, so that id stands for two images; give \
                 each a unique id or, if the column means something else, leave it out with {}, as in _=header",
                excerpt(before),
                self.images.interner.ids[image].quoted(),
                self.checks.side.option("columns")
            );
            record.error(column, &problem)
        };
        let mut names = header.other_images.iter().zip(stated.names.iter().flatten());
        if let Some((column, before)) = names.find(|(column, before)| name(column) != **before) {
            return Err(conflict(*column, before));
        }
        if let (Some(before), Some(now), Some(columns)) = (stated.size, size, header.size)
            && let Some(axis) = (0..2).find(|&axis| before[axis] != now[axis])
            && self.size_conflict.is_ok()
        {
            self.size_conflict = Err(conflict(columns[axis], &before[axis].to_string()));
        }
        Ok(())
    }
}
