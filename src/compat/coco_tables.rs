//! pycocotools' tables of precision, recall and scores, to the bit, on any grids.

use std::sync::{Arc, Mutex, PoisonError};

use super::coco_cells::{Cell, Outcomes, PER_WORD};
use super::coco_matching::{rank_key, within_cap};
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::curves::average_precision::{Hits, fewest};
use crate::protocol::Protocol;
use crate::ranking::{GRAIN, Ranking};
use crate::refuse;

/// Stands wherever a class has no counted truth.
const UNDEFINED: f64 = -1.0;

/// One threshold's part of each table.
struct Slab<'a> {
    precision: &'a mut [f64],
    recall: &'a mut [f64],
    scores: &'a mut [f64],
}

/// `precision` and `scores` are `[threshold, recall, class, area, cap]`; `recall` lacks the second axis.
pub struct CocoTables<'a> {
    recalls: &'a [f64],
    caps: &'a [i64],
    classes: usize,
    /// Classes interleave in memory, so the threads that fill them take turns at each threshold.
    slabs: Vec<Mutex<Slab<'a>>>,
}

/// Some consecutive entries of `evalImgs`.
pub enum Recorded {
    /// One entry that nobody has opened: its cell and its area range there.
    Cell(Arc<Cell>, u8),
    Read(Box<Outcomes>),
}

impl Recorded {
    fn predictions(&self) -> usize {
        match self {
            Self::Cell(cell, _) => cell.predictions.len(),
            Self::Read(outcomes) => outcomes.scores.len(),
        }
    }
}

/// The cells of one class in one area range under one cap, threshold after threshold.
struct ClassCells {
    precision: Vec<f64>,
    scores: Vec<f64>,
    recall: Vec<f64>,
    positives: u64,
    /// The fewest hits that reach each recall.
    needed: Vec<usize>,
    /// Those counts in ascending order, and at least 1.
    ascending: Vec<usize>,
    /// Each recall's position in `ascending`.
    places: Vec<usize>,
    /// The highest score, ignored or not.
    top: f64,
}

impl ClassCells {
    fn new(tables: &CocoTables, positives: u64, top: Option<f64>) -> Option<Self> {
        if positives == 0 {
            return None;
        }
        let reach = |&recall: &f64| match recall {
            ..=0.0 => 0,
            ..=1.0 => fewest(recall, positives, f64::ge),
            _ => usize::MAX,
        };
        let needed: Vec<usize> = tables.recalls.iter().map(reach).collect();
        let mut ascending: Vec<usize> = needed.iter().map(|&hits| hits.max(1)).collect();
        ascending.sort_unstable();
        let cells = tables.slabs.len() * needed.len();
        Some(Self {
            precision: Vec::with_capacity(cells),
            scores: Vec::with_capacity(cells),
            recall: Vec::new(),
            positives,
            places: needed.iter().map(|hits| ascending.partition_point(|fewer| fewer < hits)).collect(),
            needed,
            ascending,
            top: top.unwrap_or(0.0),
        })
    }

    /// Adds the next threshold. `positions` are the hits' places among the counted predictions.
    fn push(&mut self, positions: &[u32], score: impl Fn(usize) -> f64) {
        let mut envelope = vec![0.0; self.needed.len()];
        // The envelope does not depend on what follows the last hit.
        let hits = Hits { positions, counted: 0, positives: self.positives };
        hits.envelope(&self.ascending, f64::EPSILON, &mut envelope);

        // pycocotools stops at the first recall that is out of reach, even if lower ones follow it.
        let end = self.precision.len() + self.needed.len();
        for (&needed, &place) in
            self.needed.iter().zip(&self.places).take_while(|(needed, _)| **needed <= positions.len())
        {
            self.precision.push(envelope[place]);
            self.scores.push(needed.checked_sub(1).map_or(self.top, &score));
        }
        self.precision.resize(end, 0.0);
        self.scores.resize(end, 0.0);
        self.recall.push(positions.len() as f64 / self.positives as f64);
    }
}

impl<'a> CocoTables<'a> {
    /// The tables' lengths must fit the grids.
    pub fn new(
        [mut precision, mut recall, mut scores]: [&'a mut [f64]; 3],
        thresholds: usize,
        recalls: &'a [f64],
        classes: usize,
        caps: &'a [i64],
    ) -> Self {
        let slab = |left: usize| {
            let take =
                |table: &mut &'a mut [f64]| table.split_off_mut(..table.len() / left).unwrap_or_default();
            Mutex::new(Slab {
                precision: take(&mut precision),
                recall: take(&mut recall),
                scores: take(&mut scores),
            })
        };
        Self { recalls, caps, classes, slabs: (1..=thresholds).rev().map(slab).collect() }
    }

    /// Fills the tables from the entries of each `[class, area]`.
    pub fn fill(&self, recorded: &[Vec<Recorded>], workers: Workers) -> Result<()> {
        if recorded.is_empty() {
            return Ok(());
        }
        let workers = workers.sized(recorded.iter().flatten().map(Recorded::predictions).sum(), GRAIN);
        workers.map(recorded.chunks(recorded.len() / self.classes).enumerate(), |(class, areas)| {
            self.write(class, &areas.iter().flat_map(|area| self.columns(area)).collect::<Vec<_>>());
            Ok(())
        })?;
        Ok(())
    }

    /// Returns the cells under each cap.
    fn columns(&self, parts: &[Recorded]) -> Vec<Option<ClassCells>> {
        let mut joined = Outcomes::new(self.slabs.len());
        for part in parts {
            match part {
                Recorded::Cell(cell, area) => joined.add_cell(cell, *area),
                Recorded::Read(outcomes) => joined.append(outcomes),
            }
        }
        let (Outcomes { scores, counts, words, .. }, width) = (&joined, joined.per_prediction());
        let mut order: Vec<(u64, usize)> = scores.iter().map(|&score| rank_key(score)).zip(0..).collect();
        order.sort_unstable();
        let column = |&cap: &i64| {
            let mut kept = Vec::with_capacity(scores.len());
            for count in counts.iter().map(|&count| count as usize) {
                let end = kept.len() + count;
                kept.resize(kept.len() + within_cap(count, cap), true);
                kept.resize(end, false);
            }
            let ranked = order.iter().map(|&(_, index)| index).filter(|&index| kept[index]);
            let mut column =
                ClassCells::new(self, joined.positives, ranked.clone().next().map(|top| scores[top]))?;
            let (mut varied, mut positions, mut hits) = (Vec::new(), Vec::new(), Vec::new());
            for word in 0..width {
                // Most predictions are false alarms at every threshold, or ignored at all, and are only counted.
                let (all, mut alarms) = (joined.all(word), 0);
                varied.clear();
                for index in ranked.clone() {
                    let outcome = words[index * width + word];
                    alarms += u32::from(outcome.hit | outcome.ignored == 0);
                    if (outcome.hit | outcome.ignored != 0) & (outcome.ignored != all) {
                        varied.push((index, alarms, outcome));
                    }
                }
                for bit in 0..(self.slabs.len() - word * PER_WORD).min(PER_WORD) {
                    positions.clear();
                    hits.clear();
                    let counted = varied.iter().filter(|(.., outcome)| outcome.ignored >> bit & 1 == 0);
                    for (&(index, alarms, outcome), place) in counted.zip(1..) {
                        if outcome.hit >> bit & 1 == 1 {
                            positions.push(alarms + place);
                            hits.push(index);
                        }
                    }
                    column.push(&positions, |hit| scores[hits[hit]]);
                }
            }
            Some(column)
        };
        self.caps.iter().map(column).collect()
    }

    /// `columns` are `[area, cap]`.
    fn write(&self, class: usize, columns: &[Option<ClassCells>]) {
        let (width, recalls) = (columns.len(), self.recalls.len());
        let copy = |table: &mut [f64], row: usize, value: &dyn Fn(&ClassCells) -> f64| {
            let cells = &mut table[(row * self.classes + class) * width..][..width];
            for (cell, column) in cells.iter_mut().zip(columns) {
                *cell = column.as_ref().map_or(UNDEFINED, value);
            }
        };
        // Each class starts at another threshold, so that threads seldom queue behind one another.
        for threshold in (0..self.slabs.len()).map(|step| (step + class) % self.slabs.len()) {
            let mut slab = self.slabs[threshold].lock().unwrap_or_else(PoisonError::into_inner);
            copy(slab.recall, 0, &|column| column.recall[threshold]);
            for row in 0..recalls {
                copy(slab.precision, row, &|column| column.precision[threshold * recalls + row]);
                copy(slab.scores, row, &|column| column.scores[threshold * recalls + row]);
            }
        }
    }
}

/// The place of each of `thresholds`, which come in any order, among the protocol's.
pub fn threshold_positions(protocol: &Protocol, thresholds: &[f64]) -> Result<Vec<usize>> {
    let position = |threshold| protocol.iou_thresholds.iter().position(|known| known == threshold);
    let Some(positions) = thresholds.iter().map(position).collect() else {
        refuse!(Argument, "the IoU thresholds {thresholds:?} are not all among those that were matched");
    };
    Ok(positions)
}

impl Ranking {
    /// `thresholds` are some of the protocol's, in any order. A ledger cannot serve a negative cap.
    pub fn fill_tables(&self, tables: &CocoTables, thresholds: &[f64], workers: Workers) -> Result<()> {
        let thresholds = threshold_positions(&self.protocol, thresholds)?;
        let Ok(caps) =
            &tables.caps.iter().map(|&cap| u32::try_from(cap)).collect::<std::result::Result<Vec<_>, _>>()
        else {
            refuse!(Argument, "the caps {:?} are not all from 0 to {}", tables.caps, u32::MAX);
        };
        let areas = self.protocol.area_ranges.len();
        let sizes: Vec<usize> = self.classes.iter().map(|class| class.entries.len()).collect();
        workers.map_uneven(&sizes, GRAIN, |number, workers| {
            let class = &self.classes[number];
            let matches = workers.map(caps, |&cap| self.matched_predictions(class, cap, workers.serial()))?;
            let cells =
                (0..areas).flat_map(|area| caps.iter().zip(&matches).map(move |capped| (area, capped)));
            let columns = workers.map(cells, |(area, (&cap, matches))| {
                // A class's first prediction is also the first of its image, so only a cap of 0 removes it.
                let top = class.entries.first().filter(|_| cap > 0).map(|entry| entry.score);
                let positives = class.positives(area);
                let Some(mut column) = ClassCells::new(tables, positives, top) else { return Ok(None) };
                let most = matches.scores.len().min(positives as usize) + 1;
                let (mut positions, mut indexes) = (vec![0; most], vec![0u32; most]);
                for &threshold in &thresholds {
                    let (word, bit) = self.lanes.locate(area, threshold);
                    let (mut found, mut counted) = (0, 0);
                    let rows = matches.outcomes[word].iter().zip(&matches.unmatched[area]);
                    for (index, (outcome, above)) in (0..).zip(rows) {
                        counted += (!outcome.ignored >> bit & 1) as u32;
                        (positions[found], indexes[found]) = (above + counted, index);
                        found += (outcome.hit >> bit & 1) as usize;
                    }
                    column.push(&positions[..found], |hit| matches.scores[indexes[hit] as usize]);
                }
                Ok(Some(column))
            })?;
            tables.write(number, &columns);
            Ok(())
        })?;
        Ok(())
    }
}
