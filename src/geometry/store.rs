//! Shapes in columns, beside a dataset's rows.

use std::borrow::Cow;
use std::ops::Range;

use super::keypoints::{Decimal, Keypoints};
use super::mask::polygon::Vertex;
use super::mask::rle::Measures;
use super::mask::{self, Mask, Outline};
use super::rotated::{self, Rotated};
use super::{Fault, Geometry, Point, RawShape, Shape, keypoints};

/// How a shape is stored, and so which of the [`ShapeColumns`] holds it.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) enum ShapeKind {
    Runs(Measures),
    #[default]
    Polygons,
    Outline,
    Keypoints,
    /// A prediction's keypoints, among the vertices.
    DecimalKeypoints,
    /// With the area that the input's sides give, or NaN.
    Rotated(f64),
}

impl ShapeKind {
    #[inline]
    fn is_keypoints(&self) -> bool {
        matches!(self, Self::Keypoints | Self::DecimalKeypoints)
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct ShapeColumns {
    pub(crate) text: Vec<u8>,
    pub(crate) vertices: Vec<Vertex>,
    pub(crate) points: Vec<Point>,
}

impl ShapeColumns {
    // Out of line, a shape is returned in pieces that the processor is slow to load again as one.
    #[inline(always)]
    fn shape<'a>(&'a self, kind: &'a ShapeKind, range: Range<usize>) -> Shape<'a> {
        match kind {
            ShapeKind::Runs(measures) => Shape::Mask(Mask::Runs(measures, &self.text[range])),
            ShapeKind::Polygons => Shape::Mask(Mask::Polygons(&self.vertices[range])),
            ShapeKind::Outline => Shape::Mask(Mask::Outline(Outline::stored(&self.points[range]))),
            ShapeKind::Keypoints => Shape::Keypoints(Keypoints::Floats(&self.points[range])),
            ShapeKind::DecimalKeypoints => Shape::Keypoints(Keypoints::Decimals(&self.vertices[range])),
            ShapeKind::Rotated(area) => Shape::Rotated(Rotated::stored(&self.points[range], *area)),
        }
    }

    /// The length of the column that holds a kind.
    #[inline]
    fn end(&self, kind: &ShapeKind) -> usize {
        match kind {
            ShapeKind::Runs(_) => self.text.len(),
            ShapeKind::Polygons | ShapeKind::DecimalKeypoints => self.vertices.len(),
            ShapeKind::Outline | ShapeKind::Keypoints | ShapeKind::Rotated(_) => self.points.len(),
        }
    }
}

/// The shape of the record being read. It joins the [`Shapes`] only if the whole record is good.
#[derive(Debug, Default)]
pub struct ShapeBuffer {
    kind: ShapeKind,
    columns: ShapeColumns,
    /// Whether the shape came as rows of an x and a y alone.
    in_pairs: bool,
}

impl ShapeBuffer {
    #[inline]
    pub fn set(&mut self, geometry: Geometry, raw: RawShape, truth: bool) -> Fault<()> {
        let ShapeColumns { text, vertices, points } = &mut self.columns;
        text.clear();
        vertices.clear();
        points.clear();
        self.in_pairs = matches!(raw, RawShape::Points { width: 2, .. });
        self.kind = match geometry {
            Geometry::Box => return Err("there is a shape, and the geometry is box; leave it out".into()),
            Geometry::Mask => mask::parse(raw, &mut self.columns)?,
            Geometry::Keypoints => keypoints::parse(raw, truth, points).map(|()| ShapeKind::Keypoints)?,
            Geometry::Rotated => ShapeKind::Rotated(rotated::parse(raw, points)?),
        };
        Ok(())
    }

    /// Takes the keypoints of a prediction that the caller appends here, from rows of three numbers.
    #[inline]
    pub fn decimal_keypoints(&mut self) -> &mut Vec<[Decimal; 2]> {
        (self.kind, self.in_pairs) = (ShapeKind::DecimalKeypoints, false);
        self.columns.vertices.clear();
        &mut self.columns.vertices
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
    /// Whether any keypoints came with a third number, and whether any came without.
    pub(crate) point_widths: [bool; 2],
}

impl Shapes {
    #[inline(always)]
    pub fn get(&self, row: usize) -> Shape<'_> {
        let (kind, range) = &self.items[row];
        self.columns.shape(kind, range.clone())
    }

    /// How many keypoints the first object that has any has.
    pub fn keypoint_count(&self) -> Option<usize> {
        let keypoints = self.items.iter().take_while(|(kind, _)| kind.is_keypoints());
        keypoints.map(|(_, range)| range.len()).find(|&count| count > 0)
    }

    /// The same shapes with all keypoints as floats, which is how they are saved.
    pub(crate) fn without_decimals(&self) -> Cow<'_, Self> {
        if !self.items.iter().any(|(kind, _)| matches!(kind, ShapeKind::DecimalKeypoints)) {
            return Cow::Borrowed(self);
        }
        // A block has one geometry.
        let mut shapes = Self { point_widths: self.point_widths, ..Self::default() };
        for row in 0..self.items.len() {
            let start = shapes.columns.points.len();
            if let Shape::Keypoints(points) = self.get(row) {
                shapes.columns.points.extend_from_slice(&points.floats());
            }
            shapes.items.push((ShapeKind::Keypoints, start..shapes.columns.points.len()));
        }
        Cow::Owned(shapes)
    }

    /// Makes room for `times` as much again as there is, if the system has it.
    pub fn reserve_times(&mut self, times: usize) {
        let ShapeColumns { text, vertices, points } = &mut self.columns;
        _ = self.items.try_reserve(self.items.len().saturating_mul(times));
        _ = text.try_reserve(text.len().saturating_mul(times));
        _ = vertices.try_reserve(vertices.len().saturating_mul(times));
        _ = points.try_reserve(points.len().saturating_mul(times));
    }

    pub fn push(&mut self, ShapeBuffer { kind, columns, in_pairs }: &ShapeBuffer) {
        if kind.is_keypoints() && columns.end(kind) > 0 {
            self.point_widths[usize::from(*in_pairs)] = true;
        }
        let start = self.columns.end(kind);
        match kind {
            ShapeKind::Runs(_) => self.columns.text.extend_from_slice(&columns.text),
            ShapeKind::Polygons | ShapeKind::DecimalKeypoints => {
                self.columns.vertices.extend_from_slice(&columns.vertices)
            }
            ShapeKind::Outline | ShapeKind::Keypoints | ShapeKind::Rotated(_) => {
                self.columns.points.extend_from_slice(&columns.points)
            }
        }
        self.items.push((*kind, start..self.columns.end(kind)));
    }
}
