//! Exact AUC without a curve, by counting the pairs in which the positive outscores the negative.
//!
//! Scores become integer keys of their own width, and are distributed into buckets by their leading bits.
//! Pairs that span two buckets follow from the buckets' sizes. Pairs within one are counted by
//! splitting it again, until it is narrow enough for a table or small enough to compare outright. Nothing is
//! ever fully sorted, and counts are integers, so the result does not depend on the threads.

use super::keys::{Buckets, CHUNK, ChunkPiles, Piles, Quantiles, Score, ScoreKey};
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::refuse;

const BUCKET_BITS: u32 = 10;
const MAX_TABLE: u64 = 1 << 18;

/// Pairs among some samples: two points for each that the positive wins, and one for each tie.
#[derive(Default)]
struct Pairs {
    positives: u128,
    negatives: u128,
    points: u128,
}

impl Pairs {
    fn count<K: ScoreKey>(positives: &[K], negatives: &[K], workers: Workers) -> Result<Self> {
        let points = points(positives, negatives, workers)?;
        Ok(Self { positives: positives.len() as u128, negatives: negatives.len() as u128, points })
    }

    /// Adds samples that all score higher than these.
    fn then(self, higher: Self) -> Self {
        Self {
            positives: self.positives + higher.positives,
            negatives: self.negatives + higher.negatives,
            points: self.points + higher.points + 2 * higher.positives * self.negatives,
        }
    }
}

fn points<K: ScoreKey>(positives: &[K], negatives: &[K], workers: Workers) -> Result<u128> {
    let (pairs, keys) =
        (positives.len() as u128 * negatives.len() as u128, positives.len() + negatives.len());
    if pairs <= 16 * keys as u128 {
        let (few, many) =
            if positives.len() <= negatives.len() { (positives, negatives) } else { (negatives, positives) };
        let against =
            |one: &K| many.iter().map(|key| u64::from(one > key) + u64::from(one >= key)).sum::<u64>();
        let won: u128 = few.iter().map(|one| u128::from(against(one))).sum();
        return Ok(if positives.len() <= negatives.len() { won } else { 2 * pairs - won });
    }
    if keys > CHUNK {
        workers.check()?;
    }

    let widen = |(low, high): (K, K), &key: &K| (low.min(key), high.max(key));
    let (low, high) = positives.iter().chain(negatives).fold((positives[0], positives[0]), widen);
    let (low, high): (u64, u64) = (low.into(), high.into());
    if low == high {
        return Ok(pairs);
    }
    if high - low < MAX_TABLE.min(12 * keys as u64) && u32::try_from(negatives.len()).is_ok() {
        return Ok(points_by_table(positives, negatives, low, high));
    }

    let buckets = Buckets::new(low, high, (keys / 16).max(1).ilog2().min(BUCKET_BITS));
    let (positives, negatives) = (Piles::by_bucket(positives, buckets), Piles::by_bucket(negatives, buckets));
    let mut all = Pairs::default();
    for bucket in 0..buckets.count {
        all = all.then(Pairs::count(positives.pile(bucket), negatives.pile(bucket), workers)?);
    }
    Ok(all.points)
}

fn points_by_table<K: ScoreKey>(positives: &[K], negatives: &[K], low: u64, high: u64) -> u128 {
    let place = |key: K| (key.into() - low) as usize;
    let mut below = vec![0u32; (high - low) as usize + 2];
    for &key in negatives {
        below[place(key) + 1] += 1;
    }
    let mut sum = 0;
    for count in &mut below {
        sum += *count;
        *count = sum;
    }
    positives.iter().map(|&key| u128::from(below[place(key)]) + u128::from(below[place(key) + 1])).sum()
}

/// `hits` is not zero for a positive. NaN without both positives and negatives.
pub fn auc<S: Score>(hits: &[u8], scores: &[S], workers: Workers) -> Result<f64> {
    if scores.is_empty() {
        return Ok(f64::NAN);
    }
    let workers = workers.sized(scores.len(), CHUNK);
    let buckets = Quantiles::new(scores);
    let chunks = ChunkPiles::new(scores.len(), workers, |start| {
        let scores = &scores[start..scores.len().min(start + CHUNK)];
        if !scores.iter().fold(true, |finite, score| finite & score.finite()) {
            refuse!(Argument, "a score is NaN or infinite; remove or repair it");
        }
        let keys: Vec<S::Key> = scores.iter().map(|score| score.key()).collect();
        Ok(Piles::new(&keys, &buckets.piles(&keys, &hits[start..], |key| key), 2 * buckets.count))
    })?;
    let within =
        |bucket| Pairs::count(&chunks.gathered(2 * bucket + 1)?, &chunks.gathered(2 * bucket)?, workers);
    let all = workers.map(0..buckets.count, within)?.into_iter().fold(Pairs::default(), Pairs::then);
    Ok(all.points as f64 / (2 * all.positives * all.negatives) as f64)
}
