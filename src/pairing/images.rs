//! Decides which images of the two sides are the same.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::Options;
use crate::dataset::{Dataset, Image, Origin};
use crate::error::{Result, Warning};
use crate::id::Id;
use crate::parallel::Workers;
use crate::refuse;

const IMAGE_EXTENSIONS: [&str; 14] =
    ["jpg", "jpeg", "png", "bmp", "tif", "tiff", "webp", "gif", "jp2", "heic", "avif", "dng", "mpo", "pfm"];

/// An image's position in each dataset.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct PairedImage {
    pub truth: Option<u32>,
    pub predictions: Option<u32>,
    pub size: Option<[f64; 2]>,
}

/// Every image of the evaluation, by ascending id.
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

    let mut strangers = Vec::new();
    for (own, found) in (0..).zip(&found) {
        let Some(index) = *found else {
            strangers.push(own);
            continue;
        };
        let (id, image) = &mut images[index as usize];
        image.size = image.size.or(predictions.images[own as usize].size);
        if let Some(other) = image.predictions.replace(own) {
            let [a, b] = [other, own].map(|own| predictions.images[own as usize].id.quoted());
            refuse!("{}: {a} and {b} both name image {}; keep one", predictions.source, id.quoted());
        }
    }

    let none_shared = strangers.len() == found.len();
    if admits(truth, predictions, &strangers, none_shared, options, warnings)? {
        images.extend(strangers.iter().map(|&own| {
            let Image { id, size, .. } = predictions.images[own as usize].clone();
            (id, PairedImage { truth: None, predictions: Some(own), size })
        }));
    }
    if !truth.sizes.is_empty() {
        let (known, background) = images.split_at_mut(truth.images.len());
        let unknown: Vec<_> = background.iter().map(|(id, _)| Image::new(id.clone())).collect();
        for (paired, wanted) in [(known, &truth.images[..]), (background, &unknown[..])] {
            for ((_, image), found) in
                paired.iter_mut().zip(look_up(&truth.sizes, wanted, "the image sizes", workers)?)
            {
                image.size = found.and_then(|index| truth.sizes[index as usize].size).or(image.size);
            }
        }
    }
    // Sorting stretches first leaves the last sort, which cannot be interrupted, only runs to merge.
    for stretch in images.chunks_mut(1 << 17) {
        workers.check()?;
        stretch.sort_by(|a, b| a.0.cmp(&b.0));
    }
    images.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(images)
}

/// Whether predictions for images that the truth lacks count as false alarms on background images.
fn admits(
    truth: &Dataset,
    predictions: &Dataset,
    strangers: &[u32],
    none_shared: bool,
    options: &Options,
    warnings: &mut Vec<Warning>,
) -> Result<bool> {
    // Labelling tools write no XML for an empty image, and a detector run on the folder still covers it.
    let open =
        !truth.lists_images && (truth.origin != Origin::XmlFiles || predictions.origin == Origin::TextFiles);
    let strangers: Vec<_> = strangers.iter().filter(|&&own| predictions.boxes_in(own) > 0).collect();
    let Some(&&first) = strangers.first() else { return Ok(open) };
    let (place, id, source) =
        (predictions.mention(first), predictions.images[first as usize].id.quoted(), &truth.source);

    if none_shared
        && !options.partial
        && !truth.images.is_empty()
        && (open || options.drop_invalid || strangers.len() > 1)
    {
        refuse!(
            "{place}: image {id} is not in {source}, nor is any other predicted image (the truth has images \
             such as {}); check that both sides cover the same split and name images alike",
            truth.images[0].id.quoted()
        );
    }
    if open {
        // Flat columns have no way to list an empty image, so in a batch of them this is routine.
        if !options.partial {
            let message = format!(
                "predicted image(s) have no labels in {source} (first, {id}) and count as background, so their \
                 predictions are false alarms; remove those that belong to another split"
            );
            warnings.push(Warning::new("background-images", strangers.len(), message));
        }
    } else if options.drop_invalid {
        let count = strangers.iter().map(|&&own| predictions.boxes_in(own)).sum();
        let message = format!(
            "prediction(s) dropped because their image is not in {source}; first, {place}: image {id}"
        );
        warnings.push(Warning::new("unknown-images", count, message));
    } else {
        refuse!(
            "{place}: image {id} is not in {source} ({} unknown image(s) in all); list it there if it is a \
             background image, or check the split (--on-invalid drop, or on_invalid=\"drop\", leaves its \
             predictions out)",
            strangers.len()
        );
    }
    Ok(open)
}

/// A list with an entry per image follows the truth's order, where that has only one reading.
fn by_position(truth: &Dataset, predictions: &Dataset, workers: Workers) -> Result<Vec<Option<u32>>> {
    let (ours, theirs) = (predictions.images.len(), truth.images.len());
    let cure = "give each entry an \"image_id\"";
    if truth.origin == Origin::Records && !truth.lists_images {
        let position = |image: &Image| matches!(image.id, Id::Int(id) if (0..ours as i64).contains(&id));
        if !truth.images.iter().all(position) {
            refuse!("the truth's image ids are not positions in the list of predictions; {cure}");
        }
        return look_up(&truth.images, &predictions.images, &truth.source, workers);
    }
    if ours != theirs {
        refuse!(
            "the truth has {theirs} image(s) and the predictions have {ours}; give an entry for every image, empty ones too"
        );
    }
    if truth.origin != Origin::Positions && !truth.images.is_sorted_by_key(|image| &image.id) {
        refuse!(
            "{} does not list its images by ascending id, so the predictions' order is unclear; {cure}",
            truth.source
        );
    }
    Ok((0..ours as u32).map(Some).collect())
}

/// A way to name an image.
#[derive(Clone, Copy, PartialEq)]
enum Naming {
    Id,
    /// The file's path, without its extension.
    Path,
    /// The file's name, without its extension.
    Stem,
    /// The id, with digits read as a number: "000139" is 139.
    Number,
    /// The stem, with digits read as a number.
    StemNumber,
}

impl Naming {
    fn of(self, image: &Image) -> Option<Id> {
        let path = || image.file.as_deref().or(image.id.text()).map(without_extension);
        match self {
            Self::Id => Some(image.id.clone()),
            Self::Path => path().map(|path| Id::composed(path.replace('\\', "/").trim_start_matches("./"))),
            Self::Stem => path().map(|path| Id::composed(last_part(path))),
            Self::Number => Some(image.id.text().map_or_else(|| image.id.clone(), Id::parse)),
            Self::StemNumber => {
                Some(path().map_or_else(|| image.id.clone(), |path| Id::parse(last_part(path))))
            }
        }
    }
}

/// The same for any two ids that some naming takes for one image.
pub fn shard_key(id: &Id) -> u64 {
    Naming::StemNumber.of(&Image::new(id.clone())).map_or(0, |name| name.key())
}

fn without_extension(path: &str) -> &str {
    let known = |extension: &str| IMAGE_EXTENSIONS.iter().any(|known| known.eq_ignore_ascii_case(extension));
    let mut rest = path;
    while let Some((start, _)) = rest.rsplit_once('.').filter(|(_, extension)| known(extension)) {
        rest = start;
    }
    rest
}

fn last_part(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// Each wanted image's position in `known`. One naming serves all images, the first that finds the most:
/// choosing image by image could take one image's id for another's file name.
pub fn look_up(
    known: &[Image],
    wanted: &[Image],
    source: &str,
    workers: Workers,
) -> Result<Vec<Option<u32>>> {
    let nested = |image: &Image| Naming::Path.of(image).is_some_and(|path| path.to_string().contains('/'));
    let mut best = (0, vec![None; wanted.len()]);
    for naming in [Naming::Id, Naming::Path, Naming::Number, Naming::Stem, Naming::StemNumber] {
        // Where both sides spell out folders that agree, a/1 is not b/1.
        let folders_agree =
            || best.1.iter().zip(wanted).any(|(found, image)| Option::is_some(found) && nested(image));
        if best.0 == 2 * wanted.len() || (naming == Naming::Stem && folders_agree()) {
            break;
        }
        let mut positions: FxHashMap<Id, (u32, Option<u32>)> = FxHashMap::default();
        positions.reserve(known.len());
        for (index, name) in (0..).zip(known).filter_map(|(index, image)| Some((index, naming.of(image)?))) {
            workers.check_at(index as usize)?;
            positions.entry(name).and_modify(|held| held.1 = Some(index)).or_insert((index, None));
        }
        let mut found = Vec::with_capacity(wanted.len());
        for image in wanted {
            workers.check_at(found.len())?;
            found.push(naming.of(image).and_then(|name| positions.get(&name).copied()));
        }
        // An export may number the same files anew, so ids that contradict the file names lose a tie to them.
        let doubtful = |(found, image): (&Option<(u32, Option<u32>)>, &Image)| {
            found.is_some_and(|(index, twin)| {
                let files = image.file.as_deref().zip(known[index as usize].file.as_deref());
                let stem = |file| last_part(without_extension(file));
                files.is_some_and(|(ours, theirs)| twin.is_some() || stem(ours) != stem(theirs))
            })
        };
        let merit = 2 * found.iter().flatten().count() - usize::from(found.iter().zip(wanted).any(doubtful));
        if merit > best.0 {
            best = (merit, found);
        }
    }
    let single = |(found, image): (Option<(u32, Option<u32>)>, &Image)| match found {
        Some((first, Some(second))) => {
            let [a, b] = [first, second].map(|index| known[index as usize].id.quoted());
            refuse!(
                "image {} could be {a} or {b} in {source}; name it by its id or its whole path",
                image.id.quoted()
            )
        }
        _ => Ok(found.map(|found| found.0)),
    };
    best.1.into_iter().zip(wanted).map(single).collect()
}
