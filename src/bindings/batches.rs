//! Makes a dataset from a table that comes a batch at a time: Parquet, or a dataframe.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use super::dataset::{Dataset, IdColumn, intern};
use super::run;
use crate::dataset::{self, Builder, Checks, Class, Flags, Image, Listing, Origin, Row};
use crate::error::Warning;
use crate::formats::table;
use crate::id::{Id, Interner};
use crate::pairing::shard_key;
use crate::refuse;
use crate::table::Text;

#[derive(IntoPyObject)]
struct Layout {
    image: Option<usize>,
    label: Option<usize>,
    /// One list column, or four.
    coordinates: Vec<usize>,
    /// The score or the area.
    value: Option<usize>,
    flags: Vec<(usize, Flags)>,
    class_name: Option<usize>,
    other_images: Vec<usize>,
    size: Option<[usize; 2]>,
    box_format: &'static str,
    unlabelled: Option<String>,
}

/// Which column holds what. `header` is a line of CSV, so that every kind of table follows the same rules.
#[pyfunction]
fn table_layout(
    py: Python,
    source: String,
    header: &str,
    roles: Vec<(String, Option<String>)>,
    checks: Checks,
    given: bool,
) -> PyResult<Layout> {
    run(py, None, |workers| {
        let text = Text::read(source.clone(), header.as_bytes(), workers)?;
        let (_, header) = table::header::open(text, &roles, checks.side, given.then_some(checks.box_format))?;
        let (unlabelled, columns) = (header.unlabelled(&source, checks.side), header.columns);
        let coordinates = columns.coordinates.iter().map(|own| own.0).collect();
        Ok(Layout {
            image: columns.image,
            label: columns.label,
            coordinates: header.whole_box.map_or(coordinates, |column| vec![column]),
            value: columns.score.or(columns.area),
            flags: columns.flags.iter().map(|&(column, _, flag)| (column, flag)).collect(),
            class_name: header.class_name,
            other_images: header.other_images,
            size: header.size,
            box_format: columns.box_format.name(),
            unlabelled,
        })
    })
}

#[derive(FromPyObject)]
struct Batch<'py> {
    source: String,
    /// Each row's number in its source.
    numbers: PyReadonlyArray1<'py, i64>,
    boxes: PyReadonlyArray2<'py, f64>,
    values: PyReadonlyArray1<'py, f64>,
    flags: PyReadonlyArray1<'py, u8>,
    labels: IdColumn<'py>,
    images: IdColumn<'py>,
    /// For each row 0, or [`BOXLESS`], or one more than the position of its fault in `faults`.
    states: PyReadonlyArray1<'py, u8>,
    faults: Vec<String>,
}

/// The row only lists its image.
const BOXLESS: u8 = u8::MAX;

/// `images`, and `labels` with their names, are all that there are, where known. `unlabelled` is the layout's.
#[pyfunction]
fn from_batches(
    source: &str,
    checks: Checks,
    batches: &Bound<PyAny>,
    images: Option<Vec<Id>>,
    labels: Vec<(Id, Option<String>)>,
    unlabelled: Option<String>,
) -> PyResult<Dataset> {
    let (mut builders, mut current, mut listed) = (Vec::new(), String::new(), Interner::default());
    for batch in batches.try_iter()? {
        let batch: Batch = batch?.extract()?;
        if builders.is_empty() || batch.source != current {
            current.clone_from(&batch.source);
            builders.push(Builder::new(checks, format!("{current}, row"), 0));
        }
        let last = builders.len() - 1;
        add(batches.py(), &batch, &mut builders[last], &mut listed)?;
    }
    let listing = Listing {
        complete: images.is_some(),
        images: images.unwrap_or(listed.ids).into_iter().map(Image::new).collect(),
        classes: labels.into_iter().map(|(label, name)| Class { label, name }).collect(),
    };
    let boxes = builders.iter().map(Builder::offered).sum();
    let mut dataset = run(batches.py(), None, |workers| {
        dataset::Dataset::assemble(source, checks, Origin::Records, listing, builders, workers)
    })?;
    dataset.warnings.extend(unlabelled.map(|message| Warning::new("no-class-column", boxes, message)));
    Ok(dataset.into())
}

fn add(py: Python, batch: &Batch, builder: &mut Builder, listed: &mut Interner) -> PyResult<()> {
    let (numbers, boxes) = (batch.numbers.as_slice()?, batch.boxes.as_slice()?.as_chunks::<4>().0);
    let (values, flags, states) =
        (batch.values.as_slice()?, batch.flags.as_slice()?, batch.states.as_slice()?);
    let (labels, label_table) = (batch.labels.0.as_slice()?, batch.labels.1.as_deref());
    let (images, image_table) = (batch.images.0.as_slice()?, batch.images.1.as_deref());
    let (faults, checks) = (&batch.faults, builder.checks);
    run(py, None, |_| {
        if [boxes.len(), values.len(), flags.len(), states.len(), labels.len(), images.len()]
            != [numbers.len(); 6]
        {
            refuse!("a batch has columns of unequal length");
        }
        let mut last = None;
        for (index, &number) in numbers.iter().enumerate() {
            let row = Row { coordinates: boxes[index], value: values[index], class: 0, flags: flags[index] };
            match states[index] {
                0 if checks.accepts(&row) => {
                    if last.is_none_or(|(code, _)| code != images[index]) {
                        last = Some((images[index], intern(&mut builder.images, images[index], image_table)));
                    }
                    let class = intern(&mut builder.classes, labels[index], label_table);
                    builder.push(number as u64, last.map_or(0, |last| last.1), Row { class, ..row });
                }
                0 => builder.reject(number as u64, checks.fault(&row, "the box"))?,
                BOXLESS => _ = intern(listed, images[index], image_table),
                fault => builder.reject(number as u64, faults[usize::from(fault) - 1].clone())?,
            }
        }
        Ok(())
    })
}

/// Each image's key, which is the same in every process, and for every way to name the image.
#[pyfunction]
fn shard_keys<'py>(py: Python<'py>, ids: IdColumn) -> PyResult<Bound<'py, PyArray1<u64>>> {
    let table: Option<Vec<u64>> = ids.1.map(|table| table.iter().map(shard_key).collect());
    let key = |&code: &i64| table.as_ref().map_or_else(|| Id::Int(code).key(), |table| table[code as usize]);
    Ok(ids.0.as_slice()?.iter().map(key).collect::<Vec<_>>().into_pyarray(py))
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add("BOXLESS", BOXLESS)?;
    module.add_function(wrap_pyfunction!(from_batches, module)?)?;
    module.add_function(wrap_pyfunction!(shard_keys, module)?)?;
    module.add_function(wrap_pyfunction!(table_layout, module)?)
}
