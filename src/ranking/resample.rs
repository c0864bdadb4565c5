//! The bootstrap over images. A resample only weights the images, so nothing is matched or sorted again: each
//! prediction is repeated where it stands, as often as its image was drawn.

use std::array::from_fn;

use super::{RankedClass, Ranking};
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::curves::average_precision::{Grid, Hits};
use crate::curves::mean::sum;
use crate::curves::sweep::Point;
use crate::ledger::EntryKind;
use crate::matching::Outcome;

/// How many resamples go through a class together, as the elements of a vector.
const BLOCK: usize = 16;
/// An image is rarely drawn more often than this, so this many positions are written without a branch.
const USUAL_COPIES: usize = 4;

/// A count in each resample of a block.
type BlockCount = [u32; BLOCK];

/// Which resamples to draw. Two rankings that place their images in one pool get the same draws.
pub struct Draws {
    pub resamples: usize,
    pub seed: u64,
    /// How many images are drawn from.
    pub pool: usize,
    /// For each of the ranking's images, its place in the pool.
    pub places: Vec<u32>,
}

/// What a metric measures in each class.
#[derive(Clone, Copy)]
pub enum Measure {
    /// AP at one of the protocol's thresholds, or the mean over all of them.
    Ap { threshold: Option<usize> },
    /// The mean recall over all thresholds, with each image's first `cap` predictions of the class.
    Recall { cap: u32 },
}

/// A figure in each resample. It is NaN where no truth was drawn for it.
pub struct Resampled {
    /// A flat `[resample, class]` table.
    pub per_class: Vec<f64>,
    /// The mean over the classes that are defined in the resample.
    pub mean: Vec<f64>,
}

impl Resampled {
    /// With `chosen`, the mean is over only those classes.
    fn new(per_class: Vec<f64>, resamples: usize, chosen: Option<&[bool]>) -> Self {
        let classes = per_class.len() / resamples;
        let mut terms = Vec::with_capacity(classes);
        let mean = |resample: usize| {
            let row = per_class[resample * classes..][..classes].iter().enumerate();
            let row = row.filter(|&(class, _)| chosen.is_none_or(|chosen| chosen[class]));
            terms.clear();
            terms.extend(row.clone().map(|(_, &value)| if value.is_nan() { 0.0 } else { value }));
            // These are the orders in which NumPy's nansum adds a whole row, and chosen columns.
            let total = if chosen.is_none() { sum(&terms) } else { terms.iter().sum() };
            total / row.filter(|(_, value)| !value.is_nan()).count() as f64
        };
        Self { mean: (0..resamples).map(mean).collect(), per_class }
    }
}

/// SplitMix64's output after `step` steps, so that any resample can be drawn without those before it.
fn random(seed: u64, step: u64) -> u64 {
    let mut bits = seed.wrapping_add(step.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

/// How often each image was drawn, in each resample of a block.
struct ImageWeights(Vec<[u8; BLOCK]>);

impl ImageWeights {
    fn new(draws: &Draws, first: usize) -> Self {
        let mut pool = vec![[0u8; BLOCK]; draws.pool];
        for (slot, resample) in (first..first + BLOCK).enumerate() {
            let seed = random(draws.seed, resample as u64 + 1);
            for draw in 1..=draws.pool as u64 {
                let place = (u128::from(random(seed, draw)) * draws.pool as u128) >> 64;
                // The chance of drawing one image 256 times is below 1e-490.
                pool[place as usize][slot] += 1;
            }
        }
        Self(draws.places.iter().map(|&place| pool[place as usize]).collect())
    }

    #[inline]
    fn add(&self, tally: &mut BlockCount, image: u32, times: u32) {
        let weights = &self.0[image as usize];
        for slot in 0..BLOCK {
            tally[slot] = tally[slot].wrapping_add(u32::from(weights[slot]).wrapping_mul(times));
        }
    }

    fn sum(&self, images: &[u32]) -> BlockCount {
        let mut tally = [0; BLOCK];
        images.iter().for_each(|&image| self.add(&mut tally, image, 1));
        tally
    }
}

/// One class in one area range, in rank order. Of a truth or an unmatched prediction, only the image matters.
struct Lineup<'a> {
    truths: Vec<u32>,
    unmatched: Vec<u32>,
    matches: Vec<MatchedEntry<'a>>,
}

struct MatchedEntry<'a> {
    image: u32,
    rank: u32,
    /// How many unmatched predictions rank above it.
    unmatched: u32,
    /// At how many thresholds it is a hit.
    hits: u32,
    outcomes: &'a [Outcome],
}

impl Ranking {
    /// Resamples some metrics of one area range. Each is a measure, and the classes that its mean is over if
    /// those are not all.
    pub fn resampled_metrics(
        &self,
        draws: &Draws,
        area: usize,
        metrics: &[(Measure, Option<&[bool]>)],
        workers: Workers,
    ) -> Result<Vec<Resampled>> {
        let lineups: Vec<_> = self.classes.iter().map(|class| self.lineup(class, area)).collect();
        let thresholds = self.protocol.iou_thresholds.len() as f64;
        let tables = self.each_block(draws, metrics.len(), workers, |class, weights| {
            let lineup = &lineups[class];
            if lineup.truths.is_empty() {
                return Ok(Vec::new());
            }
            let positives = weights.sum(&lineup.truths);
            let ap = self.resampled_ap(lineup, area, weights, positives, workers)?;
            let values = metrics.iter().map(|metric| match metric.0 {
                Measure::Ap { threshold: Some(threshold) } => ap[threshold],
                Measure::Ap { threshold: None } => {
                    from_fn(|slot| ap.iter().map(|block| block[slot]).sum::<f64>() / thresholds)
                }
                Measure::Recall { cap } => {
                    let mut hits = [0; BLOCK];
                    for matched in lineup.matches.iter().filter(|matched| matched.rank < cap) {
                        weights.add(&mut hits, matched.image, matched.hits);
                    }
                    from_fn(|slot| f64::from(hits[slot]) / thresholds / f64::from(positives[slot]))
                }
            });
            Ok(values.collect())
        })?;
        let tables = tables.into_iter().zip(metrics);
        Ok(tables.map(|(table, &(_, chosen))| Resampled::new(table, draws.resamples, chosen)).collect())
    }

    /// Precision, recall and F1 in each resample, with each class at its own confidence. They are those of
    /// the class `only`, or else means over the classes whose truth was drawn.
    pub fn resampled_rates(
        &self,
        draws: &Draws,
        threshold: usize,
        confidences: &[f64],
        only: Option<usize>,
        workers: Workers,
    ) -> Result<[Vec<f64>; 3]> {
        let images = |(class, &confidence): (&RankedClass, &f64)| {
            let (mut hits, mut false_alarms) = (Vec::new(), Vec::new());
            for (image, hit) in self.kept(class, threshold, confidence) {
                if hit { hits.push(image) } else { false_alarms.push(image) }
            }
            [hits, false_alarms, class.counted_truths(0).collect()]
        };
        let images: Vec<_> = self.classes.iter().zip(confidences).map(images).collect();
        let mut tables = self.each_block(draws, 3, workers, |class, weights| {
            if only.is_some_and(|only| only != class) {
                return Ok(Vec::new());
            }
            let [tp, fp, truths] = images[class].each_ref().map(|images| weights.sum(images).map(f64::from));
            let rates: [_; BLOCK] = from_fn(|slot| {
                let Point { precision, recall, f_score, .. } =
                    Point::new(tp[slot], fp[slot], truths[slot], 1.0);
                if truths[slot] > 0.0 || only.is_some() {
                    [precision, recall, f_score]
                } else {
                    [f64::NAN; 3]
                }
            });
            Ok((0..3).map(|rate| rates.map(|rates| rates[rate])).collect())
        })?;
        Ok(from_fn(|rate| Resampled::new(std::mem::take(&mut tables[rate]), draws.resamples, None).mean))
    }

    /// A `[resample, class]` table for each of the `figures`. `work` gives one class's figures for one block,
    /// or none to leave them NaN.
    fn each_block(
        &self,
        draws: &Draws,
        figures: usize,
        workers: Workers,
        work: impl Fn(usize, &ImageWeights) -> Result<Vec<[f64; BLOCK]>> + Sync,
    ) -> Result<Vec<Vec<f64>>> {
        let classes = self.classes.len();
        let mut tables = vec![vec![f64::NAN; draws.resamples * classes]; figures];
        let mut chunks: Vec<_> =
            tables.iter_mut().map(|table| table.chunks_mut(BLOCK * classes.max(1))).collect();
        let blocks = (0..draws.resamples)
            .step_by(BLOCK)
            .map(|first| (first, chunks.iter_mut().filter_map(Iterator::next).collect::<Vec<_>>()));
        workers.map(blocks, |(first, mut chunks)| {
            let weights = ImageWeights::new(draws, first);
            for class in 0..classes {
                for (rows, values) in chunks.iter_mut().zip(work(class, &weights)?) {
                    rows.chunks_mut(classes).zip(values).for_each(|(row, value)| row[class] = value);
                }
            }
            Ok(())
        })?;
        Ok(tables)
    }

    fn lineup(&self, class: &RankedClass, area: usize) -> Lineup<'_> {
        let truths = class.counted_truths(area).collect();
        let mut lineup = Lineup { truths, unmatched: Vec::new(), matches: Vec::new() };
        let lanes = self.lanes.of_areas(1 << area);
        for entry in class.entries.iter().filter(|_| !lineup.truths.is_empty()) {
            match entry.kind() {
                EntryKind::Unmatched { outside, .. } if outside >> area & 1 == 1 => {}
                EntryKind::Unmatched { .. } => lineup.unmatched.push(entry.image),
                EntryKind::Matched(number) => {
                    let (rank, outcomes) = self.matched(entry.image, number, self.lanes.words());
                    let hits = outcomes.iter().map(|outcome| (outcome.hit & lanes).count_ones()).sum();
                    if outcomes.iter().any(|outcome| !outcome.ignored & lanes != 0) {
                        let unmatched = lineup.unmatched.len() as u32;
                        lineup.matches.push(MatchedEntry {
                            image: entry.image,
                            rank,
                            unmatched,
                            hits,
                            outcomes,
                        });
                    }
                }
            }
        }
        lineup
    }

    /// For each threshold, each resample's AP.
    fn resampled_ap(
        &self,
        lineup: &Lineup,
        area: usize,
        weights: &ImageWeights,
        positives: BlockCount,
        workers: Workers,
    ) -> Result<Vec<[f64; BLOCK]>> {
        // How many unmatched predictions rank above each matched one. The last item counts them all.
        let (mut above, mut tally, mut passed) =
            (Vec::with_capacity(lineup.matches.len() + 1), [0; BLOCK], 0);
        for end in
            lineup.matches.iter().map(|matched| matched.unmatched as usize).chain([lineup.unmatched.len()])
        {
            lineup.unmatched[passed..end].iter().for_each(|&image| weights.add(&mut tally, image, 1));
            above.push(tally);
            passed = end;
        }

        let mut positions = positives.map(|positives| vec![0u32; positives as usize + USUAL_COPIES]);
        let grids = positives.map(|positives| Grid::new(self.protocol.integration, positives.into()));
        let at = |threshold| {
            workers.check()?;
            let (word, bit) = self.lanes.locate(area, threshold);
            let (mut counted, mut hits) = ([0; BLOCK], [0; BLOCK]);
            for (matched, above) in lineup.matches.iter().zip(&above) {
                let outcome = matched.outcomes[word];
                if outcome.hit >> bit & 1 == 1 {
                    for (slot, &copies) in weights.0[matched.image as usize].iter().enumerate() {
                        let (next, first) =
                            (&mut positions[slot][hits[slot]..], above[slot] + counted[slot] + 1);
                        next[..USUAL_COPIES].copy_from_slice(&[first, first + 1, first + 2, first + 3]);
                        if usize::from(copies) > USUAL_COPIES {
                            next[..copies.into()]
                                .iter_mut()
                                .zip(first..)
                                .for_each(|(place, position)| *place = position);
                        }
                        hits[slot] += usize::from(copies);
                    }
                }
                weights.add(&mut counted, matched.image, (!outcome.ignored >> bit & 1) as u32);
            }
            Ok(from_fn(|slot| {
                let positions = &positions[slot][..hits[slot]];
                Hits { positions, counted: counted[slot] + tally[slot], positives: positives[slot].into() }
                    .integrate(&grids[slot])
            }))
        };
        (0..self.protocol.iou_thresholds.len()).map(at).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_resample_draws_as_many_images_as_there_are() {
        let draws = Draws { resamples: BLOCK, seed: 7, pool: 1000, places: (0..1000).collect() };
        let weights = ImageWeights::new(&draws, 0);
        assert_eq!(weights.sum(&draws.places), [1000; BLOCK]);
        // About 1/e of the images are left out.
        let left_out = weights.0.iter().flatten().filter(|&&weight| weight == 0).count() / BLOCK;
        assert!((355..380).contains(&left_out), "{left_out}");
    }
}
