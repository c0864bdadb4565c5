//! Cuts a ledger by class and score, for a ranking too large to make at once.
//!
//! A partition holds some whole classes, or a range of the scores of one large class. A cluster has a ledger
//! for each shard of the images. All are cut by one plan, and the parts of one number are merged.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::SummaryOptions;
use crate::base::error::{Result, Warning};
use crate::base::id::Id;
use crate::base::parallel::Workers;
use crate::curves::sweep::Sweep;
use crate::dataset::{Class, Dataset};
use crate::join::Options;
use crate::ledger::{Batch, Entry, EntryKind, Ledger, LedgerCounts, Page, PageWriter};
use crate::protocol::Protocol;
use crate::refuse;

/// How many scores a plan is made from, over all shards.
const SAMPLE: usize = 1 << 13;
/// The most scores that a cluster sends to its client to find the best F1.
const CLUSTER_EXACT_LIMIT: f64 = (1 << 22) as f64;

/// What a plan needs to know of one ledger.
pub struct LedgerSample {
    pub(crate) counts: LedgerCounts,
    /// The class and score of evenly spread predictions, and of evenly spread matched ones.
    pub(crate) scores: Vec<(usize, f64)>,
    pub(crate) matched_scores: Vec<(usize, f64)>,
}

/// What a plan needs to know of one shard.
pub struct ShardSample {
    pub(crate) ledger: LedgerSample,
    /// The name of the truth and of the predictions, and how many images each has in the shard.
    pub(crate) sides: [(String, usize); 2],
}

impl ShardSample {
    pub fn new(ledger: &Ledger, sides: [&Dataset; 2], shards: usize, workers: Workers) -> Result<Self> {
        Ok(Self {
            ledger: Partitioner::new(ledger)?.sample(shards, workers)?,
            sides: sides.map(|side| (side.source.clone(), side.images.len())),
        })
    }
}

/// Where a class's predictions go: to the partition `first`, and one further for each of the falling `cuts`
/// that their score is below. So equal scores stay together.
#[derive(Clone)]
pub struct Placement {
    pub(crate) first: usize,
    pub(crate) cuts: Vec<f64>,
}

impl Placement {
    pub(super) fn last(&self) -> usize {
        self.first + self.cuts.len()
    }
}

/// How a ledger is cut, and what is read from each partition.
#[derive(Clone)]
pub struct PartitionPlan {
    pub(crate) protocol: Protocol,
    pub(crate) options: SummaryOptions,
    pub(crate) counts: LedgerCounts,
    /// A class has none if it has no predictions. A class that is cut shares no partition with another.
    pub(crate) placements: Vec<Option<Placement>>,
    /// The falling confidences of the thinned sweeps.
    pub(crate) grid: Vec<f64>,
    /// The IoU thresholds that get thinned sweeps.
    pub(crate) thresholds: Vec<usize>,
    /// If more predictions than this lie near the best F1, the best confidence of the grid stands for it.
    pub(crate) exact_limit: f64,
}

impl PartitionPlan {
    pub(super) fn new(protocol: &Protocol, options: SummaryOptions, samples: &[LedgerSample]) -> Self {
        let counts = LedgerCounts::merged(&samples.iter().map(|sample| &sample.counts).collect::<Vec<_>>());
        let mut by_class = vec![Vec::new(); counts.classes.len()];
        for sample in samples {
            for &(class, score) in &sample.scores {
                by_class[counts.position(&sample.counts.classes[class].class.label)].push(score);
            }
        }
        let matched = samples.iter().flat_map(|sample| &sample.matched_scores).map(|&(_, score)| score);
        let lowest = counts.score_range.map(|(lowest, _)| lowest);
        let required: Vec<f64> = lowest.into_iter().chain(options.confidences.iter().copied()).collect();
        Self {
            protocol: protocol.clone(),
            grid: grid(by_class.concat(), matched.collect(), required, options.curve_points),
            placements: placements(&counts, by_class, options.partition_size.max(1)),
            thresholds: vec![options.main],
            exact_limit: f64::INFINITY,
            options,
            counts,
        }
    }

    /// A cluster's summary has no ledger to turn to, so it gets sweeps at every threshold. There are at least
    /// as many partitions as `tasks`, where the scores allow.
    pub fn for_cluster(
        protocol: &Protocol,
        mut options: SummaryOptions,
        mut shards: Vec<ShardSample>,
        tasks: usize,
    ) -> Result<Self> {
        check_unlabelled_images(&mut shards)?;
        let samples: Vec<_> = shards.into_iter().map(|shard| shard.ledger).collect();
        let classes = samples.iter().flat_map(|sample| &sample.counts.classes);
        let predictions: usize = classes.map(|class| class.predictions).sum();
        options.partition_size = options.partition_size.min(predictions.div_ceil(tasks.max(1)));
        let thresholds = (0..protocol.iou_thresholds.len()).collect();
        Ok(Self { thresholds, exact_limit: CLUSTER_EXACT_LIMIT, ..Self::new(protocol, options, &samples) })
    }

    pub(super) fn partitions(&self) -> usize {
        self.placements.iter().flatten().next_back().map_or(0, |placement| placement.last() + 1)
    }
}

/// One shard cannot tell whether predicted images without labels are a few, or all.
fn check_unlabelled_images(shards: &mut [ShardSample]) -> Result<()> {
    let [labelled, predicted] = [0, 1].map(|side| shards.iter().map(|shard| shard.sides[side].1).sum());
    let images: usize = shards.iter().map(|shard| shard.ledger.counts.images).sum();
    let unlabelled = images.saturating_sub(labelled);
    let Some(ShardSample { ledger, sides: [(truth, _), (predictions, _)] }) =
        shards.first_mut().filter(|_| unlabelled > 0)
    else {
        return Ok(());
    };
    if labelled > 0 && unlabelled == predicted {
        refuse!(
            Images at predictions,
            "no image of {predictions} is in {truth}; check that both sides cover the same split and name \
             images alike"
        );
    }
    let message = format!(
        "predicted image(s) have no labels in {truth} and count as background, so their predictions are \
         false alarms; remove those that belong to another split"
    );
    ledger.counts.warnings.push(Warning::new("background-images", unlabelled, message));
    Ok(())
}

/// Small classes share a partition of up to `size` predictions. A larger one is cut at its sampled scores.
fn placements(counts: &LedgerCounts, samples: Vec<Vec<f64>>, size: usize) -> Vec<Option<Placement>> {
    let (mut partitions, mut room) = (0, 0);
    let mut placements = Vec::new();
    for (count, sample) in counts.classes.iter().map(|class| class.predictions).zip(samples) {
        if count > room {
            (partitions, room) = (partitions + 1, size);
        }
        let edges = if count > size { quantiles(sample, count.div_ceil(size) + 1) } else { Vec::new() };
        let cuts = if let [_, inner @ .., _] = &edges[..] { inner.to_vec() } else { Vec::new() };
        let further = cuts.len();
        placements.push((count > 0).then(|| Placement { first: partitions - 1, cuts }));
        (partitions, room) = (partitions + further, room.saturating_sub(count));
    }
    placements
}

/// Up to `points - 1` falling confidences, which leaves room for that of the best F1. Most predictions match
/// nothing, so half of the points follow the matched ones, where the curves bend.
fn grid(scores: Vec<f64>, matched: Vec<f64>, required: Vec<f64>, points: usize) -> Vec<f64> {
    let room = points.saturating_sub(1 + required.len());
    let mut chosen = distinct_falling(scores.clone());
    if chosen.len() > room {
        chosen = [quantiles(scores, room / 2), quantiles(matched, room / 2)].concat();
    }
    distinct_falling([chosen, required].concat())
}

/// Up to `count` distinct scores, evenly spread by rank, from the highest to the lowest.
fn quantiles(mut scores: Vec<f64>, count: usize) -> Vec<f64> {
    scores.sort_unstable_by(f64::total_cmp);
    let (last, step) = (scores.len() as f64 - 1.0, 1.0 / (count.max(2) - 1) as f64);
    let nearest =
        |index: usize| scores.get((last * (index as f64 * step)).round_ties_even() as usize).copied();
    distinct_falling((0..count).filter_map(nearest).collect())
}

pub(super) fn distinct_falling(mut scores: Vec<f64>) -> Vec<f64> {
    scores.sort_unstable_by(|a, b| b.total_cmp(a));
    scores.dedup();
    scores
}

/// A ledger whose classes are numbered across its batches.
pub struct Partitioner<'a> {
    ledger: &'a Ledger,
    classes: Vec<Class>,
    class_numbers: Vec<crate::ledger::ClassNumbers>,
}

/// Collects one partition's predictions, and numbers their images and classes afresh.
#[derive(Default)]
struct PartitionWriter {
    page: PageWriter,
    ids: Vec<Id>,
    classes: Vec<Class>,
    image_numbers: FxHashMap<usize, u32>,
    class_numbers: FxHashMap<u32, u32>,
}

impl<'a> Partitioner<'a> {
    pub fn new(ledger: &'a Ledger) -> Result<Self> {
        let (classes, class_numbers) = ledger.number_classes()?;
        Ok(Self { ledger, classes, class_numbers })
    }

    /// `shards` is the number of ledgers that are sampled for one plan.
    pub(super) fn sample(&self, shards: usize, workers: Workers) -> Result<LedgerSample> {
        let Ledger { batches, protocol, .. } = self.ledger;
        let scores = self.slices().flat_map(|(_, _, entries)| entries).map(|entry| entry.score);
        let mut counts = LedgerCounts::new(batches, self.classes.iter(), protocol.area_ranges.len(), scores);
        self.slices().for_each(|(class, _, entries)| counts.classes[class].predictions += entries.len());
        for (batch, numbers) in batches.iter().zip(&self.class_numbers) {
            for (class, truths) in batch.pages.iter().flat_map(|page| page.truths.classes()) {
                counts.classes[numbers[class as usize] as usize].add_truths(truths);
            }
        }
        let size = (SAMPLE / shards.max(1)).max(64);
        workers.check()?;
        let scores = self.spread(size, |_| true);
        workers.check()?;
        let matched_scores = self.spread(size, |entry| matches!(entry.kind(), EntryKind::Matched(_)));
        Ok(LedgerSample { counts, scores, matched_scores })
    }

    /// The classes and scores of about `size` of the wanted predictions, evenly spread.
    fn spread(&self, size: usize, wanted: impl Fn(&&Entry) -> bool + Copy) -> Vec<(usize, f64)> {
        let all = || {
            self.slices().flat_map(move |(class, _, entries)| {
                entries.iter().filter(wanted).map(move |entry| (class, entry.score))
            })
        };
        let step = (all().count() / size).max(1);
        // A fixed stride could hit the same rank in every image, if all have equally many predictions.
        let mut strides = (0..).map(|turn: usize| turn.wrapping_mul(7_919) % (2 * step - 1));
        let mut all = all();
        std::iter::from_fn(|| all.nth(strides.next()?)).collect()
    }

    /// The numbered partitions, or `only` one of them. They hold no truths.
    pub fn partition(
        &self,
        plan: &PartitionPlan,
        only: Option<usize>,
        workers: Workers,
    ) -> Result<Vec<(usize, Ledger)>> {
        let placement = |class: &Class| {
            let placement = plan.placements.get(plan.counts.position(&class.label))?.as_ref()?;
            only.is_none_or(|only| (placement.first..=placement.last()).contains(&only)).then_some(placement)
        };
        let placements: Vec<_> = self.classes.iter().map(placement).collect();
        let (mut writers, mut earlier_images) = (FxHashMap::<usize, PartitionWriter>::default(), 0);
        for (batch, numbers) in self.ledger.batches.iter().zip(&self.class_numbers) {
            for page in &batch.pages {
                workers.check()?;
                for (class, entries) in page.entries.classes() {
                    let class = numbers[class as usize];
                    let Some(Placement { first, cuts }) = placements[class as usize] else { continue };
                    for entry in entries {
                        let number = first + cuts.partition_point(|&cut| entry.score < cut);
                        if only.is_some_and(|only| only != number) {
                            continue;
                        }
                        let writer = writers.entry(number).or_default();
                        let arrival = earlier_images + entry.image as usize;
                        let image = *writer.image_numbers.entry(arrival).or_insert_with(|| {
                            let given = || batch.ids[entry.image as usize].clone();
                            writer.ids.push(if batch.numbered { Id::Int(arrival as i64) } else { given() });
                            writer.ids.len() as u32 - 1
                        });
                        let class = *writer.class_numbers.entry(class).or_insert_with(|| {
                            writer.classes.push(self.classes[class as usize].clone());
                            writer.classes.len() as u32 - 1
                        });
                        writer.page.copy(page, class, entry.in_image(image));
                    }
                }
            }
            earlier_images += batch.ids.len();
        }
        let by_name = self.ledger.image_order() != crate::ledger::ImageOrder::Id;
        let finish = |(number, PartitionWriter { page, ids, classes, .. })| {
            let pages = vec![page.finish(0..ids.len(), classes.len())?];
            let mut ledger = Ledger::new(self.ledger.protocol.clone(), Options::default());
            ledger.add(Batch { ids, by_name, classes: Arc::new(classes), pages, ..Batch::default() })?;
            Ok((number, ledger))
        };
        writers.into_iter().map(finish).collect()
    }

    /// For each class, a sweep whose only point is at `confidence`. Counting needs no order.
    pub(super) fn sweeps_at(
        &self,
        counts: &LedgerCounts,
        threshold: usize,
        confidence: f64,
        workers: Workers,
    ) -> Result<Vec<Sweep>> {
        let lanes = self.ledger.protocol.lanes();
        let ((word, bit), words) = (lanes.locate(0, threshold), lanes.words());
        let mut steps = vec![(confidence, 0.0, 0.0); self.classes.len()];
        for (class, page, entries) in self.slices() {
            workers.check()?;
            let kept = entries.iter().filter(|entry| entry.score >= confidence);
            for hit in
                kept.filter_map(|entry| entry.is_hit(bit, |number| page.matched(number, words).1[word]))
            {
                steps[class].1 += f64::from(hit);
                steps[class].2 += f64::from(!hit);
            }
        }
        let classes = steps.into_iter().zip(&counts.classes);
        Ok(classes.map(|(step, class)| Sweep::from_sorted([step], class.positives[0] as f64)).collect())
    }

    /// Each page's predictions of each class.
    fn slices(&self) -> impl Iterator<Item = (usize, &Page, &[Entry])> {
        self.ledger.batches.iter().zip(&self.class_numbers).flat_map(|(batch, numbers)| {
            batch.pages.iter().flat_map(move |page| {
                let slices = page.entries.classes();
                slices.map(move |(class, entries)| (numbers[class as usize] as usize, page, entries))
            })
        })
    }
}
