//! The quick way in for a training loop's batch: a list with a dict of small arrays per image.
//!
//! It takes only what is plainly good. For anything else it gives up, and the general way in `_columns.py`
//! converts the input or words its fault.

use numpy::{
    Element, PyArrayDescrMethods, PyArrayDyn, PyArrayMethods, PyUntypedArray, PyUntypedArrayMethods,
};
use pyo3::exceptions::PyException;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use super::dataset::Dataset;
use crate::base::id::Id;
use crate::base::parallel::Workers;
use crate::dataset::{self, Builder, Checks, Image, Listing, Origin, Row, Side};
use crate::protocol::{CROWD, DIFFICULT};

/// Above this, the general way is as quick, and can be interrupted.
const MAX_ROWS: usize = 1 << 17;

struct Entry<'a, 'py> {
    dict: &'a Bound<'py, PyDict>,
    /// Turns a tensor, a list, a strided view or a subclass into a plain, contiguous array.
    convert: &'a Bound<'py, PyAny>,
}

impl Entry<'_, '_> {
    /// Fills `out` with a column of `width` values to a row, and returns whether the entry has it.
    fn column(&self, key: &Bound<PyString>, width: usize, out: &mut Vec<f64>) -> Option<bool> {
        out.clear();
        let Some(mut value) = self.dict.get_item(key).ok()? else { return Some(false) };
        if !value.cast_exact::<PyUntypedArray>().is_ok_and(|array| array.is_c_contiguous()) {
            value = self.convert.call1((value,)).map_err(|error| error.restore(key.py())).ok()?;
        }
        let array = value.cast::<PyUntypedArray>().ok()?;
        let fits = match array.shape() {
            [0] | [0, _] => return Some(true),
            [rows] => width == 1 && *rows <= MAX_ROWS,
            [rows, own] => width == *own && *rows <= MAX_ROWS,
            _ => false,
        };
        let dtype = array.dtype();
        let read = fits
            && match (dtype.kind(), dtype.itemsize()) {
                (b'f', 8) => widen(&value, out, |own: f64| own),
                (b'f', 4) => widen(&value, out, |own: f32| own.into()),
                (b'i', 8) => widen(&value, out, |own: i64| own as f64),
                (b'i', 4) => widen(&value, out, |own: i32| own.into()),
                (b'b', 1) => widen(&value, out, |own: bool| own.into()),
                (b'u', 1) => widen(&value, out, |own: u8| own.into()),
                _ => false,
            };
        read.then_some(true)
    }
}

fn widen<T: Element + Copy>(value: &Bound<PyAny>, out: &mut Vec<f64>, wide: impl Fn(T) -> f64) -> bool {
    let array = value.cast::<PyArrayDyn<T>>().ok().and_then(|array| array.try_readonly().ok());
    let values = array.as_ref().and_then(|array| array.as_slice().ok());
    values.map(|values| out.extend(values.iter().map(|&own| wide(own)))).is_some()
}

/// Without `ids`, images are numbered by position.
#[pyfunction]
fn from_entries(
    source: &str,
    checks: Checks,
    entries: Vec<Bound<PyAny>>,
    ids: Option<Vec<Id>>,
    convert: &Bound<PyAny>,
) -> PyResult<Option<Dataset>> {
    let dataset = read(source, checks, &entries, ids, convert);
    // The general way will meet an ordinary error again, but not a Ctrl-C.
    let py = convert.py();
    PyErr::take(py).filter(|error| !error.is_instance_of::<PyException>(py)).map_or(Ok(dataset), Err)
}

fn read(
    source: &str,
    checks: Checks,
    entries: &[Bound<PyAny>],
    ids: Option<Vec<Id>>,
    convert: &Bound<PyAny>,
) -> Option<Dataset> {
    let (py, truth) = (convert.py(), checks.side == Side::Truth);
    let origin = if ids.is_some() { Origin::Entries } else { Origin::Positions };
    let ids = ids.unwrap_or_else(|| (0..entries.len() as i64).map(Id::Int).collect());
    let count = |entry: &Bound<PyAny>| {
        let labels = entry.cast::<PyDict>().ok()?.get_item(intern!(py, "labels")).ok()??;
        labels.cast::<PyUntypedArray>().ok().map(|array| array.len())
    };
    let rows = entries.iter().filter_map(count).fold(0, usize::saturating_add);
    let mut builder = Builder::new(checks, String::new(), rows.min(MAX_ROWS));
    let [mut boxes, mut labels, mut values, mut crowds, mut difficult] = Default::default();
    let mut total = 0;

    for (entry, id) in entries.iter().zip(&ids) {
        let entry = Entry { dict: entry.cast().ok()?, convert };
        entry.column(intern!(py, "boxes"), 4, &mut boxes)?.then_some(())?;
        let count = boxes.len() / 4;
        let read = |key, required: bool, out: &mut Vec<f64>| {
            let present = entry.column(key, 1, out)?;
            (out.len() == count || !(present || required)).then_some(())
        };
        read(intern!(py, "labels"), true, &mut labels)?;
        read(if truth { intern!(py, "area") } else { intern!(py, "scores") }, !truth, &mut values)?;
        if truth {
            read(intern!(py, "iscrowd"), false, &mut crowds)?;
            read(intern!(py, "difficult"), false, &mut difficult)?;
            (!entry.dict.contains(intern!(py, "ignore")).ok()?).then_some(())?;
        }
        total += count;
        let binary = crowds.iter().chain(&difficult).all(|&flag: &f64| flag == 0.0 || flag == 1.0);
        if !binary || total > MAX_ROWS || values.iter().any(|value: &f64| value.is_nan()) {
            return None;
        }

        let image = builder.images.id(id);
        for (index, &coordinates) in boxes.as_chunks::<4>().0.iter().enumerate() {
            let flag = |column: &[f64], flag| if column.get(index) == Some(&1.0) { flag } else { 0 };
            // Below 2^24 a label is exact in every float type read here.
            let label = labels[index] as i32;
            let row = Row {
                coordinates,
                value: values.get(index).copied().unwrap_or(f64::NAN),
                class: builder.classes.int(label.into()),
                flags: flag(&crowds, CROWD) | flag(&difficult, DIFFICULT),
            };
            if !checks.accepts(&row) || f64::from(label) != labels[index] || label.unsigned_abs() >= 1 << 24 {
                return None;
            }
            builder.push(0, image, row);
        }
    }
    let listing =
        Listing { images: ids.into_iter().map(Image::new).collect(), complete: true, ..Listing::default() };
    let workers = Workers::new(Some(1), None);
    dataset::Dataset::assemble(source, checks, origin, listing, vec![builder], workers).ok().map(Into::into)
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(from_entries, module)?)
}
