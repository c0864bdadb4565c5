//! The entries of pycocotools' `evalImgs`: making them from cells, and reading them back.

use std::sync::Arc;

use numpy::ndarray::{ArrayView, Dimension, IntoDimension};
use numpy::{
    AllowTypeChange, Element, PyArrayLike1, PyArrayLike2, PyReadonlyArray1, PyReadonlyArray2, ToPyArray,
};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyByteArray, PyDict, PyFloat, PyList, PyString, PyTuple};
use pyo3::{IntoPyObjectExt, intern};

use super::coco::tables;
use super::coco_opaque::OpaqueEntry;
use super::run;
use crate::base::memory::room;
use crate::compat::coco_cells::{self, Cell, Outcomes, PER_WORD, PlacedCell};
use crate::compat::coco_tables::{Recorded, threshold_positions};
use crate::join::Join;
use crate::matching::Outcome;
use crate::protocol::Protocol;
use crate::refusal;

/// What gives a record's id for its position. Without one, the records are numbered from 1.
pub type Ids = Option<Py<PyAny>>;

/// The matches of one image and class, which its entries share.
#[pyclass(frozen, module = "boxscore._core")]
pub struct CocoCell {
    pub(super) cell: Arc<Cell>,
    pub(super) truth_ids: Ids,
    pub(super) result_ids: Ids,
}

fn ids<'py>(
    py: Python<'py>,
    ids: &Ids,
    positions: impl Iterator<Item = usize>,
) -> PyResult<Vec<Bound<'py, PyAny>>> {
    let id = |position: usize| match ids {
        Some(ids) => ids.bind(py).get_item(position),
        None => (position + 1).into_bound_py_any(py),
    };
    positions.map(id).collect()
}

/// As Python's `float`, which also reads text.
pub(super) fn number(value: &Bound<PyAny>) -> PyResult<f64> {
    value.extract().or_else(|_| value.py().get_type::<PyFloat>().call1((value,))?.extract())
}

impl CocoCell {
    /// The ids of the truths, and those of the predictions.
    pub(super) fn ids<'py>(&self, py: Python<'py>) -> PyResult<[Vec<Bound<'py, PyAny>>; 2]> {
        let Cell { truths, predictions, .. } = &*self.cell;
        Ok([
            ids(py, &self.truth_ids, truths.iter().map(|truth| truth.position))?,
            ids(py, &self.result_ids, predictions.iter().map(|prediction| prediction.position as usize))?,
        ])
    }
}

#[pymethods]
impl CocoCell {
    /// What an entry holds after `maxDet`, newly made. Given `zeros`, its arrays are fit only for a pickle.
    fn fields<'py>(
        &self,
        py: Python<'py>,
        area: u8,
        zeros: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let (cell, [truth_ids, result_ids]) = (&*self.cell, self.ids(py)?);
        let (rows, truths, results) = (cell.thresholds, truth_ids.len(), result_ids.len());
        let mut order: Vec<usize> = (0..truths).collect();
        order.sort_by_key(|&truth| cell.ignores(truth, area));
        let mut columns = vec![0; truths];
        order.iter().enumerate().for_each(|(column, &truth)| columns[truth] = column);

        // Each cell holds an id, and a result's also a flag.
        room::<[u8; 9]>([rows, results + truths])?;
        let (mut of_results, mut of_truths) = (vec![0.0; rows * results], vec![0.0; rows * truths]);
        for pair in cell.pairs_in(area) {
            let (result, truth) = (pair.prediction as usize, pair.truth as usize);
            let (result_id, truth_id) = (number(&result_ids[result])?, number(&truth_ids[truth])?);
            for row in pair.each_threshold() {
                of_results[row * results + result] = truth_id;
                of_truths[row * truths + columns[truth]] = result_id;
            }
        }
        let mut outcomes = Outcomes::new(rows);
        outcomes.add_cell(cell, area);
        let mut ignored = Vec::with_capacity(rows * results);
        for row in 0..rows {
            let words = outcomes.words.iter().skip(row / PER_WORD).step_by(outcomes.per_prediction());
            ignored.extend(words.map(|word| word.ignored >> (row % PER_WORD) & 1 == 1));
        }
        let flags: Vec<_> = order.iter().map(|&truth| i64::from(cell.ignores(truth, area))).collect();

        let (fields, arrays) = (PyDict::new(py), Arrays { py, zeros });
        fields.set_item(intern!(py, "dtIds"), result_ids)?;
        fields
            .set_item(intern!(py, "gtIds"), PyList::new(py, order.iter().map(|&truth| &truth_ids[truth]))?)?;
        fields.set_item(
            intern!(py, "dtMatches"),
            arrays.make((rows, results), &of_results, f64::to_ne_bytes)?,
        )?;
        fields
            .set_item(intern!(py, "gtMatches"), arrays.make((rows, truths), &of_truths, f64::to_ne_bytes)?)?;
        fields.set_item(intern!(py, "dtScores"), outcomes.scores)?;
        // NumPy makes floats of an empty list.
        let flags = match truths {
            0 => arrays.make((0,), &[], f64::to_ne_bytes)?,
            _ => arrays.make((truths,), &flags, i64::to_ne_bytes)?,
        };
        fields.set_item(intern!(py, "gtIgnore"), flags)?;
        fields.set_item(
            intern!(py, "dtIgnore"),
            arrays.make((rows, results), &ignored, |flag| [flag.into()])?,
        )?;
        Ok(fields)
    }

    #[new]
    fn new(packed: &[u8], ids: &Bound<PyAny>) -> PyResult<Self> {
        Self::unpacked(packed, ids)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        (py.get_type::<Self>(), self.packed(py)?).into_pyobject(py)
    }
}

struct Arrays<'py> {
    py: Python<'py>,
    /// For a shape and a type, gives the function and the arguments that make such an array of zeros.
    zeros: Option<Bound<'py, PyAny>>,
}

impl<'py> Arrays<'py> {
    /// NumPy's own way to pickle a small array takes several times as long as these calls, and stores zeros.
    fn make<T: Element + Copy + Default + PartialEq, const N: usize>(
        &self,
        shape: impl IntoDimension,
        values: &[T],
        bytes: fn(T) -> [u8; N],
    ) -> PyResult<Bound<'py, PyAny>> {
        static NDARRAY: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let (py, shape) = (self.py, shape.into_dimension());
        let Some(zeros) = &self.zeros else {
            let view = ArrayView::from_shape(shape, values).expect("there is a value for every cell");
            return Ok(view.to_pyarray(py).into_any());
        };
        let mut call = zeros.call1((PyTuple::new(py, shape.as_array_view())?, T::get_dtype(py)))?;
        if values.iter().any(|&value| value != T::default()) {
            let (shape, dtype): (Bound<PyAny>, Bound<PyAny>) = call.get_item(1)?.extract()?;
            let data = PyByteArray::new(py, &values.iter().copied().flat_map(bytes).collect::<Vec<_>>());
            call = (NDARRAY.import(py, "numpy", "ndarray")?, (shape, dtype, data)).into_bound_py_any(py)?;
        }
        Pickled(call.unbind()).into_bound_py_any(py)
    }
}

/// It is pickled as a function and its arguments, and so loads as their result.
#[pyclass(frozen, module = "boxscore._core")]
struct Pickled(Py<PyAny>);

#[pymethods]
impl Pickled {
    fn __reduce_ex__(&self, _protocol: i32) -> &Py<PyAny> {
        &self.0
    }
}

/// An entry of the class `kind`. `head` is its image, category, area range and cap.
pub(super) fn entry<'py>(
    kind: &Bound<'py, PyAny>,
    head: [&Bound<'py, PyAny>; 4],
    cell: &Bound<'py, CocoCell>,
    area: usize,
) -> PyResult<Bound<'py, PyAny>> {
    if kind.is(kind.py().get_type::<OpaqueEntry>()) {
        return OpaqueEntry { cell: cell.clone().unbind(), area: area as u8 }.into_bound_py_any(kind.py());
    }
    let (py, entry) = (kind.py(), kind.call0()?.cast_into::<PyDict>()?);
    let keys =
        [intern!(py, "image_id"), intern!(py, "category_id"), intern!(py, "aRng"), intern!(py, "maxDet")];
    keys.into_iter().zip(head).try_for_each(|(key, value)| entry.set_item(key, value))?;
    entry.setattr(intern!(py, "_cell"), cell)?;
    entry.setattr(intern!(py, "_area"), area)?;
    Ok(entry.into_any())
}

/// The objects that a selection had when it was matched.
#[pyclass(frozen, module = "boxscore._core")]
pub struct CocoScenes {
    pub(super) join: Join,
    pub(super) protocol: Protocol,
}

#[pymethods]
impl CocoScenes {
    /// `[category, area range, image]`, with None where an image has nothing of a category.
    #[expect(clippy::too_many_arguments, reason = "Python gives them by keyword")]
    fn entries<'py>(
        &self,
        kind: &Bound<'py, PyAny>,
        images: Vec<Bound<'py, PyAny>>,
        categories: Vec<Bound<'py, PyAny>>,
        ranges: Vec<Bound<'py, PyAny>>,
        cap: &Bound<'py, PyAny>,
        thresholds: Vec<f64>,
        truth_ids: Ids,
        result_ids: Ids,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, Self { join, protocol }) = (kind.py(), self);
        let shape = [join.classes.classes.len(), protocol.area_ranges.len(), join.images.len()];
        if shape != [categories.len(), ranges.len(), images.len()] {
            return Err(
                refusal!(Argument, "{shape:?} categories, area ranges and images were matched").into()
            );
        }
        let thresholds = threshold_positions(protocol, &thresholds)?;
        let cells = run(py, None, |workers| coco_cells::cells(join, protocol, &thresholds, workers))?;
        let entries = PyList::new(py, [py.None()])?.as_sequence().repeat(shape.iter().product())?;
        let shared = |ids: &Ids| ids.as_ref().map(|ids| ids.clone_ref(py));
        for PlacedCell { image, class, cell } in cells {
            py.check_signals()?;
            let (truth_ids, result_ids) = (shared(&truth_ids), shared(&result_ids));
            let cell = Bound::new(py, CocoCell { cell: Arc::new(cell), truth_ids, result_ids })?;
            for (area, range) in ranges.iter().enumerate() {
                let entry = entry(kind, [&images[image], &categories[class], range, cap], &cell, area)?;
                entries.set_item((class * ranges.len() + area) * images.len() + image, entry)?;
            }
        }
        Ok(entries.into_any())
    }
}

/// The tables of `[class, area]` runs of `entries`. A run has those at `images`, counted from its start.
/// An entry of the class `kind` is not opened if it still has its cell.
#[pyfunction]
pub fn coco_tables_of_entries<'py>(
    entries: &Bound<'py, PyList>,
    kind: &Bound<'py, PyAny>,
    starts: Vec<usize>,
    images: Vec<usize>,
    shape: [usize; 3],
    recalls: Vec<f64>,
    caps: Vec<i64>,
) -> PyResult<Bound<'py, PyDict>> {
    let (py, thresholds) = (entries.py(), shape[0]);
    let read = |&start: &usize| {
        py.check_signals()?;
        let mut parts = Vec::new();
        for image in &images {
            let entry = entries.get_item(start + image)?;
            if entry.is_none() {
                continue;
            }
            if let Some(cell) = unopened(&entry, kind, thresholds)? {
                parts.push(cell);
                continue;
            }
            if !matches!(parts.last(), Some(Recorded::Read(_))) {
                parts.push(Recorded::Read(Box::new(Outcomes::new(thresholds))));
            }
            if let Some(Recorded::Read(outcomes)) = parts.last_mut() {
                read_entry(&entry, outcomes)?;
            }
        }
        Ok(parts)
    };
    let recorded = starts.iter().map(read).collect::<PyResult<Vec<_>>>()?;
    tables(py, shape, &recalls, &caps, |tables, workers| tables.fill(&recorded, workers))
}

fn unopened(entry: &Bound<PyAny>, kind: &Bound<PyAny>, thresholds: usize) -> PyResult<Option<Recorded>> {
    let py = entry.py();
    if let Ok(OpaqueEntry { cell, area }) = entry.cast_exact::<OpaqueEntry>().map(Bound::get) {
        if cell.get().cell.thresholds != thresholds {
            return Err(
                refusal!(Argument, "iouThrs has changed since the matching; call evaluate() again").into()
            );
        }
        return Ok(Some(Recorded::Cell(cell.get().cell.clone(), *area)));
    }
    if entry.is_exact_instance_of::<PyDict>() || !entry.is_instance(kind)? {
        return Ok(None);
    }
    let Some(cell) = entry.getattr_opt(intern!(py, "_cell"))? else { return Ok(None) };
    Ok(match cell.cast::<CocoCell>().map(|cell| &cell.get().cell) {
        Ok(cell) if cell.thresholds == thresholds => {
            Some(Recorded::Cell(cell.clone(), entry.getattr(intern!(py, "_area"))?.extract()?))
        }
        _ => None,
    })
}

/// The values may be of any type that NumPy reads as numbers.
fn read_entry(entry: &Bound<PyAny>, outcomes: &mut Outcomes) -> PyResult<()> {
    let (py, thresholds, width) = (entry.py(), outcomes.thresholds, outcomes.per_prediction());
    let ignored = entry.get_item(intern!(py, "gtIgnore"))?;
    outcomes.positives += match ignored.extract::<PyReadonlyArray1<i64>>() {
        Ok(flags) => flags.as_array().iter().filter(|&&flag| flag == 0).count(),
        Err(_) => numbers(&ignored)?.iter().filter(|&&flag| flag == 0.0).count(),
    } as u64;

    let scores = numbers(&entry.get_item(intern!(py, "dtScores"))?)?;
    let (count, words) = (scores.len(), outcomes.add_image(scores.into_iter()));
    let mut read = |key: &Bound<PyString>, field: fn(&mut Outcome) -> &mut u64| {
        let value = entry.get_item(key)?;
        let mut set = |row: usize, column: usize| {
            *field(&mut words[column * width + row / PER_WORD]) |= 1 << (row % PER_WORD)
        };
        let fits = match value.extract::<PyReadonlyArray2<bool>>() {
            Ok(flags) => each_nonzero(&flags, (thresholds, count), &mut set),
            Err(_) => each_nonzero(
                &*value.extract::<PyArrayLike2<f64, AllowTypeChange>>()?,
                (thresholds, count),
                &mut set,
            ),
        };
        let misfit = || {
            refusal!(
                Argument,
                "an entry of evalImgs has {count} dtScores for {thresholds} IoU thresholds, and its {key} has \
                 another shape; call evaluate() again"
            )
        };
        PyResult::Ok(fits.then_some(()).ok_or_else(misfit)?)
    };
    read(intern!(py, "dtMatches"), |outcome| &mut outcome.hit)?;
    read(intern!(py, "dtIgnore"), |outcome| &mut outcome.ignored)
}

fn numbers(values: &Bound<PyAny>) -> PyResult<Vec<f64>> {
    match values.cast::<PyList>() {
        Ok(list) => list.iter().map(|value| value.extract()).collect(),
        Err(_) => Ok(values.extract::<PyArrayLike1<f64, AllowTypeChange>>()?.as_array().to_vec()),
    }
}

/// Visits each row and column that is not zero. Returns false, and visits nothing, if the shape is another.
fn each_nonzero<T: Element + Default + PartialEq>(
    matrix: &PyReadonlyArray2<T>,
    shape: (usize, usize),
    visit: &mut impl FnMut(usize, usize),
) -> bool {
    let matrix = matrix.as_array();
    if matrix.dim() != shape {
        return false;
    }
    for (row, values) in matrix.rows().into_iter().enumerate() {
        let set = values.iter().enumerate().filter(|(_, value)| **value != T::default());
        set.for_each(|(column, _)| visit(row, column));
    }
    true
}
