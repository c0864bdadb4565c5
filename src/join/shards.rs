//! Cuts the images of two tables into shards, for a cluster to match.
//!
//! A shard is a range of the order that equal scores rank in. So tables that are sorted by image stay where
//! they were read, and what the shards find adds up in their order.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::names::{by_name, look_up};
use super::{Join, Options, UnknownImages, images};
use crate::base::error::Result;
use crate::base::id::{Id, Interner};
use crate::base::parallel::Workers;
use crate::dataset::{Dataset, Image, Side};
use crate::read::table::batch::{Cell, Column};
use crate::read::table::{Survey, cells};

pub struct ShardPlan {
    /// For each predicted image that its id does not lead to: the id that it is scored under, and whether that
    /// is the truth's image.
    pub(crate) renamed: FxHashMap<Id, (Id, bool)>,
    /// The first image of each shard but the first.
    pub(crate) cuts: Vec<Id>,
}

/// Rows, grouped by shard.
pub struct Grouped {
    /// Their positions, in input order within a shard. None if they are grouped as they stand.
    pub order: Option<Vec<u32>>,
    /// Each shard that has any, and how many.
    pub counts: Vec<(usize, usize)>,
}

/// A shard's images, joined.
pub struct JoinedShard {
    pub join: Join,
    pub ids: Vec<Id>,
    pub unknown: UnknownImages,
    /// The file or frame, and the row, of the first of those.
    pub first_unknown: Option<(String, u64)>,
}

impl ShardPlan {
    /// Joins the images that the surveys list as one machine would, and cuts shards of about `rows` rows.
    /// `source` names the truth.
    pub fn new(
        [truth, predictions]: [&Survey; 2],
        source: &str,
        rows: f64,
        workers: Workers,
    ) -> Result<Self> {
        let taken: FxHashSet<_> = truth.images.iter().map(|image| &image.id).collect();
        let found = look_up(&truth.images, &predictions.images, source, workers)?;
        let renamed = |(Image { id, file, .. }, found): (&Image, Option<u32>)| {
            let scored_as = match found.map(|index| &truth.images[index as usize].id) {
                Some(true_id) if true_id != id => (true_id.clone(), true),
                // The id is another image's in the truth.
                None if taken.contains(id) => (file.as_deref().map_or_else(|| id.clone(), Id::from), false),
                _ => return None,
            };
            Some((id.clone(), scored_as))
        };
        let renamed = predictions.images.iter().zip(found).filter_map(renamed).collect();
        let mut plan = Self { renamed, cuts: Vec::new() };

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

    fn scored_as<'a>(&'a self, id: &'a Id, side: Side) -> &'a Id {
        self.renamed.get(id).filter(|_| side == Side::Predictions).map_or(id, |(id, _)| id)
    }

    /// Groups consecutive batches of one side. Each is its column of images, and its length.
    pub fn group(&self, side: Side, batches: &[(Column, usize)]) -> Grouped {
        let as_integer = |id: &Id| if let Id::Int(id) = id { Some(*id) } else { None };
        let is_renamed = side == Side::Predictions && !self.renamed.is_empty();
        let integer_cuts: Option<Vec<i64>> =
            self.cuts.iter().map(as_integer).collect::<Option<_>>().filter(|_| !is_renamed);
        let (mut ids, mut shard_of) = (Interner::default(), Vec::new());
        let mut look_up = |cell| {
            let number = cells::image(cell, &mut ids).ok()?;
            for id in &ids.ids[shard_of.len()..] {
                let id = self.scored_as(id, side);
                shard_of.push(self.cuts.partition_point(|cut| by_name(cut, id).is_le()));
            }
            Some(shard_of[number as usize])
        };

        // Each run is a shard, and how many consecutive rows go there.
        let (mut runs, mut shard): (Vec<(u32, u32)>, _) = (Vec::new(), 0);
        for (images, rows) in batches {
            let mut previous = Cell::Null;
            for cell in (0..*rows).map(|row| images.cell(row)) {
                match (cell, &integer_cuts) {
                    (Cell::Int(id), Some(cuts)) => shard = cuts.partition_point(|&cut| cut <= id),
                    // The survey has dealt with a row that names no image, which goes with the row before.
                    (Cell::Null, _) => {}
                    _ if cell == previous => {}
                    _ => (shard, previous) = (look_up(cell).unwrap_or(shard), cell),
                }
                match runs.last_mut() {
                    Some(run) if run.0 == shard as u32 => run.1 += 1,
                    _ => runs.push((shard as u32, 1)),
                }
            }
        }
        Grouped::of(&runs, self.cuts.len() + 1)
    }

    /// Joins one shard's rows. Whether unknown images are refused is left to the whole.
    pub fn join(
        &self,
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
        let unknown = UnknownImages::of(predictions, &found);
        let first_unknown = UnknownImages::listed(predictions, &found).next().and_then(|image| {
            let (block, row) = predictions.rows.mentions[image as usize]?;
            Some((predictions.rows.blocks[block as usize].place.clone(), row))
        });

        let mut predictions = predictions.clone();
        for (position, _) in found.iter().enumerate().filter(|(_, found)| found.is_none()) {
            if let Some((id, _)) = self.renamed.get(&predictions.images[position].id) {
                Arc::make_mut(&mut predictions.images)[position].id = id.clone();
            }
        }
        let paired = images::pair(&truth, &predictions, &found, |_| Ok(()), &mut Vec::new(), workers)?;
        let (ids, images) = paired.into_iter().unzip();
        let join = Join::of_images(truth, Arc::new(predictions), images, options)?;
        Ok(JoinedShard { join, ids, unknown, first_unknown })
    }
}

impl Grouped {
    fn of(runs: &[(u32, u32)], shards: usize) -> Self {
        let mut counts = vec![0; shards];
        runs.iter().for_each(|&(shard, rows)| counts[shard as usize] += rows as usize);
        let order = (!runs.is_sorted_by_key(|run| run.0)).then(|| {
            let starts = counts.iter().scan(0, |end, count| Some(std::mem::replace(end, *end + count)));
            let (mut places, mut order): (Vec<_>, _) = (starts.collect(), vec![0; counts.iter().sum()]);
            let of_rows = runs.iter().flat_map(|&(shard, rows)| (0..rows).map(move |_| shard as usize));
            of_rows.zip(0..).for_each(|(shard, row)| {
                order[places[shard]] = row;
                places[shard] += 1;
            });
            order
        });
        Self { order, counts: counts.into_iter().enumerate().filter(|&(_, count)| count > 0).collect() }
    }
}
