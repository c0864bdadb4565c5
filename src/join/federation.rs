//! Federated labels, as in LVIS: each image was checked for only some of the classes.

use rustc_hash::FxHashMap;

use super::{Join, Object, PairedImage, Scene};
use crate::base::error::Result;
use crate::base::id::Id;
use crate::protocol::UNCHECKED;
use crate::refuse;

#[derive(Debug, Clone)]
pub struct Federation {
    /// From the labels in the truth's lists to the join's class numbers.
    pub(crate) classes: FxHashMap<Id, u32>,
}

impl Federation {
    pub(super) fn new(join: &Join, ids: &[Id]) -> Result<Self> {
        let truth = &join.truth;
        let listed = |image: &PairedImage| {
            image.truth.is_some_and(|image| truth.images[image as usize].checked.is_some())
        };
        if let Some(image) = join.images.iter().position(|image| !listed(image)) {
            refuse!(
                Protocol at truth.source,
                "{}: image {} lacks the lists neg_category_ids and not_exhaustive_category_ids, which the \
                 lvis protocol needs; add them, or use the coco protocol",
                truth.source,
                ids[image].quoted()
            );
        }
        // A class that is absent from every image of a batch may be known only from the predictions. Where
        // spellings clash, the later wins.
        let joined = || join.classes.classes.iter().zip(0..);
        let names = joined().filter_map(|(class, number)| Some((class.name.as_deref()?.into(), number)));
        let of_truth = truth.classes.iter().zip(join.classes.of_truth.iter().copied());
        let labels = joined().chain(of_truth).map(|(class, number)| (class.label.clone(), number));
        Ok(Self { classes: names.chain(labels).collect() })
    }

    /// Flags the predictions that the image's labels cannot judge.
    pub(super) fn apply(&self, join: &Join, image: &PairedImage, scene: &mut Scene) {
        let lists = image.truth.and_then(|image| join.truth.images[image as usize].checked.as_deref());
        let numbers =
            |labels: &[Id]| labels.iter().filter_map(|label| self.classes.get(label).copied()).collect();
        let (absent, unfinished): (Vec<u32>, Vec<u32>) =
            lists.map(|lists| (numbers(&lists.absent), numbers(&lists.unfinished))).unwrap_or_default();
        leave_out_empty(&mut scene.truths, &mut scene.predictions);
        flag_unchecked(&scene.truths, &mut scene.predictions, absent, &unfinished);
    }
}

/// LVIS leaves out objects with no area. Such a prediction still takes a place under the cap.
pub(super) fn leave_out_empty(truths: &mut Vec<Object>, predictions: &mut [Object]) {
    truths.retain(|truth| truth.area > 0.0);
    for prediction in predictions.iter_mut().filter(|prediction| prediction.area <= 0.0) {
        prediction.flags |= UNCHECKED;
    }
}

/// Flags the predictions whose class is neither among the truths nor known to be `absent`. They are not
/// removed, because they may still take places under the cap. A prediction of an `unfinished` class, which
/// was not labelled exhaustively, is ignored unless it is matched.
pub(super) fn flag_unchecked(
    truths: &[Object],
    predictions: &mut [Object],
    absent: Vec<u32>,
    unfinished: &[u32],
) {
    let mut checked = absent;
    checked.extend(truths.iter().map(|truth| truth.class));
    checked.sort_unstable();
    checked.dedup();
    for prediction in predictions.iter_mut().filter(|prediction| prediction.flags & UNCHECKED == 0) {
        if checked.binary_search(&prediction.class).is_err() {
            prediction.flags |= UNCHECKED;
        } else if unfinished.contains(&prediction.class) {
            // This puts it outside every area range.
            prediction.area = f64::NEG_INFINITY;
        }
    }
}
