//! The partitions of a ledger in this process. Each is read from disk once.

use std::borrow::Cow;
use std::sync::{Arc, Mutex};

use super::part::{Numbers, Part};
use super::plan::{Key, Plan, Sampler, Wanted, starts};
use super::reduce::Reducer;
use super::stretch::Ranked;
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::base::progress::{self, Stage};
use crate::ledger::{Batch, ClassNumbers, Ledger, LedgerCounts, number_images};
use crate::ranking::{Summary, SummaryOptions};

/// Small partitions sort faster. But each reads a slice of every run, so there are about this many at most.
const PARTITIONS: usize = 512;
const LEAST_SIZE: usize = 1 << 17;
/// What a thread needs for each prediction of its partition, and what all threads may use under any budget.
const BYTES_EACH: usize = 48;
const LEAST_BYTES: usize = 1 << 29;
/// How many partitions a thread ranks before their stretches are turned into pieces.
const WAVE: usize = 4;

pub fn summarize(
    ledger: &Ledger,
    options: SummaryOptions,
    wanted: Wanted,
    workers: Workers,
) -> Result<Summary> {
    let (predictions, words) = (ledger.predictions(), ledger.protocol.lanes().words());
    progress::begin(Stage::Ranked, predictions);
    let size = ((predictions / PARTITIONS).max(LEAST_SIZE) / words).min(options.partition_size).max(1);
    let bytes = ledger.share().unwrap_or(0).saturating_mul(2).max(LEAST_BYTES);
    let workers = workers.sized(bytes, size * words * BYTES_EACH);

    let (classes, class_numbers) = ledger.number_classes()?;
    let counts = LedgerCounts::of(ledger, &classes, &class_numbers, workers)?;
    let batches = sorted(ledger, &class_numbers, workers)?;
    let images = number_images(&ledger.batches, ledger.image_order());
    let numbers = class_numbers.iter().zip(&images).map(|(classes, images)| Numbers { classes, images });
    let batches: Vec<(&Batch, Numbers)> = batches.iter().map(|batch| &**batch).zip(numbers).collect();
    let starts = starts(&counts, sample(&batches, &counts, size), size);
    let mut held = dealt(&batches, &starts, words, workers)?.into_iter();
    let plan = Plan { protocol: ledger.protocol.clone(), options, wanted, counts, starts };

    let (mut reducer, spare) = (Reducer::new(&plan), Mutex::new(Vec::<(Part, Vec<u64>)>::new()));
    let spare = || spare.lock().expect("nothing panics while it is held");
    while held.len() > 0 {
        let ranked = workers.map(held.by_ref().take(WAVE * workers.threads()), |(partition, parts)| {
            let (mut whole, mut buffer) = spare().pop().unwrap_or_default();
            whole.clear();
            parts.into_iter().for_each(|part| whole.append(&part, |image| image, words));
            let keys = plan.starts[partition]
                ..plan.starts.get(partition + 1).copied().unwrap_or(Key::before(u32::MAX));
            for (batch, numbers) in &batches {
                for run in &batch.runs {
                    workers.check()?;
                    whole.read(run, &keys, *numbers, &mut buffer)?;
                }
            }
            let ranked = plan.rank(partition, &whole, workers.serial());
            progress::advance(whole.entries.len());
            spare().push((whole, buffer));
            ranked
        })?;
        let mut stretches = Vec::new();
        for ranked in ranked {
            match ranked {
                Ranked::Whole(classes) => {
                    classes.into_iter().for_each(|class| reducer.add_class(&plan, class))
                }
                Ranked::Cut(Some(stretch)) => {
                    stretches.push((reducer.above(stretch.class, &stretch.totals)?, stretch))
                }
                Ranked::Cut(None) => {}
            }
        }
        for piece in workers.map(stretches, |(above, stretch)| Ok(plan.piece(&stretch, &above)))? {
            reducer.add_piece(&plan, piece, workers)?;
        }
    }
    reducer.finish(plan, workers)
}

/// The batches, with runs that are sorted as the whole is. A later batch can change that order: it may show
/// that a class is another's misspelling, or that text ids sort as text.
fn sorted<'a>(
    ledger: &'a Ledger,
    class_numbers: &[ClassNumbers],
    workers: Workers,
) -> Result<Vec<Cow<'a, Batch>>> {
    let (order, store) = (ledger.image_order(), ledger.store());
    let batch = |(batch, numbers): (&'a Arc<Batch>, &ClassNumbers)| {
        Ok(if batch.is_sorted_by(numbers, order)? {
            Cow::Borrowed(&**batch)
        } else {
            Cow::Owned(store.rewritten(batch, numbers, order, workers.serial())?)
        })
    };
    workers.map(ledger.batches.iter().zip(class_numbers), batch)
}

/// Samples of the classes that must be cut. A run's are its blocks' first predictions, which need no reading.
fn sample(batches: &[(&Batch, Numbers)], counts: &LedgerCounts, size: usize) -> Vec<(Key, usize)> {
    let (mut samples, mut sampler) = (Vec::new(), Sampler::for_partitions_of(size));
    let step = sampler.step;
    let mut take = |key: Key, weight: usize| {
        if counts.classes[key.class as usize].predictions > size {
            samples.push((key, weight));
        }
    };
    for (batch, numbers) in batches {
        for page in &batch.pages {
            sampler.pick(page, |class, entry| take(numbers.key(class, entry.score, entry.image), step));
        }
        for block in batch.runs.iter().flat_map(|run| &run.blocks) {
            take(numbers.key(block.class, block.score, block.image), block.entries.into());
        }
    }
    samples
}

/// Each partition's number, and its parts of the pages that are in memory.
fn dealt(
    batches: &[(&Batch, Numbers)],
    starts: &[Key],
    words: usize,
    workers: Workers,
) -> Result<Vec<(usize, Vec<Part>)>> {
    let pages: Vec<_> = batches
        .iter()
        .flat_map(|&(batch, numbers)| batch.pages.iter().map(move |page| (page, numbers)))
        .collect();
    let by_thread = workers.map(pages.chunks(pages.len().div_ceil(workers.threads()).max(1)), |pages| {
        let mut parts: Vec<_> = starts.iter().map(|_| Part::default()).collect();
        for &(page, numbers) in pages {
            workers.check()?;
            Part::deal(&mut parts, starts, page, numbers, words);
        }
        Ok(parts)
    })?;
    let mut by_partition: Vec<_> = (0..starts.len()).map(|partition| (partition, Vec::new())).collect();
    for parts in by_thread {
        by_partition.iter_mut().zip(parts).for_each(|((_, all), part)| all.push(part));
    }
    Ok(by_partition)
}
