//! Places a class's unmatched predictions among its matched ones, without sorting them.
//!
//! AP depends only on how many unmatched predictions rank above each matched one. So only the matched scores
//! are sorted, and every prediction then looks its own score up among them. The predictions come by ascending
//! image, which is the order of equal scores, so a cursor for each score settles the ties.

use std::hint::select_unpredictable;

use super::Ties;
use super::scores::{COUNTED, MatchedPredictions};
use crate::base::error::Result;
use crate::base::order::{by_falling_score, falling, sorted_by_key};
use crate::base::parallel::Workers;
use crate::ledger::{Entry, EntryKind, MATCHED};
use crate::matching::{Lanes, Outcome};
use crate::protocol::{MAX_AREA_RANGES, Protocol};

/// Some of a class's entries, and the place of each of their images in the order of all.
pub type Slice<'a> = (&'a [Entry], &'a [u32]);

/// Matched entries are picked out of this many at a time. A branch for each would often be guessed wrong.
const BLOCK: usize = 256;

pub struct Placed {
    pub matched: MatchedPredictions,
    /// The lowest and the highest score of all.
    pub score_range: Option<[f64; 2]>,
    levels: Vec<Level>,
}

/// A score that some matched prediction has. The last level lies below all scores. Of each pair, the first is
/// for the scores between the level above and this one, and the second for this score itself.
#[derive(Clone, Copy)]
struct Level {
    key: u64,
    /// How many matched predictions rank above the next prediction to come.
    above: [u32; 2],
    /// How many unmatched predictions count over all areas.
    unmatched: [u32; 2],
}

/// Finds a score's level by the leading bits of its key.
struct Directory {
    lowest: u64,
    shift: u32,
    /// The first level of each bucket, and then the last level.
    starts: Vec<u32>,
}

impl Directory {
    /// `levels` are those of real scores.
    fn new(levels: &[Level]) -> Self {
        let [lowest, highest] =
            [levels.first(), levels.last()].map(|level| level.map_or(0, |level| level.key));
        let bits = (4 * levels.len()).max(2).ilog2();
        let shift = (u64::BITS - (highest - lowest).leading_zeros()).saturating_sub(bits);
        let mut starts = vec![0; ((highest - lowest) >> shift) as usize + 2];
        levels.iter().for_each(|level| starts[((level.key - lowest) >> shift) as usize + 1] += 1);
        for bucket in 1..starts.len() {
            starts[bucket] += starts[bucket - 1];
        }
        Self { lowest, shift, starts }
    }

    /// The first level whose score is no higher than that of `key`.
    #[inline(always)]
    fn find(&self, levels: &[Level], key: u64) -> usize {
        let bucket =
            (key.saturating_sub(self.lowest) >> self.shift).min(self.starts.len() as u64 - 2) as usize;
        let (start, end) = (self.starts[bucket] as usize, self.starts[bucket + 1] as usize);
        if end - start > 2 {
            return start + levels[start..end].partition_point(|level| level.key < key);
        }
        let next = start + usize::from(levels[start].key < key);
        next + usize::from(levels[next].key < key)
    }
}

#[inline(always)]
fn is_matched(entry: &Entry) -> bool {
    entry.tag & MATCHED != 0
}

#[inline(always)]
fn image(entry: &Entry, places: &[u32]) -> u32 {
    places[entry.image as usize]
}

/// What one look at all of the entries shows.
struct Survey {
    matched_scores: Vec<f64>,
    score_range: [f64; 2],
    /// Whether they come by ascending image.
    in_order: bool,
}

impl Survey {
    fn of(slices: &[Slice], workers: Workers) -> Result<Self> {
        let (mut matched_scores, mut lowest, mut highest) = (Vec::new(), f64::INFINITY, f64::NEG_INFINITY);
        let (mut last, mut in_order, mut picked) = (0, true, [0.0; BLOCK]);
        for (step, (block, places)) in
            blocks(slices).map(|(slice, block)| (block, slices[slice].1)).enumerate()
        {
            workers.check_at(step)?;
            let mut count = 0;
            for entry in block {
                picked[count % BLOCK] = entry.score;
                count += usize::from(is_matched(entry));
                lowest = if entry.score < lowest { entry.score } else { lowest };
                highest = if entry.score > highest { entry.score } else { highest };
                let image = image(entry, places);
                (in_order, last) = (in_order & (last <= image), image);
            }
            matched_scores.extend_from_slice(&picked[..count]);
        }
        Ok(Self { matched_scores, score_range: [lowest, highest], in_order })
    }
}

/// Each block, with the position of its slice.
fn blocks<'a>(slices: &'a [Slice]) -> impl Iterator<Item = (usize, &'a [Entry])> {
    let cut =
        |(slice, (entries, _)): (usize, &'a Slice)| entries.chunks(BLOCK).map(move |block| (slice, block));
    slices.iter().enumerate().flat_map(cut)
}

/// The slices may come in any order, but the entries of one image keep theirs. Given the position of a slice
/// and the number of [`EntryKind::Matched`], `matched` finds the rank and the outcomes.
pub fn place<'a>(
    protocol: &Protocol,
    lanes: &Lanes,
    slices: &[Slice],
    matched: impl Fn(usize, usize) -> (u32, &'a [Outcome]),
    workers: Workers,
) -> Result<Placed> {
    let Survey { matched_scores, score_range, in_order } = Survey::of(slices, workers)?;
    let scores = by_falling_score(&[&matched_scores], |&score| score, |_| 0, workers)?;
    drop(matched_scores);
    let mut counter = Counter::new(protocol, lanes, scores);
    if in_order {
        for (step, (slice, block)) in blocks(slices).enumerate() {
            workers.check_at(step)?;
            counter.add(block, |_, number| matched(slice, number));
        }
    } else {
        let parts = slices.iter().enumerate().map(|(slice, (block, _))| {
            block.iter().map(move |entry| (*entry, image(entry, slices[slice].1), slice as u32))
        });
        let mut entries = Vec::with_capacity(BLOCK);
        for (step, block) in
            sorted_by_key(parts, |item| item.1.into(), |_| 0, workers)?.chunks(BLOCK).enumerate()
        {
            workers.check_at(step)?;
            entries.clear();
            entries.extend(block.iter().map(|item| item.0));
            counter.add(&entries, |at, number| matched(block[at].2 as usize, number));
        }
    }
    Ok(counter.finish(Some(score_range).filter(|[lowest, highest]| lowest <= highest)))
}

/// Takes a class's predictions by ascending image.
struct Counter {
    matched: MatchedPredictions,
    levels: Vec<Level>,
    directory: Directory,
    /// The unmatched predictions that count in each area range, just above each matched one and below all. A
    /// row has room for four ranges or for eight, so that it is added to as one vector.
    gaps: Vec<u32>,
    /// The block's matched entries: where each is in it, and where it ranks among the matched.
    picked: [(u32, u32); BLOCK],
}

impl Counter {
    /// `scores` are those of the matched predictions, falling.
    fn new(protocol: &Protocol, lanes: &Lanes, scores: Vec<f64>) -> Self {
        let (count, areas) = (scores.len(), protocol.area_ranges.len());
        let level = |key, above: usize| Level { key, above: [above as u32; 2], unmatched: [0; 2] };
        let (mut levels, mut above) = (Vec::with_capacity(count + 1), 0);
        for tied in scores.chunk_by(|a, b| a == b) {
            levels.push(level(falling(tied[0]), above));
            above += tied.len();
        }
        let directory = Directory::new(&levels);
        levels.push(level(u64::MAX, count));
        let outcomes = (0..lanes.words()).map(|_| vec![Outcome::default(); count]).collect();
        let matched = MatchedPredictions {
            outcomes,
            ranks: vec![0; count],
            scores,
            unmatched: vec![Vec::new(); areas],
        };
        let gaps = vec![0; (count + 1) * areas.next_multiple_of(4)];
        Self { matched, levels, directory, gaps, picked: [(0, 0); BLOCK] }
    }

    /// `matched` takes a position in the block, and the number of [`EntryKind::Matched`].
    #[inline]
    fn add<'a>(&mut self, block: &[Entry], matched: impl Fn(usize, usize) -> (u32, &'a [Outcome])) {
        let count = match self.matched.unmatched.len() {
            ..=4 => self.count::<4>(block),
            _ => self.count::<MAX_AREA_RANGES>(block),
        };
        for &(at, place) in &self.picked[..count] {
            let (at, place) = (at as usize, place as usize);
            if let EntryKind::Matched(number) = block[at].kind() {
                let (rank, by_word) = matched(at, number);
                self.matched.ranks[place] = rank;
                self.matched
                    .outcomes
                    .iter_mut()
                    .zip(by_word)
                    .for_each(|(all, &outcome)| all[place] = outcome);
            }
        }
    }

    /// Counts the unmatched entries into their gaps, and returns how many others it picked.
    #[inline(never)]
    fn count<const AREAS: usize>(&mut self, block: &[Entry]) -> usize {
        let (gaps, levels) = (self.gaps.as_chunks_mut::<AREAS>().0, &mut self.levels[..]);
        let mut count = 0;
        for (at, entry) in (0..).zip(block) {
            let (key, is_matched) = (falling(entry.score), is_matched(entry));
            let level = &mut levels[self.directory.find(levels, key)];
            let side = usize::from(level.key == key);
            let place = level.above[side];
            let step = &COUNTED[usize::from(select_unpredictable(is_matched, u8::MAX, entry.tag as u8))];
            let gap = &mut gaps[place as usize];
            *gap = std::array::from_fn(|area| gap[area] + step[area]);
            level.unmatched[side] += step[0];
            level.above[side] = place + u32::from(is_matched);
            self.picked[count % BLOCK] = (at, place);
            count += usize::from(is_matched);
        }
        count
    }

    fn finish(self, score_range: Option<[f64; 2]>) -> Placed {
        let Self { mut matched, levels, gaps, .. } = self;
        let width = matched.unmatched.len().next_multiple_of(4);
        for (area, above) in matched.unmatched.iter_mut().enumerate() {
            let mut sum = 0;
            above.extend(gaps.chunks_exact(width).map(|gap| {
                sum += gap[area];
                sum
            }));
        }
        Placed { matched, score_range, levels }
    }
}

impl Placed {
    /// The ties at one threshold, over all areas.
    pub fn ties(&self, lanes: &Lanes, threshold: usize) -> Ties {
        let ((word, bit), mut ties, mut above) = (lanes.locate(0, threshold), Ties::default(), (0, 0));
        for Level { above: [start, end], unmatched, .. } in &self.levels[..self.levels.len() - 1] {
            let (mut hits, mut size) = (0, u64::from(unmatched[1]));
            for outcome in &self.matched.outcomes[word][*start as usize..*end as usize] {
                hits += (outcome.hit & !outcome.ignored) >> bit & 1;
                size += !outcome.ignored >> bit & 1;
            }
            above.1 += u64::from(unmatched[0]);
            ties.add_tie(above, hits, size, self.matched.scores[*start as usize]);
            above = (above.0 + hits, above.1 + size);
        }
        ties
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_full_sort() {
        let mut state = 1u64;
        let mut below = |count: u64| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 33) % count
        };
        let workers = Workers::new(Some(1), None);
        for turn in 0..420 {
            let (areas, count) = (1 + turn % MAX_AREA_RANGES, [0, 1, 30, 1_500][turn / 105]);
            let lanes = Lanes::new(vec![0.5; 10], areas);
            let protocol = Protocol { area_ranges: vec![[0.0; 2]; areas], ..Protocol::plain(0.5) };
            let (levels, matched_in_8) = ([1, 5, 300, 1 << 30, 12][turn % 5], [0, 1, 4, 8][turn / 5 % 4]);
            let mut outcomes = Vec::new();
            let mut entry = |number: u32| {
                // Scores are of both signs, both zeros are among them, and some lie far from the rest.
                let score = (below(levels) as f64 - 2.0)
                    * [1.0, -1.0, 1.0, 1e-300, 1e300][below(3 + 2 * (turn as u64 % 2)) as usize];
                outcomes.extend((0..lanes.words()).map(|_| Outcome { hit: below(2), ignored: below(4) / 3 }));
                let tag = if below(8) < matched_in_8 { MATCHED | number } else { below(1 << areas) as u32 };
                Entry { score, image: number / 5, tag }
            };
            let entries: Vec<_> = (0..count).map(&mut entry).collect();
            let find = |number: usize| (number as u32, &outcomes[number * lanes.words()..][..lanes.words()]);
            let places: Vec<u32> =
                (0..300).map(|image| if turn % 3 == 0 { image * 7 % 300 } else { image }).collect();
            let mut slices: Vec<Slice> = entries.chunks(400).map(|slice| (slice, &places[..])).collect();
            if turn % 7 == 0 {
                slices.reverse();
            }
            let placed = place(&protocol, &lanes, &slices, |_, number| find(number), workers).unwrap();

            let mut sorted: Vec<_> =
                entries.iter().map(|entry| entry.in_image(image(entry, &places))).collect();
            sorted.sort_by_key(|entry| (falling(entry.score), entry.image));
            let expected =
                MatchedPredictions::among(&protocol, &lanes, &sorted, u32::MAX, |_, number| find(number));
            let fields = |all: &MatchedPredictions| {
                (all.outcomes.clone(), all.ranks.clone(), all.scores.clone(), all.unmatched.clone())
            };
            assert_eq!(fields(&placed.matched), fields(&expected));
            assert_eq!(placed.score_range, sorted.last().map(|last| [last.score, sorted[0].score]));

            let (mut ties, mut above) = (Ties::default(), (0, 0));
            for tied in sorted.chunk_by(|a, b| a.score == b.score) {
                let verdicts = tied.iter().filter_map(|entry| entry.is_hit(0, |number| find(number).1[0]));
                let (hits, size) = verdicts.fold((0, 0), |sum, hit| (sum.0 + u64::from(hit), sum.1 + 1));
                ties.add_tie(above, hits, size, tied[0].score);
                above = (above.0 + hits, above.1 + size);
            }
            let fields = |ties: Ties| (ties.spread, ties.predictions, ties.largest, ties.score);
            assert_eq!(fields(placed.ties(&lanes, 0)), fields(ties));
        }
    }
}
