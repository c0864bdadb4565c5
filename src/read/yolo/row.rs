//! One of YOLO's rows: a class, then a box, a polygon or a pose, then what a run adds.

use std::ops::Range;

use super::{Yolo, ending};
use crate::base::error::excerpt;
use crate::base::id::Id;
use crate::dataset::{Checks, Row, ShapeBuffer, Side};
use crate::geometry::{BoxFormat, Fault, Geometry, RawShape};
use crate::protocol::UNBOXED;
use crate::read::columns;

fn describe(checks: Checks) -> String {
    format!("if these are not YOLO rows, describe them with {}", checks.side.option("columns"))
}

/// Appends the numbers after a row's class to `numbers`, and returns the class. That is a position in the
/// list of names, however the number is spelled.
pub fn parse(fields: &[&str], checks: Checks, numbers: &mut Vec<f64>) -> Fault<i64> {
    let whole = || columns::number("", fields[0]).ok().and_then(Id::whole);
    let label = fields[0].parse().ok().or_else(whole).ok_or_else(|| {
        format!(
            "the class is \"{}\", which is not a whole number as in YOLO; {}",
            excerpt(fields[0]),
            describe(checks)
        )
    })?;
    for (index, text) in fields.iter().enumerate().skip(1) {
        let is_score = checks.side == Side::Predictions && index > 4 && index + 1 == fields.len();
        numbers.push(columns::number(if is_score { "the confidence" } else { "a coordinate" }, text)?);
    }
    Ok(label)
}

/// A polygon without a last point that only closes it.
pub fn open_ring(outline: &[f64]) -> &[f64] {
    match outline {
        [x, y, .., last_x, last_y] if outline.len() > 8 && [x, y] == [last_x, last_y] => {
            &outline[..outline.len() - 2]
        }
        _ => outline,
    }
}

impl Yolo {
    /// How many of a row's numbers describe its object. A prediction's confidence, and any track id, follow.
    fn object_numbers(self, values: &[f64], checks: Checks) -> Fault<usize> {
        let (scored, fields) = (checks.side == Side::Predictions, values.len() + 1);
        let (after_box, most_trailing) = (values.len().saturating_sub(4), 2 * usize::from(scored));
        let trailing = match self.keypoints {
            None if scored => 2 - after_box % 2,
            None => 0,
            Some([points, numbers]) if after_box.wrapping_sub(points * numbers) <= most_trailing => {
                after_box - points * numbers
            }
            Some(_) if after_box <= most_trailing => after_box,
            Some(shape) => {
                let (score, advice) = match scored {
                    true => (" and a confidence", "check that the model is for this dataset"),
                    false => ("", "correct kpt_shape, or the row"),
                };
                return Err(format!(
                    "its {fields} fields are not a class, a box, keypoints of kpt_shape {shape:?}{score}; \
                     {advice}"
                ));
            }
        };
        if !scored || values.len() < 4 {
            return Ok(values.len());
        }
        if trailing == 1 || (trailing == 2 && after_box > 0 && ending::is_tracked(values)) {
            return Ok(values.len() - trailing);
        }
        let pose = match self.keypoints {
            None if after_box > 2 => ", give the data.yaml that has kpt_shape if they hold keypoints",
            _ => "",
        };
        Err(format!(
            "its {fields} fields leave none for the confidence; save predictions with save_conf=True \
             (--save-conf){pose}, swap the arguments if this is the truth or, {}",
            describe(checks)
        ))
    }

    /// The row without its class, and which of `values` are its outline or its keypoints. A box has none.
    pub(super) fn row(self, values: &[f64], checks: Checks) -> Fault<(Row, Range<usize>)> {
        let count = self.object_numbers(values, checks)?;
        let (coordinates, shape) = match values.first_chunk() {
            Some(&coordinates) if count == 4 || self.keypoints.is_some() => (coordinates, 4..count),
            Some(_) if count.is_multiple_of(2) => (self.extent(&values[..count], checks)?, 0..count),
            _ if count == 5 => {
                return Err(format!(
                    "it has 6 fields, as predictions do, and Ultralytics skips such labels as corrupt; check \
                     that the arguments are not swapped or, {}",
                    describe(checks)
                ));
            }
            _ => {
                let truth = checks.side == Side::Truth;
                return Err(format!(
                    "it has {} field(s), which is neither a box nor a polygon{}{}; {}",
                    values.len() + 1,
                    match truth {
                        true if count > 5 => " but may be a prediction, if the arguments are swapped",
                        true => ", and Ultralytics skips such labels as corrupt",
                        false => "",
                    },
                    if count > 5 { "; for pose labels, give the data.yaml that has kpt_shape" } else { "" },
                    describe(checks)
                ));
            }
        };
        let row =
            Row { coordinates, value: values.get(count).copied().unwrap_or(f64::NAN), class: 0, flags: 0 };
        if !checks.accepts(&row) {
            return Err(checks.fault(&row, "the box"));
        }
        // YOLO does not clip a rotated box, so a poor model's may be of any size. Its middle stays near.
        let is_near = || {
            let corners = values[..count].as_chunks::<2>().0;
            (0..2).any(|axis| corners.iter().map(|corner| corner[axis]).sum::<f64>() < 8.0)
        };
        if self.too_large(&row, checks) && !(shape == (0..8) && is_near()) {
            return Err(format!(
                "the box {:?} is not normalised; if it is in pixels say {} or, {}",
                row.coordinates,
                checks.side.setting("normalized", "false"),
                describe(checks)
            ));
        }
        Ok((row, shape))
    }

    /// A normalised box may lie anywhere, but none is over twice its image's size in both directions.
    #[inline]
    pub(super) fn too_large(self, row: &Row, checks: Checks) -> bool {
        self.normalized && checks.box_format.size(row.coordinates).iter().all(|length| *length > 2.0)
    }

    fn extent(self, outline: &[f64], checks: Checks) -> Fault<[f64; 4]> {
        // Keypoints give themselves away by their visibility of 2. A predicted corner may lie anywhere.
        let limit = if self.normalized && checks.side == Side::Truth { 2.0 } else { f64::INFINITY };
        let (mut low, mut high, mut good) = ([f64::INFINITY; 2], [f64::NEG_INFINITY; 2], true);
        for point in outline.as_chunks::<2>().0 {
            for (axis, &value) in point.iter().enumerate() {
                low[axis] = if value < low[axis] { value } else { low[axis] };
                high[axis] = if value > high[axis] { value } else { high[axis] };
                good &= value.abs() < limit;
            }
        }
        if !good && let Some(value) = outline.iter().find(|value| value.is_nan() || value.abs() >= limit) {
            return Err(format!(
                "a polygon's coordinate is {value:?}; it must be finite and normalised (if it is in pixels \
                 say {}, and for pose labels give the data.yaml that has kpt_shape)",
                checks.side.setting("normalized", "false")
            ));
        }
        let [width, height] = [high[0] - low[0], high[1] - low[1]];
        Ok(match checks.box_format {
            BoxFormat::Xyxy => [low[0], low[1], high[0], high[1]],
            BoxFormat::Xywh => [low[0], low[1], width, height],
            BoxFormat::Cxcywh => [(low[0] + high[0]) / 2.0, (low[1] + high[1]) / 2.0, width, height],
        })
    }

    /// Why a row's outline or keypoints, which are `numbers`, are not of the geometry that is being read.
    pub(super) fn misfit(self, numbers: &[f64], checks: Checks) -> Option<String> {
        let corners = open_ring(numbers).len() / 2;
        match self.keypoints {
            // YOLO skips the image of such a label. If it is scored, the object has no labelled point.
            Some(_) if numbers.is_empty() && checks.side == Side::Truth => None,
            _ if numbers.is_empty() => Some("it holds only a box".into()),
            Some([_, width]) => {
                let placed = || numbers.chunks_exact(width).filter(|point| point[0] > 0.0 && point[1] > 0.0);
                let is_far = |point: &[f64]| point[0] > 2.0 && point[1] > 2.0;
                (self.normalized && placed().all(is_far) && placed().next().is_some())
                    .then(|| "its keypoints are in pixels, and its box in fractions of the image".into())
            }
            None if checks.geometry == Geometry::Rotated && corners != 4 => {
                Some(format!("it has {corners} corners, and a rotated box has 4"))
            }
            None => None,
        }
    }

    /// Puts a row's outline or keypoints into `shape`. The row keeps the box that a reading of boxes gives
    /// it.
    pub(super) fn shape(
        self,
        numbers: &[f64],
        row: &mut Row,
        shape: &mut ShapeBuffer,
        checks: Checks,
    ) -> Fault<()> {
        let (truth, corners) = (checks.side == Side::Truth, checks.geometry == Geometry::Rotated);
        match self.keypoints {
            Some([points, width]) if truth => {
                let flagged = |point: &[f64]| {
                    let hidden = point.get(2).map_or(point[0] < 0.0 || point[1] < 0.0, |flag| *flag == 0.0);
                    [point[0], point[1], f64::from(!hidden)]
                };
                let mut triples: Vec<_> = numbers.chunks_exact(width).map(flagged).collect();
                triples.resize(points, [0.0; 3]);
                shape.parse(RawShape::Points { numbers: triples.as_flattened(), width: 3 }, checks)
            }
            Some([_, width]) => shape.parse(RawShape::Points { numbers, width }, checks),
            None => {
                shape.parse(RawShape::Outline(if corners { open_ring(numbers) } else { numbers }), checks)
            }
        }?;
        shape.complete(row, None, checks)?;
        if self.keypoints.is_none() && (corners || !truth) {
            row.flags |= UNBOXED;
        }
        Ok(())
    }
}
