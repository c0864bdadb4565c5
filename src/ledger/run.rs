//! Pages on disk.
//!
//! A *run* holds the predictions of some pages by class, falling score and image, in small *blocks*. Memory
//! keeps only each block's first prediction. So any range of classes and scores is read without the rest.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::cast_slice;
use rustc_hash::FxBuildHasher;

use super::counts::range;
use super::page::PageWriter;
use super::{ByClass, Entry, EntryKind, ImageOrder, Page, Truth};
use crate::base::error::Result;
use crate::base::order::sorted_by_falling_score;
use crate::base::parallel::Workers;
use crate::base::spill::{Appender, SharedSpill};
use crate::matching::Outcome;

const BLOCK_ENTRIES: usize = 512;
/// A byte of a matched entry's tag numbers its block's patterns.
const BLOCK_PATTERNS: usize = 256;
/// How many 8-byte words are written or read at a time.
const CHUNK_WORDS: usize = 1 << 15;

#[derive(Debug)]
pub struct Run {
    pub(super) file: Arc<SharedSpill>,
    pub images: Range<usize>,
    /// The order that it was sorted in.
    pub(super) order: ImageOrder,
    pub blocks: Vec<Block>,
    pub predictions: usize,
    pub truths: usize,
    pub score_range: Option<(f64, f64)>,
    /// How many outcomes a pattern has.
    words: usize,
    /// Each is an offset and a length: of the predictions' class ends, of the truths', and of the truths.
    tail: [(u64, usize); 3],
}

/// On disk, a block is its classes' ends, its entries, and its patterns' outcomes.
#[derive(Debug, Clone, Copy, Default)]
pub struct Block {
    offset: u64,
    /// The score, class and image of its first prediction.
    pub score: f64,
    pub class: u32,
    pub image: u32,
    classes: u16,
    pub entries: u16,
    patterns: u16,
}

/// One class's predictions in one block.
#[derive(Clone, Copy)]
pub struct Segment<'a> {
    pub class: u32,
    pub entries: &'a [Entry],
    outcomes: &'a [Outcome],
    words: usize,
}

impl<'a> Segment<'a> {
    /// The rank and the outcomes of [`EntryKind::Matched`].
    #[inline]
    pub fn matched(self, number: usize) -> (u32, &'a [Outcome]) {
        (number as u32 >> 8, &self.outcomes[(number & 0xff) * self.words..][..self.words])
    }
}

/// A page, and how it is renumbered for a run.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub page: &'a Page,
    /// The place of each of its classes in the run's order.
    pub class_places: &'a [u32],
    /// What is added to the numbers of its images.
    pub first_image: u32,
}

/// The order of a batch's runs.
pub(super) struct Sorting {
    /// The batch's class at each place.
    pub classes: Vec<u32>,
    pub order: ImageOrder,
    /// The place of each of the batch's images.
    pub image_places: Vec<u32>,
}

impl Run {
    /// The sources hold consecutive images, and there is at least one.
    pub(super) fn write(
        sources: &[Source],
        sorting: &Sorting,
        out: &Appender,
        workers: Workers,
    ) -> Result<Self> {
        let moved = |source: &Source| {
            let (images, first) = (&source.page.images, source.first_image as usize);
            images.start + first..images.end + first
        };
        let images = moved(&sources[0]).start..moved(&sources[sources.len() - 1]).end;
        let mut pages = vec![sources[0].page; images.len()];
        for source in sources {
            moved(source).for_each(|image| pages[image - images.start] = source.page);
        }
        let words = sources.iter().map(|source| source.page.words()).max().unwrap_or(0);
        let predictions: usize = sources.iter().map(|source| source.page.entries.count()).sum();
        // A read takes a block too many at each end, and the blocks' places take memory.
        let mut writer = BlockWriter::new(out, (predictions.isqrt() / 2).clamp(2, BLOCK_ENTRIES), words);

        let (mut entry_ends, mut end, mut extremes) = (Vec::new(), 0, Vec::new());
        for shares in by_place(sources, |page| &page.entries).chunk_by(|a, b| a.0 == b.0) {
            workers.check()?;
            let class = sorting.classes[shares[0].0 as usize];
            let parts = shares.iter().map(|&(_, first, entries)| {
                entries.iter().map(move |entry| entry.in_image(entry.image + first))
            });
            let place = |entry: &Entry| sorting.image_places[entry.image as usize];
            let sorted = sorted_by_falling_score(parts, |entry| entry.score, place, workers)?;
            writer.push(class, &sorted, |entry, number| {
                pages[entry.image as usize - images.start].matched(number, words)
            })?;
            end += sorted.len();
            entry_ends.push([u64::from(class), end as u64]);
            extremes.extend([sorted.first(), sorted.last()].into_iter().flatten().map(|entry| entry.score));
        }
        let blocks = writer.finish()?;

        let (mut truth_ends, mut truths) = (Vec::new(), Vec::new());
        for shares in by_place(sources, |page| &page.truths).chunk_by(|a, b| a.0 == b.0) {
            for &(_, first, some) in shares {
                truths.extend(some.iter().map(|truth| [truth.image + first, truth.ignored.into()]));
            }
            truth_ends.push([u64::from(sorting.classes[shares[0].0 as usize]), truths.len() as u64]);
        }
        let tail = [
            (out.append(&entry_ends)?, entry_ends.len()),
            (out.append(&truth_ends)?, truth_ends.len()),
            (out.append(&truths)?, truths.len()),
        ];
        Ok(Self {
            file: out.file()?,
            images,
            order: sorting.order,
            blocks,
            predictions,
            truths: truths.len(),
            score_range: range(extremes.into_iter()),
            words,
            tail,
        })
    }

    /// Shows the predictions of some blocks, in order. `buffer` only saves allocations.
    pub fn read(
        &self,
        blocks: Range<usize>,
        buffer: &mut Vec<u64>,
        mut visit: impl FnMut(Segment),
    ) -> Result<()> {
        let mut rest = &self.blocks[blocks];
        while let Some(first) = rest.first() {
            // Another thread's run may lie between two blocks.
            let (mut count, mut length) = (0, 0);
            while let Some(block) = rest.get(count)
                && length < CHUNK_WORDS
                && block.offset == first.offset + 8 * length as u64
            {
                (count, length) = (count + 1, length + block.length(self.words));
            }
            buffer.resize(buffer.len().max(length), 0);
            self.file.read(first.offset, &mut buffer[..length])?;
            let mut words = &buffer[..];
            for block in &rest[..count] {
                let (held, later) = words.split_at(block.length(self.words));
                let (ends, held) = held.split_at(block.classes.into());
                let (entries, outcomes) = held.split_at(2 * usize::from(block.entries));
                let (entries, outcomes, mut start) = (cast_slice(entries), cast_slice(outcomes), 0);
                for &[class, end] in cast_slice::<_, [u32; 2]>(ends) {
                    visit(Segment {
                        class,
                        entries: &entries[start..end as usize],
                        outcomes,
                        words: self.words,
                    });
                    start = end as usize;
                }
                words = later;
            }
            rest = &rest[count..];
        }
        Ok(())
    }

    /// Each class that has predictions, in the run's order, and where they end.
    pub fn class_ends(&self) -> Result<Vec<(u32, usize)>> {
        self.ends(self.tail[0])
    }

    pub fn truth_ends(&self) -> Result<Vec<(u32, usize)>> {
        self.ends(self.tail[1])
    }

    pub fn read_truths(&self) -> Result<ByClass<Truth>> {
        let mut pairs = vec![[0u32; 2]; self.tail[2].1];
        self.file.read(self.tail[2].0, &mut pairs)?;
        let items = pairs.into_iter().map(|[image, ignored]| Truth { image, ignored: ignored as u8 });
        Ok(ByClass { items: items.collect(), ends: self.truth_ends()? })
    }

    pub fn page(&self) -> Result<Page> {
        self.page_in(Vec::new())
    }

    /// Its entries take the place of `items`, which only saves an allocation.
    pub(super) fn page_in(&self, mut items: Vec<Entry>) -> Result<Page> {
        items.clear();
        items.reserve_exact(self.predictions);
        let mut ends = Vec::<(u32, usize)>::new();
        let mut patterns = PageWriter::default();
        self.read(0..self.blocks.len(), &mut Vec::new(), |segment| {
            items.extend(segment.entries.iter().map(|&entry| match entry.kind() {
                EntryKind::Unmatched { .. } => entry,
                EntryKind::Matched(number) => {
                    let (rank, outcomes) = segment.matched(number);
                    Entry { tag: patterns.matched_tag(rank, outcomes), ..entry }
                }
            }));
            ends.pop_if(|last| last.0 == segment.class);
            ends.push((segment.class, items.len()));
        })?;
        let (entries, truths) = (ByClass { items, ends }, self.read_truths()?);
        Ok(Page { entries, truths, ..patterns.finish(self.images.clone(), 0)? })
    }

    fn ends(&self, (offset, count): (u64, usize)) -> Result<Vec<(u32, usize)>> {
        let mut ends = vec![[0u64; 2]; count];
        self.file.read(offset, &mut ends)?;
        Ok(ends.into_iter().map(|[class, end]| (class as u32, end as usize)).collect())
    }
}

impl Block {
    /// In 8-byte words.
    fn length(&self, words: usize) -> usize {
        usize::from(self.classes) + 2 * (usize::from(self.entries) + usize::from(self.patterns) * words)
    }
}

/// Each page's share of each class, with the class's place and the page's first image, by that place.
fn by_place<'a, T: Copy + Default>(
    sources: &[Source<'a>],
    items: impl Fn(&'a Page) -> &'a ByClass<T>,
) -> Vec<(u32, u32, &'a [T])> {
    let mut shares = Vec::new();
    for source in sources {
        let placed = |(class, some)| (source.class_places[class as usize], source.first_image, some);
        shares.extend(items(source.page).classes().map(placed));
    }
    shares.sort_by_key(|share| share.0);
    shares
}

struct BlockWriter<'a> {
    out: &'a Appender,
    size: usize,
    words: usize,
    ends: Vec<[u32; 2]>,
    entries: Vec<Entry>,
    outcomes: Vec<Outcome>,
    /// A pattern's number, by a byte of its hash. One that was displaced here is merely stored again.
    recent: [u8; BLOCK_PATTERNS],
    /// What is not written yet. The offsets of the blocks from `written` on are still within it.
    chunk: Vec<u64>,
    blocks: Vec<Block>,
    written: usize,
}

impl<'a> BlockWriter<'a> {
    fn new(out: &'a Appender, size: usize, words: usize) -> Self {
        let (ends, entries, outcomes, chunk, blocks) = Default::default();
        Self { out, size, words, ends, entries, outcomes, recent: [0; _], chunk, blocks, written: 0 }
    }

    fn push<'p>(
        &mut self,
        class: u32,
        entries: &[Entry],
        matched: impl Fn(&Entry, usize) -> (u32, &'p [Outcome]),
    ) -> Result<()> {
        let mut rest = entries;
        while !rest.is_empty() {
            let mut taken = 0;
            for entry in &rest[..rest.len().min(self.size - self.entries.len())] {
                let entry = match entry.kind() {
                    EntryKind::Unmatched { .. } => *entry,
                    EntryKind::Matched(number) => {
                        let (rank, outcomes) = matched(entry, number);
                        let Some(pattern) = self.pattern(outcomes) else { break };
                        entry.matched_as((rank as usize) << 8 | usize::from(pattern))
                    }
                };
                self.entries.push(entry);
                taken += 1;
            }
            rest = &rest[taken..];
            self.ends.extend((taken > 0).then_some([class, self.entries.len() as u32]));
            if !rest.is_empty() {
                self.close_block()?;
            }
        }
        Ok(())
    }

    /// None if the block has no room for another.
    #[inline]
    fn pattern(&mut self, outcomes: &[Outcome]) -> Option<u8> {
        let recent = &mut self.recent[FxBuildHasher.hash_one(outcomes) as usize % BLOCK_PATTERNS];
        let start = usize::from(*recent) * self.words;
        if self.outcomes.get(start..start + self.words) != Some(outcomes) {
            *recent = u8::try_from(self.outcomes.len() / self.words).ok()?;
            self.outcomes.extend_from_slice(outcomes);
        }
        Some(*recent)
    }

    fn close_block(&mut self) -> Result<()> {
        self.blocks.push(Block {
            offset: 8 * self.chunk.len() as u64,
            score: self.entries[0].score,
            class: self.ends[0][0],
            image: self.entries[0].image,
            classes: self.ends.len() as u16,
            entries: self.entries.len() as u16,
            patterns: (self.outcomes.len() / self.words.max(1)) as u16,
        });
        self.chunk.extend(self.ends.drain(..).map(bytemuck::cast::<_, u64>));
        self.chunk.extend_from_slice(cast_slice(&self.entries));
        self.chunk.extend_from_slice(cast_slice(&self.outcomes));
        self.entries.clear();
        self.outcomes.clear();
        if self.chunk.len() >= CHUNK_WORDS { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let offset = self.out.append(&self.chunk)?;
        self.blocks[self.written..].iter_mut().for_each(|block| block.offset += offset);
        self.written = self.blocks.len();
        self.chunk.clear();
        Ok(())
    }

    fn finish(mut self) -> Result<Vec<Block>> {
        if !self.entries.is_empty() {
            self.close_block()?;
        }
        self.flush()?;
        self.blocks.shrink_to_fit();
        Ok(self.blocks)
    }
}
