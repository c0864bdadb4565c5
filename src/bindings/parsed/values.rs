//! The values in a record of Python's.

use std::borrow::Cow;
use std::sync::Arc;

use jiter::JsonValue;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};

use crate::base::id::Id;

/// What JSON would have made of a value. `depth` is how many levels of lists and dicts are looked into.
pub fn json(value: &Bound<PyAny>, depth: u8) -> PyResult<JsonValue<'static>> {
    Ok(if let Ok(number) = value.cast::<PyFloat>() {
        JsonValue::Float(number.value())
    } else if let Ok(flag) = value.cast::<PyBool>() {
        JsonValue::Bool(flag.is_true())
    } else if value.is_instance_of::<PyInt>() {
        value.extract().map(JsonValue::Int).or_else(|_| value.extract().map(JsonValue::BigInt))?
    } else if let Ok(text) = value.cast::<PyString>() {
        JsonValue::Str(Cow::Owned(text.to_string_lossy().into_owned()))
    } else if value.is_none() {
        JsonValue::Null
    } else if depth > 0 && is_list(value) {
        JsonValue::Array(Arc::new(
            value.try_iter()?.map(|item| json(&item?, depth - 1)).collect::<PyResult<_>>()?,
        ))
    } else if let Ok(text) = value.cast::<PyBytes>() {
        // pycocotools leaves a mask's counts so.
        JsonValue::Str(Cow::Owned(String::from_utf8_lossy(text.as_bytes()).into_owned()))
    } else if depth > 0
        && let Ok(fields) = value.cast::<PyDict>()
    {
        let field = |(key, item): (Bound<PyAny>, Bound<PyAny>)| {
            Ok((Cow::Owned(key.to_string()), json(&item, depth - 1)?))
        };
        JsonValue::Object(Arc::new(fields.copy()?.iter().map(field).collect::<PyResult<_>>()?))
    } else if let Some(plain) = unwrapped(value) {
        json(&plain, depth)?
    } else {
        value.extract().map_or_else(|_| JsonValue::Object(Arc::default()), JsonValue::Float)
    })
}

pub fn is_list(value: &Bound<PyAny>) -> bool {
    value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>()
}

/// Python's own value for one of NumPy's or torch's scalars and arrays.
fn unwrapped<'py>(value: &Bound<'py, PyAny>) -> Option<Bound<'py, PyAny>> {
    let method = intern!(value.py(), "tolist");
    let plain = value.call_method0(method).ok()?;
    let is_usual = plain.is_exact_instance_of::<PyFloat>()
        || plain.is_exact_instance_of::<PyInt>()
        || plain.is_exact_instance_of::<PyList>();
    (is_usual || !plain.hasattr(method).ok()?).then_some(plain)
}

/// Whether a value is more than a placeholder for a mask or for keypoints. It is not converted.
pub fn is_filled(value: &Bound<PyAny>) -> bool {
    if value.is_none() || value.is_instance_of::<PyString>() {
        return false;
    }
    match value.len() {
        Ok(1) if value.is_instance_of::<PyList>() => {
            value.get_item(0).and_then(|item| item.len()).ok() != Some(0)
        }
        length => length.is_ok_and(|length| length > 0),
    }
}

#[inline(always)]
pub fn exact_integer(value: &Bound<PyAny>) -> Option<i64> {
    value.cast_exact::<PyInt>().ok()?.extract().ok()
}

/// A float or an integer. A zero loses its sign, as in every reader.
#[inline(always)]
pub fn number(value: &Bound<PyAny>) -> Option<f64> {
    #[inline(never)]
    fn other(value: &Bound<PyAny>) -> Option<f64> {
        exact_integer(value).map(|number| number as f64).or_else(|| match json(value, 0).ok()? {
            JsonValue::Float(number) => Some(number + 0.0),
            JsonValue::Int(number) => Some(number as f64),
            _ => None,
        })
    }
    match value.cast_exact::<PyFloat>() {
        Ok(number) => Some(number.value() + 0.0),
        Err(_) => other(value),
    }
}

/// An integer of 64 bits, or text.
#[inline(never)]
pub fn id(value: &Bound<PyAny>) -> Option<Id> {
    exact_integer(value).map(Id::Int).or_else(|| match json(value, 0).ok()? {
        JsonValue::Int(number) => Some(Id::Int(number)),
        JsonValue::Float(number) => Id::whole(number).map(Id::Int),
        JsonValue::Str(text) => Some(text.as_ref().into()),
        _ => None,
    })
}

/// Reads an [`id`] in place, since moving one costs as much as reading it.
#[inline(always)]
pub fn set_id(slot: &mut Id, value: &Bound<PyAny>) -> Option<()> {
    match (slot, exact_integer(value)) {
        (Id::Int(slot), Some(number)) => *slot = number,
        (slot, _) => *slot = id(value)?,
    }
    Some(())
}

pub fn flag(value: &Bound<PyAny>) -> Option<bool> {
    match value.cast::<PyBool>() {
        Ok(flag) => Some(flag.is_true()),
        Err(_) => number(value).filter(|number| [0.0, 1.0].contains(number)).map(|number| number == 1.0),
    }
}

/// The items of a list, a tuple or an array.
#[inline(always)]
pub fn list(value: Bound<'_, PyAny>) -> Option<Bound<'_, PyList>> {
    #[inline(never)]
    fn other(value: Bound<'_, PyAny>) -> Option<Bound<'_, PyList>> {
        match value.cast_exact::<PyTuple>() {
            Ok(items) => Some(items.to_list()),
            Err(_) => unwrapped(&value)?.cast_into_exact().ok(),
        }
    }
    if value.is_exact_instance_of::<PyList>() { value.cast_into_exact().ok() } else { other(value) }
}

/// Fills `numbers` from a list of as many.
#[inline(always)]
pub fn set_numbers(numbers: &mut [f64], items: &Bound<PyList>) -> Option<()> {
    (items.len() == numbers.len()).then_some(())?;
    for (place, slot) in numbers.iter_mut().enumerate() {
        *slot = number(&items.get_item(place).ok()?)?;
    }
    Some(())
}

/// The bytes of a mask's run-length text.
pub fn counts<'a>(value: &'a Bound<PyAny>) -> Option<&'a [u8]> {
    match value.cast::<PyString>() {
        Ok(text) => text.to_str().ok().map(str::as_bytes),
        Err(_) => value.cast::<PyBytes>().ok().map(|text| text.as_bytes()),
    }
}

/// The size and the counts of a run-length mask.
pub fn rle<'py>(mask: &Bound<'py, PyDict>) -> Option<([f64; 2], Bound<'py, PyAny>)> {
    let mut size = [0.0; 2];
    set_numbers(&mut size, &list(mask.get_item(intern!(mask.py(), "size")).ok()??)?)?;
    Some((size, mask.get_item(intern!(mask.py(), "counts")).ok()??))
}
