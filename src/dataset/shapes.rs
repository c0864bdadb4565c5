//! What a row takes from its shape, and a sample of rows whose shapes are turned.

use std::sync::Arc;

use super::{Block, Checks, Dataset, Row, Rows, Run, Side};
use crate::geometry::{Fault, RawShape, ShapeBuffer, Shapes, Turn};
use crate::protocol::{UNBOXED, UNLABELLED};

impl ShapeBuffer {
    /// Takes the shape of the record being read. [`Self::complete`] must follow, once the row is known.
    pub fn parse(&mut self, raw: RawShape, checks: Checks) -> Fault<()> {
        self.set(checks.geometry, raw, checks.side == Side::Truth)
    }

    /// Checks the shape, and gives the row a box if it has none. `labelled` is whether the input counts any
    /// labelled points.
    pub fn complete(&self, row: &mut Row, labelled: Option<bool>, checks: Checks) -> Fault<()> {
        let (shape, truth, unboxed) = (self.shape(), checks.side == Side::Truth, row.flags & UNBOXED != 0);
        shape.check(truth, !(unboxed && row.value.is_nan()))?;
        if truth && !shape.is_labelled(labelled) {
            row.flags |= UNLABELLED;
        }
        if unboxed {
            row.coordinates = checks.box_format.of_xywh(shape.bounds());
        }
        Ok(())
    }
}

impl Dataset {
    /// Keeps the rows of only these images, with their rotated boxes turned. The rest are never copied, since
    /// a trial on a sample must not cost as much as the evaluation.
    pub fn keep_turned(&mut self, images: impl Iterator<Item = u32>, turn: Turn) {
        let mut is_kept = vec![false; self.images.len()];
        images.for_each(|image| is_kept[image as usize] = true);
        let emptied = |Block { classes, place, .. }: &Block| Block {
            rows: Vec::new(),
            shapes: Shapes::default(),
            classes: classes.clone(),
            place: place.clone(),
        };
        let mut blocks: Vec<_> = self.rows.blocks.iter().map(emptied).collect();
        let (mut runs, mut starts) = (Vec::new(), vec![0]);
        for (image, is_kept) in (0..).zip(is_kept) {
            for run in if is_kept { self.runs(image) } else { &[] } {
                let (from, to) = (&self.rows.blocks[run.block as usize], &mut blocks[run.block as usize]);
                let (rows, start) = (run.start as usize..run.end as usize, to.rows.len() as u32);
                to.rows.extend_from_slice(&from.rows[rows.clone()]);
                to.shapes.extend_turned(&from.shapes, rows, turn);
                runs.push(Run { start, end: to.rows.len() as u32, ..*run });
            }
            starts.push(runs.len());
        }
        self.rows =
            Arc::new(Rows { blocks, runs, starts, mentions: self.rows.mentions.clone(), outline: None });
    }
}
