//! Leaves out the images that YOLO's validator skipped as corrupt, and so never showed to the model.

use rustc_hash::FxHashSet;

use super::PairedImage;
use crate::base::error::{Result, Warning, setting};
use crate::base::id::Id;
use crate::dataset::Dataset;
use crate::read::yolo::MIXED;
use crate::refuse;

/// `images` begin with the truth's, in its order. A validator skips every image with a given fault, so a run
/// that covers one such image saw them all, and they all count.
pub fn leave_out(truth: &Dataset, images: &mut Vec<(Id, PairedImage)>, warnings: &mut Vec<Warning>) {
    let covered = |image: u32| images[image as usize].1.predictions.is_some();
    let seen: FxHashSet<_> =
        truth.corrupt.iter().filter(|(image, _)| covered(*image)).map(|(_, cause)| cause).collect();
    let skipped = || truth.corrupt.iter().filter(|(_, cause)| !seen.contains(cause));
    let left_out: FxHashSet<_> = skipped().map(|(image, _)| *image).collect();
    // A validator that is left with no image does not run.
    let Some((first, cause)) = skipped().next().filter(|_| left_out.len() < truth.images.len()) else {
        return;
    };
    let message = format!(
        "image(s) of {} have no predictions and are left out, as Ultralytics skips them as corrupt (first, \
         {}: its {cause}); repair them and predict again to count them",
        truth.source,
        images[*first as usize].0.quoted()
    );
    warnings.push(Warning::new("corrupt-images", left_out.len(), message));
    images.retain(|(_, image)| !image.truth.is_some_and(|index| left_out.contains(&index)));
}

/// Refuses to score shapes on an image that was not left out, though some of its labels are only boxes.
pub fn check_mixed(truth: &Dataset, images: &[PairedImage]) -> Result<()> {
    let mixed: FxHashSet<_> =
        truth.corrupt.iter().filter(|(_, cause)| cause == MIXED).map(|(image, _)| *image).collect();
    if let Some(image) = images.iter().filter_map(|image| image.truth).find(|image| mixed.contains(image)) {
        refuse!(
            Geometry at truth.source,
            "{}: for image {}, the {MIXED}, so some objects have no outline; give each a polygon, or {} to \
             score their upright bounds",
            truth.source,
            truth.images[image as usize].id.quoted(),
            setting("geometry", "box")
        );
    }
    Ok(())
}
