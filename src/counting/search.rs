//! Finds the point that [`threshold::best`](crate::curves::threshold::best) would choose on a whole curve.
//!
//! Counts in bins bound what the points within each bin can reach. Bins that may hold the best point are cut
//! again, or listed once they are small. The rule is then run through them in order, a part at a time, so a
//! curve that is level over any number of scores costs passes and never memory.

use std::collections::VecDeque;
use std::ops::Range;

use super::question::{Answer, Cell, Form, Question, Subject, cuts, score};
use super::{Counter, Inquiry};
use crate::base::error::Result;
use crate::base::order::by_falling_score;
use crate::base::parallel::Workers;
use crate::curves::sweep::{Mean, Point};
use crate::curves::threshold::{Merit, Target};

/// More than a rate's rounding error, and far less than the rule's slack.
const ROUNDING: f64 = 1e-15;
/// A range that is cut into fewer bins than this narrows too slowly to be worth a pass.
const LEAST_PARTS: usize = 4;
/// A cell of a table costs about as much as listing a sample, so a table should have far fewer.
const SAMPLES_PER_CELL: u64 = 16;

/// A table of this many cells stays in a core's cache.
const CACHED_CELLS: usize = 1 << 15;
/// Fewer bins than this would seldom narrow a search enough for the second pass to end it.
const LEAST_FIRST_BINS: usize = 128;

/// What decides among the points that are closest to a target.
#[derive(Debug, Clone, Copy)]
pub enum Prefer {
    FScore { beta: f64 },
    First,
    Last,
}

/// A range of keys that the rule has yet to pass.
#[derive(Clone, Copy)]
struct Span {
    first: u64,
    last: u64,
    size: u64,
    /// No point in the span is better. If it is a point, this is that point's merit.
    bound: Merit,
    is_point: bool,
    is_asked: bool,
}

pub struct Search {
    subject: Subject,
    classes: Range<usize>,
    /// Each class's positives, if the curve is their mean. Otherwise there is one class.
    positives: Vec<f64>,
    is_mean: bool,
    target: Target,
    prefer: Prefer,
    /// The most bins of the first question and of any other, and the most samples that one lists.
    first_bins: usize,
    bins: usize,
    listed: u64,
    /// All predictions, as they were known before any was counted.
    whole: Option<Span>,
    /// The counted ones, once they are known.
    pub range: Option<Cell>,
    /// In order, with no gap between them.
    spans: VecDeque<Span>,
    /// The key and the merit of the best point seen anywhere, and each class's samples down to it.
    lead: Option<(u64, Merit)>,
    lead_counts: Option<Vec<Cell>>,
    /// The point that the rule holds after those that it has passed.
    held: Option<(u64, Merit)>,
    /// Spans that are worse than the lead are passed unread. The rule may then hold any point up to this
    /// merit, until one comes that beats them all.
    doubt: Option<Merit>,
    /// Where a curve creeps up by less than the rule's slack, none comes, and the search starts over without
    /// that shortcut.
    skips: bool,
}

/// The chosen point.
pub struct Found {
    pub confidence: f64,
    pub reached: bool,
    /// Each class's samples down to it.
    pub counts: Vec<Cell>,
}

impl Counter<'_> {
    /// On one class's curve, or on the mean of all. `rows` is how many classes are searched side by side.
    pub(super) fn search(
        &self,
        threshold: usize,
        class: Option<usize>,
        rows: usize,
        target: Target,
        prefer: Prefer,
    ) -> Search {
        let classes = class.map_or(0..self.classes(), |class| class..class + 1);
        let bound = Merit { shortfall: 0.0, f_score: f64::INFINITY };
        let whole = self.everything(classes.clone()).map(|cell| Span {
            first: cell.first,
            last: cell.last,
            size: cell.size(),
            bound,
            is_point: false,
            is_asked: false,
        });
        // A listed sample takes several times its bytes while it is sorted.
        let listed = self.limits.listed as u64 / 2;
        // Every sample lands in the first table, so it is no larger than it must be. A curve is flat at its
        // peak, so the share that stays open falls only as the square root of the bins.
        let needed = (whole.map_or(0, |span| span.size) / listed.max(1)).saturating_pow(2) / 8;
        let first_bins = (needed as usize).max(CACHED_CELLS / rows.max(1)).max(LEAST_FIRST_BINS);
        Search {
            subject: Subject::Predictions(threshold),
            positives: classes.clone().map(|class| self.positives(class)).collect(),
            classes,
            is_mean: class.is_none(),
            target,
            prefer,
            first_bins: first_bins.min(self.bins(rows)),
            bins: self.bins(rows),
            listed,
            whole,
            range: None,
            spans: whole.into_iter().collect(),
            lead: None,
            lead_counts: None,
            held: None,
            doubt: None,
            skips: true,
        }
    }
}

impl Search {
    /// None for an empty curve.
    pub fn found(self) -> Option<Found> {
        let (key, merit) = self.held?;
        Some(Found { confidence: score(key), reached: merit.shortfall == 0.0, counts: self.lead_counts? })
    }

    fn merit(&self, point: Point) -> Merit {
        let f_score = match self.prefer {
            Prefer::FScore { .. } => point.f_score,
            Prefer::First => 0.0,
            Prefer::Last => point.tp + point.fp,
        };
        Merit { f_score, ..self.target.merit(point.precision, point.recall, point.fp, point.f_score) }
    }

    /// The bound on a bin, from the point at which all of its hits came first, and from its last point.
    fn bound(&self, hits_first: Point, last: Point) -> Merit {
        // A rate that is 0/0 before the bin's false alarms is 0 after the first.
        let raised = |rate: f64, last: f64| if last.is_nan() { last } else { rate.max(0.0) + ROUNDING };
        let merit = self.merit(Point {
            precision: raised(hits_first.precision, last.precision),
            recall: raised(hits_first.recall, last.recall),
            f_score: raised(hits_first.f_score, last.f_score),
            fp: hits_first.fp * (1.0 - ROUNDING),
            ..hits_first
        });
        Merit { f_score: merit.f_score.max(self.merit(last).f_score), ..merit }
    }

    /// Whether a span may hold the answer.
    fn is_open(&self, span: &Span) -> bool {
        match if self.skips { self.lead } else { self.held } {
            Some((key, merit)) if span.last < key => !merit.beats(span.bound),
            Some((key, merit)) if span.first > key => span.bound.beats(merit),
            _ => true,
        }
    }

    /// Takes the rule past the next span, unless that must be looked into.
    fn pass(&mut self, span: &Span) -> bool {
        let rival = self.doubt.or(self.held.map(|(_, merit)| merit));
        let beats = rival.is_none_or(|rival| span.bound.beats(rival));
        if span.is_point && beats {
            (self.held, self.doubt) = (Some((span.last, span.bound)), None);
        } else if beats || self.doubt.is_some() {
            if !span.is_point && self.is_open(span) {
                return false;
            }
            self.doubt = Some(rival.map_or(span.bound, |rival| rival.or(span.bound)));
        }
        true
    }

    /// Notes a point of the curve, and says whether it takes the lead.
    fn offer(&mut self, key: u64, merit: Merit) -> bool {
        let leads = self.lead.is_none_or(|(at, lead)| merit.beats(lead) || (key < at && !lead.beats(merit)));
        self.lead = if leads { Some((key, merit)) } else { self.lead };
        leads
    }

    fn push(&mut self, span: Span) {
        if !(self.spans.is_empty() && span.is_point && self.pass(&span)) {
            self.spans.push_back(span);
        }
    }

    fn advance(&mut self) {
        while let Some(span) = self.spans.front().copied()
            && self.pass(&span)
        {
            self.spans.pop_front();
        }
        if self.spans.is_empty() && self.doubt.take().is_some() {
            (self.spans, self.held, self.skips) = (self.whole.into_iter().collect(), None, false);
        } else if self.spans.is_empty() {
            self.spans.shrink_to_fit();
            if self.held.map(|(key, _)| key) != self.lead.map(|(key, _)| key) {
                (self.lead, self.lead_counts) = (self.held, None);
            }
        }
    }

    /// Lists as many of the open spans as fit, from the first. None do if the first is too large.
    fn listing(&mut self, open: &[usize], mut question: Question) -> Option<Question> {
        let mut before = None;
        for &index in open {
            let (span, adjoins) = (&mut self.spans[index], before.is_some_and(|before| before + 1 == index));
            if question.listing + span.size > self.listed || (!adjoins && question.edges.len() >= self.bins) {
                break;
            }
            if adjoins {
                question.edges.pop();
            } else {
                question.edges.push(span.first - 1);
                question.listed.extend([false, true]);
            }
            question.edges.push(span.last);
            (question.listing, span.is_asked, before) = (question.listing + span.size, true, Some(index));
        }
        before.map(|_| question)
    }
}

impl Inquiry for Search {
    fn question(&mut self) -> Option<Question> {
        let mut question = Question::new(self.subject, self.classes.clone(), Form::ByClass, Vec::new());
        if self.spans.is_empty() {
            question.edges.push(self.held.filter(|_| self.lead_counts.is_none())?.0);
            return Some(question);
        }
        let is_open = |span: &Span| !span.is_point && self.is_open(span);
        let mut open: Vec<usize> = (0..self.spans.len()).filter(|&i| is_open(&self.spans[i])).collect();
        let size: u64 = open.iter().map(|&index| self.spans[index].size).sum();
        let worthwhile = (size / SAMPLES_PER_CELL) as usize / self.classes.len();
        let most = if self.range.is_none() { self.first_bins } else { self.bins };
        let bins = if size > self.listed { most } else { most.min(worthwhile) };
        // Listing a small share of the predictions costs less than the pass that would narrow them further.
        let are_few = size <= self.listed.min(self.whole?.size / 32);
        if are_few || bins < LEAST_PARTS * open.len() {
            if let Some(listing) = self.listing(&open, question.clone()) {
                return Some(listing);
            }
            open.truncate((bins / LEAST_PARTS / 4).max(1));
        }
        for &index in &open {
            let span = &mut self.spans[index];
            span.is_asked = true;
            question.edges.push(span.first - 1);
            question.edges.extend(cuts(span.first, span.last, bins / open.len()));
        }
        question.edges.dedup();
        Some(question)
    }

    fn take(&mut self, question: &Question, answer: &Answer, workers: Workers) -> Result<()> {
        let (rows, bins) = (self.classes.len(), question.edges.len());
        if self.spans.is_empty() {
            self.lead_counts = Some(answer.cells.clone());
            return Ok(());
        }
        let mut steps = Vec::new();
        for (row, lists) in (0u32..).zip(&answer.lists) {
            steps.extend(
                lists
                    .iter()
                    .zip([false, true])
                    .flat_map(|(keys, hit)| keys.iter().map(move |&key| (key, row, hit))),
            );
        }
        steps = by_falling_score(&[&steps], |step| score(step.0), |_| 0, workers)?;
        let mut ties = steps.chunk_by(|a, b| a.0 == b.0).enumerate().peekable();
        let beta = if let Prefer::FScore { beta } = self.prefer { beta } else { 1.0 };
        let mut walk = Walk::new(&self.positives, self.is_mean, beta);
        let mut old = std::mem::take(&mut self.spans).into_iter().peekable();
        let (mut range, mut has_new_lead) = (Cell::EMPTY, false);
        for (bin, &edge) in question.edges.iter().enumerate() {
            workers.check()?;
            while let Some((number, tie)) = ties.next_if(|(_, tie)| tie[0].0 <= edge) {
                workers.check_at(number)?;
                tie.iter().for_each(|&(_, row, hit)| walk.add(row as usize, u64::from(hit), u64::from(!hit)));
                let (key, bound) = (tie[0].0, self.merit(walk.point()));
                has_new_lead |= self.offer(key, bound);
                let size = tie.len() as u64;
                self.push(Span { first: key, last: key, size, bound, is_point: true, is_asked: false });
                range = range.joined(&Cell { counts: [size, 0], first: key, last: key });
            }
            let cells = || (0..rows).map(|row| (row, &answer.cells[row * bins + bin]));
            let all = Cell::of_all(cells().map(|(_, cell)| cell));
            if all.size() > 0 {
                cells().for_each(|(row, cell)| walk.add(row, cell.tp(), 0));
                let hits_first = walk.point();
                cells().for_each(|(row, cell)| walk.add(row, 0, cell.fp()));
                // A bin lies within one span that was asked about, or else between two.
                if old.peek().is_some_and(|span| span.is_asked && (span.first..=span.last).contains(&edge)) {
                    let (last, is_point) = (walk.point(), all.is_tie());
                    has_new_lead |= self.offer(all.last, self.merit(last));
                    let bound = if is_point { self.merit(last) } else { self.bound(hits_first, last) };
                    let size = all.size();
                    self.push(Span {
                        first: all.first,
                        last: all.last,
                        size,
                        bound,
                        is_point,
                        is_asked: false,
                    });
                }
                range = range.joined(&all);
            }
            while let Some(span) = old.next_if(|span| span.last <= edge) {
                if !span.is_asked {
                    self.push(span);
                }
            }
        }
        self.spans.extend(old);
        self.range.get_or_insert(range);
        if let Some((key, _)) = self.lead.filter(|_| has_new_lead) {
            let counted = |cells: &[Cell]| Cell::of_all(cells.iter().filter(|cell| cell.last <= key));
            let mut counts: Vec<Cell> = answer.cells.chunks(bins).map(counted).collect();
            for &(key, row, hit) in steps.iter().take_while(|step| step.0 <= key) {
                counts[row as usize].take((key, hit));
            }
            self.lead_counts = Some(counts);
        }
        self.advance();
        Ok(())
    }
}

/// A point that moves down a curve, with the bits that the whole curve has there.
struct Walk {
    mean: Option<Mean>,
    counts: Vec<[f64; 2]>,
    positives: f64,
    beta: f64,
}

impl Walk {
    fn new(positives: &[f64], is_mean: bool, beta: f64) -> Self {
        let mean = is_mean.then(|| Mean::new(positives.iter().copied(), beta));
        Self { mean, counts: vec![[0.0; 2]; positives.len()], positives: positives[0], beta }
    }

    #[inline]
    fn add(&mut self, row: usize, hits: u64, false_alarms: u64) {
        if hits + false_alarms > 0 {
            let [tp, fp] = &mut self.counts[row];
            (*tp, *fp) = (*tp + hits as f64, *fp + false_alarms as f64);
            self.mean.iter_mut().for_each(|mean| mean.set(row, *tp, *fp));
        }
    }

    fn point(&self) -> Point {
        let [tp, fp] = self.counts[0];
        self.mean.as_ref().map_or_else(|| Point::new(tp, fp, self.positives, self.beta), Mean::point)
    }
}
