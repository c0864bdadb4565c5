//! Two evaluations on one truth: whether they are that, and which images they disagree about most.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::base::error::Result;
use crate::base::id::Id;
use crate::dataset::Image;
use crate::ledger::first_changed;
use crate::ranking::{ImageCounts, Ranking};
use crate::refuse;

/// The images of two rankings together, by ascending id. The two can differ, since a truth that lists no
/// background image leaves each ranking only the background images that it has predictions for.
pub struct ImagePool {
    pub images: Vec<Image>,
    /// For each of the two rankings, its images' positions in `images`.
    pub places: [Vec<u32>; 2],
}

/// An image on which the second ranking makes more or fewer mistakes than the first.
pub struct ChangedImage {
    pub image: Image,
    pub counts: [ImageCounts; 2],
    /// The second ranking's false alarms and misses, less those of the first.
    pub difference: i64,
}

impl ImagePool {
    pub fn new(rankings: [&Ranking; 2]) -> Self {
        let lists = rankings.map(Ranking::image_list);
        let mut images: Vec<_> = lists.iter().rev().flatten().map(|(image, _)| image.clone()).collect();
        // Of two entries for one image, the one that names a file is kept.
        images.sort_by(|a, b| (&a.id, a.file.is_none()).cmp(&(&b.id, b.file.is_none())));
        images.dedup_by(|a, b| a.id == b.id);
        let place = |(image, _): &(Image, bool)| images.partition_point(|held| held.id < image.id) as u32;
        Self { places: lists.map(|list| list.iter().map(place).collect()), images }
    }

    /// Both rankings' counts for each image. `confidences` has one for each class of each ranking.
    fn counts(
        &self,
        rankings: [&Ranking; 2],
        threshold: usize,
        confidences: [&[f64]; 2],
    ) -> Vec<[ImageCounts; 2]> {
        let mut pooled = vec![[ImageCounts::default(); 2]; self.images.len()];
        for side in 0..2 {
            let counts = rankings[side].image_counts(threshold, confidences[side]);
            for (&place, counts) in self.places[side].iter().zip(counts) {
                pooled[place as usize][side] = counts;
            }
        }
        pooled
    }
}

/// Pools the images of two rankings, or refuses them if their truths differ.
pub fn pool_on_same_truth(rankings: [&Ranking; 2]) -> Result<ImagePool> {
    const ADVICE: &str = "score both on the same truth, with the same image ids";
    let unequal = |kind: &str, id: &Id, [a, b]: [u64; 2]| {
        let id = id.quoted();
        format!("{kind} {id} has {a} truth(s) in a and {b} in b; {ADVICE}, or take the same subset of each")
    };
    let pool = ImagePool::new(rankings);
    let none_kept = rankings.map(|ranking| vec![f64::INFINITY; ranking.classes.len()]);
    for (image, [a, b]) in pool.images.iter().zip(pool.counts(rankings, 0, [&none_kept[0], &none_kept[1]])) {
        if a.truths != b.truths {
            refuse!(Images, "{}", unequal("image", &image.id, [a.truths as u64, b.truths as u64]));
        }
    }
    let mut by_class = BTreeMap::<&Id, [u64; 2]>::new();
    for (side, ranking) in rankings.iter().enumerate() {
        for ranked in &ranking.classes {
            by_class.entry(&ranked.class.label).or_default()[side] = ranked.positives(0);
        }
    }
    if let Some((label, truths)) = by_class.into_iter().find(|(_, [a, b])| a != b) {
        refuse!(Classes, "{}", unequal("class", label, truths));
    }
    if let Some(image) = first_changed(rankings[0].image_places(), rankings[1].image_places()) {
        refuse!(
            Images,
            "image {} has other true objects in a than in b, so the difference would not be the models'; \
             {ADVICE}",
            image.quoted()
        );
    }
    Ok(pool)
}

/// The `count` images whose number of mistakes changed most. Of equal changes, those for the worse come
/// first.
pub fn changed_images(
    rankings: [&Ranking; 2],
    threshold: usize,
    confidences: [&[f64]; 2],
    count: usize,
) -> Vec<ChangedImage> {
    let pool = ImagePool::new(rankings);
    let counts = pool.counts(rankings, threshold, confidences);
    let change = |(image, [a, b]): (Image, [ImageCounts; 2])| {
        let difference = (b.fp + b.misses()) - (a.fp + a.misses());
        (difference != 0).then_some(ChangedImage { image, counts: [a, b], difference })
    };
    let mut changed: Vec<_> = pool.images.into_iter().zip(counts).filter_map(change).collect();
    changed.sort_by_key(|image| Reverse((image.difference.abs(), image.difference)));
    changed.truncate(count);
    changed
}
