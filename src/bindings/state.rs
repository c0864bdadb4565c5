//! Saves and loads engine values, as files and as bytes.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use pyo3::PyTypeInfo;
use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyType};

use super::ledger::Ledger;
use super::run;
use crate::ledger;
use crate::state::{self, Encoded, Evaluator};

/// Bytes in memory. A spilled ledger may have more than can be had, which must not end the process.
struct Memory(Vec<u8>);

impl Write for Memory {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.try_reserve(bytes.len())?;
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn dump<'py>(py: Python<'py>, value: &impl Encoded) -> PyResult<Bound<'py, PyBytes>> {
    let mut bytes = Memory(Vec::new());
    run(py, None, |workers| state::write(value, &mut bytes, workers))??;
    // Unlike `new`, this raises MemoryError.
    PyBytes::new_with(py, bytes.0.len(), |copy| {
        copy.copy_from_slice(&bytes.0);
        Ok(())
    })
}

/// What `__reduce__` returns for a class whose constructor takes the bytes of [`dump`].
pub type Pickle<'py> = (Bound<'py, PyType>, (Bound<'py, PyBytes>,));

pub fn pickle<'py, T: PyTypeInfo>(py: Python<'py>, value: &impl Encoded) -> PyResult<Pickle<'py>> {
    Ok((py.get_type::<T>(), (dump(py, value)?,)))
}

pub fn load<T: Encoded>(py: Python, bytes: &[u8]) -> PyResult<T> {
    load_within(py, bytes, None)
}

/// A ledger spills past its `share` of bytes.
pub fn load_within<T: Encoded>(py: Python, bytes: &[u8], share: Option<usize>) -> PyResult<T> {
    run(py, None, |workers| state::read(&mut &*bytes, bytes.len() as u64, "the pickle", share, workers))
}

fn evaluator(settings: String, mut ledgers: impl Iterator<Item = ledger::Ledger>) -> PyResult<Evaluator> {
    let ledger = ledgers.next().ok_or_else(|| PyValueError::new_err("an evaluator has a ledger"))?;
    Ok(Evaluator { settings, ledger, others: ledgers.collect() })
}

#[pyfunction]
pub fn dump_evaluator<'py>(
    py: Python<'py>,
    settings: String,
    ledgers: Vec<PyRef<Ledger>>,
) -> PyResult<Bound<'py, PyBytes>> {
    dump(py, &evaluator(settings, ledgers.iter().map(|ledger| ledger.snapshot()))?)
}

/// One or more ledgers that merge into this one. Each has a single batch, or about `bytes` of them at most.
#[pyfunction]
pub fn split_ledger(ledger: &Ledger, bytes: usize) -> Vec<Ledger> {
    ledger.snapshot().split(bytes).into_iter().map(Into::into).collect()
}

/// `changes` gives the text to save in place of a source, a file name or a message.
#[pyfunction]
pub fn save_evaluator(
    py: Python,
    settings: String,
    ledgers: Vec<PyRef<Ledger>>,
    changes: HashMap<String, String>,
    path: PathBuf,
) -> PyResult<()> {
    let evaluator = evaluator(settings, ledgers.iter().map(|ledger| ledger.snapshot().reworded(&changes)))?;
    let mut file = File::create(path)?;
    run(py, None, |workers| state::write(&evaluator, &mut file, workers))?
        .map_err(|error| PyOSError::new_err((error.raw_os_error(), error.to_string())))
}

#[derive(FromPyObject)]
pub enum Saved<'py> {
    Bytes(Bound<'py, PyBytes>),
    File(PathBuf),
}

/// None if they cannot be read, and then loading tells why.
#[pyfunction]
pub fn saved_settings(saved: Saved) -> Option<String> {
    match saved {
        Saved::Bytes(bytes) => state::first_settings(&mut bytes.as_bytes()),
        // A named pipe can be opened only once.
        Saved::File(path) if !path.is_file() => None,
        Saved::File(path) => state::first_settings(&mut File::open(path).ok()?),
    }
}

#[pyfunction]
pub fn load_evaluator(py: Python, saved: Saved, share: Option<usize>) -> PyResult<(String, Vec<Ledger>)> {
    let Evaluator { settings, ledger, others } = match saved {
        Saved::Bytes(bytes) => load_within(py, bytes.as_bytes(), share)?,
        Saved::File(path) => {
            let (file, name) = (File::open(&path)?, path.display().to_string());
            let length = file.metadata()?.len();
            run(py, None, |workers| state::read(&mut &file, length, &name, share, workers))?
        }
    };
    Ok((settings, [ledger].into_iter().chain(others).map(Into::into).collect()))
}
