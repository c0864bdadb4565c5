//! What the values of COCO's records mean, whether they come from a file or from Python.

use std::hash::BuildHasher;

use jiter::JsonValue;
use rustc_hash::FxBuildHasher;

use super::names::Names;
use super::rules::{KEYS, RecordRules, RecordValues, ShapeSource};
use super::shape::{ShapeReader, Spelling, form};
use crate::base::error::{Error, excerpt};
use crate::base::id::Id;
use crate::dataset::{Builder, Checked, Class, Frequency, Image, Row, Side};
use crate::geometry::{Fault, Form, Geometry, KeypointLayout};
use crate::protocol::{CROWD, DIFFICULT, Flags, IGNORE, UNBOXED, UNLABELLED};

/// A record's values, in the order of its keys below. A missing value is null.
pub type JsonFields<'a, const N: usize> = [JsonValue<'a>; N];

pub const IMAGE_KEYS: [&str; 6] =
    ["id", "file_name", "width", "height", "neg_category_ids", "not_exhaustive_category_ids"];
pub const CATEGORY_KEYS: [&str; 5] = ["id", "name", "frequency", "keypoints", "skeleton"];

/// What is wrong with a record.
#[derive(Debug)]
pub struct RecordFault {
    text: String,
    /// Whether the record might be good under another geometry.
    of_geometry: bool,
    /// Whether the rest of the list has a meaning without the record.
    may_drop: bool,
}

impl RecordFault {
    pub(super) fn lacking(text: impl Into<String>) -> Self {
        Self { text: text.into(), of_geometry: true, may_drop: true }
    }

    pub(super) fn ambiguous(text: String) -> Self {
        Self { text, of_geometry: true, may_drop: false }
    }

    /// The refusal of the record with this number in `builder`.
    pub fn refusal(&self, record: u64, builder: &Builder) -> Error {
        if self.of_geometry {
            builder.misfit(record, &self.text)
        } else {
            builder.refusal(record, &self.text)
        }
    }
}

impl std::fmt::Display for RecordFault {
    fn fmt(&self, to: &mut std::fmt::Formatter) -> std::fmt::Result {
        to.write_str(&self.text)
    }
}

impl From<String> for RecordFault {
    fn from(text: String) -> Self {
        Self { text, of_geometry: false, may_drop: true }
    }
}

impl From<&str> for RecordFault {
    fn from(text: &str) -> Self {
        String::from(text).into()
    }
}

pub struct Category {
    pub class: Class,
    pub frequency: Option<Frequency>,
    pub keypoints: KeypointLayout,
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

/// As Python's `bool` judges it.
fn is_truthy(value: &JsonValue) -> bool {
    match value {
        JsonValue::Null => false,
        JsonValue::Bool(value) => *value,
        JsonValue::Str(text) => !text.is_empty(),
        JsonValue::Array(items) => !items.is_empty(),
        JsonValue::Object(fields) => !fields.is_empty(),
        _ => number("", value) != Ok(0.0),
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

pub fn category([label, name, frequency, points, skeleton]: &JsonFields<5>) -> Fault<Category> {
    let frequency = if let JsonValue::Str(text) = frequency { Frequency::spelled(text) } else { None };
    let text = |value| id("", value).ok().map(|name| name.to_string());
    let names: Vec<_> = items(points).iter().map(text).collect::<Option<_>>().unwrap_or_default();
    let point = |value| number("", value).ok().and_then(Id::whole);
    let pair = |pair| if let [a, b] = items(pair) { Some([point(a)?, point(b)?]) } else { None };
    let pairs: Vec<_> = items(skeleton).iter().filter_map(pair).collect();
    // COCO numbers the points from 1, and a skeleton that has a 0 does not.
    let first = i64::from(!pairs.as_flattened().contains(&0));
    let position =
        |point: i64| u32::try_from(point.checked_sub(first)?).ok().filter(|&at| (at as usize) < names.len());
    let skeleton = pairs.iter().filter_map(|&[a, b]| Some([position(a)?, position(b)?])).collect();
    Ok(Category {
        class: Class { label: id("id", label)?, name: text(name) },
        frequency,
        keypoints: KeypointLayout { names, skeleton, ..KeypointLayout::default() },
    })
}

/// Anything but a list has none.
fn items<'a, 'b>(value: &'a JsonValue<'b>) -> &'a [JsonValue<'b>] {
    if let JsonValue::Array(items) = value { items } else { &[] }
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
    /// The shape that was read, and the geometries of all that the record has.
    pub(super) source: Option<ShapeSource>,
    held: [Option<Geometry>; 3],
}

impl Record {
    /// Any shape is left with `sink`, for when the record is added.
    pub fn new(values: &RecordValues, sink: &mut Sink) -> Result<Self, RecordFault> {
        let [image, class, bbox, score, area, crowd, difficult, ignore, record_id, labelled, file, name, ..] =
            values;
        let checks = sink.rules.checks;
        let [file, name] = [file, name].map(|value| match value {
            JsonValue::Str(text) if !text.trim().is_empty() => Some(text.to_string()),
            _ => None,
        });
        let id_or = |key, value: &JsonValue, name: &Option<String>| match (value, name) {
            (JsonValue::Null, Some(name)) => Ok(name.as_str().into()),
            _ => id(key, value),
        };
        let (image, class) = (id_or("image_id", image, &file)?, id_or("category_id", class, &name)?);
        let source = sink.rules.source(values)?;
        let (coordinates, unboxed) = match (items(bbox), source) {
            ([a, b, c, d], _) => {
                let [a, b, c, d] = [a, b, c, d].map(|value| number("a value of bbox", value));
                ([a?, b?, c?, d?], false)
            }
            (numbers, Some(source)) => match sink.rules.rotated_box(values) {
                Some(rotated) if matches!(numbers.len(), 0 | 5) && rotated != source => {
                    (sink.shape.bounds(&values[rotated.key], rotated, checks)?, false)
                }
                Some(_) if numbers.len() == 5 => ([0.0; 4], true),
                _ if matches!(form(bbox), Form::Missing | Form::EmptyList) => ([0.0; 4], true),
                _ => return Err(unfit_bbox(bbox)),
            },
            _ => return Err(unfit_bbox(bbox)),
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
        let ignored = match (sink.rules.ids_only, crowd) {
            (false, _) => flag("ignore", ignore, IGNORE).unwrap_or(0),
            // pycocotools takes "0" for true in one step and for 0 in the next.
            (true, JsonValue::Str(_)) => return Err("iscrowd is text; give the number 0 or 1".into()),
            (true, _) => IGNORE * Flags::from(is_truthy(ignore)),
        };
        let flags = flag("iscrowd", crowd, CROWD)?
            | flag("difficult", difficult, DIFFICULT).unwrap_or(0)
            | ignored
            | if unboxed { UNBOXED } else { 0 };
        let mut row = Row { coordinates, value, class: 0, flags };
        if !checks.accepts(&row) {
            return Err(checks.fault(&row, "bbox").into());
        }
        if let Some(source) = source {
            let labelled = number("", labelled).ok().map(|count| count != 0.0);
            if !source.spelling.is_box() {
                sink.shape.value(&values[source.key], source, checks)?;
            }
            row = sink.completed(row, labelled, source)?;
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
            source,
            held: sink.rules.held(values),
        })
    }
}

fn unfit_bbox(bbox: &JsonValue) -> RecordFault {
    format!("bbox is {}; give four numbers", shown(bbox)).into()
}

/// Collects consecutive records.
#[derive(Debug)]
pub struct Sink {
    pub rules: RecordRules,
    pub builder: Builder,
    pub records: u64,
    pub annotation_ids: Vec<i64>,
    /// Truths with an `ignore` flag that are not crowds.
    pub flagged_ignore: usize,
    pub shape: ShapeReader,
    /// Results whose box stands in for a mask.
    pub stand_ins: usize,
    /// The geometries whose shapes any record has.
    pub held: Vec<Geometry>,
    /// Whether a rotated box was read from a polygon, and whether one was read from the box of another mask.
    pub polygons: [bool; 2],
    /// None where results are read as pycocotools reads them, by their ids alone.
    pub names: Option<Names>,
}

impl Sink {
    /// `place` begins a message about a record.
    pub fn new(rules: RecordRules, place: String, capacity: usize) -> Self {
        Self {
            rules,
            builder: Builder::new(rules.checks, place, capacity),
            records: 0,
            annotation_ids: Vec::new(),
            flagged_ignore: 0,
            shape: ShapeReader::default(),
            stand_ins: 0,
            held: Vec::new(),
            polygons: [false; 2],
            names: rules.named.then(Names::default),
        }
    }

    /// The row with what it takes from its shape, which has been read unless it is the row's own box.
    #[inline(never)]
    pub(super) fn completed(
        &mut self,
        mut row: Row,
        labelled: Option<bool>,
        source: ShapeSource,
    ) -> Result<Row, RecordFault> {
        let checks = self.rules.checks;
        if row.flags & CROWD != 0 && self.rules.refuses_crowd(source) {
            return Err(RecordFault::lacking(
                "iscrowd is 1, and Detectron2, whose rules a bbox of five numbers follows, refuses crowds; \
                 set it to 0, remove the record, or give its corners as poly for COCO's rule",
            ));
        }
        if source.spelling.is_box() {
            self.shape.of_box(&row, source, checks)?;
        }
        self.shape.buffer.complete(&mut row, labelled, checks)?;
        if !checks.geometry.has_shapes() {
            row.flags &= !(UNBOXED | UNLABELLED);
        } else if checks.geometry == Geometry::Rotated {
            // An upright box beside a rotated one decides neither the geometry nor the area.
            row.flags |= UNBOXED;
        }
        if checks.accepts(&row) { Ok(row) } else { Err(checks.fault(&row, KEYS[source.key]).into()) }
    }

    /// Adds the record, or drops it if it is bad and that is allowed.
    pub fn add(&mut self, record: Result<Record, RecordFault>) -> Result<(), RecordFault> {
        match record {
            Ok(Record { image, file, class, name, row, annotation_id, source, held }) => {
                match source.map(|source| source.spelling) {
                    Some(Spelling::StandIn) => self.stand_ins += 1,
                    Some(Spelling::Quadrilateral) => self.polygons[0] = true,
                    Some(Spelling::Upright) => self.polygons[1] |= held[0].is_some(),
                    _ => {}
                }
                for geometry in held.into_iter().flatten() {
                    if !self.held.contains(&geometry) {
                        self.held.push(geometry);
                    }
                }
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
                if !fault.may_drop {
                    return Err(fault);
                }
                self.builder
                    .drop_record(self.records, fault.text)
                    .map_err(|text| RecordFault { text, ..fault })?;
            }
        }
        Ok(())
    }

    #[inline]
    pub fn push(&mut self, image: u32, row: Row, annotation_id: Option<i64>) {
        self.count(row.flags, annotation_id);
        self.builder.push_shaped(self.records, image, row, &self.shape.buffer);
    }

    /// [`Self::push`], where no shapes are kept.
    #[inline(always)]
    pub fn push_box(&mut self, image: u32, row: Row, annotation_id: Option<i64>) {
        self.count(row.flags, annotation_id);
        self.builder.push(self.records, image, row);
    }

    #[inline(always)]
    fn count(&mut self, flags: Flags, annotation_id: Option<i64>) {
        self.records += 1;
        if let Some(id) = annotation_id {
            self.annotation_ids.push(id);
        }
        self.flagged_ignore += usize::from(flags & (IGNORE | CROWD) == IGNORE);
    }
}
