//! What the values of COCO's records mean, whether they come from a file or from Python.

use std::hash::BuildHasher;

use jiter::JsonValue;
use rustc_hash::FxBuildHasher;

use crate::dataset::{Builder, CROWD, Checks, Class, DIFFICULT, Flags, Image, Row, Side};
use crate::error::excerpt;
use crate::id::Id;

/// A record's values, in the order of its keys below. A missing value is null.
pub type Values<'a, const N: usize> = [JsonValue<'a>; N];
pub type Fault<T> = Result<T, String>;

pub const IMAGE_KEYS: [&str; 4] = ["id", "file_name", "width", "height"];
pub const CATEGORY_KEYS: [&str; 2] = ["id", "name"];
/// Predictions use only the first [`PREDICTION_KEYS`].
pub const BOX_KEYS: [&str; 9] =
    ["image_id", "category_id", "bbox", "score", "area", "iscrowd", "difficult", "ignore", "id"];
pub const PREDICTION_KEYS: usize = 4;

/// Marks a truth's `ignore` flag on its way to being counted; it never reaches a row.
pub const IGNORE: Flags = 0x80;

pub fn box_keys(side: Side) -> &'static [&'static str] {
    if side == Side::Truth { &BOX_KEYS } else { &BOX_KEYS[..PREDICTION_KEYS] }
}

fn shown(value: &JsonValue) -> String {
    match value {
        JsonValue::Null => "missing".into(),
        JsonValue::Bool(value) => value.to_string(),
        JsonValue::Int(value) => value.to_string(),
        JsonValue::BigInt(value) => excerpt(&value.to_string()),
        JsonValue::Float(value) => format!("{value:?}"),
        JsonValue::Str(text) => format!("\"{}\"", excerpt(text)),
        JsonValue::Array(items) => format!("a list of length {}", items.len()),
        JsonValue::Object(_) => "an object".into(),
    }
}

fn id(key: &str, value: &JsonValue) -> Fault<Id> {
    match value {
        JsonValue::Int(value) => Some(Id::Int(*value)),
        JsonValue::BigInt(value) => Some(Id::integer(value.clone())),
        JsonValue::Float(value) => Id::whole(*value).map(Id::Int),
        JsonValue::Str(text) => Some(text.as_ref().into()),
        _ => None,
    }
    .ok_or_else(|| format!("{key} is {}; give an integer or text", shown(value)))
}

fn number(key: &str, value: &JsonValue) -> Fault<f64> {
    match value {
        JsonValue::Int(value) => Some(*value as f64),
        JsonValue::BigInt(value) => value.to_string().parse().ok(),
        JsonValue::Float(value) => Some(value + 0.0),
        JsonValue::Str(text) => text.trim().parse().ok(),
        _ => None,
    }
    .ok_or_else(|| format!("{key} is {}; give a number", shown(value)))
}

fn flag(key: &str, value: &JsonValue, flag: Flags) -> Fault<Flags> {
    match (value, number(key, value)) {
        (JsonValue::Null | JsonValue::Bool(false), _) | (_, Ok(0.0)) => Ok(0),
        (JsonValue::Bool(true), _) | (_, Ok(1.0)) => Ok(flag),
        _ => Err(format!("{key} is {}; give 0 or 1", shown(value))),
    }
}

pub fn image([own_id, file, width, height]: &Values<4>) -> Fault<Image> {
    let length = |value| number("", value).ok().filter(|length| *length > 0.0 && length.is_finite());
    Ok(Image {
        id: id("id", own_id)?,
        file: if let JsonValue::Str(file) = file { Some(file.to_string()) } else { None },
        size: length(width).zip(length(height)).map(Into::into),
    })
}

pub fn category([label, name]: &Values<2>) -> Fault<Class> {
    Ok(Class { label: id("id", label)?, name: id("name", name).ok().map(|name| name.to_string()) })
}

/// An annotation or a result.
#[derive(Debug)]
pub struct Record {
    image: Id,
    class: Id,
    row: Row,
    annotation_id: Option<i64>,
}

impl Record {
    pub fn new(values: &Values<9>, checks: Checks) -> Fault<Self> {
        let [image, class, bbox, score, area, crowd, difficult, ignore, own_id] = values;
        let (image, class) = (id("image_id", image)?, id("category_id", class)?);
        let coordinates = match bbox {
            JsonValue::Array(items) if items.len() == 4 => {
                let [a, b, c, d] = [0, 1, 2, 3].map(|i| number("a value of bbox", &items[i]));
                [a?, b?, c?, d?]
            }
            _ => return Err(format!("bbox is {}; give four numbers", shown(bbox))),
        };
        let value = match (checks.side, score, area) {
            (Side::Predictions, JsonValue::Null, _) => {
                return Err(
                    "score is missing; AP needs a confidence for each prediction, so add it or, if this \
                            is the truth, swap the arguments"
                        .into(),
                );
            }
            (Side::Predictions, ..) => number("score", score)?,
            (Side::Truth, _, JsonValue::Null) => f64::NAN,
            (Side::Truth, ..) => Some(number("area", area)?)
                .filter(|area| !area.is_nan())
                .ok_or("area is NaN; give a finite area, or none")?,
        };
        let flags = flag("iscrowd", crowd, CROWD)?
            | flag("difficult", difficult, DIFFICULT).unwrap_or(0)
            | flag("ignore", ignore, IGNORE).unwrap_or(0);
        let row = Row { coordinates, value, class: 0, flags };
        if !checks.accepts(&row) {
            return Err(checks.fault(&row, "bbox"));
        }
        // Only repeats matter, so an id that is no small integer is represented by its hash.
        let small = |id: Id| if let Id::Int(id) = id { id } else { FxBuildHasher.hash_one(&id) as i64 | 1 };
        Ok(Self { image, class, row, annotation_id: id("id", own_id).ok().map(small) })
    }
}

/// Collects consecutive records.
#[derive(Debug)]
pub struct Sink {
    pub builder: Builder,
    pub records: u64,
    pub annotation_ids: Vec<i64>,
    /// Truths with an `ignore` flag that are not crowds.
    pub flagged_ignore: usize,
}

impl Sink {
    pub fn new(builder: Builder) -> Self {
        Self { builder, records: 0, annotation_ids: Vec::new(), flagged_ignore: 0 }
    }

    /// Adds the record, or drops it if it is bad and that is allowed.
    pub fn add(&mut self, record: Fault<Record>) -> Fault<()> {
        match record {
            Ok(Record { image, class, row, annotation_id }) => {
                let (image, class) = (self.builder.images.id(&image), self.builder.classes.id(&class));
                self.push(image, Row { class, ..row }, annotation_id);
            }
            Err(fault) => {
                self.records += 1;
                self.builder.drop_record(self.records, fault)?;
            }
        }
        Ok(())
    }

    #[inline]
    pub fn push(&mut self, image: u32, row: Row, annotation_id: Option<i64>) {
        self.records += 1;
        self.annotation_ids.extend(annotation_id);
        self.flagged_ignore += usize::from(row.flags & (IGNORE | CROWD) == IGNORE);
        self.builder.push(self.records, image, Row { flags: row.flags & !IGNORE, ..row });
    }
}
