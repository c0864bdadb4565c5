//! AUC and AP of samples without weights, with no curve.
//!
//! Both need only the counts at each hit. So the hits alone are sorted, and the other scores are counted in
//! the gaps between them. The terms of AP are added by falling score, as a sweep adds them, and the pairs of
//! AUC are whole numbers. So the figures have the bits of the sweep's.

use std::ops::Range;

use super::areas::Area;
use super::keys::{CHUNK, ChunkPiles, Piles, Quantiles, Score, each_bucket, sort_falling};
use super::ladder::Ladder;
use super::pool::Pool;
use super::samples::Samples;
use super::scores::{Row, in_width};
use crate::base::error::Result;
use crate::base::memory::room;
use crate::base::parallel::Workers;

/// The gaps between this many hits stay in the cache. With more, the scores first go into buckets.
const FEW_HITS: usize = 1 << 14;
/// Classes that are pooled are not copied into buckets until they have this many.
const FEW_POOLED_HITS: usize = 1 << 20;

/// Numbers of positives and of negatives.
#[derive(Clone, Copy, Default)]
struct Counts {
    tp: u64,
    fp: u64,
}

impl Counts {
    /// None where there are so many pairs that a sweep's sum of them would round.
    fn of(positives: usize, size: usize) -> Option<Self> {
        let (tp, fp) = (positives as u64, (size - positives) as u64);
        (u128::from(tp) * u128::from(fp) <= 1 << 52).then_some(Self { tp, fp })
    }

    fn area(self, gains: f64, doubled: u64) -> Area {
        let (positives, negatives) = (self.tp as f64, self.fp as f64);
        let auc = doubled as f64 / (2.0 * positives * negatives);
        Area { auc, average_precision: gains / positives, positives, negatives }
    }
}

/// The distinct scores of some hits, and how many hits have each, from the lowest up.
struct Hits<S> {
    ladder: Ladder<S>,
    ties: Vec<u64>,
}

impl<S: Score> Hits<S> {
    fn new(mut scores: Vec<S>) -> Result<Self> {
        sort_falling(&mut scores, |score| score)?;
        let (mut rungs, mut ties) = (Vec::with_capacity(scores.len() + 4), Vec::with_capacity(scores.len()));
        for tied in scores.chunk_by(|a, b| a == b).rev() {
            rungs.push(tied[0]);
            ties.push(tied.len() as u64);
        }
        Ok(Self { ladder: Ladder::new(rungs), ties })
    }

    /// Hands `gain` each term of AP, and returns twice the pairs that these hits win. `cells` count the
    /// negatives, and `above` is what outranks all of these.
    fn terms(&self, cells: &[u64], above: Counts, negatives: u64, mut gain: impl FnMut(f64)) -> u64 {
        let (Counts { mut tp, mut fp }, mut doubled) = (above, 0);
        // A signed count converts in one instruction.
        let float = |count: u64| count as i64 as f64;
        for (&hits, &[tied, higher]) in self.ties.iter().zip(cells[1..].as_chunks().0).rev() {
            (tp, fp) = (tp + hits, fp + tied + higher);
            gain(float(hits) * (float(tp) / float(tp + fp)));
            doubled += hits * (2 * (negatives - fp) + tied);
        }
        doubled
    }

    /// From cells that count all the samples, these hits among them, and that the threads filled apart.
    fn area(&self, shares: Pool<Vec<u64>>, total: Counts) -> Area {
        let mut shares = shares.into_values();
        let mut cells = shares.pop().unwrap_or_else(|| vec![0]);
        for share in shares {
            cells.iter_mut().zip(share).for_each(|(count, more)| *count += more);
        }
        cells.iter_mut().skip(1).step_by(2).zip(&self.ties).for_each(|(tied, hits)| *tied -= hits);
        let mut gains = 0.0;
        let doubled = self.terms(&cells, Counts::default(), total.fp, |gain| gains += gain);
        total.area(gains, doubled)
    }

    fn count(&self, scores: &[S], shares: &Pool<Vec<u64>>) {
        shares.with(|cells| {
            cells.resize(self.ladder.cells(), 0);
            self.ladder.count_from_lowest(scores, cells);
        });
    }
}

pub fn count_hits(hits: &[u8]) -> usize {
    let count = |hits: &[u8]| hits.iter().map(|&hit| u8::from(hit != 0)).sum::<u8>();
    hits.chunks(128).map(|hits| usize::from(count(hits))).sum()
}

fn scores_of_hits<S: Score>(scores: &[S], hits: &[u8]) -> Vec<S> {
    let (mut found, mut kept) = (Vec::new(), [S::default(); 64]);
    for (scores, hits) in scores.chunks(64).zip(hits.chunks(64)) {
        if hits.iter().fold(0, |any, hit| any | hit) != 0 {
            let mut count = 0;
            for (&score, &hit) in scores.iter().zip(hits) {
                kept[count % 64] = score;
                count += usize::from(hit != 0);
            }
            found.extend_from_slice(&kept[..count]);
        }
    }
    found
}

/// None if only a sweep gives the figures.
pub fn area<S: Score>(scores: &[S], hits: &[u8], workers: Workers) -> Result<Option<Area>> {
    let Some(total) = Counts::of(count_hits(hits), hits.len()) else { return Ok(None) };
    let workers = workers.sized(scores.len(), CHUNK);
    if total.tp as usize > FEW_HITS && scores.len() > CHUNK {
        return area_by_buckets(scores, hits, total, workers).map(Some);
    }
    let (hits, shares) = (Hits::new(scores_of_hits(scores, hits))?, Pool::default());
    workers.map(scores.chunks(CHUNK), |scores| {
        hits.count(scores, &shares);
        Ok(())
    })?;
    Ok(Some(hits.area(shares, total)))
}

fn area_by_buckets<S: Score>(scores: &[S], hits: &[u8], total: Counts, workers: Workers) -> Result<Area> {
    let buckets = Quantiles::new(scores);
    let piles = ChunkPiles::new(scores.len(), workers, |start| {
        let scores = &scores[start..scores.len().min(start + CHUNK)];
        Ok(Piles::new(scores, &buckets.piles(scores, &hits[start..], S::key), 2 * buckets.count))
    })?;
    let mut above = vec![Counts::default(); buckets.count];
    for bucket in (1..buckets.count).rev() {
        let [fp, tp] = [0, 1].map(|side| piles.size(2 * bucket + side) as u64);
        above[bucket - 1] = Counts { tp: above[bucket].tp + tp, fp: above[bucket].fp + fp };
    }
    let within = |bucket: usize| {
        let hits = Hits::new(piles.gathered(2 * bucket + 1)?)?;
        let (mut cells, mut gains) = (vec![0; hits.ladder.cells()], Vec::with_capacity(hits.ties.len()));
        piles.parts(2 * bucket).for_each(|negatives| hits.ladder.count(negatives, &mut cells));
        let doubled = hits.terms(&cells, above[bucket], total.fp, |gain| gains.push(gain));
        Ok((gains, doubled))
    };
    let (mut gains, mut doubled) = (0.0, 0);
    each_bucket(buckets.count, workers, within, |(terms, pairs)| {
        gains = terms.iter().fold(gains, |sum, term| sum + term);
        doubled += pairs;
    })?;
    Ok(total.area(gains, doubled))
}

/// The figures of several rows as one class, where row `i` is class `i`'s. None if they have many hits.
pub fn pooled_area(samples: Samples, rows: Range<usize>, workers: Workers) -> Result<Option<Area>> {
    let positives = rows.clone().map(|row| count_hits(&samples.truth.hits(row))).sum();
    let total = Counts::of(positives, rows.len() * samples.truth.size());
    let Some(total) = total.filter(|_| positives <= FEW_POOLED_HITS) else { return Ok(None) };
    // The hits are joined, sorted and laid on a ladder, and each thread counts in its own cells.
    room::<f64>([positives, 12 + 2 * workers.threads()])?;
    let of_row = |row: usize, scores: Row, _: Workers| {
        let hits = samples.truth.hits(row);
        Ok(in_width!(Row, scores, |scores| Score::row(&scores_of_hits(scores, &hits)).widened().into_owned()))
    };
    let hits = Hits::new(samples.scores.map_rows(rows.clone(), workers, of_row)?.concat())?;
    let shares = Pool::default();
    samples.scores.map_rows(rows, workers, |_, scores, _| {
        in_width!(Row, scores, |scores| {
            scores.chunks(CHUNK).for_each(|scores| hits.count(&Score::row(scores).widened(), &shares))
        });
        Ok(())
    })?;
    Ok(Some(hits.area(shares, total)))
}
