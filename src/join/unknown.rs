//! What becomes of the predicted images that the truth lacks.

use super::Options;
use crate::base::error::{Result, Warning, setting};
use crate::dataset::{Dataset, Image, Origin};
use crate::refuse;

/// Those that have boxes, among some of the predicted images.
#[derive(Debug, Clone, Default)]
pub struct UnknownImages {
    pub(crate) images: usize,
    pub(crate) boxes: usize,
    /// The first in input order, as a message quotes it, and where it is named.
    pub(crate) first: Option<(String, String)>,
    /// Whether any predicted image is in the truth.
    pub(crate) any_shared: bool,
}

/// Whether predictions for images that the truth lacks count as false alarms on background images.
pub(super) fn are_background(truth: &Dataset, predictions: &Dataset) -> bool {
    // Labelling tools write no XML for an empty image, and a detector run on the folder still covers it.
    !truth.lists_images
        && (truth.origin != Origin::AnnotationFiles || predictions.origin == Origin::TextFiles)
}

impl UnknownImages {
    /// Their positions among the predicted images. `found` has each one's position in the truth.
    pub(super) fn listed(predictions: &Dataset, found: &[Option<u32>]) -> impl Iterator<Item = u32> {
        let unknown = (0..).zip(found).filter(|(_, found)| found.is_none()).map(|(image, _)| image);
        unknown.filter(|&image| predictions.boxes_in(image) > 0)
    }

    pub(super) fn of(predictions: &Dataset, found: &[Option<u32>]) -> Self {
        Self::among(predictions, &Vec::from_iter(Self::listed(predictions, found)), found)
    }

    pub(super) fn among(predictions: &Dataset, listed: &[u32], found: &[Option<u32>]) -> Self {
        let described = |&image| (predictions.images[image as usize].quoted(), predictions.mention(image));
        Self {
            images: listed.len(),
            boxes: listed.iter().map(|&image| predictions.boxes_in(image)).sum(),
            first: listed.first().map(described),
            any_shared: found.iter().any(Option::is_some),
        }
    }

    /// Adds other images, whose first comes later in the input.
    pub fn merge(&mut self, later: &Self) {
        self.images += later.images;
        self.boxes += later.boxes;
        self.first = self.first.take().or_else(|| later.first.clone());
        self.any_shared |= later.any_shared;
    }

    /// Refuses them, or warns of them. `true_image` is the truth's first.
    pub fn check(
        &self,
        truth: &Dataset,
        true_image: Option<&Image>,
        predictions: &Dataset,
        options: &Options,
        warnings: &mut Vec<Warning>,
    ) -> Result<()> {
        let Some((id, place)) = &self.first else { return Ok(()) };
        let (source, open) = (&truth.source, are_background(truth, predictions));
        if let Some(true_image) = true_image
            && !self.any_shared
            && !options.partial
            && (open || options.drop_invalid || self.images > 1)
        {
            refuse!(
                Images at predictions.source,
                "{place}: image {id} is not in {source}, nor is any other predicted image (the truth has images \
                 such as {}); check that both sides cover the same split and name images alike",
                true_image.quoted()
            );
        }
        if open {
            // Flat columns have no way to list an empty image, so in a batch of them this is routine.
            if !options.partial {
                let message = format!(
                    "predicted image(s) have no labels in {source} (first, {id}) and count as background, so \
                     their predictions are false alarms; remove those that belong to another split"
                );
                warnings.push(Warning::new("background-images", self.images, message));
            }
        } else if options.drop_invalid {
            let message = format!(
                "prediction(s) dropped because their image is not in {source}; first, {place}: image {id}"
            );
            warnings.push(Warning::new("unknown-images", self.boxes, message));
        } else {
            refuse!(
                Images at predictions.source,
                "{place}: image {id} is not in {source} ({} unknown image(s) in all); list it there if it is a \
                 background image, or check the split; {} leaves its predictions out",
                self.images,
                setting("on_invalid", "drop")
            );
        }
        Ok(())
    }
}
