//! Questions that cross classes, and so go back to the boxes, one image at a time.

mod assignment;
mod confusion;
mod errors;
pub mod low_score;
mod matches;
mod stops;

use std::ops::Range;

pub use assignment::{Assigner, Assignment, ConfusionRule};
pub use errors::{ClassErrors, ErrorKind};
pub use matches::{Match, Verdict};

use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::join::Join;
use crate::ledger::BOXES_PER_PAGE;
use crate::ranking::Ranking;
use crate::refuse;

/// Some images of one batch.
pub struct Share<'a> {
    pub join: &'a Join,
    pub images: Range<usize>,
    /// From the batch's numbers to the ranking's.
    pub class_numbers: &'a [u32],
    pub image_numbers: &'a [u32],
}

impl Ranking {
    /// Runs `work` on shares that together hold every image.
    pub fn each_share<R: Send>(
        &self,
        workers: Workers,
        work: impl Fn(Share) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let (mut shares, mut boxes) = (Vec::new(), 0);
        for (number, batch) in self.batches.iter().enumerate() {
            let Some(join) = &batch.boxes else {
                refuse!(
                    NeedsBoxes,
                    "this needs the boxes, which keep_boxes=False discarded; evaluate with keep_boxes=True"
                );
            };
            boxes += join.truth.boxes() + join.predictions.boxes();
            shares.extend(batch.pages.iter().map(|page| Share {
                join,
                images: page.images.clone(),
                class_numbers: &self.class_numbers[number],
                image_numbers: &self.image_numbers[number],
            }));
        }
        workers.sized(boxes, BOXES_PER_PAGE).map(shares, work)
    }
}
