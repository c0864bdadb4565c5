//! What an object's shape is, and how similar two shapes are.
//!
//! Each geometry has a module. This file, `store` and `compare` choose between them. Once the input is read,
//! the rest of the engine asks a geometry's [`Traits`], and never which geometry it is.

mod boxes;
mod compare;
mod drawing;
pub mod keypoints;
pub mod mask;
pub mod rotated;
mod search;
mod store;
mod turn;
mod words;

pub use boxes::{Arithmetic, BoxFormat, Rect, iou_matrix};
pub use compare::{Comparer, Operand, Owner, Placed, Setting, ShapeRules};
pub use drawing::Line;
pub use keypoints::KeypointLayout;
use keypoints::Keypoints;
use mask::Mask;
pub use rotated::Angle;
use rotated::Rotated;
pub use search::{LEAST_SOUND_AREA, LEAST_SOUND_SIDE, SOUND_SHARE, Search};
pub use store::{ShapeBuffer, Shapes};
pub(crate) use store::{ShapeColumns, ShapeKind};
pub use turn::Turn;

/// An x and a y.
pub type Point = [f64; 2];

/// A result whose error says what is wrong with one value. The caller adds where that value is.
pub type Fault<T> = std::result::Result<T, String>;

crate::named! {
    #[derive(Debug, Clone, Copy, Default, PartialEq)]
    pub enum Geometry {
        #[default]
        Box = "box",
        Mask = "mask",
        Keypoints = "keypoints",
        Rotated = "rotated",
    }
}

pub struct Traits {
    /// What a COCO record calls the shape, and its count of labelled points if it has one.
    pub key: &'static str,
    pub count_key: Option<&'static str>,
    /// How a message asks for the shape.
    pub expected: &'static str,
    /// How many numbers a point has, if each list within the shape is a point and not a polygon.
    pub point_numbers: Option<usize>,
    pub takes_runs: bool,
    /// Whether a shape covers part of the image. It then has an area, its box can stand in for it,
    /// and it is similar to another only if their bounds overlap.
    pub is_region: bool,
    /// The similarity's name, if it depends on the truth's stated area.
    pub scaled_measure: Option<&'static str>,
}

/// What a COCO record holds under a geometry's key.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Form {
    Missing,
    EmptyList,
    List,
    Mapping,
    Other,
}

impl Geometry {
    /// The shapes that an object may have beside its upright box.
    pub const BESIDE_BOXES: [Self; 2] = [Self::Mask, Self::Keypoints];

    #[inline]
    pub fn traits(self) -> &'static Traits {
        match self {
            Self::Box => &boxes::TRAITS,
            Self::Mask => &mask::TRAITS,
            Self::Keypoints => &keypoints::TRAITS,
            Self::Rotated => &rotated::TRAITS,
        }
    }

    /// Whether an object has a shape besides its upright box.
    #[inline]
    pub fn has_shapes(self) -> bool {
        self != Self::Box
    }

    /// Whether what is compared is a box, upright or not.
    pub fn is_box(self) -> bool {
        !Self::BESIDE_BOXES.contains(&self)
    }

    /// The presets that ignore difficult objects, for a message about truth that has this geometry.
    pub fn presets_for_difficult(self) -> &'static str {
        if self == Self::Rotated { "dota" } else { "voc12 or voc07" }
    }

    /// The geometry to read when boxes are scored, given the first record. If that has no box, its shape must
    /// give it one.
    pub fn for_boxes_of([bbox, mask, keypoints]: [Form; 3]) -> Self {
        match (mask, keypoints) {
            _ if !matches!(bbox, Form::Missing | Form::EmptyList) => Self::Box,
            (Form::Mapping, _) => Self::Mask,
            (_, Form::List | Form::EmptyList) => Self::Keypoints,
            (Form::List, _) => Self::Mask,
            _ => Self::Box,
        }
    }
}

/// A shape as a reader finds it. The geometry says what the numbers mean. A size is height and width.
#[derive(Debug, Clone, Copy)]
pub enum RawShape<'a> {
    Numbers(&'a [f64]),
    Lists(Lists<'a>),
    /// The rows of an array, laid end to end.
    Points {
        numbers: &'a [f64],
        width: usize,
    },
    /// One closed line, as x, y, x, y and so on, which may be in fractions of its image. YOLO saves these.
    Outline(&'a [f64]),
    /// A rectangle's centre, width, height and angle.
    Turned([f64; 5], Angle),
    Runs {
        size: [f64; 2],
        runs: &'a [f64],
    },
    /// Runs as COCO's text.
    Text {
        size: [f64; 2],
        text: &'a [u8],
    },
}

/// Lists of numbers, laid end to end.
#[derive(Debug, Clone, Copy)]
pub struct Lists<'a> {
    pub numbers: &'a [f64],
    pub ends: &'a [usize],
}

impl<'a> Lists<'a> {
    fn iter(self) -> impl Iterator<Item = &'a [f64]> {
        let mut start = 0;
        self.ends.iter().map(move |&end| &self.numbers[std::mem::replace(&mut start, end)..end])
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Shape<'a> {
    Mask(Mask<'a>),
    Keypoints(Keypoints<'a>),
    Rotated(Rotated<'a>),
}

impl Shape<'_> {
    /// Fails if the shape cannot be scored. `has_scale` is whether its object came with an area or a box.
    pub fn check(self, truth: bool, has_scale: bool) -> Fault<()> {
        match self {
            Self::Mask(mask) => mask.check(truth),
            Self::Keypoints(points) => keypoints::check(points.len(), truth, has_scale),
            Self::Rotated(_) => Ok(()),
        }
    }

    /// Whether a truth has anything to find. `stated` is whether the input counts any labelled points.
    pub fn is_labelled(self, stated: Option<bool>) -> bool {
        match self {
            Self::Mask(_) | Self::Rotated(_) => true,
            Self::Keypoints(points) => {
                stated.unwrap_or_else(|| points.floats().iter().any(keypoints::labelled))
            }
        }
    }

    /// Left, top, width and height, in the input's units.
    pub fn bounds(self) -> [f64; 4] {
        match self {
            Self::Mask(mask) => mask.bounds(),
            Self::Keypoints(points) => extent(points.floats().iter().copied().filter(keypoints::labelled)),
            Self::Rotated(rotated) => extent(*rotated.corners),
        }
    }

    /// Whether pycocotools scores a prediction's bounds as its box.
    pub fn gives_box(self) -> bool {
        match self {
            Self::Mask(mask) => mask.measures().is_some(),
            Self::Keypoints(_) => true,
            Self::Rotated(_) => false,
        }
    }

    /// Hashes are saved, so the way they are made is fixed.
    pub fn hash(self) -> u32 {
        let hash = match self {
            Self::Mask(mask) => mask.hash(),
            Self::Keypoints(points) => hash_points(&points.floats(), 2),
            Self::Rotated(rotated) => hash_points(rotated.corners, 3),
        };
        (mix(hash, 0) >> 32) as u32
    }

    /// The shape's share of its image's checksum, and how far another format's may lie from it. `rounding` is
    /// that for one point, and `edge` is the most that one pixel of the shape's bounds adds to the checksum.
    pub fn checksum(self, weights: [f64; 2], scale: [f64; 2], rounding: f64, edge: f64) -> (f64, f64) {
        let in_pixels = scaled(weights, scale);
        match self {
            Self::Mask(mask) => mask.checksum(weights, scale, edge),
            Self::Rotated(rotated) => (rotated.checksum(in_pixels), rounding * 4.0),
            Self::Keypoints(points) => {
                (keypoints::checksum(&points.floats(), in_pixels), rounding * points.len() as f64)
            }
        }
    }
}

/// Left, top, width and height of some points; zeros if there are none.
fn extent(points: impl IntoIterator<Item = Point>) -> [f64; 4] {
    let [[x1, y1], [x2, y2]] = corners(points);
    [x1, y1, x2 - x1, y2 - y1]
}

/// The least x and y of some points, and the greatest; zeros if there are none.
pub fn corners(points: impl IntoIterator<Item = Point>) -> [Point; 2] {
    use boxes::{larger, smaller};
    let widened = |[low, high]: [Point; 2], [[x, y], _]: [Point; 2]| {
        [[smaller(low[0], x), smaller(low[1], y)], [larger(high[0], x), larger(high[1], y)]]
    };
    points.into_iter().map(|point| [point; 2]).reduce(widened).unwrap_or_default()
}

/// A point in pixels, given what its input's units are multiplied by.
#[inline]
fn scaled([x, y]: Point, [across, down]: [f64; 2]) -> Point {
    [x * across, y * down]
}

fn hash_points(points: &[Point], seed: u64) -> u64 {
    points.as_flattened().iter().map(|value| (value + 0.0).to_bits()).fold(seed, mix)
}

/// Adds a word to a hash.
#[inline]
fn mix(hash: u64, word: u64) -> u64 {
    (hash ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29)
}
