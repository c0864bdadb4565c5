//! YOLO's labels and saved predictions: a text file per image.

mod corrupt;
mod ending;
mod row;

use std::path::Path;

use self::ending::Ending;
use super::ReadOptions;
use super::appended::{self, Sign};
use super::folder::{Folder, Scanned};
use super::lines::{MAX_LINE_BYTES, each_line};
use crate::base::error::{Result, Warning};
use crate::base::parallel::Workers;
use crate::dataset::{Builder, Dataset, Origin, Row, Side};
use crate::geometry::BoxFormat;

/// How to read YOLO's rows.
#[derive(Debug, Clone, Copy)]
pub struct Yolo {
    pub normalized: bool,
    /// In a pose dataset, how many keypoints follow the box, and how many numbers each has.
    pub keypoints: Option<[usize; 2]>,
    /// How many classes the dataset declares.
    pub classes: Option<usize>,
}

/// What a file shows beside its rows.
#[derive(Debug, Default)]
pub struct Findings {
    /// How many rows equal an earlier one.
    repeats: usize,
    /// For a file of labels, this holds each reason for which YOLO would skip the image.
    corrupt: Vec<&'static str>,
    /// For a file that has predictions, this holds its signs of a second run and of a missing confidence.
    run: Option<(Sign, Ending)>,
}

impl Yolo {
    /// `classes` is how many the dataset declares.
    pub fn read(
        folder: Folder,
        classes: Option<usize>,
        options: &ReadOptions,
        workers: Workers,
    ) -> Result<Dataset> {
        let (Folder { source, files, .. }, checks) = (folder, options.box_checks(BoxFormat::Cxcywh));
        let yolo = Self {
            normalized: options.normalized != Some(false),
            keypoints: options.keypoint_shape,
            classes,
        };
        // Only labels in YOLO's native form can have been through its validator, which skips corrupt images.
        let native = checks.side == Side::Truth && yolo.normalized && checks.box_format == BoxFormat::Cxcywh;
        let (scanned, builders) =
            folder.read_each(checks, native, workers, |path, bytes, image, builder| {
                yolo.file(path, bytes, image, builder, workers)
            })?;
        let runs = folder.findings(&scanned).filter_map(|(path, found)| Some((path, found.run.as_ref()?)));
        appended::check(runs.clone().map(|(path, run)| (path, run.0)))?;
        ending::check(source, runs.map(|(_, run)| &run.1))?;

        let sizes = scanned.iter().map(|image| image.size);
        let mut dataset = folder.assemble(checks, Origin::TextFiles, sizes, builders, workers)?;
        dataset.normalized = yolo.normalized;
        dataset.corrupt = if native { corrupt_images(folder, &scanned) } else { Vec::new() };
        let repeats = scanned.iter().map(|image| image.findings.as_ref().map_or(0, |found| found.repeats));
        if let Some(first) = repeats.clone().position(|count| count > 0) {
            let image = &files[first].id;
            let (code, message) = match checks.side {
                Side::Truth => (
                    "duplicate-rows",
                    format!(
                        "duplicate label row(s) in {source} count once, as in YOLO (first, image {image:?})"
                    ),
                ),
                Side::Predictions => (
                    "duplicate-predictions",
                    format!(
                        "row(s) in {source} repeat an earlier one exactly, and count too (first, image {image:?})"
                    ),
                ),
            };
            dataset.warnings.push(Warning::new(code, repeats.sum(), message));
        }
        Ok(dataset)
    }

    pub fn file(
        self,
        path: &Path,
        bytes: &[u8],
        image: u32,
        builder: &mut Builder,
        workers: Workers,
    ) -> Result<Findings> {
        let (checks, mut found) = (builder.checks, Findings::default());
        let truth = checks.side == Side::Truth;
        let mut rows = Vec::with_capacity((bytes.len() / 32).min(1 << 10));
        // The hash of each row's polygon, where the file is not plain boxes.
        let mut outlines = Vec::new();
        let (mut widths, mut posed) = (Vec::new(), false);
        if bytes.len() <= MAX_LINE_BYTES && self.plain_rows(bytes, checks, &mut rows).is_some() {
            builder.enter(format!("{}, line", path.display()));
            for row in &mut rows {
                if truth {
                    found.corrupt.extend(self.corruption(row.class.into(), row, &[]));
                }
                row.class = builder.classes.int(row.class.into());
            }
        } else {
            rows.clear();
            each_line(path, bytes, builder, workers, |_, _, fields, builder| {
                let label = row::label(fields[0], checks)?;
                let (row, outline) = self.row(fields, checks)?;
                if truth {
                    found.corrupt.extend(self.corruption(label, &row, &fields[1..]));
                } else if rows.is_empty() && self.keypoints.is_none() {
                    posed = ending::holds_keypoints(&row::numbers(&fields[1..]).collect::<Vec<_>>());
                }
                rows.push(Row { class: builder.classes.int(label), ..row });
                outlines.push(outline);
                widths.push(fields.len());
                Ok(())
            })?;
        }

        if truth {
            let mixed = widths.contains(&5) && widths.iter().any(|width| *width > 5);
            found.corrupt.extend((mixed && self.keypoints.is_none()).then_some(corrupt::MIXED));
            found.corrupt.sort_unstable();
            found.corrupt.dedup();
        }
        // Predictions are many, so they are searched for repeats only where the first row has one.
        let repeats_first = rows.split_first().is_some_and(|(first, rest)| rest.contains(first));
        if !truth && !rows.is_empty() {
            let exact = if repeats_first { appended::in_text(bytes) } else { Sign::TooShort };
            let mut ending = Ending::of(&rows);
            ending.keypoint_fields =
                (posed && widths.iter().all(|width| *width == widths[0])).then(|| widths[0]);
            found.run = Some((exact.max(appended::in_rows(&rows, checks.box_format)), ending));
        }
        if truth || repeats_first {
            let key = |&index: &usize| {
                let row: &Row = &rows[index];
                let coordinates = row.coordinates.map(|c| !crate::base::order::falling(f64::from(c as f32)));
                (
                    &builder.classes.ids[row.class as usize],
                    coordinates,
                    outlines.get(index),
                    row.value.to_bits(),
                )
            };
            let mut distinct: Vec<_> = (0..rows.len()).collect();
            distinct.sort_by_key(key);
            distinct.dedup_by_key(|index| key(index));
            found.repeats = rows.len() - distinct.len();
            // YOLO keeps one of identical labels and, only then, leaves the file's rows sorted.
            if truth && found.repeats > 0 {
                rows = distinct.iter().map(|&index| rows[index]).collect();
            }
        }
        for row in rows {
            builder.push(1, image, row);
        }
        Ok(found)
    }

    /// Why YOLO would skip the image of a label. `values` are its fields after the class, if it has
    /// keypoints.
    fn corruption(self, label: i64, row: &Row, values: &[&str]) -> Option<&'static str> {
        let lowest = row.coordinates.into_iter().fold(0.0, f64::min);
        let (highest, lowest) = match (self.keypoints, values.get(4..)) {
            (Some([_, numbers]), Some(points @ [_, ..])) => (
                points.chunks(numbers).flat_map(|point| row::numbers(point).take(2)).fold(0.0, f64::max),
                row::numbers(points).fold(lowest, f64::min),
            ),
            _ => (row.coordinates.into_iter().fold(0.0, f64::max), lowest),
        };
        corrupt::row(label, self.classes, highest, lowest)
    }
}

/// Each image that YOLO would skip, by its position, with each cause.
fn corrupt_images(folder: Folder, scanned: &[Scanned<Findings>]) -> Vec<(u32, String)> {
    let mut causes = Vec::new();
    for (number, (files, image)) in (0..).zip(folder.files.iter().zip(scanned)) {
        let picture =
            files.picture.as_ref().and_then(|path| corrupt::picture(path, image.size, image.cut_short));
        let labels = image.findings.iter().flat_map(|found| found.corrupt.iter().copied());
        causes.extend(picture.into_iter().chain(labels).map(|cause| (number, cause.into())));
    }
    causes
}
