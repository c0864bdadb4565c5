//! The record of everything matched so far. Batches never change, so ledgers share them and merge cheaply.

mod batch;
mod budget;
mod counts;
mod findings;
mod joining;
mod order;
mod page;
mod repeats;
mod run;
mod shards;
mod sorted;
mod store;
mod stream;
mod texts;
mod truths;
mod visit;
mod waiting;

use std::sync::Arc;

pub use batch::{BOXES_PER_PAGE, Batch};
pub(crate) use budget::Budget;
pub use budget::Excess;
pub use counts::{ClassCounts, LedgerCounts};
pub use findings::Findings;
pub(crate) use joining::Warned;
pub use order::{ImageOrder, number_images};
pub(crate) use page::MATCHED;
pub use page::{ByClass, Entry, EntryKind, MAX_RANK, Page, Truth};
pub(crate) use repeats::Seen;
pub use repeats::{Fingerprint, Repeat};
pub use run::{Run, Segment};
pub use shards::ShardFindings;
pub use sorted::{SortedUpdate, Step, Window, Zip};
pub use store::Store;
pub use truths::{Checksum, first_changed};
pub use waiting::Waiting;

use crate::base::error::{Result, option};
use crate::base::id::Interner;
use crate::base::parallel::Workers;
use crate::dataset::{Class, MAX_CLASSES};
use crate::join::{Join, Options, respelled};
use crate::protocol::Protocol;
use crate::refuse;

#[derive(Debug, Clone)]
pub struct Ledger {
    pub protocol: Protocol,
    pub options: Options,
    pub batches: Vec<Arc<Batch>>,
    /// The images so far, by which a repeat is recognised. It is made when it is first needed.
    pub(crate) seen: Option<Arc<Seen>>,
    pub(crate) budget: Budget,
    /// How many times it has taken batches, and how many it had before the last time.
    pub(crate) updates: (usize, usize),
    pub waiting: Waiting,
}

/// From a batch's class numbers to positions among a ledger's classes. Batches with one list share them.
pub type ClassNumbers = Arc<[u32]>;

impl Ledger {
    pub fn new(protocol: Protocol, options: Options) -> Self {
        Self {
            protocol,
            options,
            batches: Vec::new(),
            seen: None,
            budget: Budget::default(),
            updates: (0, 0),
            waiting: Waiting::default(),
        }
    }

    pub fn add(&mut self, mut batch: Batch) -> Result<()> {
        batch.share_lists(self.batches.last().map(|last| &**last));
        self.extend(&[Arc::new(batch)])
    }

    /// Adds all of the batches, or none. An image that comes again, identical, counts once.
    pub fn extend(&mut self, batches: &[Arc<Batch>]) -> Result<()> {
        self.admit(batches, Repeat::Identical)
    }

    pub fn merge(&mut self, others: &[Self], repeat: Repeat) -> Result<()> {
        // One may have been given the sigmas that another took from its truth, so those are compared apart.
        let rules = |ledger: &Self| {
            let mut protocol = ledger.protocol.clone();
            protocol.view.sigmas.clear();
            protocol
        };
        if others
            .iter()
            .any(|other| rules(other) != rules(self) || other.options.classes != self.options.classes)
        {
            refuse!(
                Protocol,
                "these evaluators differ in protocol or classes; make them all with the same arguments"
            );
        }
        check_sigmas(others.iter().chain([&*self]).map(Self::sigmas))?;
        let numbered = others.iter().all(|other| other.numbered() == Some(true));
        if repeat == Repeat::SameTruth && numbered && truths::may_be_padded(others) {
            refuse!(
                Repeated,
                "a rank's last image has the truth of another, as when a sampler repeats images to even out the \
                 ranks, and without ids it would count twice; give image_ids to update"
            );
        }
        self.admit(&others.iter().flat_map(|other| other.batches.clone()).collect::<Vec<_>>(), repeat)?;
        // The batches of format 1 do not record their sigmas, so the protocol must go on holding them.
        if let Some(other) = others.iter().find(|other| !other.protocol.view.sigmas.is_empty()) {
            self.protocol.view.sigmas.clone_from(&other.protocol.view.sigmas);
        }
        Ok(())
    }

    /// The sigmas that keypoints are compared with. There are none until they are given or a truth shows
    /// them.
    pub fn sigmas(&self) -> &[f64] {
        let recorded = self.batches.iter().map(|batch| &batch.sigmas);
        [&self.protocol.view.sigmas]
            .into_iter()
            .chain(recorded)
            .find(|sigmas| !sigmas.is_empty())
            .map_or(&[], Vec::as_slice)
    }

    pub fn updates(&self) -> usize {
        self.updates.0
    }

    /// Takes back the last update, if it has had more than so many.
    pub fn undo(&mut self, updates: usize) {
        if self.updates.0 > updates {
            self.batches.truncate(self.updates.1);
            (self.seen, self.updates.0) = (None, updates);
            self.recount(0);
        }
    }

    pub fn has_boxes(&self) -> bool {
        self.batches.iter().all(|batch| batch.boxes.is_some())
    }

    /// The boxes of the batches that kept them.
    pub fn joins(&self) -> impl Iterator<Item = &Join> {
        self.batches.iter().filter_map(|batch| batch.boxes.as_ref())
    }

    pub fn predictions(&self) -> usize {
        self.batches.iter().map(|batch| batch.predictions()).sum()
    }

    pub fn image_order(&self) -> ImageOrder {
        ImageOrder::of(self.batches.iter().map(|batch| &**batch))
    }

    /// Whether the images came without ids. None if there are none.
    fn numbered(&self) -> Option<bool> {
        self.batches.iter().find(|batch| !batch.ids.is_empty()).map(|batch| batch.numbered)
    }

    fn admit(&mut self, batches: &[Arc<Batch>], repeat: Repeat) -> Result<()> {
        if batches.iter().any(|batch| !batch.sigmas.is_empty()) {
            check_sigmas(batches.iter().map(|batch| &batch.sigmas[..]).chain([self.sigmas()]))?;
        }
        let filled = batches.iter().filter(|batch| !batch.ids.is_empty());
        let mut kinds = self.numbered().into_iter().chain(filled.map(|batch| batch.numbered));
        let numbered = kinds.next();
        if kinds.any(|kind| Some(kind) != numbered) {
            refuse!(
                Images,
                "some batches have image ids and some do not; give image_ids with every batch, or with none"
            );
        }
        let before = self.batches.len();
        if numbered != Some(false) || !self.options.partial {
            self.batches.extend_from_slice(batches);
        } else {
            self.add_new_images(batches, repeat)?;
        }
        self.budget.count(&self.batches[before..]);
        self.updates = (self.updates.0 + 1, before);
        Ok(())
    }

    fn add_new_images(&mut self, batches: &[Arc<Batch>], repeat: Repeat) -> Result<()> {
        let Self { batches: held, seen, budget, .. } = self;
        let seen = Arc::make_mut(seen.get_or_insert_with(|| Arc::new(Seen::of(held))));
        let (before, mut added) = (held.len(), Vec::new());
        seen.follow(held, before);
        let admitted = batches.iter().try_for_each(|batch| {
            let mut rest = batch.admit(held, seen, &mut added, repeat)?;
            if let Some(rest) = rest.as_mut().filter(|_| !batch.runs.is_empty()) {
                let store = budget.own_store();
                store.spill(rest, Workers::new(Some(1), None)).inspect_err(|_| store.out.take_back())?;
                budget.keep_file(&store);
            }
            held.push(rest.map_or_else(|| batch.clone(), Arc::new));
            seen.follow(held, held.len());
            Ok(())
        });
        admitted.inspect_err(|_| {
            held.truncate(before);
            seen.forget(&added, before);
        })
    }

    /// All classes by ascending label, and each batch's positions among them.
    pub fn number_classes(&self) -> Result<(Vec<Class>, Vec<ClassNumbers>)> {
        let (batches, given) = (&self.batches, &self.options.classes);
        let mut labels = Interner::default();
        let mut classes: Vec<Class> = if batches.is_empty() { given.to_vec() } else { Vec::new() };
        let alike: Vec<_> = batches.chunk_by(|a, b| joining::same(&a.classes, &b.classes)).collect();
        for class in alike.iter().flat_map(|batches| batches[0].classes.iter()) {
            joining::add_class(&mut classes, &mut labels, class);
        }
        if classes.len() > MAX_CLASSES {
            refuse!(Limit, "there are more than {MAX_CLASSES} classes, which is the limit; check the labels");
        }
        classes.sort_by(|a, b| a.label.cmp(&b.label));
        let position = |class: &Class| classes.partition_point(|held| held.label < class.label) as u32;
        let mut numbers: Vec<Vec<_>> =
            alike.iter().map(|batches| batches[0].classes.iter().map(position).collect()).collect();
        if alike.len() > 1 && classes.iter().any(|class| class.label.text().is_some()) {
            Self::join_spellings(&alike, &mut classes, &mut numbers)?;
        }
        let shared =
            |(numbers, batches): (Vec<u32>, &[_])| std::iter::repeat_n(numbers.into(), batches.len());
        Ok((classes, numbers.into_iter().zip(alike).flat_map(shared).collect()))
    }

    /// A batch with no true "Cat" keeps its predictions of "cat" apart. They are false alarms of "Cat".
    fn join_spellings(
        alike: &[&[Arc<Batch>]],
        classes: &mut Vec<Class>,
        numbers: &mut [Vec<u32>],
    ) -> Result<()> {
        let mut has_truth = vec![false; classes.len()];
        for (batches, numbers) in alike.iter().zip(&*numbers) {
            let mut note = |ends: &[(u32, usize)]| {
                ends.iter().for_each(|&(class, _)| has_truth[numbers[class as usize] as usize] = true);
            };
            for batch in *batches {
                batch.pages.iter().for_each(|page| note(&page.truths.ends));
                batch.runs.iter().try_for_each(|run| run.truth_ends().map(|ends| note(&ends)))?;
            }
        }
        let mut respellings = respelled(classes, &has_truth);
        // A batch that held both has matched them as two classes.
        for in_batch in &*numbers {
            for &class in in_batch {
                respellings[class as usize].take_if(|other| in_batch.contains(&(*other as u32)));
            }
        }
        let kept: Vec<_> = (0..classes.len()).filter(|&class| respellings[class].is_none()).collect();
        for number in numbers.iter_mut().flatten() {
            let class = respellings[*number as usize].unwrap_or(*number as usize);
            *number = kept.partition_point(|&other| other < class) as u32;
        }
        *classes = kept.into_iter().map(|class| classes[class].clone()).collect();
        Ok(())
    }
}

/// Refuses to pool keypoints that were compared with different sigmas.
fn check_sigmas<'a>(lists: impl Iterator<Item = &'a [f64]>) -> Result<()> {
    let mut known = lists.filter(|sigmas| !sigmas.is_empty());
    let first = known.next();
    if known.any(|sigmas| Some(sigmas) != first) {
        refuse!(
            Sigmas,
            "these keypoints have other sigmas than the earlier ones, because their truths differ in the \
             number of points, in having a visibility, or in kpt_oks_sigmas; give the truths one form, \
             or give {}",
            option("sigmas")
        );
    }
    Ok(())
}
