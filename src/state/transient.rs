//! Values that only travel between the processes of one release, so that their encoding may change freely.

use serde::de::Visitor;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::compat::coco_cells::{Cell, CellPrediction, CellTruth, Pair};
use crate::counting::ShardQuestions;
use crate::counting::question::{Answer, Cell as CountedCell, Form, Question, Subject};
use crate::join::{Faulty, Placeholders, ShardPlan, UnknownImages};
use crate::ledger::{ClassCounts, LedgerCounts};
use crate::ledger::{Findings, ShardFindings};
use crate::ranking::partition::{LedgerSample, Placement, ShardSample};
use crate::ranking::reduce::{CellScore, FirstPass, Focus, Reduced, SecondPass, Stretch, ThinnedSweep};
use crate::ranking::{PartitionPlan, Summary, SummaryOptions, Ties};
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
    ShardPlan { renamed, cuts }
    ShardFindings { predictions, difficult, unknown, first_unknown, could_be_fractions, undeclared_fractions, unsized_image, matching }
    UnknownImages { images, boxes, first, any_shared }
    Findings { placeholders, shapes, discarded, first_capped, unhonoured }
    Placeholders { images, empty, corner_pixels, impossible, misplaced, stated, first_area, all_equal, smallest, largest }
    Faulty { count, first }
    Repeats { sample, limit }
    Copies { count, first, last }
    ClassCounts { class, positives, predictions, frequency }
    LedgerCounts { images, sized, classes, warnings, score_range }
    LedgerSample { counts, scores, matched_scores }
    ShardSample { ledger, sides }
    SummaryOptions { main, map50, lower_caps, fitness_map50, smooth, partition_size, curve_points, confidences }
    Placement { first, cuts }
    PartitionPlan { protocol, options, counts, placements, grid, thresholds, exact_limit }
    CellScore { cell, ap, recall, line }
    FirstPass { partition, steps, scores }
    Focus { exact, above }
    Ties { spread, predictions, largest, score }
    SecondPass { partition, class, steps, ties, knots }
    ThinnedSweep { steps, line }
    Reduced { grid, sweeps, knots }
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

impl Serialize for Stretch {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let positions = Packed(self.positions.iter().map(|position| position.to_le_bytes()).collect());
        (self.cell, self.partition, positions, self.counted).serialize(to)
    }
}

impl<'de> Deserialize<'de> for Stretch {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let (cell, partition, Packed(positions), counted) = Deserialize::deserialize(from)?;
        Ok(Self {
            cell,
            partition,
            positions: positions.into_iter().map(u32::from_le_bytes).collect(),
            counted,
        })
    }
}

/// Numbers as one string of bytes. Hits are so many that encoding them one by one would slow a cluster down.
struct Packed(Vec<[u8; 4]>);

impl Serialize for Packed {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_bytes(self.0.as_flattened())
    }
}

impl<'de> Deserialize<'de> for Packed {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_bytes(Self(Vec::new()))
    }
}

impl Visitor<'_> for Packed {
    type Value = Self;

    fn expecting(&self, to: &mut std::fmt::Formatter) -> std::fmt::Result {
        to.write_str("bytes")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self, E> {
        Ok(Self(bytes.as_chunks().0.to_vec()))
    }
}
