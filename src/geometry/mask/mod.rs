//! Masks, which stay as compact as they came: text is not decoded and polygons are not drawn until a pair
//! needs it.

pub mod boundary;
mod canvas;
mod checksum;
pub mod dense;
mod outline;
pub mod polygon;
pub mod rle;
pub mod spans;
mod vectors;

pub(super) use canvas::Canvas;
pub use outline::Outline;
use polygon::Vertex;
use rle::Measures;
use spans::Size;

use super::{Fault, RawShape, ShapeColumns, ShapeKind, Traits, hash_points, mix};

pub(super) const TRAITS: Traits = Traits {
    key: "segmentation",
    count_key: None,
    expected: "polygons or an RLE",
    point_numbers: None,
    takes_runs: true,
    is_region: true,
    scaled_measure: None,
};

#[derive(Debug, Clone, Copy)]
pub enum Mask<'a> {
    Runs(&'a Measures, &'a [u8]),
    Polygons(&'a [Vertex]),
    Outline(Outline<'a>),
}

/// Appends the mask to `columns`, which are empty.
pub(super) fn parse(raw: RawShape, columns: &mut ShapeColumns) -> Fault<ShapeKind> {
    let ShapeColumns { text, vertices, points } = columns;
    let [height, width] = match raw {
        RawShape::Text { size, text: given } => {
            text.extend_from_slice(given);
            size
        }
        RawShape::Outline(numbers) => return outline::push(numbers, points).map(|()| ShapeKind::Outline),
        RawShape::Turned(..) => return Err("a rotated box is no mask; check the geometry".into()),
        RawShape::Runs { size, runs } => rle::write_list(runs, text).map(|()| size)?,
        RawShape::Numbers(numbers) => return polygon::push(numbers, vertices).map(|()| ShapeKind::Polygons),
        // Three or more lists of two numbers are the points of one polygon, and are refused below.
        RawShape::Lists(lists) if lists.ends.len() < 3 || lists.iter().any(|list| list.len() != 2) => {
            return lists
                .iter()
                .try_for_each(|list| polygon::push(list, vertices))
                .map(|()| ShapeKind::Polygons);
        }
        RawShape::Lists(_) | RawShape::Points { .. } => {
            return Err(
                "each polygon is a single point; give a polygon as one list: [[x, y, x, y, ...]]".into()
            );
        }
    };
    rle::measure(text, Size::new(height, width)?).map(ShapeKind::Runs)
}

impl Mask<'_> {
    pub(super) fn check(self, truth: bool) -> Fault<()> {
        match self {
            Self::Runs(..) | Self::Outline(_) => Ok(()),
            Self::Polygons([]) if truth => {
                Err("the segmentation is empty; give every object a mask, or score boxes".into())
            }
            Self::Polygons(vertices) => polygon::check(vertices),
        }
    }

    pub(super) fn bounds(self) -> [f64; 4] {
        match self {
            Self::Runs(measures, _) => measures.bounds.map(f64::from),
            Self::Polygons(vertices) => polygon::bounds(vertices).map(f64::from),
            Self::Outline(outline) => outline.extent(),
        }
    }

    pub(super) fn hash(self) -> u64 {
        match self {
            Self::Runs(measures, text) => {
                text.iter().map(|&byte| byte.into()).fold(measures.bounds[0].into(), mix)
            }
            Self::Polygons(vertices) => vertices.as_flattened().iter().map(|&fine| fine as u64).fold(1, mix),
            Self::Outline(outline) => hash_points(outline.points, 4),
        }
    }

    /// The size, area and bounds of runs. Those of polygons are unknown until they are drawn.
    #[inline]
    pub(super) fn measures(self) -> Option<Measures> {
        match self {
            Self::Runs(measures, _) => Some(*measures),
            Self::Polygons(_) | Self::Outline(_) => None,
        }
    }
}
