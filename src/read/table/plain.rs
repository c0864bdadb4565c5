//! The quick way through columns of plain numbers, a column at a time.
//!
//! It takes only what is plainly good. Any other cell spoils its row, which `Checks::accepts` then refuses,
//! so that the row rules read that row cell by cell.

use std::ops::Range;

use super::batch::{Column, ColumnBatch, Values};
use super::header::Header;
use crate::dataset::Row;

/// Neither a coordinate, a score nor an area may be this.
const SPOILT: f64 = f64::NEG_INFINITY;

/// Fills `rows` from the batch's rows in `range`, without their classes.
pub fn read(header: &Header, batch: &ColumnBatch, range: Range<usize>, rows: &mut Vec<Row>) {
    let columns = &header.columns;
    let blank = Row { coordinates: [SPOILT; 4], value: f64::NAN, class: 0, flags: 0 };
    rows.clear();
    let is_filled = header.whole_box.is_none()
        && columns.rotated.is_none()
        && extend_alike(columns.coordinates.map(|(at, _)| &batch.columns[at]), &range, blank, rows);
    rows.resize(range.len(), blank);
    match header.whole_box.map(|column| &batch.columns[column]) {
        _ if is_filled => {}
        // The row takes its bounds from its rotated box.
        _ if columns.rotated.is_some() => rows.iter_mut().for_each(|row| row.coordinates = [0.0; 4]),
        None => {
            for (axis, (column, _)) in columns.coordinates.into_iter().enumerate() {
                fill(&batch.columns[column], range.start, rows, |row, value| row.coordinates[axis] = value);
            }
        }
        Some(Column { values: Values::Fours(items), nulls: None }) => {
            fill_boxes(items, 4 * range.start, rows)
        }
        Some(Column { values: Values::Lists { offsets, items }, nulls: None })
            if offsets[range.start..=range.end].windows(2).all(|ends| ends[1] - ends[0] == 4) =>
        {
            fill_boxes(items, offsets[range.start] as usize, rows);
        }
        Some(_) => return,
    }
    if let Some(column) = columns.score.or(columns.area) {
        fill(&batch.columns[column], range.start, rows, |row, value| row.value = value);
    }
    for &(column, _, flag) in &columns.flags {
        fill(&batch.columns[column], range.start, rows, |row, value| match value {
            0.0 => {}
            1.0 => row.flags |= flag,
            _ => row.value = SPOILT,
        });
    }
}

/// Makes the rows in one pass, if the four columns have one type and no nulls.
fn extend_alike(columns: [&Column; 4], range: &Range<usize>, blank: Row, rows: &mut Vec<Row>) -> bool {
    fn extend<T: Copy + Into<f64>>(
        columns: [&[T]; 4],
        range: &Range<usize>,
        blank: Row,
        rows: &mut Vec<Row>,
    ) {
        let [a, b, c, d] = columns.map(|values| &values[range.clone()]);
        let boxes = a
            .iter()
            .zip(b)
            .zip(c)
            .zip(d)
            .map(|(((&a, &b), &c), &d)| [a.into(), b.into(), c.into(), d.into()]);
        rows.extend(boxes.map(|coordinates| Row { coordinates, ..blank }));
    }
    use Values::{Doubles, Narrow, Singles};
    match columns.map(|column| &column.values) {
        _ if columns.iter().any(|column| column.nulls.is_some()) => return false,
        [Singles(a), Singles(b), Singles(c), Singles(d)] => extend([a, b, c, d], range, blank, rows),
        [Doubles(a), Doubles(b), Doubles(c), Doubles(d)] => extend([a, b, c, d], range, blank, rows),
        [Narrow(a), Narrow(b), Narrow(c), Narrow(d)] => extend([a, b, c, d], range, blank, rows),
        _ => return false,
    }
    true
}

/// Gives each row a value, from `start` on. An absent column leaves the rows as they are.
#[inline]
fn fill(column: &Column, start: usize, rows: &mut [Row], store: impl Fn(&mut Row, f64)) {
    let each = rows.iter_mut();
    match column.values {
        Values::Nulls => {}
        Values::Integers(values) => each.zip(&values[start..]).for_each(|(row, &at)| store(row, at as f64)),
        Values::Narrow(values) => each.zip(&values[start..]).for_each(|(row, &at)| store(row, at.into())),
        Values::Doubles(values) => each.zip(&values[start..]).for_each(|(row, &at)| store(row, at)),
        Values::Singles(values) => each.zip(&values[start..]).for_each(|(row, &at)| store(row, at.into())),
        _ => each.for_each(|row| store(row, SPOILT)),
    }
    if let Some(nulls) = column.nulls {
        rows.iter_mut()
            .zip(&nulls[start..])
            .filter(|(_, null)| **null)
            .for_each(|(row, _)| store(row, SPOILT));
    }
}

/// Gives each row four items, from `start` on.
fn fill_boxes(items: &Column, start: usize, rows: &mut [Row]) {
    fn copy<T: Copy>(values: &[T], rows: &mut [Row], widen: impl Fn(T) -> f64) {
        rows.iter_mut().zip(values.as_chunks().0).for_each(|(row, four)| row.coordinates = four.map(&widen));
    }
    match items.values {
        _ if items.nulls.is_some() => {}
        Values::Integers(values) => copy(&values[start..], rows, |value| value as f64),
        Values::Narrow(values) => copy(&values[start..], rows, f64::from),
        Values::Doubles(values) => copy(&values[start..], rows, |value| value),
        Values::Singles(values) => copy(&values[start..], rows, f64::from),
        _ => {}
    }
}
