//! Masks and keypoints, in columns beside the rows. A dataset of boxes leaves them empty.
//!
//! Masks stay as compact as they came: text is not decoded and polygons are not drawn until a pair needs it.

use std::ops::Range;

use super::{Checks, Row, Side};
use crate::geometry::keypoints::{self, Point};
use crate::geometry::mask::{Fault, Size};
use crate::geometry::polygon::{self, Vertex};
use crate::geometry::rle::{self, Summary};
use crate::geometry::{BoxFormat, Geometry};
use crate::protocol::{UNBOXED, UNLABELLED};

#[derive(Debug, Clone, Copy)]
pub enum Shape<'a> {
    Runs(&'a Summary, &'a [u8]),
    Polygons(&'a [Vertex]),
    Keypoints(&'a [Point]),
}

impl Shape<'_> {
    /// Hashes are saved, so the way they are made is fixed.
    pub fn hash(self) -> u32 {
        let step = |hash: u64, word: u64| (hash ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29);
        let hash = match self {
            Self::Runs(summary, text) => {
                text.iter().map(|&byte| byte.into()).fold(summary.bounds[0].into(), step)
            }
            Self::Polygons(vertices) => vertices.as_flattened().iter().map(|&own| own as u64).fold(1, step),
            Self::Keypoints(points) => {
                points.as_flattened().iter().map(|own| (own + 0.0).to_bits()).fold(2, step)
            }
        };
        (step(hash, 0) >> 32) as u32
    }

    /// Left, top, width and height.
    pub fn bounds(self) -> [f64; 4] {
        match self {
            Self::Runs(summary, _) => summary.bounds.map(f64::from),
            Self::Polygons(vertices) => polygon::bounds(vertices).map(f64::from),
            Self::Keypoints(points) => keypoints::extent(points),
        }
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) enum Kind {
    Runs(Summary),
    #[default]
    Polygons,
    Keypoints,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Columns {
    pub(crate) text: Vec<u8>,
    pub(crate) vertices: Vec<Vertex>,
    pub(crate) points: Vec<Point>,
}

/// A block's shapes, one for each row.
#[derive(Debug, Clone, Default)]
pub struct Shapes {
    /// Each range is in the column of its kind.
    pub(crate) items: Vec<(Kind, Range<usize>)>,
    pub(crate) columns: Columns,
}

impl Shapes {
    #[inline]
    pub fn get(&self, row: usize) -> Shape<'_> {
        let ((kind, range), columns) = (&self.items[row], &self.columns);
        match kind {
            Kind::Runs(summary) => Shape::Runs(summary, &columns.text[range.clone()]),
            Kind::Polygons => Shape::Polygons(&columns.vertices[range.clone()]),
            Kind::Keypoints => Shape::Keypoints(&columns.points[range.clone()]),
        }
    }

    pub fn push(&mut self, buffer: &ShapeBuffer) {
        fn append<T: Copy>(column: &mut Vec<T>, values: &[T]) -> Range<usize> {
            column.extend_from_slice(values);
            column.len() - values.len()..column.len()
        }
        let range = match buffer.shape() {
            Shape::Runs(_, text) => append(&mut self.columns.text, text),
            Shape::Polygons(vertices) => append(&mut self.columns.vertices, vertices),
            Shape::Keypoints(points) => append(&mut self.columns.points, points),
        };
        self.items.push((buffer.kind, range));
    }
}

/// The shape of the record being read. It is checked here, and joins the columns only with a good row.
#[derive(Debug, Default)]
pub struct ShapeBuffer {
    kind: Kind,
    columns: Columns,
}

impl ShapeBuffer {
    fn shape(&self) -> Shape<'_> {
        match &self.kind {
            Kind::Runs(summary) => Shape::Runs(summary, &self.columns.text),
            Kind::Polygons => Shape::Polygons(&self.columns.vertices),
            Kind::Keypoints => Shape::Keypoints(&self.columns.points),
        }
    }

    /// Emptied, for a mask's run-length text. [`Self::sized`] must follow.
    pub fn text(&mut self) -> &mut Vec<u8> {
        self.columns.text.clear();
        &mut self.columns.text
    }

    /// A mask's plain runs. [`Self::sized`] must follow.
    pub fn runs(&mut self, values: &[f64]) -> Fault<()> {
        values.iter().try_for_each(|&value| rle::run(value).map(drop))?;
        rle::write(values.iter().map(|&value| value as u32), self.text());
        Ok(())
    }

    pub fn sized(&mut self, size: Size) -> Fault<()> {
        self.kind = Kind::Runs(rle::summarize(&self.columns.text, size)?);
        Ok(())
    }

    /// Emptied, for [`polygon::push`].
    pub fn polygons(&mut self) -> &mut Vec<Vertex> {
        self.kind = Kind::Polygons;
        self.columns.vertices.clear();
        &mut self.columns.vertices
    }

    pub fn keypoints(&mut self, values: &[f64], side: Side) -> Fault<()> {
        self.kind = Kind::Keypoints;
        keypoints::read(values, side == Side::Truth, &mut self.columns.points)
    }

    /// Makes a prediction's box its mask, as pycocotools does when it has none.
    pub fn of_box(&mut self, row: &Row, checks: Checks) -> Fault<()> {
        polygon::push(&polygon::of_box(checks.box_format.xywh(row.coordinates)), self.polygons())
    }

    /// Gives the row what follows from its shape. `labelled` is what the input says of a truth's keypoints.
    pub fn complete(&self, row: &mut Row, labelled: Option<bool>, checks: Checks) -> Fault<()> {
        let (shape, truth) = (self.shape(), checks.side == Side::Truth);
        match shape {
            Shape::Runs(..) => {}
            Shape::Polygons([]) if truth => {
                return Err("the segmentation is empty; give every object a mask, or score boxes".into());
            }
            Shape::Polygons(vertices) => polygon::check(vertices)?,
            Shape::Keypoints(_) if truth && row.value.is_nan() && row.flags & UNBOXED != 0 => {
                return Err("there is no area and no box, and OKS needs the object's scale; give one".into());
            }
            Shape::Keypoints(points) if truth => {
                let labelled = labelled.unwrap_or_else(|| points.iter().any(keypoints::labelled));
                row.flags |= if labelled { 0 } else { UNLABELLED };
            }
            Shape::Keypoints([]) => return Err("the keypoints are empty; give every point".into()),
            Shape::Keypoints(_) => {}
        }
        if row.flags & UNBOXED != 0 {
            let bounds @ [x, y, width, height] = shape.bounds();
            row.coordinates = match checks.box_format {
                BoxFormat::Xywh => bounds,
                BoxFormat::Xyxy => BoxFormat::Xywh.corners(bounds),
                BoxFormat::Cxcywh => [x + width / 2.0, y + height / 2.0, width, height],
            };
        }
        Ok(())
    }
}

impl Geometry {
    /// What COCO calls the shape.
    pub fn key(self) -> &'static str {
        match self {
            Self::Box => "bbox",
            Self::Mask => "segmentation",
            Self::Keypoints => "keypoints",
        }
    }
}
