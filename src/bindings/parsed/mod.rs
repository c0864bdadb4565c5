//! COCO data that Python has already parsed.

mod layout;
pub mod values;

use jiter::JsonValue;
use layout::Layout;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};
use values::{is_filled, is_list, json};

use super::run;
use crate::base::error::Error;
use crate::dataset::{Dataset, Side};
use crate::geometry::Fault;
use crate::read::coco::record::{self, CATEGORY_KEYS, IMAGE_KEYS, JsonFields, Record, Sink};
use crate::read::coco::rules::{BBOX, KEYS, PRESENT, RecordRules, RecordValues, SCORE};
use crate::read::coco::{self, Document};
use crate::read::repeats::check_records;

/// Looks for Ctrl-C at every so many records.
#[inline]
pub fn check_signals(py: Python, position: usize) -> PyResult<()> {
    if position.is_multiple_of(256) { py.check_signals() } else { Ok(()) }
}

/// The general path: it finds some keys in any mapping, and converts their values as JSON would.
struct Finder<'py, const N: usize> {
    keys: Vec<(usize, Bound<'py, PyString>)>,
    values: JsonFields<'static, N>,
    filled: Vec<usize>,
}

impl<'py, const N: usize> Finder<'py, N> {
    fn new(py: Python<'py>, keys: [&str; N], reads: impl Fn(usize) -> bool) -> Self {
        let keys =
            (0..N).filter(|&key| reads(key)).map(|key| (key, PyString::intern(py, keys[key]))).collect();
        Self { keys, values: [const { JsonValue::Null }; N], filled: Vec::new() }
    }

    /// `only_notes` says, from the values before it, whether it is enough to know that a key holds a shape.
    fn find(
        &mut self,
        record: &Bound<'py, PyAny>,
        only_notes: impl Fn(usize, &JsonFields<N>) -> bool,
    ) -> PyResult<&JsonFields<'static, N>> {
        let dict = record.cast_exact::<PyDict>().ok();
        let length = dict.map(|dict| dict.len());
        self.filled.drain(..).for_each(|place| self.values[place] = JsonValue::Null);
        for (place, key) in &self.keys {
            let found = match dict {
                // Most records have only the first few keys, and the rest need no looking for.
                Some(_) if length == Some(self.filled.len()) => break,
                Some(dict) => dict.get_item(key)?,
                // A defaultdict would make up the keys that it lacks.
                None if record.is_instance_of::<PyDict>() && !record.contains(key)? => None,
                None => record.get_item(key).ok(),
            };
            if let Some(found) = found {
                self.values[*place] = match only_notes(*place, &self.values) {
                    true if is_filled(&found) => PRESENT,
                    true => JsonValue::Null,
                    false => json(&found, 2)?,
                };
                self.filled.push(*place);
            }
        }
        Ok(&self.values)
    }
}

fn listed<T, const N: usize>(
    list: &Bound<PyAny>,
    place: &str,
    keys: [&str; N],
    convert: impl Fn(&JsonFields<N>) -> Fault<T>,
) -> PyResult<Vec<T>> {
    let mut finder = Finder::new(list.py(), keys, |_| true);
    let item = |(position, record): (usize, PyResult<_>)| {
        check_signals(list.py(), position)?;
        let item = convert(finder.find(&record?, |_, _| false)?);
        Ok(item.map_err(|fault| Error::record(place, position as u64 + 1, &fault, ""))?)
    };
    list.try_iter()?.enumerate().map(item).collect()
}

/// Reads the annotations or results of one list.
pub struct ListReader<'a, 'py> {
    pub sink: Sink,
    layout: Layout<'py>,
    finder: Finder<'py, { KEYS.len() }>,
    /// The input's name, if it is a bare list that should be truth. Scores then show that it is not.
    bare_truth: Option<&'a str>,
}

impl<'a, 'py> ListReader<'a, 'py> {
    /// `key` is the list's in its document, and is empty for a bare list.
    pub fn new(
        py: Python<'py>,
        [name, key]: [&'a str; 2],
        mut rules: RecordRules,
        first: Option<&Bound<'py, PyAny>>,
        capacity: usize,
    ) -> PyResult<Self> {
        let place = coco::place(name, key);
        if let Some(first) = first {
            let mut finder = Finder::new(py, KEYS, |_| true);
            let first = finder.find(first, |_, _| false)?;
            // Looking for names in every record would slow down the many lists that have none.
            rules = rules.named_as(first).for_first(first, &place)?;
        }
        Ok(Self {
            sink: Sink::new(rules, place, capacity),
            layout: Layout::default(),
            finder: Finder::new(py, KEYS, |key| rules.reads(key)),
            bare_truth: (key.is_empty() && rules.checks.side == Side::Truth).then_some(name),
        })
    }

    /// Returns the layout, if the record followed it.
    #[inline]
    pub fn add(&mut self, record: &Bound<'py, PyAny>) -> PyResult<Option<&Layout<'py>>> {
        check_signals(record.py(), self.sink.records as usize)?;
        if record.cast_exact().is_ok_and(|dict| self.layout.read(dict, &mut self.sink).is_some()) {
            return Ok(Some(&self.layout));
        }
        self.add_any(record).map(|()| None)
    }

    #[inline(never)]
    fn add_any(&mut self, given: &Bound<'py, PyAny>) -> PyResult<()> {
        let (rules, sink) = (self.sink.rules, &mut self.sink);
        let only_notes = |key, values: &RecordValues| rules.only_notes(key, &values[BBOX]);
        let values = self.finder.find(given, only_notes)?;
        if let Some(name) = self.bare_truth.filter(|_| values[SCORE] != JsonValue::Null) {
            coco::refuse_swapped::<()>(name)?;
        }
        let record = Record::new(values, sink);
        if let (Ok(record), Ok(dict)) = (&record, given.cast_exact()) {
            self.layout.learn(dict, record, values, &rules);
        }
        Ok(sink.add(record).map_err(|fault| fault.refusal(sink.records, &sink.builder))?)
    }
}

/// `data` is a COCO dict, or a list of records.
pub fn read(name: &str, data: &Bound<PyAny>, rules: RecordRules) -> PyResult<Dataset> {
    let checks = rules.checks;
    let records = |list: &Bound<PyAny>, key: &str| -> PyResult<Vec<Sink>> {
        let first = list.try_iter()?.next().transpose()?;
        let mut reader = ListReader::new(list.py(), [name, key], rules, first.as_ref(), list.len()?)?;
        for record in list.try_iter()? {
            reader.add(&record?)?;
        }
        Ok(vec![reader.sink])
    };
    let assemble = |document: Document| {
        if let Some(rules) = document.rules_for_masks(rules) {
            return read(name, data, rules);
        }
        let dataset = run(data.py(), None, |workers| document.assemble(name, checks, workers))?;
        if !rules.ids_only {
            run(data.py(), None, |workers| check_records(&dataset, checks, false, workers))?;
        }
        Ok(dataset)
    };
    let mut document = Document::default();
    let Ok(data) = data.cast::<PyDict>() else {
        document.records = Some(records(data, "")?);
        return assemble(document);
    };
    let list = |key: &str| data.get_item(key).map(|found| found.filter(is_list));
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
