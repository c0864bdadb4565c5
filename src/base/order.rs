//! Sorting by falling score.

use crate::base::error::Result;
use crate::base::parallel::Workers;

/// Items worth a task, and a look at the interrupt.
pub const TASK: usize = 1 << 15;

/// An integer that rises as the score falls. Both zeros share a key, because they compare equal.
#[inline]
pub fn falling(score: f64) -> u64 {
    let bits = (score + 0.0).to_bits();
    if bits >> 63 == 0 { !bits & (u64::MAX >> 1) } else { bits }
}

/// [`sorted_by_falling_score`] for slices.
pub fn by_falling_score<T: Copy + Send>(
    parts: &[&[T]],
    score: impl Fn(&T) -> f64 + Sync,
    tie: impl Fn(&T) -> u32 + Sync,
    workers: Workers,
) -> Result<Vec<T>> {
    let parts = parts.iter().flat_map(|part| part.chunks(TASK)).map(|part| part.iter().copied());
    sorted_by_falling_score(parts, score, tie, workers)
}

/// The items of all `parts`, by falling score, then by `tie`, then in their given order. Float bits grow like a
/// logarithm, which suits scores that crowd near zero.
pub fn sorted_by_falling_score<T: Copy + Send>(
    parts: impl Iterator<Item = impl ExactSizeIterator<Item = T>> + Clone,
    score: impl Fn(&T) -> f64 + Sync,
    tie: impl Fn(&T) -> u32 + Sync,
    workers: Workers,
) -> Result<Vec<T>> {
    sorted_by_key(parts, |item| falling(score(item)), tie, workers)
}

/// The items of all `parts`, by `key`, then by `tie`, then in their given order.
///
/// One counting pass over the leading bits of the key leaves small buckets, which sort in cache and in parallel.
pub fn sorted_by_key<T: Copy + Send>(
    parts: impl Iterator<Item = impl ExactSizeIterator<Item = T>> + Clone,
    key: impl Fn(&T) -> u64 + Sync,
    tie: impl Fn(&T) -> u32 + Sync,
    workers: Workers,
) -> Result<Vec<T>> {
    let sort =
        |items: &mut [T]| items.sort_by_key(|item| u128::from(key(item)) << 32 | u128::from(tie(item)));
    let count: usize = parts.clone().map(|part| part.len()).sum();
    let check = || if count > TASK { workers.check() } else { Ok(()) };
    let mut sorted = Vec::with_capacity(count);
    let (mut low, mut high) = (u64::MAX, 0);
    for part in parts.clone() {
        check()?;
        let start = sorted.len();
        sorted.extend(part);
        sorted[start..].iter().map(&key).for_each(|key| (low, high) = (low.min(key), high.max(key)));
    }
    if count < 256 {
        sort(&mut sorted);
        return Ok(sorted);
    }

    let bucket_bits = count.ilog2().min(16);
    let shift = (u64::BITS - (high - low).leading_zeros()).saturating_sub(bucket_bits);
    let bucket = |item: &T| ((key(item) - low) >> shift) as usize;
    let mut ends = vec![0usize; (1 << bucket_bits) + 1];
    for chunk in sorted.chunks(TASK) {
        check()?;
        chunk.iter().for_each(|item| ends[bucket(item) + 1] += 1);
    }
    for index in 1..ends.len() {
        ends[index] += ends[index - 1];
    }
    for part in parts {
        check()?;
        for item in part {
            let place = &mut ends[bucket(&item)];
            sorted[*place] = item;
            *place += 1;
        }
    }

    let mut tasks = Vec::new();
    let (mut rest, mut ends, mut base) = (&mut sorted[..], &ends[..], 0);
    while !rest.is_empty() {
        let buckets = (ends.partition_point(|&end| end < base + TASK) + 1).min(ends.len());
        let (items, later) = rest.split_at_mut(ends[buckets - 1] - base);
        tasks.push((items, &ends[..buckets], base));
        (rest, base, ends) = (later, ends[buckets - 1], &ends[buckets..]);
    }
    workers.map(tasks, |(items, ends, base)| {
        let mut start = 0;
        for &end in ends {
            if end - base > start + 1 {
                sort(&mut items[start..end - base]);
            }
            start = end - base;
        }
        Ok(())
    })?;
    Ok(sorted)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_fall_with_the_score() {
        let scores = [f64::INFINITY, 2.0, 1e-300, 0.0, -1e-300, -2.0, f64::NEG_INFINITY];
        assert!(scores.windows(2).all(|pair| falling(pair[0]) < falling(pair[1])));
        assert_eq!(falling(0.0), falling(-0.0));
    }

    #[test]
    fn agrees_with_a_stable_sort() {
        for (count, levels) in [(0, 1), (100, 7), (5_000, 1), (200_000, 1_000), (200_000, 1 << 30)] {
            let item = |n: u64| ((n * 2_654_435_761 % levels) as f64 / 7.0 - 3.0, (n % 3) as u32, n);
            let mut items: Vec<_> = (0..count).map(item).collect();
            let parts: Vec<_> = items.chunks(999).collect();
            let sorted = by_falling_score(&parts, |x| x.0, |x| x.1, Workers::new(Some(3), None)).unwrap();
            items.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
            assert_eq!(sorted, items);
        }
    }
}
