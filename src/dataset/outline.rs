//! What stands for rows that are not in memory, so that two sides can be joined without them.
//!
//! An *outline* is a dataset with all of its images and classes, but no runs. It counts each image's rows, and
//! its blocks hold only the few rows that settle a question about all of them. So a join of outlines refuses
//! and warns just as a join of the rows does.

use std::sync::Arc;

use super::aside::StoredRows;
use super::{Block, Dataset, Image, Row, Rows, Shapes, Side};
use crate::geometry::BoxFormat;
use crate::protocol::{CROWD, DIFFICULT};

#[derive(Debug, Clone, Default)]
pub(crate) struct Outline {
    /// How many rows each image has.
    pub(crate) counts: Vec<usize>,
    pub(crate) boxes: usize,
    pub(crate) difficult: usize,
    /// The rows themselves, if they can still be loaded.
    pub(crate) stored: Option<Arc<StoredRows>>,
}

/// Picks the rows that an outline keeps, from rows that come in input order.
#[derive(Debug, Clone, Default)]
pub(crate) struct TellingRows {
    pub(crate) rows: Vec<Row>,
    pub(crate) shapes: Shapes,
    /// Whether it has a row that is in pixels, one that is not all zeros, one that is plainly in fractions, and
    /// one whose shape is not empty.
    has: [bool; 4],
}

impl Row {
    /// Whether it has an area and a coordinate that is not whole.
    pub fn suggests_fractions(&self, format: BoxFormat) -> bool {
        self.coordinates.iter().any(|value| value.fract() != 0.0)
            && format.size(self.coordinates).iter().all(|&length| length > 0.0)
    }

    pub(super) fn is_difficult(&self) -> bool {
        self.flags & (CROWD | DIFFICULT) == DIFFICULT
    }
}

impl TellingRows {
    pub(crate) fn note(&mut self, rows: &[Row], shapes: &Shapes, format: BoxFormat) {
        self.shapes.point_widths = [0, 1].map(|at| self.shapes.point_widths[at] | shapes.point_widths[at]);
        for (index, row) in rows.iter().enumerate() {
            let shape = shapes.items.get(index);
            // One row in pixels settles the units.
            if self.has[0] && (self.has[3] || shape.is_none()) {
                return;
            }
            let shows = [
                !row.could_be_fractions(),
                row.coordinates != [0.0; 4],
                row.suggests_fractions(format),
                shape.is_some_and(|(_, range)| !range.is_empty()),
            ];
            let has = std::array::from_fn(|at| self.has[at] | shows[at]);
            if std::mem::replace(&mut self.has, has) != has {
                self.rows.push(*row);
                if shape.is_some() {
                    self.shapes.push_from(shapes, index);
                }
            }
        }
    }
}

impl Dataset {
    /// How many truths are marked difficult, and are no crowds.
    pub fn difficult(&self) -> usize {
        match &self.rows.outline {
            Some(outline) => outline.difficult,
            None => self.all_rows().filter(|row| row.is_difficult()).count(),
        }
    }

    /// The outline of a dataset that has its rows.
    pub fn outline(&self) -> Self {
        let telling = |Block { rows, shapes, classes, place }: &Block| {
            let mut telling = TellingRows::default();
            telling.note(rows, shapes, self.box_format);
            Block {
                rows: telling.rows,
                shapes: telling.shapes,
                classes: classes.clone(),
                place: place.clone(),
            }
        };
        let counts = (0..self.images.len() as u32).map(|image| self.boxes_in(image)).collect();
        let rows = Rows {
            blocks: self.rows.blocks.iter().map(telling).collect(),
            runs: Vec::new(),
            starts: vec![0; self.images.len() + 1],
            mentions: self.rows.mentions.clone(),
            outline: Some(Outline { counts, boxes: self.boxes(), difficult: self.difficult(), stored: None }),
        };
        Self { rows: Arc::new(rows), ..self.clone() }
    }

    /// `order` grows with the place in the input where an image is first named.
    pub fn sighting(&self, image: u32, order: usize) -> Sighting {
        let mention = self.rows.mentions[image as usize];
        Sighting {
            order,
            image: self.images[image as usize].clone(),
            boxes: self.boxes_in(image),
            mention: mention.map(|(block, record)| (self.rows.blocks[block as usize].place.clone(), record)),
        }
    }
}

/// What an outline needs to know of one image.
#[derive(Debug, Clone)]
pub struct Sighting {
    pub order: usize,
    image: Image,
    boxes: usize,
    mention: Option<(String, u64)>,
}

/// Makes the outline of an input that is read as a series of datasets.
#[derive(Debug, Default)]
pub struct Outliner {
    telling: TellingRows,
    boxes: usize,
    difficult: usize,
}

impl Outliner {
    /// `images` are those of the dataset that count.
    pub fn add(&mut self, dataset: &Dataset, images: impl Iterator<Item = u32>) {
        for block in &dataset.rows.blocks {
            self.telling.note(&block.rows, &block.shapes, dataset.box_format);
        }
        for image in images {
            self.boxes += dataset.boxes_in(image);
            if dataset.side == Side::Truth {
                dataset.visit(image, |row, _| self.difficult += usize::from(row.is_difficult()));
            }
        }
    }

    /// The outline has only the images that are given. `last` has all else that is known of the input.
    pub fn outline(&self, last: &Dataset, mut sightings: Vec<Sighting>) -> Dataset {
        sightings.sort_by_key(|sighting| sighting.order);
        sightings.dedup_by_key(|sighting| sighting.order);
        let TellingRows { rows, shapes, .. } = self.telling.clone();
        let classes = last.rows.blocks.iter().flat_map(|block| block.classes.clone()).collect();
        let mut blocks = vec![Block { rows, shapes, classes, place: String::new() }];
        let mut mention = |(place, record)| {
            blocks.push(Block::empty(place));
            (blocks.len() as u32 - 1, record)
        };
        let mentions = sightings.iter().map(|sighting| sighting.mention.clone().map(&mut mention)).collect();
        let counts = sightings.iter().map(|sighting| sighting.boxes).collect();
        let outline = Some(Outline { counts, boxes: self.boxes, difficult: self.difficult, stored: None });
        let rows = Rows { blocks, runs: Vec::new(), starts: vec![0; sightings.len() + 1], mentions, outline };
        let images = sightings.into_iter().map(|sighting| sighting.image).collect();
        Dataset { images: Arc::new(images), rows: Arc::new(rows), ..last.clone() }
    }
}
