//! Decides which images of the two sides are the same.

use rustc_hash::FxHashSet;

use super::Options;
use super::names::{by_name, look_up};
use crate::base::error::{Result, Warning, setting};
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
    let paired = |(index, image): (usize, &Image)| {
        (image.id.clone(), PairedImage { truth: Some(index as u32), predictions: None, size: image.size })
    };
    let mut images: Vec<_> = truth.images.iter().enumerate().map(paired).collect();
    let found = match predictions.origin {
        Origin::Positions => by_position(truth, predictions, workers)?,
        _ => look_up(&truth.images, &predictions.images, &truth.source, workers)?,
    };

    let mut unknown = Vec::new();
    for (predicted, found) in (0..).zip(&found) {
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

    let none_shared = unknown.len() == found.len();
    if !unknown.is_empty() && admits(truth, predictions, &unknown, none_shared, options, warnings)? {
        // Where file names settled the join, an unknown image's id may be another image's too.
        let mut taken: FxHashSet<Id> = images.iter().map(|image| image.0.clone()).collect();
        for &predicted in &unknown {
            let Image { id, file, size, .. } = predictions.images[predicted as usize].clone();
            let id = file.filter(|_| !taken.insert(id.clone())).map_or(id, |file| file.as_str().into());
            images.push((id, PairedImage { truth: None, predictions: Some(predicted), size }));
        }
    }
    if !truth.sizes.is_empty() {
        let (known, background) = images.split_at_mut(truth.images.len());
        let added: Vec<_> = background.iter().map(|(id, _)| Image::new(id.clone())).collect();
        for (paired, wanted) in [(known, &truth.images[..]), (background, &added[..])] {
            for ((_, image), found) in
                paired.iter_mut().zip(look_up(&truth.sizes, wanted, "the image sizes", workers)?)
            {
                image.size = found.and_then(|index| truth.sizes[index as usize].size).or(image.size);
            }
        }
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

/// Whether predictions for images that the truth lacks count as false alarms on background images.
fn admits(
    truth: &Dataset,
    predictions: &Dataset,
    unknown: &[u32],
    none_shared: bool,
    options: &Options,
    warnings: &mut Vec<Warning>,
) -> Result<bool> {
    // Labelling tools write no XML for an empty image, and a detector run on the folder still covers it.
    let open = !truth.lists_images
        && (truth.origin != Origin::AnnotationFiles || predictions.origin == Origin::TextFiles);
    let unknown: Vec<_> = unknown.iter().filter(|&&image| predictions.boxes_in(image) > 0).collect();
    let Some(&&first) = unknown.first() else { return Ok(open) };
    let (place, id, source) =
        (predictions.mention(first), predictions.images[first as usize].quoted(), &truth.source);

    if none_shared
        && !options.partial
        && !truth.images.is_empty()
        && (open || options.drop_invalid || unknown.len() > 1)
    {
        refuse!(
            Images at predictions.source,
            "{place}: image {id} is not in {source}, nor is any other predicted image (the truth has images \
             such as {}); check that both sides cover the same split and name images alike",
            truth.images[0].quoted()
        );
    }
    if open {
        // Flat columns have no way to list an empty image, so in a batch of them this is routine.
        if !options.partial {
            let message = format!(
                "predicted image(s) have no labels in {source} (first, {id}) and count as background, so \
                 their predictions are false alarms; remove those that belong to another split"
            );
            warnings.push(Warning::new("background-images", unknown.len(), message));
        }
    } else if options.drop_invalid {
        let count = unknown.iter().map(|&&image| predictions.boxes_in(image)).sum();
        let message = format!(
            "prediction(s) dropped because their image is not in {source}; first, {place}: image {id}"
        );
        warnings.push(Warning::new("unknown-images", count, message));
    } else {
        refuse!(
            Images at predictions.source,
            "{place}: image {id} is not in {source} ({} unknown image(s) in all); list it there if it is a \
             background image, or check the split; {} leaves its predictions out",
            unknown.len(),
            setting("on_invalid", "drop")
        );
    }
    Ok(open)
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
