//! The confusion matrix and object-level ROC, which cross classes and so need the boxes again.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Assigner, Assignment, ConfusionRule, ImageShare};
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::curves::sweep::Sweep;
use crate::join::{Object, Scene};
use crate::matching::{Candidate, Finder, SceneMatcher};
use crate::ranking::Ranking;

impl Ranking {
    /// A flat `[true, predicted]` matrix, with the background last.
    pub fn confusion(
        &self,
        confidence: f64,
        iou: f64,
        rule: ConfusionRule,
        workers: Workers,
    ) -> Result<Vec<i64>> {
        let (protocol, background) = (self.protocol.for_pairs(iou), self.classes.len());
        let side = background + 1;
        let shares = self.each_share(workers, |share| {
            let mut assigner = Assigner::new(share.join, &protocol, rule, workers);
            let class = |object: &Object| share.class_numbers[object.class as usize] as usize;
            let mut cells = FxHashMap::<usize, i64>::default();
            for image in share.images {
                assigner.pair(image, confidence)?;
                let Scene { truths, predictions, .. } = &assigner.scene;
                for (prediction, assignment) in predictions.iter().zip(&assigner.predictions) {
                    let row = match *assignment {
                        Assignment::Paired(truth) => class(&truths[truth as usize]),
                        Assignment::Alone => background,
                        Assignment::Discarded | Assignment::Ignored(_) => continue,
                    };
                    *cells.entry(row * side + class(prediction)).or_default() += 1;
                }
                for (truth, _) in truths
                    .iter()
                    .zip(&assigner.truths)
                    .filter(|(_, assignment)| **assignment == Assignment::Alone)
                {
                    *cells.entry(class(truth) * side + background).or_default() += 1;
                }
            }
            Ok(cells)
        })?;
        let mut matrix = vec![0; side * side];
        shares.into_iter().flatten().for_each(|(cell, count)| matrix[cell] += count);
        Ok(matrix)
    }

    /// Takes the truths as samples, each scored by the top prediction of a class that overlaps it by `iou`.
    /// Returns a sweep and its number of negatives for each class, and lastly for all classes with truth.
    pub fn object_sweeps(&self, iou: f64, workers: Workers) -> Result<Vec<(Sweep, f64)>> {
        let protocol = self.protocol.at(iou);
        let shares = self.each_share(workers, |ImageShare { join, images, class_numbers, .. }| {
            let mut matcher = SceneMatcher::new(&protocol, join.classes.classes.len(), workers);
            let mut finder = Finder::new(protocol.arithmetic, 0, iou, workers);
            let (mut scene, mut kept, mut samples) = (Scene::default(), Vec::new(), Vec::new());
            let mut scored = FxHashSet::default();
            for image in images {
                join.load(image, protocol.arithmetic, &mut scene);
                matcher.run(&scene, |verdict| kept.push(*verdict.prediction))?;
                finder.reset(&scene.truths, counted(&matcher));
                scored.clear();
                for prediction in kept.drain(..) {
                    for &mut Candidate { truth, .. } in finder.among_all(&scene, &prediction)? {
                        if scored.insert((truth, prediction.class)) {
                            let positive = scene.truths[truth as usize].class == prediction.class;
                            samples.push((
                                class_numbers[prediction.class as usize],
                                (prediction.score, positive),
                            ));
                        }
                    }
                }
            }
            Ok(samples)
        })?;

        let mut samples = vec![Vec::new(); self.classes.len()];
        shares.into_iter().flatten().for_each(|(class, sample)| samples[class as usize].push(sample));
        let mut positives: Vec<f64> = self.classes.iter().map(|class| class.positives(0) as f64).collect();
        let truths: f64 = positives.iter().sum();
        let mut negatives: Vec<f64> = positives.iter().map(|positives| truths - positives).collect();
        let with_truth = || (0..self.classes.len()).filter(|&class| positives[class] > 0.0);
        samples.push(with_truth().flat_map(|class| samples[class].clone()).collect());
        negatives.push(with_truth().map(|class| negatives[class]).fold(0.0, |sum, count| sum + count));
        // An empty sum of floats is -0.
        positives.push(truths.abs());
        let sweep = |i: usize| Ok((Sweep::from_samples(&samples[i], positives[i], workers)?, negatives[i]));
        (0..samples.len()).map(sweep).collect()
    }
}

/// The truths of the matcher's last scene that are not ignored.
fn counted(matcher: &SceneMatcher) -> impl Iterator<Item = u32> {
    (0..).zip(matcher.statuses()).filter(|(_, status)| status.ignored & 1 == 0).map(|(truth, _)| truth)
}
