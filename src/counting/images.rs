//! The ROC curves whose samples are images: one for each class, and lastly one for any class.

use super::Counter;
use super::profile::Profile;
use super::question::{Cell, Form, Question, Subject, sorted};
use crate::base::error::Result;
use crate::base::order::falling;
use crate::curves::sweep::Sweep;

/// A profile needs several bins for each of its points.
const BINS_PER_POINT: usize = 4;

pub struct ImageSweep {
    pub sweep: Sweep,
    pub negatives: f64,
    /// That of the whole curve, if the sweep is thinned.
    pub auc: Option<f64>,
}

impl Counter<'_> {
    /// With a point for each distinct score.
    pub fn image_sweeps(&self) -> Result<Vec<ImageSweep>> {
        let totals = self.image_totals()?;
        let positives: Vec<f64> = totals.iter().map(|total| total.tp() as f64).collect();
        let sweeps = self.whole_sweeps(Subject::Images, &positives)?.into_iter().zip(totals);
        Ok(sweeps
            .map(|(sweep, total)| ImageSweep { sweep, negatives: total.fp() as f64, auc: None })
            .collect())
    }

    /// With up to `points` each, counting the two that [`roc`](crate::curves::roc::roc) adds. The sweep of any
    /// class also counts truly at each of `stops`.
    pub fn thinned_image_sweeps(&self, stops: &[f64], points: usize) -> Result<Vec<ImageSweep>> {
        let (totals, any) = (self.image_totals()?, self.classes());
        let mut stops: Vec<u64> = stops.iter().copied().map(falling).collect();
        stops.sort_unstable();
        let profile = |row: usize| {
            let (bins, stops) =
                if row == any { (self.bins(1), &stops[..]) } else { (self.bins(any), &[][..]) };
            let points = points.saturating_sub(4).clamp(1, bins / BINS_PER_POINT);
            self.profile(Subject::Images, row..row + 1, points, bins, stops)
        };
        let mut profiles: Vec<_> = (0..=any).map(profile).collect();
        self.settle(profiles.iter_mut().map(|profile| profile as _))?;
        let pairs = self.ordered_pairs(&profiles, &totals)?;
        let rows = profiles.iter().zip(totals).zip(pairs).map(|((profile, total), doubled)| {
            let (positives, negatives) = (total.tp() as f64, total.fp() as f64);
            let auc = Some(doubled as f64 / (2.0 * positives * negatives));
            ImageSweep { sweep: Cell::sweep(&profile.thinned(), positives), negatives, auc }
        });
        Ok(rows.collect())
    }

    /// Each row's negative and positive images, with a score or without.
    fn image_totals(&self) -> Result<Vec<Cell>> {
        let question = Question::new(Subject::TrueImages, 0..self.classes() + 1, Form::ByClass, vec![0]);
        let total =
            |cell: Cell| Cell { counts: [self.counts.images as u64 - cell.size(), cell.tp()], ..cell };
        Ok(self.ask_one(question)?.cells.into_iter().map(total).collect())
    }

    /// For each row, twice the pairs in which a positive ranks above a negative, plus those that tie.
    ///
    /// Counts settle that for a cell unless it mixes both kinds at several scores. The positives of those are
    /// listed, as many as fit, and the next pass places every negative among them.
    fn ordered_pairs(&self, profiles: &[Profile], totals: &[Cell]) -> Result<Vec<i128>> {
        let (mut doubled, mut mixed) = (Vec::new(), Vec::new());
        let product = |a: u64, b: u64| i128::from(a) * i128::from(b);
        for (row, (profile, total)) in profiles.iter().zip(totals).enumerate() {
            let (mut sum, mut below) = (0, total.fp());
            for run in profile.runs(Cell::tp) {
                let is_settled = run.iter().all(|cell| cell.is_tie() || cell.tp() == 0 || cell.fp() == 0);
                mixed.extend((!is_settled).then(|| (row, Cell::of_all(run))));
                for cell in run {
                    below -= cell.fp();
                    sum += if is_settled { product(cell.tp(), 2 * below + cell.fp()) } else { 0 };
                }
            }
            // Images without a score tie for last place.
            doubled.push(sum + product(total.tp() - Cell::of_all(&profile.cells).tp(), below));
        }

        let mut questions: Vec<Question> = Vec::new();
        for runs in self.listings(&mixed, |(_, run)| run.tp()).chain([&[][..]]) {
            questions
                .extend(runs.iter().map(|&(row, run)| Question::list(Subject::Images, row, Form::Hits, run)));
            let answers = self.ask(&questions)?;
            for (question, answer) in std::mem::take(&mut questions).into_iter().zip(answers) {
                let row = question.classes.start;
                if let [pairs, placed] = answer.sums[..] {
                    doubled[row] +=
                        pairs + 2 * question.edges.len() as i128 * (i128::from(totals[row].fp()) - placed);
                } else {
                    let hits = sorted(&answer.lists[0][1], self.workers)?;
                    questions.push(Question::new(Subject::Images, question.classes, Form::Pairs, hits));
                }
            }
        }
        Ok(doubled)
    }
}
