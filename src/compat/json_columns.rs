//! Takes columns of numbers from a list of JSON records, under keys that the readers do not know.

use jiter::{Jiter, NumberInt, Peek};

use crate::base::parallel::Workers;

/// Every record has equally many numbers under a key: none if it lacks the key.
pub struct Columns {
    records: usize,
    pub ids: Vec<Vec<i64>>,
    pub numbers: Vec<Vec<f64>>,
}

/// The keys that hold an integer, and those that hold a number or a flat list of numbers.
pub struct Keys<'a> {
    pub ids: &'a [String],
    pub numbers: &'a [String],
}

impl Columns {
    /// `text` is the list or, given `list`, an object that holds it under that key. Returns None unless it is
    /// valid, and all the records are alike.
    pub fn read(text: &[u8], list: Option<&str>, keys: &Keys, workers: Workers) -> Option<Self> {
        let (mut parser, mut columns) = (Jiter::new(text).with_allow_inf_nan(), None);
        if let Some(list) = list {
            let mut next = parser.next_object().ok()?.map(|key| key == list);
            while let Some(wanted) = next {
                match wanted {
                    true => columns = Some(Self::of_list(&mut parser, keys, workers)?),
                    false => parser.next_skip().ok()?,
                }
                next = parser.next_key().ok()?.map(|key| key == list);
            }
        } else {
            columns = Self::of_list(&mut parser, keys, workers);
        }
        columns.filter(|_| parser.finish().is_ok())
    }

    fn of_list(parser: &mut Jiter, keys: &Keys, workers: Workers) -> Option<Self> {
        let (ids, numbers) = (vec![Vec::new(); keys.ids.len()], vec![Vec::new(); keys.numbers.len()]);
        let (mut columns, mut widths) = (Self { records: 0, ids, numbers }, Vec::new());
        let mut more = parser.next_array().ok()?;
        while more.is_some() {
            workers.check_at(columns.records).ok()?;
            columns.push(parser, keys)?;
            if columns.records == 1 {
                widths.extend(columns.lengths());
            } else if !columns.lengths().eq(widths.iter().map(|width| width * columns.records)) {
                return None;
            }
            more = parser.array_step().ok()?;
        }
        Some(columns)
    }

    fn lengths(&self) -> impl Iterator<Item = usize> {
        self.ids.iter().map(Vec::len).chain(self.numbers.iter().map(Vec::len))
    }

    fn push(&mut self, parser: &mut Jiter, keys: &Keys) -> Option<()> {
        let position = |key: &str| keys.ids.iter().chain(keys.numbers).position(|known| known == key);
        let (mut next, mut seen) = (parser.next_object().ok()?.map(position), Vec::new());
        while let Some(key) = next {
            match key {
                None => parser.next_skip().ok()?,
                Some(key) if seen.contains(&key) => return None,
                Some(key) if key < keys.ids.len() => match parser.next_int().ok()? {
                    NumberInt::Int(id) => self.ids[key].push(id),
                    NumberInt::BigInt(id) => self.ids[key].push(id.try_into().ok()?),
                },
                Some(key) => push_numbers(parser, &mut self.numbers[key - keys.ids.len()])?,
            }
            seen.extend(key);
            next = parser.next_key().ok()?.map(position);
        }
        self.records += 1;
        Some(())
    }
}

fn push_numbers(parser: &mut Jiter, column: &mut Vec<f64>) -> Option<()> {
    let first = parser.peek().ok()?;
    if first != Peek::Array {
        column.push(parser.known_float(first).ok()?);
        return Some(());
    }
    let mut next = parser.known_array().ok()?;
    while let Some(item) = next {
        column.push(parser.known_float(item).ok()?);
        next = parser.array_step().ok()?;
    }
    Some(())
}
