//! Views of the columns that `_io/arrow.py` takes out of Arrow's buffers.

use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::read::table::batch::{Column, Values};
use crate::refusal;

pub type Array<'py, T> = PyReadonlyArray1<'py, T>;

pub enum Buffer<'py> {
    Integers(Array<'py, i64>),
    Narrow(Array<'py, i32>),
    Doubles(Array<'py, f64>),
    Singles(Array<'py, f32>),
    Text(Array<'py, u8>),
    Items(Vec<ArrowColumn<'py>>),
}

impl<'py> FromPyObject<'_, 'py> for Buffer<'py> {
    type Error = PyErr;

    /// A derived conversion would build an exception for each type that it tries.
    fn extract(values: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let numbers = (values.extract().ok().map(Self::Singles))
            .or_else(|| values.extract().ok().map(Self::Integers))
            .or_else(|| values.extract().ok().map(Self::Doubles))
            .or_else(|| values.extract().ok().map(Self::Narrow))
            .or_else(|| values.extract().ok().map(Self::Text));
        numbers.map_or_else(|| values.extract().map(Self::Items), Ok)
    }
}

/// With `offsets`, the values are text or the one column of a list's items. With `codes`, they are the one
/// column of a dictionary.
#[derive(FromPyObject)]
pub struct ArrowColumn<'py> {
    values: Buffer<'py>,
    nulls: Option<Array<'py, bool>>,
    offsets: Option<Array<'py, i64>>,
    codes: Option<Array<'py, i32>>,
}

impl ArrowColumn<'_> {
    /// Visits the bytes of all that it holds.
    pub fn each_buffer(&self, visit: &mut impl FnMut(&[u8])) -> PyResult<()> {
        fn bytes<'a, T: numpy::Element + bytemuck::NoUninit>(array: &'a Array<T>) -> PyResult<&'a [u8]> {
            Ok(bytemuck::cast_slice(array.as_slice()?))
        }
        match &self.values {
            Buffer::Integers(values) => visit(bytes(values)?),
            Buffer::Narrow(values) => visit(bytes(values)?),
            Buffer::Doubles(values) => visit(bytes(values)?),
            Buffer::Singles(values) => visit(bytes(values)?),
            Buffer::Text(values) => visit(bytes(values)?),
            Buffer::Items(items) => items[0].each_buffer(visit)?,
        }
        let (nulls, offsets) = (self.nulls.as_ref().map(bytes), self.offsets.as_ref().map(bytes));
        let rest = [nulls, offsets, self.codes.as_ref().map(bytes)];
        rest.into_iter().flatten().try_for_each(|buffer| buffer.map(&mut *visit))
    }

    pub fn view(&self, source: &str) -> PyResult<Column<'_>> {
        let offsets = self.offsets.as_ref().map(Array::as_slice).transpose()?.unwrap_or_default();
        let values = match (&self.values, &self.codes) {
            (Buffer::Integers(values), _) => Values::Integers(values.as_slice()?),
            (Buffer::Narrow(values), _) => Values::Narrow(values.as_slice()?),
            (Buffer::Doubles(values), _) => Values::Doubles(values.as_slice()?),
            (Buffer::Singles(values), _) => Values::Singles(values.as_slice()?),
            (Buffer::Text(bytes), _) => {
                let broken =
                    |_| refusal!(Format at source, "{source} has text that is not UTF-8; write it again");
                Values::Texts { offsets, text: std::str::from_utf8(bytes.as_slice()?).map_err(broken)? }
            }
            (Buffer::Items(items), None) => Values::Lists { offsets, items: items[0].view(source)?.into() },
            (Buffer::Items(items), Some(codes)) => {
                Values::Dictionary { codes: codes.as_slice()?, items: items[0].view(source)?.into() }
            }
        };
        Ok(Column { values, nulls: self.nulls.as_ref().map(Array::as_slice).transpose()? })
    }
}
