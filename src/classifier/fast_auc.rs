//! Exact AUC without a curve, by counting the pairs in which the positive outscores the negative.
//!
//! Scores become integer keys of their own width, and are distributed into buckets by their leading bits.
//! Pairs that span two buckets follow from the buckets' sizes. Pairs within one are counted by
//! splitting it again, until it is narrow enough for a table or small enough to compare outright. Nothing is
//! ever fully sorted, and counts are integers, so the result does not depend on the threads.

use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::refuse;

/// The samples that one task takes are few enough to stay in the second-level cache.
const CHUNK: usize = 1 << 16;
const BUCKET_BITS: u32 = 10;
const MAX_TABLE: u64 = 1 << 18;

pub trait ScoreKey: Copy + Ord + Default + Into<u64> + Send + Sync {}
impl ScoreKey for u32 {}
impl ScoreKey for u64 {}

pub trait Score: Copy + Sync {
    type Key: ScoreKey;
    /// The key rises with the score. Both zeros share a key, because they compare equal.
    fn key(self) -> Self::Key;
    fn finite(self) -> bool;
}

macro_rules! score {
    ($float:ty, $key:ty) => {
        impl Score for $float {
            type Key = $key;

            #[inline]
            fn key(self) -> $key {
                const SIGN: $key = 1 << (<$key>::BITS - 1);
                let bits = (self + 0.0).to_bits();
                if bits & SIGN == 0 { bits | SIGN } else { !bits }
            }

            #[inline]
            fn finite(self) -> bool {
                self.is_finite()
            }
        }
    };
}
score!(f32, u32);
score!(f64, u64);

/// Equal slices of a range of keys. Keys outside it go to the first or the last.
#[derive(Clone, Copy)]
struct Buckets {
    low: u64,
    shift: u32,
    count: usize,
}

impl Buckets {
    /// There are at least two if `low < high`, and at most `1 << bits`.
    fn new(low: u64, high: u64, bits: u32) -> Self {
        let shift = (u64::BITS - (high - low).leading_zeros()).saturating_sub(bits.max(1));
        Self { low, shift, count: ((high - low) >> shift) as usize + 1 }
    }

    #[inline]
    fn of(self, key: impl ScoreKey) -> usize {
        (key.into().saturating_sub(self.low) >> self.shift).min(self.count as u64 - 1) as usize
    }
}

/// Runs of narrow slices that hold about equally many scores, however the scores are spread.
struct Quantiles {
    slices: Buckets,
    of_slice: Vec<u16>,
    count: usize,
}

impl Quantiles {
    fn new<S: Score>(scores: &[S]) -> Self {
        let stride = (scores.len() / 4096).max(16) | 1;
        let mut sample: Vec<u64> = scores.iter().step_by(stride).map(|score| score.key().into()).collect();
        sample.sort_unstable();
        // The tails are left out, so that an outlier cannot crowd all other scores into one slice.
        let tail = sample.len() / 256;
        let bits = (scores.len() / 16).max(1).ilog2().min(16);
        let slices = Buckets::new(sample[tail], sample[sample.len() - 1 - tail], bits);
        let mut cuts: Vec<usize> = sample.iter().step_by(8).map(|&key| slices.of(key)).collect();
        cuts.dedup();
        let mut of_slice = Vec::with_capacity(slices.count);
        for (bucket, &end) in cuts.iter().chain([&slices.count]).enumerate() {
            of_slice.resize(end, bucket as u16);
        }
        Self { slices, of_slice, count: cuts.len() + 1 }
    }

    #[inline]
    fn of(&self, key: impl ScoreKey) -> u16 {
        self.of_slice[self.slices.of(key)]
    }
}

/// Keys grouped into numbered piles.
struct Piles<K> {
    keys: Vec<K>,
    /// Pile `p` is `bounds[p]..bounds[p + 1]`.
    bounds: Vec<usize>,
}

impl<K: ScoreKey> Piles<K> {
    fn new(keys: &[K], piles: &[u16], count: usize) -> Self {
        let mut bounds = vec![0; count + 2];
        for &pile in piles {
            bounds[usize::from(pile) + 2] += 1;
        }
        for pile in 2..bounds.len() {
            bounds[pile] += bounds[pile - 1];
        }
        let mut grouped = vec![K::default(); keys.len()];
        for (&key, &pile) in keys.iter().zip(piles) {
            let place = &mut bounds[usize::from(pile) + 1];
            grouped[*place] = key;
            *place += 1;
        }
        Self { keys: grouped, bounds }
    }

    fn by_bucket(keys: &[K], buckets: Buckets) -> Self {
        let piles: Vec<u16> = keys.iter().map(|&key| buckets.of(key) as u16).collect();
        Self::new(keys, &piles, buckets.count)
    }

    fn pile(&self, pile: usize) -> &[K] {
        &self.keys[self.bounds[pile]..self.bounds[pile + 1]]
    }
}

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
    let chunks = workers.map(scores.chunks(CHUNK).zip(hits.chunks(CHUNK)), |(scores, hits)| {
        if !scores.iter().fold(true, |finite, score| finite & score.finite()) {
            refuse!(Argument, "a score is NaN or infinite; remove or repair it");
        }
        let keys: Vec<S::Key> = scores.iter().map(|score| score.key()).collect();
        let pile = |(&key, &hit)| 2 * buckets.of(key) + u16::from(hit != 0);
        let piles: Vec<u16> = keys.iter().zip(hits).map(pile).collect();
        Ok(Piles::new(&keys, &piles, 2 * buckets.count))
    })?;
    let gather = |pile| chunks.iter().map(|chunk| chunk.pile(pile)).collect::<Vec<_>>().concat();
    let within = |bucket| Pairs::count(&gather(2 * bucket + 1), &gather(2 * bucket), workers);
    let all = workers.map(0..buckets.count, within)?.into_iter().fold(Pairs::default(), Pairs::then);
    Ok(all.points as f64 / (2 * all.positives * all.negatives) as f64)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::classifier::areas;
    use crate::classifier::sweeps::unweighted;

    #[test]
    fn agrees_with_the_sweep_whatever_the_scores_and_balance() {
        let unit = |n: u64| (n * n).wrapping_mul(0x9e37_79b9_7f4a_7c15) as f64 / u64::MAX as f64;
        let shapes: [fn(f64) -> f64; 5] = [
            |x| x,
            |x| (x - 0.5) * 20.0,
            |x| (x * 7.0).round(),
            |x| if x < 1e-4 { -1e30 } else { 0.5 + x * 1e-4 },
            |x| (x * 160.0 - 80.0).exp(),
        ];
        let workers = Workers::new(Some(3), None);
        for (count, share) in [(40, 0.5), (3_000, 0.99), (150_000, 0.01), (150_000, 0.5)] {
            for shape in shapes {
                let hits: Vec<u8> = (0..count).map(|n| u8::from(unit(n + count) < share)).collect();
                let narrow: Vec<f32> = (0..count).map(|n| shape(unit(n)) as f32).collect();
                let scores: Vec<f64> = narrow.iter().map(|&score| score.into()).collect();
                let expected = Ok(areas::auc(&unweighted(&hits, &scores), 1.0));
                assert_eq!(auc(&hits, &narrow, workers), expected);
                assert_eq!(auc(&hits, &scores, workers), expected);
            }
        }
    }
}
