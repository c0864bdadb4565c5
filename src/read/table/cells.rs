//! What one cell means. A number means what its spelling in a CSV file would.

use std::fmt::Display;

use super::batch::Cell;
use crate::base::error::excerpt;
use crate::base::id::{Id, Interner};
use crate::geometry::Fault;
use crate::read::columns;

/// The integer that a cell of a numeric column holds. Past a float's precision, it stands for several.
#[inline]
pub fn integer(cell: Cell) -> Fault<Option<i64>> {
    let (value, digits) = match cell {
        Cell::Int(value) => return Ok(Some(value)),
        Cell::Double(value) => (value, f64::MANTISSA_DIGITS),
        Cell::Single(value) => (value.into(), f32::MANTISSA_DIGITS),
        _ => return Ok(None),
    };
    if value.abs() < (1_u64 << digits) as f64 {
        return Ok(Id::whole(value));
    }
    Err(inexact(value))
}

#[cold]
fn inexact(value: impl Display) -> String {
    format!("is {value}, which is no exact integer; give integers or text")
}

/// The number in `ids` of an id or a label in arrays. A fraction there is a misplaced score.
#[inline(always)]
pub fn typed_id(cell: Cell, ids: &mut Interner) -> Fault<u32> {
    match cell {
        Cell::Int(value) => Ok(ids.int(value)),
        Cell::Id(id) => Ok(ids.id(id)),
        _ => integer(cell)?.map(|value| ids.int(value)).ok_or_else(|| inexact(cell.spelled())),
    }
}

/// 7 and 7.0 are the number, as in JSON. 007 is a file's name, and stays text.
#[inline]
fn numeric_image(text: &str) -> Option<Id> {
    let whole = text.strip_suffix(".0").unwrap_or(text);
    let digits = whole.strip_prefix('-').unwrap_or(whole);
    let numeric =
        digits.bytes().all(|byte| byte.is_ascii_digit()) && (whole == "0" || !digits.starts_with('0'));
    (numeric && !digits.is_empty()).then(|| whole.parse().map_or_else(|_| Id::parse(whole), Id::Int))
}

pub fn intern_image(images: &mut Interner, text: &str) -> u32 {
    match numeric_image(text) {
        Some(id) => images.id(&id),
        None => images.text(text),
    }
}

/// [`image`] for one that `images` has already.
#[inline(always)]
pub fn known_image(cell: Cell, images: &Interner) -> Option<u32> {
    match cell {
        Cell::Int(id) => images.get_int(id),
        Cell::Text(text) => numeric_image(text).map_or_else(|| images.get_text(text), |id| images.get(&id)),
        _ => images.get_int(integer(cell).ok()??),
    }
}

/// The number in `images` of the image that a cell names.
#[inline]
pub fn image(cell: Cell, images: &mut Interner) -> Fault<u32> {
    if let Some(id) = integer(cell)? {
        return Ok(images.int(id));
    }
    let (text, known) = (cell.spelled(), images.ids.len());
    let number = intern_image(images, &text);
    if number as usize == known && was_rounded(&text) {
        let id = excerpt(&text);
        return Err(format!("is {id:?}, an id that a spreadsheet has rounded; export it again, as text"));
    }
    Ok(number)
}

/// Spreadsheets save a long number as 1.23457E+17, which then stands for many images.
fn was_rounded(id: &str) -> bool {
    id.split_once('+').is_some_and(|(start, _)| start.ends_with(['E', 'e']))
        && columns::number("", id).is_ok()
}

/// An image's file is the first of its further names that is not a number.
pub fn file_among(others: &[String]) -> Option<String> {
    others.iter().find(|other| !other.is_empty() && Id::parse(other).text().is_some()).cloned()
}

/// A further name of an image. A column of integers with a null in it is saved as 7.0, which is still 7.
pub fn other_name(cell: Cell<'_>) -> std::borrow::Cow<'_, str> {
    match cell {
        Cell::Text(text) => {
            text.strip_suffix(".0").filter(|whole| whole.parse::<i64>().is_ok()).unwrap_or(text).into()
        }
        _ => cell.spelled(),
    }
}

/// Fills `numbers` from a cell such as `[12, 20, 98, 51]`, if it has just as many.
pub fn list_in(text: &str, numbers: &mut [f64]) -> Option<()> {
    let apart = |c: char| c.is_whitespace() || matches!(c, ',' | '[' | ']' | '(' | ')');
    let mut parts = text.split(apart).filter(|part| !part.is_empty());
    for number in numbers {
        *number = parts.next()?.parse().ok()?;
    }
    parts.next().is_none().then_some(())
}

#[inline]
pub fn flag(cell: Cell) -> Option<bool> {
    let value = match cell {
        Cell::Null => 0.0,
        Cell::Text(text) => {
            return columns::boolean("", text).ok().or_else(|| flag(Cell::Double(text.parse().ok()?)));
        }
        _ => cell.number()?,
    };
    (value == 0.0 || value == 1.0 || value.is_nan()).then_some(value == 1.0)
}

/// Why a cell cannot serve, reading on from its column's name.
#[cold]
pub fn unfit(cell: Cell, wanted: &str) -> String {
    match cell {
        Cell::Null => "is null or empty; fill it in, or remove the row".into(),
        Cell::List(..) => format!("is {}; give a row for each box, with {wanted} here", cell.spelled()),
        _ => format!("is {:?}; give {wanted}", excerpt(&cell.spelled())),
    }
}
