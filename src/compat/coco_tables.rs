//! pycocotools' tables of precision, recall and scores, to the bit, on any grids.

use std::sync::{Mutex, PoisonError};

use crate::base::error::Result;
use crate::base::order::falling;
use crate::base::parallel::Workers;
use crate::curves::average_precision::{Hits, fewest};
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
    caps: &'a [u32],
    classes: usize,
    /// Classes interleave in memory, so the threads that fill them take turns at each threshold.
    slabs: Vec<Mutex<Slab<'a>>>,
}

/// The predictions of one class in one area range, image after image, as `evalImgs` records them.
pub struct RecordedMatches<'a> {
    pub scores: &'a [f64],
    /// Each one's place in its image, from 0.
    pub ranks: &'a [u32],
    /// Both `[threshold, prediction]`.
    pub matched: &'a [bool],
    pub ignored: &'a [bool],
    pub positives: u64,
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
        caps: &'a [u32],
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

    /// Fills the tables from `[class, area]` matches.
    pub fn fill(&self, matches: &[RecordedMatches], workers: Workers) -> Result<()> {
        let fits = |class: &RecordedMatches| {
            let (count, cells) = (class.scores.len(), class.scores.len() * self.slabs.len());
            class.ranks.len() == count && class.matched.len() == cells && class.ignored.len() == cells
        };
        if !matches.iter().all(fits) {
            refuse!(
                Argument,
                "evalImgs does not have a match for each score and IoU threshold; call evaluate() again"
            );
        }
        if matches.is_empty() {
            return Ok(());
        }
        let workers = workers.sized(matches.iter().map(|class| class.scores.len()).sum(), GRAIN);
        workers.map(matches.chunks(matches.len() / self.classes).enumerate(), |(class, areas)| {
            self.write(class, &areas.iter().flat_map(|area| self.columns(area)).collect::<Vec<_>>());
            Ok(())
        })?;
        Ok(())
    }

    /// Returns the cells under each cap.
    fn columns(&self, matches: &RecordedMatches) -> Vec<Option<ClassCells>> {
        let count = matches.scores.len();
        let mut order: Vec<usize> = (0..count).collect();
        order.sort_by_key(|&index| falling(matches.scores[index]));
        let column = |&cap: &u32| {
            let kept: Vec<_> = order.iter().copied().filter(|&index| matches.ranks[index] < cap).collect();
            let mut column =
                ClassCells::new(self, matches.positives, kept.first().map(|&index| matches.scores[index]))?;
            for row in (0..self.slabs.len()).map(|threshold| threshold * count) {
                let counted = kept.iter().filter(|&&index| !matches.ignored[row + index]).zip(1..);
                let (indexes, positions): (Vec<usize>, Vec<u32>) = counted
                    .filter(|&(&index, _)| matches.matched[row + index])
                    .map(|(&index, position)| (index, position))
                    .unzip();
                column.push(&positions, |hit| matches.scores[indexes[hit]]);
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

impl Ranking {
    /// `thresholds` are some of the protocol's, in any order.
    pub fn fill_tables(&self, tables: &CocoTables, thresholds: &[f64], workers: Workers) -> Result<()> {
        let position = |threshold| self.protocol.iou_thresholds.iter().position(|known| known == threshold);
        let Some(thresholds) = thresholds.iter().map(position).collect::<Option<Vec<_>>>() else {
            refuse!(Argument, "the IoU thresholds {thresholds:?} are not all among those that were matched");
        };
        let (areas, caps) = (self.protocol.area_ranges.len(), tables.caps);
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
