//! Masks, which stay as compact as they came: text is not decoded and polygons are not drawn until a pair
//! needs it.

pub mod dense;
pub mod polygon;
pub mod rle;
pub mod spans;

use std::ops::Range;

use polygon::Vertex;
use rle::Measures;
use spans::{Size, Span};

use super::{Fault, Operand, Owner, Point, RawShape, ShapeColumns, ShapeKind, Traits};
use super::{extent, hash_points, mix, scaled};
use crate::base::error::{Result, Warning};
use crate::refuse;

pub(super) const TRAITS: Traits = Traits {
    key: "segmentation",
    count_key: None,
    expected: "polygons or an RLE",
    point_numbers: None,
    takes_runs: true,
    is_region: true,
    scaled_measure: None,
};

/// Drawn masks are kept for the image's other pairs until they hold this many spans.
const MAX_KEPT_SPANS: usize = 1 << 22;

#[derive(Debug, Clone, Copy)]
pub enum Mask<'a> {
    Runs(&'a Measures, &'a [u8]),
    Polygons(&'a [Vertex]),
    /// One polygon in its input's units, which waits for the size of its image.
    Outline(&'a [Point]),
}

/// Appends the mask to `columns`, which are empty.
pub(super) fn parse(raw: RawShape, columns: &mut ShapeColumns) -> Fault<ShapeKind> {
    let ShapeColumns { text, vertices, points } = columns;
    let [height, width] = match raw {
        RawShape::Text { size, text: given } => {
            text.extend_from_slice(given);
            size
        }
        RawShape::Outline(numbers) => {
            points.extend_from_slice(polygon::points(numbers)?);
            return Ok(ShapeKind::Outline);
        }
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
            Self::Outline(points) => extent(points.iter().copied()),
        }
    }

    pub(super) fn hash(self) -> u64 {
        match self {
            Self::Runs(measures, text) => {
                text.iter().map(|&byte| byte.into()).fold(measures.bounds[0].into(), mix)
            }
            Self::Polygons(vertices) => vertices.as_flattened().iter().map(|&fine| fine as u64).fold(1, mix),
            Self::Outline(points) => hash_points(points, 4),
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

/// Draws and compares the masks of one image.
#[derive(Debug, Default)]
pub(super) struct Canvas {
    /// What polygons are drawn on, or why they cannot be. None if the image's size is unknown.
    size: Option<Fault<Size>>,
    /// The size of the first true mask that was checked.
    true_size: Option<Size>,
    /// By shape number: a mask's area and its place in `spans`, once it is drawn.
    drawn: Vec<Option<(u32, Range<usize>)>>,
    spans: Vec<Span>,
    fresh: Vec<Span>,
    changes: Vec<u32>,
    vertices: Vec<Vertex>,
}

impl Canvas {
    /// Polygons are drawn at the image's stated width and height, or else at the size of its first runs.
    pub(super) fn reset<'a>(&mut self, stated: Option<[f64; 2]>, mut masks: impl Iterator<Item = Mask<'a>>) {
        let stated = stated.map(|[width, height]| Size::new(height, width));
        self.size = stated.or_else(|| masks.find_map(Mask::measures).map(|measures| Ok(measures.size)));
        self.true_size = None;
        self.spans.clear();
        self.drawn.clear();
    }

    #[inline]
    fn size(&self) -> Option<Size> {
        self.size.as_ref()?.as_ref().ok().copied()
    }

    /// Refuses polygons that cannot be drawn, and counts in `warning` each mask of the wrong size.
    pub(super) fn check(&mut self, mask: Mask, owner: Owner, warning: &mut Option<Warning>) -> Result<()> {
        let Owner { source, image, truth } = owner;
        let Some(size) = mask.measures().map(|measures| measures.size).or(self.size()) else {
            let unknown = "its size is unknown; give its width and height in \"images\"";
            let fault = self.size.clone().and_then(Fault::err).unwrap_or(unknown.into());
            let image = image.quoted();
            refuse!(Record at source, "{source}: the polygons of image {image} cannot be drawn: {fault}")
        };
        self.true_size = self.true_size.or(truth.then_some(size));
        if let Some(expected) = self.true_size.filter(|expected| *expected != size) {
            let first = || {
                let message = format!(
                    "mask(s) differ in size from the truth of their image, and so cannot match it (first, \
                     {size} against {expected} in image {}); resize each mask to its image's [height, width]",
                    image.quoted()
                );
                Warning::new("mask-size", 0, message)
            };
            warning.get_or_insert_with(first).count += 1;
        }
        Ok(())
    }

    pub(super) fn bounds(&mut self, mask: Mask, scale: [f64; 2]) -> [f64; 4] {
        match mask {
            Mask::Outline(points) => Mask::Polygons(placed(points, scale, &mut self.vertices)).bounds(),
            Mask::Runs(..) | Mask::Polygons(_) => mask.bounds(),
        }
    }

    /// Polygons have no area on an image of unknown size.
    pub(super) fn area(&mut self, number: usize, mask: Mask, scale: [f64; 2]) -> Option<u32> {
        if let Some(measures) = mask.measures() {
            return Some(measures.area);
        }
        self.size()?;
        self.make_room();
        Some(self.draw(number, mask, scale).0)
    }

    /// Masks of different sizes have -1, as in pycocotools. An IoU below `least` may be given as 0.
    #[inline]
    pub(super) fn iou(&mut self, masks: [Mask; 2], objects: [&Operand; 2], crowd: bool, least: f64) -> f64 {
        let [truth, prediction] = objects;
        let [(true_size, true_area), (predicted_size, predicted_area)] = masks.map(|mask| match mask {
            Mask::Runs(measures, _) => (Some(measures.size), Some(measures.area)),
            Mask::Polygons(_) | Mask::Outline(_) => (self.size(), None),
        });
        if true_size != predicted_size {
            return -1.0;
        }
        // The best IoU that the boxes and the known areas allow spares most masks their drawing.
        let (a, b) = (truth.rect.corners, prediction.rect.corners);
        let length = |axis: usize| (a[axis + 2].min(b[axis + 2]) - a[axis].max(b[axis])).max(0.0);
        let shared = (length(0) * length(1)) as u32;
        let hopeless = |true_area: Option<u32>| {
            let overlap = [true_area, predicted_area].into_iter().flatten().fold(shared, u32::min);
            let best =
                spans::iou(overlap, true_area.unwrap_or(overlap), predicted_area.unwrap_or(overlap), crowd);
            best < 0.999 * least
        };
        if hopeless(true_area) {
            return 0.0;
        }
        self.make_room();
        let (true_area, true_spans) = self.draw(truth.number, masks[0], truth.scale);
        if hopeless(Some(true_area)) {
            return 0.0;
        }
        let (predicted_area, predicted_spans) = self.draw(prediction.number, masks[1], prediction.scale);
        let overlap = spans::overlap(&self.spans[true_spans], &self.spans[predicted_spans]);
        spans::iou(overlap, true_area, predicted_area, crowd)
    }

    fn draw(&mut self, number: usize, mask: Mask, scale: [f64; 2]) -> (u32, Range<usize>) {
        let size = self.size();
        let Self { drawn, spans, fresh, changes, vertices, .. } = self;
        if drawn.len() <= number {
            drawn.resize(number + 1, None);
        }
        let draw = || {
            match (mask, size) {
                // The text was checked when it was read.
                (Mask::Runs(measures, text), _) => _ = rle::decode(text, measures.size, fresh),
                (Mask::Polygons(vertices), Some(size)) => polygon::draw(vertices, size, changes, fresh),
                (Mask::Outline(points), Some(size)) => {
                    polygon::draw(placed(points, scale, vertices), size, changes, fresh)
                }
                (Mask::Polygons(_) | Mask::Outline(_), None) => fresh.clear(),
            }
            spans.extend_from_slice(fresh);
            (spans::area(fresh), spans.len() - fresh.len()..spans.len())
        };
        drawn[number].get_or_insert_with(draw).clone()
    }

    fn make_room(&mut self) {
        if self.spans.len() > MAX_KEPT_SPANS {
            self.spans.clear();
            self.drawn.clear();
        }
    }
}

/// An outline's vertices in pixels. One past the limit of a polygon has none.
fn placed<'a>(points: &[Point], scale: [f64; 2], vertices: &'a mut Vec<Vertex>) -> &'a [Vertex] {
    let pixels: Vec<_> = points.iter().map(|&point| scaled(point, scale)).collect();
    vertices.clear();
    _ = polygon::push(pixels.as_flattened(), vertices);
    vertices
}
