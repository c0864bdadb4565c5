//! Image ids and class labels: integers of any size, or text. They never pass through a float.

use std::cmp::Ordering;
use std::fmt;

use num_bigint::{BigInt, Sign};
use rustc_hash::FxHashMap;
use unicode_normalization::UnicodeNormalization;

use crate::base::error::excerpt;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Id {
    Int(i64),
    /// Only values outside `i64`, so that each number has one form.
    Big(Box<BigInt>),
    Text(Box<str>),
}

impl Id {
    pub fn integer(value: BigInt) -> Self {
        i64::try_from(&value).map_or_else(|_| Self::Big(Box::new(value)), Self::Int)
    }

    /// A whole number spelled as a float. From 2^53 on a float may have lost digits, and is no id.
    pub fn whole(value: f64) -> Option<i64> {
        (value.fract() == 0.0 && value.abs() < 9_007_199_254_740_992.0).then_some(value as i64)
    }

    /// A number if the text is all digits, else the text.
    pub fn parse(text: &str) -> Self {
        let digits = text.strip_prefix('-').unwrap_or(text);
        let numeric = digits.len() < 100 && digits.bytes().all(|byte| byte.is_ascii_digit());
        numeric.then(|| text.parse().ok()).flatten().map_or_else(|| text.into(), Self::integer)
    }

    /// A class as a table's cell or an XML element spells it. It is a number only if it is written as
    /// programs write whole numbers: 3, 3.0 or 3.000e+00. Anything else is a name, so the codes 01 and 001,
    /// or 2.1 and 2.10, stay apart. The rule needs no other row, so every part of a table agrees on it.
    pub fn label(text: &str) -> Self {
        let digits = text.strip_prefix('-').unwrap_or(text);
        let (whole, rest) = digits.split_at(digits.bytes().take_while(u8::is_ascii_digit).count());
        if whole.is_empty() || (whole.len() > 1 && whole.starts_with('0')) {
            return Self::composed(text);
        }
        if rest.is_empty() {
            return Self::parse(text);
        }
        let value = rest.starts_with(['.', ',']).then(|| text.replacen(',', ".", 1).parse().ok()).flatten();
        let grouped = rest == ",000";
        value.filter(|_| !grouped).and_then(Self::whole).map_or_else(|| Self::composed(text), Self::Int)
    }

    /// A class as a list of names or a class map spells it. Zeros may pad a number, as in 01 and 3.00, and
    /// `numpy.savetxt` writes 3 as 3.000e+00 or 3e+00.
    pub fn padded_label(text: &str) -> Self {
        if let Some((mantissa, exponent)) = text.split_once(['e', 'E'])
            && let [_] | [_, b'.', ..] = mantissa.strip_prefix('-').unwrap_or(mantissa).as_bytes()
            && let [b'+', _] | [b'+', b'0', _] = exponent.as_bytes()
            && let Some(number) = text.parse().ok().and_then(Self::whole)
        {
            return Self::Int(number);
        }
        let digits = text.strip_suffix(",0").or_else(|| text.trim_end_matches('0').strip_suffix('.'));
        match Self::parse(digits.unwrap_or(text)) {
            Self::Text(_) => text.into(),
            number => number,
        }
    }

    /// A hash that never changes, and keeps the order of 64-bit integers. Other ids get FNV-1a.
    pub fn key(&self) -> u64 {
        let hash = |text: &str| {
            let step = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
            text.bytes().fold(0xcbf2_9ce4_8422_2325, step)
        };
        match self {
            Self::Int(value) => *value as u64 ^ 1 << 63,
            Self::Big(value) => hash(&value.to_string()),
            Self::Text(text) => hash(text),
        }
    }

    /// Text in its usual spelling: macOS writes an accented letter as two characters, and most editors as
    /// one.
    pub fn composed(text: &str) -> Self {
        if text.is_ascii() { text.into() } else { Self::Text(text.nfc().collect()) }
    }

    /// Windows and macOS take file names that differ only in letter case or Unicode form for one.
    pub fn caseless(text: &str) -> Self {
        Self::composed(&text.to_lowercase())
    }

    pub fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    /// As a message quotes it.
    pub fn quoted(&self) -> String {
        self.text().map_or_else(|| excerpt(&self.to_string()), |text| format!("\"{}\"", excerpt(text)))
    }
}

/// A class name without what people do not see as a difference: padding, letter case and Unicode form.
pub fn folded(name: &str) -> String {
    name.trim().nfkc().collect::<String>().to_lowercase()
}

impl From<&str> for Id {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Int(value) => value.fmt(f),
            Self::Big(value) => value.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

/// Numbers by value, then text by code point.
impl Ord for Id {
    fn cmp(&self, other: &Self) -> Ordering {
        let band = |id: &Self| match id {
            Self::Big(value) if value.sign() == Sign::Minus => 0,
            Self::Int(_) => 1,
            Self::Big(_) => 2,
            Self::Text(_) => 3,
        };
        match (self, other) {
            (Self::Int(a), Self::Int(b)) => a.cmp(b),
            (Self::Big(a), Self::Big(b)) => a.cmp(b),
            (Self::Text(a), Self::Text(b)) => a.cmp(b),
            _ => band(self).cmp(&band(other)),
        }
    }
}

impl PartialOrd for Id {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Integers are found without hashing if they are below this, as labels mostly are, or below a few times the
/// count of ids, as they are where images are numbered.
const SMALL: usize = 2048;

/// Numbers ids in order of first sight.
#[derive(Debug, Default)]
pub struct Interner {
    pub ids: Vec<Id>,
    /// By value: one more than the id's number, or 0. `ints` has the values that lie outside it.
    small: Vec<u32>,
    ints: FxHashMap<i64, u32>,
    texts: FxHashMap<Box<str>, u32>,
    bigs: FxHashMap<BigInt, u32>,
}

impl Interner {
    #[inline]
    pub fn int(&mut self, value: i64) -> u32 {
        self.get_int(value).unwrap_or_else(|| self.add(Id::Int(value)))
    }

    #[inline]
    pub fn get_int(&self, value: i64) -> Option<u32> {
        match usize::try_from(value).ok().and_then(|at| self.small.get(at)) {
            Some(number) => number.checked_sub(1),
            None => self.ints.get(&value).copied(),
        }
    }

    pub fn get_text(&self, text: &str) -> Option<u32> {
        self.texts.get(text).copied()
    }

    pub fn text(&mut self, text: &str) -> u32 {
        self.get_text(text).unwrap_or_else(|| self.add(text.into()))
    }

    pub fn id(&mut self, id: &Id) -> u32 {
        self.get(id).unwrap_or_else(|| self.add(id.clone()))
    }

    pub fn get(&self, id: &Id) -> Option<u32> {
        match id {
            Id::Int(value) => self.get_int(*value),
            Id::Big(value) => self.bigs.get(&**value).copied(),
            Id::Text(text) => self.get_text(text),
        }
    }

    /// As [`Self::get`], where "7" and 7 are alike.
    pub fn get_alike(&self, id: &Id) -> Option<u32> {
        let respelled = || id.text().map_or_else(|| id.to_string().as_str().into(), Id::parse);
        self.get(id).or_else(|| self.get(&respelled()))
    }

    /// A new number, which looking up `id` does not find.
    pub fn add_apart(&mut self, id: Id) -> u32 {
        self.ids.push(id);
        self.ids.len() as u32 - 1
    }

    #[inline(never)]
    fn add(&mut self, id: Id) -> u32 {
        let index = self.ids.len() as u32;
        match &id {
            &Id::Int(value)
                if (value as u64) < self.small.len().max(4 * self.ids.len()).max(SMALL) as u64 =>
            {
                if self.small.len() <= value as usize {
                    self.widen((value as usize + 1).next_power_of_two().max(128));
                }
                self.small[value as usize] = index + 1;
                None
            }
            Id::Int(value) => self.ints.insert(*value, index),
            Id::Big(value) => self.bigs.insert((**value).clone(), index),
            Id::Text(text) => self.texts.insert(text.clone(), index),
        };
        if self.ids.is_empty() {
            self.ids.reserve(32);
        }
        self.ids.push(id);
        index
    }

    fn widen(&mut self, length: usize) {
        self.small.resize(length, 0);
        for (value, index) in self.ints.extract_if(|&value, _| (value as u64) < length as u64) {
            self.small[value as usize] = index + 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_rank_by_value_before_text() {
        let ids =
            ["-99999999999999999999", "-3", "9", "010", "99999999999999999999", "+1", "a"].map(Id::parse);
        assert!(ids.is_sorted());
        assert_eq!((&ids[3], &ids[5]), (&Id::Int(10), &Id::from("+1")));
    }

    #[test]
    fn an_integer_keeps_its_number_as_the_interner_grows() {
        let values = Vec::from_iter((0..20_011).map(|step| step * 7_919 % 20_011 - 5).chain([i64::MAX]));
        let mut ids = Interner::default();
        for _ in 0..2 {
            assert!((0..).zip(&values).all(|(number, &value)| ids.int(value) == number));
        }
        assert_eq!((ids.get_int(20_006), ids.ints.len()), (None, 6));
    }

    #[test]
    fn a_label_is_a_number_only_as_programs_write_one() {
        for text in ["3", "3.0", "3,0", "3.000e+00"] {
            assert_eq!(Id::label(text), Id::Int(3));
        }
        for text in ["03", "2.1", "2.10", "1.2.3", "3e0", "+3", "3,000", "3a", "-"] {
            assert_eq!(Id::label(text), Id::from(text));
        }
    }
}
