//! The count of work done, which Python's loops add to and the command shows.

use pyo3::prelude::*;

use crate::base::progress;

#[pyfunction]
pub fn begin_progress(stage: &str, total: usize) -> PyResult<()> {
    progress::begin(stage.parse()?, total);
    Ok(())
}

#[pyfunction]
pub fn advance_progress(count: usize) {
    progress::advance(count);
}

#[pyfunction]
pub fn current_progress() -> (&'static str, u64, u64) {
    let (stage, done, total) = progress::current();
    (stage.name(), done, total)
}
