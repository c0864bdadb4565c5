//! Matches two tables that come in order of integer image ids, while they are read. Nothing waits in a store,
//! and nothing is held for an image once it is matched.
//!
//! Such images are joined by id alone. Classes and units are taken from the rows so far, which is a guess that
//! the end checks. The whole is then joined as an outline of a few *witnesses*, which stand for all images.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Batch, Findings, Ledger};
use crate::base::error::{Error, Result};
use crate::base::id::Id;
use crate::base::parallel::Workers;
use crate::dataset::{Dataset, Outliner, Row, Side, Sighting};
use crate::join::{Join, JoinedClasses, PairedImage};

/// The rows that a side has read since its last window, with all of its classes so far.
pub struct Window {
    pub dataset: Dataset,
    /// The images with lower ids are complete. This one comes again, as the first of the next window. It is None
    /// in the last window, which has the warnings of the whole table.
    pub open: Option<i64>,
}

/// One side's current window.
#[derive(Default)]
struct Cursor {
    dataset: Option<Arc<Dataset>>,
    /// The id and number of each complete image that is not yet in a part, by falling id.
    waiting: Vec<(i64, u32)>,
    open: Option<i64>,
    /// How many images the earlier windows had, and where the one that they left open was first named.
    earlier: usize,
    orders: [usize; 2],
    /// The window before this one, whose memory serves the next.
    retired: Option<Arc<Dataset>>,
    outliner: Outliner,
}

impl Cursor {
    /// Returns None if the window's images are out of order, or are not integers.
    fn enter(&mut self, Window { dataset, open }: Window) -> Option<()> {
        let (is_continued, least) = (self.open.is_some(), self.open.unwrap_or(i64::MIN));
        self.earlier += self.dataset.as_ref().map_or(0, |before| before.images.len());
        self.orders = [if is_continued { self.orders[1] } else { 0 }; 2];
        for (number, image) in (0..).zip(dataset.images.iter()) {
            match image.id {
                Id::Int(id) if Some(id) == open => self.orders[1] = self.order(number),
                Id::Int(id) if id >= least => self.waiting.push((id, number)),
                _ => return None,
            }
        }
        self.waiting.sort_unstable_by(|a, b| b.cmp(a));
        self.outliner.add(&dataset, self.waiting.iter().map(|&(_, number)| number));
        (self.open, self.retired) = (open, self.dataset.replace(Arc::new(dataset)));
        Some(())
    }

    /// A number that grows with the place where an image is first named.
    fn order(&self, image: u32) -> usize {
        if image == 0 { self.orders[0] } else { self.earlier + image as usize }
    }
}

/// Complete images of both sides, which come after those of every earlier part.
pub struct Part {
    sides: [Arc<Dataset>; 2],
    images: Vec<PairedImage>,
    ids: Vec<Id>,
}

/// Walks through both sides by ascending id.
#[derive(Default)]
pub struct Zip {
    cursors: [Cursor; 2],
    is_finished: bool,
    /// The first image of each kind: a side lacks it, lists it without boxes, or has boxes in it.
    kinds: [[Option<Witness>; 3]; 3],
    /// The first that the truth names, and the first that only the predictions have boxes in.
    firsts: [Option<Witness>; 2],
    background_images: usize,
}

type Witness = [Option<Sighting>; 2];

pub enum Step {
    Match(Part),
    Finish,
    /// The tables are not in order.
    Stop,
}

impl Zip {
    /// `read` gives a side's next window, or None if its rows cannot be cut. It is given a buffer for the rows.
    pub fn step<E>(
        &mut self,
        mut read: impl FnMut(Side, Vec<Row>) -> std::result::Result<Option<Window>, E>,
    ) -> std::result::Result<Step, E> {
        if self.is_finished {
            return Ok(Step::Finish);
        }
        let reached = self.limit();
        for (side, cursor) in [Side::Truth, Side::Predictions].into_iter().zip(&mut self.cursors) {
            if cursor.open == reached {
                let buffer = cursor.retired.take().and_then(Arc::into_inner).map(Dataset::into_buffer);
                if read(side, buffer.unwrap_or_default())?.and_then(|window| cursor.enter(window)).is_none() {
                    return Ok(Step::Stop);
                }
            }
        }
        self.is_finished = self.limit().is_none();
        Ok(self.part().map_or(Step::Stop, Step::Match))
    }

    /// Both sides are complete below this id. It is None before the start, and at the end.
    fn limit(&self) -> Option<i64> {
        self.cursors.iter().filter_map(|cursor| cursor.open).min()
    }

    fn sides(&self) -> Option<[Arc<Dataset>; 2]> {
        Some([self.cursors[0].dataset.clone()?, self.cursors[1].dataset.clone()?])
    }

    fn part(&mut self) -> Option<Part> {
        let (limit, sides) = (self.limit(), self.sides()?);
        let (mut images, mut ids) = (Vec::new(), Vec::new());
        while let Some(id) = self.cursors.iter().filter_map(|cursor| Some(cursor.waiting.last()?.0)).min()
            && limit.is_none_or(|limit| id < limit)
        {
            let take = |cursor: &mut Cursor| Some(cursor.waiting.pop_if(|next| next.0 == id)?.1);
            let numbers = self.cursors.each_mut().map(take);
            self.witness(&sides, numbers);
            images.push(PairedImage { truth: numbers[0], predictions: numbers[1], size: None });
            ids.push(Id::Int(id));
        }
        Some(Part { sides, images, ids })
    }

    fn witness(&mut self, sides: &[Arc<Dataset>; 2], numbers: [Option<u32>; 2]) {
        let order = |side: usize| numbers[side].map(|number| self.cursors[side].order(number));
        let witness = || [0, 1].map(|side| Some(sides[side].sighting(numbers[side]?, order(side)?)));
        let [truth, predictions] = [0, 1]
            .map(|side| numbers[side].map_or(0, |number| 1 + usize::from(sides[side].boxes_in(number) > 0)));
        self.kinds[truth][predictions].get_or_insert_with(witness);
        let is_background = (truth, predictions) == (0, 2);
        self.background_images += usize::from(is_background);
        for (side, first) in self.firsts.iter_mut().enumerate() {
            let held = first.as_ref().and_then(|first| Some(first[side].as_ref()?.order));
            if [truth > 0, is_background][side] && held.is_none_or(|held| order(side) < Some(held)) {
                *first = Some(witness());
            }
        }
    }

    /// The outlines of both sides.
    fn outlines(self) -> Option<[Arc<Dataset>; 2]> {
        let sides = self.sides()?;
        let witnesses = || self.kinds.iter().flatten().chain(&self.firsts).flatten();
        Some([0, 1].map(|side| {
            let sightings = witnesses().filter_map(|witness| witness[side].clone()).collect();
            Arc::new(self.cursors[side].outliner.outline(&sides[side], sightings))
        }))
    }
}

/// What some consecutive batches were matched under.
struct Guess {
    classes: JoinedClasses,
    /// Whether each side was in fractions, if it had boxes.
    normalized: [Option<bool>; 2],
    batches: Vec<Batch>,
}

/// An update's batches, and the truth's outline.
type Finished = (Vec<Arc<Batch>>, Arc<Dataset>);

/// Matches the parts of a [`Zip`].
pub struct SortedUpdate<'a> {
    ledger: &'a Ledger,
    store: super::Store,
    guesses: Vec<Guess>,
    findings: Vec<Findings>,
    /// Whether a part was refused. Only the whole can say if that holds, and in what words.
    is_refused: bool,
}

impl<'a> SortedUpdate<'a> {
    pub fn new(ledger: &'a Ledger, predictions: usize) -> Self {
        let store = ledger.store().expecting(predictions);
        Self { ledger, store, guesses: Vec::new(), findings: Vec::new(), is_refused: false }
    }

    pub fn add(&mut self, Part { sides, images, ids }: Part, workers: Workers) -> Result<()> {
        if self.is_refused || ids.is_empty() {
            return Ok(());
        }
        let Ledger { protocol, options, .. } = self.ledger;
        let normalized = sides.each_ref().map(|side| (side.boxes() > 0).then_some(side.normalized));
        let [truth, predictions] = sides;
        let matched = Join::of_images(truth, predictions, Vec::new(), options).and_then(|mut join| {
            join.prepare(protocol, &[], &mut Vec::new(), workers)?;
            Ok((join.classes.clone(), Batch::part(Join { images, ..join }, ids, protocol, workers)?))
        });
        let (classes, (batch, findings)) = match matched {
            Err(Error::Input(_)) => {
                self.is_refused = true;
                return Ok(());
            }
            matched => matched?,
        };
        let mut batch = batch.sealed(options.partial, false);
        self.findings.push(findings);
        let same =
            self.guesses.last_mut().filter(|last| (&last.classes, last.normalized) == (&classes, normalized));
        if let Some(last) = &same {
            batch.classes = last.batches[0].classes.clone();
        }
        self.store.stow(&mut batch, workers)?;
        match same {
            Some(last) => last.batches.push(batch),
            None => self.guesses.push(Guess { classes, normalized, batches: vec![batch] }),
        }
        Ok(())
    }

    /// Returns None if the whole overturns a guess.
    pub fn finish(self, zip: Zip, workers: Workers) -> Result<Option<Finished>> {
        let (Ledger { protocol, options, .. }, background_images) = (self.ledger, zip.background_images);
        let Some([truth, predictions]) = zip.outlines() else { return Ok(None) };
        let normalized = [truth.normalized, predictions.normalized];
        let (mut join, ids, mut warnings) =
            Batch::join(truth.clone(), predictions, protocol, options, workers)?;
        join.prepare(protocol, &ids, &mut Vec::new(), workers)?;
        if self.is_refused {
            return Ok(None);
        }
        for warning in warnings.iter_mut().filter(|warning| warning.code == "background-images") {
            warning.count = background_images as u64;
        }
        let (mut batches, all_classes) = (Vec::new(), Arc::new(join.classes.classes.clone()));
        for guess in self.guesses {
            let units_hold =
                (0..2).all(|side| guess.normalized[side].is_none_or(|held| held == normalized[side]));
            let numbers = final_numbers(&guess.classes, &join.classes, options.partial);
            let Some(numbers) = numbers.filter(|_| units_hold) else { return Ok(None) };
            let classes: Vec<_> =
                numbers.iter().map(|&number| all_classes[number as usize].clone()).collect();
            let classes = if classes == *all_classes { all_classes.clone() } else { Arc::new(classes) };
            batches
                .extend(guess.batches.into_iter().map(|batch| Batch { classes: classes.clone(), ..batch }));
        }
        let sized = join.sized();
        join.images.clear();
        Ok(Some((self.ledger.completed(batches, self.findings, (join, sized), warnings, workers)?, truth)))
    }
}

/// For each class of an early join, its number in the last. It is None unless the two pair the early classes
/// alike. Checksums hold the truth's labels, and fingerprints the predictions' too, so those must not change.
fn final_numbers(early: &JoinedClasses, last: &JoinedClasses, fingerprinted: bool) -> Option<Vec<u32>> {
    let mut numbers = vec![None; early.classes.len()];
    let sides = [
        (&early.of_truth, &last.of_truth, true),
        (&early.of_predictions, &last.of_predictions, fingerprinted),
    ];
    for (of_early, of_last, keeps_label) in sides {
        for (&before, &now) in of_early.iter().zip(of_last) {
            let is_relabelled = early.classes[before as usize].label != last.classes[now as usize].label;
            if *numbers[before as usize].get_or_insert(now) != now || (keeps_label && is_relabelled) {
                return None;
            }
        }
    }
    // The rest are only listed.
    let by_label: FxHashMap<_, u32> = last.classes.iter().map(|class| &class.label).zip(0..).collect();
    let mut is_taken = vec![false; last.classes.len()];
    let distinct = numbers.into_iter().zip(&early.classes).map(|(number, class)| {
        let number = number.or_else(|| by_label.get(&class.label).copied())?;
        (!std::mem::replace(&mut is_taken[number as usize], true)).then_some(number)
    });
    distinct.collect()
}
