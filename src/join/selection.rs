//! Joins datasets as pycocotools does: by exact id, for listed images and classes only.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::classes::JoinedClasses;
use super::federation::{flag_unchecked, leave_out_empty};
use super::{Dialect, Join, PairedImage, Scene};
use crate::base::id::Id;
use crate::dataset::{Class, Dataset};
use crate::protocol::{UNCHECKED, UNCREDITED};

/// The images and classes to score, each listed once. The join numbers both by their positions here.
pub struct Selection {
    pub images: Vec<Id>,
    pub classes: Vec<Id>,
    /// Whether the classes count as one. Their order then decides ties.
    pub pooled: bool,
    /// Each image's width and height, where the caller states them in place of the truth's.
    pub sizes: Option<Vec<Option<[f64; 2]>>>,
    /// Each prediction's area, in input order, where the caller states them.
    pub areas: Option<Vec<f64>>,
    /// The truths whose id is 0, as positions in the input.
    pub uncredited: Vec<usize>,
    /// For each image, the classes known to be absent, and those not labelled exhaustively.
    pub federated: Option<Vec<[Vec<Id>; 2]>>,
    pub dialect: Dialect,
}

/// What a selection changes in each scene.
#[derive(Debug)]
pub struct CocoOverrides {
    /// Every class that is not selected has this number.
    pub(crate) unselected: u32,
    pub(crate) pooled: bool,
    pub(crate) areas: Option<Vec<f64>>,
    pub(crate) uncredited: Vec<usize>,
    pub(crate) federated: Option<Vec<[Vec<u32>; 2]>>,
    pub(crate) dialect: Dialect,
}

fn positions<'a>(ids: impl Iterator<Item = &'a Id>) -> FxHashMap<&'a Id, u32> {
    ids.zip(0..).collect()
}

impl Selection {
    /// Also returns the images' ids.
    pub fn join(self, truth: Arc<Dataset>, predictions: Arc<Dataset>) -> (Join, Vec<Id>) {
        // A batch selects a few of the truth's many images, so the selection is what is indexed.
        let selected = positions(self.images.iter());
        let mut images = vec![PairedImage { truth: None, predictions: None, size: None }; self.images.len()];
        for (number, image) in (0..).zip(truth.images.iter()) {
            if let Some(&place) = selected.get(&image.id) {
                images[place as usize] =
                    PairedImage { truth: Some(number), predictions: None, size: image.size };
            }
        }
        for (number, image) in (0..).zip(predictions.images.iter()) {
            if let Some(&place) = selected.get(&image.id) {
                images[place as usize].predictions = Some(number);
            }
        }
        for (image, size) in images.iter_mut().zip(self.sizes.into_iter().flatten()) {
            image.size = size;
        }

        let (selected, unselected) = (positions(self.classes.iter()), self.classes.len() as u32);
        let number = |label: &Id| selected.get(label).copied().unwrap_or(unselected);
        let numbers = |side: &Dataset| side.classes.iter().map(|class| number(&class.label)).collect();
        let count = if self.pooled { 1 } else { unselected };
        let classes = JoinedClasses {
            classes: (0..count).map(|number| Class { label: Id::Int(number.into()), name: None }).collect(),
            of_truth: numbers(&truth),
            of_predictions: numbers(&predictions),
        };
        let lists = |lists: [Vec<Id>; 2]| lists.map(|labels| labels.iter().map(number).collect());
        let overrides = CocoOverrides {
            unselected,
            pooled: self.pooled,
            areas: self.areas,
            uncredited: self.uncredited,
            federated: self.federated.map(|images| images.into_iter().map(lists).collect()),
            dialect: self.dialect,
        };
        let overrides = Some(Arc::new(overrides));
        let (view, federation, marks, ignores_areas, true_pairs) = Default::default();
        let join = Join {
            truth,
            predictions,
            images,
            classes,
            view,
            federation,
            marks,
            ignores_areas,
            true_pairs,
            overrides,
        };
        (join, self.images)
    }
}

impl Join {
    /// The position in its side's input of each of an image's objects, by the object's number.
    pub fn positions(&self, image: usize) -> Vec<usize> {
        self.sides(&self.images[image]).flat_map(|(side, image)| side.positions(image)).collect()
    }
}

impl CocoOverrides {
    /// `scene` is still in input order.
    pub(super) fn apply(&self, join: &Join, image: usize, scene: &mut Scene) {
        let (Scene { truths, predictions, .. }, paired) = (scene, join.images[image]);
        if let (Some(areas), Some(image)) = (&self.areas, paired.predictions) {
            for (prediction, position) in predictions.iter_mut().zip(join.predictions.positions(image)) {
                prediction.area = areas.get(position).copied().unwrap_or(prediction.area);
            }
        }
        self.dialect.settle_areas(join, paired.truth, truths);
        if let ([_, ..], Some(image)) = (&self.uncredited[..], paired.truth) {
            for (truth, position) in truths.iter_mut().zip(join.truth.positions(image)) {
                truth.flags |= if self.uncredited.contains(&position) { UNCREDITED } else { 0 };
            }
        }
        if let Some([absent, unfinished]) = self.federated.as_ref().and_then(|images| images.get(image)) {
            if join.view.federated {
                leave_out_empty(truths, predictions);
            }
            flag_unchecked(truths, predictions, absent.clone(), unfinished);
            if join.view.federated {
                // LVIS applies its cap before it selects classes, so the others keep their places.
                for other in predictions.iter_mut().filter(|prediction| prediction.class == self.unselected) {
                    (other.class, other.flags) = (0, other.flags | UNCHECKED);
                }
            } else {
                predictions.retain(|prediction| prediction.flags & UNCHECKED == 0);
            }
        }
        for objects in [truths, predictions] {
            objects.retain(|object| object.class != self.unselected);
            if self.pooled {
                objects.sort_by_key(|object| object.class);
                objects.iter_mut().for_each(|object| object.class = 0);
            }
        }
    }
}
