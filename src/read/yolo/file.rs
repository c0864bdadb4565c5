//! One image's file: its rows, checked and without repeats, and what they show of the whole input.

use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::path::Path;

use rustc_hash::FxHasher;

use super::ending::Ending;
use super::survey::Survey;
use super::{Yolo, corrupt, plain, row};
use crate::base::error::Result;
use crate::base::id::Id;
use crate::base::parallel::Workers;
use crate::dataset::{Builder, Checks, Row, ShapeBuffer, Side};
use crate::geometry::{Fault, Geometry};
use crate::read::appended::{self, Sign};
use crate::read::lines::{MAX_LINE_BYTES, each_line};

/// What a file shows beside its rows.
#[derive(Debug, Default)]
pub struct Findings {
    /// How many rows equal an earlier one.
    pub(super) repeats: usize,
    /// For a file of labels, this holds each reason for which YOLO would skip the image.
    pub(super) corrupt: Vec<&'static str>,
    /// For a file that has predictions, this holds its signs of a second run and of a missing confidence.
    pub(super) run: Option<(Sign, Ending)>,
    pub(super) survey: Survey,
    /// The first line that lacks the shape being read, and why. Such lines are left out.
    pub(super) misfit: Option<(u64, String)>,
}

/// A file's good rows.
#[derive(Default)]
struct Rows {
    rows: Vec<Row>,
    /// Each row's line, and where `numbers` has its outline or its keypoints. Plain boxes leave it empty.
    shapes: Vec<(u64, Range<usize>)>,
    numbers: Vec<f64>,
    /// The labels of the rows that are not plain boxes, until the builder numbers them.
    labels: Vec<i64>,
    survey: Survey,
}

impl Rows {
    /// Takes the row whose numbers begin at `start`.
    fn add(&mut self, line: u64, label: i64, start: usize, yolo: Yolo, checks: Checks) -> Fault<()> {
        let values = &self.numbers[start..];
        self.survey.add(values, yolo, checks.side);
        let (row, shape) = yolo.row(values, checks)?;
        self.rows.push(row);
        self.labels.push(label);
        self.shapes.push((line, start + shape.start..start + shape.end));
        Ok(())
    }

    fn plain(mut bytes: &[u8], yolo: Yolo, checks: Checks) -> Option<Self> {
        let mut found = Self { rows: Vec::with_capacity((bytes.len() / 32).min(1 << 10)), ..Self::default() };
        if !checks.geometry.has_shapes()
            && bytes.len() <= MAX_LINE_BYTES
            && yolo.plain_boxes(bytes, checks, &mut found.rows).is_some()
        {
            found.survey = Survey::of_boxes(found.rows.len());
            return Some(found);
        }
        found.rows.clear();
        found.numbers.reserve(bytes.len() / 6);
        let lines = memchr::memchr_iter(b'\n', bytes).count().min(1 << 10) + 1;
        found.labels.reserve(lines);
        found.shapes.reserve(lines);
        while !bytes.is_empty() {
            let (start, label);
            (start, (label, bytes)) = (found.numbers.len(), plain::line(bytes, &mut found.numbers)?);
            found.add(found.rows.len() as u64 + 1, label.into(), start, yolo, checks).ok()?;
        }
        Some(found)
    }

    fn read(path: &Path, bytes: &[u8], yolo: Yolo, builder: &mut Builder, workers: Workers) -> Result<Self> {
        let (checks, mut found) = (builder.checks, Self::default());
        if let Some(plain) = Self::plain(bytes, yolo, checks) {
            builder.enter(format!("{}, line", path.display()));
            found = plain;
        } else {
            each_line(path, bytes, builder, workers, |line, _, fields, _| {
                let start = found.numbers.len();
                let label = row::parse(fields, checks, &mut found.numbers)?;
                found.add(line, label, start, yolo, checks)
            })?;
        }
        Ok(found)
    }

    /// A row's label, until [`Self::number_classes`] is called.
    fn label(&self, index: usize) -> i64 {
        self.labels.get(index).copied().unwrap_or(self.rows[index].class.into())
    }

    fn number_classes(&mut self, builder: &mut Builder) {
        if self.labels.is_empty() {
            self.rows.iter_mut().for_each(|row| row.class = builder.classes.int(row.class.into()));
        }
        self.rows
            .iter_mut()
            .zip(&self.labels)
            .for_each(|(row, &label)| row.class = builder.classes.int(label));
    }

    fn shape(&self, index: usize) -> &[f64] {
        self.shapes.get(index).map_or(&[], |(_, range)| &self.numbers[range.clone()])
    }

    /// The positions of the rows that differ, in the order that YOLO sorts them in.
    fn distinct(&self, labels: &[Id]) -> Vec<usize> {
        let hash = |index: usize| {
            let mut hasher = FxHasher::default();
            self.shape(index).iter().for_each(|&value| (value as f32).to_bits().hash(&mut hasher));
            hasher.finish()
        };
        let hashes: Vec<_> = (0..self.shapes.len()).map(hash).collect();
        let key = |&index: &usize| {
            let row = &self.rows[index];
            let coordinates = row.coordinates.map(|c| !crate::base::order::falling(f64::from(c as f32)));
            (&labels[row.class as usize], coordinates, hashes.get(index), row.value.to_bits())
        };
        let mut distinct: Vec<_> = (0..self.rows.len()).collect();
        distinct.sort_by_key(key);
        distinct.dedup_by_key(|index| key(index));
        distinct
    }

    /// Each reason for which YOLO would skip the image of these labels.
    fn corruption(&self, yolo: Yolo) -> Vec<&'static str> {
        let of_row = |(index, row): (usize, &Row)| {
            let lowest = row.coordinates.into_iter().fold(0.0, f64::min);
            let (highest, lowest) = match (yolo.keypoints, self.shape(index)) {
                (Some([_, width]), points @ [_, ..]) => (
                    points.chunks_exact(width).map(|point| point[0].max(point[1])).fold(0.0, f64::max),
                    points.iter().copied().fold(lowest, f64::min),
                ),
                _ => (row.coordinates.into_iter().fold(0.0, f64::max), lowest),
            };
            corrupt::row(self.label(index), yolo.classes, highest, lowest)
        };
        let mut causes: Vec<_> = self.rows.iter().enumerate().filter_map(of_row).collect();
        let shaped = self.shapes.iter().filter(|(_, range)| !range.is_empty()).count();
        causes.extend(match yolo.keypoints {
            _ if shaped == self.rows.len() => None,
            Some(_) => Some(corrupt::NO_KEYPOINTS),
            None => (shaped > 0).then_some(corrupt::MIXED),
        });
        causes.sort_unstable();
        causes.dedup();
        causes
    }
}

impl Yolo {
    /// Adds a file's rows to `builder`, with the shapes that its checks ask for.
    pub fn file(
        self,
        path: &Path,
        bytes: &[u8],
        image: u32,
        builder: &mut Builder,
        workers: Workers,
    ) -> Result<Findings> {
        let checks = builder.checks;
        let mut read = Rows::read(path, bytes, self, builder, workers)?;
        let mut found = Findings { survey: read.survey, ..Findings::default() };
        let truth = checks.side == Side::Truth;
        if truth {
            found.corrupt = read.corruption(self);
        }
        read.number_classes(builder);

        // Predictions are many, so they are searched for repeats only where the first row has one.
        let rows = &read.rows;
        let repeats_first = !truth && rows.split_first().is_some_and(|(first, rest)| rest.contains(first));
        if !truth && !rows.is_empty() {
            let exact = if repeats_first { appended::in_text(bytes) } else { Sign::TooShort };
            found.run = Some((exact.max(appended::in_rows(rows, checks.box_format)), Ending::of(rows)));
        }
        let distinct = (truth || repeats_first).then(|| read.distinct(&builder.classes.ids));
        found.repeats = distinct.as_ref().map_or(0, |distinct| rows.len() - distinct.len());
        // YOLO keeps one of identical labels and, only then, leaves the file's rows sorted.
        let kept = distinct.filter(|_| truth && found.repeats > 0);
        if kept.is_none() && !checks.geometry.has_shapes() {
            rows.iter().for_each(|&row| builder.push(1, image, row));
            return Ok(found);
        }

        let mut shape = ShapeBuffer::default();
        for index in kept.unwrap_or_else(|| (0..rows.len()).collect()) {
            let (mut row, mut numbers) = (rows[index], read.shape(index));
            if checks.geometry.has_shapes() {
                // YOLO skips a file that mixes boxes and polygons. The join leaves its image out or refuses
                // it, so these corners are never scored.
                let corners = checks.box_format.outline(row.coordinates);
                if numbers.is_empty() && found.corrupt.contains(&corrupt::MIXED) && self.is_native(checks) {
                    numbers = &corners;
                }
                let line = read.shapes[index].0;
                let misfit = match self.misfit(numbers, checks) {
                    None => match self.shape(numbers, &mut row, &mut shape, checks) {
                        // Keypoints that nobody asked for must not cost a row its box.
                        Err(fault) if !(checks.infer_geometry && self.keypoints.is_some()) => {
                            builder.reject(line, fault)?;
                            continue;
                        }
                        outcome => outcome.err(),
                    },
                    // Among outlines, four numbers are the two points that YOLO once saved of a sliver.
                    Some(_)
                        if !truth
                            && numbers.is_empty()
                            && checks.geometry == Geometry::Mask
                            && checks.drop_invalid =>
                    {
                        builder.reject(line, "it holds a box or two points, and no outline".into())?;
                        continue;
                    }
                    misfit => misfit,
                };
                if let Some(fault) = misfit {
                    found.misfit.get_or_insert((line, fault));
                    continue;
                }
            }
            builder.push_shaped(1, image, row, &shape);
        }
        Ok(found)
    }
}
