//! Decides which images of the two sides are the same.

use rustc_hash::FxHashSet;

use super::Options;
use super::names::{by_name, look_up};
use super::unknown::{UnknownImages, are_background};
use crate::base::error::{Result, Warning};
use crate::base::id::Id;
use crate::base::parallel::Workers;
use crate::dataset::{Dataset, Image, Origin};
use crate::refuse;

/// An image's position in each dataset that has it, and its width and height if they are known.
#[derive(Debug, Clone, Copy)]
pub struct PairedImage {
    pub truth: Option<u32>,
    pub predictions: Option<u32>,
    pub size: Option<[f64; 2]>,
}

/// Every image of the evaluation, in the order that equal scores rank in.
pub fn join(
    truth: &Dataset,
    predictions: &Dataset,
    options: &Options,
    warnings: &mut Vec<Warning>,
    workers: Workers,
) -> Result<Vec<(Id, PairedImage)>> {
    let found = match predictions.origin {
        Origin::Positions => by_position(truth, predictions, workers)?,
        _ => look_up(&truth.images, &predictions.images, &truth.source, workers)?,
    };
    let check = |warnings: &mut Vec<Warning>| {
        UnknownImages::of(predictions, &found).check(
            truth,
            truth.images.first(),
            predictions,
            options,
            warnings,
        )
    };
    pair(truth, predictions, &found, check, warnings, workers)
}

/// `found` has each predicted image's position in the truth. `check` may refuse those that have none.
pub(super) fn pair(
    truth: &Dataset,
    predictions: &Dataset,
    found: &[Option<u32>],
    check: impl FnOnce(&mut Vec<Warning>) -> Result<()>,
    warnings: &mut Vec<Warning>,
    workers: Workers,
) -> Result<Vec<(Id, PairedImage)>> {
    let paired = |(index, image): (usize, &Image)| {
        (image.id.clone(), PairedImage { truth: Some(index as u32), predictions: None, size: image.size })
    };
    let mut images: Vec<_> = truth.images.iter().enumerate().map(paired).collect();
    let mut unknown = Vec::new();
    for (predicted, found) in (0..).zip(found) {
        let Some(index) = *found else {
            unknown.push(predicted);
            continue;
        };
        let (id, image) = &mut images[index as usize];
        image.size = image.size.or(predictions.images[predicted as usize].size);
        if let Some(other) = image.predictions.replace(predicted) {
            let [a, b] = [other, predicted].map(|image| predictions.images[image as usize].quoted());
            let source = &predictions.source;
            refuse!(Images at source, "{source}: {a} and {b} both name image {}; keep one", id.quoted());
        }
    }

    if !unknown.is_empty() {
        check(warnings)?;
    }
    if !unknown.is_empty() && are_background(truth, predictions) {
        // Where file names settled the join, an unknown image's id may be another image's too.
        let mut taken: FxHashSet<Id> = images.iter().map(|image| image.0.clone()).collect();
        for &predicted in &unknown {
            let Image { id, file, size, .. } = predictions.images[predicted as usize].clone();
            let id = file.filter(|_| !taken.insert(id.clone())).map_or(id, |file| file.as_str().into());
            images.push((id, PairedImage { truth: None, predictions: Some(predicted), size }));
        }
    }
    if !truth.sizes.is_empty() {
        let background = images[truth.images.len()..].iter().map(|(id, _)| id);
        let sizes = given_sizes(&truth.sizes, &truth.images, background, workers)?;
        images.iter_mut().zip(sizes).for_each(|((_, image), size)| image.size = size.or(image.size));
    }
    super::skipped::leave_out(truth, &mut images, warnings);
    // The last sort cannot be interrupted, so chunks are sorted first and it has only to merge them.
    let order = if truth.coco { Id::cmp } else { by_name };
    for chunk in images.chunks_mut(1 << 17) {
        workers.check()?;
        chunk.sort_by(|a, b| order(&a.0, &b.0));
    }
    images.sort_by(|a, b| order(&a.0, &b.0));
    Ok(images)
}

/// What the caller's `sizes` say of each true image, and then of each background image.
pub(super) fn given_sizes<'a>(
    sizes: &[Image],
    truth: &[Image],
    background: impl Iterator<Item = &'a Id>,
    workers: Workers,
) -> Result<Vec<Option<[f64; 2]>>> {
    let mut found = Vec::new();
    for wanted in [truth, &Vec::from_iter(background.cloned().map(Image::new))] {
        found.extend(look_up(sizes, wanted, "the image sizes", workers)?);
    }
    Ok(found.into_iter().map(|index| sizes[index? as usize].size).collect())
}

/// A list with an entry per image follows the truth's order. It is refused if that order is ambiguous.
fn by_position(truth: &Dataset, predictions: &Dataset, workers: Workers) -> Result<Vec<Option<u32>>> {
    let (predicted, labelled) = (predictions.images.len(), truth.images.len());
    let advice = "give each entry an \"image_id\"";
    if truth.origin == Origin::Records && !truth.lists_images {
        let position = |image: &Image| matches!(image.id, Id::Int(id) if (0..predicted as i64).contains(&id));
        if !truth.images.iter().all(position) {
            refuse!(
                Images at truth.source,
                "the truth's image ids are not positions in the list of predictions; {advice}"
            );
        }
        return look_up(&truth.images, &predictions.images, &truth.source, workers);
    }
    if predicted != labelled {
        refuse!(
            Images at predictions.source,
            "the truth has {labelled} image(s) and the predictions have {predicted}; give an entry for every \
             image, empty ones too"
        );
    }
    if truth.origin != Origin::Positions && !truth.images.is_sorted_by_key(|image| &image.id) {
        refuse!(
            Images at truth.source,
            "{} does not list its images by ascending id, so the predictions' order is unclear; {advice}",
            truth.source
        );
    }
    Ok((0..predicted as u32).map(Some).collect())
}
