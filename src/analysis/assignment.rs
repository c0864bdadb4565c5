//! Pairs the truths and the predictions of one image. The confusion matrix counts these pairs and `matches`
//! lists them, so the two cannot disagree.

use std::borrow::Cow;

use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::geometry::{Arithmetic, Geometry, ShapeRules};
use crate::join::{Join, Scene};
use crate::matching::{Candidate, Finder, SceneMatcher, YoloPairs};
use crate::protocol::{EqualIou, Protocol, Rule, View};
use crate::refuse;

/// TIDE's bound: a prediction that overlaps a truth by less has nothing to do with it.
const BACKGROUND_IOU: f64 = 0.1;

crate::named! {
    #[derive(Debug, Clone, Copy, PartialEq)]
    pub enum ConfusionRule {
        /// The protocol's own matching fills the diagonal; leftovers are then paired across classes.
        Protocol = "protocol",
        /// Each prediction nominates its best truth, which keeps the nominee of highest IoU.
        Yolov5 = "yolov5",
        /// Free matching that disregards class.
        Ultralytics = "ultralytics",
    }
}

impl ConfusionRule {
    /// YOLO's own matrices compare the boxes of masks and keypoints, and rotated boxes by ProbIoU.
    pub fn viewed(self, join: &Join) -> Result<Cow<'_, Join>> {
        let given = join.view.geometry;
        if self == Self::Protocol || !given.has_shapes() {
            return Ok(Cow::Borrowed(join));
        }
        if !given.traits().is_region && join.predictions.first_unboxed {
            refuse!(
                Argument at "rule",
                "YOLO's matrix compares the boxes of poses, and these predictions were read without any; ask \
                 the result of the geometry box, or leave rule out"
            );
        }
        let geometry = if given.has_angles() { given } else { Geometry::default() };
        let rules = ShapeRules { probiou: given.has_angles(), ..ShapeRules::default() };
        if rules.need_pixels(geometry) && join.unsized_image().is_some() {
            refuse!(
                Argument at "rule",
                "YOLO's matrix compares rotated boxes by ProbIoU, which needs pixels, and these are \
                 fractions of images of unknown size; give the pictures or their sizes, or leave rule out"
            );
        }
        Ok(Cow::Owned(Join { view: View { geometry, rules, ..join.view.clone() }, ..join.clone() }))
    }
}

/// What became of a truth or a prediction. Numbers are positions on the scene's other side.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Assignment {
    /// A prediction that was never matched at all, as one past the cap.
    Discarded,
    /// For a prediction, this holds the ignored truth that it matched, if any.
    Ignored(Option<u32>),
    Paired(u32),
    Alone,
}

/// The counted truths that a prediction overlaps most. Of equal overlaps, the first truth wins.
#[derive(Debug, Clone, Copy, Default)]
pub struct Nearest {
    pub same_class: Option<Candidate>,
    pub other_class: Option<Candidate>,
}

pub struct Assigner<'a> {
    /// The image, less the predictions below the confidence.
    pub scene: Scene,
    pub truths: Vec<Assignment>,
    pub predictions: Vec<Assignment>,
    /// The least IoU of a pair, as the arithmetic compares it.
    pub least: f64,
    /// TIDE's bound, as the arithmetic compares it.
    pub background: f64,
    join: &'a Join,
    protocol: &'a Protocol,
    rule: ConfusionRule,
    arithmetic: Arithmetic,
    matcher: SceneMatcher<'a>,
    /// Finds the truths that a prediction could be paired with.
    close: Finder<'a>,
    /// Finds the truths that reach TIDE's bound. It is set up for a scene when it is first needed.
    near: Finder<'a>,
    near_is_set: bool,
}

impl Protocol {
    /// The rules for an [`Assigner`], whose last threshold is `iou`.
    pub fn for_pairs(&self, iou: f64) -> Self {
        let mut protocol = self.at(iou);
        // The rule "once" makes its pairs at the lowest threshold, whichever threshold is asked for.
        if self.rule == Rule::Once && self.iou_thresholds[0] < iou {
            protocol.iou_thresholds.insert(0, self.iou_thresholds[0]);
        }
        protocol
    }
}

impl<'a> Assigner<'a> {
    /// `protocol` comes from [`Protocol::for_pairs`].
    pub fn new(join: &'a Join, protocol: &'a Protocol, rule: ConfusionRule, workers: Workers<'a>) -> Self {
        let iou = protocol.iou_thresholds[protocol.iou_thresholds.len() - 1];
        // YOLO's own matrices compare strictly, in f32, and know no flags.
        let (arithmetic, honoured, least) = match rule {
            ConfusionRule::Protocol => (protocol.arithmetic, protocol.honoured, protocol.least_iou(iou)),
            _ => (Arithmetic::Yolo, 0, f64::from((iou as f32).next_up())),
        };
        let background = arithmetic.threshold(BACKGROUND_IOU);
        Self {
            scene: Scene::default(),
            truths: Vec::new(),
            predictions: Vec::new(),
            least,
            background,
            join,
            protocol,
            rule,
            arithmetic,
            matcher: SceneMatcher::new(protocol, join.classes.classes.len(), workers),
            close: Finder::new(arithmetic, 0, least, workers),
            near: Finder::new(arithmetic, honoured, least.min(background), workers),
            near_is_set: false,
        }
    }

    /// The pairs of the confusion matrix.
    pub fn pair(&mut self, image: usize, confidence: f64) -> Result<()> {
        if self.rule == ConfusionRule::Protocol {
            self.within_classes(image, confidence)?;
            return self.across_classes();
        }
        self.load(image, |score| score as f32 > confidence as f32);
        self.as_yolo()
    }

    /// The pairs behind AP.
    pub fn within_classes(&mut self, image: usize, confidence: f64) -> Result<()> {
        self.load(image, |score| score >= confidence);
        let Self { scene, truths, predictions, matcher, .. } = self;
        let bit = self.protocol.iou_thresholds.len() - 1;
        let mut next = 0;
        predictions.fill(Assignment::Discarded);
        matcher.run(scene, |verdict| {
            while !std::ptr::eq(&scene.predictions[next], verdict.prediction) {
                next += 1;
            }
            predictions[next] = match (verdict.outcomes.first(), verdict.partner) {
                (Some(outcome), Some(truth)) if outcome.hit >> bit & 1 == 1 => {
                    truths[truth as usize] = Assignment::Paired(next as u32);
                    Assignment::Paired(truth)
                }
                (Some(outcome), truth) if outcome.ignored >> bit & 1 == 1 => Assignment::Ignored(truth),
                _ if verdict.outside & 1 == 1 => Assignment::Ignored(None),
                _ => Assignment::Alone,
            };
        })?;
        for (assignment, status) in truths.iter_mut().zip(matcher.statuses()) {
            if status.ignored & 1 == 1 {
                *assignment = Assignment::Ignored(None);
            }
        }
        Ok(())
    }

    /// Every truth that a prediction overlaps by TIDE's bound or by the least IoU of a pair, best first.
    pub fn overlaps(&mut self, prediction: usize, found: &mut Vec<Candidate>) -> Result<Nearest> {
        let Scene { truths, predictions, .. } = &self.scene;
        if !std::mem::replace(&mut self.near_is_set, true) {
            self.near.reset(truths, 0..truths.len() as u32);
        }
        found.clear();
        found.extend_from_slice(self.near.among_all(&self.scene, &predictions[prediction])?);
        EqualIou::First.sort(found);
        let best = |same_class: bool| {
            found.iter().copied().find(|candidate| {
                let truth = candidate.truth as usize;
                !matches!(self.truths[truth], Assignment::Ignored(_))
                    && (truths[truth].class == predictions[prediction].class) == same_class
            })
        };
        Ok(Nearest { same_class: best(true), other_class: best(false) })
    }

    fn load(&mut self, image: usize, keep: impl Fn(f64) -> bool) {
        self.join.load(image, self.arithmetic, &mut self.scene);
        self.scene.predictions.retain(|prediction| keep(prediction.score));
        self.near_is_set = false;
        for (assignments, objects) in
            [(&mut self.truths, &self.scene.truths), (&mut self.predictions, &self.scene.predictions)]
        {
            assignments.clear();
            assignments.resize(objects.len(), Assignment::Alone);
        }
    }

    fn across_classes(&mut self) -> Result<()> {
        let Self { scene, truths, predictions, close, .. } = self;
        close.reset(
            &scene.truths,
            (0..truths.len() as u32).filter(|&truth| truths[truth as usize] == Assignment::Alone),
        );
        for (index, (assignment, prediction)) in (0..).zip(predictions.iter_mut().zip(&scene.predictions)) {
            if *assignment != Assignment::Alone {
                continue;
            }
            let candidates = close.among_all(scene, prediction)?;
            EqualIou::First.sort(candidates);
            let open = |&truth: &usize| {
                truths[truth] == Assignment::Alone && scene.truths[truth].class != prediction.class
            };
            if let Some(truth) = candidates.iter().map(|candidate| candidate.truth as usize).find(open) {
                (*assignment, truths[truth]) = (Assignment::Paired(truth as u32), Assignment::Paired(index));
            }
        }
        Ok(())
    }

    fn as_yolo(&mut self) -> Result<()> {
        let Self { scene, truths, predictions, close, rule, .. } = self;
        close.reset(&scene.truths, 0..truths.len() as u32);
        let rule = if *rule == ConfusionRule::Yolov5 { Rule::Best } else { Rule::Free };
        let mut pairs = YoloPairs::new(rule, truths.len());
        for (index, prediction) in (0..).zip(&scene.predictions) {
            pairs.offer(index, close.among_all(scene, prediction)?);
        }
        if !pairs.counts_false_alarms() {
            predictions.fill(Assignment::Discarded);
        }
        for (truth, partner) in pairs.partners().enumerate() {
            if let Some(index) = partner {
                (truths[truth], predictions[index as usize]) =
                    (Assignment::Paired(index), Assignment::Paired(truth as u32));
            }
        }
        Ok(())
    }
}
