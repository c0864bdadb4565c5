//! The file readers.

use std::path::PathBuf;

use pyo3::prelude::*;

use super::dataset::Dataset;
use super::run;
use crate::base::error::Warning;
use crate::dataset::{Checks, MAX_CLASSES};
use crate::read::coco::{Reading, Source, Tuning};
use crate::read::columns::Columns;
use crate::read::csv::Text;
use crate::read::yolo::Yolo;
use crate::read::{ImageFiles, file, image_size, table, voc};

/// Id, file of boxes, and picture.
impl FromPyObject<'_, '_> for ImageFiles {
    type Error = PyErr;

    fn extract(value: Borrowed<PyAny>) -> PyResult<Self> {
        let (id, boxes, picture): (crate::base::id::Id, _, _) = value.extract()?;
        Ok(Self { id: id.to_string(), boxes, picture })
    }
}

/// Whether rows are normalised, their keypoints' shape, and the count of classes.
impl FromPyObject<'_, '_> for Yolo {
    type Error = PyErr;

    fn extract(value: Borrowed<PyAny>) -> PyResult<Self> {
        value.extract().map(|(normalized, keypoints, classes)| Self { normalized, keypoints, classes })
    }
}

/// `tuning` is the share and window sizes, and whether layouts are learnt; only tests give it.
#[pyfunction]
#[pyo3(signature = (path, checks, threads, tuning=None))]
fn read_coco(
    py: Python,
    path: PathBuf,
    checks: Checks,
    threads: Option<usize>,
    tuning: Option<(u64, usize, bool)>,
) -> PyResult<Dataset> {
    let tuning = tuning.map_or_else(Tuning::default, |(share_bytes, window_bytes, learn_layouts)| Tuning {
        share_bytes: Some(share_bytes.max(1)),
        window_bytes,
        learn_layouts,
    });
    let name = path.display().to_string();
    run(py, threads, |workers| {
        Reading { source: Source::File(&path), name: &name, checks, tuning, workers }.read()
    })
    .map(Into::into)
}

#[pyfunction]
fn read_yolo(
    py: Python,
    source: &str,
    files: Vec<ImageFiles>,
    listed: bool,
    checks: Checks,
    yolo: Yolo,
    threads: Option<usize>,
) -> PyResult<Dataset> {
    run(py, threads, |workers| yolo.read(source, &files, listed, checks, workers)).map(Into::into)
}

#[pyfunction]
fn read_voc(
    py: Python,
    source: &str,
    files: Vec<ImageFiles>,
    listed: bool,
    checks: Checks,
    threads: Option<usize>,
) -> PyResult<Dataset> {
    run(py, threads, |workers| voc::read(source, &files, listed, checks, workers)).map(Into::into)
}

#[pyfunction]
fn read_image_sizes(py: Python<'_>, path: PathBuf) -> PyResult<Vec<(Bound<'_, PyAny>, f64, f64)>> {
    let sizes = run(py, None, |workers| table::image_sizes(Text::open(&path, workers)?, workers))?;
    sizes.into_iter().map(|(id, [width, height])| Ok((id.to_python(py)?, width, height))).collect()
}

#[pyfunction]
fn read_class_rows(py: Python, path: PathBuf) -> PyResult<Vec<Vec<String>>> {
    run(py, None, |workers| table::class_rows(Text::open(&path, workers)?, workers))
}

#[pyfunction]
fn read_head(py: Python, path: PathBuf) -> PyResult<Vec<u8>> {
    run(py, None, |_| file::head(&path))
}

#[pyfunction]
fn read_bytes(py: Python, path: PathBuf, limit: u64) -> PyResult<Vec<u8>> {
    let mut bytes = Vec::new();
    run(py, None, |_| file::read(&path, limit, &mut bytes)).map(|()| bytes)
}

#[pyfunction]
fn class_label<'py>(py: Python<'py>, text: &str) -> PyResult<Bound<'py, PyAny>> {
    crate::base::id::Id::label(text).to_python(py)
}

#[pyfunction]
fn folded(name: &Bound<pyo3::types::PyString>) -> String {
    crate::base::id::folded(&name.to_string_lossy())
}

/// Adds the warnings that finding the files gave: code, count and message.
#[pyfunction]
fn with_warnings(dataset: &Dataset, warnings: Vec<(String, usize, String)>) -> Dataset {
    let mut dataset = crate::dataset::Dataset::clone(&dataset.0);
    dataset
        .warnings
        .extend(warnings.into_iter().map(|(code, count, message)| Warning::new(&code, count, message)));
    dataset.into()
}

/// Columns of text, as the user described them.
#[pyclass(frozen, module = "boxscore._core")]
struct TextColumns {
    columns: Columns,
    checks: Checks,
}

#[pymethods]
impl TextColumns {
    /// The box format of `checks` counts only if it was `given`.
    #[new]
    fn new(names: Vec<String>, checks: Checks, given: bool) -> PyResult<Self> {
        let columns = Columns::typed(&names, checks.side, given.then_some(checks.box_format))?;
        Ok(Self { checks: Checks { box_format: columns.box_format, ..checks }, columns })
    }

    #[getter]
    fn names_image(&self) -> bool {
        self.columns.image.is_some()
    }

    fn read_per_image(
        &self,
        py: Python,
        source: &str,
        files: Vec<ImageFiles>,
        listed: bool,
        threads: Option<usize>,
    ) -> PyResult<Dataset> {
        run(py, threads, |workers| self.columns.read_per_image(source, &files, listed, self.checks, workers))
            .map(Into::into)
    }

    fn read_per_class(
        &self,
        py: Python,
        source: &str,
        files: Vec<(PathBuf, String)>,
        threads: Option<usize>,
    ) -> PyResult<Dataset> {
        run(py, threads, |workers| self.columns.read_per_class(source, &files, self.checks, workers))
            .map(Into::into)
    }
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("MAX_CLASSES", MAX_CLASSES)?;
    module.add("IMAGE_EXTENSIONS", image_size::EXTENSIONS)?;
    module.add_class::<TextColumns>()?;
    module.add_function(wrap_pyfunction!(class_label, module)?)?;
    module.add_function(wrap_pyfunction!(folded, module)?)?;
    module.add_function(wrap_pyfunction!(read_bytes, module)?)?;
    module.add_function(wrap_pyfunction!(read_head, module)?)?;
    module.add_function(wrap_pyfunction!(with_warnings, module)?)?;
    module.add_function(wrap_pyfunction!(read_class_rows, module)?)?;
    module.add_function(wrap_pyfunction!(read_coco, module)?)?;
    module.add_function(wrap_pyfunction!(read_image_sizes, module)?)?;
    module.add_function(wrap_pyfunction!(read_voc, module)?)?;
    module.add_function(wrap_pyfunction!(read_yolo, module)?)
}
