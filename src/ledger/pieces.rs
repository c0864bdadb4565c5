//! Takes a ledger apart by class and score, for a ranking too large to make at once.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::page::PageWriter;
use super::{Batch, Entry, Kind, Ledger};
use crate::base::error::Result;
use crate::base::id::Id;
use crate::base::parallel::Workers;
use crate::dataset::Class;
use crate::join::Options;

/// Where a class's predictions go: to the piece `first`, and one further for each of the falling `cuts` that
/// their score is below. So equal scores stay together.
#[derive(Debug, Clone, Default)]
pub struct Route {
    pub first: usize,
    pub cuts: Vec<f64>,
}

/// What can be said of a class without ranking it.
pub struct Tally {
    pub class: Class,
    /// Counted truths in each area range.
    pub positives: Vec<u64>,
    pub predictions: usize,
}

/// A ledger whose classes are numbered across its batches.
pub struct Dealer {
    pub ledger: Ledger,
    classes: Vec<Class>,
    class_numbers: Vec<Vec<u32>>,
}

/// Some of the predictions, with the images and classes that they are of.
#[derive(Default)]
struct Piece {
    writer: PageWriter,
    ids: Vec<Id>,
    classes: Vec<Class>,
    image_numbers: FxHashMap<usize, u32>,
    class_numbers: FxHashMap<u32, u32>,
}

impl Dealer {
    pub fn new(ledger: Ledger) -> Result<Self> {
        let (classes, class_numbers) = ledger.number_classes()?;
        Ok(Self { ledger, classes, class_numbers })
    }

    pub fn tallies(&self) -> Vec<Tally> {
        let areas = self.ledger.protocol.area_ranges.len();
        let blank = |class: &Class| Tally { class: class.clone(), positives: vec![0; areas], predictions: 0 };
        let mut tallies: Vec<_> = self.classes.iter().map(blank).collect();
        self.slices().for_each(|(class, entries)| tallies[class].predictions += entries.len());
        for (batch, numbers) in self.ledger.batches.iter().zip(&self.class_numbers) {
            for (class, truths) in batch.pages.iter().flat_map(|page| page.truths.classes()) {
                for (area, sum) in tallies[numbers[class as usize] as usize].positives.iter_mut().enumerate()
                {
                    *sum += truths.iter().filter(|truth| truth.ignored >> area & 1 == 0).count() as u64;
                }
            }
        }
        tallies
    }

    /// The lowest and the highest score.
    pub fn score_range(&self) -> (f64, f64) {
        let scores = self.slices().flat_map(|(_, entries)| entries).map(|entry| entry.score);
        scores.fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), own| (low.min(own), high.max(own)))
    }

    /// The labels and scores of about `count` evenly spread predictions.
    pub fn sample(&self, count: usize, matched_only: bool) -> Vec<(Id, f64)> {
        let wanted = move |entry: &&Entry| !matched_only || matches!(entry.kind(), Kind::Matched(_));
        let all = || {
            (self.slices())
                .flat_map(|(class, own)| own.iter().filter(wanted).map(move |entry| (class, entry.score)))
        };
        let step = (all().count() / count.max(1)).max(1);
        // The strides vary, so as not to keep time with images that all have as many predictions.
        let mut strides = (0..).map(|turn: usize| turn.wrapping_mul(7_919) % (2 * step - 1));
        let mut all = all();
        let picked = std::iter::from_fn(|| all.nth(strides.next()?));
        picked.map(|(class, score)| (self.classes[class].label.clone(), score)).collect()
    }

    /// Deals the predictions into numbered pieces, or makes `only` one of those. Pieces hold no truths.
    /// Those of one number from several ledgers merge, and then rank as they would in the whole.
    pub fn deal(
        &self,
        routes: &FxHashMap<Id, Route>,
        only: Option<usize>,
        workers: Workers,
    ) -> Result<Vec<(usize, Ledger)>> {
        let route = |class: &Class| {
            let reaches =
                |own: &&Route| only.is_none_or(|at| (own.first..=own.first + own.cuts.len()).contains(&at));
            routes.get(&class.label).filter(reaches)
        };
        let routes: Vec<_> = self.classes.iter().map(route).collect();
        let (mut pieces, mut arrived) = (FxHashMap::<usize, Piece>::default(), 0);
        for (batch, numbers) in self.ledger.batches.iter().zip(&self.class_numbers) {
            for page in &batch.pages {
                workers.check()?;
                for (class, entries) in page.entries.classes() {
                    let class = numbers[class as usize];
                    let Some(route) = routes[class as usize] else { continue };
                    for entry in entries {
                        let number = route.first + route.cuts.partition_point(|&cut| entry.score < cut);
                        if only.is_some_and(|only| only != number) {
                            continue;
                        }
                        let piece = pieces.entry(number).or_default();
                        let arrival = arrived + entry.image as usize;
                        let image = *piece.image_numbers.entry(arrival).or_insert_with(|| {
                            let own = || batch.ids[entry.image as usize].clone();
                            piece.ids.push(if batch.numbered { Id::Int(arrival as i64) } else { own() });
                            piece.ids.len() as u32 - 1
                        });
                        let class = *piece.class_numbers.entry(class).or_insert_with(|| {
                            piece.classes.push(self.classes[class as usize].clone());
                            piece.classes.len() as u32 - 1
                        });
                        piece.writer.copy(page, class, entry.in_image(image));
                    }
                }
            }
            arrived += batch.ids.len();
        }
        let by_name = self.ledger.batches.iter().all(|batch| batch.by_name || batch.ids.is_empty());
        let finish = |(number, Piece { writer, ids, classes, .. })| {
            let pages = vec![writer.finish(0..ids.len(), classes.len())?];
            let mut ledger = Ledger::new(self.ledger.protocol.clone(), Options::default());
            ledger.add(Batch { ids, by_name, classes: Arc::new(classes), pages, ..Batch::default() })?;
            Ok((number, ledger))
        };
        pieces.into_iter().map(finish).collect()
    }

    /// Each page's predictions of each class.
    fn slices(&self) -> impl Iterator<Item = (usize, &[Entry])> {
        self.ledger.batches.iter().zip(&self.class_numbers).flat_map(|(batch, numbers)| {
            let slices = batch.pages.iter().flat_map(|page| page.entries.classes());
            slices.map(|(class, entries)| (numbers[class as usize] as usize, entries))
        })
    }
}
