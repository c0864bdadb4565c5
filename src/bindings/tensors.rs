//! Reads torch's tensors through their Python methods, for callers whose time goes on just that.

use std::sync::{Mutex, PoisonError};

use numpy::ndarray::{Dimension, Ix1};
use numpy::{Element, PyArray, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyList;

pub fn declined() -> PyErr {
    PyValueError::new_err("these tensors are left to the caller")
}

pub fn require(condition: bool) -> PyResult<()> {
    if condition { Ok(()) } else { Err(declined()) }
}

/// Where the tensors of one call are. One that is elsewhere after all is still read, or else raises.
#[derive(Clone, Copy, PartialEq)]
pub enum Device {
    Cpu,
    Cuda,
    Other,
}

impl Device {
    pub fn of(tensor: &Bound<PyAny>) -> PyResult<Self> {
        let is = |name| tensor.getattr(name)?.is_truthy();
        if is(intern!(tensor.py(), "is_cpu"))? {
            return Ok(Self::Cpu);
        }
        Ok(if is(intern!(tensor.py(), "is_cuda"))? { Self::Cuda } else { Self::Other })
    }

    /// An array over the tensor's memory, or over its copy on the CPU.
    pub fn view<'py>(self, tensor: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let (cpu, numpy) = (intern!(tensor.py(), "cpu"), intern!(tensor.py(), "numpy"));
        if self == Self::Cpu {
            tensor.call_method0(numpy)
        } else {
            tensor.call_method0(cpu)?.call_method0(numpy)
        }
    }
}

/// A tensor of one axis. For a few numbers, a list takes a third of the time of a view.
pub fn listed(tensor: &Bound<PyAny>) -> PyResult<Vec<f64>> {
    let list = tensor.call_method0(intern!(tensor.py(), "tolist"))?.cast_into::<PyList>()?;
    let mut values = Vec::with_capacity(list.len());
    for value in list {
        values.push(value.extract()?);
    }
    Ok(values)
}

/// An array as `T`, whatever its type.
pub fn converted<'py, T: Element, D: Dimension>(
    array: Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyArray<T, D>>> {
    array.cast_into().or_else(|error| {
        let array = error.into_inner();
        Ok(array.call_method1("astype", (T::get_dtype(array.py()),))?.cast_into()?)
    })
}

/// A copy in row-major order. For a small array, that takes less time than borrowing it does.
pub fn copied<T: Element + Copy, D: Dimension>(array: &Bound<PyArray<T, D>>) -> PyResult<Vec<T>> {
    if array.is_c_contiguous() {
        return Ok(array.to_vec()?);
    }
    let mut values = Vec::with_capacity(array.len());
    array.try_readonly()?.as_array().iter().for_each(|&value| values.push(value));
    Ok(values)
}

/// An array of one axis, of any type.
pub fn widened(array: Bound<PyAny>) -> PyResult<Vec<f64>> {
    match array.cast::<PyArray<f32, Ix1>>() {
        Ok(singles) => Ok(copied(singles)?.iter().map(|&value| value.into()).collect()),
        Err(_) => copied(&converted::<f64, Ix1>(array)?),
    }
}

/// The last tensor that was read from the CPU, and its view, which shows any later edit to its numbers.
/// Making a view takes four times as long as checking one.
#[derive(Default)]
pub struct RecentView(Mutex<Option<(Py<PyAny>, Py<PyAny>)>>);

impl RecentView {
    pub fn of<'py>(&self, tensor: &Bound<'py, PyAny>, device: Device) -> PyResult<Bound<'py, PyAny>> {
        if device != Device::Cpu {
            return device.view(tensor);
        }
        let py = tensor.py();
        // No Python code runs under this lock: an entry is moved out before it is used or dropped.
        let swap =
            |entry| std::mem::replace(&mut *self.0.lock().unwrap_or_else(PoisonError::into_inner), entry);
        // The base of a view is a tensor with the memory and the layout that this one had then.
        let is_current = |array: &Py<PyAny>| {
            let then = array.bind(py).getattr(intern!(py, "base"))?;
            tensor.call_method1(intern!(py, "is_set_to"), (then,))?.is_truthy()
        };
        let array = match swap(None) {
            Some((known, array)) if known.is(tensor) && is_current(&array)? => array.into_bound(py),
            _ => device.view(tensor)?,
        };
        swap(Some((tensor.clone().unbind(), array.clone().unbind())));
        Ok(array)
    }
}
