//! What the values of COCO's records mean, whether they come from a file or from Python.

use std::hash::BuildHasher;

use jiter::JsonValue;
use rustc_hash::FxBuildHasher;

use super::names::Names;
use super::shape::{ShapeReader, form};
use crate::base::error::excerpt;
use crate::base::id::Id;
use crate::dataset::{Builder, Checked, Checks, Class, Frequency, Image, Row, Side};
use crate::geometry::{Fault, Form, Geometry};
use crate::protocol::{CROWD, DIFFICULT, Flags, IGNORE, UNBOXED};

/// A record's values, in the order of its keys below. A missing value is null.
pub type JsonFields<'a, const N: usize> = [JsonValue<'a>; N];

pub const IMAGE_KEYS: [&str; 6] =
    ["id", "file_name", "width", "height", "neg_category_ids", "not_exhaustive_category_ids"];
pub const CATEGORY_KEYS: [&str; 3] = ["id", "name", "frequency"];
/// What tells the geometry of a record.
pub const GEOMETRY_KEYS: [&str; 3] = Geometry::KEYS;
pub const RECORD_KEYS: usize = 13;

/// The keys of an annotation or a result. Those that would not be used are None. With `named`, a result's
/// file and class name are read too.
pub fn record_keys(checks: Checks, named: bool) -> [Option<&'static str>; RECORD_KEYS] {
    let of_truth = |key| (checks.side == Side::Truth).then_some(key);
    let of_result = |key| (checks.side == Side::Predictions && named).then_some(key);
    [
        Some("image_id"),
        Some("category_id"),
        Some("bbox"),
        Some("score"),
        of_truth("area"),
        of_truth("iscrowd"),
        of_truth("difficult"),
        of_truth("ignore"),
        of_truth("id"),
        checks.geometry.has_shapes().then(|| checks.geometry.traits().key),
        checks.geometry.traits().count_key.and_then(of_truth),
        of_result("file_name"),
        of_result("category_name"),
    ]
}

/// Records whose first has a shape and no box are read with their shapes, which give results their boxes.
pub fn checks_for(first: &JsonFields<{ GEOMETRY_KEYS.len() }>, checks: Checks) -> Checks {
    if checks.geometry.has_shapes() {
        return checks;
    }
    Checks { geometry: Geometry::for_boxes_of(first.each_ref().map(form)), ..checks }
}

pub(super) fn shown(value: &JsonValue) -> String {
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

pub(super) fn number(key: &str, value: &JsonValue) -> Fault<f64> {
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

pub fn image([image_id, file, width, height, absent, unfinished]: &JsonFields<6>) -> Fault<Image> {
    let labels = |value: &JsonValue| match value {
        JsonValue::Array(items) => items.iter().map(|item| id("", item).ok()).collect(),
        _ => None,
    };
    let length = |value| number("", value).ok().filter(|length| *length > 0.0 && length.is_finite());
    Ok(Image {
        id: id("id", image_id)?,
        file: if let JsonValue::Str(file) = file { Some(file.to_string()) } else { None },
        size: length(width).zip(length(height)).map(Into::into),
        checked: Checked::new(labels(absent), labels(unfinished)),
    })
}

pub fn category([label, name, frequency]: &JsonFields<3>) -> Fault<(Class, Option<Frequency>)> {
    let frequency = if let JsonValue::Str(text) = frequency { Frequency::spelled(text) } else { None };
    Ok((
        Class { label: id("id", label)?, name: id("name", name).ok().map(|name| name.to_string()) },
        frequency,
    ))
}

/// An annotation or a result.
#[derive(Debug)]
pub struct Record {
    image: Id,
    file: Option<String>,
    class: Id,
    name: Option<String>,
    row: Row,
    annotation_id: Option<i64>,
    stand_in: bool,
}

impl Record {
    /// Any shape is left with `sink`, for when the record is added.
    pub fn new(values: &JsonFields<RECORD_KEYS>, sink: &mut Sink) -> Fault<Self> {
        let [
            image,
            class,
            bbox,
            score,
            area,
            crowd,
            difficult,
            ignore,
            record_id,
            shape,
            labelled,
            file,
            name,
        ] = values;
        let checks = sink.builder.checks;
        let unboxed = checks.geometry.has_shapes() && matches!(form(bbox), Form::Missing | Form::EmptyList);
        let [file, name] = [file, name].map(|value| match value {
            JsonValue::Str(text) if !text.trim().is_empty() => Some(text.to_string()),
            _ => None,
        });
        let id_or = |key, value: &JsonValue, name: &Option<String>| match (value, name) {
            (JsonValue::Null, Some(name)) => Ok(name.as_str().into()),
            _ => id(key, value),
        };
        let (image, class) = (id_or("image_id", image, &file)?, id_or("category_id", class, &name)?);
        let coordinates = match bbox {
            JsonValue::Array(items) if items.len() == 4 => {
                let [a, b, c, d] = [0, 1, 2, 3].map(|i| number("a value of bbox", &items[i]));
                [a?, b?, c?, d?]
            }
            _ if unboxed => [0.0; 4],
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
            | flag("ignore", ignore, IGNORE).unwrap_or(0)
            | if unboxed { UNBOXED } else { 0 };
        let mut row = Row { coordinates, value, class: 0, flags };
        if !checks.accepts(&row) {
            return Err(checks.fault(&row, "bbox"));
        }
        let mut stand_in = false;
        if checks.geometry.has_shapes() {
            let labelled = number("", labelled).ok().map(|count| count != 0.0);
            stand_in = sink.shape.value_or_box(shape, &row, checks)?;
            sink.shape.buffer.complete(&mut row, labelled, checks)?;
        }
        // Only repeats matter, so an id that is no small integer is represented by its hash.
        let small = |id: Id| if let Id::Int(id) = id { id } else { FxBuildHasher.hash_one(&id) as i64 | 1 };
        Ok(Self {
            image,
            file,
            class,
            name,
            row,
            annotation_id: id("id", record_id).ok().map(small),
            stand_in,
        })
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
    pub shape: ShapeReader,
    /// Results whose box stands in for a mask.
    pub stand_ins: usize,
    /// None where results are read as pycocotools reads them, by their ids alone.
    pub names: Option<Names>,
}

impl Sink {
    pub fn new(builder: Builder, named: bool) -> Self {
        Self {
            builder,
            records: 0,
            annotation_ids: Vec::new(),
            flagged_ignore: 0,
            shape: ShapeReader::default(),
            stand_ins: 0,
            names: named.then(Names::default),
        }
    }

    /// Adds the record, or drops it if it is bad and that is allowed.
    pub fn add(&mut self, record: Fault<Record>) -> Fault<()> {
        match record {
            Ok(Record { image, file, class, name, row, annotation_id, stand_in }) => {
                self.stand_ins += usize::from(stand_in);
                let image = match file.zip(self.names.as_mut()) {
                    Some((file, names)) => names.image(image, file, &mut self.builder),
                    None => self.builder.images.id(&image),
                };
                let class = self.builder.classes.id(&class);
                if let Some((name, names)) = name.zip(self.names.as_mut()) {
                    names.class(class, name);
                }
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
        self.builder.push_shaped(self.records, image, row, &self.shape.buffer);
    }
}
