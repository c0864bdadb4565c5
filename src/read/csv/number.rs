//! Numbers as spreadsheets write them: either decimal mark, grouped thousands, percentages.

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct SpelledNumber {
    pub value: f64,
    /// The decimal mark that `value` assumes.
    pub mark: Option<char>,
    /// The mark could as well separate thousands, as in 1,234.
    pub could_group: bool,
}

impl SpelledNumber {
    pub fn ambiguous_mark(self) -> Option<char> {
        self.mark.filter(|_| self.could_group)
    }
}

/// Why a number with an ambiguous mark is refused, reading on from the number.
pub fn ambiguity(mark: char) -> String {
    format!(
        "is ambiguous: {mark:?} could mark decimals or thousands; save the table with commas between cells, \
         decimal points and no thousands separators"
    )
}

/// Why a cell is no finite number, reading on from the cell. `value` is what it spells.
pub fn unfit(value: Option<f64>, is_empty: bool) -> &'static str {
    match value {
        Some(value) if value.is_nan() => "is NaN; remove the row or repair the value",
        Some(_) => "is not finite; remove the row or repair the value",
        None if is_empty => "is empty; fill it in or remove the row",
        None => "is not a number; remove the row or repair the value",
    }
}

/// The decimal marks that some cells use beyond doubt.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct DecimalMarks {
    point: bool,
    comma: bool,
}

impl DecimalMarks {
    pub const POINT: Self = Self { point: true, comma: false };

    /// The cell may have padding.
    #[inline]
    pub fn learn(&mut self, cell: &str) {
        let is_new = |byte: u8| (byte == b'.' && !self.point) || (byte == b',' && !self.comma);
        // Nearly every cell is passed over unparsed, and so is a file's name.
        if cell.bytes().any(is_new)
            && !cell.ends_with(|last: char| last.is_ascii_alphabetic())
            && let Some(SpelledNumber { mark: Some(mark), could_group: false, .. }) = read(super::clean(cell))
        {
            *self = self.union(Self { point: mark == '.', comma: mark == ',' });
        }
    }

    pub fn union(self, other: Self) -> Self {
        Self { point: self.point || other.point, comma: self.comma || other.comma }
    }

    /// A point is decimal wherever points are in use; a comma, only where they are not.
    pub fn show_decimal(self, mark: char) -> bool {
        if mark == '.' { self.point } else { self.comma && !self.point }
    }
}

/// Whether `digits` is a whole number with `separator` between its thousands.
fn grouped(digits: &str, separator: char) -> bool {
    let mut groups = digits.trim_start_matches(['-', '+']).split(separator);
    let numeric = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    groups
        .next()
        .is_some_and(|first| matches!(first.len(), 1..=3) && numeric(first) && !first.starts_with('0'))
        && groups.all(|group| group.len() == 3 && numeric(group))
}

pub fn read(cell: &str) -> Option<SpelledNumber> {
    if let Ok(value) = fast_float2::parse(cell) {
        let mark = cell.contains('.').then_some('.');
        return Some(SpelledNumber {
            value,
            mark,
            could_group: mark.is_some() && cell.len() <= 8 && grouped(cell, '.'),
        });
    }

    let cell = cell.replace('\u{2212}', "-");
    // An exponent moves the mark exactly, where dividing by 100 would round twice.
    let (cell, exponent) = cell.strip_suffix('%').map_or((&*cell, ""), |number| (number.trim_end(), "e-2"));
    let last = cell.rfind(['.', ',']).map(|at| (at, char::from(cell.as_bytes()[at])));
    let (whole, mark, fraction) = match last {
        Some((at, mark)) if !cell[..at].contains(mark) => (&cell[..at], Some(mark), &cell[at + 1..]),
        _ => (cell, None, ""),
    };
    let separator =
        whole.chars().find(|&letter| letter.is_whitespace() || matches!(letter, '.' | ',' | '\'' | '’'));
    let digits = match separator {
        Some(separator) if grouped(whole, separator) => whole.replace(separator, ""),
        Some(_) => return None,
        None => whole.to_owned(),
    };
    let point = if mark.is_some() { "." } else { "" };
    let value = fast_float2::parse(format!("{digits}{point}{fraction}{exponent}")).ok()?;
    Some(SpelledNumber { value, mark, could_group: mark.is_some_and(|mark| grouped(cell, mark)) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings() {
        let plain = |cell| read(cell).filter(|reading| !reading.could_group).map(|reading| reading.value);
        for cell in
            ["1234.5", "1234,5", "1,234.5", "1.234,5", "1\u{a0}234,5", "1'234.5", "1,2345E+03", "123450 %"]
        {
            assert_eq!(plain(cell), Some(1234.5), "{cell}");
        }
        assert_eq!(plain("\u{2212}0,125"), Some(-0.125));
        assert_eq!(plain("1.234.567"), Some(1_234_567.0));
        for cell in ["1,234", "-12.345"] {
            assert!(read(cell).unwrap().could_group, "{cell}");
        }
        for cell in ["", "%", ",", "1,2,3", "1.2.2024", "12 34", "0.5 m", "#N/A"] {
            assert_eq!(read(cell), None, "{cell}");
        }
    }
}
