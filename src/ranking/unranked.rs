//! Scores a ledger that is in memory, straight from its pages.

use super::placing::{Slice, place};
use super::scores::ApTables;
use super::{GRAIN, Ties};
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::ledger::{Ledger, LedgerCounts, Page, number_images};

/// What every result reports, under the protocol's cap.
pub struct Scored {
    pub counts: LedgerCounts,
    pub tables: ApTables,
    /// Each class's ties at the main threshold.
    pub ties: Vec<Ties>,
}

impl Scored {
    pub fn new(ledger: &Ledger, main: usize, lower_caps: &[u32], workers: Workers) -> Result<Self> {
        let ledger = &*ledger.in_memory(workers)?;
        let (protocol, batches, lanes) = (&ledger.protocol, &ledger.batches, ledger.protocol.lanes());
        let (classes, class_numbers) = ledger.number_classes()?;
        let image_numbers = number_images(batches, ledger.image_order());
        let mut pages = Vec::new();
        for ((batch, images), classes) in batches.iter().zip(&image_numbers).zip(&class_numbers) {
            pages.extend(batch.pages.iter().map(|page| (page, &images[..], classes)));
        }
        // Batches may have arrived in any order, and placing is quickest by ascending image.
        pages.sort_by_key(|(page, images, _)| images.get(page.images.start));

        let mut counts = LedgerCounts::new(batches, &classes, protocol.area_ranges.len());
        let mut slices: Vec<(Vec<Slice>, Vec<&Page>)> = vec![Default::default(); classes.len()];
        for (page, images, classes) in pages {
            workers.check()?;
            for (class, entries) in page.entries.classes() {
                let class = classes[class as usize] as usize;
                counts.classes[class].predictions += entries.len();
                slices[class].0.push((entries, images));
                slices[class].1.push(page);
            }
            for (class, truths) in page.truths.classes() {
                counts.classes[classes[class as usize] as usize].add_truths(truths);
            }
        }

        let sizes: Vec<_> = counts.classes.iter().map(|class| class.predictions).collect();
        let scored = workers.map_uneven(&sizes, GRAIN, |class, workers| {
            let ((slices, pages), words) = (&slices[class], lanes.words());
            let matched = |slice: usize, number| pages[slice].matched(number, words);
            let placed = place(protocol, &lanes, slices, matched, workers)?;
            let (ties, score_range, matched) =
                (placed.ties(&lanes, main), placed.score_range, placed.matched);
            let tables =
                matched.tables(protocol, &lanes, &counts.classes[class].positives, lower_caps, workers)?;
            Ok((tables, (ties, score_range)))
        })?;
        let (tables, (ties, ranges)): (Vec<_>, (Vec<_>, Vec<_>)) = scored.into_iter().unzip();
        let range = ranges.into_iter().flatten().reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]);
        counts.score_range = range.map(Into::into);
        Ok(Self { tables: ApTables::joined(tables, protocol, lower_caps.len(), counts.sized), counts, ties })
    }
}
