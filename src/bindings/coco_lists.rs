//! A list of results, as `loadRes` finds it and as `evaluate` does. Its owner may edit it at any time.
//!
//! Python keeps what was found in arrays of objects, which the garbage collector does not walk through.

use numpy::{IntoPyArray, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyInt, PyList, PySet, PyString};
use rustc_hash::FxHashMap;

use super::dataset::Dataset;
use super::parsed::{ListReader, check_signals, values};
use super::run;
use crate::dataset::Row;
use crate::geometry;
use crate::geometry::mask::rle;
use crate::geometry::mask::spans::Size;
use crate::read::ReadOptions;
use crate::read::coco::Document;
use crate::read::coco::rules::{KEYS, RecordRules};

type Objects<'py> = PyReadonlyArray1<'py, Py<PyAny>>;

/// A set of objects, as a bit for each 16 bytes of memory. A list's records mostly lie side by side.
#[derive(Default)]
struct Addresses {
    pages: Vec<[u64; 16]>,
    places: FxHashMap<usize, usize>,
    /// The page that was used last, and its place in `pages`.
    last: Option<(usize, usize)>,
}

impl Addresses {
    /// The page, the word in it, and the bit in that.
    fn locate(object: &Bound<PyAny>) -> (usize, usize, u64) {
        let slot = object.as_ptr().addr() / 16;
        (slot / 1024, slot / 64 % 16, 1 << (slot % 64))
    }

    /// Returns whether the object is new.
    #[inline]
    fn insert(&mut self, object: &Bound<PyAny>) -> bool {
        let (page, word, bit) = Self::locate(object);
        let place = match self.last {
            Some((last, place)) if last == page => place,
            _ => {
                let place = *self.places.entry(page).or_insert(self.pages.len());
                self.pages.resize(self.places.len(), [0; 16]);
                self.last.insert((page, place)).1
            }
        };
        let word = &mut self.pages[place][word];
        std::mem::replace(word, *word | bit) & bit == 0
    }

    fn contains(&self, object: &Bound<PyAny>) -> bool {
        let (page, word, bit) = Self::locate(object);
        self.places.get(&page).is_some_and(|&place| self.pages[place][word] & bit != 0)
    }
}

/// Whether one of `others` is itself among `records`.
#[pyfunction]
pub fn shares_records(records: Objects, others: &Bound<PyList>) -> PyResult<bool> {
    let mut addresses = Addresses::default();
    others.iter().for_each(|record| _ = addresses.insert(&record));
    Ok(records.as_slice()?.iter().any(|record| addresses.contains(record.bind(others.py()))))
}

/// A number with which `f64` computes as Python does. An integer calls `note`.
#[inline(always)]
fn exact(value: &Bound<PyAny>, note: impl FnOnce()) -> Option<f64> {
    if let Ok(number) = value.cast_exact::<PyFloat>() {
        return Some(number.value());
    }
    note();
    values::exact_integer(value).filter(|number| number.unsigned_abs() < 1 << 26).map(|number| number as f64)
}

/// Each result's box and area, as `loadRes` takes them from one of its shapes.
#[derive(Default)]
struct Measures {
    boxes: Vec<[f64; 4]>,
    areas: Vec<f64>,
    /// For results that have boxes, a bit for each coordinate that is an integer.
    integers: Vec<u8>,
    points: Vec<[f64; 2]>,
}

impl Measures {
    /// None if Python has to measure the shape.
    #[inline(always)]
    fn push(&mut self, shape: &Bound<PyAny>, measure: Measure) -> Option<()> {
        let (bounds, area) = match measure {
            Measure::Box => {
                let (numbers, mut bits) =
                    (shape.cast_exact::<PyList>().ok().filter(|list| list.len() == 4)?, 0);
                let mut bounds = [0.0; 4];
                for (place, slot) in bounds.iter_mut().enumerate() {
                    *slot = exact(&numbers.get_item(place).ok()?, || bits |= 1 << place)?;
                }
                self.integers.push(bits);
                (bounds, None)
            }
            Measure::Mask => {
                let ([height, width], counts) = values::rle(shape.cast_exact().ok()?)?;
                let mask = rle::measure(values::counts(&counts)?, Size::new(height, width).ok()?).ok()?;
                (mask.bounds.map(f64::from), Some(f64::from(mask.area)))
            }
            Measure::Keypoints => {
                let numbers = shape.cast_exact::<PyList>().ok()?;
                let number = |place| exact(&numbers.get_item(place).ok()?, || ()).filter(|n| !n.is_nan());
                self.points.clear();
                for place in (0..numbers.len().max(1)).step_by(3) {
                    self.points.push([number(place)?, number(place + 1)?]);
                }
                let [[left, top], [right, bottom]] = geometry::corners(self.points.iter().copied());
                ([left, top, right - left, bottom - top], None)
            }
        };
        self.boxes.push(bounds);
        self.areas.push(area.unwrap_or(bounds[2] * bounds[3]));
        Some(())
    }
}

crate::named! {
    /// The shape that gives every result its area.
    #[derive(Debug, Clone, Copy, PartialEq)]
    pub enum Measure {
        Box = "bbox",
        Mask = "segmentation",
        Keypoints = "keypoints",
    }
}

/// The object that is the key `name` of `dict`, which dicts like it can find by its address.
fn own_key<'py>(dict: &Bound<'py, PyDict>, name: &str) -> Bound<'py, PyString> {
    let mut keys = dict.keys().into_iter().filter_map(|key| key.cast_into_exact::<PyString>().ok());
    keys.find(|key| key == name).unwrap_or_else(|| PyString::intern(dict.py(), name))
}

/// Whether two ids that are not Python's integers are surely the same key of a dict.
fn is_same_id(one: &Bound<PyAny>, other: &Bound<PyAny>) -> bool {
    one.is(other) || (one.is_exact_instance_of::<PyString>() && one.eq(other).unwrap_or(false))
}

/// What `loadRes` takes from its results: `_ListSurvey` in `_core.pyi` describes it. `written` are the keys
/// that it would write. None unless the records are distinct dicts with an image, a category and a `shape`.
#[pyfunction]
pub fn survey_results<'py>(
    list: &Bound<'py, PyList>,
    shape: &str,
    written: Vec<Bound<'py, PyString>>,
) -> PyResult<Option<Bound<'py, PyDict>>> {
    let (py, count, measure) = (list.py(), list.len(), shape.parse::<Measure>()?);
    let Some(first) = list.iter().next().and_then(|first| first.cast_into_exact::<PyDict>().ok()) else {
        return Ok(None);
    };
    let [image_key, label_key, shape_key, score_key, mask_key] =
        ["image_id", "category_id", measure.name(), "score", "segmentation"]
            .map(|name| own_key(&first, name));
    let (mut records, mut labels) = (Vec::with_capacity(count), Vec::with_capacity(count));
    let (mut images, mut starts, mut addresses) = (Vec::<Py<PyAny>>::new(), Vec::new(), Addresses::default());
    let mut measures = Measures {
        boxes: Vec::with_capacity(count),
        areas: Vec::with_capacity(count),
        ..Measures::default()
    };
    let mut is_measured = true;
    let (mut untouched, mut masked, mut last_number) = (true, true, None);
    for (position, record) in list.iter().enumerate() {
        check_signals(py, position)?;
        let Ok(dict) = record.cast_exact::<PyDict>() else { return Ok(None) };
        let (Some(image), Some(label), Some(shape), true) = (
            dict.get_item(&image_key)?,
            dict.get_item(&label_key)?,
            dict.get_item(&shape_key)?,
            addresses.insert(&record),
        ) else {
            return Ok(None);
        };
        let goes_on = match values::exact_integer(&image) {
            Some(number) => last_number == Some(number),
            None => images.last().is_some_and(|last| is_same_id(&image, last.bind(py))),
        };
        if !goes_on {
            last_number = values::exact_integer(&image);
            images.push(image.unbind());
            starts.push(position as isize);
        }
        is_measured = is_measured && measures.push(&shape, measure).is_some();
        masked = masked && dict.contains(&mask_key)?;
        // Counting the keys that were found mostly shows that there are no others.
        if untouched {
            let found = 3 + usize::from(dict.contains(&score_key)?);
            if dict.len() > found + usize::from(masked && measure != Measure::Mask) {
                untouched = written.iter().all(|key| matches!(dict.contains(key), Ok(false)));
            }
        }
        labels.push(label.unbind());
        records.push(record.unbind());
    }
    starts.push(records.len() as isize);
    let measures = is_measured.then_some(measures).map(|Measures { boxes, areas, integers, .. }| {
        let boxes = boxes.into_flattened().into_pyarray(py).reshape([areas.len(), 4])?;
        dict!(py; boxes, areas: areas.into_pyarray(py), integers: integers.into_pyarray(py))
    });
    let [records, labels, images] = [records, labels, images].map(|objects| objects.into_pyarray(py));
    let (starts, measures) = (starts.into_pyarray(py), measures.transpose()?);
    dict!(py; records, labels, images, starts, measures, untouched, masked).map(Some)
}

/// Writes what `loadRes` writes into results that have boxes. Without `replace`, a key that a record has
/// gained since it was surveyed stays.
#[pyfunction]
pub fn complete_boxes<'py>(
    py: Python<'py>,
    records: Objects<'py>,
    boxes: PyReadonlyArray2<f64>,
    integers: PyReadonlyArray1<u8>,
    replace: bool,
    crowd_flags: bool,
    polygons: bool,
) -> PyResult<()> {
    let number = |value: f64, is_integer: bool| match is_integer {
        true => PyInt::new(py, value as i64).into_any(),
        false => PyFloat::new(py, value).into_any(),
    };
    let [mask_key, area_key, id_key, crowd_key] =
        ["segmentation", "area", "id", "iscrowd"].map(|name| PyString::intern(py, name));
    let measures = boxes.as_slice()?.as_chunks().0.iter().zip(integers.as_slice()?);
    for (position, (record, (&[x, y, width, height], bits))) in
        records.as_slice()?.iter().zip(measures).enumerate()
    {
        check_signals(py, position)?;
        let record = record.bind(py).cast::<PyDict>()?;
        let all_integers = |coordinates: u8| bits & coordinates == coordinates;
        if polygons && !record.contains(&mask_key)? {
            let (left, right) = (number(x, all_integers(0b0001)), number(x + width, all_integers(0b0101)));
            let (top, bottom) = (number(y, all_integers(0b0010)), number(y + height, all_integers(0b1010)));
            let outline = PyList::new(py, [&left, &top, &left, &bottom, &right, &bottom, &right, &top])?;
            record.set_item(&mask_key, PyList::new(py, [outline])?)?;
        }
        let area = number(width * height, all_integers(0b1100));
        let [id, crowd] = [position + 1, 0].map(|value| PyInt::new(py, value).into_any());
        let crowd = crowd_flags.then_some((&crowd_key, crowd));
        for (key, value) in [(&area_key, area), (&id_key, id)].into_iter().chain(crowd) {
            if replace || !record.contains(key)? {
                record.set_item(key, value)?;
            }
        }
    }
    Ok(())
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct ListSurvey<'py> {
    records: Objects<'py>,
    images: Objects<'py>,
    starts: PyReadonlyArray1<'py, isize>,
}

/// Reads the surveyed results of some `runs` as they are now, and returns them with any areas. `unwritten`
/// are the areas of results that have not been completed. None if a result's image or id has been changed,
/// or its area is no number.
#[pyfunction]
pub fn read_surveyed<'py>(
    py: Python<'py>,
    survey: ListSurvey<'py>,
    runs: PyReadonlyArray1<isize>,
    unwritten: Option<PyReadonlyArray1<f64>>,
    options: ReadOptions,
) -> PyResult<Option<Bound<'py, PyDict>>> {
    let (records, images) = (survey.records.as_slice()?, survey.images.as_slice()?);
    let (starts, unwritten) = (survey.starts.as_slice()?, unwritten.as_ref().map(|areas| areas.as_array()));
    let runs = runs.as_slice()?.iter().map(|&run| run as usize);
    let positions = |run: usize| starts[run] as usize..starts[run + 1] as usize;
    let count = runs.clone().map(|run| positions(run).len()).sum();
    let first = runs.clone().next().map(|run| records[positions(run).start].bind(py));
    let (name, rules) = ("the results", RecordRules::new(&options, true));
    let mut reader = ListReader::new(py, [name, ""], rules, first, count)?;
    // The areas are gathered only once one of them differs from what the engine would measure.
    let mut areas = rules.checks.geometry.has_shapes().then(|| Vec::with_capacity(count));
    let box_area = |row: &Row| row.coordinates[2] * row.coordinates[3];
    let place = |name: &str| KEYS.iter().position(|key| *key == name).expect("it is one of the keys");
    let [id_key, area_key] = ["id", "area"].map(|name| (place(name), PyString::intern(py, name)));
    for run in runs {
        let image = images[run].bind(py);
        let image_id = values::id(image);
        for position in positions(run) {
            let record = records[position].bind(py);
            let (layout, record) = (reader.add(record)?, record.cast::<PyDict>()?);
            let get = |(place, key): &(usize, Bound<'py, PyString>)| match layout {
                Some(layout) if !layout.has[*place] => Ok(None),
                _ => record.get_item(key),
            };
            let has_image = match layout {
                Some(layout) => image_id.as_ref() == Some(&layout.record.image),
                None => record.as_any().get_item(intern!(py, "image_id"))?.eq(image)?,
            };
            let has_id = match get(&id_key)? {
                Some(id) => values::exact_integer(&id) == Some(position as i64 + 1),
                None => unwritten.is_some(),
            };
            let area = match get(&area_key)? {
                Some(area) => values::number(&area),
                None => unwritten.as_ref().map(|areas| areas[position]),
            };
            let Some(area) = area.filter(|_| has_image && has_id) else { return Ok(None) };
            match (&mut areas, reader.sink.builder.rows()) {
                (Some(areas), _) => areas.push(area),
                (None, [.., row]) if area == box_area(row) && area.is_finite() => {}
                (None, [earlier @ .., _]) => {
                    areas = Some(earlier.iter().map(box_area).chain([area]).collect())
                }
                (None, []) => return Ok(None),
            }
        }
    }
    let document = Document { records: Some(vec![reader.sink]), ..Document::default() };
    let dataset = run(py, None, |workers| document.assemble(name, rules.checks, workers))?;
    dict!(py; dataset: Dataset::from(dataset), areas: areas.map(|areas| areas.into_pyarray(py))).map(Some)
}

/// What `loadAnns(getAnnIds(images, labels))` gives, with the records' ids, and whether those are all integers
/// from 1. `by_image` and `by_id` are the indexes `imgToAnns` and `anns`.
#[pyfunction]
pub fn select_records<'py>(
    by_image: &Bound<'py, PyAny>,
    by_id: &Bound<'py, PyAny>,
    images: Vec<Bound<'py, PyAny>>,
    labels: Option<Bound<'py, PySet>>,
) -> PyResult<(Bound<'py, PyList>, Bound<'py, PyList>, bool)> {
    let py = by_id.py();
    let (label_key, id_key) = (intern!(py, "category_id"), intern!(py, "id"));
    let (records, ids, mut are_positive) = (PyList::empty(py), PyList::empty(py), true);
    for image in images {
        py.check_signals()?;
        if !by_image.contains(&image)? {
            continue;
        }
        for listed in by_image.get_item(image)?.try_iter()? {
            let listed = listed?;
            if let Some(labels) = &labels
                && !labels.contains(listed.get_item(label_key)?)?
            {
                continue;
            }
            let id = listed.get_item(id_key)?;
            let record = by_id.get_item(&id)?;
            let id = if record.is(&listed) { id } else { record.get_item(id_key)? };
            are_positive &= values::exact_integer(&id).is_some_and(|id| id > 0);
            records.append(record)?;
            ids.append(id)?;
        }
    }
    Ok((records, ids, are_positive))
}
