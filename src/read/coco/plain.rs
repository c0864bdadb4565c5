//! Records that are already values, and not text. One that has the keys of a good record before it, and
//! plain values, needs none of the rules that choose between keys.

use jiter::JsonValue;

use super::record::{Record, Sink};
use super::rules::{BBOX, KEYS, RecordRules, RecordValues, ShapeSource, holds_shape};
use super::shape::Spelling;
use crate::base::id::{Id, Interner};
use crate::dataset::{Checks, Row, Side};
use crate::geometry::RawShape;
use crate::protocol::{CROWD, DIFFICULT, Flags, IGNORE, UNBOXED};

/// What a key gives a record.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Field {
    Image,
    Class,
    Box,
    /// A prediction's score, or a truth's area.
    Value,
    Flag(Flags),
    AnnotationId,
    /// How many keypoints are labelled.
    Labelled,
    Shape(ShapeSource),
    /// It stands where a mask or keypoints could, and must hold none.
    Placeholder,
    Unread,
}

/// What the fields of one record gave.
#[derive(Debug)]
pub struct PlainRecord {
    pub image: Id,
    pub class: Id,
    pub row: Row,
    pub annotation_id: Option<i64>,
    pub labelled: Option<bool>,
    /// The shape that [`Sink::take_shape`] took.
    pub source: Option<ShapeSource>,
}

impl Default for PlainRecord {
    fn default() -> Self {
        let row = Row { coordinates: [0.0; 4], value: f64::NAN, class: 0, flags: UNBOXED };
        Self { image: Id::Int(0), class: Id::Int(0), row, annotation_id: None, labelled: None, source: None }
    }
}

impl Record {
    /// What one of the [`KEYS`] that this record has would give another. None if only [`Record::new`] can tell.
    pub fn field(&self, key: usize, values: &RecordValues, rules: &RecordRules) -> Option<Field> {
        let is_listed = |source: ShapeSource| source.spelling == Spelling::Listed && rules.parses(source.key);
        if !self.source.is_none_or(is_listed) {
            return None;
        }
        Some(match (KEYS[key], &values[key]) {
            _ if !rules.reads(key) => Field::Unread,
            _ if rules.only_notes(key, &values[BBOX]) => {
                if holds_shape(&values[key]) {
                    Field::Unread
                } else {
                    Field::Placeholder
                }
            }
            (_, JsonValue::Null) => return None,
            ("image_id", _) => Field::Image,
            ("category_id", _) => Field::Class,
            ("bbox", JsonValue::Array(items)) if items.len() == 4 => Field::Box,
            ("score", _) if rules.checks.side == Side::Truth => Field::Unread,
            ("score" | "area", _) => Field::Value,
            ("iscrowd", _) => Field::Flag(CROWD),
            ("difficult", _) => Field::Flag(DIFFICULT),
            ("ignore", _) => Field::Flag(IGNORE),
            ("id", _) => Field::AnnotationId,
            ("num_keypoints", _) => Field::Labelled,
            _ => Field::Shape(self.source.filter(|source| source.key == key)?),
        })
    }
}

impl Sink {
    /// None if the shape is bad.
    pub fn take_shape(&mut self, raw: RawShape, source: ShapeSource) -> Option<()> {
        self.shape.buffer.parse(raw, Checks { geometry: source.geometry, ..self.rules.checks }).ok()
    }

    /// Adds the record only if it is good.
    #[inline]
    pub fn add_plain(&mut self, record: &PlainRecord) -> Option<()> {
        let mut row = Some(record.row).filter(|row| self.builder.checks.accepts(row))?;
        if let Some(source) = record.source {
            row = self.completed(row, record.labelled, source).ok()?;
        }
        let number =
            |ids: &mut Interner, id: &Id| if let Id::Int(id) = id { ids.int(*id) } else { ids.id(id) };
        let image = number(&mut self.builder.images, &record.image);
        row.class = number(&mut self.builder.classes, &record.class);
        self.push(image, row, record.annotation_id);
        Some(())
    }
}
