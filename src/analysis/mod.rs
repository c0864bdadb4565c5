//! What a ranking can tell beyond its scores. Most of these questions cross classes, so they go back to the
//! boxes, one image at a time.

mod assignment;
pub mod compare;
mod confusion;
mod drawing;
mod errors;
pub mod input_warnings;
mod keypoint_errors;
pub mod low_score;
mod matches;
mod roc;
mod sample;
mod stops;

use std::borrow::Cow;
use std::ops::Range;

use assignment::{Assigner, Assignment, ConfusionRule};
pub use drawing::Wanted;
pub use errors::ErrorCost;
pub use keypoint_errors::KeypointErrors;
pub use matches::{MatchColumns, Verdict, worst_images};

use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::join::Join;
use crate::ledger::BOXES_PER_PAGE;
use crate::ranking::Ranking;
use crate::refuse;

/// Some images of one batch, which one thread works through.
struct ImageShare<'a> {
    join: &'a Join,
    images: Range<usize>,
    /// From the batch's numbers to the ranking's.
    class_numbers: &'a [u32],
    image_numbers: &'a [u32],
    /// The number that follows the last class, and stands for the background in a confusion matrix.
    background: u32,
}

impl Ranking {
    /// Runs `work` on shares that together hold every image.
    fn each_share<R: Send>(
        &self,
        workers: Workers,
        work: impl Fn(ImageShare) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        self.each_share_under(ConfusionRule::Protocol, workers, work)
    }

    /// As [`Self::each_share`], with scenes that show what the rule compares.
    fn each_share_under<R: Send>(
        &self,
        rule: ConfusionRule,
        workers: Workers,
        work: impl Fn(ImageShare) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let mut joins: Vec<Cow<Join>> = Vec::new();
        for batch in &self.batches {
            let Some(join) = &batch.boxes else {
                refuse!(
                    NeedsBoxes,
                    "this needs the boxes, which keep_boxes=False discarded; evaluate with keep_boxes=True"
                );
            };
            joins.push(rule.viewed(join)?);
        }
        let (mut shares, mut boxes) = (Vec::new(), 0);
        for (number, (batch, join)) in self.batches.iter().zip(&joins).enumerate() {
            boxes += join.truth.boxes() + join.predictions.boxes();
            shares.extend(batch.pages.iter().map(|page| ImageShare {
                join,
                images: page.images.clone(),
                class_numbers: &self.class_numbers[number],
                image_numbers: &self.image_numbers[number],
                background: self.classes.len() as u32,
            }));
        }
        workers.sized(boxes, BOXES_PER_PAGE).map(shares, work)
    }
}
