//! A scene's masks or keypoints, and the similarity of any two.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use super::{Join, Object, PairedImage, Scene};
use crate::base::error::{Result, Warning, option, setting};
use crate::base::id::Id;
use crate::dataset::{Dataset, Place, Shape, Side};
use crate::geometry::keypoints::{self, Oks, Target};
use crate::geometry::mask::{self, Fault, Size, Span};
use crate::geometry::{Arithmetic, BoxFormat, Geometry, polygon, rle};
use crate::protocol::UNBOXED;
use crate::refuse;

/// Three bytes number an image's shapes, which keeps an [`Object`] in one cache line.
pub type ShapeNumber = [u8; 3];
const MAX_SHAPES: usize = 1 << 24;
/// Drawn masks are kept for the image's other pairs until they hold this many spans.
const MAX_KEPT_SPANS: usize = 1 << 22;

#[derive(Debug, Default)]
pub struct SceneShapes {
    /// Truth and predictions. None when boxes are compared.
    sides: Option<[Arc<Dataset>; 2]>,
    /// What polygons are drawn on.
    size: Option<Size>,
    /// Each shape's side and place, by its number.
    places: Vec<(usize, Place)>,
    work: RefCell<Work>,
}

#[derive(Debug, Default)]
struct Work {
    /// By shape number: a mask's area and its place in `spans`, once it is drawn.
    drawn: Vec<Option<(u32, Range<usize>)>>,
    spans: Vec<Span>,
    fresh: Vec<Span>,
    changes: Vec<u32>,
    oks: Oks,
}

fn number(object: &Object) -> usize {
    let [a, b, c] = object.shape;
    u32::from_le_bytes([a, b, c, 0]) as usize
}

impl Work {
    fn draw(&mut self, number: usize, shape: Shape, size: Option<Size>) -> (u32, Range<usize>) {
        let Self { drawn, spans, fresh, changes, .. } = self;
        let draw = || {
            match (shape, size) {
                // The text was checked when it was read.
                (Shape::Runs(summary, text), _) => _ = rle::decode(text, summary.size, fresh),
                (Shape::Polygons(vertices), Some(size)) => polygon::draw(vertices, size, changes, fresh),
                _ => fresh.clear(),
            }
            spans.extend_from_slice(fresh);
            (mask::area(fresh), spans.len() - fresh.len()..spans.len())
        };
        drawn[number].get_or_insert_with(draw).clone()
    }

    fn make_room(&mut self) {
        if self.spans.len() > MAX_KEPT_SPANS {
            self.spans.clear();
            self.drawn.fill(None);
        }
    }
}

impl SceneShapes {
    #[inline]
    pub fn are_compared(&self) -> bool {
        self.sides.is_some()
    }

    /// The IoU of their boxes that two shapes are sure to have if their similarity reaches `least`.
    pub fn least_box_iou(&self, least: f64) -> f64 {
        match &self.sides {
            None => least,
            Some([truth, _]) if truth.geometry == Geometry::Mask => least.min(f64::MIN_POSITIVE),
            Some(_) => 0.0,
        }
    }

    /// Mask IoU or OKS. A similarity below `least` may be given as 0.
    pub fn similarity(&self, truth: &Object, prediction: &Object, crowd: bool, least: f64) -> f64 {
        let Some(sides) = &self.sides else { return 0.0 };
        let numbers = [truth, prediction].map(number);
        let [(row, ours), (_, theirs)] =
            numbers.map(|own| self.places[own]).map(|(side, at)| sides[side].at(at));
        let mut work = self.work.borrow_mut();
        if let (Shape::Keypoints(points), Shape::Keypoints(predicted)) = (ours, theirs) {
            let target =
                Target { points, bounds: sides[0].box_format.xywh(row.coordinates), area: truth.area };
            return work.oks.similarity(target, predicted, least);
        }

        let [(our_size, our_area), (their_size, their_area)] = [ours, theirs].map(|shape| match shape {
            Shape::Runs(summary, _) => (Some(summary.size), Some(summary.area)),
            _ => (self.size, None),
        });
        if our_size != their_size {
            return -1.0;
        }
        // The best IoU that the boxes and the known areas allow spares most masks their drawing.
        let (a, b) = (truth.rect.corners, prediction.rect.corners);
        let length = |axis: usize| (a[axis + 2].min(b[axis + 2]) - a[axis].max(b[axis])).max(0.0);
        let shared = (length(0) * length(1)) as u32;
        let hopeless = |truth: Option<u32>| {
            let overlap = [truth, their_area].into_iter().flatten().fold(shared, u32::min);
            mask::iou(overlap, truth.unwrap_or(overlap), their_area.unwrap_or(overlap), crowd) < 0.999 * least
        };
        if hopeless(our_area) {
            return 0.0;
        }
        work.make_room();
        let (our_area, our_spans) = work.draw(numbers[0], ours, self.size);
        if hopeless(Some(our_area)) {
            return 0.0;
        }
        let (their_area, their_spans) = work.draw(numbers[1], theirs, self.size);
        mask::iou(
            mask::overlap(&work.spans[our_spans], &work.spans[their_spans]),
            our_area,
            their_area,
            crowd,
        )
    }
}

impl Join {
    /// An image's shapes in input order, truths first, each with its side.
    fn shapes_in(&self, image: &PairedImage) -> impl Iterator<Item = (usize, Shape<'_>)> {
        let sides = [(&self.truth, image.truth), (&self.predictions, image.predictions)];
        (0..).zip(sides).flat_map(|(side, (dataset, own))| {
            own.into_iter().flat_map(|own| dataset.places(own)).map(move |place| (side, dataset.at(place).1))
        })
    }

    /// What an image's polygons are drawn on: its stated size, or else that of another of its masks.
    fn canvas(&self, image: &PairedImage) -> Fault<Size> {
        let stated = image.size.map(|[width, height]| Size::new(height, width));
        let of_runs =
            |(_, shape)| if let Shape::Runs(summary, _) = shape { Some(Ok(summary.size)) } else { None };
        (stated.or_else(|| self.shapes_in(image).find_map(of_runs)))
            .unwrap_or_else(|| Err("its size is unknown; give its width and height in \"images\"".into()))
    }

    /// Refuses objects that have no box. As in pycocotools, a result's runs or points give it one.
    pub(super) fn check_boxes(&self) -> Result<()> {
        for side in [&self.truth, &self.predictions].into_iter().filter(|side| side.geometry != Geometry::Box)
        {
            let lacks_box = |place| {
                let (row, shape) = side.at(place);
                row.flags & UNBOXED != 0 && (side.side == Side::Truth || matches!(shape, Shape::Polygons(_)))
            };
            if let Some((_, image)) =
                (0..).zip(side.images.iter()).find(|own| side.places(own.0).any(lacks_box))
            {
                refuse!(
                    Geometry at side.source, "{}: in image {}, a bbox is missing; give four numbers, or use {}",
                    side.source,
                    image.id.quoted(),
                    setting("geometry", side.geometry.name())
                );
            }
        }
        Ok(())
    }

    /// Refuses shapes that cannot be compared, and warns of masks that differ in size.
    pub(super) fn check_shapes(&self, ids: &[Id], warnings: &mut Vec<Warning>) -> Result<()> {
        let (sides, geometry) = ([&self.truth, &self.predictions], self.view.geometry);
        for side in sides.into_iter().filter(|side| side.boxes() > 0) {
            let (source, name) = (&side.source, geometry.name());
            if side.geometry != geometry {
                refuse!(Geometry at source, "{source} holds only boxes, and the geometry is {name}; give COCO JSON or arrays");
            } else if side.normalized {
                refuse!(Geometry at source, "{source} is normalised, and the geometry {name} needs pixels; convert it");
            }
        }
        let (mut misfits, mut first_misfit) = (0, None);
        for (number, (image, id)) in self.images.iter().zip(ids).enumerate() {
            if self.boxes_in(number) > MAX_SHAPES {
                refuse!(
                    Limit,
                    "image {} has more than {MAX_SHAPES} objects, which is the limit",
                    id.quoted()
                );
            }
            let (canvas, mut true_size) = (self.canvas(image), None);
            for (side, shape) in self.shapes_in(image) {
                let (source, sigmas) = (&sides[side].source, self.view.sigmas.len());
                let size = match (shape, &canvas) {
                    (Shape::Keypoints(points), _) if points.is_empty() || points.len() == sigmas => continue,
                    (Shape::Keypoints(points), _) => refuse!(
                        Sigmas at source, "{source}: an object of image {} has {} keypoints, but the protocol has {sigmas} sigmas; \
                         give one for each point with {option}",
                        id.quoted(),
                        points.len(), option = option("sigmas")),
                    (Shape::Runs(summary, _), _) => summary.size,
                    (Shape::Polygons(_), Ok(size)) => *size,
                    (Shape::Polygons(_), Err(fault)) => {
                        refuse!(Record at source, "{source}: the polygons of image {} cannot be drawn: {fault}", id.quoted())
                    }
                };
                true_size = true_size.or((side == 0).then_some(size));
                if let Some(expected) = true_size.filter(|expected| *expected != size) {
                    misfits += 1;
                    first_misfit.get_or_insert((id, size, expected));
                }
            }
        }
        if let Some((id, size, expected)) = first_misfit {
            let message = format!(
                "mask(s) differ in size from the truth of their image, and so cannot match it (first, {size} \
                 against {expected} in image {}); resize each mask to its image's [height, width]",
                id.quoted()
            );
            warnings.push(Warning::new("mask-size", misfits, message));
        }
        Ok(())
    }

    /// Ties the objects of a scene, still in input order, to their shapes, and gives them their areas.
    pub(super) fn load_shapes(&self, image: &PairedImage, arithmetic: Arithmetic, scene: &mut Scene) {
        let Scene { truths, predictions, shapes, .. } = scene;
        let geometry = self.view.geometry;
        let sides = [&self.truth, &self.predictions];
        shapes.sides = (geometry != Geometry::Box).then(|| sides.map(Arc::clone));
        shapes.size = if geometry == Geometry::Mask { self.canvas(image).ok() } else { None };
        shapes.places.clear();
        let work = shapes.work.get_mut();
        work.oks.reset(&self.view.sigmas);
        work.spans.clear();
        work.drawn.clear();
        work.drawn.resize(truths.len() + predictions.len(), None);

        let objects = [(truths, image.truth), (predictions, image.predictions)];
        for (side, (objects, own)) in objects.into_iter().enumerate() {
            let Some(own) = own.filter(|_| sides[side].geometry != Geometry::Box) else { continue };
            for (object, place) in objects.iter_mut().zip(sides[side].places(own)) {
                let ((row, shape), number) = (sides[side].at(place), shapes.places.len());
                let [a, b, c, ..] = (number as u32).to_le_bytes();
                object.shape = [a, b, c];
                shapes.places.push((side, place));
                if geometry == Geometry::Mask {
                    object.rect = arithmetic.rect(BoxFormat::Xywh, shape.bounds());
                }
                let measured = match side {
                    0 => geometry == Geometry::Mask && row.value.is_nan(),
                    // As in pycocotools, if the first result has no box, then no result's box gives its area.
                    _ => self.predictions.first_unboxed || row.flags & UNBOXED != 0,
                };
                object.area = match shape {
                    Shape::Runs(summary, _) if measured => summary.area.into(),
                    Shape::Polygons(_) if measured && geometry == Geometry::Mask => {
                        work.make_room();
                        work.draw(number, shape, shapes.size).0.into()
                    }
                    Shape::Keypoints(points) if measured => keypoints::extent(points)[2..].iter().product(),
                    _ => object.area,
                };
            }
        }
    }
}
