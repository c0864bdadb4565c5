//! A bounded number of images, so that a diagnosis costs about the same on a run of any size.

use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::dataset::Row;
use crate::geometry::{Arithmetic, BoxFormat};
use crate::join::{Join, Object, Scene};
use crate::ledger::{ClassCounts, ClassNumbers, Ledger};
use crate::matching::Finder;
use crate::protocol::{CROWD, View};

const MOST_IMAGES: usize = 96;
const MOST_BOXES: usize = 10_000;

/// An image's boxes, whatever the geometry, with classes numbered as the summary numbers them.
pub struct SampledImage {
    pub size: Option<[f64; 2]>,
    /// The scene has every truth, crowds too, and only the most confident predictions. A detector's long tail
    /// of guesses overlaps nearly everything, and so proves nothing.
    pub scene: Scene,
}

/// A ledger that has kept its boxes, and the classes of its summary.
pub struct Boxes<'a> {
    pub ledger: &'a Ledger,
    pub classes: &'a [ClassCounts],
    /// For each batch, from its class numbers to positions in `classes`.
    pub class_numbers: Vec<ClassNumbers>,
}

impl<'a> Boxes<'a> {
    pub fn new(ledger: &'a Ledger, classes: &'a [ClassCounts]) -> Result<Self> {
        Ok(Self { ledger, classes, class_numbers: ledger.number_classes()?.1 })
    }
}

/// A batch's position in the ledger, and an image's position in the batch.
type ImagePlace = (usize, usize);

impl SampledImage {
    /// For each truth, the class of the prediction that takes it when classes are disregarded.
    pub fn found_as(&self, iou: f64, workers: Workers) -> Result<Vec<Option<u32>>> {
        let Scene { truths, predictions, .. } = &self.scene;
        let mut finder = Finder::new(Arithmetic::Coco, 0, Arithmetic::Coco.threshold(iou), workers);
        finder.reset(truths, 0..truths.len() as u32);
        let mut classes = vec![None; truths.len()];
        for prediction in predictions {
            let candidates = finder.among_all(&self.scene, prediction)?.iter();
            let free = candidates.filter(|candidate| classes[candidate.truth as usize].is_none());
            if let Some(best) = free.max_by(|a, b| a.iou.total_cmp(&b.iou)) {
                classes[best.truth as usize] = Some(prediction.class);
            }
        }
        Ok(classes)
    }
}

pub fn is_crowd(truth: &Object) -> bool {
    truth.flags & CROWD != 0
}

/// Images with truth, spread evenly over the run. An object's box is the bounds of what is compared of it.
pub fn spread(kept: &Boxes) -> Vec<SampledImage> {
    let (mut places, mut boxes) = (Vec::new(), 0);
    for (batch, join) in joins(kept) {
        for (number, image) in join.images.iter().enumerate() {
            if image.truth.is_some_and(|truth| join.truth.boxes_in(truth) > 0) {
                places.push((batch, number));
            }
        }
        boxes += join.truth.boxes() + join.predictions.boxes();
    }
    let step = places.len().div_ceil(MOST_IMAGES).max(boxes.div_ceil(MOST_BOXES)).max(1);
    load(kept, &places.into_iter().step_by(step).collect::<Vec<_>>(), true)
}

/// The first images that hold a wanted truth. `wanted` sees each truth and its class, until there are
/// enough.
pub fn holding(kept: &Boxes, mut wanted: impl FnMut(&Row, usize) -> bool) -> Vec<SampledImage> {
    let (mut places, mut boxes) = (Vec::new(), 0);
    'full: for (batch, join) in joins(kept) {
        let numbers = &kept.class_numbers[batch];
        for (number, image) in join.images.iter().enumerate() {
            let Some(truth) = image.truth else { continue };
            let mut chosen = false;
            join.truth.visit(truth, |row, class| {
                chosen |= wanted(row, numbers[join.classes.of_truth[class as usize] as usize] as usize);
            });
            if chosen {
                places.push((batch, number));
                boxes += join.boxes_in(number);
                if boxes >= 2 * MOST_BOXES {
                    break 'full;
                }
            }
        }
    }
    load(kept, &places, false)
}

fn joins<'a>(kept: &Boxes<'a>) -> impl Iterator<Item = (usize, &'a Join)> {
    kept.ledger.batches.iter().enumerate().filter_map(|(number, batch)| Some((number, batch.boxes.as_ref()?)))
}

fn load(kept: &Boxes, places: &[ImagePlace], of_shapes: bool) -> Vec<SampledImage> {
    let mut sample = Vec::new();
    for places in places.chunk_by(|a, b| a.0 == b.0) {
        let batch = places[0].0;
        let Some(join) = &kept.ledger.batches[batch].boxes else { continue };
        // Without the protocol's marks and federation, no truth is left out.
        let view = if of_shapes { join.view.clone() } else { View::default() };
        let plain = Join { view, marks: Default::default(), federation: None, ..join.clone() };
        let mut whole = Scene::default();
        for &(_, image) in places {
            plain.load(image, Arithmetic::Coco, &mut whole);
            let sampled = |object: &Object, truth: bool| {
                let mut object = *object;
                object.class = kept.class_numbers[batch][object.class as usize];
                if let Some(placed) = whole.shapes.placed(&object, truth) {
                    object.rect = Arithmetic::Coco.rect(BoxFormat::Xywh, placed.bounds());
                }
                object
            };
            let mut scene = Scene::default();
            let confident = whole.predictions.iter().take(2 * whole.truths.len() + 2);
            scene.truths.extend(whole.truths.iter().map(|truth| sampled(truth, true)));
            scene.predictions.extend(confident.map(|prediction| sampled(prediction, false)));
            sample.push(SampledImage { size: plain.images[image].size, scene });
        }
    }
    sample
}
