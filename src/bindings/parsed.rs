//! COCO data that Python has already parsed.

use std::borrow::Cow;
use std::sync::Arc;

use jiter::JsonValue;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};

use super::run;
use crate::base::error::Error;
use crate::dataset::{Builder, Checks, Dataset, Side};
use crate::geometry::Fault;
use crate::read::coco::record::{self, CATEGORY_KEYS, GEOMETRY_KEYS, IMAGE_KEYS, JsonFields, Record, Sink};
use crate::read::coco::{self, Document};
use crate::read::repeats::check_records;

/// What JSON would have made of a value. `depth` is how many levels of lists and dicts are looked into.
fn json(value: &Bound<PyAny>, depth: u8) -> PyResult<JsonValue<'static>> {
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
    } else if depth > 0 && (value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>()) {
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
    } else if let Ok(plain) = value.call_method0("tolist")
        && !plain.hasattr("tolist")?
    {
        // NumPy's and torch's scalars and arrays.
        json(&plain, depth)?
    } else {
        value.extract().map_or_else(|_| JsonValue::Object(Arc::default()), JsonValue::Float)
    })
}

/// Hands `visit` the values of `keys` in each record of `list`.
fn each_record<const N: usize>(
    list: &Bound<PyAny>,
    keys: [Option<&str>; N],
    mut visit: impl FnMut(usize, &JsonFields<N>) -> PyResult<()>,
) -> PyResult<()> {
    let keys: Vec<_> = keys
        .into_iter()
        .enumerate()
        .filter_map(|(place, key)| Some((place, PyString::intern(list.py(), key?))))
        .collect();
    for (index, record) in list.try_iter()?.enumerate() {
        list.py().check_signals()?;
        let (record, mut values) = (record?, [const { JsonValue::Null }; N]);
        for (place, key) in &keys {
            let found = match record.cast::<PyDict>() {
                Ok(record) => record.get_item(key)?,
                Err(_) => record.get_item(key).ok(),
            };
            if let Some(found) = found {
                values[*place] = json(&found, 2)?;
            }
        }
        visit(index + 1, &values)?;
    }
    Ok(())
}

fn listed<T, const N: usize>(
    list: &Bound<PyAny>,
    place: &str,
    keys: [&str; N],
    convert: impl Fn(&JsonFields<N>) -> Fault<T>,
) -> PyResult<Vec<T>> {
    let mut items = Vec::new();
    each_record(list, keys.map(Some), |number, values| {
        items.push(convert(values).map_err(|fault| Error::record(place, number as u64, &fault, ""))?);
        Ok(())
    })?;
    Ok(items)
}

/// `data` is a COCO dict, or a list of records. Unless `named`, results are read by their ids alone.
pub fn read(name: &str, data: &Bound<PyAny>, checks: Checks, named: bool) -> PyResult<Dataset> {
    let records = |list: &Bound<PyAny>, key: &str| -> PyResult<Vec<Sink>> {
        let first = PyList::new(list.py(), list.try_iter()?.take(1).collect::<PyResult<Vec<_>>>()?)?;
        let checks = listed(&first, "", GEOMETRY_KEYS, |first| Ok(record::checks_for(first, checks)))?
            .pop()
            .unwrap_or(checks);
        // Looking for names in every record would slow down the many lists that have none.
        let has_names = |values: &JsonFields<2>| Ok(values.iter().any(|value| *value != JsonValue::Null));
        let named = named && listed(&first, "", ["file_name", "category_name"], has_names)?.contains(&true);
        let mut sink = Sink::new(Builder::new(checks, coco::place(name, key), list.len()?), named);
        each_record(list, record::record_keys(checks, named), |_, values| {
            if key.is_empty() && checks.side == Side::Truth && values[3] != JsonValue::Null {
                coco::refuse_swapped::<()>(name)?;
            }
            let record = Record::new(values, &mut sink);
            let added = sink.add(record);
            Ok(added.map_err(|fault| sink.builder.refusal(sink.records, &fault))?)
        })?;
        Ok(vec![sink])
    };
    let assemble = |document: Document| {
        let dataset = run(data.py(), None, |workers| document.assemble(name, checks, workers))?;
        if named {
            check_records(&dataset, checks, false)?;
        }
        Ok(dataset)
    };
    let mut document = Document::default();
    let Ok(data) = data.cast::<PyDict>() else {
        document.records = Some(records(data, "")?);
        return assemble(document);
    };
    let list = |key: &str| {
        data.get_item(key).map(|found| {
            found.filter(|list| list.is_instance_of::<PyList>() || list.is_instance_of::<PyTuple>())
        })
    };
    if let Some(images) = list("images")? {
        document.images = Some(listed(&images, &coco::place(name, "images"), IMAGE_KEYS, record::image)?);
    }
    if let Some(categories) = list("categories")? {
        document.categories =
            listed(&categories, &coco::place(name, "categories"), CATEGORY_KEYS, record::category)?;
    }
    for key in coco::list_keys(checks.side) {
        if let Some(list) = list(key)? {
            document.add_records(name, records(&list, key)?)?;
        }
    }
    assemble(document)
}
