//! One of YOLO's rows: a class, then a box, a polygon or a pose, then what a run adds.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;

use super::{Yolo, ending};
use crate::base::error::excerpt;
use crate::base::id::Id;
use crate::dataset::{Checks, Row, Side};
use crate::geometry::{BoxFormat, Fault};
use crate::read::columns;

/// `value` with the leading digits appended, and what follows them.
#[inline(always)]
fn digits(mut bytes: &[u8], mut value: u64) -> (u64, &[u8]) {
    while let [digit @ b'0'..=b'9', rest @ ..] = bytes {
        (value, bytes) = (value.wrapping_mul(10).wrapping_add(u64::from(digit - b'0')), rest);
    }
    (value, bytes)
}

/// The number that `bytes` begin with, and what follows it.
#[inline(always)]
fn decimal(bytes: &[u8]) -> Option<(f64, &[u8])> {
    const POWERS: [f64; 15] =
        [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14];
    if let [first @ b'0'..=b'9', b'.', fraction @ ..] = bytes
        && let (mantissa, rest) = digits(fraction, u64::from(first - b'0'))
        && let Some(power) = POWERS.get(fraction.len() - rest.len())
        && !matches!(rest, [b'e' | b'E', ..])
    {
        // Up to 15 digits, both are exact, so there is one rounding.
        return Some((mantissa as i64 as f64 / power, rest));
    }
    fast_float2::parse_partial(bytes).ok().map(|(value, count)| (value, &bytes[count..]))
}

fn describe(checks: Checks) -> String {
    format!("if these are not YOLO rows, describe them with {}", checks.side.option("columns"))
}

/// A class is a position in the list of names, however the number is spelled.
pub fn label(text: &str, checks: Checks) -> Fault<i64> {
    let whole = || columns::number("", text).ok().and_then(Id::whole);
    text.parse().ok().or_else(whole).ok_or_else(|| {
        format!(
            "the class is \"{}\", which is not a whole number as in YOLO; {}",
            excerpt(text),
            describe(checks)
        )
    })
}

/// The fields that are numbers.
pub fn numbers(fields: &[&str]) -> impl Iterator<Item = f64> {
    fields.iter().filter_map(|text| columns::number("", text).ok())
}

impl Yolo {
    /// How many of a prediction's fields follow its shape: the confidence, and any track id.
    fn trailing(self, fields: &[&str], checks: Checks) -> Fault<usize> {
        let after_box = fields.len().saturating_sub(5);
        let trailing = match self.keypoints {
            None => 2 - after_box % 2,
            Some([points, numbers]) if (0..=2).contains(&after_box.wrapping_sub(points * numbers)) => {
                after_box - points * numbers
            }
            // A model with other keypoints than the dataset's, or none, still has boxes.
            Some([_, numbers]) if numbers == 3 || after_box <= 2 => after_box % 3,
            Some(shape) => {
                return Err(format!(
                    "its {} fields are not a class, a box, keypoints of kpt_shape {shape:?} and a confidence; \
                     check that the model is for this dataset",
                    fields.len()
                ));
            }
        };
        if fields.len() < 5 || trailing == 1 || (trailing == 2 && after_box > 0 && ending::is_tracked(fields))
        {
            return Ok(trailing.min(after_box));
        }
        let pose = match self.keypoints {
            None if after_box > 6 => ", give the data.yaml that has kpt_shape if they hold keypoints",
            _ => "",
        };
        Err(format!(
            "its {} fields leave none for the confidence; save predictions with save_conf=True \
             (--save-conf){pose}, swap the arguments if this is the truth or, {}",
            fields.len(),
            describe(checks)
        ))
    }

    /// The row without its class, and a hash that tells apart polygons which share a box.
    pub(super) fn row(self, fields: &[&str], checks: Checks) -> Fault<(Row, u64)> {
        let scored = checks.side == Side::Predictions;
        let trailing = if scored { self.trailing(fields, checks)? } else { 0 };
        let (values, rest) = fields[1..].split_at(fields.len() - 1 - trailing);
        let mut row = Row { coordinates: [0.0; 4], value: f64::NAN, class: 0, flags: 0 };
        let mut outline = FxHasher::default();
        match values.len() {
            count @ 4.. if count == 4 || self.keypoints.is_some() => {
                for (coordinate, text) in row.coordinates.iter_mut().zip(values) {
                    *coordinate = columns::number("a coordinate", text)?;
                }
            }
            count @ 6.. if count % 2 == 0 => {
                row.coordinates = self.polygon(values, checks.box_format, &mut outline)?
            }
            5 => {
                return Err(format!(
                    "it has 6 fields, as predictions do, and Ultralytics skips such labels as corrupt; check \
                     that the arguments are not swapped or, {}",
                    describe(checks)
                ));
            }
            _ => {
                return Err(format!(
                    "it has {} field(s), which is neither a box nor a polygon{}; {}",
                    fields.len(),
                    if scored { "" } else { ", and Ultralytics skips such labels as corrupt" },
                    describe(checks)
                ));
            }
        }
        if let Some(score) = rest.first() {
            row.value = columns::number("the confidence", score)?;
        }
        if !checks.accepts(&row) {
            return Err(checks.fault(&row, "the box"));
        }
        if self.too_large(&row, checks) {
            return Err(format!(
                "the box {:?} is not normalised; if it is in pixels say {} or, {}",
                row.coordinates,
                checks.side.setting("normalized", "false"),
                describe(checks)
            ));
        }
        Ok((row, outline.finish()))
    }

    /// Reads a file of good boxes just as YOLO writes them, with each row's label as its class. At anything
    /// else it gives up, and the general way reads the file or words its fault.
    pub(super) fn plain_rows(self, mut bytes: &[u8], checks: Checks, rows: &mut Vec<Row>) -> Option<()> {
        let numbers = if checks.side == Side::Predictions { 5 } else { 4 };
        while !bytes.is_empty() {
            let (label, rest) = digits(bytes, 0);
            (1..=9).contains(&(bytes.len() - rest.len())).then(|| bytes = rest)?;
            let mut values = [f64::NAN; 5];
            for value in &mut values[..numbers] {
                (*value, bytes) = decimal(bytes.strip_prefix(b" ")?)?;
            }
            bytes = match bytes {
                [b'\n', rest @ ..] | [b'\r', b'\n', rest @ ..] | rest @ [] => rest,
                _ => return None,
            };
            let [a, b, c, d, value] = values;
            let row = Row { coordinates: [a, b, c, d], value, class: label as u32, flags: 0 };
            (checks.accepts(&row) && !self.too_large(&row, checks)).then_some(())?;
            rows.push(row);
        }
        Some(())
    }

    /// A normalised box may lie anywhere, but none is over twice its image's size in both directions.
    fn too_large(self, row: &Row, checks: Checks) -> bool {
        self.normalized && checks.box_format.size(row.coordinates).iter().all(|length| *length > 2.0)
    }

    fn polygon(self, values: &[&str], format: BoxFormat, outline: &mut FxHasher) -> Fault<[f64; 4]> {
        let (mut low, mut high) = ([f64::INFINITY; 2], [f64::NEG_INFINITY; 2]);
        for (index, text) in values.iter().enumerate() {
            let value = columns::number("a coordinate", text)?;
            // Keypoints give themselves away by their visibility of 2.
            if !value.is_finite() || (self.normalized && value.abs() >= 2.0) {
                return Err(format!(
                    "a polygon's coordinate is {value:?}; it must be finite and normalised (for pose labels, \
                     give the data.yaml that has kpt_shape)"
                ));
            }
            (low[index % 2], high[index % 2]) = (low[index % 2].min(value), high[index % 2].max(value));
            (value as f32).to_bits().hash(outline);
        }
        let [width, height] = [high[0] - low[0], high[1] - low[1]];
        Ok(match format {
            BoxFormat::Xyxy => [low[0], low[1], high[0], high[1]],
            BoxFormat::Xywh => [low[0], low[1], width, height],
            BoxFormat::Cxcywh => [(low[0] + high[0]) / 2.0, (low[1] + high[1]) / 2.0, width, height],
        })
    }
}
