//! Questions that cross classes, and so need the boxes again: the confusion matrix and object-level ROC.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::error::Result;
use crate::geometry::Arithmetic;
use crate::ledger::BOXES_PER_PAGE;
use crate::matching::{Candidate, EqualIou, Finder, Rule, SceneMatcher};
use crate::pairing::{Object, Pairing, Scene};
use crate::parallel::Workers;
use crate::ranking::Ranking;
use crate::refuse;
use crate::sweep::Sweep;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ConfusionRule {
    /// The protocol's own matching fills the diagonal; leftovers are then paired across classes.
    Protocol,
    /// Each prediction nominates its best truth, which keeps the nominee of highest IoU.
    Yolov5,
    /// Free matching that disregards class.
    Ultralytics,
}

crate::named!(ConfusionRule { Protocol = "protocol", Yolov5 = "yolov5", Ultralytics = "ultralytics" });

/// True and predicted class of each pair or leftover. None is the background.
type Cells = FxHashMap<(Option<u32>, Option<u32>), i64>;

fn count(cells: &mut Cells, truth: Option<&Object>, prediction: Option<&Object>) {
    *cells
        .entry((truth.map(|truth| truth.class), prediction.map(|prediction| prediction.class)))
        .or_default() += 1;
}

impl Ranking {
    /// A flat `[true, predicted]` matrix, with the background last.
    pub fn confusion(
        &self,
        confidence: f64,
        iou: f64,
        rule: ConfusionRule,
        workers: Workers,
    ) -> Result<Vec<i64>> {
        let shares = self.each_range(workers, |pairing, images| match rule {
            ConfusionRule::Protocol => self.protocol_cells(pairing, images, confidence, iou, workers),
            _ => yolo_cells(pairing, images, confidence, iou, rule, workers),
        })?;
        let side = self.classes.len() + 1;
        let mut matrix = vec![0; side * side];
        for (numbers, cells) in shares {
            let position =
                |class: Option<u32>| class.map_or(side - 1, |class| numbers[class as usize] as usize);
            for ((truth, prediction), count) in cells {
                matrix[position(truth) * side + position(prediction)] += count;
            }
        }
        Ok(matrix)
    }

    /// Truths as samples, each scored by the top prediction of a class that overlaps it by `iou`: a sweep and
    /// its number of negatives for each class, and lastly for all classes with truth together.
    pub fn object_sweeps(&self, iou: f64, workers: Workers) -> Result<Vec<(Sweep, f64)>> {
        let protocol = self.protocol.at(iou);
        let shares = self.each_range(workers, |pairing, images| {
            let mut matcher = SceneMatcher::new(&protocol, pairing.classes.classes.len(), workers);
            let mut finder = Finder::new(protocol.arithmetic, 0, iou, workers);
            let (mut scene, mut kept, mut samples) = (Scene::default(), Vec::new(), Vec::new());
            let mut scored = rustc_hash::FxHashSet::default();
            for image in images {
                pairing.load(image, protocol.arithmetic, &mut scene);
                matcher.run(&scene, |verdict| kept.push(*verdict.prediction))?;
                finder.reset(&scene.truths, counted(&matcher));
                scored.clear();
                for prediction in kept.drain(..) {
                    for &mut Candidate { truth, .. } in finder.among_all(&scene, &prediction)? {
                        if scored.insert((truth, prediction.class)) {
                            let positive = scene.truths[truth as usize].class == prediction.class;
                            samples.push((prediction.class, (prediction.score, positive)));
                        }
                    }
                }
            }
            Ok(samples)
        })?;

        let mut samples = vec![Vec::new(); self.classes.len()];
        for (numbers, share) in shares {
            share
                .into_iter()
                .for_each(|(class, sample)| samples[numbers[class as usize] as usize].push(sample));
        }
        let mut positives: Vec<f64> = self.classes.iter().map(|class| class.positives(0) as f64).collect();
        let truths: f64 = positives.iter().sum();
        let mut negatives: Vec<f64> = positives.iter().map(|own| truths - own).collect();
        let with_truth = || (0..self.classes.len()).filter(|&class| positives[class] > 0.0);
        samples.push(with_truth().flat_map(|class| samples[class].clone()).collect());
        negatives.push(with_truth().map(|class| negatives[class]).fold(0.0, |sum, own| sum + own));
        positives.push(truths.abs());
        let sweep = |i: usize| Ok((Sweep::from_samples(&samples[i], positives[i], workers)?, negatives[i]));
        (0..samples.len()).map(sweep).collect()
    }

    /// Runs `work` on every range of images. Each result comes with its batch's class numbers.
    fn each_range<R: Send>(
        &self,
        workers: Workers,
        work: impl Fn(&Pairing, Range<usize>) -> Result<R> + Sync,
    ) -> Result<Vec<(&[u32], R)>> {
        let (mut tasks, mut boxes) = (Vec::new(), 0);
        for (batch, numbers) in self.batches.iter().zip(&self.class_numbers) {
            let Some(pairing) = &batch.boxes else {
                refuse!(
                    "this needs the boxes, which keep_boxes=False discarded; evaluate with keep_boxes=True"
                );
            };
            boxes += pairing.truth.boxes() + pairing.predictions.boxes();
            tasks.extend(batch.pages.iter().map(|page| (pairing, page.images.clone(), &numbers[..])));
        }
        workers
            .sized(boxes, BOXES_PER_PAGE)
            .map(tasks, |(pairing, images, numbers)| Ok((numbers, work(pairing, images)?)))
    }

    fn protocol_cells(
        &self,
        pairing: &Pairing,
        images: Range<usize>,
        confidence: f64,
        iou: f64,
        workers: Workers,
    ) -> Result<Cells> {
        let mut protocol = self.protocol.at(iou);
        // Once pairs at its lowest threshold, whatever the threshold asked for.
        let lowest = self.protocol.iou_thresholds[0];
        if protocol.rule == Rule::Once && lowest < iou {
            protocol.iou_thresholds.insert(0, lowest);
        }
        let bit = protocol.iou_thresholds.len() - 1;
        let mut matcher = SceneMatcher::new(&protocol, pairing.classes.classes.len(), workers);
        let mut finder = Finder::new(protocol.arithmetic, 0, iou, workers);
        let (mut scene, mut cells) = (Scene::default(), Cells::default());
        let (mut taken, mut leftovers) = (Vec::new(), Vec::new());

        for image in images {
            pairing.load(image, protocol.arithmetic, &mut scene);
            scene.predictions.retain(|prediction| prediction.score >= confidence);
            let truths = &scene.truths;
            taken.clear();
            taken.resize(truths.len(), false);
            matcher.run(&scene, |verdict| match (verdict.outcomes.first(), verdict.partner) {
                (Some(outcome), Some(truth)) if outcome.hit >> bit & 1 == 1 => {
                    taken[truth as usize] = true;
                    count(&mut cells, Some(verdict.prediction), Some(verdict.prediction));
                }
                (Some(outcome), _) if outcome.ignored >> bit & 1 == 1 => {}
                _ if verdict.outside & 1 == 1 => {}
                _ => leftovers.push(*verdict.prediction),
            })?;

            finder.reset(truths, counted(&matcher).filter(|&truth| !taken[truth as usize]));
            for prediction in leftovers.drain(..) {
                let candidates = finder.among_all(&scene, &prediction)?;
                EqualIou::First.sort(candidates);
                let mut others = candidates.iter().map(|candidate| candidate.truth as usize);
                let truth = others.find(|&truth| !taken[truth] && truths[truth].class != prediction.class);
                truth.inspect(|&truth| taken[truth] = true);
                count(&mut cells, truth.map(|truth| &truths[truth]), Some(&prediction));
            }
            for truth in counted(&matcher).filter(|&truth| !taken[truth as usize]) {
                count(&mut cells, Some(&truths[truth as usize]), None);
            }
        }
        Ok(cells)
    }
}

/// The truths of the matcher's last scene that are not ignored.
fn counted(matcher: &SceneMatcher) -> impl Iterator<Item = u32> {
    (0..).zip(matcher.standings()).filter(|(_, standing)| standing.ignored & 1 == 0).map(|(truth, _)| truth)
}

/// YOLO's own matrices: strict comparisons in f32, with no cap and no flags.
fn yolo_cells(
    pairing: &Pairing,
    images: Range<usize>,
    confidence: f64,
    iou: f64,
    rule: ConfusionRule,
    workers: Workers,
) -> Result<Cells> {
    let mut finder = Finder::new(Arithmetic::Yolo, 0, f64::from((iou as f32).next_up()), workers);
    let (mut scene, mut cells) = (Scene::default(), Cells::default());
    for image in images {
        pairing.load(image, Arithmetic::Yolo, &mut scene);
        scene.predictions.retain(|prediction| prediction.score as f32 > confidence as f32);
        let Scene { truths, predictions, .. } = &scene;
        finder.reset(truths, 0..truths.len() as u32);
        // For each truth, its prediction and their IoU.
        let mut partners: Vec<Option<(usize, f64)>> = vec![None; truths.len()];
        for (index, prediction) in predictions.iter().enumerate() {
            let candidates = finder.among_all(&scene, prediction)?;
            let held = |candidate: &Candidate| partners[candidate.truth as usize];
            let chosen = if rule == ConfusionRule::Yolov5 {
                EqualIou::Last.sort(candidates);
                candidates.first().filter(|best| held(best).is_none_or(|(_, iou)| best.iou >= iou))
            } else {
                EqualIou::First.sort(candidates);
                candidates.iter().find(|candidate| held(candidate).is_none())
            };
            if let Some(chosen) = chosen {
                partners[chosen.truth as usize] = Some((index, chosen.iou));
            }
        }

        let mut paired = vec![false; predictions.len()];
        for (truth, partner) in truths.iter().zip(&partners) {
            partner.inspect(|&(index, _)| paired[index] = true);
            count(&mut cells, Some(truth), partner.map(|(index, _)| &predictions[index]));
        }
        // YOLOv5 loses the false alarms of an image that has no pair at all.
        if rule == ConfusionRule::Ultralytics || paired.contains(&true) {
            for (prediction, _) in predictions.iter().zip(paired).filter(|(_, paired)| !paired) {
                count(&mut cells, None, Some(prediction));
            }
        }
    }
    Ok(cells)
}
