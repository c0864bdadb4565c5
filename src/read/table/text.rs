//! Hands the rows of a CSV file to the row rules, without holding its text.

use std::io::Read;
use std::sync::{Mutex, PoisonError};

use super::batch::{Column, ColumnBatch, Values};
use super::header::{self, Header};
use super::{BATCH_ROWS, RowReader};
use crate::base::error::{Error, Result};
use crate::base::parallel::Workers;
use crate::dataset::Dataset;
use crate::read::ReadOptions;
use crate::read::csv::{Blocks, CsvColumn, CsvRow};

/// The cells of some rows, in the columns that are used.
#[derive(Clone)]
struct Cells {
    lines: Vec<i64>,
    /// Each column's position in the header, and the offsets of its cells in its text.
    columns: Vec<(usize, Vec<i64>, String)>,
}

impl Cells {
    fn new(header: &Header) -> Self {
        Self {
            lines: Vec::new(),
            columns: header.used().map(|column| (column, vec![0], String::new())).collect(),
        }
    }

    fn push(&mut self, row: &CsvRow) {
        self.lines.push(row.line() as i64);
        for (column, offsets, text) in &mut self.columns {
            text.push_str(row.padded(CsvColumn(*column)));
            offsets.push(text.len() as i64);
        }
    }

    fn clear(&mut self) {
        self.lines.clear();
        for (_, offsets, text) in &mut self.columns {
            offsets.truncate(1);
            text.clear();
        }
    }

    fn add_to(
        &self,
        reader: &mut RowReader,
        header: &Header,
        is_decimal: &(dyn Fn(usize, char) -> Result<bool> + Sync),
    ) -> Result<()> {
        let mut columns: Vec<_> = header.titles.iter().map(|_| Column::default()).collect();
        for (column, offsets, text) in &self.columns {
            columns[*column].values = Values::Texts { offsets, text };
        }
        reader.add(header, &ColumnBatch { numbers: &self.lines, columns: &columns, is_decimal })
    }
}

/// A number such as 1,234 is a decimal only if the whole table shows that it is. In a long file it is taken for
/// one, and the rows that first raised the doubt in each column are judged again at the end.
pub fn read_csv(mut blocks: Blocks<impl Read>, options: &ReadOptions, workers: Workers) -> Result<Dataset> {
    let text = blocks.head(workers)?;
    let (name, is_short) = (text.name.clone(), blocks.has_ended());
    let (table, header) = header::open(text, options)?;
    let start = || {
        let mut reader = RowReader::new(&name, &header, options, None);
        reader.enter(&name, "line", &header).map(|()| reader)
    };
    let is_decimal = |column, mark| table.is_decimal(CsvColumn(column), mark, workers);
    let doubts = Mutex::new(Vec::new());
    let doubts = || doubts.lock().unwrap_or_else(PoisonError::into_inner);
    let seems_decimal = |column, mark| {
        let mut doubts = doubts();
        if !doubts.contains(&(column, mark)) {
            doubts.push((column, mark));
        }
        Ok(true)
    };

    let (mut reader, mut cells, mut doubted, mut refusal) = (start()?, Cells::new(&header), Vec::new(), None);
    let mut add = |cells: &mut Cells| {
        if refusal.is_none() {
            let added =
                cells.add_to(&mut reader, &header, if is_short { &is_decimal } else { &seems_decimal });
            doubted.resize_with(doubts().len(), || cells.clone());
            match added {
                // A number that was misread may be the cause, so the rest must still show its marks.
                Err(error @ Error::Input(_)) if !doubted.is_empty() => refusal = Some(error),
                added => added.and_then(|()| reader.builder().pause(options.store.as_ref()))?,
            }
        }
        cells.clear();
        Ok(())
    };
    let visit = |row: &CsvRow| {
        cells.push(row);
        if cells.lines.len() == BATCH_ROWS { add(&mut cells) } else { Ok(()) }
    };
    let read =
        if is_short { table.records(workers, visit) } else { table.records_through(blocks, workers, visit) };
    match read.and_then(|()| add(&mut cells)) {
        Err(error @ Error::Input(_)) => return Err(refusal.unwrap_or(error)),
        read => read?,
    }
    for (&(column, mark), cells) in doubts().iter().zip(&doubted) {
        if !is_decimal(column, mark)? {
            cells.add_to(&mut start()?, &header, &is_decimal)?;
        }
    }
    refusal.map_or_else(|| reader.finish(workers), Err)
}
