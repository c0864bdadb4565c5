//! Class folders, and a classifier's saved text.

use std::ffi::OsString;
use std::path::PathBuf;

use numpy::IntoPyArray;
use pyo3::prelude::*;

use super::run;
use super::sweep::Fields;
use crate::classifier::saved::files::{self, ClassFolder, Picture};
use crate::classifier::saved::{self, SavedRun, Scored};

#[derive(FromPyObject)]
pub struct GivenFolder {
    folder: PathBuf,
    name: String,
    in_split: bool,
    trained: bool,
}

fn class_folders(given: Vec<GivenFolder>) -> Vec<ClassFolder> {
    let convert =
        |GivenFolder { folder, name, in_split, trained }| ClassFolder { folder, name, in_split, trained };
    given.into_iter().map(convert).collect()
}

/// As strings, which Python makes many times faster than it makes paths.
fn paths(pictures: Vec<Picture>) -> Vec<OsString> {
    pictures.into_iter().map(|picture| picture.path.into()).collect()
}

#[pyfunction]
pub fn list_class_pictures(py: Python, split: PathBuf, classes: Vec<GivenFolder>) -> PyResult<Vec<OsString>> {
    run(py, None, |workers| files::pictures(&split, &class_folders(classes), workers).map(paths))
}

#[pyfunction]
pub fn read_saved_rankings(
    py: Python<'_>,
    split: PathBuf,
    classes: Vec<GivenFolder>,
    predictions: PathBuf,
) -> Fields<'_> {
    let SavedRun { pictures, scored, unused } =
        run(py, None, |workers| saved::read(&split, &class_folders(classes), &predictions, workers))?;
    let Scored { names, truth, predicted, top_k, printed, lacking, doubtful } = scored;
    dict!(py;
        pictures: paths(pictures),
        unused: Vec::from_iter(unused.into_iter().map(OsString::from)),
        names,
        truth: truth.into_pyarray(py),
        predicted: predicted.into_pyarray(py),
        top_k,
        printed: dict!(py; top1_acc: printed.top1, top5_acc: printed.top5, fitness: printed.fitness)?,
        lacking,
        doubtful,
    )
}
