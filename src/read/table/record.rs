//! The rules for a single row of a table: its box, its numbers, and the words for its faults.

use super::batch::{Cell, ColumnBatch};
use super::cells;
use super::header::Header;
use super::rotated::{Part, RotatedColumns};
use crate::base::error::{Error, Result, excerpt, without_unit};
use crate::dataset::{Checks, Row, ShapeBuffer, Side};
use crate::geometry::Fault;
use crate::protocol::Flags;
use crate::read::csv::number;
use crate::refusal;

#[derive(Clone, Copy)]
pub struct TableRow<'a> {
    pub header: &'a Header,
    pub batch: &'a ColumnBatch<'a>,
    pub index: usize,
    /// Begins a message about a row, such as "boxes.csv, line".
    pub place: &'a str,
}

impl<'a> TableRow<'a> {
    #[inline(always)]
    pub fn cell(self, column: usize) -> Cell<'a> {
        self.batch.columns[column].cell(self.index)
    }

    pub fn is_null(self, column: Option<usize>) -> bool {
        column.is_none_or(|column| self.cell(column) == Cell::Null)
    }

    pub fn is_title(self, column: usize) -> bool {
        self.cell(column).spelled() == self.header.titles[column]
    }

    /// `problem` reads on from the column's name.
    #[cold]
    pub fn fault(self, column: usize, problem: &str) -> String {
        format!("column {:?} {problem}", excerpt(&self.header.titles[column]))
    }

    #[cold]
    pub fn unfit(self, column: usize, wanted: &str) -> String {
        self.fault(column, &cells::unfit(self.cell(column), wanted))
    }

    /// Checks the row that `plain` made of this one, and reads it again cell by cell if that fails.
    #[inline(always)]
    pub fn settle(self, row: &mut Row, checks: Checks) -> Result<Fault<()>> {
        Ok(if checks.accepts(row) { Ok(()) } else { self.row(checks)?.map(|read| *row = read) })
    }

    /// [`Self::settle`] for a row with a rotated box, which is left in `shape`.
    pub fn settle_rotated(
        self,
        rotated: &RotatedColumns,
        row: &mut Row,
        shape: &mut ShapeBuffer,
        checks: Checks,
    ) -> Result<Fault<()>> {
        let (mut numbers, mut at) = ([0.0; 8], 0);
        for &Part { column, numbers: count, .. } in &rotated.parts {
            let (found, wanted) = match count {
                1 => (self.number(column)?.map(|value| numbers[at] = value), "a number"),
                8 => (self.list(column, &mut numbers), "the x and y of four corners"),
                5 => (self.list(column, &mut numbers[..5]), "a centre, a width, a height and an angle"),
                _ => (self.list(column, &mut numbers[..count]), "four numbers"),
            };
            if found.is_none() {
                return Ok(Err(self.unfit(column, wanted)));
            }
            at += count;
        }
        Ok(self.settle(row, checks)?.and_then(|()| rotated.complete(&numbers, row, shape, checks)))
    }

    /// Fills `numbers` from a cell that lists just as many.
    #[inline]
    fn list(self, column: usize, numbers: &mut [f64]) -> Option<()> {
        match self.cell(column) {
            Cell::Text(text) => cells::list_in(text, numbers),
            Cell::List(start, end) if end - start == numbers.len() => {
                for (number, index) in numbers.iter_mut().zip(start..) {
                    *number = match self.batch.columns[column].item(index) {
                        Cell::Text(text) => text.parse().ok(),
                        cell => cell.number(),
                    }?;
                }
                Some(())
            }
            _ => None,
        }
    }

    /// The checked row, without its class.
    #[inline(never)]
    fn row(self, checks: Checks) -> Result<Fault<Row>> {
        let columns = &self.header.columns;
        let mut row = Row { coordinates: [0.0; 4], value: f64::NAN, class: 0, flags: 0 };
        if columns.rotated.is_some() {
            // `settle_rotated` reads the box.
        } else if let Some(column) = self.header.whole_box {
            if self.list(column, &mut row.coordinates).is_none() {
                let turned = self.list(column, &mut [0.0; 5]).map_or(String::new(), |()| {
                    format!(" (the five of a rotated box need {})", checks.side.option("angle"))
                });
                return Ok(Err(self.unfit(column, "four numbers") + &turned));
            }
        } else {
            for (coordinate, (column, _)) in row.coordinates.iter_mut().zip(columns.coordinates) {
                let Some(found) = self.number(column)? else {
                    return Ok(Err(self.unfit(column, "a number")));
                };
                *coordinate = found;
            }
        }
        if let Some(column) = columns.score.or(columns.area) {
            match self.number(column)? {
                Some(value) => row.value = value,
                None if checks.side == Side::Truth && self.is_null(Some(column)) => {}
                None => return Ok(Err(self.unfit(column, "a number"))),
            }
        }
        for &(column, _, flag) in &columns.flags {
            let Some(set) = cells::flag(self.cell(column)) else {
                return Ok(Err(self.unfit(column, "0 or 1")));
            };
            row.flags |= flag * Flags::from(set);
        }
        Ok(if checks.accepts(&row) { Ok(row) } else { Err(checks.fault(&row, "the box")) })
    }

    /// None if the cell holds no number; an error if it spells either of two.
    #[inline(always)]
    pub fn number(self, column: usize) -> Result<Option<f64>> {
        match self.cell(column) {
            Cell::Text(text) => self.spelled_number(column, text),
            cell => Ok(cell.number()),
        }
    }

    #[inline(never)]
    fn spelled_number(self, column: usize, text: &str) -> Result<Option<f64>> {
        let Some(reading) = number::read(text) else { return Ok(None) };
        match reading.ambiguous_mark() {
            Some(mark) if !(self.batch.is_decimal)(column, mark)? => {
                Err(self.error(column, &number::ambiguity(mark)))
            }
            _ => Ok(Some(reading.value)),
        }
    }

    /// The row's number in messages.
    #[inline]
    pub fn ordinal(self) -> u64 {
        self.batch.numbers.get(self.index).map_or(self.index as u64, |&number| number as u64)
    }

    pub fn locate(self) -> String {
        format!("{} {}", self.place, self.ordinal())
    }

    /// `problem` reads on from the value.
    #[cold]
    pub fn error(self, column: usize, problem: &str) -> Error {
        let (title, value) = (excerpt(&self.header.titles[column]), excerpt(&self.cell(column).spelled()));
        refusal!(Record at without_unit(self.place), "{}, column {title:?}: {value:?} {problem}", self.locate())
    }
}
