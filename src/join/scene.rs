//! Loads one image's objects for the matcher.

use super::shapes::{SceneShapes, ShapeNumber};
use super::{ASSUMED_SIZE, Join};
use crate::base::order::falling;
use crate::dataset::{Dataset, Row};
use crate::geometry::{Arithmetic, Rect};
use crate::protocol::{DIFFICULT, Flags, UNBOXED, UNLABELLED};

/// A truth or a prediction, in pixels, with its class as the join numbers it.
#[derive(Debug, Clone, Copy)]
pub struct Object {
    pub rect: Rect,
    /// The area that decides which ranges it lies in. A shape is measured only if that can matter.
    pub area: f64,
    pub score: f64,
    pub class: u32,
    pub flags: Flags,
    pub(super) shape: ShapeNumber,
}

impl Object {
    /// One that has no shape yet.
    #[inline]
    pub fn new(rect: Rect, area: f64, score: f64, class: u32, flags: Flags) -> Self {
        Self { rect, area, score, class, flags, shape: [0; 3] }
    }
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
            Object::new(rect, width * height, row.value, class, row.flags)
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
        if self.view.geometry.has_shapes() || (self.predictions.geometry.has_shapes() && !self.ignores_areas)
        {
            self.load_shapes(image, arithmetic, scene);
        }
        if self.overrides.is_some() && !self.view.geometry.has_shapes() {
            scene.number_boxes();
        }
        // A box is there to be found, even if none of the keypoints that were read beside it is labelled.
        if self.truth.geometry != self.view.geometry {
            let boxed = scene.truths.iter_mut().filter(|truth| truth.flags & UNBOXED == 0);
            boxed.for_each(|truth| truth.flags &= !UNLABELLED);
        }
        if let Some(federation) = &self.federation {
            federation.apply(self, image, scene);
        }
        if let Some(overrides) = &self.overrides {
            overrides.apply(self, number, scene);
        }
        if self.view.counts_difficult {
            scene.truths.iter_mut().for_each(|truth| truth.flags &= !DIFFICULT);
        }
        self.marks.apply(&mut scene.truths);
        // This comes last, so that a truth which is left out takes no pixels.
        if self.view.rules.exclusive_masks {
            scene.shapes.make_exclusive(&scene.truths);
        }
        scene.sort();
    }
}

impl Scene {
    /// Numbers the objects as their shapes would be, so that a match can be traced to its records.
    fn number_boxes(&mut self) {
        for (number, object) in (0u32..).zip(self.truths.iter_mut().chain(&mut self.predictions)) {
            let [a, b, c, _] = number.to_le_bytes();
            object.shape = [a, b, c];
        }
    }

    fn sort(&mut self) {
        if self.predictions.is_sorted_by(|a, b| a.score >= b.score) {
            return;
        }
        // Sorting keys and moving each object once is quicker than sorting the objects.
        std::mem::swap(&mut self.predictions, &mut self.unsorted);
        let key = |(index, object): (usize, &Object)| u128::from(falling(object.score)) << 64 | index as u128;
        self.order.clear();
        self.order.extend(self.unsorted.iter().enumerate().map(key));
        self.order.sort_unstable();
        self.predictions.clear();
        self.predictions.extend(self.order.iter().map(|&key| self.unsorted[key as u64 as usize]));
    }
}
