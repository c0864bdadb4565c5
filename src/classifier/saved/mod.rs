//! A folder of pictures for each class, against the text that YOLO's `predict` saves for each picture.

pub mod files;
pub mod lines;
mod pairing;
mod rankings;

use std::path::{Path, PathBuf};

use files::{ClassFolder, Picture};
use rankings::Rankings;
pub use rankings::Scored;

use crate::base::error::{Error, Result};
use crate::base::parallel::Workers;

pub struct SavedRun {
    pub pictures: Vec<Picture>,
    pub scored: Scored,
    /// The files of predictions that belong to no picture.
    pub unused: Vec<PathBuf>,
}

/// `split` is the folder that holds the classes' folders, and `predictions` the one that holds the text.
pub fn read(split: &Path, classes: &[ClassFolder], predictions: &Path, workers: Workers) -> Result<SavedRun> {
    let pictures = files::pictures(split, classes, workers)?;
    let texts = files::texts(predictions, workers)?;
    let read = pairing::pair(split, classes, &pictures, predictions, &texts).and_then(|pairs| {
        let paths: Vec<&Path> = pairs.files.iter().map(|&file| texts[file].as_path()).collect();
        Ok((Rankings::read(predictions, &paths, workers)?, pairs.unused))
    });
    // A detector leaves some pictures without a file or with an empty one, which would hide the real cause.
    let (rankings, unused) = read.map_err(|error| match error {
        Error::Input(_) => lines::detections_among(predictions, &texts).unwrap_or(error),
        _ => error,
    })?;
    let scored = rankings.score(split, classes, &pictures, predictions)?;
    Ok(SavedRun { pictures, scored, unused: unused.into_iter().map(|file| texts[file].clone()).collect() })
}
