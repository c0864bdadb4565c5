//! Reads a classifier's samples from typed columns, by the rules that `table` has for CSV.
//!
//! The columns come a few at a time, so that a thousand columns of scores are never all being decoded. The
//! caller keeps the scores, and floats are only checked here.

use std::hash::BuildHasher;
use std::ops::Range;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::repeats::{Hashes, RepeatedSamples, is_fraction};
use super::table::{LabelColumn, NEGATIVE_WEIGHT, Wanted};
use crate::base::error::{Error, Result, excerpt};
use crate::base::memory::room;
use crate::base::parallel::Workers;
use crate::read::csv::{CsvColumn, CsvTable, Text, number};
use crate::read::table::batch::{Cell, Column, Values};
use crate::{refusal, refuse};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    /// A position among the columns of the truth, and then of the predicted labels.
    Label(usize),
    Score(usize),
    Weight,
    /// It only tells samples apart.
    Unread,
}

pub struct SampleColumns {
    name: String,
    table: CsvTable,
    /// Each file's name and its first row among those of all files.
    files: Vec<(String, usize)>,
    pub roles: Vec<Role>,
    truths: usize,
    labels: Vec<LabelColumn>,
    /// Each column's integers, with their positions among its labels.
    integers: Vec<FxHashMap<i64, u32>>,
    /// How many scores each sample has in a column of lists.
    pub width: Option<usize>,
    repeats: RepeatedSamples,
}

/// Some consecutive cells of one column.
#[derive(Clone, Copy)]
pub struct Piece<'a> {
    /// The column's position in the header.
    pub at: usize,
    pub column: &'a Column<'a>,
    pub first_row: usize,
    pub rows: usize,
}

impl SampleColumns {
    /// `files` gives each one's name and count of rows.
    pub fn new(
        name: &str,
        titles: &[String],
        files: Vec<(String, usize)>,
        wanted: &Wanted,
        workers: Workers,
    ) -> Result<Self> {
        let (table, columns) = wanted.find(Text::of_titles(name, titles, workers)?)?;
        if table.header().len() != titles.len() {
            refuse!(Columns at name, "{name} has a line break in the name of a column; rename it");
        }
        let labels = wanted.truth.len() + wanted.predicted.len();
        let mut roles = vec![Role::Unread; titles.len()];
        let asked = (0..labels).map(Role::Label).chain((0..wanted.scores.len()).map(Role::Score));
        for (column, role) in columns.iter().zip(asked.chain([Role::Weight])) {
            roles[column.0] = role;
        }
        let mut rows = 0;
        let starts = |(name, count): (String, usize)| {
            let start = rows;
            rows = count.saturating_add(rows);
            (name, start)
        };
        let files = files.into_iter().map(starts).collect();
        if rows == 0 {
            refuse!(Format at name, "{name} has columns and no rows; add one row per sample");
        }
        room::<u32>([rows, labels + 8])?;
        let (truth, outputs) = columns.split_at(wanted.truth.len());
        let mut repeats = RepeatedSamples::new(&table, truth, outputs, !wanted.scores.is_empty());
        repeats.rows = vec![Hashes::default(); rows];
        // A row without an id is like no other.
        repeats.ids = repeats.id.map_or(Vec::new(), |_| (0..rows as u64).collect());
        Ok(Self {
            name: name.into(),
            table,
            files,
            roles,
            truths: truth.len(),
            labels: (0..labels).map(|_| LabelColumn::default()).collect(),
            integers: vec![FxHashMap::default(); labels],
            width: None,
            repeats,
        })
    }

    /// A column's pieces come in order. Returns the scores or weights, unless they are the piece's own floats.
    pub fn add(&mut self, piece: Piece) -> Result<Option<Vec<f64>>> {
        if piece.first_row + piece.rows > self.repeats.rows.len() {
            return Err(self.miscounted());
        }
        match self.roles[piece.at] {
            Role::Label(label) => self.add_labels(piece, label)?,
            Role::Unread => self.add_unread(piece),
            role => return self.add_numbers(piece, role),
        }
        Ok(None)
    }

    pub fn finish(&mut self) -> Result<Vec<LabelColumn>> {
        if self.labels.iter().any(|labels| labels.rows.len() != self.repeats.rows.len()) {
            return Err(self.miscounted());
        }
        let Some((first, again)) = self.repeats.found() else { return Ok(std::mem::take(&mut self.labels)) };
        let (name, place) = (&self.name, self.locate(again));
        let Some((column, _)) = self.repeats.id else {
            refuse!(Repeated at name, "{place}: from here on, {}", RepeatedSamples::periodic(again));
        };
        let title = excerpt(self.table.title(column));
        let problem = RepeatedSamples::repeated(&format!("in {}", self.locate(first)), &title);
        refuse!(Record at name, "{place}, column {title:?}: the id {problem}")
    }

    fn add_labels(&mut self, piece: Piece, label: usize) -> Result<()> {
        for (index, row) in (piece.first_row..piece.first_row + piece.rows).enumerate() {
            let cell = piece.column.cell(index);
            let known = if let Cell::Int(value) = cell { self.integers[label].get(&value) } else { None };
            let position = match known {
                Some(&position) => position,
                None => self
                    .position(label, cell, row)
                    .map_err(|fault| self.error(piece.at, row, cell, &fault))?,
            };
            self.labels[label].rows.push(position);
            let (hash, hashes) = (salted(piece.at, position.into()), &mut self.repeats.rows[row]);
            hashes.whole = hashes.whole.wrapping_add(hash);
            if label < self.truths {
                hashes.sample = hashes.sample.wrapping_add(hash);
            }
        }
        Ok(())
    }

    fn position(&mut self, label: usize, cell: Cell, row: usize) -> std::result::Result<u32, String> {
        if let Cell::List(..) = cell {
            return Err("is not one label; for several, give a column of 0 and 1 for each class".into());
        }
        let position = self.labels[label].position(&cell.spelled(), row, || read(cell), Into::into)?;
        if let Cell::Int(value) = cell {
            self.integers[label].insert(value, position);
        }
        Ok(position)
    }

    fn add_unread(&mut self, piece: Piece) {
        let is_id = self.repeats.id.is_some_and(|(column, _)| column.0 == piece.at);
        if !self.repeats.unread.contains(&CsvColumn(piece.at)) {
            return;
        }
        for (index, row) in (piece.first_row..piece.first_row + piece.rows).enumerate() {
            let cell = piece.column.cell(index);
            let hash = salted(piece.at, hash_of(cell, piece.column));
            let hashes = &mut self.repeats.rows[row];
            hashes.whole = hashes.whole.wrapping_add(hash);
            let may_be_score = match cell {
                Cell::Text(text) => is_fraction(text),
                _ => matches!(cell, Cell::Double(_) | Cell::Single(_)),
            };
            if is_id || !may_be_score {
                hashes.unread = hashes.unread.wrapping_add(hash);
                hashes.sample = hashes.sample.wrapping_add(hash);
            }
            if is_id && cell != Cell::Null && !cell.number().is_some_and(f64::is_nan) {
                self.repeats.ids[row] = hash;
            }
        }
    }

    fn add_numbers(&mut self, piece: Piece, role: Role) -> Result<Option<Vec<f64>>> {
        let (items, range, width) = self.items(piece, role)?;
        let least = if role == Role::Weight { 0.0 } else { f64::MIN };
        let hashes = &mut self.repeats.rows[piece.first_row..][..piece.rows];
        match (&items.values, items.nulls) {
            (Values::Singles(values), None)
                if note(&values[range.clone()], width, piece.at, least, hashes) =>
            {
                return Ok(None);
            }
            (Values::Doubles(values), None)
                if note(&values[range.clone()], width, piece.at, least, hashes) =>
            {
                return Ok(None);
            }
            _ => {}
        }
        let checked = |(count, index): (usize, usize)| {
            let cell = items.cell(index);
            let fault = match read(cell) {
                Ok(Some(value)) if value.is_finite() && value >= least => return Ok(value),
                Ok(Some(value)) if value.is_finite() => NEGATIVE_WEIGHT.into(),
                Ok(value) => number::unfit(value, cell == Cell::Null).into(),
                Err(fault) => fault,
            };
            let item = if width > 1 { format!("(item {}) ", count % width) } else { String::new() };
            Err(self.error(piece.at, piece.first_row + count / width, cell, &(item + &fault)))
        };
        let numbers = range.enumerate().map(checked).collect::<Result<Vec<f64>>>()?;
        note(&numbers, width, piece.at, least, &mut self.repeats.rows[piece.first_row..][..piece.rows]);
        Ok(Some(numbers))
    }

    /// The column that holds a piece's numbers, their range in it, and how many each row has.
    fn items<'a>(&mut self, piece: Piece<'a>, role: Role) -> Result<(&'a Column<'a>, Range<usize>, usize)> {
        let is_alone = role == Role::Score(0) && !self.roles.contains(&Role::Score(1));
        let lists = match &piece.column.values {
            Values::Lists { offsets, items } if is_alone => Some((offsets, &**items)),
            _ => None,
        };
        if !is_alone {
            return Ok((piece.column, 0..piece.rows, 1));
        }
        for index in 0..if lists.is_some() { piece.rows } else { piece.rows.min(1) } {
            let cell = piece.column.cell(index);
            let count = if let Cell::List(start, end) = cell { end - start } else { 1 };
            let fault = match *self.width.get_or_insert(count) {
                _ if count == 0 || cell == Cell::Null => number::unfit(None, true).into(),
                width if width == count => continue,
                width => {
                    format!("is not {width} scores, as the first row is; give each sample one per class")
                }
            };
            return Err(self.error(piece.at, piece.first_row + index, cell, &fault));
        }
        Ok(match lists {
            Some((ends, items)) => {
                (items, ends[0] as usize..ends[piece.rows] as usize, self.width.unwrap_or(1))
            }
            None => (piece.column, 0..piece.rows, 1),
        })
    }

    fn locate(&self, row: usize) -> String {
        let (name, start) = &self.files[self.files.partition_point(|file| file.1 <= row) - 1];
        format!("{name}, row {}", row - start)
    }

    /// `problem` reads on from the value.
    #[cold]
    fn error(&self, at: usize, row: usize, cell: Cell, problem: &str) -> Error {
        let (title, value) = (excerpt(self.table.title(CsvColumn(at))), excerpt(&cell.spelled()));
        refusal!(Record at self.name, "{}, column {title:?}: {value:?} {problem}", self.locate(row))
    }

    fn miscounted(&self) -> Error {
        refusal!(Format at self.name, "{} has other rows than its footer counts; write it again", self.name)
    }
}

/// The number that a cell holds or spells. Programs write numbers with a decimal point.
fn read(cell: Cell) -> std::result::Result<Option<f64>, String> {
    let Cell::Text(text) = cell else { return Ok(cell.number()) };
    match number::read(text) {
        Some(reading) if reading.ambiguous_mark() == Some(',') => Err(number::ambiguity(',')),
        reading => Ok(reading.map(|reading| reading.value)),
    }
}

/// Adds each row's `width` numbers to its hash, and returns whether all are finite and at least `least`.
fn note<T: Copy + Into<f64>>(
    numbers: &[T],
    width: usize,
    at: usize,
    least: f64,
    rows: &mut [Hashes],
) -> bool {
    let mut is_good = true;
    for (row, numbers) in rows.iter_mut().zip(numbers.chunks_exact(width)) {
        for (item, &number) in numbers.iter().enumerate() {
            let number: f64 = number.into();
            is_good &= (least..=f64::MAX).contains(&number);
            row.whole = row.whole.wrapping_add(salted(at ^ item << 20, number.to_bits()));
        }
    }
    is_good
}

fn hash_of(cell: Cell, column: &Column) -> u64 {
    match cell {
        Cell::Int(value) => value as u64,
        Cell::Text(text) => FxBuildHasher.hash_one(text),
        Cell::List(start, end) => {
            let items = (start..end).map(|index| hash_of(column.item(index), &Column::default()));
            items.enumerate().fold(0, |sum, (item, hash)| salted(item, hash).wrapping_add(sum))
        }
        _ => cell.number().map_or(u64::MAX, f64::to_bits),
    }
}

/// A row's hash is the sum of these for its cells, so the order of the columns does not matter.
#[inline(always)]
fn salted(place: usize, bits: u64) -> u64 {
    let salt = (place as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ 0xa076_1d64_78bd_642f;
    let product = u128::from(bits ^ salt) * 0xd6e8_feb8_6659_fd93;
    product as u64 ^ (product >> 64) as u64
}
