//! What the last fields of YOLO's predictions are. A confidence is saved only with `save_conf`, and a
//! tracker's id follows it, so the last field may be an id or a keypoint's visibility.

use crate::base::error::Result;
use crate::dataset::{Row, Side};
use crate::read::columns;
use crate::refuse;

pub fn is_whole(value: f64) -> bool {
    value >= 0.0 && value.fract() == 0.0
}

/// Whether the fields end in a confidence and a track id, which is -1 for a box that no track has taken.
pub fn is_tracked(fields: &[&str]) -> bool {
    let number = |text| columns::number("", text).unwrap_or(f64::NAN);
    let is_id = |id: f64| is_whole(id) || id == -1.0;
    matches!(fields, [.., score, id] if (0.0..=1.0).contains(&number(score)) && is_id(number(id)))
}

/// What one file's rows show about their last field.
#[derive(Debug, Default)]
pub struct Ending {
    /// The scores, if they could be track ids: whole numbers, none of them twice in the image.
    ids: Option<Vec<u64>>,
    /// Whether the scores fall from row to row, as a detector writes them.
    falling: bool,
    /// The count of fields that all of the rows have, if the first seems to hold keypoints.
    pub keypoint_fields: Option<usize>,
}

impl Ending {
    pub fn of(rows: &[Row]) -> Self {
        let ids = rows.iter().map(|row| is_whole(row.value).then_some(row.value as u64));
        let distinct = |mut ids: Vec<u64>| {
            ids.sort_unstable();
            ids.windows(2).all(|pair| pair[0] != pair[1]).then_some(ids)
        };
        let falling = rows.is_sorted_by(|a, b| a.value >= b.value);
        Self { ids: ids.collect::<Option<_>>().and_then(distinct), falling, keypoint_fields: None }
    }
}

/// Whether the numbers after a class are a box, then points of x, y and visibility that lie in it. In a
/// polygon each number is close to the one two places later, and among keypoints to the one three places
/// later.
pub fn holds_keypoints(values: &[f64]) -> bool {
    let Some((&[x, y, width, height], rest)) = values.split_first_chunk() else { return false };
    let points = rest.as_chunks::<3>().0;
    // YOLO has written an unseen point as 0, 0.
    let seen: Vec<_> = points.iter().filter(|point| point[..2] != [0.0, 0.0]).collect();
    let inside = seen
        .iter()
        .filter(|point| (point[0] - x).abs() <= 0.6 * width && (point[1] - y).abs() <= 0.6 * height);
    let mean_step = |stride: usize| {
        let steps = rest.iter().zip(&rest[stride..]).map(|(a, b)| (a - b).abs());
        steps.sum::<f64>() / (rest.len() - stride) as f64
    };
    seen.len() > 2 && 5 * inside.count() >= 4 * seen.len() && mean_step(3) < 0.75 * mean_step(2)
}

/// `endings` are those of the files that have rows.
pub fn check<'a>(source: &str, endings: impl Iterator<Item = &'a Ending> + Clone) -> Result<()> {
    let posed: Vec<_> = endings.clone().filter_map(|ending| ending.keypoint_fields).collect();
    if 2 * posed.len() > endings.clone().count() && posed.iter().all(|count| *count == posed[0]) {
        refuse!(
            Format at source, "{source}: its rows of {} fields hold a box and keypoints, whose visibility is no confidence; save \
             pose predictions with save_conf=True, and give as the truth the data.yaml that has kpt_shape",
            posed[0]
        );
    }
    let falling = endings.clone().all(|ending| ending.falling);
    let Some(ids) = endings.map(|ending| ending.ids.as_deref()).collect::<Option<Vec<_>>>() else {
        return Ok(());
    };
    let mut ids = ids.concat();
    let rows = ids.len();
    ids.sort_unstable();
    ids.dedup();
    // Ids count up from 1 and recur from frame to frame. Whole percentages reach high, vary, and are in
    // order.
    if let [low, .., high] | [low @ high] = ids[..]
        && high > 1
        && !(falling && low > 1 && (50..=100).contains(&high) && 2 * ids.len() > rows.min(40))
    {
        refuse!(
            Format at source, "{source}: every row ends in a whole number, from {low} to {high}, which is a track id and no \
             confidence; track with save_conf=True (--save-conf) or, if these are scores, give \
             {option} label,cx,cy,w,h,score", option = Side::Predictions.option("columns"));
    }
    Ok(())
}
