//! What an object's shape is, and how similar two shapes are.
//!
//! Each geometry has a module, and only this file chooses between them. The rest of the engine asks a
//! geometry's [`Traits`], and never which geometry it is.

mod boxes;
pub mod keypoints;
pub mod mask;
mod search;

use std::ops::Range;

pub use boxes::{Arithmetic, BoxFormat, Rect, iou_matrix};
use keypoints::{Keypoint, Oks};
use mask::polygon::Vertex;
use mask::rle::Measures;
use mask::{Canvas, Mask};
pub use search::Search;

use crate::base::error::{Result, Warning};
use crate::base::id::Id;

/// A result whose error says what is wrong with one value. The caller adds where that value is.
pub type Fault<T> = std::result::Result<T, String>;

crate::named! {
    #[derive(Debug, Clone, Copy, Default, PartialEq)]
    pub enum Geometry {
        #[default]
        Box = "box",
        Mask = "mask",
        Keypoints = "keypoints",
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

/// What a COCO record holds under one of [`Geometry::KEYS`].
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Form {
    Missing,
    EmptyList,
    List,
    Mapping,
    Other,
}

impl Geometry {
    pub const KEYS: [&str; 3] = [boxes::TRAITS.key, mask::TRAITS.key, keypoints::TRAITS.key];

    #[inline]
    pub fn traits(self) -> &'static Traits {
        match self {
            Self::Box => &boxes::TRAITS,
            Self::Mask => &mask::TRAITS,
            Self::Keypoints => &keypoints::TRAITS,
        }
    }

    /// Whether an object has a shape besides its upright box.
    #[inline]
    pub fn has_shapes(self) -> bool {
        self != Self::Box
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
    Keypoints(&'a [Keypoint]),
}

impl Shape<'_> {
    /// Fails if the shape cannot be scored. `has_scale` is whether its object came with an area or a box.
    pub fn check(self, truth: bool, has_scale: bool) -> Fault<()> {
        match self {
            Self::Mask(mask) => mask.check(truth),
            Self::Keypoints(points) => keypoints::check(points, truth, has_scale),
        }
    }

    /// Whether a truth has anything to find. `stated` is whether the input counts any labelled points.
    pub fn is_labelled(self, stated: Option<bool>) -> bool {
        match self {
            Self::Mask(_) => true,
            Self::Keypoints(points) => stated.unwrap_or_else(|| points.iter().any(keypoints::labelled)),
        }
    }

    /// Left, top, width and height.
    pub fn bounds(self) -> [f64; 4] {
        match self {
            Self::Mask(mask) => mask.bounds(),
            Self::Keypoints(points) => keypoints::bounds(points),
        }
    }

    /// Whether a prediction's bounds may be scored as its box. pycocotools allows that for all but polygons.
    pub fn gives_box(self) -> bool {
        match self {
            Self::Mask(mask) => mask.measures().is_some(),
            Self::Keypoints(_) => true,
        }
    }

    /// Hashes are saved, so the way they are made is fixed.
    pub fn hash(self) -> u32 {
        let hash = match self {
            Self::Mask(mask) => mask.hash(),
            Self::Keypoints(points) => keypoints::hash(points),
        };
        (mix(hash, 0) >> 32) as u32
    }

    /// The shape's share of its image's checksum, and how many points in it another format may have rounded.
    pub fn checksum(self, weights: [f64; 2]) -> (f64, usize) {
        match self {
            Self::Mask(_) => (f64::from(self.hash() as u16), 0),
            Self::Keypoints(points) => (keypoints::checksum(points, weights), points.len()),
        }
    }
}

/// Adds a word to a hash.
#[inline]
fn mix(hash: u64, word: u64) -> u64 {
    (hash ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29)
}

/// How a shape is stored, and so which of the [`ShapeColumns`] holds it.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) enum ShapeKind {
    Runs(Measures),
    #[default]
    Polygons,
    Keypoints,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct ShapeColumns {
    pub(crate) text: Vec<u8>,
    pub(crate) vertices: Vec<Vertex>,
    pub(crate) points: Vec<Keypoint>,
}

impl ShapeColumns {
    #[inline]
    fn shape<'a>(&'a self, kind: &'a ShapeKind, range: Range<usize>) -> Shape<'a> {
        match kind {
            ShapeKind::Runs(measures) => Shape::Mask(Mask::Runs(measures, &self.text[range])),
            ShapeKind::Polygons => Shape::Mask(Mask::Polygons(&self.vertices[range])),
            ShapeKind::Keypoints => Shape::Keypoints(&self.points[range]),
        }
    }

    /// The length of the column that holds a kind.
    #[inline]
    fn end(&self, kind: &ShapeKind) -> usize {
        match kind {
            ShapeKind::Runs(_) => self.text.len(),
            ShapeKind::Polygons => self.vertices.len(),
            ShapeKind::Keypoints => self.points.len(),
        }
    }
}

/// The shape of the record being read. It joins the [`Shapes`] only if the whole record is good.
#[derive(Debug, Default)]
pub struct ShapeBuffer {
    kind: ShapeKind,
    columns: ShapeColumns,
}

impl ShapeBuffer {
    pub fn set(&mut self, geometry: Geometry, raw: RawShape, truth: bool) -> Fault<()> {
        let ShapeColumns { text, vertices, points } = &mut self.columns;
        text.clear();
        vertices.clear();
        points.clear();
        self.kind = match geometry {
            Geometry::Box => return Err("there is a shape, and the geometry is box; leave it out".into()),
            Geometry::Mask => mask::parse(raw, &mut self.columns)?,
            Geometry::Keypoints => keypoints::parse(raw, truth, points).map(|()| ShapeKind::Keypoints)?,
        };
        Ok(())
    }

    pub fn shape(&self) -> Shape<'_> {
        self.columns.shape(&self.kind, 0..self.columns.end(&self.kind))
    }
}

/// A shape for each of a block's rows. A block of boxes leaves it empty.
#[derive(Debug, Clone, Default)]
pub struct Shapes {
    /// Each range is in the column of its kind.
    pub(crate) items: Vec<(ShapeKind, Range<usize>)>,
    pub(crate) columns: ShapeColumns,
}

impl Shapes {
    #[inline]
    pub fn get(&self, row: usize) -> Shape<'_> {
        let (kind, range) = &self.items[row];
        self.columns.shape(kind, range.clone())
    }

    pub fn push(&mut self, ShapeBuffer { kind, columns }: &ShapeBuffer) {
        let start = self.columns.end(kind);
        let ShapeColumns { text, vertices, points } = columns;
        self.columns.text.extend_from_slice(text);
        self.columns.vertices.extend_from_slice(vertices);
        self.columns.points.extend_from_slice(points);
        self.items.push((*kind, start..self.columns.end(kind)));
    }
}

/// Where a shape comes from, for the message that refuses it.
#[derive(Clone, Copy)]
pub struct Owner<'a> {
    pub source: &'a str,
    pub image: &'a Id,
    pub truth: bool,
}

/// One of the two objects whose similarity is asked for.
pub struct Operand<'a> {
    pub shape: Shape<'a>,
    /// No other shape of the image has this number.
    pub number: usize,
    /// The bounds of a region, and otherwise the object's box.
    pub rect: &'a Rect,
    /// The left, top, width and height that the input gave.
    pub xywh: [f64; 4],
    pub area: f64,
}

/// Checks, measures and compares the shapes of one image at a time.
#[derive(Debug, Default)]
pub struct Comparer {
    canvas: Canvas,
    oks: Oks,
}

impl Comparer {
    /// Begins an image, given any stated width and height, and its shapes with the truth's first.
    pub fn reset<'a>(
        &mut self,
        geometry: Geometry,
        sigmas: &[f64],
        size: Option<[f64; 2]>,
        shapes: impl Iterator<Item = Shape<'a>>,
    ) {
        match geometry {
            // With no size to draw on, polygons leave their objects the areas of their boxes.
            Geometry::Box => self.canvas.reset(None, std::iter::empty()),
            Geometry::Mask => {
                let mask = |shape| if let Shape::Mask(mask) = shape { Some(mask) } else { None };
                self.canvas.reset(size, shapes.filter_map(mask));
            }
            Geometry::Keypoints => self.oks.reset(sigmas),
        }
    }

    /// Refuses a shape that cannot be compared, and counts in `warning` one that can match nothing.
    pub fn check(&mut self, shape: Shape, owner: Owner, warning: &mut Option<Warning>) -> Result<()> {
        match shape {
            Shape::Mask(mask) => self.canvas.check(mask, owner, warning),
            Shape::Keypoints(points) => self.oks.check(points, owner),
        }
    }

    /// The area that places a shape in an area range, if it can be measured.
    pub fn area(&mut self, number: usize, shape: Shape) -> Option<f64> {
        match shape {
            Shape::Mask(mask) => self.canvas.area(number, mask).map(f64::from),
            Shape::Keypoints(_) => Some(shape.bounds()[2..].iter().product()),
        }
    }

    /// A similarity below `least` may be given as 0.
    #[inline]
    pub fn similarity(&mut self, truth: &Operand, prediction: &Operand, crowd: bool, least: f64) -> f64 {
        match (truth.shape, prediction.shape) {
            (Shape::Mask(a), Shape::Mask(b)) => self.canvas.iou([a, b], [truth, prediction], crowd, least),
            (Shape::Keypoints(points), Shape::Keypoints(predicted)) => {
                self.oks.similarity(points, predicted, truth.xywh, truth.area, least)
            }
            // A join refuses sides of different geometries.
            (Shape::Mask(_) | Shape::Keypoints(_), _) => 0.0,
        }
    }
}
