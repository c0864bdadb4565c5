//! pycocotools' tables of precision, recall and scores, to the bit, on any grids.

use std::sync::{Mutex, PoisonError};

use crate::base::error::Result;
use crate::base::order::falling;
use crate::base::parallel::Workers;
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
pub struct Tables<'a> {
    recalls: &'a [f64],
    caps: &'a [u32],
    classes: usize,
    /// Classes interleave in memory, so the threads that fill them take turns at each threshold.
    slabs: Vec<Mutex<Slab<'a>>>,
}

/// One class in one area range, matched elsewhere: its predictions image after image.
pub struct Matches<'a> {
    pub scores: &'a [f64],
    /// Each one's place in its image, from 0.
    pub ranks: &'a [u32],
    /// Both `[threshold, prediction]`.
    pub matched: &'a [bool],
    pub ignored: &'a [bool],
    pub positives: u64,
}

/// One class in one area range under one cap, threshold after threshold.
struct Column {
    precision: Vec<f64>,
    scores: Vec<f64>,
    recall: Vec<f64>,
    positives: f64,
    /// The fewest hits that reach each recall.
    needed: Vec<usize>,
    /// The highest score, ignored or not.
    top: f64,
    envelope: Vec<f64>,
}

/// A hit's place among the counted predictions, from 1, and where to find its score.
#[derive(Clone, Copy, Default)]
struct Hit {
    position: u32,
    index: u32,
}

impl Column {
    fn new(tables: &Tables, positives: u64, top: Option<f64>) -> Option<Self> {
        let (thresholds, total) = (tables.slabs.len(), positives as f64);
        let needed = |&recall: &f64| {
            let near = (recall * total).clamp(0.0, f64::from(u32::MAX)) as usize;
            (near.saturating_sub(1)..near + 3)
                .find(|&hits| hits as f64 / total >= recall)
                .unwrap_or(usize::MAX)
        };
        (positives > 0).then(|| Self {
            precision: Vec::with_capacity(thresholds * tables.recalls.len()),
            scores: Vec::with_capacity(thresholds * tables.recalls.len()),
            recall: Vec::with_capacity(thresholds),
            positives: total,
            needed: tables.recalls.iter().map(needed).collect(),
            top: top.unwrap_or(0.0),
            envelope: Vec::new(),
        })
    }

    /// Adds the next threshold.
    fn push(&mut self, hits: &[Hit], scores: &[f64]) {
        self.envelope.clear();
        self.envelope.resize(hits.len() + 1, 0.0);
        let mut best = 0.0;
        for (before, hit) in hits.iter().enumerate().rev() {
            let precision = (before + 1) as f64 / (f64::from(hit.position) + f64::EPSILON);
            best = if precision > best { precision } else { best };
            self.envelope[before + 1] = best;
        }
        self.envelope[0] = best;

        // pycocotools stops at the first recall that is out of reach, even if lower ones follow it.
        let end = self.precision.len() + self.needed.len();
        for &needed in self.needed.iter().take_while(|&&needed| needed <= hits.len()) {
            self.precision.push(self.envelope[needed]);
            self.scores.push(if needed == 0 { self.top } else { scores[hits[needed - 1].index as usize] });
        }
        self.precision.resize(end, 0.0);
        self.scores.resize(end, 0.0);
        self.recall.push(hits.len() as f64 / self.positives);
    }
}

impl<'a> Tables<'a> {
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
    pub fn fill(&self, matches: &[Matches], workers: Workers) -> Result<()> {
        let fits = |own: &Matches| {
            let (count, cells) = (own.scores.len(), own.scores.len() * self.slabs.len());
            own.ranks.len() == count && own.matched.len() == cells && own.ignored.len() == cells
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
        let workers = workers.sized(matches.iter().map(|own| own.scores.len()).sum(), GRAIN);
        workers.map(matches.chunks(matches.len() / self.classes).enumerate(), |(class, areas)| {
            self.write(class, &areas.iter().flat_map(|area| self.columns(area)).collect::<Vec<_>>());
            Ok(())
        })?;
        Ok(())
    }

    /// One for each cap.
    fn columns(&self, matches: &Matches) -> Vec<Option<Column>> {
        let count = matches.scores.len();
        let mut order: Vec<usize> = (0..count).collect();
        order.sort_by_key(|&index| falling(matches.scores[index]));
        let column = |&cap: &u32| {
            let kept: Vec<_> = order.iter().copied().filter(|&index| matches.ranks[index] < cap).collect();
            let mut column =
                Column::new(self, matches.positives, kept.first().map(|&index| matches.scores[index]))?;
            for row in (0..self.slabs.len()).map(|threshold| threshold * count) {
                let counted = kept.iter().filter(|&&index| !matches.ignored[row + index]).zip(1..);
                let hits: Vec<_> = counted
                    .filter(|&(&index, _)| matches.matched[row + index])
                    .map(|(&index, position)| Hit { position, index: index as u32 })
                    .collect();
                column.push(&hits, matches.scores);
            }
            Some(column)
        };
        self.caps.iter().map(column).collect()
    }

    /// `columns` are `[area, cap]`.
    fn write(&self, class: usize, columns: &[Option<Column>]) {
        let (width, recalls) = (columns.len(), self.recalls.len());
        let copy = |table: &mut [f64], row: usize, value: &dyn Fn(&Column) -> f64| {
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
    pub fn fill_tables(&self, tables: &Tables, thresholds: &[f64], workers: Workers) -> Result<()> {
        let position = |threshold| self.protocol.iou_thresholds.iter().position(|own| own == threshold);
        let Some(thresholds) = thresholds.iter().map(position).collect::<Option<Vec<_>>>() else {
            refuse!(Argument, "the IoU thresholds {thresholds:?} are not all among those that were matched");
        };
        let (areas, caps) = (self.protocol.area_ranges.len(), tables.caps);
        let sizes: Vec<usize> = self.classes.iter().map(|class| class.entries.len()).collect();
        workers.map_uneven(&sizes, GRAIN, |number, workers| {
            let class = &self.classes[number];
            let matches = workers.map(caps, |&cap| self.matched_predictions(class, cap, workers.serial()))?;
            let cells = (0..areas).flat_map(|area| caps.iter().zip(&matches).map(move |own| (area, own)));
            let columns = workers.map(cells, |(area, (&cap, matches))| {
                // A class's first prediction is also the first of its image, so only a cap of 0 removes it.
                let top = class.entries.first().filter(|_| cap > 0).map(|entry| entry.score);
                let positives = class.positives(area);
                let Some(mut column) = Column::new(tables, positives, top) else { return Ok(None) };
                let mut hits = vec![Hit::default(); matches.scores.len().min(positives as usize) + 1];
                for &threshold in &thresholds {
                    let (word, bit) = self.lanes.locate(area, threshold);
                    let (mut found, mut counted) = (0, 0);
                    let rows = matches.outcomes[word].iter().zip(&matches.unmatched[area]);
                    for (index, (outcome, above)) in (0..).zip(rows) {
                        counted += (!outcome.ignored >> bit & 1) as u32;
                        hits[found] = Hit { position: above + counted, index };
                        found += (outcome.hit >> bit & 1) as usize;
                    }
                    column.push(&hits[..found], &matches.scores);
                }
                Ok(Some(column))
            })?;
            tables.write(number, &columns);
            Ok(())
        })?;
        Ok(())
    }
}
