//! COCO data that Python has already parsed.

use std::borrow::Cow;
use std::sync::Arc;

use jiter::JsonValue;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyBytes, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};

use super::run;
use crate::base::error::Error;
use crate::dataset::{Dataset, Side};
use crate::geometry::Fault;
use crate::read::coco::record::{self, CATEGORY_KEYS, IMAGE_KEYS, JsonFields, Record, Sink};
use crate::read::coco::rules::{BBOX, KEYS, PRESENT, RecordRules, SCORE};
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

/// Whether a value is more than a placeholder for a mask or for keypoints. It is not converted.
fn is_filled(value: &Bound<PyAny>) -> bool {
    match value.len() {
        _ if value.is_instance_of::<PyString>() => false,
        Ok(1) if value.is_instance_of::<PyList>() => {
            value.get_item(0).and_then(|item| item.len()).ok() != Some(0)
        }
        length => length.is_ok_and(|length| length > 0),
    }
}

/// Hands `visit` the values of `keys` in each record of `list`. `convert` sees the values before its own.
fn each_record<const N: usize>(
    list: &Bound<PyAny>,
    keys: [Option<&str>; N],
    convert: impl Fn(usize, &Bound<PyAny>, &JsonFields<N>) -> PyResult<JsonValue<'static>>,
    mut visit: impl FnMut(usize, &JsonFields<N>) -> PyResult<()>,
) -> PyResult<()> {
    let keys: Vec<_> = keys
        .into_iter()
        .enumerate()
        .filter_map(|(place, key)| Some((place, PyString::intern(list.py(), key?))))
        .collect();
    let (mut values, mut filled) = ([const { JsonValue::Null }; N], Vec::new());
    for (index, record) in list.try_iter()?.enumerate() {
        list.py().check_signals()?;
        let record = record?;
        let dict = record.cast::<PyDict>().ok();
        let length = dict.map(|dict| dict.len());
        filled.drain(..).for_each(|place: usize| values[place] = JsonValue::Null);
        for (place, key) in &keys {
            let found = match dict {
                // Most records have only the first few keys, and the rest need no looking for.
                Some(_) if length == Some(filled.len()) => break,
                Some(dict) => dict.get_item(key)?,
                None => record.get_item(key).ok(),
            };
            if let Some(found) = found {
                values[*place] = convert(*place, &found, &values)?;
                filled.push(*place);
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
    each_record(
        list,
        keys.map(Some),
        |_, value, _| json(value, 2),
        |number, values| {
            items.push(convert(values).map_err(|fault| Error::record(place, number as u64, &fault, ""))?);
            Ok(())
        },
    )?;
    Ok(items)
}

/// `data` is a COCO dict, or a list of records.
pub fn read(name: &str, data: &Bound<PyAny>, rules: RecordRules) -> PyResult<Dataset> {
    let checks = rules.checks;
    let records = |list: &Bound<PyAny>, key: &str| -> PyResult<Vec<Sink>> {
        let (place, mut rules) = (coco::place(name, key), rules);
        let first = PyList::new(list.py(), list.try_iter()?.take(1).collect::<PyResult<Vec<_>>>()?)?;
        each_record(
            &first,
            KEYS.map(Some),
            |_, value, _| json(value, 2),
            |_, first| {
                // Looking for names in every record would slow down the many lists that have none.
                rules = rules.named_as(first).for_first(first, &place)?;
                Ok(())
            },
        )?;
        let mut sink = Sink::new(rules, place, list.len()?);
        let keys = std::array::from_fn(|key| rules.reads(key).then_some(KEYS[key]));
        let convert = |key, value: &Bound<PyAny>, values: &JsonFields<{ KEYS.len() }>| match rules
            .only_notes(key, &values[BBOX])
        {
            true => Ok(if is_filled(value) { PRESENT } else { JsonValue::Null }),
            false => json(value, 2),
        };
        each_record(list, keys, convert, |_, values| {
            if key.is_empty() && checks.side == Side::Truth && values[SCORE] != JsonValue::Null {
                coco::refuse_swapped::<()>(name)?;
            }
            let record = Record::new(values, &mut sink);
            let added = sink.add(record);
            Ok(added.map_err(|fault| fault.refusal(sink.records, &sink.builder))?)
        })?;
        Ok(vec![sink])
    };
    let assemble = |document: Document| {
        if let Some(rules) = document.rules_for_masks(rules) {
            return read(name, data, rules);
        }
        let dataset = run(data.py(), None, |workers| document.assemble(name, checks, workers))?;
        if !rules.ids_only {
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
