//! The stored types: every name and type that a saved state holds, and the engine's value for each.
//!
//! Users' files depend on what is in quotes, and on the types. Never change or remove either. The engine's
//! names, right of the arrows, may change freely. A new field goes under `since`, where its absence means
//! its default. If the engine's type itself must change, convert from the stored one here.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use num_bigint::BigInt;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Evaluator;
use super::packed::{self, Packed};
use crate::base::error::Warning;
use crate::base::id::Id;
use crate::curves::average_precision::Integration;
use crate::dataset::{
    Block, Checked, Class, Dataset, Frequency, Image, Origin, Outline, Row, Rows, Run, Side,
};
use crate::geometry::mask::rle::Measures;
use crate::geometry::mask::spans::Size;
use crate::geometry::{
    Arithmetic, BoxFormat, Geometry, KeypointLayout, ShapeColumns, ShapeKind, ShapeRules, Shapes,
};
use crate::join::{CocoOverrides, Dialect, Federation, Join, JoinedClasses, Options, PairedImage};
use crate::ledger::{
    self, Batch, Budget, ByClass, Checksum, Entry, Fingerprint, Ledger, Page, Seen, Truth, Warned,
};
use crate::matching::Outcome;
use crate::protocol::{CROWD, DIFFICULT, EqualIou, IGNORE, Marks, Protocol, Rule, View};

/// Stores an engine type as the type `Stored`, with no copy in between.
macro_rules! through {
    ($engine:ty, $stored:item) => {
        const _: () = {
            type Engine = $engine;

            #[derive(Serialize, Deserialize)]
            #[serde(remote = "Engine")]
            $stored

            impl Serialize for Engine {
                fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                    Stored::serialize(self, to)
                }
            }

            impl<'de> Deserialize<'de> for Engine {
                fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                    Stored::deserialize(from)
                }
            }
        };
    };
}

/// A map of named fields.
macro_rules! records {
    ($(
        $engine:ty { $($name:literal => $field:ident: $type:ty),+ $(,)? }
        $(since $format:literal { $($new_name:literal => $new:ident: $new_type:ty),+ $(,)? })*
        $(unstored { $cache:ident: $cache_type:ty })?;
    )+) => {$(
        through!($engine, struct Stored {
            $(#[serde(rename = $name)] $field: $type,)+
            $($(#[serde(rename = $new_name, default)] $new: $new_type,)+)*
            $(#[serde(skip)] #[allow(dead_code)] $cache: $cache_type,)?
        });
    )+};
}

/// A variant's name, with its value if it has one.
macro_rules! choices {
    ($(
        $engine:ty { $($name:literal => $variant:ident $(($type:ty))?),+ $(,)? }
        $(, unstored { $unstored:ident })?
    )+) => {$(
        through!($engine, enum Stored {
            $(#[serde(rename = $name)] $variant $(($type))?,)+
            $(#[serde(skip)] #[allow(dead_code)] $unstored,)?
        });
    )+};
}

/// A plain list of the fields, for rows too numerous to repeat the names.
macro_rules! lists {
    ($($engine:ident [$($field:ident: $type:ty),+])+) => {$(
        impl Serialize for $engine {
            fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                <($($type),+)>::serialize(&($(self.$field),+), to)
            }
        }

        impl<'de> Deserialize<'de> for $engine {
            fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                <($($type),+)>::deserialize(from).map(|($($field),+)| Self { $($field),+ })
            }
        }
    )+};
}

// The evaluator and its rules.

records! {
    Evaluator { "settings" => settings: String, "ledger" => ledger: Ledger }
    since 2 { "others" => others: Vec<Ledger> };
    View { "geometry" => geometry: Geometry, "sigmas" => sigmas: Vec<f64>, "federated" => federated: bool }
    since 2 { "rules" => rules: ShapeRules, "counts_difficult" => counts_difficult: bool };
    ShapeRules {
        "probiou" => probiou: bool,
        "exclusive_masks" => exclusive_masks: bool,
        "restored_outlines" => restored_outlines: bool,
        "yolo_oks" => yolo_oks: bool,
    };
    Options {
        "classes" => classes: Vec<Class>,
        "drop_invalid" => drop_invalid: bool,
        "partial" => partial: bool,
    } since 2 { "default_protocol" => default_protocol: bool };
    Warning { "code" => code: String, "count" => count: u64, "message" => message: String };
}

through!(
    Ledger,
    struct Stored {
        protocol: Protocol,
        options: Options,
        #[serde(with = "super::batches")]
        batches: Vec<Arc<Batch>>,
        #[serde(skip)]
        seen: Option<Arc<Seen>>,
        #[serde(skip)]
        budget: Budget,
        #[serde(skip)]
        updates: (usize, usize),
        #[serde(skip)]
        waiting: crate::ledger::Waiting,
    }
);

/// The fields' names are stored. Format 1 left `marks` and `cap_per_image` to follow from the others.
#[derive(Serialize, Deserialize)]
struct StoredProtocol {
    arithmetic: Arithmetic,
    rule: Rule,
    equal_iou: EqualIou,
    honoured: u8,
    iou_thresholds: Vec<f64>,
    area_ranges: Vec<[f64; 2]>,
    max_detections: Option<u32>,
    integration: Integration,
    view: View,
    marks: Option<Marks>,
    cap_per_image: Option<bool>,
    #[serde(default)]
    strict_thresholds: bool,
}

impl Serialize for Protocol {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let rules = StoredProtocol {
            arithmetic: self.arithmetic,
            rule: self.rule,
            equal_iou: self.equal_iou,
            honoured: self.honoured,
            iou_thresholds: self.iou_thresholds.clone(),
            area_ranges: self.area_ranges.clone(),
            max_detections: self.max_detections,
            integration: self.integration,
            view: self.view.clone(),
            marks: Some(self.marks),
            cap_per_image: Some(self.cap_per_image),
            strict_thresholds: self.strict_thresholds,
        };
        rules.serialize(to)
    }
}

impl<'de> Deserialize<'de> for Protocol {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let rules = StoredProtocol::deserialize(from)?;
        Ok(Self {
            arithmetic: rules.arithmetic,
            rule: rules.rule,
            equal_iou: rules.equal_iou,
            honoured: rules.honoured,
            marks: rules.marks.unwrap_or(match rules.honoured & (CROWD | DIFFICULT | IGNORE) {
                0 => Marks::LeftOut,
                DIFFICULT => Marks::CrowdsAreDifficult,
                _ => Marks::AsGiven,
            }),
            iou_thresholds: rules.iou_thresholds,
            strict_thresholds: rules.strict_thresholds,
            area_ranges: rules.area_ranges,
            max_detections: rules.max_detections,
            cap_per_image: rules.cap_per_image.unwrap_or(rules.view.federated),
            integration: rules.integration,
            view: rules.view,
        })
    }
}

choices! {
    Arithmetic { "Coco" => Coco, "Voc" => Voc, "Yolo" => Yolo, "EarlyYolo" => EarlyYolo }
    Rule { "Free" => Free, "Best" => Best, "Once" => Once }
    EqualIou { "First" => First, "Last" => Last }
    Integration {
        "ElevenPoint" => ElevenPoint,
        "ElevenProducts" => ElevenProducts,
        "AllPoint" => AllPoint,
        "HundredOnePoint" => HundredOnePoint,
        "Ramp" => Ramp,
        "Drop" => Drop,
    }
    Geometry { "Box" => Box, "Mask" => Mask, "Keypoints" => Keypoints, "Rotated" => Rotated }
    Id { "Int" => Int(i64), "Big" => Big(Box<BigInt>), "Text" => Text(Box<str>) }
}

// What matching left.

records! {
    Batch {
        "ids" => ids: Vec<Id>,
        "numbered" => numbered: bool,
        "fingerprints" => fingerprints: Vec<Fingerprint>,
        "classes" => classes: Arc<Vec<Class>>,
        "frequencies" => frequencies: Arc<Vec<(Id, Frequency)>>,
        "pages" => pages: Vec<Page>,
        "sized" => sized: bool,
        "warnings" => warnings: Vec<Warning>,
        "boxes" => boxes: Option<Join>,
    } since 2 {
        "checksums" => checksums: Vec<Checksum>,
        "by_name" => by_name: bool,
        "sigmas" => sigmas: Vec<f64>,
        "warned" => warned: Vec<Warned>,
    } unstored { runs: Vec<Arc<ledger::Run>> };
    Fingerprint { "truth" => truth: u64, "predictions" => predictions: u64 }
    since 2 { "shapes" => shapes: Option<[u32; 2]> };
    Page {
        "images" => images: Range<usize>,
        "entries" => entries: ByClass<Entry>,
        "truths" => truths: ByClass<Truth>,
        "ranks" => ranks: Vec<u32>,
        "outcomes" => outcomes: Vec<Outcome>,
        "discarded" => discarded: usize,
        "first_capped" => first_capped: Option<usize>,
        "unhonoured" => unhonoured: (usize, u8),
    };
}

/// The fields' names are stored. Since format 2, `packed` holds the rows that follow those of `items`.
#[derive(Serialize, Deserialize)]
struct StoredByClass<'a, T: packed::Row> {
    items: Vec<T>,
    ends: Cow<'a, [(u32, usize)]>,
    #[serde(default = "Packed::default", bound = "")]
    packed: Packed<'a, T>,
}

impl<T: packed::Row + Serialize> Serialize for ByClass<T> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let (ends, packed) = (Cow::from(&self.ends), Packed::of(&self.items));
        StoredByClass { items: Vec::new(), ends, packed }.serialize(to)
    }
}

impl<'de, T: packed::Row + Deserialize<'de>> Deserialize<'de> for ByClass<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let StoredByClass { items, ends, packed: Packed(packed) } = StoredByClass::deserialize(from)?;
        let items = if items.is_empty() { packed.into_owned() } else { [&items[..], &packed].concat() };
        Ok(Self { items, ends: ends.into_owned() })
    }
}

lists! {
    Entry [score: f64, image: u32, tag: u32]
    Truth [image: u32, ignored: u8]
    Outcome [hit: u64, ignored: u64]
    Warned [first_image: u32, images: u32, warning: u32, count: u64]
    Checksum [sum: f64, slack: f32]
}

// How the two sides were joined.

records! {
    Join {
        "truth" => truth: Arc<Dataset>,
        "predictions" => predictions: Arc<Dataset>,
        "images" => images: Vec<PairedImage>,
        "classes" => classes: JoinedClasses,
        "view" => view: View,
        "federation" => federation: Option<Federation>,
        "amendments" => overrides: Option<Arc<CocoOverrides>>,
    } since 2 {
        "marks" => marks: Marks,
        "ignores_areas" => ignores_areas: bool,
        "true_pairs" => true_pairs: bool,
    };
    PairedImage {
        "truth" => truth: Option<u32>,
        "predictions" => predictions: Option<u32>,
        "size" => size: Option<[f64; 2]>,
    };
    JoinedClasses {
        "classes" => classes: Vec<Class>,
        "of_truth" => of_truth: Vec<u32>,
        "of_predictions" => of_predictions: Vec<u32>,
    };
    CocoOverrides {
        "unselected" => unselected: u32,
        "pooled" => pooled: bool,
        "areas" => areas: Option<Vec<f64>>,
        "uncredited" => uncredited: Vec<usize>,
        "federated" => federated: Option<Vec<[Vec<u32>; 2]>>,
    } unstored { dialect: Dialect };
}

through!(
    Federation,
    #[serde(transparent)]
    struct Stored {
        classes: FxHashMap<Id, u32>,
    }
);

choices! {
    Marks { "AsGiven" => AsGiven, "LeftOut" => LeftOut, "CrowdsAreDifficult" => CrowdsAreDifficult }
}

// Each side's boxes and shapes.

records! {
    Dataset {
        "source" => source: String,
        "side" => side: Side,
        "origin" => origin: Origin,
        "box_format" => box_format: BoxFormat,
        "geometry" => geometry: Geometry,
        "normalized" => normalized: bool,
        "images" => images: Arc<Vec<Image>>,
        "lists_images" => lists_images: bool,
        "classes" => classes: Vec<Class>,
        "frequencies" => frequencies: Arc<Vec<(Id, Frequency)>>,
        "names" => names: Vec<Class>,
        "sizes" => sizes: Arc<Vec<Image>>,
        "relabelled" => relabelled: bool,
        "warnings" => warnings: Vec<Warning>,
        "zero_id" => zero_id: Option<usize>,
        "rows" => rows: Arc<Rows>,
    }
    since 1 { "first_unboxed" => first_unboxed: bool }
    since 2 {
        "class_offset" => class_offset: Option<i64>,
        "coco" => coco: bool,
        "from_ultralytics" => from_ultralytics: bool,
        "corrupt" => corrupt: Vec<(u32, String)>,
        "classless" => classless: Option<Vec<String>>,
        "pictures" => pictures: Arc<Vec<Option<String>>>,
        "unread" => unread: Vec<Geometry>,
        "keypoints" => keypoints: Arc<KeypointLayout>,
    } unstored { version: u64 };
    KeypointLayout {
        "shape" => shape: Option<[usize; 2]>,
        "sigmas" => sigmas: Vec<f64>,
        "names" => names: Vec<String>,
        "skeleton" => skeleton: Vec<[u32; 2]>,
    };
    Image {
        "id" => id: Id,
        "file" => file: Option<String>,
        "size" => size: Option<[f64; 2]>,
        "checked" => checked: Option<Box<Checked>>,
    };
    Checked { "absent" => absent: Vec<Id>, "unfinished" => unfinished: Vec<Id> };
    Class { "label" => label: Id, "name" => name: Option<String> };
    Rows {
        "blocks" => blocks: Vec<Block>,
        "runs" => runs: Vec<Run>,
        "starts" => starts: Vec<usize>,
        "mentions" => mentions: Vec<Option<(u32, u64)>>,
    } unstored { outline: Option<Outline> };
    Block {
        "rows" => rows: Vec<Row>,
        "shapes" => shapes: Shapes,
        "classes" => classes: Vec<Option<u32>>,
        "place" => place: String,
    };
    ShapeColumns {
        "text" => text: Vec<u8>,
        "vertices" => vertices: Vec<[i32; 2]>,
        "points" => points: Vec<[f64; 2]>,
    };
    Measures { "size" => size: Size, "area" => area: u32, "bounds" => bounds: [u32; 4] };
    Size { "height" => height: u32, "width" => width: u32 };
}

/// The fields' names are stored. Format 1 has no `point_widths`.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Shapes")]
struct StoredShapes {
    items: Vec<(ShapeKind, Range<usize>)>,
    columns: ShapeColumns,
    #[serde(default)]
    point_widths: [bool; 2],
}

impl Serialize for Shapes {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        StoredShapes::serialize(&self.without_decimals(), to)
    }
}

impl<'de> Deserialize<'de> for Shapes {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        StoredShapes::deserialize(from)
    }
}

choices! {
    Side { "Truth" => Truth, "Predictions" => Predictions }
    Origin {
        "Records" => Records,
        "TextFiles" => TextFiles,
        "XmlFiles" => AnnotationFiles,
        "Entries" => Entries,
        "Positions" => Positions,
    }
    BoxFormat { "Xyxy" => Xyxy, "Xywh" => Xywh, "Cxcywh" => Cxcywh }
    Frequency { "Rare" => Rare, "Common" => Common, "Frequent" => Frequent }
    ShapeKind {
        "Runs" => Runs(Measures),
        "Polygons" => Polygons,
        "Outline" => Outline,
        "Keypoints" => Keypoints,
        "Rotated" => Rotated(f64),
    }, unstored { DecimalKeypoints }
}

lists! {
    Row [coordinates: [f64; 4], value: f64, class: u32, flags: u8]
    Run [block: u32, start: u32, end: u32]
}
