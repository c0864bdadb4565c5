//! Loads the rows of a join whose sides wait in a store, a range of its images at a time.

use std::ops::Range;
use std::sync::Arc;

use super::{Join, PairedImage};
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::dataset::Dealt;

pub struct Parts<'a> {
    /// The join without its images.
    frame: Join,
    images: &'a [PairedImage],
    ranges: &'a [Range<usize>],
    /// The truth and the predictions. A side that has its rows is None, and serves every part as it is.
    sides: [Option<Dealt<'a>>; 2],
}

impl<'a> Parts<'a> {
    pub fn new(join: &'a Join, ranges: &'a [Range<usize>], workers: Workers) -> Result<Self> {
        let deal = |side, number: fn(&PairedImage) -> Option<u32>| {
            let images =
                |range: &Range<usize>| join.images[range.clone()].iter().filter_map(number).collect();
            Dealt::new(side, ranges.iter().map(images).collect(), workers)
        };
        let sides =
            [deal(&join.truth, |image| image.truth)?, deal(&join.predictions, |image| image.predictions)?];
        Ok(Self { frame: Join { images: Vec::new(), ..join.clone() }, images: &join.images, ranges, sides })
    }

    pub fn load(&self, part: usize, workers: Workers) -> Result<Join> {
        let mut join = Join { images: self.images[self.ranges[part].clone()].to_vec(), ..self.frame.clone() };
        if let Some(truth) = &self.sides[0] {
            join.truth = Arc::new(truth.load(part, workers)?);
            renumber(join.images.iter_mut().map(|image| &mut image.truth));
        }
        if let Some(predictions) = &self.sides[1] {
            join.predictions = Arc::new(predictions.load(part, workers)?);
            renumber(join.images.iter_mut().map(|image| &mut image.predictions));
        }
        Ok(join)
    }
}

fn renumber<'a>(numbers: impl Iterator<Item = &'a mut Option<u32>>) {
    numbers.flatten().zip(0..).for_each(|(number, position)| *number = position);
}

impl Join {
    /// The same join, with any stored rows of its images loaded.
    pub fn loaded(&self, workers: Workers) -> Result<Self> {
        Parts::new(self, std::slice::from_ref(&(0..self.images.len())), workers)?.load(0, workers)
    }
}
