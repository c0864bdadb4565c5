//! faster-coco-eval's entries, which cannot be looked into, and the pairs that they match.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList, PyTuple};

use super::coco_entries::CocoCell;
use crate::compat::coco_cells::Cell;
use crate::state;

/// A cell in one area range. Unlike a dict, it is no work for the garbage collector, and is quick to pickle.
#[pyclass(frozen, module = "boxscore._core")]
pub struct OpaqueEntry {
    pub(super) cell: Py<CocoCell>,
    pub(super) area: u8,
}

#[pymethods]
impl OpaqueEntry {
    #[new]
    fn new(cell: Py<CocoCell>, area: u8) -> Self {
        Self { cell, area }
    }

    fn __reduce_ex__<'py>(&self, py: Python<'py>, _protocol: i32) -> PyResult<Bound<'py, PyTuple>> {
        (py.get_type::<Self>(), (&self.cell, self.area)).into_pyobject(py)
    }
}

/// The highest IoU at which each pair matches, under its ids as "RESULT_ANNOTATION".
#[pyfunction]
pub fn coco_pairs<'py>(entries: &Bound<'py, PyList>) -> PyResult<Bound<'py, PyDict>> {
    let (py, mut pairs) = (entries.py(), Vec::new());
    let matched = PyDict::new(py);
    for entry in entries.iter().filter(|entry| !entry.is_none()) {
        let entry = entry.cast::<OpaqueEntry>()?.get();
        let cell = entry.cell.get();
        pairs.clear();
        pairs.extend(cell.cell.pairs_in(entry.area));
        pairs.dedup_by_key(|pair| (pair.prediction, pair.truth));
        for pair in &pairs {
            let truth = cell.cell.truths[pair.truth as usize].position;
            let result = cell.cell.predictions[pair.prediction as usize].position as usize;
            let key = format!("{}_{}", id(py, &cell.result_ids, result)?, id(py, &cell.truth_ids, truth)?);
            let known = matched.get_item(&key)?.map(|iou| iou.extract::<f64>()).transpose()?;
            if known.is_none_or(|known| known < pair.iou) {
                matched.set_item(key, pair.iou)?;
            }
        }
    }
    Ok(matched)
}

fn id(py: Python, ids: &Option<Py<PyAny>>, position: usize) -> PyResult<u64> {
    ids.as_ref().map_or(Ok(position as u64 + 1), |ids| ids.bind(py).get_item(position)?.extract())
}

impl CocoCell {
    /// The cell as bytes, and the ids of its own records, to which its positions then point.
    pub(super) fn packed<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(Bound<'py, PyBytes>, Bound<'py, PyTuple>)> {
        let (mut cell, ids) = (Cell::clone(&self.cell), self.ids(py)?.concat());
        let truths = cell.truths.len() as u32;
        cell.truths.iter_mut().zip(0..).for_each(|(truth, position)| truth.position = position);
        cell.predictions.iter_mut().zip(truths..).for_each(|(one, position)| one.position = position);
        Ok((PyBytes::new(py, &state::pack(&cell)?), PyTuple::new(py, ids)?))
    }

    pub(super) fn unpacked(bytes: &[u8], ids: &Bound<PyAny>) -> PyResult<Self> {
        let ids = || Some(ids.clone().unbind());
        Ok(Self { cell: Arc::new(state::unpack(bytes)?), truth_ids: ids(), result_ids: ids() })
    }
}
