//! The quick way through columns of plain numbers, a column at a time.
//!
//! It takes only what is plainly good. Any other cell spoils its row, which `Checks::accepts` then refuses, so
//! that the row rules read that row cell by cell.

use std::ops::Range;

use super::batch::{Column, ColumnBatch, Values};
use super::header::Header;
use crate::dataset::Row;

/// Neither a coordinate, a score nor an area may be this.
const SPOILT: f64 = f64::NEG_INFINITY;

/// Fills `rows` from the batch's rows in `range`, without their classes.
pub fn read(header: &Header, batch: &ColumnBatch, range: Range<usize>, rows: &mut Vec<Row>) {
    let columns = &header.columns;
    rows.clear();
    rows.resize(range.len(), Row { coordinates: [SPOILT; 4], value: f64::NAN, class: 0, flags: 0 });
    for (axis, (column, _)) in columns.coordinates.into_iter().enumerate() {
        let store = |row: &mut Row, value| row.coordinates[axis] = value;
        match header.whole_box.map(|column| &batch.columns[column]) {
            None => fill(&batch.columns[column], range.start, 1, rows, store),
            Some(Column { values: Values::Lists { offsets, items }, nulls: None })
                if offsets[range.start..=range.end].windows(2).all(|ends| ends[1] - ends[0] == 4) =>
            {
                fill(items, offsets[range.start] as usize + axis, 4, rows, store);
            }
            Some(_) => return,
        }
    }
    if let Some(column) = columns.score.or(columns.area) {
        fill(&batch.columns[column], range.start, 1, rows, |row, value| row.value = value);
    }
    for &(column, _, flag) in &columns.flags {
        fill(&batch.columns[column], range.start, 1, rows, |row, value| match value {
            0.0 => {}
            1.0 => row.flags |= flag,
            _ => row.value = SPOILT,
        });
    }
}

/// Gives each row every `step`th value from `start` on.
#[inline]
fn fill(column: &Column, start: usize, step: usize, rows: &mut [Row], store: impl Fn(&mut Row, f64)) {
    let places = (start..).step_by(step).zip(rows.iter_mut());
    match column.values {
        Values::Integers(values) => places.for_each(|(at, row)| store(row, values[at] as f64)),
        Values::Doubles(values) => places.for_each(|(at, row)| store(row, values[at])),
        Values::Singles(values) => places.for_each(|(at, row)| store(row, values[at].into())),
        _ => places.for_each(|(_, row)| store(row, SPOILT)),
    }
    if let Some(nulls) = column.nulls {
        let places = (start..).step_by(step).zip(rows);
        places.filter(|(at, _)| nulls[*at]).for_each(|(_, row)| store(row, SPOILT));
    }
}
