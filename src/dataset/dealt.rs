//! Deals an outline's stored rows into parts, and loads a part at a time.
//!
//! Each chunk is put in the order of the parts, where it lies, so a part is one slice of each chunk that it
//! draws on. Rows that were read in that order are not written again. One image's rows keep their order.

use std::ops::Range;
use std::sync::Arc;

use super::aside::StoredRows;
use super::chunk::Chunk;
use super::{Block, Dataset, Row, Rows, Run, Shapes};
use crate::base::error::Result;
use crate::base::parallel::Workers;

pub struct Dealt<'a> {
    outline: &'a Dataset,
    stored: &'a StoredRows,
    /// Each part's images, as the outline numbers them.
    images: Vec<Vec<u32>>,
    /// For each image of each stored block, its position among the images of its part.
    positions: Vec<Vec<u32>>,
    /// For each part, in input order.
    slices: Vec<Vec<Slice<'a>>>,
}

#[derive(Clone)]
struct Slice<'a> {
    block: usize,
    chunk: &'a Chunk,
    words: Range<usize>,
}

impl<'a> Dealt<'a> {
    /// `images` are those of each part. It is None for a dataset that has its rows. A later deal of the same
    /// rows ends this one.
    pub fn new(outline: &'a Dataset, images: Vec<Vec<u32>>, workers: Workers) -> Result<Option<Self>> {
        let Some(stored @ StoredRows { store, blocks }) = outline.stored() else { return Ok(None) };
        // The images that no part has go to one more, which is never loaded.
        let count = images.len();
        let (mut parts, mut positions) =
            (vec![count as u32; outline.images.len()], vec![0; outline.images.len()]);
        for (part, images) in (0..).zip(&images) {
            for (position, &image) in (0..).zip(images) {
                (parts[image as usize], positions[image as usize]) = (part, position);
            }
        }
        let by_block = |values: Vec<u32>| -> Vec<Vec<u32>> {
            let of_block = |images: &[u32]| images.iter().map(|&image| values[image as usize]).collect();
            blocks.iter().map(|block| of_block(&block.images)).collect()
        };
        let (parts, positions) = (by_block(parts), by_block(positions));

        let numbered = blocks.iter().enumerate();
        let chunks: Vec<_> = numbered
            .flat_map(|(number, block)| block.chunks.iter().map(move |chunk| (number, chunk)))
            .collect();
        let tasks = chunks.chunks(chunks.len().div_ceil(4 * workers.threads()).max(1));
        let found = workers.map(tasks, |chunks| {
            let (mut words, mut sorted, mut homes, mut slices) =
                (Vec::new(), Vec::new(), Vec::new(), Vec::new());
            for &(block, chunk) in chunks {
                workers.check()?;
                words.resize(chunk.words, 0);
                store.read(&chunk.stored, 0, &mut words)?;
                homes.clear();
                homes.extend(chunk.records(&words).map(|record| parts[block][record.image()]));
                let mut starts = vec![0; count + 2];
                for (record, &part) in chunk.records(&words).zip(&homes) {
                    starts[part as usize + 1] += record.words.len();
                }
                for part in 0..=count {
                    starts[part + 1] += starts[part];
                }
                let filled = (0..count).filter(|&part| starts[part] < starts[part + 1]);
                slices.extend(
                    filled.map(|part| (part, Slice { block, chunk, words: starts[part]..starts[part + 1] })),
                );
                if !homes.is_sorted() {
                    sorted.resize(chunk.words, 0);
                    for (record, &part) in chunk.records(&words).zip(&homes) {
                        record.copy_to(&mut sorted[starts[part as usize]..]);
                        starts[part as usize] += record.words.len();
                    }
                    store.rewrite(&chunk.stored, &sorted)?;
                }
            }
            Ok(slices)
        })?;
        let mut slices = vec![Vec::new(); count];
        found.into_iter().flatten().for_each(|(part, slice)| slices[part].push(slice));
        Ok(Some(Self { outline, stored, images, positions, slices }))
    }

    /// A dataset of the part's images, in the order that they were given in, with the outline's classes.
    pub fn load(&self, part: usize, workers: Workers) -> Result<Dataset> {
        let (outline, images) = (self.outline, &self.images[part]);
        let (mut runs, mut end) = (Vec::with_capacity(images.len()), 0);
        for &image in images {
            runs.push(Run { block: 0, start: end, end });
            end += outline.boxes_in(image) as u32;
        }
        let mut rows = vec![Row { coordinates: [0.0; 4], value: 0.0, class: 0, flags: 0 }; end as usize];
        let (mut shapes, mut shaped, mut words) = (Shapes::default(), Vec::new(), Vec::new());
        let left_out = outline.classes.len() as u32;
        for Slice { block, chunk, words: range } in &self.slices[part] {
            workers.check()?;
            words.resize(range.len(), 0);
            self.stored.store.read(&chunk.stored, range.start, &mut words)?;
            let classes = &outline.rows.blocks[self.stored.blocks[*block].number].classes;
            let positions = &self.positions[*block];
            for record in chunk.records(&words) {
                let (row, run) = (record.row(), &mut runs[positions[record.image()] as usize]);
                rows[run.end as usize] =
                    Row { class: classes[row.class as usize].unwrap_or(left_out), ..row };
                if !record.shape().is_empty() {
                    shapes.push_words(record.shape());
                    shaped.push(run.end);
                }
                run.end += 1;
            }
        }
        for (item, row) in shapes.items.clone().into_iter().zip(shaped) {
            shapes.items[row as usize] = item;
        }
        let classes = (0..left_out).map(Some).chain([None]).collect();
        let rows = Rows {
            blocks: vec![Block { rows, shapes, classes, place: String::new() }],
            runs,
            starts: (0..=images.len()).collect(),
            mentions: vec![None; images.len()],
            outline: None,
        };
        Ok(Dataset { rows: Arc::new(rows), ..outline.with_images(images) })
    }
}

impl Dataset {
    /// The same, with only these images. The caller gives it their rows.
    fn with_images(&self, images: &[u32]) -> Self {
        let images = images.iter().map(|&image| self.images[image as usize].clone()).collect();
        Self { images: Arc::new(images), pictures: Arc::default(), corrupt: Vec::new(), ..self.clone() }
    }
}
