//! Puts together what the partitions leave.

use std::sync::OnceLock;

use super::plan::Plan;
use super::stretch::{ClassScores, Piece, Tie, Totals};
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::base::spill::Appender;
use crate::curves::average_precision::{Grid, PrLine};
use crate::ranking::printed::Knot;
use crate::ranking::scores::hide_area_ranges;
use crate::ranking::{Summary, Ties};
use crate::refuse;

/// How many hits of a class that is cut are integrated at once, over all threads.
const HITS_AT_ONCE: usize = 1 << 25;

/// What a summary keeps in place of a ranking.
pub struct Reduced {
    /// By threshold and class. A threshold whose lines were not wanted has none.
    pub(crate) lines: Vec<Vec<PrLine>>,
    pub(crate) knots: Vec<Vec<Knot>>,
}

pub struct Reducer {
    /// By cap, as flat `[class, area, threshold]` tables.
    ap: Vec<Vec<f64>>,
    recall: Vec<Vec<f64>>,
    ties: Vec<Ties>,
    reduced: Reduced,
    /// The class of the latest stretch, and the totals down to its end.
    totalled: Option<(usize, Totals)>,
    open: Option<CutClass>,
}

/// The pieces of a class so far.
struct CutClass {
    class: usize,
    totals: Totals,
    /// By cell.
    corners: Vec<Vec<Corners>>,
    held: usize,
    out: Appender,
    ties: Ties,
    /// The next piece may add to it.
    last_tie: Option<Tie>,
    knots: Vec<Knot>,
}

/// The envelope's exact area depends on so many hits that they may outgrow memory.
enum Corners {
    Held(Vec<[u32; 2]>),
    Spilled { offset: u64, count: usize },
}

impl Reducer {
    pub fn new(plan: &Plan) -> Self {
        let (classes, lanes, wanted) = (plan.counts.classes.len(), plan.lanes(), &plan.wanted);
        // A class without predictions is in no partition.
        let unscored = |cell: usize| if plan.positives(cell / lanes, cell) > 0 { 0.0 } else { f64::NAN };
        let unscored: Vec<_> = (0..classes * lanes).map(unscored).collect();
        let lines = |threshold| vec![Vec::new(); if wanted.lines.contains(&threshold) { classes } else { 0 }];
        Self {
            ap: vec![unscored.clone(); wanted.integrated],
            recall: vec![unscored; wanted.caps.len()],
            ties: vec![Ties::default(); classes],
            reduced: Reduced {
                lines: (0..plan.protocol.iou_thresholds.len()).map(lines).collect(),
                knots: vec![Vec::new(); classes],
            },
            totalled: None,
            open: None,
        }
    }

    pub fn add_class(&mut self, plan: &Plan, ClassScores { class, hits, cells, ties, knots }: ClassScores) {
        let lanes = plan.lanes();
        for (cell, hits) in hits.into_iter().enumerate() {
            self.recall[cell / lanes][class * lanes + cell % lanes] =
                f64::from(hits) / plan.positives(class, cell) as f64;
        }
        for (cell, (ap, mut line)) in cells.into_iter().enumerate() {
            self.ap[cell / lanes][class * lanes + cell % lanes] = ap;
            if plan.wanted.lines.contains(&cell) {
                line.shrink_to_fit();
                self.reduced.lines[cell][class] = line;
            }
        }
        (self.ties[class], self.reduced.knots[class]) = (ties, knots);
    }

    /// Takes each stretch's totals in order, and returns those above it.
    pub fn above(&mut self, class: usize, totals: &Totals) -> Result<Totals> {
        let none = || Totals { hits: vec![0; totals.hits.len()], counted: vec![0; totals.counted.len()] };
        let above = self.totalled.take().filter(|held| held.0 == class).map_or_else(none, |held| held.1);
        let sums =
            |a: &[u32], b: &[u32]| a.iter().zip(b).map(|(a, b)| a.checked_add(*b)).collect::<Option<_>>();
        let Some((hits, counted)) =
            sums(&above.hits, &totals.hits).zip(sums(&above.counted, &totals.counted))
        else {
            refuse!(
                Limit,
                "one class has 2^32 predictions or more, which is the limit; raise the confidence floor"
            );
        };
        self.totalled = Some((class, Totals { hits, counted }));
        Ok(above)
    }

    /// Takes the pieces in order.
    pub fn add_piece(&mut self, plan: &Plan, piece: Piece, workers: Workers) -> Result<()> {
        if self.open.as_ref().is_some_and(|open| open.class != piece.class) {
            self.close(plan, workers)?;
        }
        let open = self.open.get_or_insert_with(|| CutClass {
            class: piece.class,
            totals: Totals::default(),
            corners: piece.corners.iter().map(|_| Vec::new()).collect(),
            held: 0,
            out: Appender::to(None),
            ties: Ties::default(),
            last_tie: None,
            knots: Vec::new(),
        });
        for (all, corners) in open.corners.iter_mut().zip(piece.corners).filter(|(_, new)| !new.is_empty()) {
            open.held += corners.len();
            all.push(if open.held <= plan.options.partition_size.saturating_mul(2) {
                Corners::Held(corners)
            } else {
                Corners::Spilled { offset: open.out.append(&corners)?, count: corners.len() }
            });
        }
        if let [first, last @ ..] = &piece.outer_ties[..] {
            open.add_tie(*first);
            if let [last] = last {
                open.add_tie(*last);
                open.ties.add(piece.inner_ties);
            }
        }
        open.totals = piece.totals;
        open.knots.extend(piece.knots);
        Ok(())
    }

    pub fn finish(mut self, plan: Plan, workers: Workers) -> Result<Summary> {
        self.close(&plan, workers)?;
        let (Self { mut ap, mut recall, ties, reduced, .. }, Plan { protocol, options, counts, .. }) =
            (self, plan);
        if !counts.sized {
            hide_area_ranges(&protocol, ap.iter_mut().chain(&mut recall));
        }
        let reduced = Some(reduced);
        Ok(Summary {
            protocol,
            options,
            counts,
            ap,
            recall,
            ties,
            reduced,
            ledger: None,
            ranking: OnceLock::new(),
        })
    }

    fn close(&mut self, plan: &Plan, workers: Workers) -> Result<()> {
        let Some(CutClass { class, totals, corners, out, mut ties, last_tie, knots, .. }) = self.open.take()
        else {
            return Ok(());
        };
        let most = totals.hits.iter().max().map_or(0, |&hits| hits as usize);
        let workers = workers.sized(HITS_AT_ONCE, most.max(1));
        let cells = workers.map(corners.into_iter().enumerate(), |(cell, pieces)| {
            let mut positions = vec![Grid::NO_CORNER; totals.hits[cell] as usize];
            for piece in pieces {
                let corners = match piece {
                    Corners::Held(corners) => corners,
                    Corners::Spilled { offset, count } => {
                        let mut corners = vec![[0; 2]; count];
                        out.file()?.read(offset, &mut corners).map(|()| corners)?
                    }
                };
                corners.into_iter().for_each(|[hits, position]| positions[hits as usize - 1] = position);
            }
            Ok(plan.score(class, cell, &positions, totals.counted[cell], &plan.grid(class, cell)))
        })?;
        last_tie.inspect(|tie| tie.add_to(&mut ties));
        self.add_class(plan, ClassScores { class, hits: totals.hits, cells, ties, knots });
        Ok(())
    }
}

impl CutClass {
    fn add_tie(&mut self, tie: Tie) {
        match &mut self.last_tie {
            Some(last) if last.score == tie.score => {
                (last.hits, last.size) = (last.hits + tie.hits, last.size + tie.size)
            }
            last => _ = last.replace(tie).inspect(|ended| ended.add_to(&mut self.ties)),
        }
    }
}
