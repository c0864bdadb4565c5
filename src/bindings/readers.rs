//! The readers of COCO data and of per-image files, and the small files that accompany boxes.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};

use super::dataset::Dataset;
use super::{parsed, run};
use crate::base::error::Warning;
use crate::base::id::Id;
use crate::dataset::Side;
use crate::read::coco::rules::RecordRules;
use crate::read::coco::{Reading, Source, Tuning};
use crate::read::columns::ColumnRoles;
use crate::read::csv::Text;
use crate::read::folder::{Folder, ImageFiles};
use crate::read::yolo::Yolo;
use crate::read::{ReadOptions, dota, table, text, voc};

/// `data` is a path, the bytes of a file, or what Python parsed. With `ids_only`, results are read as
/// pycocotools reads them, without the names that they may add to their ids.
#[pyfunction]
#[pyo3(signature = (name, data, options, *, ids_only=false))]
pub fn read_coco(name: &str, data: &Bound<PyAny>, options: ReadOptions, ids_only: bool) -> PyResult<Dataset> {
    let (rules, tuning, store) =
        (RecordRules::new(&options, ids_only), Tuning::default(), options.store.as_ref());
    let read = |source| {
        run(data.py(), options.threads, |workers| {
            Reading { source, name, rules, tuning, store, workers }.read()
        })
    };
    let path: Option<PathBuf> = data.is_instance_of::<PyString>().then(|| data.extract()).transpose()?;
    let dataset = match (&path, data.cast::<PyBytes>()) {
        (Some(path), _) => read(Source::File(path)),
        (_, Ok(bytes)) => read(Source::Bytes(bytes.as_bytes())),
        _ => parsed::read(name, data, rules),
    };
    Ok(options.amend(dataset?)?.into())
}

/// The fields that the readers need of `Found` in `_io/folders.py`.
#[derive(FromPyObject)]
pub struct Found {
    /// Each image's id, its file of boxes and its picture.
    files: Vec<(Id, Option<PathBuf>, Option<PathBuf>)>,
    listed: bool,
    classes: Option<usize>,
}

/// `format` is "yolo", "voc", "dota", "text" or "devkit". `class_names` is called for each file's class, and
/// only if the files turn out to be per class. `warnings` are those of the search for the files.
#[pyfunction]
#[pyo3(signature = (name, found, options, *, format, class_names, warnings))]
pub fn read_files(
    name: &str,
    found: Found,
    options: ReadOptions,
    format: &str,
    class_names: &Bound<PyAny>,
    warnings: Vec<(String, (usize, String))>,
) -> PyResult<Dataset> {
    let (py, threads) = (class_names.py(), options.threads);
    let named = |(id, boxes, picture): (Id, _, _)| ImageFiles { id: id.to_string(), boxes, picture };
    let files: Vec<_> = found.files.into_iter().map(named).collect();
    let folder =
        Folder { source: name, files: &files, lists_images: found.listed, store: options.store.as_ref() };
    let mut dataset = match format {
        "yolo" => run(py, threads, |workers| Yolo::read(folder, found.classes, &options, workers)),
        "voc" => run(py, threads, |workers| voc::read(folder, &options, workers)),
        "dota" => {
            let classes: Vec<String> =
                if options.side == Side::Truth { Vec::new() } else { class_names.call0()?.extract()? };
            run(py, threads, |workers| dota::read(folder, &classes, &options, workers))
        }
        _ => {
            let roles: Vec<_> = options.columns.iter().map(|(role, _)| role).collect();
            let columns = ColumnRoles::typed(&roles, options.side, options.box_format)?;
            let classes: Option<Vec<String>> =
                columns.image.map(|_| class_names.call0()?.extract()).transpose()?;
            run(py, threads, |workers| match classes {
                Some(classes) => {
                    columns.read_per_class(folder, &classes, format == "devkit", &options, workers)
                }
                None => columns.read_per_image(folder, &options, workers),
            })
        }
    }?;
    let warning = |(code, (count, message)): (String, _)| Warning::new(&code, count, message);
    dataset.warnings.extend(warnings.into_iter().map(warning));
    Ok(options.amend(dataset)?.into())
}

#[pyfunction]
pub fn read_image_sizes(py: Python, path: PathBuf) -> PyResult<Vec<(Id, [f64; 2])>> {
    run(py, None, |workers| table::image_sizes(Text::open(&path, workers)?, workers))
}

#[pyfunction]
pub fn read_class_rows(py: Python, path: PathBuf) -> PyResult<Vec<Vec<String>>> {
    run(py, None, |workers| table::class_rows(Text::open(&path, workers)?, workers))
}

/// A file that is no longer than `limit` or, without one, enough of its start to tell what kind it is.
#[pyfunction]
pub fn read_text(py: Python, path: PathBuf, limit: Option<u64>) -> PyResult<String> {
    run(py, None, |_| limit.map_or_else(|| text::head(&path), |limit| text::read(&path, limit)))
}

/// With `padded`, 01 is the number 1, as it is among YOLO's rows and in a list of names.
#[pyfunction]
#[pyo3(signature = (text, *, padded=false))]
pub fn class_label(text: &Bound<PyString>, padded: bool) -> Id {
    let text = text.to_string_lossy();
    if padded { Id::padded_label(&text) } else { Id::label(&text) }
}
