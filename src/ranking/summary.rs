//! The figures that every result has. They are the same, to the bit, from a whole ranking and from
//! partitions.

use std::borrow::Cow;
use std::sync::OnceLock;

use super::partition::local::summarize;
use super::partition::plan::Wanted;
use super::partition::reduce::Reduced;
use super::{Ranking, Scored, Ties, printed};
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::curves::average_precision::PrLine;
use crate::curves::mean::mean;
use crate::ledger::{Ledger, LedgerCounts};
use crate::protocol::Protocol;
use crate::refuse;

/// A ledger of more than so many partitions is never ranked whole for its summary.
const LARGE: usize = 3;
/// With more classes, the lines that enclose AP wait until they are asked for.
const CLASSES_WITH_LINES: usize = 10_000;

/// What is reported, and how finely a large ledger is cut. Thresholds are positions among the protocol's.
#[derive(Debug, Clone)]
pub struct SummaryOptions {
    /// The threshold of the operating point, the ties and the printed point.
    pub main: usize,
    /// The threshold 0.5, if the protocol has it.
    pub map50: Option<usize>,
    /// The caps below the protocol's at which recall is reported.
    pub lower_caps: Vec<u32>,
    /// The weight of mAP50 in fitness, if the protocol's tool prints an operating point.
    pub fitness_map50: Option<f64>,
    /// Whether F1 is smoothed to choose that point.
    pub smooth: bool,
    /// About the most predictions that a partition holds.
    pub partition_size: usize,
}

impl SummaryOptions {
    /// The protocol's cap, and then the lower ones.
    pub(super) fn caps(&self, protocol: &Protocol) -> impl Iterator<Item = u32> {
        [protocol.max_detections.unwrap_or(u32::MAX)].into_iter().chain(self.lower_caps.iter().copied())
    }
}

crate::named! {
    /// What a table holds.
    #[derive(Clone, Copy)]
    pub enum Figure {
        Ap = "ap",
        Recall = "recall",
    }
}

impl Figure {
    fn of<T>(self, ap: T, recall: T) -> T {
        match self {
            Self::Ap => ap,
            Self::Recall => recall,
        }
    }
}

pub struct Summary {
    pub protocol: Protocol,
    pub options: SummaryOptions,
    pub counts: LedgerCounts,
    /// By cap, as flat `[class, area, threshold]` tables. Only a cluster's has AP at the lower caps.
    pub(crate) ap: Vec<Vec<f64>>,
    pub(crate) recall: Vec<Vec<f64>>,
    /// Each class's ties at the main threshold.
    pub ties: Vec<Ties>,
    /// What is left of the partitions, if it was made from them.
    pub(crate) reduced: Option<Reduced>,
    /// A cluster's summary has none, since the ledgers never leave the workers.
    pub(crate) ledger: Option<Ledger>,
    /// This waits for the first question that needs it.
    pub(crate) ranking: OnceLock<Ranking>,
}

/// The operating point that a YOLO tool prints.
pub struct PrintedPoint {
    pub confidence: f64,
    /// Each class's precision, recall and F1. They are NaN where it has no truth.
    pub classes: Vec<[f64; 3]>,
    /// The classes' mean precision, recall and F1.
    pub means: [f64; 3],
    pub fitness: f64,
}

impl Summary {
    /// A whole ranking is a second copy of the ledger, which matters only if the boxes were let go.
    pub fn new(ledger: Ledger, options: SummaryOptions, workers: Workers) -> Result<Self> {
        let is_large =
            || ledger.is_spilled() || ledger.predictions() > options.partition_size.saturating_mul(LARGE);
        if !ledger.has_boxes() && is_large() {
            let has_lines = ledger.batches.iter().all(|batch| batch.classes.len() <= CLASSES_WITH_LINES);
            let wanted = Wanted {
                caps: options.caps(&ledger.protocol).collect(),
                integrated: 1,
                lines: options.main..options.main + usize::from(has_lines),
                knots: options.fitness_map50.is_some(),
            };
            let summary = summarize(&ledger, options, wanted, workers)?;
            return Ok(Self { ledger: Some(ledger), ..summary });
        }
        let Scored { counts, tables, ties } =
            Scored::new(&ledger, options.main, &options.lower_caps, workers)?;
        Ok(Self {
            protocol: ledger.protocol.clone(),
            options,
            counts,
            ap: vec![tables.ap],
            recall: [tables.recall].into_iter().chain(tables.capped_recall).collect(),
            ties,
            reduced: None,
            ledger: Some(ledger),
            ranking: OnceLock::new(),
        })
    }

    /// Refuses the `question` if the ledger stayed on a cluster.
    pub fn require_ledger(&self, question: &str) -> Result<&Ledger> {
        let Some(ledger) = &self.ledger else {
            refuse!(
                NeedsBoxes,
                "{question} needs every prediction in one process, but they stayed on the cluster; score on one \
                 machine or, if it needs no boxes, raise --memory-budget (memory_budget=)"
            );
        };
        Ok(ledger)
    }

    /// Every prediction in order, for the questions that the tables cannot answer.
    pub fn ranking(&self, workers: Workers) -> Result<&Ranking> {
        if let Some(ranking) = self.ranking.get() {
            return Ok(ranking);
        }
        let ranking = Ranking::new(self.require_ledger("this question")?, workers)?;
        Ok(self.ranking.get_or_init(|| ranking))
    }

    /// The ledger, if the boxes were kept.
    pub fn with_boxes(&self) -> Option<&Ledger> {
        self.ledger.as_ref().filter(|ledger| ledger.has_boxes())
    }

    /// A flat `[class, area, threshold]` table under a cap, with NaN where a class has no counted truth.
    pub fn table(&self, figure: Figure, cap: u32, workers: Workers) -> Result<Vec<f64>> {
        let index = self.options.caps(&self.protocol).position(|held| held == cap);
        if let Some(table) = index.and_then(|index| figure.of(&self.ap, &self.recall).get(index)) {
            return Ok(table.clone());
        }
        let ledger = self.require_ledger(&format!("max_detections={cap}, unless it is the protocol's,"))?;
        if self.stays_unranked() {
            let summary = summarize(ledger, self.options.clone(), Wanted::under(cap), workers)?;
            return Ok(figure.of(summary.ap, summary.recall).swap_remove(0));
        }
        let tables = self.ranking(workers)?.scores(cap, workers)?;
        Ok(figure.of(tables.ap, tables.recall))
    }

    /// Each class's AP at one threshold, over all areas.
    pub fn ap_at(&self, threshold: usize) -> Vec<f64> {
        self.over_all_areas(&self.ap[0]).map(|row| row[threshold]).collect()
    }

    /// Each class's AP and recall, as means over the thresholds.
    pub fn class_means(&self) -> [Vec<f64>; 2] {
        [&self.ap[0], &self.recall[0]]
            .map(|table| self.over_all_areas(table).map(|row| mean(row.iter().copied())).collect())
    }

    /// The rate on a FROC curve's horizontal axis.
    pub fn per_image(&self, false_alarms: f64) -> f64 {
        false_alarms / self.counts.images.max(1) as f64
    }

    /// None unless the protocol's tool prints one.
    pub fn printed_point(&self, workers: Workers) -> Result<Option<PrintedPoint>> {
        let Some(weight) = self.options.fitness_map50 else { return Ok(None) };
        let Self { options: SummaryOptions { main, smooth, .. }, counts, .. } = self;
        let whole = match self.reduced {
            None => self.ranking(workers)?.printed_curves(*main, workers)?,
            Some(_) => Vec::new(),
        };
        // Curves from knots are made twice, since those of very many classes would not fit in memory.
        let curve = |class: usize| match (&self.reduced, counts.classes[class].positives[0]) {
            (None, _) => whole[class].as_deref().map(Cow::from),
            (Some(_), 0) => None,
            (Some(reduced), positives) => {
                Some(printed::through(reduced.knots[class].iter().copied(), positives as f64).into())
            }
        };
        let curves = || (0..counts.classes.len()).take_while(|_| workers.check().is_ok()).map(curve);
        let best = printed::best(curves().flatten(), *smooth);
        let classes: Vec<_> =
            curves().map(|curve| curve.map_or([f64::NAN; 3], |curve| curve[best])).collect();
        workers.check()?;
        let has_truth = counts.classes.iter().any(|class| class.positives[0] > 0);
        let map = mean(self.over_all_areas(&self.ap[0]).flatten().copied());
        let map50 = self.options.map50.map_or(f64::NAN, |threshold| mean(self.ap_at(threshold)));
        Ok(Some(PrintedPoint {
            confidence: if has_truth { printed::confidence(best) } else { f64::NAN },
            means: [0, 1, 2].map(|rate| mean(classes.iter().map(|rates| rates[rate]))),
            fitness: if weight == 0.0 { map } else { weight * map50 + (1.0 - weight) * map },
            classes,
        }))
    }

    /// For each class, the line that encloses its AP. These are never thinned.
    pub fn pr_lines(&self, threshold: usize, workers: Workers) -> Result<Vec<PrLine>> {
        let kept = self.reduced.as_ref().map(|reduced| &reduced.lines[threshold]);
        if let Some(lines) = kept.filter(|lines| lines.len() == self.counts.classes.len()) {
            return Ok(lines.clone());
        }
        if self.stays_unranked() {
            let wanted = Wanted { lines: threshold..threshold + 1, ..Wanted::under(u32::MAX) };
            let summary =
                summarize(self.require_ledger("this curve")?, self.options.clone(), wanted, workers)?;
            return summary.pr_lines(threshold, workers);
        }
        self.ranking(workers)?.pr_lines(threshold, workers)
    }

    /// Whether a question is better answered by another pass over the partitions than by a whole ranking.
    pub fn stays_unranked(&self) -> bool {
        self.reduced.is_some() && self.ranking.get().is_none()
    }

    /// Each class's values in a table, by threshold.
    fn over_all_areas<'a>(&self, table: &'a [f64]) -> impl Iterator<Item = &'a [f64]> {
        table.chunks(self.protocol.iou_thresholds.len()).step_by(self.protocol.area_ranges.len())
    }
}
