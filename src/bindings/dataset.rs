//! Datasets, and making one from columns.

use std::sync::Arc;

use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyType};

use super::shapes::ShapeColumn;
use super::{run, state};
use crate::base::id::{Id, Interner};
use crate::dataset::{self, Builder, Checked, Checks, Class, Image, Listing, Origin, Row, ShapeBuffer};
use crate::join::coco80;
use crate::read::columns::looks_normalized;
use crate::refuse;

#[pyclass(frozen, module = "boxscore._core")]
pub struct Dataset(pub Arc<dataset::Dataset>);

impl From<dataset::Dataset> for Dataset {
    fn from(dataset: dataset::Dataset) -> Self {
        Self(Arc::new(dataset))
    }
}

#[pymethods]
impl Dataset {
    #[new]
    fn new(py: Python, bytes: &[u8]) -> PyResult<Self> {
        state::load(py, bytes).map(Self)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyType>, (Bound<'py, PyBytes>,))> {
        Ok((py.get_type::<Self>(), (state::dump(py, &self.0)?,)))
    }

    /// Source, images, classes and boxes.
    fn summary(&self) -> (&str, usize, usize, usize) {
        (&self.0.source, self.0.images.len(), self.0.classes.len(), self.0.boxes())
    }

    /// `normalized` None decides by the values.
    fn described(&self, normalized: Option<bool>, names: Vec<Class>, sizes: Vec<(Id, f64, f64)>) -> Self {
        let sized = |(id, width, height)| Image { size: Some([width, height]), ..Image::new(id) };
        let mut dataset = dataset::Dataset::clone(&self.0);
        dataset.normalized = normalized.unwrap_or_else(|| looks_normalized(&dataset));
        (dataset.names, dataset.sizes) = (names, Arc::new(sizes.into_iter().map(sized).collect()));
        dataset.into()
    }

    /// For each image in order, the labels that are absent and those not labelled exhaustively.
    fn federated(
        &self,
        checked: Vec<Option<[Vec<Id>; 2]>>,
        frequencies: Vec<(Id, String)>,
    ) -> PyResult<Self> {
        let mut dataset = dataset::Dataset::clone(&self.0);
        for (image, lists) in Arc::make_mut(&mut dataset.images).iter_mut().zip(checked) {
            image.checked = lists.map(|[absent, unfinished]| Box::new(Checked { absent, unfinished }));
        }
        let parsed = frequencies.into_iter().map(|(label, word)| Ok((label, word.parse()?)));
        dataset.frequencies = Arc::new(parsed.collect::<PyResult<_>>()?);
        Ok(dataset.into())
    }

    fn relabelled(&self, offset: i64, map: Option<Vec<(Id, Id)>>) -> PyResult<Self> {
        Ok(self.0.relabelled(offset, map.as_deref())?.into())
    }

    /// Image, label, box, value and flags of every row, by image. For tests of the readers.
    #[expect(clippy::type_complexity)]
    fn rows<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<Vec<(Bound<'py, PyAny>, Bound<'py, PyAny>, [f64; 4], f64, u8)>> {
        let mut rows = Vec::new();
        for (number, image) in (0..).zip(self.0.images.iter()) {
            self.0.visit(number, |row, class| {
                rows.push((&image.id, &self.0.classes[class as usize].label, *row))
            });
        }
        let convert = |(image, label, row): (&Id, &Id, Row)| {
            Ok((image.to_python(py)?, label.to_python(py)?, row.coordinates, row.value, row.flags))
        };
        rows.into_iter().map(convert).collect()
    }
}

/// A column of ids: the integers themselves or, with a table, positions in it.
#[derive(FromPyObject)]
pub struct IdColumn<'py>(pub PyReadonlyArray1<'py, i64>, pub Option<Vec<Id>>);

pub fn intern(interner: &mut Interner, code: i64, table: Option<&[Id]>) -> u32 {
    match table.and_then(|table| table.get(code as usize)) {
        Some(id) => interner.id(id),
        None => interner.int(code),
    }
}

/// With `starts`, the rows are a list's entries laid end to end. Rows are counted from 0, as Python does.
/// `listed` are all of the images, where they are known; `numbered` says that their ids are mere positions.
/// With `shapes`, a row flagged UNBOXED takes the box of its shape.
#[pyfunction]
#[pyo3(signature = (source, checks, boxes, values, flags, labels, images, starts, listed, numbered, threads, shapes=None))]
#[expect(clippy::too_many_arguments)]
fn from_columns(
    py: Python,
    source: &str,
    checks: Checks,
    boxes: PyReadonlyArray2<f64>,
    values: PyReadonlyArray1<f64>,
    flags: PyReadonlyArray1<u8>,
    labels: IdColumn,
    images: IdColumn,
    starts: Option<Vec<usize>>,
    listed: Option<Vec<Id>>,
    numbered: bool,
    threads: Option<usize>,
    shapes: Option<ShapeColumn>,
) -> PyResult<Dataset> {
    let rows_per_task = if shapes.is_some() { 1 << 12 } else { 1 << 16 };
    let shapes = shapes.as_ref().map(ShapeColumn::rows).transpose()?;
    let (boxes, values, flags) =
        (boxes.as_slice()?.as_chunks::<4>().0, values.as_slice()?, flags.as_slice()?);
    let (labels, label_table) = (labels.0.as_slice()?, labels.1.as_deref());
    let (images, image_table) = (images.0.as_slice()?, images.1.as_deref());
    let count = boxes.len();
    let dataset = run(py, threads, |workers| {
        if [values.len(), flags.len(), labels.len(), images.len()] != [count; 4]
            || shapes.as_ref().is_some_and(|shapes| shapes.len() != count)
        {
            refuse!(Argument at source, "{source} has columns of unequal length");
        }
        let builders = workers.map((0..count).step_by(rows_per_task), |first| {
            let rows = first..count.min(first + rows_per_task);
            let mut builder = Builder::new(checks, format!("{source}, row"), rows.len());
            let (mut last, mut buffer) = (None, ShapeBuffer::default());
            for index in rows {
                let mut row =
                    Row { coordinates: boxes[index], value: values[index], class: 0, flags: flags[index] };
                let checked = match &shapes {
                    _ if !checks.accepts(&row) => Err(checks.fault(&row, "the box")),
                    Some(shapes) => buffer
                        .parse(shapes[index], checks)
                        .and_then(|()| buffer.complete(&mut row, None, checks)),
                    None => Ok(()),
                };
                if let Err(fault) = checked {
                    let entry = starts
                        .as_ref()
                        .map(|starts| (starts.partition_point(|&start| start <= index) - 1, starts));
                    entry.inspect(|(entry, _)| builder.enter(format!("{source}[{entry}], row")));
                    builder
                        .reject((index - entry.map_or(0, |(entry, starts)| starts[entry])) as u64, fault)?;
                    continue;
                }
                let image = match last {
                    Some((code, image)) if code == images[index] => image,
                    _ => {
                        last.insert((images[index], intern(&mut builder.images, images[index], image_table)))
                            .1
                    }
                };
                row.class = intern(&mut builder.classes, labels[index], label_table);
                builder.push_shaped(index as u64, image, row, &buffer);
            }
            Ok(builder)
        })?;
        let complete = listed.is_some();
        let listing = Listing {
            images: listed.into_iter().flatten().map(Image::new).collect(),
            complete,
            classes: Vec::new(),
        };
        let origin = match (numbered, &starts) {
            (true, _) => Origin::Positions,
            (false, Some(_)) => Origin::Entries,
            (false, None) => Origin::Records,
        };
        dataset::Dataset::assemble(source, checks, origin, listing, builders, workers)
    })?;
    Ok(dataset.into())
}

#[pyfunction]
fn coco80_ids(py: Python<'_>) -> PyResult<Vec<Bound<'_, PyAny>>> {
    coco80().iter().map(|(_, id)| id.to_python(py)).collect()
}

pub fn register(module: &Bound<PyModule>) -> PyResult<()> {
    module.add_class::<Dataset>()?;
    module.add_function(wrap_pyfunction!(coco80_ids, module)?)?;
    module.add_function(wrap_pyfunction!(from_columns, module)?)
}
