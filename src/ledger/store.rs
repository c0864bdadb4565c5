//! Moves batches' pages to disk, and back.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::joining::{Joined, groups};
use super::run::{Run, Sorting, Source};
use super::{Batch, Entry, ImageOrder, Page};
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::base::spill::Appender;
use crate::dataset::Class;

/// The least and the most boxes of a full run. Fewer runs mean longer reads, and one is sorted in memory.
const RUN_BOXES: [usize; 2] = [1 << 15, 1 << 21];

/// Where the batches of one update go. Several threads may use it.
pub struct Store {
    pub(super) out: Appender,
    /// How many more bytes may stay in memory.
    room: AtomicUsize,
    run_boxes: usize,
}

impl Store {
    /// `share` is how many bytes the ledger may hold, of which `room` are free.
    pub fn new(out: Appender, share: usize, room: usize) -> Self {
        Self { out, room: room.into(), run_boxes: (share / 16).clamp(RUN_BOXES[0], RUN_BOXES[1]) }
    }

    /// If so many predictions cannot all stay in memory then none do, since the summary would copy those.
    pub fn expecting(self, predictions: usize) -> Self {
        let fits = predictions.saturating_mul(size_of::<Entry>()) <= self.room.load(Relaxed);
        if fits { self } else { Self { room: 0.into(), ..self } }
    }

    /// Moves a sealed batch's pages to disk, unless there is room for them.
    pub fn stow(&self, batch: &mut Batch, workers: Workers) -> Result<()> {
        let bytes = batch.held_bytes();
        match self.room.fetch_update(Relaxed, Relaxed, |room| room.checked_sub(bytes)) {
            Ok(_) => Ok(()),
            Err(_) => self.spill(batch, workers),
        }
    }

    /// The same images, with all pages on disk. Small batches become one, so that little stays of each.
    pub fn settle(&self, batches: &[Arc<Batch>], workers: Workers) -> Result<Vec<Arc<Batch>>> {
        let groups = groups(batches, self.run_boxes);
        let within = if groups.len() > 1 { workers.serial() } else { workers };
        workers.map(groups, |group| {
            if group[0].held_bytes() == 0 {
                return Ok(group[0].clone());
            }
            let Joined { batch, class_numbers } = Joined::of(group);
            let (classes, places) = by_label(&batch.classes);
            let in_places =
                |numbers: &Vec<u32>| numbers.iter().map(|&class| places[class as usize]).collect();
            let places: Vec<Vec<u32>> = class_numbers.iter().map(in_places).collect();
            let (mut sources, mut first_image) = (Vec::new(), 0);
            for (part, class_places) in group.iter().zip(&places) {
                sources.extend(part.pages.iter().map(|page| Source { page, class_places, first_image }));
                first_image += part.ids.len() as u32;
            }
            let sorting = sorting(&batch, classes, ImageOrder::of([&batch]));
            Ok(Arc::new(Batch { runs: self.runs(&sources, &sorting, within)?, ..batch }))
        })
    }

    pub(super) fn spill(&self, batch: &mut Batch, workers: Workers) -> Result<()> {
        if !batch.pages.is_empty() {
            let (classes, places) = by_label(&batch.classes);
            let sources: Vec<_> = batch.pages.iter().map(|page| as_it_is(page, &places)).collect();
            batch.runs = self.runs(&sources, &sorting(batch, classes, ImageOrder::of([&*batch])), workers)?;
            batch.pages = Vec::new();
        }
        Ok(())
    }

    /// A spilled batch whose runs are written again here, in this order of classes and images.
    pub fn rewritten(
        &self,
        batch: &Batch,
        class_places: &[u32],
        order: ImageOrder,
        workers: Workers,
    ) -> Result<Batch> {
        let mut classes = vec![0; class_places.iter().max().map_or(0, |&last| last as usize + 1)];
        (0..).zip(class_places).for_each(|(class, &place)| classes[place as usize] = class);
        let sorting = sorting(batch, classes, order);
        let runs = workers.map(&batch.runs, |run| {
            let page = run.page()?;
            Run::write(&[as_it_is(&page, class_places)], &sorting, &self.out, workers.serial()).map(Arc::new)
        })?;
        Ok(Batch { runs, ..batch.clone() })
    }

    /// A spilled batch that no longer needs another file.
    pub(super) fn adopted(&self, batch: &Batch, workers: Workers) -> Result<Batch> {
        self.rewritten(batch, &by_label(&batch.classes).1, ImageOrder::of([batch]), workers)
    }

    fn runs(&self, sources: &[Source], sorting: &Sorting, workers: Workers) -> Result<Vec<Arc<Run>>> {
        let (mut runs, mut start, mut boxes) = (Vec::new(), 0, 0);
        for (index, source) in sources.iter().enumerate() {
            if index > start && boxes + source.page.boxes() > self.run_boxes {
                runs.push(&sources[start..index]);
                (start, boxes) = (index, 0);
            }
            boxes += source.page.boxes();
        }
        runs.extend((start < sources.len()).then(|| &sources[start..]));
        workers.map(runs, |sources| Run::write(sources, sorting, &self.out, workers.serial()).map(Arc::new))
    }
}

fn as_it_is<'a>(page: &'a Page, class_places: &'a [u32]) -> Source<'a> {
    Source { page, class_places, first_image: 0 }
}

fn sorting(batch: &Batch, classes: Vec<u32>, order: ImageOrder) -> Sorting {
    Sorting { classes, order, image_places: order.places(batch.ids.iter()) }
}

/// The classes' numbers by ascending label, and each one's place among those.
fn by_label(classes: &[Class]) -> (Vec<u32>, Vec<u32>) {
    let mut sorted: Vec<u32> = (0..classes.len() as u32).collect();
    sorted.sort_by_key(|&class| &classes[class as usize].label);
    let mut places = vec![0; sorted.len()];
    (0..).zip(&sorted).for_each(|(place, &class)| places[class as usize] = place);
    (sorted, places)
}

impl Batch {
    pub fn predictions(&self) -> usize {
        let spilled = self.runs.iter().map(|run| run.predictions);
        self.pages.iter().map(|page| page.entries.count()).chain(spilled).sum()
    }

    pub fn truths(&self) -> usize {
        let spilled = self.runs.iter().map(|run| run.truths);
        self.pages.iter().map(|page| page.truths.count()).chain(spilled).sum()
    }

    /// The memory that spilling it would free. A batch that keeps its boxes is never spilled.
    pub fn held_bytes(&self) -> usize {
        if self.boxes.is_some() || !self.runs.is_empty() {
            return 0;
        }
        // Each of its many small allocations also costs the allocator something.
        let fixed = 2 * size_of::<Self>() + size_of_val(&self.classes[..]) / Arc::strong_count(&self.classes);
        fixed + self.pages.iter().map(Page::bytes).sum::<usize>()
    }

    /// Whether its runs are sorted by these class numbers, and in this order of images.
    pub fn is_sorted_by(&self, class_numbers: &[u32], order: ImageOrder) -> Result<bool> {
        for run in &self.runs {
            let numbers = run.class_ends()?.into_iter().map(|(class, _)| class_numbers[class as usize]);
            if !numbers.is_sorted_by(|a, b| a < b) || !run.order.agrees(order, &self.ids[run.images.clone()])
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The batch with its pages in memory.
    pub fn in_memory(&self, workers: Workers) -> Result<Cow<'_, Self>> {
        if self.runs.is_empty() {
            return Ok(Cow::Borrowed(self));
        }
        let pages = workers.map(&self.runs, |run| run.page())?;
        Ok(Cow::Owned(Self { pages, runs: Vec::new(), ..self.clone() }))
    }

    /// Batches in memory that together are this one, made in turn. None holds more than a run.
    pub fn pieces(&self) -> impl ExactSizeIterator<Item = Result<Cow<'_, Self>>> {
        (0..self.runs.len().max(1)).map(|index| {
            if self.runs.len() < 2 {
                return self.in_memory(Workers::new(Some(1), None));
            }
            let piece = self.select(&Vec::from_iter(self.runs[index].images.clone()))?;
            let warnings = if index == 0 { self.warnings.clone() } else { Vec::new() };
            Ok(Cow::Owned(Self { warnings, ..piece }))
        })
    }
}
