//! Cuts the images of two tables into shards, for a cluster to match.
//!
//! A shard is a range of the order that equal scores rank in. So tables that are sorted by image stay where
//! they were read, and what the shards find adds up in their order.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::names::{by_name, look_up};
use super::{Join, Options, UnknownImages, classes, images};
use crate::base::error::Result;
use crate::base::id::{Id, Interner};
use crate::base::parallel::Workers;
use crate::dataset::{Dataset, Image, Side};
use crate::read::table::batch::{Cell, Column};
use crate::read::table::{Survey, cells};

#[derive(Default)]
pub struct ShardPlan {
    /// For each predicted image that its id does not lead to: the id that it is scored under, and whether that
    /// is the truth's image.
    pub(crate) renamed: FxHashMap<Id, (Id, bool)>,
    /// The sizes that the caller gave, by the id that each image is scored under.
    pub(crate) sizes: FxHashMap<Id, [f64; 2]>,
    /// The first image of each shard but the first.
    pub(crate) cuts: Vec<Id>,
}

/// Rows, grouped by shard.
pub struct Grouped {
    /// Their positions. Within a shard, images come as they are first named, and each one's rows together and
    /// in input order. None if the shards are together as they stand.
    pub order: Option<Vec<u32>>,
    /// Each shard that has any, and how many.
    pub counts: Vec<(usize, usize)>,
}

/// A shard's images, joined.
pub struct JoinedShard {
    /// None if the classes cannot be joined. The whole refuses that too, but faults of its images come first.
    pub join: Option<Join>,
    pub ids: Vec<Id>,
    pub unknown: UnknownImages,
    /// The file or frame, and the row, of the first of those.
    pub first_unknown: Option<(String, u64)>,
}

impl ShardPlan {
    /// Joins the images that the surveys list as one machine would, and cuts shards of about `rows` rows.
    /// `outline` is the truth with no rows.
    pub fn new(
        [truth, predictions]: [&Survey; 2],
        outline: &Dataset,
        rows: f64,
        workers: Workers,
    ) -> Result<Self> {
        let taken: FxHashSet<_> = truth.images.iter().map(|image| &image.id).collect();
        let found = look_up(&truth.images, &predictions.images, &outline.source, workers)?;
        let renamed = |(Image { id, file, .. }, found): (&Image, Option<u32>)| {
            let scored_as = match found.map(|index| &truth.images[index as usize].id) {
                Some(true_id) if true_id != id => (true_id.clone(), true),
                // The id is another image's in the truth.
                None if taken.contains(id) => (file.as_deref().map_or_else(|| id.clone(), Id::from), false),
                _ => return None,
            };
            Some((id.clone(), scored_as))
        };
        let renamed = predictions.images.iter().zip(found.iter().copied()).filter_map(renamed).collect();
        let mut plan = Self { renamed, ..Self::default() };
        if !outline.sizes.is_empty() {
            let background = (predictions.images.iter().zip(found))
                .filter(|(_, found)| found.is_none() && !outline.lists_images)
                .map(|(image, _)| plan.scored_as(&image.id, Side::Predictions));
            let sizes = images::given_sizes(&outline.sizes, &truth.images, background.clone(), workers)?;
            let ids = truth.images.iter().map(|image| &image.id).chain(background);
            plan.sizes = ids.zip(sizes).filter_map(|(id, size)| Some((id.clone(), size?))).collect();
        }

        let true_sample = truth.sample.iter().map(|image| (&image.id, image.rows, false));
        let predicted = (predictions.sample.iter())
            .map(|image| (plan.scored_as(&image.id, Side::Predictions), image.rows, image.starts_chunk));
        let mut sample: Vec<_> = true_sample.chain(predicted).collect();
        sample.sort_by(|a, b| by_name(a.0, b.0).then(b.2.cmp(&a.2)));
        let (mut cuts, mut held) = (Vec::new(), 0.0);
        for alike in sample.chunk_by(|a, b| a.0 == b.0) {
            // A shard that starts where a chunk of sorted predictions does needs none of them moved.
            let (id, _, starts_chunk) = alike[0];
            if held >= rows * if starts_chunk { 0.5 } else { 1.5 } {
                cuts.push(id.clone());
                held = 0.0;
            }
            held += alike.iter().map(|image| image.1).sum::<f64>();
        }
        plan.cuts = cuts;
        Ok(plan)
    }

    /// Shards that begin at these ids, after the first.
    pub fn at(cuts: &[i64]) -> Self {
        Self { cuts: cuts.iter().copied().map(Id::Int).collect(), ..Self::default() }
    }

    fn scored_as<'a>(&'a self, id: &'a Id, side: Side) -> &'a Id {
        self.renamed.get(id).filter(|_| side == Side::Predictions).map_or(id, |(id, _)| id)
    }

    /// `id` is the one that the image is scored under.
    fn shard_of(&self, id: &Id) -> usize {
        self.cuts.partition_point(|cut| by_name(cut, id).is_le())
    }

    /// Groups consecutive batches of one side. Each is its column of images, and its length.
    pub fn group(&self, side: Side, batches: &[(Column, usize)]) -> Grouped {
        let (mut ids, mut runs, mut image) = (Interner::default(), Vec::<(u32, u32)>::new(), 0);
        for (images, rows) in batches {
            let mut previous = Cell::Null;
            for cell in (0..*rows).map(|row| images.cell(row)) {
                // The survey has dealt with a row that names no image, which goes with the row before.
                match cell {
                    Cell::Int(id) if cell != previous => image = ids.int(id),
                    Cell::Null => {}
                    _ if cell == previous => {}
                    _ => image = cells::image(cell, &mut ids).unwrap_or(image),
                }
                previous = cell;
                match runs.last_mut() {
                    Some(run) if run.0 == image => run.1 += 1,
                    _ => runs.push((image, 1)),
                }
            }
        }
        let mut shards: Vec<_> = ids.ids.iter().map(|id| self.shard_of(self.scored_as(id, side))).collect();
        shards.resize(shards.len().max(1), 0);
        Grouped::of(&runs, &shards)
    }

    /// Joins the rows of one shard. The predictions may hold other shards' images too, which are left out.
    /// Whether unknown images are refused is left to the whole.
    pub fn join(
        &self,
        shard: usize,
        truth: Arc<Dataset>,
        predictions: &Dataset,
        options: &Options,
        workers: Workers,
    ) -> Result<JoinedShard> {
        let positions: FxHashMap<_, _> = truth.images.iter().map(|image| &image.id).zip(0..).collect();
        let find = |image: &Image| match self.renamed.get(&image.id) {
            Some((_, false)) => None,
            renamed => positions.get(renamed.map_or(&image.id, |(id, _)| id)).copied(),
        };
        let found: Vec<_> = predictions.images.iter().map(find).collect();
        let is_own = |image: &u32| {
            self.shard_of(self.scored_as(&predictions.images[*image as usize].id, Side::Predictions)) == shard
        };
        let listed: Vec<_> = UnknownImages::listed(predictions, &found).filter(is_own).collect();
        let unknown = UnknownImages::among(predictions, &listed, &found);
        let first_unknown = listed.first().and_then(|&image| {
            let (block, row) = predictions.rows.mentions[image as usize]?;
            Some((predictions.rows.blocks[block as usize].place.clone(), row))
        });

        let mut predictions = predictions.clone();
        for (position, _) in found.iter().enumerate().filter(|(_, found)| found.is_none()) {
            if let Some((id, _)) = self.renamed.get(&predictions.images[position].id) {
                Arc::make_mut(&mut predictions.images)[position].id = id.clone();
            }
        }
        let mut paired = images::pair(&truth, &predictions, &found, |_| Ok(()), &mut Vec::new(), workers)?;
        paired.iter_mut().for_each(|(id, image)| image.size = self.sizes.get(id).copied().or(image.size));
        let own =
            paired.into_iter().filter(|(id, image)| image.truth.is_some() || self.shard_of(id) == shard);
        let (ids, images) = own.unzip();
        let join = Join::of_images(truth, Arc::new(predictions), images, options).ok();
        Ok(JoinedShard { join, ids, unknown, first_unknown })
    }
}

impl Grouped {
    /// Each run is an image and a count of consecutive rows. `shards` has each image's shard.
    fn of(runs: &[(u32, u32)], shards: &[usize]) -> Self {
        let mut rows = vec![0; shards.len()];
        runs.iter().for_each(|&(image, count)| rows[image as usize] += count);
        let mut images = Vec::from_iter(0..shards.len());
        images.sort_by_key(|&image| shards[image]);
        let counts = images.chunk_by(|&a, &b| shards[a] == shards[b]);
        let counts = counts.map(|alike| (shards[alike[0]], alike.iter().map(|&at| rows[at] as usize).sum()));
        let counts = counts.filter(|&(_, count)| count > 0).collect();
        if runs.is_sorted_by_key(|run| shards[run.0 as usize]) {
            return Self { order: None, counts };
        }
        // Rows that stand together are much quicker to read and to match.
        let (mut places, mut end) = (rows, 0);
        images.iter().for_each(|&image| (places[image], end) = (end, end + places[image]));
        let mut order = vec![0; end as usize];
        let of_rows = runs.iter().flat_map(|&(image, count)| (0..count).map(move |_| image as usize));
        of_rows.zip(0..).for_each(|(image, row)| {
            order[places[image] as usize] = row;
            places[image] += 1;
        });
        Self { order: Some(order), counts }
    }
}

/// Whether predictions that were read under the survey of their own chunk were scored as they would be under
/// their table's. Each pair is a survey and the predictions that are read under it, with no rows.
pub fn is_read_alike(
    truth: &Dataset,
    [chunk, whole]: [(&Survey, &Dataset); 2],
    options: &Options,
) -> Result<bool> {
    let (early, last) = (classes::join(truth, chunk.1, options)?, classes::join(truth, whole.1, options)?);
    let same = |before: u32, now: u32| early.classes[before as usize] == last.classes[now as usize];
    let labels = whole.0.classes.iter().map(|class| &class.label);
    let by_label: FxHashMap<_, _> = labels.zip(&last.of_predictions).collect();
    let mut predicted = chunk.0.classes.iter().zip(&early.of_predictions);
    Ok((chunk.0.classes.is_empty() || chunk.1.normalized == whole.1.normalized)
        && chunk.0.sizes_images == whole.0.sizes_images
        && early.of_truth.iter().zip(&last.of_truth).all(|(&before, &now)| same(before, now))
        && predicted
            .all(|(class, &before)| by_label.get(&class.label).is_some_and(|&&now| same(before, now))))
}
