//! Arrays as input. A plain NumPy array is read where it lies, and Python converts anything else.

use numpy::{
    Element, PyArrayDescrMethods, PyArrayDyn, PyArrayMethods, PyReadonlyArray1, PyReadonlyArrayDyn,
    PyUntypedArray, PyUntypedArrayMethods,
};
use pyo3::exceptions::PyTypeError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyDict, PyString};

use super::dataset::Dataset;
use super::run;
use super::shapes::ShapeColumn;
use crate::base::id::Id;
use crate::base::parallel::Workers;
use crate::dataset::{self, Checked};
use crate::geometry::Geometry;
use crate::read::ReadOptions;
use crate::read::arrays::{self, Arrays, BOXES, EntryReader, KEYS};
use crate::read::table::batch::{Column, Values};

/// Room is reserved from the labels' lengths, which are not checked yet, and so only up to this many rows.
const MAX_RESERVED_ROWS: usize = 1 << 22;

/// Copying an array of fewer numbers is quicker than recording that it is borrowed.
const LEAST_BORROWED: usize = 1 << 10;

enum Numbers<'py, T: Element> {
    Lent(PyReadonlyArrayDyn<'py, T>),
    Copied(Vec<T>),
}

impl<T: Element> Numbers<'_, T> {
    fn as_slice(&self) -> PyResult<&[T]> {
        match self {
            Self::Lent(array) => Ok(array.as_slice()?),
            Self::Copied(numbers) => Ok(numbers),
        }
    }
}

enum Borrowed<'py> {
    Integers(Numbers<'py, i64>),
    Doubles(Numbers<'py, f64>),
    Singles(Numbers<'py, f32>),
    /// Positions in a list of ids.
    Coded(PyReadonlyArray1<'py, i64>, Vec<Id>),
}

fn borrow<'py, T: Element>(value: &Bound<'py, PyAny>) -> Option<Numbers<'py, T>> {
    let array = value.cast::<PyArrayDyn<T>>().ok()?;
    if array.len() < LEAST_BORROWED {
        return array.to_vec().ok().map(Numbers::Copied);
    }
    array.try_readonly().ok().filter(|array| array.as_slice().is_ok()).map(Numbers::Lent)
}

fn widen<'py, T: Element + Copy + Into<i64>>(value: &Bound<'py, PyAny>) -> Option<Borrowed<'py>> {
    let numbers = borrow::<T>(value)?.as_slice().ok()?.iter().map(|&item| item.into()).collect();
    Some(Borrowed::Integers(Numbers::Copied(numbers)))
}

impl<'py> Borrowed<'py> {
    /// A plain array with its number of rows, if it holds boxes or, where `rows` is known, a value for each.
    fn plain(value: &Bound<'py, PyAny>, rows: Option<usize>) -> Option<(Self, usize)> {
        let array = value.cast_exact::<PyUntypedArray>().ok().filter(|array| array.is_c_contiguous())?;
        let rows = match (array.shape(), rows) {
            (&[count, 4], None) => count,
            (&[count], Some(rows)) if count == rows => rows,
            _ => return None,
        };
        let dtype = array.dtype();
        let borrowed = match (dtype.kind(), dtype.itemsize()) {
            (b'f', 8) => Self::Doubles(borrow(value)?),
            (b'f', 4) => Self::Singles(borrow(value)?),
            (b'i', 8) => Self::Integers(borrow(value)?),
            (b'i', 4) => widen::<i32>(value)?,
            (b'u', 1) => widen::<u8>(value)?,
            (b'b', 1) => widen::<bool>(value)?,
            _ => return None,
        };
        Some((borrowed, rows))
    }

    fn view(&self) -> PyResult<Column<'_>> {
        let values = match self {
            Self::Integers(values) => Values::Integers(values.as_slice()?),
            Self::Doubles(values) => Values::Doubles(values.as_slice()?),
            Self::Singles(values) => Values::Singles(values.as_slice()?),
            Self::Coded(codes, ids) => Values::Ids { codes: codes.as_slice()?, ids },
        };
        Ok(Column { values, nulls: None })
    }
}

/// Takes the columns out of an input's mappings.
struct Unpacker<'a, 'py> {
    /// Given a mapping's position, a key and the number of rows, it returns the column or raises its fault.
    convert: &'a Bound<'py, PyAny>,
    has_shapes: bool,
    /// Each column's position, its key, and whether it is required.
    wanted: Vec<(usize, Bound<'py, PyString>, bool)>,
}

impl<'py> Unpacker<'_, 'py> {
    fn column(
        &self,
        (index, entry): (usize, &Bound<'py, PyAny>),
        key: &Bound<'py, PyString>,
        rows: Option<usize>,
        required: bool,
    ) -> PyResult<Option<(Borrowed<'py>, usize)>> {
        // Boxes beside shapes always go through Python, which knows whether the geometry reads them.
        if let Ok(dict) = entry.cast_exact::<PyDict>()
            && (rows.is_some() || !self.has_shapes)
        {
            match dict.get_item(key)?.map(|value| Borrowed::plain(&value, rows)) {
                None if !required => return Ok(None),
                Some(Some(plain)) => return Ok(Some(plain)),
                _ => {}
            }
        }
        let value = self.convert.call1((index, key, rows))?;
        if value.is_none() {
            return Ok(None);
        }
        let coded = || {
            let (codes, ids): (PyReadonlyArray1<i64>, _) = value.extract().ok()?;
            rows.filter(|rows| *rows == codes.len()).map(|rows| (Borrowed::Coded(codes, ids), rows))
        };
        let column = Borrowed::plain(&value, rows).or_else(coded);
        column.map(Some).ok_or_else(|| PyTypeError::new_err(format!("{key} was not converted")))
    }

    /// Lends one mapping's arrays to `read`.
    fn lend<T>(
        &self,
        entry: (usize, &Bound<'py, PyAny>),
        read: impl FnOnce(&Arrays) -> PyResult<T>,
    ) -> PyResult<T> {
        let shapes: Option<ShapeColumn> =
            if self.has_shapes { self.convert.call1((entry.0, "shapes", 0))?.extract()? } else { None };
        let shapes = shapes.as_ref().map(ShapeColumn::rows).transpose()?;
        let boxes = self.column(entry, intern!(self.convert.py(), "boxes"), None, true)?;
        let rows = shapes.as_ref().map(Vec::len).or(boxes.as_ref().map(|boxes| boxes.1)).unwrap_or(0);
        let unboxed = boxes.is_none();
        let boxes =
            boxes.map_or_else(|| Borrowed::Integers(Numbers::Copied(vec![0; 4 * rows])), |boxes| boxes.0);
        let mut borrowed = [const { None }; KEYS.len()];
        for (position, key, required) in &self.wanted {
            borrowed[*position] = self.column(entry, key, Some(rows), *required)?.map(|column| column.0);
        }
        let numbers = boxes.view()?;
        let mut columns: [Column; KEYS.len()] = Default::default();
        columns[BOXES].values = Values::Fours(&numbers);
        for (column, borrowed) in columns.iter_mut().zip(&borrowed) {
            if let Some(borrowed) = borrowed {
                *column = borrowed.view()?;
            }
        }
        read(&Arrays { columns: &columns, rows, unboxed, shapes })
    }
}

/// What the mappings hold besides boxes. `Contents` in `_io/arrays.py` describes the fields.
#[derive(Default, FromPyObject)]
pub struct Contents {
    geometry: Geometry,
    unread: Vec<Geometry>,
    sizes: Vec<Option<[f64; 2]>>,
}

impl FromPyObject<'_, '_> for Geometry {
    type Error = PyErr;

    fn extract(value: pyo3::Borrowed<PyAny>) -> PyResult<Self> {
        Ok(value.extract::<PyBackedStr>()?.parse()?)
    }
}

/// `mappings` is a list with one per image or, if `flat`, a list of one that has a column of image ids.
/// `federated` says that the images have LVIS's lists. Without `contents`, there are only boxes.
#[pyfunction]
#[pyo3(signature = (name, mappings, options, contents, *, flat, federated, convert))]
pub fn read_arrays<'py>(
    name: &str,
    mappings: Vec<Bound<'py, PyAny>>,
    options: ReadOptions,
    contents: Option<Contents>,
    flat: bool,
    federated: bool,
    convert: &Bound<'py, PyAny>,
) -> PyResult<Dataset> {
    let py = convert.py();
    let Contents { geometry, unread, sizes } = contents.unwrap_or_default();
    let keyed = |(position, required): (usize, _)| (position, PyString::intern(py, KEYS[position]), required);
    let wanted = arrays::wanted(options.side, flat, federated).into_iter().map(keyed).collect();
    let unpacker = Unpacker { convert, has_shapes: geometry.has_shapes(), wanted };
    let finish =
        |dataset, options: ReadOptions| Ok(options.amend(dataset::Dataset { unread, ..dataset })?.into());
    if let ([columns], true) = (&mappings[..], flat) {
        let read = |arrays: &Arrays| {
            run(py, options.threads, |workers| arrays::read_flat(name, arrays, geometry, &options, workers))
        };
        return finish(unpacker.lend((0, columns), read)?, options);
    }

    let length = |entry: &Bound<PyAny>| {
        let labels = entry.cast::<PyDict>().ok()?.get_item(intern!(py, "labels")).ok()??;
        labels.cast::<PyUntypedArray>().ok().map(|array| array.len())
    };
    let rows = mappings.iter().filter_map(length).fold(0, usize::saturating_add);
    let mut reader = EntryReader::new(name, mappings.len(), rows.min(MAX_RESERVED_ROWS), geometry, &options)?;
    reader.set_sizes(&sizes);
    // The interpreter lock stays held, since an entry takes less time than getting the lock back may.
    for (index, entry) in mappings.iter().enumerate() {
        py.check_signals()?;
        let labels = |key: &str| if federated { convert.call1((index, key, 0))?.extract() } else { Ok(None) };
        unpacker.lend((index, entry), |arrays| {
            let checked = Checked::new(labels("neg_category_ids")?, labels("not_exhaustive_category_ids")?);
            Ok(reader.add(index, arrays, checked)?)
        })?;
    }
    finish(reader.finish(Workers::new(Some(1), None))?, options)
}
