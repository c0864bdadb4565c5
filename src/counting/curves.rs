//! Curves of predictions: whole, thinned, and that of reliability.

use super::question::{Cell, Form, Question, SUM_UNIT, Subject, listed_sweep, score};
use super::search::Prefer;
use super::{Counter, Inquiry};
use crate::base::error::Result;
use crate::base::memory::room;
use crate::base::order::falling;
use crate::curves::calibration::{Calibration, PROBABILITIES, Reliability};
use crate::curves::sweep::{Curve, Sweep, mean_curve};
use crate::curves::threshold::Target;
use crate::ranking::GRAIN;

/// The most bins in which all classes are counted together.
const POOLED_BINS: usize = 1 << 14;
/// What a sample of a whole sweep takes, in a list and as a point.
const BYTES_PER_SAMPLE: usize = 40;
/// However many classes there are, their curves may have this many points.
const LEAST_POINTS: usize = 32;

/// Some of the points of the whole curves.
pub struct Thinned {
    pub sweeps: Vec<Sweep>,
    /// Of all classes.
    pub mean: Curve,
}

impl Counter<'_> {
    /// Each class's counts at every distinct score.
    pub fn sweeps(&self, threshold: usize) -> Result<Vec<Sweep>> {
        let positives: Vec<f64> = (0..self.classes()).map(|class| self.positives(class)).collect();
        self.whole_sweeps(Subject::Predictions(threshold), &positives)
    }

    pub(super) fn whole_sweeps(&self, subject: Subject, positives: &[f64]) -> Result<Vec<Sweep>> {
        room::<u8>([
            BYTES_PER_SAMPLE,
            self.everything(0..self.classes()).map_or(0, |all| all.size() as usize),
        ])?;
        let question = Question::new(subject, 0..positives.len(), Form::ByClass, vec![u64::MAX]);
        let lists = self.ask_one(Question { listed: vec![true], ..question })?.lists;
        let sizes: Vec<usize> = lists.iter().map(|[alarms, hits]| alarms.len() + hits.len()).collect();
        self.workers
            .map_uneven(&sizes, GRAIN, |row, workers| listed_sweep(&lists[row], positives[row], workers))
    }

    /// Curves that count truly at each of `stops`, with up to `points` others. Among those are the points that
    /// a chart quotes: the ends, the peaks of precision and recall, and one false alarm per image.
    pub fn thinned(&self, threshold: usize, stops: &[f64], points: usize) -> Result<Thinned> {
        let (subject, classes) = (Subject::Predictions(threshold), self.classes());
        let one_per_image = Target { max_fp: Some(self.counts.images as f64), ..Target::default() };
        let mut landmarks = [
            (Target { min_precision: Some(1.0), ..Target::default() }, Prefer::Last),
            (Target { min_recall: Some(1.0), ..Target::default() }, Prefer::First),
            (one_per_image, Prefer::Last),
        ]
        .map(|(target, prefer)| self.search(threshold, None, classes, target, prefer));
        let is_busy = |&class: &usize| self.counts.classes[class].predictions > self.counts.images;
        let busy: Vec<usize> = (0..classes).filter(is_busy).collect();
        let search =
            |&class: &usize| self.search(threshold, Some(class), busy.len(), one_per_image, Prefer::Last);
        let mut crossings: Vec<_> = busy.iter().map(search).collect();
        // The landmarks, both ends, and a strip that may begin at the very end leave room for the rest.
        let points =
            points.min((self.limits.whole / classes.max(1)).max(LEAST_POINTS)).saturating_sub(7).max(1);
        let mut profile = self.profile(subject, 0..classes, points, self.limits.cells.min(POOLED_BINS), &[]);
        let searches = landmarks.iter_mut().chain(&mut crossings).map(|search| search as &mut dyn Inquiry);
        self.settle(searches.chain([&mut profile as _]))?;

        let found = landmarks.into_iter().filter_map(|search| Some(search.found()?.confidence));
        let mut edges: Vec<u64> = found.chain(stops.iter().copied()).map(falling).collect();
        edges.extend(profile.thinned().iter().map(|cell| cell.last));
        edges.push(profile.cells.first().map_or(0, |cell| cell.first));
        edges.sort_unstable();
        edges.dedup();
        let bins = edges.len();
        let cells = self.ask_one(Question::new(subject, 0..classes, Form::ByClass, edges))?.cells;
        let mut sweeps: Vec<Sweep> = cells
            .chunks(bins)
            .enumerate()
            .map(|(class, cells)| Cell::sweep(cells, self.positives(class)))
            .collect();

        // The mean is real only where every class was counted, so all step together, at a bin's lowest score.
        let ends: Vec<u64> =
            (0..bins).map(|bin| Cell::of_all(cells.iter().skip(bin).step_by(bins)).last).collect();
        let own: Vec<Vec<f64>> = (sweeps.iter_mut().zip(cells.chunks(bins)))
            .map(|(sweep, cells)| {
                let filled = cells.iter().zip(&ends).filter(|(cell, _)| cell.size() > 0);
                std::mem::replace(&mut sweep.confidence, filled.map(|(_, &end)| score(end)).collect())
            })
            .collect();
        drop(cells);
        let mean = mean_curve(&sweeps.iter().collect::<Vec<_>>(), 1.0, self.workers)?;
        sweeps.iter_mut().zip(own).for_each(|(sweep, own)| sweep.confidence = own);
        for (class, search) in busy.into_iter().zip(crossings) {
            search.found().inspect(|found| insert(&mut sweeps[class], &found.counts[0]));
        }
        Ok(Thinned { sweeps, mean })
    }

    /// Sweeps that begin and end as each class's do, unless all scores are probabilities.
    pub fn improbable_ends(&self, threshold: usize) -> Result<Option<Vec<Sweep>>> {
        if self
            .counts
            .score_range
            .is_none_or(|ends| <[f64; 2]>::from(ends).iter().all(|end| PROBABILITIES.contains(end)))
        {
            return Ok(None);
        }
        let question =
            Question::new(Subject::Predictions(threshold), 0..self.classes(), Form::ByClass, vec![u64::MAX]);
        let ends = |cell: &Cell| Cell::sweep(&[Cell { last: cell.first, ..*cell }, *cell], 0.0);
        Ok(Some(self.ask_one(question)?.cells.iter().map(ends).collect()))
    }

    /// The reliability of one class, or of all. Adding the scores `in_order` gives the bits that whole sweeps
    /// give, but takes a pass for each listing. Otherwise they are added exactly, in one pass.
    pub fn calibration(
        &self,
        threshold: usize,
        class: Option<usize>,
        bins: usize,
        least: f64,
        in_order: bool,
    ) -> Result<Calibration> {
        let (subject, mut sums) = (Subject::Predictions(threshold), Reliability::new(bins));
        let classes = class.map_or(0..self.classes(), |class| class..class + 1);
        if !in_order {
            let inner = (1..bins).rev().map(|bin| falling(bin as f64 / bins as f64) - 1);
            let edges = inner.chain([u64::MAX]).map(|edge| edge.min(falling(least))).collect();
            let answer = self.ask_one(Question::new(subject, classes, Form::Sums, edges))?;
            for (bin, (cell, sum)) in answer.cells.iter().zip(answer.sums).rev().enumerate() {
                sums.add(bin, cell.size() as f64, cell.tp() as f64, sum as f64 * SUM_UNIT);
            }
            return Ok(sums.finish());
        }
        let profile = |class| self.profile(subject, class..class + 1, 0, self.bins(classes.len()), &[]);
        let mut profiles: Vec<_> = classes.clone().map(profile).collect();
        self.settle(profiles.iter_mut().map(|profile| profile as _))?;
        let runs = classes.zip(&profiles).flat_map(|(class, profile)| {
            profile.runs(Cell::size).map(move |cells| (class, Cell::of_all(cells)))
        });
        let runs: Vec<_> = runs.filter(|(_, run)| run.first <= falling(least)).collect();
        // Only a tie can be too large to list, and its counts are known.
        let is_listed = |run: &Cell| run.size() <= self.limits.listed as u64;
        for runs in self.listings(&runs, |(_, run)| run.size()) {
            let listed = runs.iter().filter(|(_, run)| is_listed(run));
            let questions = listed.map(|&(class, run)| Question::list(subject, class, Form::ByClass, run));
            let answers = self.ask(&questions.collect::<Vec<_>>())?;
            let sweeps = self
                .workers
                .map(answers, |answer| listed_sweep(&answer.lists[0], 0.0, self.workers.serial()))?;
            let mut sweeps = sweeps.into_iter();
            for (_, run) in runs {
                let listed = is_listed(run).then(|| sweeps.next()).flatten();
                sums.add_sweep(&listed.unwrap_or_else(|| Cell::sweep([run], 0.0)), least);
            }
        }
        Ok(sums.finish())
    }
}

/// Adds the point that has these samples at or above it, unless the sweep has that already.
fn insert(sweep: &mut Sweep, through: &Cell) {
    let confidence = score(through.last);
    let place = sweep.confidence.partition_point(|&other| other > confidence);
    if sweep.confidence.get(place) != Some(&confidence) {
        sweep.confidence.insert(place, confidence);
        sweep.tp.insert(place, through.tp() as f64);
        sweep.fp.insert(place, through.fp() as f64);
    }
}
