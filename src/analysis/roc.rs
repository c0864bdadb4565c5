//! The samples of a detector's object-level ROC curves. Boxes have no true negatives, so truths stand in.

use rustc_hash::FxHashSet;

use super::ImageShare;
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::curves::sweep::Sweep;
use crate::join::Scene;
use crate::matching::{Candidate, Finder, SceneMatcher};
use crate::ranking::Ranking;

impl Ranking {
    /// Takes the truths as samples, each scored by the top prediction of a class that overlaps it by `iou`.
    /// Returns a sweep and its number of negatives for each class, and lastly for all classes with truth.
    pub fn object_sweeps(&self, iou: f64, workers: Workers) -> Result<Vec<(Sweep, f64)>> {
        let protocol = self.protocol.at(iou);
        let shares = self.each_share(workers, |ImageShare { join, images, class_numbers, .. }| {
            let mut matcher = SceneMatcher::new(&protocol, join.classes.classes.len(), workers);
            let mut finder = Finder::new(protocol.arithmetic, 0, protocol.least_iou(iou), workers);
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
