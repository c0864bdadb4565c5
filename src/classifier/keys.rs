//! Orders scores by integer keys of their own width: into buckets that fit the cache, and within one.

use multiversion::multiversion;

use super::scores::Row;
use crate::base::error::Result;
use crate::base::memory::room;
use crate::base::parallel::Workers;

/// The samples that one task takes are few enough to stay in the second-level cache.
pub const CHUNK: usize = 1 << 16;
/// This many buckets are worked on at a time, so that little is held before it is used in order.
const WAVE: usize = 32;

pub trait ScoreKey: Copy + Ord + Default + Into<u64> + Send + Sync {}
impl ScoreKey for u32 {}
impl ScoreKey for u64 {}

pub trait Score: bytemuck::Pod + Default + PartialOrd + Send + Sync {
    type Key: ScoreKey;
    const INFINITY: Self;
    /// The key rises with the score. Both zeros share a key, because they compare equal.
    fn key(self) -> Self::Key;
    fn of_key(key: Self::Key) -> Self;
    fn finite(self) -> bool;
    fn wide(self) -> f64;
    fn row(scores: &[Self]) -> Row<'_>;
}

macro_rules! score {
    ($float:ty, $key:ty, $width:ident) => {
        impl Score for $float {
            type Key = $key;
            const INFINITY: Self = <$float>::INFINITY;

            #[inline]
            fn key(self) -> $key {
                const SIGN: $key = 1 << (<$key>::BITS - 1);
                let bits = (self + 0.0).to_bits();
                if bits & SIGN == 0 { bits | SIGN } else { !bits }
            }

            fn of_key(key: $key) -> Self {
                const SIGN: $key = 1 << (<$key>::BITS - 1);
                Self::from_bits(if key & SIGN == 0 { !key } else { key ^ SIGN })
            }

            #[inline]
            fn finite(self) -> bool {
                self.is_finite()
            }

            #[inline]
            fn wide(self) -> f64 {
                self.into()
            }

            fn row(scores: &[Self]) -> Row<'_> {
                Row::$width(scores)
            }
        }
    };
}
score!(f32, u32, Narrow);
score!(f64, u64, Wide);

/// Equal slices of a range of keys. Keys outside it go to the first or the last.
#[derive(Clone, Copy)]
pub struct Buckets {
    low: u64,
    shift: u32,
    pub count: usize,
}

impl Buckets {
    /// There are at least two if `low < high`, and at most `1 << bits`.
    pub fn new(low: u64, high: u64, bits: u32) -> Self {
        let shift = (u64::BITS - (high - low).leading_zeros()).saturating_sub(bits.max(1));
        Self { low, shift, count: ((high - low) >> shift) as usize + 1 }
    }

    #[inline]
    pub fn of(self, key: impl ScoreKey) -> usize {
        (key.into().saturating_sub(self.low) >> self.shift).min(self.count as u64 - 1) as usize
    }
}

/// Runs of narrow slices that hold about equally many scores, however the scores are spread.
pub struct Quantiles {
    slices: Buckets,
    of_slice: Vec<u16>,
    pub count: usize,
}

impl Quantiles {
    pub fn new<S: Score>(scores: &[S]) -> Self {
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

    /// The bucket of each item.
    pub fn of<T: Copy, K: ScoreKey>(&self, items: &[T], key: impl Fn(T) -> K) -> Vec<u16> {
        let mut buckets = slices_of(self.slices, items, key);
        buckets.iter_mut().for_each(|slice| *slice = self.of_slice[usize::from(*slice)]);
        buckets
    }

    /// The same, with two piles for each bucket: its negatives, and then its hits.
    pub fn piles<T: Copy, K: ScoreKey>(&self, items: &[T], hits: &[u8], key: impl Fn(T) -> K) -> Vec<u16> {
        let mut piles = self.of(items, key);
        piles.iter_mut().zip(hits).for_each(|(pile, &hit)| *pile = 2 * *pile + u16::from(hit != 0));
        piles
    }
}

#[multiversion(targets("x86_64+avx512f+avx512vl+avx512bw", "x86_64+avx2"))]
fn slices_of<T: Copy, K: ScoreKey, F: Fn(T) -> K>(slices: Buckets, items: &[T], key: F) -> Vec<u16> {
    let mut found = vec![0; items.len()];
    for (slice, &item) in found.iter_mut().zip(items) {
        *slice = slices.of(key(item)) as u16;
    }
    found
}

/// Keys, or what has them, grouped into numbered piles. Each pile keeps the given order.
pub struct Piles<K> {
    keys: Vec<K>,
    /// Pile `p` is `bounds[p]..bounds[p + 1]`.
    bounds: Vec<usize>,
}

impl<K: Copy + Default> Piles<K> {
    pub fn new(keys: &[K], piles: &[u16], count: usize) -> Self {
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

    pub fn by_bucket(keys: &[K], buckets: Buckets) -> Self
    where
        K: ScoreKey,
    {
        let piles: Vec<u16> = keys.iter().map(|&key| buckets.of(key) as u16).collect();
        Self::new(keys, &piles, buckets.count)
    }

    pub fn pile(&self, pile: usize) -> &[K] {
        &self.keys[self.bounds[pile]..self.bounds[pile + 1]]
    }
}

/// Piles that were made a chunk at a time.
pub struct ChunkPiles<T>(Vec<Piles<T>>);

impl<T: Copy + Default + Send> ChunkPiles<T> {
    /// `deal` makes the piles of the samples from its argument on, up to [`CHUNK`] of them.
    pub fn new(
        size: usize,
        workers: Workers,
        deal: impl Fn(usize) -> Result<Piles<T>> + Sync,
    ) -> Result<Self> {
        room::<T>([size])?;
        workers.map((0..size).step_by(CHUNK), deal).map(Self)
    }

    pub fn parts(&self, pile: usize) -> impl Iterator<Item = &[T]> {
        self.0.iter().map(move |chunk| chunk.pile(pile))
    }

    pub fn size(&self, pile: usize) -> usize {
        self.parts(pile).map(<[T]>::len).sum()
    }

    pub fn gathered(&self, pile: usize) -> Result<Vec<T>> {
        let mut items = Vec::with_capacity(room::<T>([self.size(pile)])?);
        self.parts(pile).for_each(|part| items.extend_from_slice(part));
        Ok(items)
    }
}

/// Has the threads `work` on each of `count` buckets, and hands the results to `visit` from the last down.
pub fn each_bucket<R: Send>(
    count: usize,
    workers: Workers,
    work: impl Fn(usize) -> Result<R> + Sync,
    mut visit: impl FnMut(R),
) -> Result<()> {
    for wave in Vec::from_iter(0..count).rchunks(WAVE.max(4 * workers.threads())) {
        workers.map(wave.iter().rev().copied(), &work)?.into_iter().for_each(&mut visit);
    }
    Ok(())
}

/// Sorts by falling score. Equal scores keep their order.
///
/// Two counting passes order the items by the leading bits in which their keys differ. That leaves few out
/// of order, and each run that has any is sorted again.
pub fn sort_falling<T: Copy + Default, S: Score>(
    items: &mut [T],
    score: impl Fn(T) -> S + Copy,
) -> Result<()> {
    let key = |item: T| score(item).key();
    if items.len() <= 32 {
        items.sort_by_key(|&item| std::cmp::Reverse(key(item)));
        return Ok(());
    }
    let widen = |(low, high): (S::Key, S::Key), &item: &T| (low.min(key(item)), high.max(key(item)));
    let (low, high) = items.iter().fold((key(items[0]), key(items[0])), widen);
    let (low, high): (u64, u64) = (low.into(), high.into());
    if low == high {
        return Ok(());
    }
    let differing = u64::BITS - (high - low).leading_zeros();
    let half = differing.min(items.len().ilog2() + 6).min(22).div_ceil(2);
    let (shift, mask) = (differing.saturating_sub(2 * half), (1 << half) - 1);
    let prefix = move |item: T| ((high - key(item).into()) >> shift) as usize;

    let mut starts = vec![0; 2 << half];
    let (minor, major) = starts.split_at_mut(1 << half);
    for &item in &*items {
        minor[prefix(item) & mask] += 1;
        major[prefix(item) >> half] += 1;
    }
    for counts in [&mut *minor, &mut *major] {
        counts.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    }
    let deal = |from: &[T], to: &mut [T], starts: &mut [usize], skipped: u32| {
        for &item in from {
            let place = &mut starts[(prefix(item) >> skipped) & mask];
            to[*place] = item;
            *place += 1;
        }
    };
    let mut spare = vec![T::default(); room::<T>([items.len()])?];
    deal(items, &mut spare, minor, 0);
    deal(&spare, items, major, half);
    drop(spare);

    let mut done = if shift == 0 { items.len() } else { 0 };
    while let Some(rise) = items[done..].windows(2).position(|pair| score(pair[0]) < score(pair[1])) {
        let (at, shared) = (done + rise, prefix(items[done + rise]));
        let start = at - items[..at].iter().rev().take_while(|&&item| prefix(item) == shared).count();
        done = at + items[at..].iter().take_while(|&&item| prefix(item) == shared).count();
        sort_falling(&mut items[start..done], score)?;
    }
    Ok(())
}

/// Scores with many spreads, and hits with many balances, for tests.
#[cfg(test)]
pub fn examples() -> impl Iterator<Item = (Vec<u8>, Vec<f64>)> {
    let unit = |n: u64| (n * n).wrapping_mul(0x9e37_79b9_7f4a_7c15) as f64 / u64::MAX as f64;
    let shapes: [fn(f64) -> f64; 6] = [
        |x| x,
        |x| (x - 0.5) * 20.0,
        |x| (x * 7.0 - 3.0).round(),
        |x| if x < 1e-4 { -1e30 } else { 0.5 + x * 1e-4 },
        |x| (x * 160.0 - 80.0).exp(),
        |x| 1.0 - (x * -40.0).exp(),
    ];
    [(40, 0.5), (3_000, 0.99), (140_000, 0.01), (140_000, 0.5)].into_iter().flat_map(move |(count, share)| {
        shapes.map(|shape| (0..count).map(|n| (u8::from(unit(n + count) < share), shape(unit(n)))).unzip())
    })
}
