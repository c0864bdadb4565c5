//! Moves a builder's rows to a store as they are read. The dataset is then an outline that can load them.

use std::sync::Arc;

use super::chunk::{Chunk, MOST_CLASSES};
use super::outline::TellingRows;
use super::{Builder, Dataset, MAX_CLASSES, Row, RowStore, Side};
use crate::base::error::{Result, without_unit};
use crate::base::parallel::Workers;
use crate::base::progress;
use crate::refuse;

/// What a builder has moved to a store.
#[derive(Debug)]
pub(super) struct Aside {
    pub(super) store: Arc<RowStore>,
    pub(super) chunks: Vec<Chunk>,
    /// How many rows each image has and, in the truth, each class.
    pub(super) counts: Vec<usize>,
    pub(super) class_counts: Vec<usize>,
    pub(super) difficult: usize,
    pub(super) telling: TellingRows,
    buffer: Vec<u32>,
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
        match self.report(store) {
            Some(store) if self.reported.1 >= store.chunk_bytes() => self.set_aside(store),
            _ => Ok(()),
        }
    }

    /// As [`Self::pause`] after the last row, for a reader that goes on with other builders.
    pub fn close(&mut self, store: Option<&Arc<RowStore>>) -> Result<()> {
        self.report(store).map_or(Ok(()), |store| self.set_all_aside(store))
    }

    /// Returns the store if the input is large enough to need it.
    fn report<'a>(&mut self, store: Option<&'a Arc<RowStore>>) -> Option<&'a Arc<RowStore>> {
        let now = (self.offered(), size_of_val(&self.rows[..]) + self.shapes.bytes());
        let (rows, bytes) = std::mem::replace(&mut self.reported, now);
        progress::advance(now.0 - rows);
        store.filter(|store| store.is_needed_after(now.1 - bytes))
    }

    /// It also frees the buffers.
    pub(super) fn set_all_aside(&mut self, store: &Arc<RowStore>) -> Result<()> {
        self.set_aside(store)?;
        (self.rows, self.runs, self.shapes) = Default::default();
        self.aside.iter_mut().for_each(|aside| aside.buffer = Vec::new());
        Ok(())
    }

    fn set_aside(&mut self, store: &Arc<RowStore>) -> Result<()> {
        if self.classes.ids.len() > MOST_CLASSES {
            let source = without_unit(&self.place);
            refuse!(Limit at source, "{source} has more than {MAX_CLASSES} classes; check the class column");
        }
        let aside = self.aside.get_or_insert_with(|| {
            let (chunks, counts, class_counts, difficult, telling, buffer) = Default::default();
            Box::new(Aside { store: store.clone(), chunks, counts, class_counts, difficult, telling, buffer })
        });
        aside.counts.resize(self.mentions.len(), 0);
        aside.class_counts.resize(self.classes.ids.len(), 0);
        if self.rows.is_empty() {
            return Ok(());
        }
        let ends = self.runs.iter().skip(1).map(|run| run.1).chain([self.rows.len() as u32]);
        for (&(image, start), end) in self.runs.iter().zip(ends) {
            aside.counts[image as usize] += (end - start) as usize;
        }
        if self.checks.side == Side::Truth {
            self.rows.iter().for_each(|row| aside.class_counts[row.class as usize] += 1);
            aside.difficult += self.rows.iter().filter(|row| row.is_difficult()).count();
        }
        aside.telling.note(&self.rows, &self.shapes, self.checks.box_format);
        aside.chunks.push(Chunk::pack(&self.rows, &self.runs, &self.shapes, store, &mut aside.buffer)?);
        self.passed += self.rows.len();
        self.rows.clear();
        self.runs.clear();
        self.shapes.clear();
        self.reported.1 = 0;
        Ok(())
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
