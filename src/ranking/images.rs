//! A ranking by image: the images' ids and files, each one's counts, and a ledger of only some of them.

use std::sync::Arc;

use super::Ranking;
use crate::base::error::Result;
use crate::base::id::Id;
use crate::base::parallel::Workers;
use crate::dataset::{Dataset, Image};
use crate::join::{Options, look_up};
use crate::ledger::{Batch, Ledger};
use crate::refuse;

/// One image's hits, false alarms and counted truths.
#[derive(Debug, Clone, Copy, Default)]
pub struct ImageCounts {
    pub tp: i64,
    pub fp: i64,
    pub truths: i64,
}

impl ImageCounts {
    pub fn misses(self) -> i64 {
        self.truths - self.tp
    }
}

impl Ranking {
    /// Each image's id, its batch, and its position there.
    pub fn image_places(&self) -> impl Iterator<Item = (Id, &Batch, usize)> {
        self.batches.iter().zip(&self.image_numbers).flat_map(|(batch, numbers)| {
            numbers
                .iter()
                .enumerate()
                .map(move |(index, &number)| (id(batch, index, number), &**batch, index))
        })
    }

    /// Each image, and whether its boxes are in fractions of an unknown size. Its file and size are known
    /// only if the boxes were kept.
    pub fn image_list(&self) -> Vec<(Image, bool)> {
        let mut images = vec![(Image::new(Id::Int(0)), false); self.images()];
        for (batch, numbers) in self.batches.iter().zip(&self.image_numbers) {
            for (index, &number) in numbers.iter().enumerate() {
                let (image, fractions) = &mut images[number as usize];
                image.id = id(batch, index, number);
                if let Some(join) = &batch.boxes {
                    let paired = join.images[index];
                    let sides = [(&join.truth, paired.truth), (&join.predictions, paired.predictions)];
                    let file = |&(side, image): &(&Arc<Dataset>, Option<u32>)| {
                        let stated = side.images[image? as usize].file.as_deref();
                        stated.or(side.picture(image?)).map(String::from)
                    };
                    image.file = sides.iter().find_map(file);
                    (image.size, *fractions) = (paired.size, join.in_fractions(index));
                }
            }
        }
        images
    }

    /// Each image's picture, if its truth was found beside one. A name that an input states is
    /// never taken for one.
    pub fn pictures(&self) -> Vec<Option<&str>> {
        let mut pictures = vec![None; self.images()];
        for (batch, numbers) in self.batches.iter().zip(&self.image_numbers) {
            let Some(join) = &batch.boxes else { continue };
            for (image, &number) in join.images.iter().zip(numbers) {
                pictures[number as usize] = image.truth.and_then(|image| join.truth.picture(image));
            }
        }
        pictures
    }

    /// The numbers of images that are named by id or by file, as predictions may name them.
    fn find_images(&self, names: Vec<Id>, workers: Workers) -> Result<Vec<u32>> {
        let known: Vec<Image> = self.image_list().into_iter().map(|(image, _)| image).collect();
        let wanted: Vec<Image> = names.into_iter().map(Image::new).collect();
        let found = look_up(&known, &wanted, "the result", workers)?;
        if let Some(first) = found.iter().position(Option::is_none) {
            let (name, count) =
                (wanted[first].id.quoted(), found.iter().filter(|number| number.is_none()).count());
            let example =
                known.first().map_or("none".into(), |image| format!("such as {}", image.id.quoted()));
            refuse!(
                Argument at "image_ids",
                "image {name} is not in the result ({count} unknown image(s) in all); give the ids of scored \
                 images ({example})"
            );
        }
        Ok(found.into_iter().flatten().collect())
    }

    /// Each image's counts, with each class at its own confidence.
    pub fn image_counts(&self, threshold: usize, confidences: &[f64]) -> Vec<ImageCounts> {
        let mut images = vec![ImageCounts::default(); self.images()];
        for (class, &confidence) in self.classes.iter().zip(confidences) {
            for (image, hit) in self.kept(class, threshold, confidence) {
                images[image as usize].tp += i64::from(hit);
                images[image as usize].fp += i64::from(!hit);
            }
            class.counted_truths(0).for_each(|image| images[image as usize].truths += 1);
        }
        images
    }

    /// A ledger of the named images. It keeps every class, and none of the warnings, which are about the
    /// whole.
    pub fn subset(&self, names: Vec<Id>, options: Options, workers: Workers) -> Result<Ledger> {
        let mut wanted = vec![false; self.images()];
        self.find_images(names, workers)?.into_iter().for_each(|image| wanted[image as usize] = true);
        let narrowed = |(batch, numbers): (&Arc<Batch>, &Vec<u32>)| {
            let kept: Vec<usize> =
                (0..numbers.len()).filter(|&index| wanted[numbers[index] as usize]).collect();
            let ids = kept.iter().map(|&index| id(batch, index, numbers[index])).collect();
            Ok(Arc::new(Batch { ids, numbered: false, ..batch.select(&kept)? }))
        };
        let mut ledger = Ledger::new(self.protocol.clone(), options);
        ledger.extend(
            &self.batches.iter().zip(&self.image_numbers).map(narrowed).collect::<Result<Vec<_>>>()?,
        )?;
        Ok(ledger)
    }
}

/// An image that came without an id goes by its number.
fn id(batch: &Batch, index: usize, number: u32) -> Id {
    if batch.numbered { Id::Int(number.into()) } else { batch.ids[index].clone() }
}
