//! Applies a protocol to one image: finds each prediction's candidates and hands them to the rule.

use std::ops::Range;

use super::sieve::{BLOCK, Sieve, Sifted};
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

/// How IoUs are worked out, and what they must reach.
#[derive(Clone, Copy)]
struct Measure {
    arithmetic: Arithmetic,
    honoured: Flags,
    least: f64,
}

impl Measure {
    #[inline(always)]
    fn reaching(self, scene: &Scene, truth: u32, prediction: &Object) -> Option<Candidate> {
        let Object { rect, flags, .. } = &scene.truths[truth as usize];
        let iou = self.arithmetic.iou(rect, &prediction.rect, flags & self.honoured & CROWD != 0);
        (iou >= self.least).then_some(Candidate { truth, iou })
    }
}

/// Lists the truths whose IoU with a prediction reaches a threshold. IoU stands for any similarity here.
pub struct Finder<'a> {
    measure: Measure,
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
        Self { measure: Measure { arithmetic, honoured, least }, workers, search, members, found, tested: 0 }
    }

    pub fn reset(&mut self, truths: &[Object], members: impl Iterator<Item = u32>) {
        self.members.clear();
        self.members.extend(members);
        self.search
            .reset(self.measure.arithmetic, self.members.iter().map(|&truth| &truths[truth as usize].rect));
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
        self.search.near(self.measure.arithmetic, &prediction.rect, self.measure.least, range, |member| {
            if let Some(candidate) = self.measure.reaching(scene, self.members[member], prediction) {
                self.found.push(candidate);
            }
        });
        Ok(&mut self.found)
    }

    /// `near` has a bit for each truth of the scene that is to be tried.
    #[inline(always)]
    fn among_near(&mut self, mut near: u32, scene: &Scene, prediction: &Object) -> &mut [Candidate] {
        self.found.clear();
        while near != 0 {
            if let Some(candidate) = self.measure.reaching(scene, near.trailing_zeros(), prediction) {
                self.found.push(candidate);
            }
            near &= near - 1;
        }
        &mut self.found
    }

    #[inline(never)]
    fn among_shapes(
        &mut self,
        range: Range<usize>,
        scene: &Scene,
        prediction: &Object,
    ) -> Result<&mut [Candidate]> {
        let Measure { arithmetic, honoured, least } = self.measure;
        let (reach, least_box_iou) = match scene.shapes.margin(least) {
            Some(margin) => (prediction.rect.grown(margin), f64::MIN_POSITIVE),
            None => (prediction.rect, 0.0),
        };
        self.search.near(arithmetic, &reach, least_box_iou, range, |member| {
            self.found.push(Candidate { truth: self.members[member], iou: 0.0 });
        });
        self.tested += self.found.len() * PAIRS_PER_SHAPE;
        if !self.found.is_empty()
            && let Some(mut similarity) = scene.shapes.similarity_to(prediction, least)
        {
            self.found.retain_mut(|Candidate { truth, iou }| {
                let truth = &scene.truths[*truth as usize];
                *iou = arithmetic.rounded(similarity(truth, truth.flags & honoured & CROWD != 0));
                *iou >= least
            });
        }
        Ok(&mut self.found)
    }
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
    sieve: Sieve<'a>,
    /// For each class, how many of the scene's predictions have been visited.
    counts: Vec<u32>,
    /// For each class, its truths among the finder's members, in a scene that the sieve does not take.
    members: Vec<Range<u32>>,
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
            sieve: Sieve::new(protocol, least),
            counts: vec![0; classes],
            members: vec![0..0; classes],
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
        let is_sifted = self.sieve.reset(scene);
        if !is_sifted {
            self.group(&scene.truths);
        }
        self.matcher.reset(scene.truths.iter().map(|truth| self.protocol.status(truth)));
        let (cap, per_image) =
            (self.protocol.max_detections.unwrap_or(u32::MAX), self.protocol.cap_per_image);
        let (mut discarded, mut sifted) = (0, Sifted::default());
        for (number, block) in scene.predictions.chunks(BLOCK).enumerate() {
            self.finder.workers.check_at(number)?;
            self.sieve.sift(block, &mut sifted);
            for (lane, prediction) in block.iter().take(BLOCK).enumerate() {
                let class = prediction.class as usize;
                let rank = if per_image { (number * BLOCK + lane) as u32 } else { self.counts[class] };
                self.counts[class] += 1;
                if rank >= cap || prediction.flags & UNCHECKED != 0 {
                    discarded += usize::from(rank >= cap);
                    continue;
                }
                let (near, outside) = (sifted.near[lane], sifted.outside[lane] as u8);
                let unmatched = Settled { prediction, rank, outside, outcomes: &[], partner: None };
                if if is_sifted { near == 0 } else { self.members[class].is_empty() } {
                    visit(unmatched);
                } else {
                    visit(self.settle(scene, near, unmatched, &mut pair)?);
                }
            }
        }
        // Few counts are cleared faster together than one for each prediction.
        if self.counts.len() <= 8 * scene.predictions.len() {
            self.counts.fill(0);
        } else {
            scene.predictions.iter().for_each(|prediction| self.counts[prediction.class as usize] = 0);
        }
        if !is_sifted {
            scene.truths.iter().for_each(|truth| self.members[truth.class as usize] = 0..0);
        }
        Ok(discarded)
    }

    /// Matches a prediction with the truths that the sieve found `near` or, without any, with those of its
    /// class. It is kept apart, so that the loop over the many that have no such truth stays small.
    #[inline(never)]
    fn settle<'s>(
        &'s mut self,
        scene: &Scene,
        near: u32,
        mut settled: Settled<'s>,
        pair: &mut impl FnMut(&[Candidate], u32, usize, u64),
    ) -> Result<Settled<'s>> {
        let candidates = if near == 0 {
            let Range { start, end } = self.members[settled.prediction.class as usize];
            self.finder.among(start as usize..end as usize, scene, settled.prediction)?
        } else {
            self.finder.among_near(near, scene, settled.prediction)
        };
        if candidates.is_empty() {
            return Ok(settled);
        }
        self.protocol.equal_iou.sort(candidates);
        let mut matched = 0;
        for (word, outcome) in self.outcomes.iter_mut().enumerate() {
            let mut uncredited = 0;
            *outcome = self.matcher.settle(word, candidates, |truth, lanes| {
                settled.partner = if word == 0 && lanes & 1 == 1 { Some(truth) } else { settled.partner };
                pair(candidates, truth, word, lanes);
                uncredited |= if scene.truths[truth as usize].flags & UNCREDITED == 0 { 0 } else { lanes };
            });
            outcome.hit &= !uncredited;
            matched |= outcome.hit | outcome.ignored;
            outcome.ignored |= self.matcher.lanes.of_areas(settled.outside) & !outcome.hit;
        }
        Ok(Settled { outcomes: if matched == 0 { &[] } else { &self.outcomes }, ..settled })
    }

    /// Gives the finder the truths, class by class.
    fn group(&mut self, truths: &[Object]) {
        self.by_class.clear();
        self.by_class.extend((0..).zip(truths).map(|(index, truth)| u64::from(truth.class) << 32 | index));
        self.by_class.sort_unstable();
        let mut start = 0;
        for class in self.by_class.chunk_by(|a, b| a >> 32 == b >> 32) {
            let end = start + class.len() as u32;
            self.members[(class[0] >> 32) as usize] = start..end;
            start = end;
        }
        self.finder.reset(truths, self.by_class.iter().map(|&key| key as u32));
    }
}
