//! Saves and loads engine values, as files and as bytes.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::path::PathBuf;

use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::ledger::Ledger;
use super::run;
use crate::state::{self, Evaluator};

pub fn dump<'py>(py: Python<'py>, value: &(impl Serialize + Sync)) -> PyResult<Bound<'py, PyBytes>> {
    let mut bytes = Vec::new();
    run(py, None, |workers| Ok(state::write(value, &mut bytes, workers)))??;
    Ok(PyBytes::new(py, &bytes))
}

pub fn load<T: DeserializeOwned + Send>(py: Python, bytes: &[u8]) -> PyResult<T> {
    run(py, None, |workers| state::read(&mut &*bytes, bytes.len() as u64, "the pickle", workers))
}

#[pyfunction]
fn dump_evaluator<'py>(py: Python<'py>, settings: String, ledger: &Ledger) -> PyResult<Bound<'py, PyBytes>> {
    dump(py, &Evaluator { settings, ledger: ledger.snapshot() })
}

#[pyfunction]
fn ledger_sources(ledger: &Ledger) -> Vec<String> {
    ledger.snapshot().sources().collect::<BTreeSet<_>>().into_iter().map(String::from).collect()
}

/// The images' file names, and the messages.
#[pyfunction]
fn ledger_texts(ledger: &Ledger) -> (Vec<String>, Vec<String>) {
    let ledger = ledger.snapshot();
    (ledger.files().map(String::from).collect(), ledger.messages().map(String::from).collect())
}

/// `changes` gives the text to save in place of a source, a file name or a message.
#[pyfunction]
fn save_evaluator(
    py: Python,
    settings: String,
    ledger: &Ledger,
    changes: HashMap<String, String>,
    path: PathBuf,
) -> PyResult<()> {
    let evaluator = Evaluator { settings, ledger: ledger.snapshot().reworded(&changes) };
    let mut file = File::create(path)?;
    run(py, None, |workers| Ok(state::write(&evaluator, &mut file, workers)))?
        .map_err(|error| PyOSError::new_err((error.raw_os_error(), error.to_string())))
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
            run(py, None, |workers| state::read(&mut &file, length, &name, workers))?
        }
    };
    Ok((settings, ledger.into()))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(dump_evaluator, module)?)?;
    module.add_function(wrap_pyfunction!(ledger_sources, module)?)?;
    module.add_function(wrap_pyfunction!(ledger_texts, module)?)?;
    module.add_function(wrap_pyfunction!(load_evaluator, module)?)?;
    module.add_function(wrap_pyfunction!(save_evaluator, module)?)
}
