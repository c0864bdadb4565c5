//! A histogram of scores whose bins are cut until none is too large.

use std::ops::Range;

use super::question::{Answer, Cell, Form, Question, Subject, cuts, score};
use super::{Counter, Inquiry, groups};
use crate::base::error::Result;
use crate::base::parallel::Workers;

/// The axis of a FROC curve spans five decades.
const FROC_SPAN: f64 = 1e5;

pub struct Profile<'a> {
    subject: Subject,
    classes: Range<usize>,
    /// How many points should trace the curve, if any should.
    points: usize,
    /// Keys that no cell reaches across.
    stops: &'a [u64],
    bins: usize,
    /// The most samples of a cell that is no tie.
    largest: u64,
    /// In order, and none is empty. Until they are counted, one cell stands for all predictions.
    pub cells: Vec<Cell>,
    is_counted: bool,
    /// The cells that the next question cuts.
    coarse: Vec<usize>,
}

impl Counter<'_> {
    /// Of some classes together, cut into `bins` at a time.
    pub(super) fn profile<'a>(
        &self,
        subject: Subject,
        classes: Range<usize>,
        points: usize,
        bins: usize,
        stops: &'a [u64],
    ) -> Profile<'a> {
        let whole =
            self.everything(if classes.end > self.classes() { 0..self.classes() } else { classes.clone() });
        let largest = self.limits.listed as u64;
        let is_coarse = whole.is_some_and(|cell| points > 0 || cell.size() > largest);
        let (cells, coarse) = (whole.into_iter().collect(), is_coarse.then_some(0).into_iter().collect());
        Profile { subject, classes, points, stops, bins, largest, cells, is_counted: false, coarse }
    }
}

impl Profile<'_> {
    /// How far along the curve each cell begins and ends, in points. That is the mean of its places on the
    /// axes that it is drawn on: confidence, hits, false alarms, and for predictions their logarithm.
    fn places(&self) -> impl Iterator<Item = [f64; 2]> {
        let all = Cell::of_all(&self.cells);
        let unit = (all.fp() as f64 / FROC_SPAN).max(1.0);
        let axes = if self.subject == Subject::Images { 3 } else { 4 };
        let along = move |key: u64, above: Cell| {
            let (tp, fp) = (above.tp() as f64, above.fp() as f64);
            [score(all.first) / 2.0 - score(key) / 2.0, tp, fp, (fp / unit).ln_1p()]
        };
        let (ends, mut above) = (along(all.last, all), Cell::EMPTY);
        let place = move |key, above| {
            let shares = along(key, above).into_iter().zip(ends).take(axes).filter(|&(_, end)| end > 0.0);
            shares.map(|(value, end)| value / end).sum::<f64>() / axes as f64 * self.points as f64
        };
        self.cells.iter().map(move |cell| {
            let start = place(cell.first, above);
            above = above.joined(cell);
            [start, place(cell.last, above)]
        })
    }

    /// The cells, joined into at most `points + 2`, and one more for each stop.
    pub fn thinned(&self) -> Vec<Cell> {
        if self.cells.len() <= self.points {
            return self.cells.clone();
        }
        let strips: Vec<usize> = self.places().map(|[_, end]| end as usize).collect();
        let stops_above = |cell: &Cell| self.stops.partition_point(|&stop| stop < cell.first);
        let (mut thinned, mut run) = (Vec::new(), Cell::EMPTY);
        for (index, cell) in self.cells.iter().enumerate() {
            run = run.joined(cell);
            // Both ends of a jump are kept.
            let has_jumped = index == 0 || strips[index] > strips[index - 1] + 1;
            let goes_on = |next| strips[index + 1] == strips[index] && stops_above(next) == stops_above(cell);
            if has_jumped || !self.cells.get(index + 1).is_some_and(goes_on) {
                thinned.push(std::mem::replace(&mut run, Cell::EMPTY));
            }
        }
        thinned
    }

    /// Runs of cells that each weigh no more than can be listed, or else are one tie.
    pub fn runs(&self, weight: impl Fn(&Cell) -> u64) -> impl Iterator<Item = &[Cell]> {
        groups(&self.cells, self.largest, weight)
    }
}

impl Inquiry for Profile<'_> {
    fn question(&mut self) -> Option<Question> {
        let (parts, mut edges) = (self.bins.checked_div(self.coarse.len())?, Vec::new());
        for cell in self.coarse.iter().map(|&index| &self.cells[index]) {
            edges.push(cell.first - 1);
            edges.extend(cuts(cell.first, cell.last, parts));
        }
        if !self.is_counted {
            edges.extend(self.stops);
            edges.sort();
        }
        edges.dedup();
        Some(Question::new(self.subject, self.classes.clone(), Form::Pooled, edges))
    }

    fn take(&mut self, _: &Question, answer: &Answer, _: Workers) -> Result<()> {
        let mut found = answer.cells.iter().filter(|cell| cell.size() > 0).peekable();
        let (mut coarse, mut cells) = (self.coarse.iter().peekable(), Vec::new());
        for (index, cell) in self.cells.iter().enumerate() {
            if coarse.next_if_eq(&&index).is_none() {
                cells.push(*cell);
                continue;
            }
            let through = std::iter::from_fn(|| found.next_if(|part| part.last <= cell.last));
            cells.extend(through.filter(|part| part.first >= cell.first));
        }
        (self.cells, self.is_counted) = (cells, true);
        let is_coarse = |(index, (cell, [start, end])): (usize, (&Cell, [f64; 2]))| {
            (!cell.is_tie() && (cell.size() > self.largest || end - start > 2.0)).then_some(index)
        };
        self.coarse = self.cells.iter().zip(self.places()).enumerate().filter_map(is_coarse).collect();
        Ok(())
    }
}
