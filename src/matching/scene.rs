//! Applies a protocol to one image: finds each prediction's candidates and hands them to the rule.

use std::ops::Range;

use super::{Candidate, Lanes, Matcher, Outcome, TruthStatus};
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::geometry::{Arithmetic, Search};
use crate::join::{Object, Scene};
use crate::protocol::{CROWD, DIFFICULT, Flags, Protocol, UNCHECKED, UNCREDITED};

/// How many pairs of boxes may be tested between looks at the interrupt.
const PAIRS_PER_CHECK: usize = 1 << 20;

/// A pair of shapes can take as long as this many pairs of boxes.
const PAIRS_PER_SHAPE: usize = 1 << 12;

/// Lists the truths whose IoU with a prediction reaches a threshold. IoU stands for any similarity here.
pub struct Finder<'a> {
    arithmetic: Arithmetic,
    honoured: Flags,
    least: f64,
    workers: Workers<'a>,
    search: Search,
    /// The searched truths' positions in the scene.
    members: Vec<u32>,
    found: Vec<Candidate>,
    tested: usize,
}

impl<'a> Finder<'a> {
    /// `least` is the value that IoUs are compared with, as [`Protocol::least_iou`] gives it.
    pub fn new(arithmetic: Arithmetic, honoured: Flags, least: f64, workers: Workers<'a>) -> Self {
        let (search, members, found) = Default::default();
        Self { arithmetic, honoured, least, workers, search, members, found, tested: 0 }
    }

    pub fn reset(&mut self, truths: &[Object], members: impl Iterator<Item = u32>) {
        self.members.clear();
        self.members.extend(members);
        self.search.reset(self.arithmetic, self.members.iter().map(|&truth| &truths[truth as usize].rect));
    }

    pub fn among_all(&mut self, scene: &Scene, prediction: &Object) -> Result<&mut [Candidate]> {
        self.among(0..self.members.len(), scene, prediction)
    }

    #[inline]
    fn among(&mut self, range: Range<usize>, scene: &Scene, prediction: &Object) -> Result<&mut [Candidate]> {
        self.tested += range.len();
        if self.tested > PAIRS_PER_CHECK {
            self.tested = 0;
            self.workers.check()?;
        }
        self.found.clear();
        if scene.shapes.are_compared() {
            return self.among_shapes(range, scene, prediction);
        }
        self.search.near(self.arithmetic, &prediction.rect, self.least, range, |member| {
            let truth = self.members[member];
            let Object { rect, flags, .. } = &scene.truths[truth as usize];
            let iou = self.arithmetic.iou(rect, &prediction.rect, flags & self.honoured & CROWD != 0);
            if iou >= self.least {
                self.found.push(Candidate { truth, iou });
            }
        });
        Ok(&mut self.found)
    }

    #[inline(never)]
    fn among_shapes(
        &mut self,
        range: Range<usize>,
        scene: &Scene,
        prediction: &Object,
    ) -> Result<&mut [Candidate]> {
        let (reach, least_box_iou) = match scene.shapes.margin(self.least) {
            Some(margin) => (prediction.rect.grown(margin), f64::MIN_POSITIVE),
            None => (prediction.rect, 0.0),
        };
        self.search.near(self.arithmetic, &reach, least_box_iou, range, |member| {
            self.found.push(Candidate { truth: self.members[member], iou: 0.0 });
        });
        self.tested += self.found.len() * PAIRS_PER_SHAPE;
        if !self.found.is_empty()
            && let Some(mut similarity) = scene.shapes.similarity_to(prediction, self.least)
        {
            self.found.retain_mut(|Candidate { truth, iou }| {
                let truth = &scene.truths[*truth as usize];
                *iou = self.arithmetic.rounded(similarity(truth, truth.flags & self.honoured & CROWD != 0));
                *iou >= self.least
            });
        }
        Ok(&mut self.found)
    }
}

/// A class within the current image.
#[derive(Debug, Clone, Copy, Default)]
struct Group {
    /// Its truths among the finder's members.
    start: u32,
    end: u32,
    predictions: u32,
}

/// What became of one prediction within the cap.
pub struct Settled<'a> {
    pub prediction: &'a Object,
    /// Its place, from 0, among the predictions that the cap counts it with.
    pub rank: u32,
    /// The area ranges that it lies outside.
    pub outside: u8,
    /// It has an outcome for each word of lanes, or none at all if it matched nothing.
    pub outcomes: &'a [Outcome],
    /// The truth that it matched in the first lane, ignored or not.
    pub partner: Option<u32>,
}

pub struct SceneMatcher<'a> {
    protocol: &'a Protocol,
    finder: Finder<'a>,
    matcher: Matcher,
    groups: Vec<Group>,
    by_class: Vec<u64>,
    outcomes: Vec<Outcome>,
}

impl Protocol {
    pub fn lanes(&self) -> Lanes {
        let thresholds = self.iou_thresholds.iter().map(|&threshold| self.least_iou(threshold));
        Lanes::new(thresholds.collect(), self.area_ranges.len())
    }

    #[inline]
    pub fn status(&self, truth: &Object) -> TruthStatus {
        let flags = truth.flags & self.honoured;
        let ignored = if flags == 0 { self.outside(truth.area) } else { u8::MAX };
        TruthStatus { ignored, reusable: flags & (CROWD | DIFFICULT) != 0 }
    }
}

impl<'a> SceneMatcher<'a> {
    pub fn new(protocol: &'a Protocol, classes: usize, workers: Workers<'a>) -> Self {
        let (lanes, least) = (protocol.lanes(), protocol.least_iou(protocol.iou_thresholds[0]));
        Self {
            protocol,
            finder: Finder::new(protocol.arithmetic, protocol.honoured, least, workers),
            outcomes: vec![Outcome::default(); lanes.words()],
            matcher: Matcher::new(protocol.rule, lanes),
            groups: vec![Group::default(); classes],
            by_class: Vec::new(),
        }
    }

    /// The status of each truth of the last scene.
    pub fn statuses(&self) -> &[TruthStatus] {
        &self.matcher.statuses
    }

    /// Visits the predictions within the cap, in falling score, and returns how many the cap discarded.
    #[inline]
    pub fn run(&mut self, scene: &Scene, visit: impl FnMut(Settled)) -> Result<usize> {
        self.run_pairing(scene, |_, _, _, _| {}, visit)
    }

    /// [`Self::run`]. Before each visit, `pair` is given the prediction's candidates, a truth among them, and
    /// a word's lanes in which the two match. There may be none.
    #[inline]
    pub fn run_pairing(
        &mut self,
        scene: &Scene,
        mut pair: impl FnMut(&[Candidate], u32, usize, u64),
        mut visit: impl FnMut(Settled),
    ) -> Result<usize> {
        self.prepare(&scene.truths);
        let cap = self.protocol.max_detections.unwrap_or(u32::MAX);
        let mut discarded = 0;
        let per_image = self.protocol.cap_per_image;
        for (place, prediction) in (0..).zip(&scene.predictions) {
            let group = &mut self.groups[prediction.class as usize];
            let rank = if per_image { place } else { group.predictions };
            let range = group.start as usize..group.end as usize;
            group.predictions += 1;
            if rank >= cap || prediction.flags & UNCHECKED != 0 {
                discarded += usize::from(rank >= cap);
                continue;
            }
            let outside = self.protocol.outside(prediction.area);
            let (mut matched, mut partner) = (0, None);
            if !range.is_empty()
                && let candidates @ [_, ..] = self.finder.among(range, scene, prediction)?
            {
                self.protocol.equal_iou.sort(candidates);
                for (word, outcome) in self.outcomes.iter_mut().enumerate() {
                    let mut uncredited = 0;
                    *outcome = self.matcher.settle(word, candidates, |truth, lanes| {
                        partner = if word == 0 && lanes & 1 == 1 { Some(truth) } else { partner };
                        pair(candidates, truth, word, lanes);
                        uncredited |=
                            if scene.truths[truth as usize].flags & UNCREDITED == 0 { 0 } else { lanes };
                    });
                    outcome.hit &= !uncredited;
                    matched |= outcome.hit | outcome.ignored;
                    outcome.ignored |= self.matcher.lanes.of_areas(outside) & !outcome.hit;
                }
            }
            let outcomes = if matched == 0 { &[] } else { &self.outcomes[..] };
            visit(Settled { prediction, rank, outside, outcomes, partner });
        }
        for object in scene.truths.iter().chain(&scene.predictions) {
            self.groups[object.class as usize] = Group::default();
        }
        Ok(discarded)
    }

    fn prepare(&mut self, truths: &[Object]) {
        self.by_class.clear();
        self.by_class.extend((0..).zip(truths).map(|(index, truth)| u64::from(truth.class) << 32 | index));
        self.by_class.sort_unstable();
        let mut start = 0;
        for class in self.by_class.chunk_by(|a, b| a >> 32 == b >> 32) {
            let end = start + class.len() as u32;
            self.groups[(class[0] >> 32) as usize] = Group { start, end, predictions: 0 };
            start = end;
        }
        self.finder.reset(truths, self.by_class.iter().map(|&key| key as u32));
        self.matcher.reset(truths.iter().map(|truth| self.protocol.status(truth)));
    }
}
