//! The rules of an evaluation, as a plain value. The presets live in `boxscore/_protocol`.

use crate::base::error::Result;
use crate::curves::average_precision::Integration;
use crate::geometry::{Arithmetic, Geometry, ShapeRules};
use crate::refuse;

/// A set of area ranges is one byte.
pub const MAX_AREA_RANGES: usize = 8;
pub const MAX_THRESHOLDS: usize = 1_000;

pub type Flags = u8;
pub const CROWD: Flags = 1;
pub const DIFFICULT: Flags = 2;
/// A truth with no labelled keypoint.
pub const UNLABELLED: Flags = 4;
/// The input gave no box, so the row has that of its shape.
pub const UNBOXED: Flags = 8;
/// A prediction that federated labels cannot judge.
pub const UNCHECKED: Flags = 0x10;
/// A truth whose `ignore` field is set.
pub const IGNORE: Flags = 0x80;
/// A prediction may use this truth up, but that is no hit. Only the pycocotools layer sets it.
pub const UNCREDITED: Flags = 0x40;

/// The flags that a protocol can honour, from their names.
pub fn flags(names: &[String]) -> Result<Flags> {
    names.iter().try_fold(0, |flags, name| match name.as_str() {
        "iscrowd" => Ok(flags | CROWD),
        "difficult" => Ok(flags | DIFFICULT),
        "ignore" => Ok(flags | IGNORE),
        "unlabelled" => Ok(flags | UNLABELLED),
        _ => refuse!(Argument, "{name:?} is not a flag that a protocol can honour"),
    })
}

crate::named! {
    /// What becomes of crowds and difficult objects before they are matched.
    #[derive(Debug, Clone, Copy, Default, PartialEq)]
    pub enum Marks {
        #[default]
        AsGiven = "as-given",
        /// YOLO cannot ignore a truth, so its converters never write a crowd or a difficult object.
        LeftOut = "left-out",
        /// VOC has only `difficult` to mark what need not be found.
        CrowdsAreDifficult = "crowds-are-difficult",
    }
}

crate::named! {
    #[derive(Debug, Clone, Copy, PartialEq)]
    pub enum Rule {
        /// The best truth that is not yet taken. Any counted truth beats every ignored one.
        Free = "free",
        /// The best truth, taken or not: there is no second choice.
        Best = "best",
        /// As `Best` at the lowest threshold. The same pairs then count at each threshold that they reach.
        Once = "once",
    }
}

crate::named! {
    /// Which truth, in input order, wins on equal IoU.
    #[derive(Debug, Clone, Copy, PartialEq)]
    pub enum EqualIou {
        First = "first",
        Last = "last",
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Protocol {
    pub arithmetic: Arithmetic,
    pub rule: Rule,
    pub equal_iou: EqualIou,
    /// The flags that make a truth ignored. Any other flag has no effect.
    pub honoured: Flags,
    pub marks: Marks,
    /// The thresholds ascend.
    pub iou_thresholds: Vec<f64>,
    /// Whether an IoU must exceed a threshold, and not merely reach it.
    pub strict_thresholds: bool,
    /// The ranges include their ends. The first is "all".
    pub area_ranges: Vec<[f64; 2]>,
    pub max_detections: Option<u32>,
    /// Whether `max_detections` counts all of an image's classes together, and not each alone.
    pub cap_per_image: bool,
    pub integration: Integration,
    pub view: View,
}

/// What a protocol sees of an image's objects.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct View {
    pub geometry: Geometry,
    pub rules: ShapeRules,
    /// For each keypoint, the spread of its true place, as a share of the object's scale. If a protocol has
    /// none, the truth decides them.
    pub sigmas: Vec<f64>,
    /// Whether a class is judged only in the images that were checked for it.
    pub federated: bool,
    /// Whether the difficult flag is dropped before any other rule sees it.
    pub counts_difficult: bool,
}

impl Protocol {
    pub fn checked(self) -> Result<Self> {
        let thresholds = &self.iou_thresholds;
        if !(1..=MAX_THRESHOLDS).contains(&thresholds.len()) || !thresholds.is_sorted() {
            refuse!(Argument, "a protocol needs 1 to {MAX_THRESHOLDS} IoU thresholds, ascending");
        }
        if !(1..=MAX_AREA_RANGES).contains(&self.area_ranges.len()) {
            refuse!(Argument, "a protocol has at most {} area ranges besides \"all\"", MAX_AREA_RANGES - 1);
        }
        Ok(self)
    }

    /// The least IoU that passes a threshold. A strict one leaves room for rounding, so that an IoU that is
    /// really on the threshold always misses.
    pub fn least_iou(&self, threshold: f64) -> f64 {
        if self.strict_thresholds {
            self.arithmetic.rounded(threshold) + 1e-10
        } else {
            self.arithmetic.threshold(threshold)
        }
    }

    /// The same rules at one threshold, over all areas.
    pub fn at(&self, iou: f64) -> Self {
        Self { iou_thresholds: vec![iou], area_ranges: self.area_ranges[..1].to_vec(), ..self.clone() }
    }

    /// One bit for each range that `area` lies outside.
    #[inline]
    pub fn outside(&self, area: f64) -> u8 {
        let outside = |range: &[f64; 2]| u8::from(area < range[0]) | u8::from(area > range[1]);
        self.area_ranges.iter().rev().fold(0, |bits, range| bits << 1 | outside(range))
    }
}

#[cfg(test)]
impl Protocol {
    /// COCO's matching at one threshold, with no cap and no area ranges.
    pub fn plain(iou: f64) -> Self {
        Self {
            arithmetic: Arithmetic::Coco,
            rule: Rule::Free,
            equal_iou: EqualIou::Last,
            honoured: CROWD,
            marks: Marks::AsGiven,
            iou_thresholds: vec![iou],
            strict_thresholds: false,
            area_ranges: vec![[f64::NEG_INFINITY, f64::INFINITY]],
            max_detections: None,
            cap_per_image: false,
            integration: Integration::HundredOnePoint,
            view: View::default(),
        }
    }
}
