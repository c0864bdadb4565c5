//! Tables with a row per box. Every container is decoded to a [`ColumnBatch`], and `rows` reads that.

pub mod batch;
pub mod cells;
pub mod header;
mod known;
mod lists;
mod numbering;
pub(super) mod plain;
mod record;
pub mod rotated;
mod rows;
mod survey;
mod titles;

use batch::{Column, ColumnBatch, Values};
pub use lists::{class_rows, image_sizes};
pub(super) use record::TableRow;
pub use rows::RowReader;
pub(crate) use survey::SampledImage;
pub use survey::Survey;

use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::dataset::Dataset;
use crate::read::ReadOptions;
use crate::read::csv::{CsvColumn, Text};

/// This many rows stay in a core's cache.
pub(super) const BATCH_ROWS: usize = 1 << 10;

pub fn read_csv(text: Text, options: &ReadOptions, workers: Workers) -> Result<Dataset> {
    let name = text.name.clone();
    let (table, header) = header::open(text, options)?;
    let mut reader = RowReader::new(&name, &header, options, None);
    reader.enter(&name, "line", &header)?;

    let is_decimal = |column, mark| table.is_decimal(CsvColumn(column), mark, workers);
    let mut add = |lines: &[i64], cells: &[(usize, Vec<i64>, String)]| {
        let mut columns: Vec<_> = header.titles.iter().map(|_| Column::default()).collect();
        for (column, offsets, text) in cells {
            columns[*column].values = Values::Texts { offsets, text };
        }
        reader.add(&header, &ColumnBatch { numbers: lines, columns: &columns, is_decimal: &is_decimal })
    };
    let empty: Vec<_> = header.used().map(|column| (column, vec![0], String::new())).collect();
    let (mut lines, mut cells) = (Vec::new(), empty.clone());
    table.records(workers, |row| {
        lines.push(row.line() as i64);
        for (column, offsets, text) in &mut cells {
            text.push_str(row.padded(CsvColumn(*column)));
            offsets.push(text.len() as i64);
        }
        if lines.len() == BATCH_ROWS {
            add(&lines, &cells)?;
            lines.clear();
            cells.clone_from(&empty);
        }
        Ok(())
    })?;
    add(&lines, &cells)?;
    reader.finish(workers)
}
