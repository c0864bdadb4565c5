//! The fast path. The dicts of one list repeat one set of keys, so those of a good record are looked up in
//! the next, and their values go straight into a row. The general path reads any record that departs from
//! them, and the layout is then learnt anew from that record.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString};

use super::values;
use crate::base::id::Id;
use crate::geometry::{Lists, RawShape};
use crate::protocol::UNBOXED;
use crate::read::coco::plain::{Field, PlainRecord};
use crate::read::coco::record::{Record, Sink};
use crate::read::coco::rules::{KEYS, RecordRules, RecordValues, ShapeSource};

#[derive(Default)]
pub struct Layout<'py> {
    /// Every key of the record. They are its own objects, which the next dict can find by their address.
    fields: Vec<(Bound<'py, PyString>, Field)>,
    /// Whether each of the [`KEYS`] is among them.
    pub has: [bool; KEYS.len()],
    /// The record that was read last.
    pub record: PlainRecord,
    numbers: Vec<f64>,
    ends: Vec<usize>,
}

impl<'py> Layout<'py> {
    pub fn learn(
        &mut self,
        dict: &Bound<'py, PyDict>,
        record: &Record,
        values: &RecordValues,
        rules: &RecordRules,
    ) {
        let mut has = [false; KEYS.len()];
        let field = |(key, _): (Bound<'py, PyAny>, _)| {
            let key = key.cast_into_exact::<PyString>().ok()?;
            let name = key.to_str().ok()?;
            let Some(place) = KEYS.iter().position(|known| *known == name) else {
                return Some((key, Field::Unread));
            };
            has[place] = true;
            Some((key, record.field(place, values, rules)?))
        };
        if let Some(fields) = dict.iter().map(field).collect() {
            (self.fields, self.has, self.record) = (fields, has, PlainRecord::default());
        }
    }

    /// Adds the record if it follows the layout and is good.
    #[inline]
    pub fn read(&mut self, dict: &Bound<'py, PyDict>, sink: &mut Sink) -> Option<()> {
        if self.fields.is_empty() || dict.len() != self.fields.len() {
            return None;
        }
        let record = &mut self.record;
        record.row.flags = UNBOXED;
        for (key, field) in &self.fields {
            if matches!(field, Field::Unread) {
                dict.contains(key).ok()?.then_some(())?;
                continue;
            }
            let value = dict.get_item(key).ok()??;
            match *field {
                Field::Image => values::set_id(&mut record.image, &value)?,
                Field::Class => values::set_id(&mut record.class, &value)?,
                Field::Box => {
                    values::set_numbers(&mut record.row.coordinates, &values::list(value)?)?;
                    record.row.flags &= !UNBOXED;
                }
                // In a row, NaN stands for an area that is missing.
                Field::Value => record.row.value = values::number(&value).filter(|value| !value.is_nan())?,
                Field::Flag(flag) => record.row.flags |= if values::flag(&value)? { flag } else { 0 },
                Field::AnnotationId => record.annotation_id = Some(annotation_id(&value)?),
                Field::Labelled => record.labelled = Some(values::number(&value)? != 0.0),
                Field::Shape(source) => {
                    shape(value, source, (&mut self.numbers, &mut self.ends), sink)?;
                    record.source = Some(source);
                }
                Field::Placeholder => (!values::is_filled(&value)).then_some(())?,
                Field::Unread => {}
            }
        }
        sink.add_plain(record)
    }
}

fn annotation_id(value: &Bound<PyAny>) -> Option<i64> {
    if let Id::Int(id) = values::id(value)? { Some(id) } else { None }
}

fn append(items: &Bound<PyList>, numbers: &mut Vec<f64>) -> Option<()> {
    let start = numbers.len();
    numbers.resize(start + items.len(), 0.0);
    values::set_numbers(&mut numbers[start..], items)
}

/// Hands `sink` a run-length mask, a list of numbers, or a list of such lists.
#[inline(never)]
fn shape(
    value: Bound<PyAny>,
    source: ShapeSource,
    (numbers, ends): (&mut Vec<f64>, &mut Vec<usize>),
    sink: &mut Sink,
) -> Option<()> {
    numbers.clear();
    ends.clear();
    if let Ok(mask) = value.cast_exact::<PyDict>() {
        let (size, counts) = values::rle(mask)?;
        if let Some(text) = values::counts(&counts) {
            return sink.take_shape(RawShape::Text { size, text }, source);
        }
        append(&values::list(counts)?, numbers)?;
        return sink.take_shape(RawShape::Runs { size, runs: numbers }, source);
    }
    let items = values::list(value)?;
    if !values::is_list(&items.get_item(0).ok()?) {
        append(&items, numbers)?;
        return sink.take_shape(RawShape::Numbers(numbers), source);
    }
    for item in items {
        append(&values::list(item)?, numbers)?;
        ends.push(numbers.len());
    }
    sink.take_shape(RawShape::Lists(Lists { numbers, ends }), source)
}
