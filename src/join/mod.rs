//! Joins truth and predictions: which images are the same, and which classes.

mod classes;
mod classless;
mod federation;
mod images;
mod marks;
mod names;
mod numbering;
mod placeholders;
mod selection;
mod shapes;
mod skipped;
mod surveys;

use std::sync::Arc;

pub use classes::{JoinedClasses, respelled};
pub use federation::Federation;
pub use images::PairedImage;
pub use marks::check_default_protocol;
pub use names::{by_name, look_up};
pub use numbering::coco80;
pub use numbering::renumbered;
pub use placeholders::placeholders;
pub use selection::{CocoOverrides, Selection};
use shapes::{SceneShapes, ShapeNumber};

use crate::base::error::{Result, Warning};
use crate::base::id::Id;
use crate::base::parallel::Workers;
use crate::dataset::{Class, Dataset, Row, Side};
use crate::geometry::{Arithmetic, Rect};
use crate::protocol::{Flags, Marks, Protocol, View};
use crate::refuse;

/// Normalised boxes of unknown size are scaled to this. IoU does not depend on the choice, but YOLO's
/// epsilon needs values as large as pixels.
pub const ASSUMED_SIZE: [f64; 2] = [640.0, 640.0];

#[derive(Debug, Clone, Default)]
pub struct Options {
    /// The caller's class names.
    pub classes: Vec<Class>,
    pub drop_invalid: bool,
    /// Whether the input is one batch of many. It may hold only background images, so little can be inferred.
    pub partial: bool,
    /// Whether the caller named no protocol, so that truth made for another one must be refused.
    pub default_protocol: bool,
}

#[derive(Debug, Clone)]
pub struct Join {
    pub truth: Arc<Dataset>,
    pub predictions: Arc<Dataset>,
    pub images: Vec<PairedImage>,
    pub classes: JoinedClasses,
    /// [`Self::prepare`] sets this and the next two from the protocol.
    pub view: View,
    pub federation: Option<Federation>,
    pub marks: Marks,
    pub overrides: Option<Arc<CocoOverrides>>,
}

/// A truth or a prediction, in pixels, with its class as the join numbers it.
#[derive(Debug, Clone, Copy)]
pub struct Object {
    pub rect: Rect,
    /// The area that decides which ranges it lies in.
    pub area: f64,
    pub score: f64,
    pub class: u32,
    pub flags: Flags,
    shape: ShapeNumber,
}

const _: () = assert!(size_of::<Object>() == 64);

/// One image: truths in input order; predictions by falling score, then in input order.
#[derive(Debug, Default)]
pub struct Scene {
    pub truths: Vec<Object>,
    pub predictions: Vec<Object>,
    pub shapes: SceneShapes,
    unsorted: Vec<Object>,
    order: Vec<u128>,
}

impl Join {
    /// Also returns the images' ids, ascending, in the order of `images`.
    pub fn new(
        truth: Arc<Dataset>,
        predictions: Arc<Dataset>,
        options: &Options,
        warnings: &mut Vec<Warning>,
        workers: Workers,
    ) -> Result<(Self, Vec<Id>)> {
        if truth.side != Side::Truth || predictions.side != Side::Predictions {
            refuse!(Argument, "the arguments are swapped: truth comes first, then predictions");
        }
        let (ids, images) =
            images::join(&truth, &predictions, options, warnings, workers)?.into_iter().unzip();
        Ok((Self::of_images(truth, predictions, images, options)?, ids))
    }

    pub fn of_images(
        truth: Arc<Dataset>,
        predictions: Arc<Dataset>,
        images: Vec<PairedImage>,
        options: &Options,
    ) -> Result<Self> {
        let classes = classes::join(&truth, &predictions, options)?;
        Ok(Self {
            truth,
            predictions,
            images,
            classes,
            view: View::default(),
            federation: None,
            marks: Marks::default(),
            overrides: None,
        })
    }

    /// Makes scenes show what a protocol sees, or refuses input that lacks it. `ids` are those of `images`.
    pub fn prepare(&mut self, protocol: &Protocol, ids: &[Id], warnings: &mut Vec<Warning>) -> Result<()> {
        let view = &protocol.view;
        (self.view, self.marks) = (view.clone(), protocol.marks);
        self.federation = view.federated.then(|| Federation::new(self, ids)).transpose()?;
        if view.geometry.has_shapes() { self.check_shapes(ids, warnings) } else { self.check_boxes() }
    }

    /// Each side that has the image, truth first, with the image's number there.
    #[inline]
    fn sides(&self, image: &PairedImage) -> impl Iterator<Item = (&Dataset, u32)> + use<'_> {
        let sides = [(&*self.truth, image.truth), (&*self.predictions, image.predictions)];
        sides.into_iter().filter_map(|(side, image)| Some((side, image?)))
    }

    /// Whether the image has a box in fractions or, without `normalized`, a box in pixels.
    fn has_boxes(&self, image: &PairedImage, normalized: bool) -> bool {
        self.sides(image).any(|(side, image)| side.normalized == normalized && side.boxes_in(image) > 0)
    }

    /// The first image whose normalised boxes cannot be turned into real pixels, and whether it also has
    /// boxes in pixels, which they could not be compared with.
    pub fn unsized_image(&self) -> Option<(usize, bool)> {
        if !self.truth.normalized && !self.predictions.normalized {
            return None;
        }
        let mut first = None;
        for (index, image) in self.images.iter().enumerate().filter(|(_, image)| image.size.is_none()) {
            match (self.has_boxes(image, true), self.has_boxes(image, false)) {
                (true, true) => return Some((index, true)),
                (true, false) => first = first.or(Some((index, false))),
                _ => {}
            }
        }
        first
    }

    /// Whether boxes that are said to be in pixels are plainly fractions of their images. A model may predict
    /// any box, so the evidence must be a true box that has an area and a coordinate that is not whole.
    pub fn undeclared_fractions(&self) -> bool {
        let is_evidence = |row: &Row| {
            row.coordinates.iter().any(|value| value.fract() != 0.0)
                && self.truth.box_format.size(row.coordinates).iter().all(|&length| length > 0.0)
        };
        let sides = [&self.truth, &self.predictions];
        !self.view.geometry.has_shapes()
            && sides.iter().all(|side| !side.normalized && side.all_rows().all(Row::could_be_fractions))
            && self.truth.all_rows().any(is_evidence)
    }

    /// Whether areas are in real pixels.
    pub fn sized(&self) -> bool {
        self.unsized_image().is_none() && !self.undeclared_fractions()
    }

    /// Whether an image's boxes are loaded at [`ASSUMED_SIZE`].
    pub fn in_fractions(&self, image: usize) -> bool {
        self.images[image].size.is_none() && self.has_boxes(&self.images[image], true)
    }

    pub fn boxes_in(&self, image: usize) -> usize {
        self.sides(&self.images[image]).map(|(side, image)| side.boxes_in(image)).sum()
    }

    /// Splits the images into ranges of about `boxes` boxes each.
    pub fn ranges(&self, boxes: usize) -> Vec<std::ops::Range<usize>> {
        let (mut ranges, mut start, mut held) = (Vec::new(), 0, 0);
        for image in 0..self.images.len() {
            held += self.boxes_in(image);
            if held >= boxes || image + 1 == self.images.len() {
                ranges.push(start..image + 1);
                (start, held) = (image + 1, 0);
            }
        }
        ranges
    }

    /// Fills `scene` with one image's objects, as the prepared protocol sees them.
    pub fn load(&self, number: usize, arithmetic: Arithmetic, scene: &mut Scene) {
        let image = &self.images[number];
        let [width, height] = image.size.unwrap_or(ASSUMED_SIZE);
        let object = |dataset: &Dataset, row: &Row, class: u32| {
            let [a, b, c, d] = row.coordinates;
            let pixels = if dataset.normalized {
                [a * width, b * height, c * width, d * height]
            } else {
                [a, b, c, d]
            };
            let [width, height] = dataset.box_format.size(pixels);
            let rect = arithmetic.rect(dataset.box_format, pixels);
            Object { rect, area: width * height, score: row.value, class, flags: row.flags, shape: [0; 3] }
        };

        scene.truths.clear();
        if let Some(image) = image.truth {
            self.truth.visit(image, |row, class| {
                let truth = object(&self.truth, row, self.classes.of_truth[class as usize]);
                scene
                    .truths
                    .push(Object { area: if row.value.is_nan() { truth.area } else { row.value }, ..truth });
            });
        }
        scene.predictions.clear();
        if let Some(image) = image.predictions {
            self.predictions.visit(image, |row, class| {
                scene.predictions.push(object(
                    &self.predictions,
                    row,
                    self.classes.of_predictions[class as usize],
                ));
            });
        }
        // Results that came with masks and no boxes have their masks' areas, even when boxes are compared.
        if self.view.geometry.has_shapes() || self.predictions.geometry.has_shapes() {
            self.load_shapes(image, arithmetic, scene);
        }
        if let Some(federation) = &self.federation {
            federation.apply(self, image, scene);
        }
        if let Some(overrides) = &self.overrides {
            overrides.apply(self, number, scene);
        }
        self.marks.apply(&mut scene.truths);
        scene.sort();
    }
}

impl Scene {
    fn sort(&mut self) {
        if self.predictions.is_sorted_by(|a, b| a.score >= b.score) {
            return;
        }
        // Sorting keys and moving each object once is quicker than sorting the objects.
        std::mem::swap(&mut self.predictions, &mut self.unsorted);
        let key = |(index, object): (usize, &Object)| {
            u128::from(crate::base::order::falling(object.score)) << 64 | index as u128
        };
        self.order.clear();
        self.order.extend(self.unsorted.iter().enumerate().map(key));
        self.order.sort_unstable();
        self.predictions.clear();
        self.predictions.extend(self.order.iter().map(|&key| self.unsorted[key as u64 as usize]));
    }
}
