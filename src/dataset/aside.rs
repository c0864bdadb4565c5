//! Moves a builder's rows to a store as they are read. The dataset is then an outline that can load them.

use std::mem;
use std::sync::Arc;

use super::chunk::{Chunk, MOST_CLASSES};
use super::outline::TellingRows;
use super::{Builder, Checks, Dataset, MAX_CLASSES, Row, RowStore, Shapes, Side};
use crate::base::error::{Result, without_unit};
use crate::base::parallel::Workers;
use crate::base::progress;
use crate::refuse;

/// What a builder has moved to a store.
#[derive(Debug)]
pub struct Aside {
    checks: Checks,
    pub(super) store: Arc<RowStore>,
    pub(super) chunks: Vec<Chunk>,
    /// How many rows each image has and, in the truth, each class.
    pub(super) counts: Vec<usize>,
    pub(super) class_counts: Vec<usize>,
    pub(super) difficult: usize,
    pub(super) telling: TellingRows,
    unpacked: Unpacked,
}

/// A builder's rows on their way to the store. Afterwards the memory serves again.
#[derive(Debug, Default)]
struct Unpacked {
    rows: Vec<Row>,
    runs: Vec<(u32, u32)>,
    shapes: Shapes,
    words: Vec<u32>,
}

impl Aside {
    /// Puts the rows that were handed over in the store. Any thread may do this while the builder goes on.
    pub fn pack(&mut self) -> Result<()> {
        let Unpacked { rows, runs, shapes, words } = &mut self.unpacked;
        if rows.is_empty() {
            return Ok(());
        }
        let ends = runs.iter().skip(1).map(|run| run.1).chain([rows.len() as u32]);
        for (&(image, start), end) in runs.iter().zip(ends) {
            self.counts[image as usize] += (end - start) as usize;
        }
        if self.checks.side == Side::Truth {
            rows.iter().for_each(|row| self.class_counts[row.class as usize] += 1);
            self.difficult += rows.iter().filter(|row| row.is_difficult()).count();
        }
        self.telling.note(rows, shapes, self.checks.box_format);
        self.chunks.push(Chunk::pack(rows, runs, shapes, &self.store, words)?);
        rows.clear();
        runs.clear();
        shapes.clear();
        Ok(())
    }
}

/// The rows of an outline.
#[derive(Debug)]
pub(crate) struct StoredRows {
    pub(super) store: Arc<RowStore>,
    /// In input order.
    pub(super) blocks: Vec<StoredBlock>,
}

#[derive(Debug)]
pub(super) struct StoredBlock {
    /// Its position among the dataset's blocks.
    pub(super) number: usize,
    /// From the block's image numbers to the dataset's.
    pub(super) images: Vec<u32>,
    pub(super) chunks: Vec<Chunk>,
}

impl Builder {
    /// Readers call this between stretches of rows. It reports their progress and, given a store, moves them
    /// there once they fill a chunk.
    pub fn pause(&mut self, store: Option<&Arc<RowStore>>) -> Result<()> {
        self.full(store).map_or(Ok(()), |store| self.set_aside(store))
    }

    /// The first half of [`Self::pause`]: it returns the store if the rows fill a chunk.
    pub fn full<'a>(&mut self, store: Option<&'a Arc<RowStore>>) -> Option<&'a Arc<RowStore>> {
        self.report(store).filter(|store| self.reported.1 >= store.chunk_bytes())
    }

    /// As [`Self::pause`] after the last row, for a reader that goes on with other builders.
    pub fn close(&mut self, store: Option<&Arc<RowStore>>) -> Result<()> {
        self.report(store).map_or(Ok(()), |store| self.set_all_aside(store))
    }

    /// Returns the store if the input is large enough to need it.
    fn report<'a>(&mut self, store: Option<&'a Arc<RowStore>>) -> Option<&'a Arc<RowStore>> {
        let now = (self.offered(), size_of_val(&self.rows[..]) + self.shapes.bytes());
        let (rows, bytes) = mem::replace(&mut self.reported, now);
        progress::advance(now.0 - rows);
        store.filter(|store| store.is_needed_after(now.1 - bytes))
    }

    /// It also frees the buffers.
    pub(super) fn set_all_aside(&mut self, store: &Arc<RowStore>) -> Result<()> {
        self.set_aside(store)?;
        (self.rows, self.runs, self.shapes) = Default::default();
        self.aside.iter_mut().for_each(|aside| aside.unpacked = Unpacked::default());
        Ok(())
    }

    fn set_aside(&mut self, store: &Arc<RowStore>) -> Result<()> {
        let mut aside = self.hand_over(store)?;
        aside.pack()?;
        // With nothing read meanwhile, one set of buffers is enough.
        self.swap(&mut aside.unpacked);
        self.take_back(aside);
        Ok(())
    }

    /// Gives up the rows so far. They must be packed and taken back before the next are handed over.
    pub fn hand_over(&mut self, store: &Arc<RowStore>) -> Result<Box<Aside>> {
        if self.classes.ids.len() > MOST_CLASSES {
            let source = without_unit(&self.place);
            refuse!(Limit at source, "{source} has more than {MAX_CLASSES} classes; check the class column");
        }
        let mut aside = self.aside.take().unwrap_or_else(|| {
            let (chunks, counts, class_counts, difficult, telling, unpacked) = Default::default();
            let (checks, store) = (self.checks, store.clone());
            Box::new(Aside { checks, store, chunks, counts, class_counts, difficult, telling, unpacked })
        });
        aside.counts.resize(self.mentions.len(), 0);
        aside.class_counts.resize(self.classes.ids.len(), 0);
        self.passed += self.rows.len();
        self.reported.1 = 0;
        self.swap(&mut aside.unpacked);
        Ok(aside)
    }

    pub fn take_back(&mut self, aside: Box<Aside>) {
        self.aside = Some(aside);
    }

    fn swap(&mut self, unpacked: &mut Unpacked) {
        mem::swap(&mut self.rows, &mut unpacked.rows);
        mem::swap(&mut self.runs, &mut unpacked.runs);
        mem::swap(&mut self.shapes, &mut unpacked.shapes);
    }
}

impl Dataset {
    pub(super) fn stored(&self) -> Option<&StoredRows> {
        self.rows.outline.as_ref()?.stored.as_deref()
    }

    /// Where its rows are, unless they are in the dataset itself.
    pub fn store(&self) -> Option<&RowStore> {
        self.stored().map(|stored| &*stored.store)
    }

    /// About how many bytes its rows and shapes take in memory.
    pub fn bytes(&self) -> usize {
        let chunks =
            self.stored().into_iter().flat_map(|stored| &stored.blocks).flat_map(|block| &block.chunks);
        let packed: usize = chunks.map(|chunk| 4 * chunk.words).sum();
        let shapes: usize = self.rows.blocks.iter().map(|block| block.shapes.bytes()).sum();
        packed.max(self.boxes() * size_of::<Row>()) + shapes
    }

    /// Visits the rows of every `step`th image, wherever they are, each with its image, its class and its
    /// position in the input. One image's rows come in input order.
    pub fn visit_every(
        &self,
        step: usize,
        workers: Workers,
        mut visit: impl FnMut(&Row, [u32; 2], usize),
    ) -> Result<()> {
        let Some(StoredRows { store, blocks }) = self.stored() else {
            for image in (0..self.images.len() as u32).step_by(step) {
                let mut positions = self.positions(image);
                self.visit(image, |row, class| visit(row, [image, class], positions.next().unwrap_or(0)));
            }
            return Ok(());
        };
        let (mut words, mut positions) = (Vec::new(), 0..);
        for block in blocks {
            let classes = &self.rows.blocks[block.number].classes;
            let is_wanted: Vec<_> =
                block.images.iter().map(|&image| (image as usize).is_multiple_of(step)).collect();
            for chunk in &block.chunks {
                workers.check()?;
                words.resize(chunk.words, 0);
                store.read(&chunk.stored, 0, &mut words)?;
                for (record, position) in chunk.records(&words).zip(&mut positions) {
                    if is_wanted[record.image()]
                        && let Some(class) = classes[record.row().class as usize]
                    {
                        visit(&record.row(), [block.images[record.image()], class], position);
                    }
                }
            }
        }
        Ok(())
    }
}
