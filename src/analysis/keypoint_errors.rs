//! How far each keypoint lies from its true place.
//!
//! Hits alone would flatter a model, since a point that fails badly turns its object into a miss. So a truth
//! that nothing hit is paired with the top prediction that is *poorly placed* on it, as TIDE calls it.

use super::{Assigner, Assignment, ConfusionRule};
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::join::Join;
use crate::ranking::Ranking;

/// A point is close if its own term of the OKS is at least this.
const CLOSE: f64 = 0.5;
/// Terms are added as whole multiples of one over this, so their order cannot change the sum.
const UNITS: f64 = (1u64 << 62) as f64;

#[derive(Default)]
pub struct KeypointErrors {
    /// The counted truths, and how many of them are paired in each way.
    pub truths: u64,
    pub hits: u64,
    pub poorly_placed: u64,
    pub points: Vec<PointError>,
}

/// One keypoint, over the pairs whose truth labels it. The figures are NaN if there are none.
pub struct PointError {
    pub name: String,
    pub labelled: usize,
    pub median_distance: f64,
    /// The mean of its term of the OKS.
    pub similarity: f64,
    /// The share that is close.
    pub close: f64,
}

#[derive(Clone, Default)]
struct PointSample {
    distances: Vec<f64>,
    similarity: u128,
    close: usize,
}

impl Ranking {
    /// `class` is a position among the classes, and None pools them all.
    pub fn keypoint_errors(
        &self,
        confidence: f64,
        iou: f64,
        class: Option<u32>,
        workers: Workers,
    ) -> Result<KeypointErrors> {
        let protocol = self.protocol.for_pairs(iou);
        let joins = || self.batches.iter().filter_map(|batch| batch.boxes.as_ref());
        let with_truth = joins().filter(|join| join.truth.boxes() > 0);
        let count = with_truth.map(|join| join.view.sigmas.len()).max().unwrap_or(0);
        let shares = self.each_share(workers, |share| {
            let mut assigner = Assigner::new(share.join, &protocol, ConfusionRule::Protocol, workers);
            let (mut counts, mut samples) = (KeypointErrors::default(), vec![PointSample::default(); count]);
            let Join { truth, images, .. } = share.join;
            let has_truth =
                |&image: &usize| images[image].truth.is_some_and(|image| truth.boxes_in(image) > 0);
            for image in share.images.filter(has_truth) {
                assigner.within_classes(image, confidence)?;
                pair_poorly_placed(&mut assigner)?;
                let Assigner { scene, truths, predictions, .. } = &assigner;
                for (truth, assignment) in scene.truths.iter().zip(truths) {
                    if class.is_some_and(|class| class != share.class_numbers[truth.class as usize]) {
                        continue;
                    }
                    counts.truths += u64::from(!matches!(assignment, Assignment::Ignored(_)));
                    let &Assignment::Paired(partner) = assignment else { continue };
                    match predictions[partner as usize] {
                        Assignment::Alone => counts.poorly_placed += 1,
                        _ => counts.hits += 1,
                    }
                    let prediction = &scene.predictions[partner as usize];
                    scene.shapes.each_point(truth, prediction, |point, distance, term| {
                        let sample = &mut samples[point];
                        sample.distances.push(distance);
                        sample.similarity += u128::from((term * UNITS) as u64);
                        sample.close += usize::from(term >= CLOSE);
                    });
                }
            }
            Ok((counts, samples))
        })?;

        let named = joins().map(|join| &*join.truth.keypoints).find(|layout| layout.names.len() == count);
        let names = named.unwrap_or(&Default::default()).point_names(count);
        let point = |(point, name): (usize, String)| {
            let samples = || shares.iter().map(|(_, samples)| &samples[point]);
            let mut distances: Vec<f64> = samples().flat_map(|sample| &sample.distances).copied().collect();
            let labelled = distances.len();
            PointError {
                name,
                labelled,
                median_distance: median(&mut distances),
                similarity: samples().map(|sample| sample.similarity).sum::<u128>() as f64
                    / UNITS
                    / labelled as f64,
                close: samples().map(|sample| sample.close).sum::<usize>() as f64 / labelled as f64,
            }
        };
        let total = |count: fn(&KeypointErrors) -> u64| shares.iter().map(|(counts, _)| count(counts)).sum();
        Ok(KeypointErrors {
            truths: total(|counts| counts.truths),
            hits: total(|counts| counts.hits),
            poorly_placed: total(|counts| counts.poorly_placed),
            points: names.into_iter().enumerate().map(point).collect(),
        })
    }
}

/// Gives each truth that nothing hit the top false alarm of its class that is nearer to it than to any other,
/// and within TIDE's bound. The false alarm's own assignment stays as it is.
fn pair_poorly_placed(assigner: &mut Assigner) -> Result<()> {
    let mut overlaps = Vec::new();
    for index in 0..assigner.predictions.len() {
        if assigner.predictions[index] == Assignment::Alone
            && let Some(nearest) = assigner.overlaps(index, &mut overlaps)?.same_class
            && let truth @ Assignment::Alone = &mut assigner.truths[nearest.truth as usize]
        {
            *truth = Assignment::Paired(index as u32);
        }
    }
    Ok(())
}

fn median(values: &mut [f64]) -> f64 {
    let count = values.len();
    if count == 0 {
        return f64::NAN;
    }
    let (below, &mut upper, _) = values.select_nth_unstable_by(count / 2, f64::total_cmp);
    if count % 2 == 1 { upper } else { (below.iter().copied().fold(0.0, f64::max) + upper) / 2.0 }
}
