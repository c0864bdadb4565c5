//! Which keys of a list's records are read, and which of them gives a record its shape.

use jiter::JsonValue;

use super::record::{JsonFields, RecordFault, number, shown};
use super::shape::{Spelling, form};
use crate::base::error::{self, option, setting, without_unit};
use crate::dataset::{Checks, Side};
use crate::geometry::{Angle, BoxFormat, Form, Geometry};
use crate::read::ReadOptions;
use crate::refuse;

/// The keys of an annotation or a result. The constants below are positions in it.
pub const KEYS: [&str; 23] = [
    "image_id",
    "category_id",
    "bbox",
    "score",
    "area",
    "iscrowd",
    "difficult",
    "ignore",
    "id",
    "num_keypoints",
    "file_name",
    "category_name",
    "segmentation",
    "keypoints",
    "poly",
    "corners",
    "rbox",
    "obb",
    "rbbox",
    "angle",
    "theta",
    "rotation",
    "attributes",
];
pub const BBOX: usize = 2;
pub const SCORE: usize = 3;
const AREA: usize = 4;
const LABELLED: usize = 9;
const FILE: usize = 10;
const CLASS_NAME: usize = 11;
/// From here on, a key holds a shape or an angle.
pub const SEGMENTATION: usize = 12;
const KEYPOINTS: usize = 13;
/// Ultralytics writes the corners as `poly`, and their rectangle as `rbox`. hotcoco calls that `obb`.
const POLY: usize = 14;
const RBOX: usize = 16;
const ANGLE: usize = 19;
/// CVAT's export keeps a box's rotation here.
const ATTRIBUTES: usize = 22;

pub type RecordValues<'a> = JsonFields<'a, { KEYS.len() }>;

/// Stands for a shape that is there, and that was passed over.
pub const PRESENT: JsonValue = JsonValue::Bool(true);

/// Where one record has a shape, and how it is written.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ShapeSource {
    pub geometry: Geometry,
    pub key: usize,
    pub spelling: Spelling,
}

/// How the records of one list are read. The caller's options decide, and then its first record.
#[derive(Debug, Clone, Copy)]
pub struct RecordRules {
    /// Their geometry is the one that is kept.
    pub checks: Checks,
    /// The geometry that each record is read for. Rotated boxes may be read only for their bounds.
    pub geometry: Geometry,
    /// Whether records are read as pycocotools reads them: by their ids alone, with no rotated boxes, and
    /// without looking for records that repeat.
    pub ids_only: bool,
    /// Whether a result's file and class name are read.
    pub named: bool,
    angle: Option<Angle>,
    given_format: Option<BoxFormat>,
    keypoint_shape: Option<[usize; 2]>,
    first_has_bbox: bool,
    /// Whether a keypoint is only an x and a y.
    pairs: bool,
    /// Whether a polygon of four corners is its record's rotated box, as in COCO exports of DOTA. It is not
    /// in a list that has other masks.
    pub as_polygons: bool,
}

/// Whether a value is more than a placeholder for a mask or for keypoints.
pub fn holds_shape(value: &JsonValue) -> bool {
    match value {
        JsonValue::Array(items) => items.iter().any(|item| form(item) != Form::EmptyList),
        JsonValue::Object(fields) => !fields.is_empty(),
        JsonValue::Bool(present) => *present,
        _ => false,
    }
}

fn has_bbox(values: &RecordValues) -> bool {
    !matches!(form(&values[BBOX]), Form::Missing | Form::EmptyList)
}

/// How many numbers a list has, with those of its inner lists.
fn count(value: &JsonValue) -> usize {
    let length = |item: &JsonValue| if let JsonValue::Array(inner) = item { inner.len() } else { 1 };
    if let JsonValue::Array(items) = value { items.iter().map(length).sum() } else { 0 }
}

fn has_length(value: &JsonValue, length: usize) -> bool {
    matches!(value, JsonValue::Array(items) if items.len() == length)
}

/// Whether a value is one polygon of four corners, which may repeat the first at its end.
fn is_quadrilateral(value: &JsonValue) -> bool {
    let repeats = |items: &[JsonValue], at: usize| number("", &items[at]) == number("", &items[at + 8]);
    match value {
        JsonValue::Array(lists) if lists.len() == 1 => is_quadrilateral(&lists[0]),
        JsonValue::Array(items) if items.len() == count(value) => {
            items.len() == 8 || (items.len() == 10 && repeats(items, 0) && repeats(items, 1))
        }
        _ => false,
    }
}

/// MMDetection's boxes have their score as a fifth number.
fn ends_in_score(values: &RecordValues) -> bool {
    let JsonValue::Array(items) = &values[BBOX] else { return false };
    let is_fifth = |score: f64| score.fract() != 0.0 && number("", &items[4]) == Ok(score);
    items.len() == 5 && number("", &values[SCORE]).is_ok_and(is_fifth)
}

impl RecordRules {
    pub fn new(options: &ReadOptions, ids_only: bool) -> Self {
        let checks = options.checks(BoxFormat::Xywh);
        Self {
            checks,
            geometry: checks.geometry,
            ids_only,
            named: !ids_only,
            angle: options.angle,
            given_format: options.box_format,
            keypoint_shape: options.keypoint_shape,
            first_has_bbox: true,
            pairs: false,
            as_polygons: checks.geometry == Geometry::Rotated,
        }
    }

    /// The rules for a list that begins with this record. `place` begins a message about a record.
    pub fn for_first(mut self, first: &RecordValues, place: &str) -> error::Result<Self> {
        if self.checks.infer_geometry && self.angle.is_none() && ends_in_score(first) {
            refuse!(
                Geometry at without_unit(place),
                "{place} 1: the fifth number of bbox is the score; give four numbers or, if it is \
                 an angle, {}",
                setting("geometry", Geometry::Rotated.name())
            );
        }
        self.first_has_bbox = has_bbox(first);
        if !self.geometry.has_shapes() {
            let is_upright = has_length(&first[BBOX], 4) && !self.checks.infer_geometry;
            self.geometry = if is_upright { self.geometry } else { self.geometry_of(first) };
            // As in pycocotools, results that have only masks or keypoints take their areas from those.
            if self.geometry != Geometry::Rotated || self.checks.infer_geometry {
                self.checks.geometry = self.geometry;
            }
        }
        let numbers = count(&first[KEYPOINTS]);
        self.pairs = match self.keypoint_shape {
            Some([points, _]) => numbers == 2 * points,
            // Ultralytics names each result's file, and writes pairs for a dataset that has no visibility.
            None => self.reads(FILE) && first[FILE] != JsonValue::Null && !numbers.is_multiple_of(3),
        } && numbers.is_multiple_of(2);
        Ok(self)
    }

    /// Names are looked for in every record only if the first has one.
    pub fn named_as(self, first: &RecordValues) -> Self {
        Self {
            named: self.named && first[FILE..=CLASS_NAME].iter().any(|name| *name != JsonValue::Null),
            ..self
        }
    }

    /// Whether the value of a key can matter.
    pub fn reads(&self, key: usize) -> bool {
        let Checks { side, geometry, infer_geometry, .. } = self.checks;
        match key {
            ..AREA => true,
            AREA..LABELLED => side == Side::Truth,
            LABELLED => side == Side::Truth && geometry.traits().count_key.is_some(),
            FILE | CLASS_NAME => side == Side::Predictions && self.named,
            _ if self.ids_only => self.parses(key),
            SEGMENTATION..ANGLE => true,
            ANGLE..ATTRIBUTES => infer_geometry || geometry == Geometry::Rotated,
            _ => geometry == Geometry::Rotated,
        }
    }

    /// Whether a key holds the mask or the keypoints that every record is read for.
    pub fn parses(&self, key: usize) -> bool {
        matches!(key, SEGMENTATION | KEYPOINTS) && KEYS[key] == self.geometry.traits().key
    }

    /// Whether it is enough to know that a key holds a shape, in a record with this `bbox`.
    pub fn only_notes(&self, key: usize, bbox: &JsonValue) -> bool {
        matches!(key, SEGMENTATION | KEYPOINTS)
            && !(self.parses(key) || (key == SEGMENTATION && self.as_polygons))
            && (self.geometry.has_shapes() || has_length(bbox, 4))
    }

    /// Whether a later record could have any value under a key that gave this one nothing, and read the same.
    pub fn disregards(&self, key: usize, values: &RecordValues) -> bool {
        let rotated = self.rotated_box(values).map(|source| source.key);
        match key {
            SEGMENTATION | KEYPOINTS => holds_shape(&values[key]),
            POLY..ANGLE => rotated.is_some_and(|used| (POLY..=key).contains(&used)),
            _ => rotated.is_some() || (self.as_polygons && is_quadrilateral(&values[SEGMENTATION])),
        }
    }

    /// The geometries whose shapes a record has.
    #[inline]
    pub fn held(&self, values: &RecordValues) -> [Option<Geometry>; 3] {
        let [mask, keypoints] = Geometry::BESIDE_BOXES;
        [
            holds_shape(&values[SEGMENTATION]).then_some(mask),
            holds_shape(&values[KEYPOINTS]).then_some(keypoints),
            self.rotated_box(values).map(|source| source.geometry),
        ]
    }

    /// Beside a `bbox`, a key counts only if it has the numbers of a rotated box, since it may hold anything.
    #[inline]
    pub fn rotated_box(&self, values: &RecordValues) -> Option<ShapeSource> {
        let fits = |key: &usize| match count(&values[*key]) {
            0 => false,
            numbers => numbers == 8 || (numbers == 5 && *key >= RBOX) || !has_bbox(values),
        };
        let key = (POLY..ANGLE).find(fits).or(has_length(&values[BBOX], 5).then_some(BBOX))?;
        let spelling = match key {
            BBOX => Spelling::Turned(self.angle.unwrap_or(Angle::DegreesCounterclockwise)),
            _ if key < RBOX || count(&values[key]) == 8 => Spelling::Corners,
            _ => self.angle.map_or(Spelling::Radians, Spelling::Turned),
        };
        (!self.ids_only).then_some(ShapeSource { geometry: Geometry::Rotated, key, spelling })
    }

    /// What a record is scored as, where the caller names no geometry.
    fn geometry_of(&self, values: &RecordValues) -> Geometry {
        match self.rotated_box(values) {
            Some(source) => source.geometry,
            None => Geometry::for_boxes_of([BBOX, SEGMENTATION, KEYPOINTS].map(|key| form(&values[key]))),
        }
    }

    /// The shape to read of a record, if any. Where boxes are kept, it gives a box to a record that has none.
    #[inline]
    pub fn source(&self, values: &RecordValues) -> Result<Option<ShapeSource>, RecordFault> {
        let rotated = self.rotated_box(values);
        if self.checks.infer_geometry {
            self.check_kind(values, rotated.is_some())?;
        }
        if self.geometry.has_shapes() || !(self.ids_only || has_length(&values[BBOX], 4)) {
            return self.shape_source(values, rotated);
        }
        Ok(None)
    }

    #[inline(never)]
    fn shape_source(
        &self,
        values: &RecordValues,
        rotated: Option<ShapeSource>,
    ) -> Result<Option<ShapeSource>, RecordFault> {
        let geometry = if self.geometry.has_shapes() { self.geometry } else { self.geometry_of(values) };
        let source = |key, spelling| Ok(Some(ShapeSource { geometry, key, spelling }));
        if rotated.is_some_and(|rotated| rotated.key == BBOX) {
            self.check_five_numbers()?;
        }
        if geometry == Geometry::Rotated {
            return match rotated {
                Some(_) => Ok(rotated),
                None if self.as_polygons && is_quadrilateral(&values[SEGMENTATION]) => {
                    source(SEGMENTATION, Spelling::Quadrilateral)
                }
                None if has_bbox(values) => match (POLY..ANGLE).find(|&key| count(&values[key]) > 0) {
                    // Its own reading says what is wrong with it.
                    Some(key) => source(key, Spelling::Corners),
                    None => self.check_unturned(values).and_then(|()| source(BBOX, Spelling::Upright)),
                },
                None => Err(RecordFault::lacking(
                    "it has no rotated box; give poly, rbox or a bbox of five numbers, or check the geometry",
                )),
            };
        }
        let traits = geometry.traits();
        let Some(key) = (SEGMENTATION..POLY).find(|&key| KEYS[key] == traits.key) else { return Ok(None) };
        let can_stand_in = self.checks.side == Side::Predictions && traits.is_region && rotated.is_none();
        match &values[key] {
            JsonValue::Null if can_stand_in && has_bbox(values) => source(key, Spelling::StandIn),
            JsonValue::Null if !self.ids_only => Err(RecordFault::lacking(format!(
                "{} is missing, and the geometry {} is being scored; give {} or, to score upright boxes, {}",
                traits.key,
                geometry.name(),
                traits.expected,
                setting("geometry", "box")
            ))),
            _ if self.pairs && key == KEYPOINTS => source(key, Spelling::Pairs),
            _ => source(key, Spelling::Listed),
        }
    }

    /// Refuses a result that would be scored as another geometry than the first.
    #[inline]
    fn check_kind(&self, values: &RecordValues, is_rotated: bool) -> Result<(), RecordFault> {
        let is_alike = match (self.geometry == Geometry::Rotated, is_rotated) {
            (false, false) => has_bbox(values) != self.geometry.has_shapes(),
            (first, this) => first == this,
        };
        match is_alike {
            true if is_rotated => Ok(()),
            true => self.check_unturned(values),
            false => self.refuse_mixture(values),
        }
    }

    #[cold]
    fn refuse_mixture(&self, values: &RecordValues) -> Result<(), RecordFault> {
        let own = self.geometry_of(values);
        // A record with nothing to score is merely bad.
        if !own.has_shapes() && !has_bbox(values) {
            return Ok(());
        }
        let is_stray = !self.geometry.has_shapes() && self.first_has_bbox && !has_length(&values[BBOX], 4);
        let fault = format!(
            "bbox is {} and the record holds the geometry {}, unlike the first, which holds {}; give every \
             result the same shapes, or say what to score with {}",
            shown(&values[BBOX]),
            own.name(),
            self.geometry.name(),
            option("geometry")
        );
        Err(if is_stray { RecordFault::lacking(fault) } else { RecordFault::ambiguous(fault) })
    }

    /// Refuses an upright box with an angle beside it. Tools differ in its unit, and in what it turns about.
    #[inline]
    fn check_unturned(&self, values: &RecordValues) -> Result<(), RecordFault> {
        let turns = |value: &JsonValue| number("", value).is_ok_and(|angle| angle != 0.0);
        let has_angle = |key: &usize| match &values[*key] {
            JsonValue::Null => false,
            JsonValue::Object(fields) => {
                fields.iter().any(|(name, value)| name == "rotation" && turns(value))
            }
            value => *key != ATTRIBUTES && turns(value),
        };
        match (ANGLE..KEYS.len()).find(has_angle).filter(|_| has_bbox(values)) {
            None => Ok(()),
            Some(key) => Err(RecordFault::ambiguous(format!(
                "\"{}\" turns its bbox, in a unit and about a point that it does not state; give the rotated \
                 box as poly or as a bbox of five numbers or, to score it as upright, {}",
                KEYS[key],
                setting("geometry", "box")
            ))),
        }
    }

    /// Refuses five numbers that may not be a centre, a size and an angle.
    fn check_five_numbers(&self) -> Result<(), RecordFault> {
        if let Some(format) = self.given_format.filter(|format| *format != BoxFormat::Cxcywh) {
            return Err(format!(
                "bbox has five numbers, which are a centre, a size and an angle, but its format is given as \
                 {}; give four numbers, or leave out {}",
                format.name(),
                self.checks.side.option("box_format")
            )
            .into());
        }
        Ok(())
    }

    /// Detectron2, whose rules a `bbox` of five numbers follows, has none for a crowd.
    pub fn refuses_crowd(&self, source: ShapeSource) -> bool {
        self.checks.geometry == Geometry::Rotated
            && source.key == BBOX
            && matches!(source.spelling, Spelling::Turned(_))
    }
}
