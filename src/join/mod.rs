//! Joins truth and predictions: which images are the same, and which classes.

mod classes;
mod classless;
mod dialect;
mod federation;
mod images;
mod marks;
mod names;
mod numbering;
mod parts;
mod placeholders;
mod scene;
mod selection;
mod shapes;
mod shards;
mod skipped;
mod units;
mod unknown;

use std::sync::Arc;

pub use classes::{JoinedClasses, respelled};
pub use dialect::Dialect;
pub use federation::Federation;
pub use images::PairedImage;
pub use marks::{check_default_protocol, check_difficult};
pub use names::{by_name, look_up};
pub use numbering::{coco80, renumbered};
pub use parts::Parts;
pub(crate) use placeholders::Faulty;
pub use placeholders::Placeholders;
pub use scene::{Object, Scene};
pub use selection::{CocoOverrides, Selection};
pub use shards::{Grouped, JoinedShard, ShardPlan, is_read_alike};
pub use unknown::UnknownImages;

use crate::base::error::{Result, Warning};
use crate::base::id::Id;
use crate::base::parallel::Workers;
use crate::dataset::{Class, Dataset, Row, Side};
use crate::protocol::{Marks, Protocol, View};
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
    /// [`Self::prepare`] sets this and the next four from the protocol.
    pub view: View,
    pub federation: Option<Federation>,
    pub marks: Marks,
    /// Whether no area can change an outcome, which spares a mask that meets no other its drawing.
    pub ignores_areas: bool,
    /// Whether the truth's keypoints came with no visibility.
    pub true_pairs: bool,
    pub overrides: Option<Arc<CocoOverrides>>,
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
        if predictions.from_ultralytics {
            names::check_bare_names(&truth, &predictions)?;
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
            ignores_areas: false,
            true_pairs: false,
            overrides: None,
        })
    }

    /// Makes scenes show what a protocol sees, or refuses input that lacks it. `ids` are those of `images`.
    pub fn prepare(
        &mut self,
        protocol: &Protocol,
        ids: &[Id],
        warnings: &mut Vec<Warning>,
        workers: Workers,
    ) -> Result<()> {
        let view = &protocol.view;
        (self.view, self.marks) = (view.clone(), protocol.marks);
        self.ignores_areas = !view.federated && protocol.area_ranges == [[f64::NEG_INFINITY, f64::INFINITY]];
        if view.geometry.traits().scaled_measure.is_some() {
            self.settle_sigmas()?;
        }
        // A selection brings its own lists.
        let has_lists = view.federated && self.overrides.is_none();
        self.federation = has_lists.then(|| Federation::new(self, ids)).transpose()?;
        if !view.geometry.has_shapes() {
            return self.check_boxes();
        }
        skipped::check_mixed(&self.truth, &self.images)?;
        self.check_shapes(ids, warnings, workers)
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

    /// Whether boxes that were given as pixels are plainly fractions of their images. A model may predict
    /// any box, so the evidence must be a true box that has an area and a coordinate that is not whole.
    pub fn undeclared_fractions(&self) -> bool {
        let sides = [&self.truth, &self.predictions];
        !self.view.rules.need_pixels(self.view.geometry)
            && sides.iter().all(|side| !side.normalized && side.all_rows().all(Row::could_be_fractions))
            && self.truth.all_rows().any(|row| row.suggests_fractions(self.truth.box_format))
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
}
