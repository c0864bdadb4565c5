//! The figures that every result has. They are the same, to the bit, from a whole ranking and from partitions.

use std::sync::Arc;

use super::printed::{self, Printed};
use super::reduce::{self, Reduced};
use super::{Partitioner, Ranking, Ties};
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::curves::average_precision::PrLine;
use crate::curves::mean::mean;
use crate::curves::sweep::Sweep;
use crate::ledger::{Ledger, LedgerCounts};
use crate::protocol::Protocol;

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
    /// About how many predictions a partition holds.
    pub partition_size: usize,
    /// The most points of a thinned sweep.
    pub curve_points: usize,
    /// The confidences that a thinned sweep must count truly at.
    pub confidences: Vec<f64>,
}

impl SummaryOptions {
    /// The protocol's cap, and then the lower ones.
    pub(super) fn caps(&self, protocol: &Protocol) -> impl Iterator<Item = u32> {
        [protocol.max_detections.unwrap_or(u32::MAX)].into_iter().chain(self.lower_caps.iter().copied())
    }
}

/// Where a summary finds what its tables do not hold.
pub enum Basis {
    Whole(Arc<Ranking>),
    Partitions(Reduced),
}

pub struct Summary {
    pub protocol: Protocol,
    pub options: SummaryOptions,
    pub counts: LedgerCounts,
    /// By cap, as flat `[class, area, threshold]` tables. From a whole ranking, AP is at the first cap only.
    pub(crate) ap: Vec<Vec<f64>>,
    pub(crate) recall: Vec<Vec<f64>>,
    pub(crate) basis: Basis,
}

/// The "all" row that a YOLO tool prints.
pub struct PrintedPoint {
    pub printed: Printed,
    /// The classes' mean precision, recall and F1.
    pub means: [f64; 3],
    pub fitness: f64,
}

impl Summary {
    /// A whole ranking is a second copy of the ledger, which matters only if the boxes were let go.
    pub fn new(ledger: &Ledger, options: SummaryOptions, workers: Workers) -> Result<Self> {
        if !ledger.has_boxes() && ledger.predictions() > options.partition_size.saturating_mul(2) {
            return reduce::summarize(ledger, options, workers);
        }
        let (ranking, protocol) = (Ranking::new(ledger, workers)?, ledger.protocol.clone());
        let tables =
            ranking.scores(protocol.max_detections.unwrap_or(u32::MAX), &options.lower_caps, workers)?;
        Ok(Self {
            protocol,
            options,
            counts: ranking.counts(),
            ap: vec![tables.ap],
            recall: [tables.recall].into_iter().chain(tables.capped_recall).collect(),
            basis: Basis::Whole(Arc::new(ranking)),
        })
    }

    pub fn ranking(&self) -> Option<&Arc<Ranking>> {
        match &self.basis {
            Basis::Whole(ranking) => Some(ranking),
            Basis::Partitions(_) => None,
        }
    }

    /// The tables of AP and of recall under a cap, as far as they are held.
    pub fn tables(&self, cap: u32) -> [Option<&Vec<f64>>; 2] {
        let index = self.options.caps(&self.protocol).position(|held| held == cap);
        [&self.ap, &self.recall].map(|tables| tables.get(index?))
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

    /// Each class's ties at the main threshold.
    pub fn ties(&self, workers: Workers) -> Result<Vec<Ties>> {
        match &self.basis {
            Basis::Whole(ranking) => {
                ranking.each_class(workers, |class, _| Ok(ranking.ties(class, self.options.main, (0, 0))))
            }
            Basis::Partitions(reduced) => Ok(reduced.ties.clone()),
        }
    }

    /// None unless the protocol's tool prints one.
    pub fn printed_point(&self, workers: Workers) -> Result<Option<PrintedPoint>> {
        let Some(weight) = self.options.fitness_map50 else { return Ok(None) };
        let curves = match &self.basis {
            Basis::Whole(ranking) => ranking.printed_curves(self.options.main, workers)?,
            Basis::Partitions(reduced) => (reduced.knots.iter().zip(self.positives()))
                .map(|(knots, positives)| {
                    (positives > 0.0).then(|| printed::through(knots.iter().copied(), positives))
                })
                .collect(),
        };
        let printed = Printed::new(&curves, self.options.smooth);
        let map = mean(self.over_all_areas(&self.ap[0]).flatten().copied());
        let map50 = self.options.map50.map_or(f64::NAN, |threshold| mean(self.ap_at(threshold)));
        Ok(Some(PrintedPoint {
            means: [0, 1, 2].map(|rate| mean(printed.classes.iter().map(|rates| rates[rate]))),
            fitness: if weight == 0.0 { map } else { weight * map50 + (1.0 - weight) * map },
            printed,
        }))
    }

    /// Each class's thinned sweep, if this summary was made from partitions and holds that threshold.
    pub fn thinned_sweeps(&self, threshold: usize) -> Option<Vec<Sweep>> {
        let sweeps = self.reduced()?.sweeps.get(&threshold)?.iter().zip(self.positives());
        Some(
            sweeps
                .map(|(sweep, positives)| Sweep::from_sorted(sweep.steps.iter().copied(), positives))
                .collect(),
        )
    }

    /// The lines that go with [`Self::thinned_sweeps`]. They are not thinned.
    pub fn pr_lines(&self, threshold: usize) -> Option<Vec<PrLine>> {
        Some(self.reduced()?.sweeps.get(&threshold)?.iter().map(|sweep| sweep.line.clone()).collect())
    }

    /// Sweeps at the main threshold that count truly at `confidence`, made without ranking. None if that needs
    /// the ledger that this summary was made from, and it is not given.
    pub fn sweeps_at(
        &self,
        confidence: f64,
        ledger: Option<&Ledger>,
        workers: Workers,
    ) -> Result<Option<Vec<Sweep>>> {
        let main = self.options.main;
        if self.reduced().is_some_and(|reduced| reduced.grid.contains(&confidence)) {
            return Ok(self.thinned_sweeps(main));
        }
        ledger
            .map(|ledger| Partitioner::new(ledger)?.sweeps_at(&self.counts, main, confidence, workers))
            .transpose()
    }

    fn reduced(&self) -> Option<&Reduced> {
        match &self.basis {
            Basis::Whole(_) => None,
            Basis::Partitions(reduced) => Some(reduced),
        }
    }

    fn positives(&self) -> impl Iterator<Item = f64> {
        self.counts.classes.iter().map(|class| class.positives[0] as f64)
    }

    /// Each class's values in a table, by threshold.
    fn over_all_areas<'a>(&self, table: &'a [f64]) -> impl Iterator<Item = &'a [f64]> {
        table.chunks(self.protocol.iou_thresholds.len()).step_by(self.protocol.area_ranges.len())
    }
}
