//! Saves and loads engine values, as files and as bytes.

use std::fs::File;
use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::ledger::Ledger;
use super::run;
use crate::{ledger, state};

#[derive(Serialize, Deserialize)]
struct Evaluator {
    /// The arguments that it was made with, as JSON.
    settings: String,
    ledger: ledger::Ledger,
}

pub fn dump<'py>(py: Python<'py>, value: &(impl Serialize + Sync)) -> PyResult<Bound<'py, PyBytes>> {
    let mut bytes = Vec::new();
    run(py, None, |workers| state::write(value, &mut bytes, workers))?;
    Ok(PyBytes::new(py, &bytes))
}

pub fn load<T: DeserializeOwned + Send>(py: Python, bytes: &[u8]) -> PyResult<T> {
    run(py, None, |workers| state::read(bytes, bytes.len() as u64, "the pickle", workers))
}

#[pyfunction]
fn dump_evaluator<'py>(py: Python<'py>, settings: String, ledger: &Ledger) -> PyResult<Bound<'py, PyBytes>> {
    dump(py, &Evaluator { settings, ledger: ledger.snapshot() })
}

#[pyfunction]
fn save_evaluator(py: Python, settings: String, ledger: &Ledger, path: PathBuf) -> PyResult<()> {
    let (evaluator, file) = (Evaluator { settings, ledger: ledger.snapshot() }, File::create(path)?);
    run(py, None, |workers| state::write(&evaluator, &file, workers))?;
    Ok(py.detach(|| file.sync_all())?)
}

#[derive(FromPyObject)]
enum Saved<'py> {
    Bytes(Bound<'py, PyBytes>),
    File(PathBuf),
}

#[pyfunction]
fn load_evaluator(py: Python, saved: Saved) -> PyResult<(String, Ledger)> {
    let Evaluator { settings, ledger } = match saved {
        Saved::Bytes(bytes) => load(py, bytes.as_bytes())?,
        Saved::File(path) => {
            let (file, name) = (File::open(&path)?, path.display().to_string());
            let length = file.metadata()?.len();
            run(py, None, |workers| state::read(file, length, &name, workers))?
        }
    };
    Ok((settings, ledger.into()))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(dump_evaluator, module)?)?;
    module.add_function(wrap_pyfunction!(load_evaluator, module)?)?;
    module.add_function(wrap_pyfunction!(save_evaluator, module)?)
}
