//! The partitions of a cluster's ledgers, one for each shard of the images. All are cut by one plan.
//!
//! No process knows every image, so images go by their ids between the steps.

use super::part::{Numbers, Part};
use super::plan::{Key, Plan, Sampler, Wanted, starts};
use super::stretch::Ranked;
use crate::base::error::Result;
use crate::base::id::Id;
use crate::base::parallel::Workers;
use crate::ledger::{ImageOrder, Ledger, LedgerCounts, number_images};
use crate::protocol::Protocol;
use crate::ranking::SummaryOptions;

/// What a plan needs to know of some shards.
pub struct Sample {
    pub(crate) counts: LedgerCounts,
    pub(crate) by_name: bool,
    /// A prediction's label, score and image, and how many predictions it stands for.
    pub(crate) predictions: Vec<(Id, f64, Id, usize)>,
}

impl Sample {
    /// `size` is the most that a partition is to hold.
    pub fn new(ledger: &Ledger, size: usize, workers: Workers) -> Result<Self> {
        let (classes, numbers) = ledger.number_classes()?;
        let start = || (Sampler::for_partitions_of(size.min(ledger.predictions() / 2)), Vec::new());
        let sampled = ledger.fold_batches(workers, start, |(sampler, taken), page, batch| {
            let (step, ids) = (sampler.step, &ledger.batches[batch].ids);
            sampler.pick(page, |class, entry| {
                let label = classes[numbers[batch][class as usize] as usize].label.clone();
                taken.push((label, entry.score, ids[entry.image as usize].clone(), step));
            });
            Ok(())
        })?;
        Ok(Self {
            counts: LedgerCounts::of(ledger, &classes, &numbers, workers)?,
            by_name: ledger.image_order() == ImageOrder::Name,
            predictions: sampled.into_iter().flat_map(|(_, taken)| taken).collect(),
        })
    }

    pub fn merged(samples: Vec<Self>) -> Self {
        Self {
            counts: LedgerCounts::merged(&Vec::from_iter(samples.iter().map(|sample| &sample.counts))),
            by_name: samples.iter().all(|sample| sample.by_name),
            predictions: samples.into_iter().flat_map(|sample| sample.predictions).collect(),
        }
    }
}

pub struct ClusterPlan {
    /// Its keys' images mean nothing to a shard, which looks up `first_images` instead.
    pub(crate) plan: Plan,
    pub(crate) by_name: bool,
    /// The image with which each partition begins, if it begins within a class.
    pub(crate) first_images: Vec<Option<Id>>,
}

/// A shard's part of a partition. Its images are positions in `ids`.
pub struct ShardPart {
    pub(crate) part: Part,
    pub(crate) ids: Vec<Id>,
}

impl ClusterPlan {
    /// A cluster's summary has no ledger to turn to, so it gets AP at every cap and lines at every threshold.
    /// There are at least as many partitions as `tasks`, where the predictions allow.
    pub fn new(protocol: Protocol, options: SummaryOptions, sample: Sample, tasks: usize) -> Self {
        let Sample { counts, by_name, predictions: sampled } = sample;
        let predictions: usize = counts.classes.iter().map(|class| class.predictions).sum();
        let size =
            (options.partition_size / protocol.lanes().words()).min(predictions.div_ceil(tasks.max(1)));
        let places = order(by_name).places(sampled.iter().map(|(_, _, image, _)| image));
        let (mut keys, mut images) = (Vec::new(), vec![None; places.len()]);
        for ((label, score, image, weight), place) in sampled.into_iter().zip(places) {
            keys.push((Key::new(counts.position(&label) as u32, score, place), weight));
            images[place as usize] = Some(image);
        }
        let starts = starts(&counts, keys, size.max(1));
        let first_image = |key: &Key| images.get(key.image as usize).filter(|_| key.score > 0)?.clone();
        let first_images = starts.iter().map(first_image).collect();
        let caps: Vec<_> = options.caps(&protocol).collect();
        let (lines, knots) = (0..protocol.iou_thresholds.len(), options.fitness_map50.is_some());
        let wanted = Wanted { integrated: caps.len(), caps, lines, knots };
        Self { plan: Plan { protocol, options, wanted, counts, starts }, by_name, first_images }
    }

    /// A shard's part of each partition.
    pub fn deal(&self, ledger: &Ledger, workers: Workers) -> Result<Vec<ShardPart>> {
        let (order, words) = (order(self.by_name), ledger.protocol.lanes().words());
        let images = number_images(&ledger.batches, order);
        let mut ids = vec![&Id::Int(0); images.iter().map(Vec::len).sum()];
        for (batch, places) in ledger.batches.iter().zip(&images) {
            batch.ids.iter().zip(places).for_each(|(id, &place)| ids[place as usize] = id);
        }
        let place = |first: &Id| ids.partition_point(|id| order.compare(id, first).is_lt()) as u32;
        let starts: Vec<_> = (self.plan.starts.iter().zip(&self.first_images))
            .map(|(&key, first)| Key { image: first.as_ref().map_or(0, place), ..key })
            .collect();
        let (classes, numbers) = ledger.number_classes()?;
        let in_plan = |&class: &u32| self.plan.counts.position(&classes[class as usize].label) as u32;
        let numbers: Vec<Vec<_>> =
            numbers.iter().map(|numbers| numbers.iter().map(in_plan).collect()).collect();
        let start = || Vec::from_iter(starts.iter().map(|_| Part::default()));
        let parts = ledger.fold_batches(workers.serial(), start, |parts, page, batch| {
            Part::deal(
                parts,
                &starts,
                page,
                Numbers { classes: &numbers[batch], images: &images[batch] },
                words,
            );
            Ok(())
        })?;

        let mut positions = vec![None; ids.len()];
        let with_ids = |mut part: Part| {
            let images = part.entries.iter().map(|entry| entry.image);
            let mut used: Vec<_> =
                images.filter(|&image| positions[image as usize].replace(0).is_none()).collect();
            used.sort_unstable();
            (0..).zip(&used).for_each(|(position, &image)| positions[image as usize] = Some(position));
            part.entries
                .iter_mut()
                .for_each(|entry| entry.image = positions[entry.image as usize].unwrap_or(0));
            used.iter().for_each(|&image| positions[image as usize] = None);
            ShardPart { part, ids: used.iter().map(|&image| ids[image as usize].clone()).collect() }
        };
        Ok(parts.into_iter().flatten().map(with_ids).collect())
    }

    /// Ranks a partition, given every shard's part of it.
    pub fn rank(&self, partition: usize, parts: Vec<ShardPart>, workers: Workers) -> Result<Ranked> {
        let places = order(self.by_name).places(parts.iter().flat_map(|part| &part.ids));
        let (mut whole, mut places, words) =
            (Part::default(), &places[..], self.plan.protocol.lanes().words());
        whole.entries.reserve_exact(parts.iter().map(|part| part.part.entries.len()).sum());
        for ShardPart { part, ids } in parts {
            whole.append(&part, |image| places[image as usize], words);
            places = &places[ids.len()..];
        }
        self.plan.rank(partition, &whole, workers)
    }
}

/// A cluster's tables always give ids.
fn order(by_name: bool) -> ImageOrder {
    if by_name { ImageOrder::Name } else { ImageOrder::Id }
}
