//! Python's lists and dicts, made faster than `json.loads` and `copy.deepcopy` make them.

use jiter::{Jiter, NumberAny, NumberInt, Peek};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString};
use pyo3::{IntoPyObjectExt, intern};
use rustc_hash::FxHashMap;

/// What lies deeper is left to Python, which guards its own stack.
const MAX_DEPTH: u8 = 32;

struct Parser<'a, 'py> {
    py: Python<'py>,
    jiter: Jiter<'a>,
    keys: FxHashMap<Box<str>, Bound<'py, PyString>>,
    /// The items of the lists that are open.
    items: Vec<Bound<'py, PyAny>>,
}

fn invalid(error: impl ToString) -> PyErr {
    PyValueError::new_err(error.to_string())
}

impl<'py> Parser<'_, 'py> {
    fn key(&mut self, is_first: bool) -> PyResult<Option<Bound<'py, PyString>>> {
        let name = if is_first { self.jiter.known_object() } else { self.jiter.next_key() };
        Ok(name.map_err(invalid)?.map(|name| match self.keys.get(name) {
            Some(key) => key.clone(),
            None => self.keys.entry(name.into()).or_insert(PyString::intern(self.py, name)).clone(),
        }))
    }

    fn value(&mut self, peek: Peek, depth: u8) -> PyResult<Bound<'py, PyAny>> {
        let py = self.py;
        match peek {
            Peek::Array | Peek::Object if depth == MAX_DEPTH => Err(invalid("it is nested too deeply")),
            Peek::Array => {
                let (start, mut next) = (self.items.len(), self.jiter.known_array());
                while let Some(peek) = next.map_err(invalid)? {
                    let item = self.value(peek, depth + 1)?;
                    self.items.push(item);
                    next = self.jiter.array_step();
                }
                PyList::new(py, self.items.drain(start..)).map(Bound::into_any)
            }
            Peek::Object => {
                py.check_signals()?;
                let (dict, mut next) = (PyDict::new(py), self.key(true)?);
                while let Some(key) = next {
                    let peek = self.jiter.peek().map_err(invalid)?;
                    dict.set_item(key, self.value(peek, depth + 1)?)?;
                    next = self.key(false)?;
                }
                Ok(dict.into_any())
            }
            Peek::String => self.jiter.known_str().map_err(invalid)?.into_bound_py_any(py),
            Peek::True | Peek::False => self.jiter.known_bool(peek).map_err(invalid)?.into_bound_py_any(py),
            Peek::Null => self.jiter.known_null().map(|()| py.None().into_bound(py)).map_err(invalid),
            _ => match self.jiter.known_number(peek).map_err(invalid)? {
                NumberAny::Float(number) => number.into_bound_py_any(py),
                NumberAny::Int(NumberInt::Int(number)) => number.into_bound_py_any(py),
                NumberAny::Int(NumberInt::BigInt(number)) => number.into_bound_py_any(py),
            },
        }
    }
}

/// What `json.loads` gives. It raises ValueError on some text that `json.loads` takes, such as UTF-16.
#[pyfunction]
pub fn parse_json<'py>(py: Python<'py>, text: &[u8]) -> PyResult<Bound<'py, PyAny>> {
    let jiter = Jiter::new(text).with_allow_inf_nan();
    let mut parser = Parser { py, jiter, keys: FxHashMap::default(), items: Vec::new() };
    let peek = parser.jiter.peek().map_err(invalid)?;
    let value = parser.value(peek, 0)?;
    parser.jiter.finish().map(|()| value).map_err(invalid)
}

#[inline]
fn is_immutable(value: &Bound<PyAny>) -> bool {
    value.is_exact_instance_of::<PyFloat>()
        || value.is_exact_instance_of::<PyInt>()
        || value.is_exact_instance_of::<PyString>()
        || value.is_exact_instance_of::<PyBool>()
        || value.is_exact_instance_of::<PyBytes>()
        || value.is_none()
}

fn copied<'py>(
    value: &Bound<'py, PyAny>,
    memo: &Bound<'py, PyDict>,
    depth: u8,
) -> PyResult<Bound<'py, PyAny>> {
    let py = value.py();
    let address = PyInt::new(py, value.as_ptr().addr());
    if let Some(copy) = memo.get_item(&address)? {
        return Ok(copy);
    }
    if let (Ok(list), ..MAX_DEPTH) = (value.cast_exact::<PyList>(), depth) {
        let copy = list.get_slice(0, list.len());
        memo.set_item(address, &copy)?;
        for (place, item) in list.iter().enumerate().filter(|(_, item)| !is_immutable(item)) {
            copy.set_item(place, copied(&item, memo, depth + 1)?)?;
        }
        return Ok(copy.into_any());
    }
    if let (Ok(dict), ..MAX_DEPTH) = (value.cast_exact::<PyDict>(), depth)
        && dict.iter().all(|(key, _)| is_immutable(&key))
    {
        py.check_signals()?;
        let copy = dict.copy()?;
        memo.set_item(address, &copy)?;
        // Copying an item can run any code, so the dict is not being iterated then.
        for (key, item) in Vec::from_iter(dict.iter().filter(|(_, item)| !is_immutable(item))) {
            copy.set_item(key, copied(&item, memo, depth + 1)?)?;
        }
        return Ok(copy.into_any());
    }
    py.import(intern!(py, "copy"))?.call_method1(intern!(py, "deepcopy"), (value, memo))
}

/// What `copy.deepcopy` gives. `value` must outlive `memo`, which names its parts by their addresses.
#[pyfunction]
pub fn deep_copy<'py>(value: &Bound<'py, PyAny>, memo: &Bound<'py, PyDict>) -> PyResult<Bound<'py, PyAny>> {
    if is_immutable(value) { Ok(value.clone()) } else { copied(value, memo, 0) }
}
