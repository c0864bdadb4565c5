//! YOLO's labels and saved predictions: a text file per image, of boxes, outlines, poses or rotated boxes.

mod corrupt;
mod ending;
mod file;
mod plain;
mod row;
mod signs;
mod survey;

use std::sync::Arc;

pub use self::corrupt::MIXED;
use self::file::Findings;
use self::survey::{Survey, Verdict};
use super::folder::{Folder, MAX_IMAGE_FILE_BYTES, Scanned};
use super::lines::each_line;
use super::{ReadOptions, appended};
use crate::base::error::{Result, Warning, option, setting};
use crate::base::parallel::Workers;
use crate::dataset::{Builder, Checks, Dataset, Origin, Side};
use crate::geometry::{BoxFormat, Geometry, KeypointLayout};
use crate::refuse;

/// How to read YOLO's rows.
#[derive(Debug, Clone, Copy)]
pub struct Yolo {
    pub normalized: bool,
    /// In a pose dataset, how many keypoints follow the box, and how many numbers each has.
    pub keypoints: Option<[usize; 2]>,
    /// The same, as the dataset states it. Without that, the rows may show it.
    pub stated_keypoints: Option<[usize; 2]>,
    /// How many classes the dataset declares.
    pub classes: Option<usize>,
}

/// One reading of every file.
struct Pass {
    yolo: Yolo,
    checks: Checks,
    scanned: Vec<Scanned<Findings>>,
    builders: Vec<Builder>,
}

impl Yolo {
    /// `classes` is how many the dataset declares.
    ///
    /// The whole input decides what its rows are. It is read as its first rows suggest, and again only if the
    /// rest overrule them.
    pub fn read(
        folder: Folder,
        classes: Option<usize>,
        options: &ReadOptions,
        workers: Workers,
    ) -> Result<Dataset> {
        let (source, asked, stated) =
            (folder.source, options.checks(BoxFormat::Cxcywh), options.keypoint_shape);
        // Pose labels then bring their keypoints along too, which spares them a second reading.
        let asked = Checks { infer_geometry: options.infer_geometry, ..asked };
        let normalized = options.normalized != Some(false);
        let yolo = Self { normalized, keypoints: stated, stated_keypoints: stated, classes };
        let read = |keypoints, geometry| {
            Self { keypoints, ..yolo }.pass(folder, Checks { geometry, ..asked }, workers)
        };
        let judge = |survey: &Survey| survey.verdict(stated, asked, !options.infer_geometry);

        let expected = judge(&yolo.sample(folder, asked, workers));
        let mut pass = read(expected.keypoints, expected.geometry)?;
        let surveys = folder.findings(&pass.scanned).map(|(_, found)| &found.survey);
        let survey = surveys.fold(Survey::default(), Survey::merge);
        let Verdict { keypoints, geometry, held, refusal } = judge(&survey);
        if let Some(refusal) = refusal {
            refuse!(Geometry at source, "{source}: {refusal}");
        }
        if (keypoints, geometry) != (expected.keypoints, expected.geometry) {
            pass = pass.again(folder, || read(keypoints, geometry))?;
        }
        let misfit =
            folder.findings(&pass.scanned).find_map(|(path, found)| Some((path, found.misfit.clone()?)));
        if let Some((path, (line, fault))) = misfit {
            if asked.geometry.has_shapes() {
                refuse!(
                    Geometry at path.display(),
                    "{}, line {line}: {fault}, but the geometry {} is being scored; give every row that \
                     shape, or choose another geometry, as with {} for the upright bounds",
                    path.display(),
                    geometry.name(),
                    setting("geometry", "box")
                );
            }
            pass = pass.again(folder, || read(keypoints, asked.geometry))?;
        }
        // An outline with no confidence may end in 0 or 1, which passes for a track id once the rest are
        // dropped.
        if keypoints.is_none() && survey.unscored > survey.tracked && survey.tracked > 0 {
            refuse!(
                Format at source,
                "{source}: {} row(s) have no confidence; save predictions with save_conf=True (--save-conf)",
                survey.unscored
            );
        }
        pass.finish(folder, held, workers)
    }

    /// Only labels in YOLO's native form can have been through its validator, which skips corrupt images.
    fn is_native(self, checks: Checks) -> bool {
        checks.side == Side::Truth && self.normalized && checks.box_format == BoxFormat::Cxcywh
    }

    /// A survey of the first rows. Any fault is left for the pass over all of them to find.
    fn sample(self, folder: Folder, checks: Checks, workers: Workers) -> Survey {
        let (mut survey, mut bytes, mut numbers) = (Survey::default(), Vec::new(), Vec::new());
        let mut builder = Builder::new(Checks { drop_invalid: false, ..checks }, String::new(), 0);
        for path in
            folder.files.iter().filter_map(|files| files.boxes.as_deref()).filter(|path| path.is_file())
        {
            let read = super::file::read(path, MAX_IMAGE_FILE_BYTES, &mut bytes).and_then(|()| {
                each_line(path, &bytes, &mut builder, workers, |_, _, fields, _| {
                    numbers.clear();
                    if row::parse(fields, checks, &mut numbers).is_ok() {
                        survey.add(&numbers, self, checks.side);
                    }
                    // A fault is the way to stop.
                    if survey.is_sample() { Err(String::new()) } else { Ok(()) }
                })
            });
            if read.and_then(|()| workers.check()).is_err() {
                break;
            }
        }
        survey
    }

    fn pass(self, folder: Folder, checks: Checks, workers: Workers) -> Result<Pass> {
        let (scanned, builders) =
            folder.read_each(checks, self.is_native(checks), workers, |path, bytes, image, builder| {
                self.file(path, bytes, image, builder, workers)
            })?;
        Ok(Pass { yolo: self, checks, scanned, builders })
    }
}

impl Pass {
    /// Frees this reading before it makes another.
    fn again(self, folder: Folder, read: impl FnOnce() -> Result<Self>) -> Result<Self> {
        drop(self);
        if let Some(pipe) =
            folder.files.iter().filter_map(|files| files.boxes.as_deref()).find(|path| !path.is_file())
        {
            refuse!(
                Unreadable at pipe.display(),
                "{} can be read only once, and its rows are not what they first seemed; give a file, or {}",
                pipe.display(),
                option("geometry")
            );
        }
        read()
    }

    /// `held` are the shapes that the rows could be read as.
    fn finish(self, folder: Folder, mut held: Vec<Geometry>, workers: Workers) -> Result<Dataset> {
        let (Self { yolo, checks, scanned, builders }, Folder { source, files, .. }) = (self, folder);
        let runs = folder.findings(&scanned).filter_map(|(path, found)| Some((path, found.run.as_ref()?)));
        appended::check(runs.clone().map(|(path, run)| (path, run.0)))?;
        ending::check(source, runs.map(|(_, run)| &run.1))?;

        let sizes = scanned.iter().map(|image| image.size);
        let mut dataset = folder.assemble(checks, Origin::TextFiles, sizes, builders, workers)?;
        dataset.normalized = yolo.normalized;
        dataset.keypoints = Arc::new(KeypointLayout { shape: yolo.keypoints, ..KeypointLayout::default() });
        if yolo.is_native(checks) {
            dataset.corrupt = corrupt_images(folder, &scanned, !held.is_empty());
        }
        // Predictions that were read as one shape hold no second one.
        held.retain(|&other| {
            other != checks.geometry && (checks.side == Side::Truth || !checks.geometry.has_shapes())
        });
        dataset.unread = held;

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
                        "row(s) in {source} repeat an earlier one exactly, and count too (first, image \
                         {image:?})"
                    ),
                ),
            };
            dataset.warnings.push(Warning::new(code, repeats.sum(), message));
        }
        Ok(dataset)
    }
}

/// Each image that YOLO would skip, by its position, with each cause. `has_shapes` is whether any label holds
/// more than a box. If none does, the dataset is for detection, whatever its kpt_shape.
fn corrupt_images(folder: Folder, scanned: &[Scanned<Findings>], has_shapes: bool) -> Vec<(u32, String)> {
    let mut causes = Vec::new();
    for (number, (files, image)) in (0..).zip(folder.files.iter().zip(scanned)) {
        let picture =
            files.picture.as_ref().and_then(|path| corrupt::picture(path, image.size, image.cut_short));
        let labels = image.findings.iter().flat_map(|found| found.corrupt.iter().copied());
        let labels = labels.filter(|&cause| has_shapes || cause != corrupt::NO_KEYPOINTS);
        causes.extend(picture.into_iter().chain(labels).map(|cause| (number, cause.into())));
    }
    causes
}
