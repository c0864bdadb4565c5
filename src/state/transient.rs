//! Values that only travel between the processes of one release, so that their encoding may change freely.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::packed::Packed;
use crate::compat::coco_cells::{Cell, CellPrediction, CellTruth, Pair};
use crate::counting::ShardQuestions;
use crate::counting::question::{Answer, Cell as CountedCell, Form, Question, Subject};
use crate::join::{Faulty, Placeholders, ShardPlan, UnknownImages};
use crate::ledger::{ClassCounts, Findings, LedgerCounts, ShardFindings};
use crate::ranking::partition::cluster::{ClusterPlan, Sample, ShardPart};
use crate::ranking::partition::part::Part;
use crate::ranking::partition::plan::{Key, Plan, Wanted};
use crate::ranking::partition::reduce::Reduced;
use crate::ranking::partition::stretch::{ClassScores, Piece, Stretch, Tie, Totals};
use crate::ranking::{Summary, SummaryOptions, Ties};
use crate::read::repeats::{Copies, Repeats};
use crate::read::table::{SampledImage, Survey};

/// Encodes each type as a plain list of its fields. Those under `unsent` arrive as their defaults.
macro_rules! field_lists {
    ($($type:ident { $($field:ident),+ $(; unsent $($unsent:ident),+)? })+) => {$(
        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                ($(&self.$field,)+).serialize(to)
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                Deserialize::deserialize(from).map(|($($field,)+)| Self { $($field,)+ $($($unsent: Default::default()),+)? })
            }
        }
    )+};
}

field_lists! {
    Survey { rows, classes, misnamed, sizes_images, in_pixels, placed, splits, has_chosen, repeats, warnings, places, has_names, images, first_image, sample }
    SampledImage { id, rows, starts_chunk }
    ShardPlan { renamed, sizes, cuts }
    ShardFindings { predictions, difficult, unknown, first_unknown, could_be_fractions, undeclared_fractions, unsized_image, matching }
    UnknownImages { images, boxes, first, any_shared }
    Findings { placeholders, shapes, discarded, first_capped, unhonoured }
    Placeholders { images, empty, corner_pixels, impossible, misplaced, stated, first_area, all_equal, smallest, largest }
    Faulty { count, first }
    Repeats { sample, limit }
    Copies { count, first, last }
    ClassCounts { class, positives, predictions, frequency }
    LedgerCounts { images, sized, classes, warnings, score_range }
    SummaryOptions { main, map50, lower_caps, fitness_map50, smooth, partition_size }
    Sample { counts, by_name, predictions }
    Key { class, score, image }
    Wanted { caps, integrated, lines, knots }
    Plan { protocol, options, wanted, counts, starts }
    ClusterPlan { plan, by_name, first_images }
    ShardPart { part, ids }
    Totals { hits, counted }
    Tie { score, above, hits, size }
    Piece { class, totals, corners, outer_ties, inner_ties, knots }
    ClassScores { class, hits, cells, ties, knots }
    Ties { spread, predictions, largest, score }
    Reduced { lines, knots }
    Summary { protocol, options, counts, ap, recall, ties, reduced; unsent ledger, ranking }
    ShardQuestions { labels, questions }
    Question { subject, classes, form, edges, listed; unsent listing }
    CountedCell { counts, first, last }
    Cell { thresholds, truths, predictions, pairs }
    CellTruth { position, ignored, credited }
    CellPrediction { score, position, outside }
    Pair { prediction, truth, iou, area, word, thresholds }
}

/// With many classes most of a shard's cells are empty, and those are left out.
impl Serialize for Answer {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let filled: Vec<_> = self.cells.iter().enumerate().filter(|(_, cell)| cell.size() > 0).collect();
        (self.cells.len(), filled, &self.lists, &self.sums).serialize(to)
    }
}

impl<'de> Deserialize<'de> for Answer {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let (count, filled, lists, sums): (_, Vec<(usize, _)>, _, _) = Deserialize::deserialize(from)?;
        let mut cells = vec![CountedCell::EMPTY; count];
        for (index, cell) in filled {
            *cells.get_mut(index).ok_or_else(|| serde::de::Error::custom("a cell is out of range"))? = cell;
        }
        Ok(Self { cells, lists, sums })
    }
}

through!(
    Subject,
    enum Stored {
        Predictions(usize),
        Images,
        TrueImages,
    }
);
through!(
    Form,
    enum Stored {
        ByClass,
        Pooled,
        Sums,
        Hits,
        Pairs,
    }
);

impl Serialize for Part {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        (Packed::of(&self.entries), &self.ends, Packed::of(&self.ranks), Packed::of(&self.outcomes))
            .serialize(to)
    }
}

impl<'de> Deserialize<'de> for Part {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let (Packed(entries), ends, Packed(ranks), Packed(outcomes)) = Deserialize::deserialize(from)?;
        Ok(Self { entries: entries.into(), ends, ranks: ranks.into(), outcomes: outcomes.into() })
    }
}

impl Serialize for Stretch {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let positions: Vec<_> = self.positions.iter().map(|positions| Packed::of(positions)).collect();
        (self.class, &self.totals, positions, &self.ties, &self.knots).serialize(to)
    }
}

impl<'de> Deserialize<'de> for Stretch {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let (class, totals, positions, ties, knots): (_, _, Vec<_>, _, _) = Deserialize::deserialize(from)?;
        let positions = positions.into_iter().map(|Packed(positions)| positions.into()).collect();
        Ok(Self { class, totals, positions, ties, knots })
    }
}
