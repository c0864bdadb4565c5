//! AP and recall in every lane.

use super::{GRAIN, RankedClass, Ranking};
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::curves::average_precision::{Grid, Hits};
use crate::ledger::{Entry, EntryKind};
use crate::matching::{Lanes, Outcome};
use crate::protocol::{MAX_AREA_RANGES, Protocol};

/// Flat `[class, area, threshold]` arrays. NaN where a class has no counted truth.
#[derive(Debug, Default)]
pub struct ApTables {
    pub ap: Vec<f64>,
    pub recall: Vec<f64>,
    /// Recall under each of the lower caps that were asked for.
    pub capped_recall: Vec<Vec<f64>>,
}

/// A class's matched predictions in order. An unmatched one fares alike in every lane of an area range, so
/// those are only counted.
pub struct MatchedPredictions {
    /// The outcomes, by word of lanes and then by prediction.
    pub outcomes: Vec<Vec<Outcome>>,
    pub(super) ranks: Vec<u32>,
    pub scores: Vec<f64>,
    /// For each area range, how many unmatched predictions count above each matched one, and lastly in all.
    pub unmatched: Vec<Vec<u32>>,
}

impl MatchedPredictions {
    /// Appends those of the predictions that rank next.
    fn then(mut self, lower: Self) -> Self {
        self.ranks.extend(lower.ranks);
        self.scores.extend(lower.scores);
        self.outcomes.iter_mut().zip(lower.outcomes).for_each(|(all, more)| all.extend(more));
        for (all, counts) in self.unmatched.iter_mut().zip(lower.unmatched) {
            let above = all.pop().unwrap_or(0);
            all.extend(counts.iter().map(|count| above + count));
        }
        self
    }
}

/// For a set of area ranges that a prediction lies outside, a 1 for each range that counts it.
pub(super) static COUNTED: [[u32; MAX_AREA_RANGES]; 256] = {
    let mut table = [[0; MAX_AREA_RANGES]; 256];
    let mut cell = 0;
    while cell < 256 * MAX_AREA_RANGES {
        let (set, area) = (cell / MAX_AREA_RANGES, cell % MAX_AREA_RANGES);
        table[set][area] = (!set >> area & 1) as u32;
        cell += 1;
    }
    table
};

/// The area ranges mean nothing unless areas are in real pixels, so their values become NaN.
pub(super) fn hide_area_ranges<'a>(protocol: &Protocol, tables: impl Iterator<Item = &'a mut Vec<f64>>) {
    let (areas, thresholds) = (protocol.area_ranges.len(), protocol.iou_thresholds.len());
    for class in tables.flat_map(|table| table.chunks_mut(areas * thresholds)) {
        class[thresholds..].fill(f64::NAN);
    }
}

impl ApTables {
    /// Joins the tables of single classes. `sized` says that areas are in real pixels.
    pub(super) fn joined(classes: Vec<Self>, protocol: &Protocol, lower_caps: usize, sized: bool) -> Self {
        let mut all = Self { capped_recall: vec![Vec::new(); lower_caps], ..Self::default() };
        for class in classes {
            all.ap.extend(class.ap);
            all.recall.extend(class.recall);
            all.capped_recall.iter_mut().zip(class.capped_recall).for_each(|(all, more)| all.extend(more));
        }
        if !sized {
            hide_area_ranges(
                protocol,
                [&mut all.ap, &mut all.recall].into_iter().chain(&mut all.capped_recall),
            );
        }
        all
    }
}

impl Ranking {
    /// Keeps each image's first `cap` predictions of a class.
    pub fn scores(&self, cap: u32, workers: Workers) -> Result<ApTables> {
        let classes = self.each_class(workers, |class, workers| {
            let positives: Vec<_> =
                (0..self.protocol.area_ranges.len()).map(|area| class.positives(area)).collect();
            let matches = self.matched_predictions(class, cap, workers)?;
            matches.tables(&self.protocol, &self.lanes, &positives, &[], workers)
        })?;
        Ok(ApTables::joined(classes, &self.protocol, 0, self.batches.iter().all(|batch| batch.sized)))
    }

    /// In score order nearly every outcome is a cache miss, so the threads share a large class.
    pub fn matched_predictions(
        &self,
        class: &RankedClass,
        cap: u32,
        workers: Workers,
    ) -> Result<MatchedPredictions> {
        let (workers, words) = (workers.sized(class.entries.len(), GRAIN), self.lanes.words());
        let matched = |entry: &Entry, number| self.matched(entry.image, number, words);
        let among = |entries| MatchedPredictions::among(&self.protocol, &self.lanes, entries, cap, matched);
        let shares = class.entries.chunks(class.entries.len().div_ceil(workers.threads()).max(1));
        let shares = workers.map(shares, |entries| Ok(among(entries)))?;
        Ok(shares.into_iter().reduce(MatchedPredictions::then).unwrap_or_else(|| among(&[])))
    }
}

impl MatchedPredictions {
    /// Of `entries` in their final order. `matched` finds the rank and the outcomes of [`EntryKind::Matched`].
    pub(super) fn among<'a>(
        protocol: &Protocol,
        lanes: &Lanes,
        entries: &[Entry],
        cap: u32,
        matched: impl Fn(&Entry, usize) -> (u32, &'a [Outcome]),
    ) -> Self {
        let words = lanes.words();
        let count = entries.iter().filter(|entry| matches!(entry.kind(), EntryKind::Matched(_))).count();
        let mut outcomes: Vec<Vec<_>> = (0..words).map(|_| Vec::with_capacity(count)).collect();
        let mut unmatched: Vec<Vec<_>> =
            protocol.area_ranges.iter().map(|_| Vec::with_capacity(count + 1)).collect();
        let (mut ranks, mut scores) = (Vec::with_capacity(count), Vec::with_capacity(count));
        let mut counted = [0; MAX_AREA_RANGES];
        for entry in entries {
            match entry.kind() {
                EntryKind::Unmatched { rank, outside } => {
                    let step = &COUNTED[usize::from(if rank < cap { outside } else { u8::MAX })];
                    counted.iter_mut().zip(step).for_each(|(sum, step)| *sum += step);
                }
                EntryKind::Matched(number) => {
                    let (rank, by_word) = matched(entry, number);
                    if rank < cap {
                        ranks.push(rank);
                        scores.push(entry.score);
                        outcomes.iter_mut().zip(by_word).for_each(|(all, &outcome)| all.push(outcome));
                        unmatched.iter_mut().zip(counted).for_each(|(all, sum)| all.push(sum));
                    }
                }
            }
        }
        unmatched.iter_mut().zip(counted).for_each(|(all, sum)| all.push(sum));
        Self { outcomes, ranks, scores, unmatched }
    }

    /// The tables of this one class, which has so many `positives` in each area range.
    pub(super) fn tables(
        &self,
        protocol: &Protocol,
        lanes: &Lanes,
        positives: &[u64],
        lower_caps: &[u32],
        workers: Workers,
    ) -> Result<ApTables> {
        let thresholds = protocol.iou_thresholds.len();
        let grids: Vec<_> = positives.iter().map(|&count| Grid::new(protocol.integration, count)).collect();
        let scored = self.each_lane(protocol, lanes, positives, workers, |lane, hits| {
            (hits.integrate(&grids[lane / thresholds]), hits.positions.len() as f64 / hits.positives as f64)
        })?;
        let capped = |&cap: &u32| {
            let hits = self.hits_under(protocol, lanes, cap).into_iter().enumerate();
            hits.map(|(lane, hits)| f64::from(hits) / positives[lane / thresholds] as f64).collect()
        };
        let (ap, recall) = scored.into_iter().unzip();
        Ok(ApTables { ap, recall, capped_recall: lower_caps.iter().map(capped).collect() })
    }

    /// Reads each lane, with its number in `[area, threshold]` order.
    pub(super) fn each_lane<R: Send>(
        &self,
        protocol: &Protocol,
        lanes: &Lanes,
        positives: &[u64],
        workers: Workers,
        read: impl Fn(usize, Hits) -> R + Sync,
    ) -> Result<Vec<R>> {
        const THRESHOLDS_PER_TASK: usize = 5;
        let thresholds = protocol.iou_thresholds.len();
        let tasks = (0..self.unmatched.len())
            .flat_map(|area| (0..thresholds).step_by(THRESHOLDS_PER_TASK).map(move |first| (area, first)));
        let results = workers.map(tasks, |(area, first)| {
            let (positives, unmatched) = (positives[area], &self.unmatched[area]);
            let mut positions = vec![0; self.ranks.len() + 1];
            let lane = |threshold| {
                let (word, bit) = lanes.locate(area, threshold);
                let (mut hits, mut counted) = (0, 0);
                // Without a branch: a position is always written, and kept only by moving past it.
                for (outcome, above) in self.outcomes[word].iter().zip(unmatched) {
                    counted += (!outcome.ignored >> bit & 1) as u32;
                    positions[hits] = above + counted;
                    hits += (outcome.hit >> bit & 1) as usize;
                }
                read(
                    area * thresholds + threshold,
                    Hits {
                        positions: &positions[..hits],
                        counted: counted + unmatched[unmatched.len() - 1],
                        positives,
                    },
                )
            };
            Ok((first..thresholds.min(first + THRESHOLDS_PER_TASK)).map(lane).collect::<Vec<_>>())
        })?;
        Ok(results.into_iter().flatten().collect())
    }

    /// Each lane's hits among each image's first `cap` predictions.
    pub(super) fn hits_under(&self, protocol: &Protocol, lanes: &Lanes, cap: u32) -> Vec<u32> {
        let count = |outcomes: &Vec<Outcome>| {
            let mut hits = [0u32; 64];
            for (outcome, _) in outcomes.iter().zip(&self.ranks).filter(|(_, rank)| **rank < cap) {
                let mut lanes = outcome.hit;
                while lanes != 0 {
                    hits[lanes.trailing_zeros() as usize] += 1;
                    lanes &= lanes - 1;
                }
            }
            hits
        };
        let hits: Vec<_> = self.outcomes.iter().map(count).collect();
        let of_area =
            |area| (0..protocol.iou_thresholds.len()).map(move |threshold| lanes.locate(area, threshold));
        (0..protocol.area_ranges.len()).flat_map(of_area).map(|(word, bit)| hits[word][bit]).collect()
    }
}
