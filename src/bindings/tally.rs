//! A binned classifier's tally, and the plain values that its pickles hold.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArrayDyn, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyType;

use super::classifier::Classification;
use crate::base::memory::room;
use crate::classifier::bins::{Bin, Binning, Histogram};
use crate::classifier::tally;

#[pyclass(frozen, module = "boxscore._core")]
pub struct BinCounts(pub tally::Tally);

/// Users' pickles hold these keys. A histogram is its shift and its bins, each of which is four numbers:
/// the least score, the greatest, the positives and the negatives.
#[derive(FromPyObject, IntoPyObject)]
#[pyo3(from_item_all)]
struct TallyState<Bins, Cells> {
    size: usize,
    histograms: Vec<(u32, Bins)>,
    multi_label: bool,
    one_hot: bool,
    right: u64,
    cells: Cells,
    top: (u32, Bins),
    ranks: Vec<u64>,
    normalized: bool,
}

type SavedTally<'py> = TallyState<Bound<'py, PyArray1<f64>>, Bound<'py, PyArray1<i64>>>;

#[pymethods]
impl BinCounts {
    #[new]
    fn new(
        limit: usize,
        threshold: f64,
        state: TallyState<PyReadonlyArray1<f64>, PyReadonlyArrayDyn<i64>>,
    ) -> PyResult<Self> {
        let histogram = |(shift, bins): &(u32, PyReadonlyArray1<f64>)| {
            let bin = |&[low, high, positives, negatives]: &[f64; 4]| Bin { low, high, positives, negatives };
            Ok(Histogram { shift: *shift, bins: bins.as_slice()?.as_chunks().0.iter().map(bin).collect() })
        };
        room::<f64>([state.histograms.iter().map(|(_, bins)| bins.len()).sum()])?;
        let TallyState { size, multi_label: flagged, one_hot, right, normalized, .. } = state;
        Ok(Self(tally::Tally {
            binning: Binning { limit, threshold },
            histograms: state.histograms.iter().map(histogram).collect::<PyResult<_>>()?,
            top: histogram(&state.top)?,
            cells: tally::copy_cells(state.cells.as_slice()?, state.cells.len())?,
            ranks: state.ranks,
            size,
            flagged,
            one_hot,
            right,
            normalized,
        }))
    }

    #[staticmethod]
    #[pyo3(signature = (batch, *, held, limit, threshold, one_hot))]
    fn count(
        py: Python,
        batch: &Classification,
        held: Option<&Self>,
        limit: usize,
        threshold: f64,
        one_hot: bool,
    ) -> PyResult<Self> {
        let (held, binning) = (held.map(|held| &held.0), Binning { limit, threshold });
        batch.run(py, |batch, workers| tally::Tally::add(held, binning, batch, one_hot, workers)).map(Self)
    }

    fn merged(&self, py: Python, other: &Self) -> PyResult<Self> {
        Ok(Self(py.detach(|| self.0.merged(&other.0))?))
    }

    fn state<'py>(&self, py: Python<'py>) -> PyResult<SavedTally<'py>> {
        room::<Bin>([self.0.bins()])?;
        let flat = |histogram: &Histogram| {
            let bins = histogram.bins.iter().map(|bin| [bin.low, bin.high, bin.positives, bin.negatives]);
            (histogram.shift, bins.collect::<Vec<_>>().into_flattened().into_pyarray(py))
        };
        let tally::Tally { size, flagged: multi_label, one_hot, right, normalized, .. } = self.0;
        let (histograms, top) = (self.0.histograms.iter().map(flat).collect(), flat(&self.0.top));
        let cells = tally::copy_cells(&self.0.cells, self.0.cells.len())?.into_pyarray(py);
        let ranks = self.0.ranks.clone();
        Ok(TallyState { size, histograms, multi_label, one_hot, right, cells, top, ranks, normalized })
    }

    fn __reduce__<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(Bound<'py, PyType>, (usize, f64, SavedTally<'py>))> {
        Ok((py.get_type::<Self>(), (self.0.binning.limit, self.0.binning.threshold, self.state(py)?)))
    }
}
