//! How Ultralytics' predictions.json numbers its classes, as far as the files state it.
//!
//! It writes a class's position plus one or, on COCO's own validation set, COCO's category id.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Options;
use super::classes::names;
use crate::base::error::{Warning, option, setting};
use crate::base::id::{Id, folded};
use crate::dataset::{Class, Dataset, Origin};

/// The ids that COCO's 80 classes have among its 91 categories.
pub fn coco80() -> Vec<(Id, Id)> {
    const UNUSED: [i64; 10] = [12, 26, 29, 30, 45, 66, 68, 69, 71, 83];
    (0..).map(Id::Int).zip((1..=90).filter(|id| !UNUSED.contains(id)).map(Id::Int)).collect()
}

/// The predictions, with Ultralytics' labels turned back into positions where the truth calls for that.
/// Their classes keep their order.
pub fn renumbered(
    truth: &Dataset,
    predictions: Arc<Dataset>,
    options: &Options,
    warnings: &mut Vec<Warning>,
) -> Arc<Dataset> {
    let mapped = predictions.relabelled && predictions.class_offset.is_none();
    if !predictions.from_ultralytics || mapped {
        return predictions;
    }
    let list = names(truth, &predictions, &options.classes);
    let counts_from_zero = |classes: &[Class]| classes.iter().any(|class| class.label == Id::Int(0));
    let true_names: FxHashSet<_> =
        truth.classes.iter().filter_map(|class| class.name.as_deref()).map(folded).collect();
    let is_true_name = |name: &str| true_names.contains(&folded(name));
    let through_list = counts_from_zero(list)
        && (true_names.is_empty() || list.iter().filter_map(|class| class.name.as_deref()).any(is_true_name));
    // Roboflow lists a category 0 that has no object, so its real ones already start at 1.
    let uses_zero =
        truth.classes.iter().zip(truth.used_classes()).any(|(class, used)| used && class.label == Id::Int(0));
    let given = predictions.class_offset;
    let written = |class: &Class| {
        if let Id::Int(label) = class.label { label.saturating_sub(given.unwrap_or(0)) } else { 0 }
    };
    // Where class 0 merely has no object in this split, the last class is written as one past the list.
    let true_labels: FxHashSet<_> = truth.classes.iter().map(|class| &class.label).collect();
    let all_listed = |shift: i64| {
        let shifted = |class| Id::Int(written(class).saturating_sub(shift));
        predictions.classes.iter().all(|class| true_labels.contains(&shifted(class)))
    };
    let overruns = counts_from_zero(&truth.classes) && all_listed(1) && !all_listed(0);
    if !(through_list || uses_zero || overruns || truth.origin == Origin::TextFiles) {
        return predictions;
    }

    let coco: FxHashMap<_, _> = coco80().into_iter().map(|(position, id)| (id, position)).collect();
    let labels = || predictions.classes.iter().map(written);
    let coco_ids = list.len() == coco.len()
        && labels().all(|label| coco.contains_key(&Id::Int(label)))
        && labels().any(|label| label > coco.len() as i64);
    let (numbering, inferred) = if coco_ids {
        ("by COCO's ids", setting("class_map", "coco91"))
    } else {
        ("from 1", setting("class_offset", "-1"))
    };
    let outcome = match given {
        Some(-1) if !coco_ids => return predictions,
        Some(offset) => {
            format!("the files call for {inferred}, but the offset {offset} that was given is used")
        }
        None => format!("{inferred} was inferred; give {} to overrule that", option("class_offset")),
    };
    let message = format!(
        "class(es) in {} are numbered {numbering}, as Ultralytics writes them, so {outcome}",
        predictions.source
    );
    warnings.push(Warning::new("inferred-class-offset", predictions.classes.len(), message));
    if given.is_some() {
        return predictions;
    }

    let listed: FxHashMap<_, _> = list.iter().map(|class| (&class.label, &class.name)).collect();
    let mut predictions = Dataset::clone(&predictions);
    for class in &mut predictions.classes {
        class.label = if coco_ids { coco[&class.label].clone() } else { Id::Int(written(class) - 1) };
        class.name = listed.get(&class.label).filter(|_| through_list).and_then(|&name| name.clone());
    }
    Arc::new(predictions)
}
