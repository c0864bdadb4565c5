//! Ties a scene's objects to their shapes, and refuses input that lacks what the geometry compares.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use super::{ASSUMED_SIZE, Dialect, Join, Object, PairedImage, Scene};
use crate::base::error::{Result, Warning, setting};
use crate::base::id::Id;
use crate::base::parallel::Workers;
use crate::dataset::{Dataset, Place, Side};
use crate::geometry::{Arithmetic, BoxFormat, Comparer, Operand, Owner, Placed, Setting, Shapes};
use crate::protocol::{UNBOXED, View};
use crate::refuse;

/// Three bytes number an image's shapes, which keeps an [`Object`] in one cache line.
pub type ShapeNumber = [u8; 3];
const MAX_SHAPES: usize = 1 << 24;
const SHAPES_PER_TASK: usize = 1 << 13;

#[derive(Debug, Default)]
pub struct SceneShapes {
    /// The image's width and height.
    size: [f64; 2],
    /// The truth and the predictions, unless boxes are compared.
    sides: Option<[Arc<Dataset>; 2]>,
    /// Each shape's place in its side, by its number.
    places: Vec<Place>,
    comparer: RefCell<Comparer>,
    dialect: Dialect,
}

impl SceneShapes {
    #[inline]
    pub fn are_compared(&self) -> bool {
        self.sides.is_some()
    }

    /// As [`Comparer::margin`].
    pub fn margin(&self, least: f64) -> Option<f64> {
        self.comparer.borrow().margin(least)
    }

    /// A prediction's similarity to a truth, given whether that is a crowd. One below `least` may be given
    /// as 0. None if boxes are compared.
    #[inline]
    pub fn similarity_to<'a>(
        &'a self,
        prediction: &'a Object,
        least: f64,
    ) -> Option<impl FnMut(&Object, bool) -> f64> {
        let [truths, predictions] = self.sides.as_ref()?;
        let (prediction, mut comparer) = (self.operand(predictions, prediction), self.comparer.borrow_mut());
        Some(move |truth: &Object, crowd| {
            let truth = self.operand(truths, truth);
            let truth = Operand { area: self.dialect.scale(truth.xywh, truth.area), ..truth };
            let true_shape = |number: usize| truths.at(self.places[number]).1;
            comparer.similarity([&truth, &prediction], crowd, least, true_shape)
        })
    }

    /// Visits each keypoint that the truth labels, with its position, its distance in pixels and its term of
    /// the OKS.
    pub fn each_point(&self, truth: &Object, prediction: &Object, visit: impl FnMut(usize, f64, f64)) {
        let Some([truths, predictions]) = &self.sides else { return };
        let (truth, prediction) = (self.operand(truths, truth), self.operand(predictions, prediction));
        self.comparer.borrow_mut().each_point(&truth, &prediction, visit);
    }

    /// Gives a pixel that is in several of these truths to the smallest alone.
    pub(super) fn make_exclusive(&mut self, truths: &[Object]) {
        self.comparer
            .get_mut()
            .make_exclusive(truths.iter().map(|truth| (truth.shape_number(), &truth.rect)));
    }

    /// An object's shape, unless boxes are compared.
    pub fn placed(&self, object: &Object, truth: bool) -> Option<Placed<'_>> {
        let side = &self.sides.as_ref()?[usize::from(!truth)];
        let place = self.places[object.shape_number()];
        Some(Placed { shape: side.at(place).1, scale: side.scale(self.size), truth })
    }

    #[inline(always)]
    fn operand<'a>(&self, side: &'a Dataset, object: &'a Object) -> Operand<'a> {
        let number = object.shape_number();
        let (row, shape) = side.at(self.places[number]);
        let scale = side.scale(self.size);
        let xywh = side.box_format.xywh(std::array::from_fn(|i| row.coordinates[i] * scale[i % 2]));
        let boxed = row.flags & UNBOXED == 0;
        Operand { shape, scale, number, rect: &object.rect, xywh, boxed, area: object.area }
    }
}

impl Object {
    /// Its place among its image's objects in input order, truths first. A box has one only in a selection.
    #[inline]
    pub fn shape_number(&self) -> usize {
        let [a, b, c] = self.shape;
        u32::from_le_bytes([a, b, c, 0]) as usize
    }
}

#[inline(always)]
fn placed<'a>(side: &'a Dataset, place: Place, image: &PairedImage) -> Placed<'a> {
    let scale = side.scale(image.size.unwrap_or(ASSUMED_SIZE));
    Placed { shape: side.at(place).1, scale, truth: side.side == Side::Truth }
}

impl Join {
    /// An image's shapes in input order, truths first, each with its side.
    fn shapes_in(&self, image: &PairedImage) -> impl Iterator<Item = (&Dataset, Placed<'_>)> {
        self.sides(image).flat_map(move |(side, number)| {
            side.places(number).map(move |place| (side, placed(side, place, image)))
        })
    }

    fn reset(&self, comparer: &mut Comparer, image: &PairedImage) {
        let shapes = self.shapes_in(image).map(|(_, shape)| shape);
        let View { geometry, rules, ref sigmas, .. } = self.view;
        let (true_pairs, boundary) = (self.true_pairs, self.dialect().boundary);
        comparer.reset(Setting { geometry, rules, sigmas, true_pairs, boundary }, image.size, shapes);
    }

    /// Takes the sigmas from the truth, unless the protocol has its own.
    pub(super) fn settle_sigmas(&mut self) -> Result<()> {
        let (truth, yolo) = (&self.truth, self.view.rules.yolo_oks);
        let blocks = || truth.rows.blocks.iter().map(|block| &block.shapes);
        let [triples, pairs] = [0, 1].map(|width| blocks().any(|shapes| shapes.point_widths[width]));
        let found = blocks().find_map(Shapes::keypoint_count).map(|count| [count, if pairs { 2 } else { 3 }]);
        let (source, shape) = (&truth.source, truth.keypoints.shape.or(found));
        if yolo && pairs && triples {
            refuse!(
                Sigmas at source,
                "some keypoints of {source} have a visibility and some have none, and this protocol treats \
                 the two differently; give it for every point, or for none"
            );
        }
        self.true_pairs = shape.is_some_and(|[_, numbers]| numbers == 2);
        if self.view.sigmas.is_empty() {
            match truth.keypoints.default_sigmas(shape, yolo) {
                Ok(sigmas) => self.view.sigmas = sigmas,
                Err(fault) => refuse!(Sigmas at source, "{source}: {fault}"),
            }
        }
        Ok(())
    }

    /// Refuses objects that pycocotools would find no box for. Elsewhere a shape's bounds are its box.
    pub(super) fn check_boxes(&self) -> Result<()> {
        let is_checked = |side: &&Arc<Dataset>| self.overrides.is_some() && side.geometry.has_shapes();
        for side in [&self.truth, &self.predictions].into_iter().filter(is_checked) {
            let lacks_box = |place| {
                let (row, shape) = side.at(place);
                row.flags & UNBOXED != 0 && (side.side == Side::Truth || !shape.gives_box())
            };
            if let Some((_, image)) =
                (0..).zip(side.images.iter()).find(|&(image, _)| side.places(image).any(lacks_box))
            {
                refuse!(
                    Geometry at side.source,
                    "{}: in image {}, a bbox is missing; give four numbers, or use {}",
                    side.source,
                    image.id.quoted(),
                    setting("geometry", side.geometry.name())
                );
            }
        }
        Ok(())
    }

    /// Refuses shapes that cannot be compared, and warns of those that can match nothing.
    pub(crate) fn check_shapes(
        &self,
        ids: &[Id],
        warnings: &mut Vec<Warning>,
        workers: Workers,
    ) -> Result<()> {
        let (sides, geometry) = ([&self.truth, &self.predictions], self.view.geometry);
        for side in sides.into_iter().filter(|side| side.boxes() > 0) {
            let (source, name) = (&side.source, geometry.name());
            if side.geometry != geometry {
                let held = side.geometry.name();
                refuse!(
                    Geometry at source,
                    "{source} holds only the geometry {held}, and {name} is being scored; give both sides \
                     the same shapes, or {} to score their upright bounds",
                    setting("geometry", "box")
                );
            }
        }
        let workers = workers.sized(self.truth.boxes() + self.predictions.boxes(), 2 * SHAPES_PER_TASK);
        let found = workers.map(self.ranges(SHAPES_PER_TASK), |images| self.check_images(images, ids))?;
        let added = |first: Warning, later: Warning| Warning { count: first.count + later.count, ..first };
        warnings.extend(found.into_iter().flatten().reduce(added));
        Ok(())
    }

    fn check_images(&self, images: Range<usize>, ids: &[Id]) -> Result<Option<Warning>> {
        let (mut comparer, mut warning) = (Comparer::default(), None);
        for number in images {
            let (image, id) = (&self.images[number], &ids[number]);
            if self.boxes_in(number) > MAX_SHAPES {
                refuse!(
                    Limit,
                    "image {} has more than {MAX_SHAPES} objects, which is the limit",
                    id.quoted()
                );
            }
            self.reset(&mut comparer, image);
            for (side, shape) in self.shapes_in(image) {
                let owner = Owner { source: &side.source, image: id, truth: shape.truth };
                comparer.check(shape, owner, &mut warning)?;
            }
        }
        Ok(warning)
    }

    /// Ties the objects of a scene, still in input order, to their shapes, and gives them their areas.
    pub(super) fn load_shapes(&self, image: &PairedImage, arithmetic: Arithmetic, scene: &mut Scene) {
        let Scene { truths, predictions, shapes, .. } = scene;
        let geometry = self.view.geometry;
        let regions = geometry.traits().is_region;
        shapes.size = image.size.unwrap_or(ASSUMED_SIZE);
        shapes.sides = geometry.has_shapes().then(|| [&self.truth, &self.predictions].map(Arc::clone));
        shapes.places.clear();
        shapes.dialect = self.dialect();
        let comparer = shapes.comparer.get_mut();
        self.reset(comparer, image);

        for (side, position) in self.sides(image).filter(|(side, _)| side.geometry.has_shapes()) {
            let objects = if side.side == Side::Truth { &mut *truths } else { &mut *predictions };
            for (object, place) in objects.iter_mut().zip(side.places(position)) {
                let (row, shape, number) =
                    (side.at(place).0, placed(side, place, image), shapes.places.len());
                let [a, b, c, ..] = (number as u32).to_le_bytes();
                object.shape = [a, b, c];
                shapes.places.push(place);
                if regions {
                    object.rect = arithmetic.rect(BoxFormat::Xywh, comparer.bounds(number, shape));
                }
                let measured = match side.side {
                    Side::Truth => regions && row.value.is_nan(),
                    // As in pycocotools, if the first result has no box, then no result's box gives its area.
                    Side::Predictions => side.first_unboxed || row.flags & UNBOXED != 0,
                };
                if measured
                    && !self.ignores_areas
                    && let Some(area) = comparer.area(number, shape)
                {
                    object.area = area;
                }
            }
        }
    }
}
