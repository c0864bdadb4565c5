//! Typed columns with nulls: what CSV, Parquet, dataframes and arrays are all decoded to.

use std::borrow::Cow;

use crate::base::error::Result;
use crate::base::id::Id;
use crate::read::csv::clean;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Cell<'a> {
    /// Empty text is null too, since that is how CSV spells a null.
    #[default]
    Null,
    Int(i64),
    Double(f64),
    Single(f32),
    /// Its padding has been removed.
    Text(&'a str),
    /// An id that a program gave, which is taken as it is.
    Id(&'a Id),
    /// A range of its column's items.
    List(usize, usize),
}

impl<'a> Cell<'a> {
    /// None unless the cell is of a numeric column.
    #[inline(always)]
    pub fn number(self) -> Option<f64> {
        match self {
            Self::Int(value) => Some(value as f64),
            Self::Double(value) => Some(value),
            Self::Single(value) => Some(value.into()),
            _ => None,
        }
    }

    /// The cell as a CSV file would hold it.
    pub fn spelled(self) -> Cow<'a, str> {
        match self {
            Self::Null => "".into(),
            Self::Int(value) => value.to_string().into(),
            Self::Double(value) => value.to_string().into(),
            Self::Single(value) => value.to_string().into(),
            Self::Text(text) => text.into(),
            Self::Id(id) => id.to_string().into(),
            Self::List(start, end) => format!("a list of {}", end - start).into(),
        }
    }
}

/// A column's values have Arrow's layout, so that they are read without a copy.
#[derive(Default)]
pub enum Values<'a> {
    /// A column that is absent or not in use.
    #[default]
    Nulls,
    Integers(&'a [i64]),
    Narrow(&'a [i32]),
    Doubles(&'a [f64]),
    Singles(&'a [f32]),
    /// Value i is `text[offsets[i]..offsets[i + 1]]`.
    Texts {
        offsets: &'a [i64],
        text: &'a str,
    },
    /// Value i is `items[offsets[i]..offsets[i + 1]]`.
    Lists {
        offsets: &'a [i64],
        items: Box<Column<'a>>,
    },
    /// Value i is `items[4 * i..4 * i + 4]`.
    Fours(&'a Column<'a>),
    /// Value i is `ids[codes[i]]`.
    Ids {
        codes: &'a [i64],
        ids: &'a [Id],
    },
    /// Value i is `items[codes[i]]`.
    Dictionary {
        codes: &'a [i32],
        items: Box<Column<'a>>,
    },
}

#[derive(Default)]
pub struct Column<'a> {
    pub values: Values<'a>,
    pub nulls: Option<&'a [bool]>,
}

impl<'a> Column<'a> {
    #[inline(always)]
    pub fn cell(&self, row: usize) -> Cell<'a> {
        match self.values {
            _ if self.nulls.is_some_and(|nulls| nulls[row]) => Cell::Null,
            Values::Integers(values) => Cell::Int(values[row]),
            Values::Doubles(values) => Cell::Double(values[row]),
            Values::Singles(values) => Cell::Single(values[row]),
            _ => self.indirect_cell(row),
        }
    }

    fn indirect_cell(&self, row: usize) -> Cell<'a> {
        match &self.values {
            Values::Narrow(values) => Cell::Int(values[row].into()),
            Values::Texts { offsets, text } => {
                let cell = text.get(offsets[row] as usize..offsets[row + 1] as usize).map_or("", clean);
                if cell.is_empty() { Cell::Null } else { Cell::Text(cell) }
            }
            Values::Lists { offsets, .. } => Cell::List(offsets[row] as usize, offsets[row + 1] as usize),
            Values::Fours(_) => Cell::List(4 * row, 4 * row + 4),
            Values::Ids { codes, ids } => ids.get(codes[row] as usize).map_or(Cell::Null, Cell::Id),
            Values::Dictionary { codes, items } => items.cell(codes[row] as usize),
            _ => Cell::Null,
        }
    }

    /// One of the items of a [`Cell::List`].
    #[inline(always)]
    pub fn item(&self, index: usize) -> Cell<'a> {
        match &self.values {
            Values::Lists { items, .. } => items.cell(index),
            Values::Fours(items) => items.cell(index),
            _ => Cell::Null,
        }
    }
}

/// Some rows of one file, frame or set of arrays.
pub struct ColumnBatch<'a> {
    /// Each row's number in messages. Arrays need none, since their rows go by position.
    pub numbers: &'a [i64],
    /// By position in the header. Those that are not in use are null.
    pub columns: &'a [Column<'a>],
    /// Whether a column's text is known to mark decimals with this sign. It matters for a number such as
    /// 1,234.
    pub is_decimal: &'a (dyn Fn(usize, char) -> Result<bool> + Sync),
}

impl<'a> ColumnBatch<'a> {
    /// Columns that a program made. Programs write numbers with a decimal point.
    pub fn typed(columns: &'a [Column<'a>]) -> Self {
        Self { numbers: &[], columns, is_decimal: &|_, mark| Ok(mark == '.') }
    }
}
