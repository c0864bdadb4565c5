//! Rows of CSV, with each number as the shortest text that reads back exactly.

use std::io::Write;

/// Numbers are row-major, with this many in each row. Text is quoted already.
pub enum Column<'a> {
    Floats(&'a [f64], usize),
    Integers(&'a [i64], usize),
    Texts(Vec<&'a [u8]>),
    /// The same text in every row.
    Repeated(&'a [u8]),
}

pub fn rows(columns: &[Column], count: usize) -> Vec<u8> {
    let mut text = Vec::new();
    for row in 0..count {
        for column in columns {
            match column {
                Column::Floats(values, width) => fields(&mut text, &values[row * width..][..*width], float),
                Column::Integers(values, width) => {
                    fields(&mut text, &values[row * width..][..*width], integer)
                }
                Column::Texts(texts) => fields(&mut text, &[texts[row]], Vec::extend_from_slice),
                Column::Repeated(same) => fields(&mut text, &[*same], Vec::extend_from_slice),
            }
        }
        text.pop();
        text.push(b'\n');
    }
    text
}

fn fields<T: Copy>(text: &mut Vec<u8>, values: &[T], write: impl Fn(&mut Vec<u8>, T)) {
    for &value in values {
        write(text, value);
        text.push(b',');
    }
}

fn integer(text: &mut Vec<u8>, value: i64) {
    match value {
        // Most of a large matrix is 0.
        0 => text.push(b'0'),
        _ => text.extend_from_slice(itoa::Buffer::new().format(value).as_bytes()),
    }
}

/// As Python's `repr` has it, except that zero is "0" and NaN is nothing.
fn float(text: &mut Vec<u8>, value: f64) {
    if value == 0.0 {
        text.push(b'0');
    } else if (1e-4..1e16).contains(&value.abs()) || value.is_infinite() {
        text.extend_from_slice(ryu::Buffer::new().format(value).as_bytes());
    } else if let Some((digits, exponent)) = format!("{value:e}").split_once('e') {
        let (sign, power) = exponent.strip_prefix('-').map_or(('+', exponent), |power| ('-', power));
        _ = write!(text, "{digits}e{sign}{power:0>2}");
    }
}
