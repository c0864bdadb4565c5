//! The bootstrap over images. A resample only weights the images, so nothing is matched or sorted again: each
//! prediction is repeated where it stands, as often as its image was drawn.

use super::{RankedClass, Ranking};
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::curves::average_precision::{Grid, Hits};
use crate::ledger::Kind;
use crate::matching::Outcome;

/// How many resamples go through a class together, as the elements of a vector.
const BLOCK: usize = 16;
/// An image is rarely drawn more often than this, so this many positions are written without a branch.
const USUAL_COPIES: usize = 4;

type Tally = [u32; BLOCK];

/// Which resamples to draw. Two rankings that place their images in one pool get the same draws.
pub struct Draws {
    pub resamples: usize,
    pub seed: u64,
    pub pool: usize,
    /// Each of the ranking's images' place in the pool.
    pub places: Vec<u32>,
}

/// SplitMix64's output after `step` steps. Any resample can so be drawn without those before it.
fn random(seed: u64, step: u64) -> u64 {
    let mut bits = seed.wrapping_add(step.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

/// How often each image was drawn, in each resample of a block.
struct Weights(Vec<[u8; BLOCK]>);

impl Weights {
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
    fn add(&self, tally: &mut Tally, image: u32, times: u32) {
        let weights = &self.0[image as usize];
        for slot in 0..BLOCK {
            tally[slot] = tally[slot].wrapping_add(u32::from(weights[slot]).wrapping_mul(times));
        }
    }

    fn sum(&self, images: &[u32]) -> Tally {
        let mut tally = [0; BLOCK];
        images.iter().for_each(|&image| self.add(&mut tally, image, 1));
        tally
    }
}

/// One class in one area range, in rank order. Truths and unmatched are reduced to their images.
struct Lineup<'a> {
    truths: Vec<u32>,
    unmatched: Vec<u32>,
    matches: Vec<Matched<'a>>,
}

struct Matched<'a> {
    image: u32,
    rank: u32,
    /// How much unmatched ranks above it, and at how many thresholds it is a hit.
    unmatched: u32,
    hits: u32,
    outcomes: &'a [Outcome],
}

impl Ranking {
    /// A flat `[resample, class, figure]` array for one area range. The figures are mean AP over the thresholds,
    /// AP at each of `thresholds`, and mean recall under each of `caps`; NaN where no truth was drawn.
    pub fn resampled_scores(
        &self,
        draws: &Draws,
        area: usize,
        thresholds: &[usize],
        caps: &[u32],
        workers: Workers,
    ) -> Result<Vec<f64>> {
        let lineups: Vec<_> = self.classes.iter().map(|class| self.lineup(class, area)).collect();
        let count = self.protocol.iou_thresholds.len() as f64;
        self.each_block(draws, 1 + thresholds.len() + caps.len(), workers, |class, weights| {
            let lineup = &lineups[class];
            if lineup.truths.is_empty() {
                return Ok(Vec::new());
            }
            let positives = weights.sum(&lineup.truths);
            let ap = self.resampled_ap(lineup, area, weights, positives, workers)?;
            let mut figures =
                vec![std::array::from_fn(|slot| ap.iter().map(|own| own[slot]).sum::<f64>() / count)];
            figures.extend(thresholds.iter().map(|&threshold| ap[threshold]));
            figures.extend(caps.iter().map(|&cap| {
                let mut hits = [0; BLOCK];
                for matched in lineup.matches.iter().filter(|matched| matched.rank < cap) {
                    weights.add(&mut hits, matched.image, matched.hits);
                }
                std::array::from_fn(|slot| f64::from(hits[slot]) / count / f64::from(positives[slot]))
            }));
            Ok(figures)
        })
    }

    /// A flat `[resample, class, figure]` array of hits, false alarms and counted truths, with each class at its
    /// own confidence.
    pub fn resampled_counts(
        &self,
        draws: &Draws,
        threshold: usize,
        confidences: &[f64],
        workers: Workers,
    ) -> Result<Vec<f64>> {
        let images = |(class, &confidence): (&RankedClass, &f64)| {
            let mut images = [Vec::new(), Vec::new(), class.counted_truths(0).collect()];
            self.kept(class, threshold, confidence)
                .for_each(|(image, hit)| images[usize::from(!hit)].push(image));
            images
        };
        let images: Vec<_> = self.classes.iter().zip(confidences).map(images).collect();
        self.each_block(draws, 3, workers, |class, weights| {
            Ok(images[class].iter().map(|images| weights.sum(images).map(f64::from)).collect())
        })
    }

    /// `work` gives one class's `figures` for one block, or none to leave them NaN.
    fn each_block(
        &self,
        draws: &Draws,
        figures: usize,
        workers: Workers,
        work: impl Fn(usize, &Weights) -> Result<Vec<[f64; BLOCK]>> + Sync,
    ) -> Result<Vec<f64>> {
        let row = self.classes.len() * figures;
        let mut all = vec![f64::NAN; draws.resamples * row];
        workers.map(all.chunks_mut(BLOCK * row.max(1)).enumerate(), |(block, rows)| {
            let weights = Weights::new(draws, block * BLOCK);
            for class in 0..self.classes.len() {
                for (figure, values) in work(class, &weights)?.into_iter().enumerate() {
                    rows.chunks_mut(row)
                        .zip(values)
                        .for_each(|(row, value)| row[class * figures + figure] = value);
                }
            }
            Ok(())
        })?;
        Ok(all)
    }

    fn lineup(&self, class: &RankedClass, area: usize) -> Lineup<'_> {
        let truths = class.counted_truths(area).collect();
        let mut lineup = Lineup { truths, unmatched: Vec::new(), matches: Vec::new() };
        let lanes = self.lanes.of_areas(1 << area);
        for entry in class.entries.iter().filter(|_| !lineup.truths.is_empty()) {
            match entry.kind() {
                Kind::Unmatched { outside, .. } if outside >> area & 1 == 1 => {}
                Kind::Unmatched { .. } => lineup.unmatched.push(entry.image),
                Kind::Matched(number) => {
                    let (rank, outcomes) = self.matched(entry.image, number, self.lanes.words());
                    let hits = outcomes.iter().map(|outcome| (outcome.hit & lanes).count_ones()).sum();
                    if outcomes.iter().any(|outcome| !outcome.ignored & lanes != 0) {
                        let unmatched = lineup.unmatched.len() as u32;
                        lineup.matches.push(Matched { image: entry.image, rank, unmatched, hits, outcomes });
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
        weights: &Weights,
        positives: Tally,
        workers: Workers,
    ) -> Result<Vec<[f64; BLOCK]>> {
        // The unmatched above each matched, and lastly all of it.
        let (mut above, mut tally, mut passed) =
            (Vec::with_capacity(lineup.matches.len() + 1), [0; BLOCK], 0);
        for end in lineup.matches.iter().map(|own| own.unmatched as usize).chain([lineup.unmatched.len()]) {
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
                                .for_each(|(place, own)| *place = own);
                        }
                        hits[slot] += usize::from(copies);
                    }
                }
                weights.add(&mut counted, matched.image, (!outcome.ignored >> bit & 1) as u32);
            }
            Ok(std::array::from_fn(|slot| {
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
        let weights = Weights::new(&draws, 0);
        assert_eq!(weights.sum(&draws.places), [1000; BLOCK]);
        // About 1/e of the images are left out.
        let left_out = weights.0.iter().flatten().filter(|&&weight| weight == 0).count() / BLOCK;
        assert!((355..380).contains(&left_out), "{left_out}");
    }
}
