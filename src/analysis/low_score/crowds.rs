//! Single objects that are flagged as crowds, as labelling tools flag every mask that they save as runs.

use super::sample::{self, is_crowd};
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::protocol::CROWD;
use crate::ranking::Ranking;

/// A prediction finds one member of a real crowd, and seldom covers the whole of it this closely.
const CLOSE_FIT: f64 = 0.7;
/// A few crowds may each be fitted by chance.
const LEAST_FITTED: usize = 4;

/// How many truths are crowds, and how many there are, if all are crowds, or many and most of those are
/// predicted as single objects.
pub fn false_crowds(ranking: &Ranking, workers: Workers) -> Result<Option<(usize, usize)>> {
    let (mut crowds, mut truths) = (0, 0);
    for join in ranking.batches.iter().filter_map(|batch| batch.boxes.as_ref()) {
        for image in join.images.iter().filter_map(|image| image.truth) {
            join.truth.visit(image, |row, _| {
                (crowds, truths) = (crowds + usize::from(row.flags & CROWD != 0), truths + 1);
            });
        }
    }
    if crowds == 0 || 20 * crowds < truths {
        return Ok(None);
    }
    let (mut sampled, mut fitted) = (0, 0);
    for image in sample::holding(ranking, |row, _| row.flags & CROWD != 0) {
        for (truth, class) in image.scene.truths.iter().zip(image.found_as(CLOSE_FIT, workers)?) {
            sampled += usize::from(is_crowd(truth));
            fitted += usize::from(is_crowd(truth) && class == Some(truth.class));
        }
    }
    let convincing = crowds == truths || fitted >= LEAST_FITTED && 2 * fitted >= sampled;
    Ok(convincing.then_some((crowds, truths)))
}
