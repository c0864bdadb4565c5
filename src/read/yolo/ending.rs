//! What the last fields of YOLO's predictions are. A confidence is saved only with `save_conf`, and a
//! tracker's id follows it, so the last field may be an id.

use crate::base::error::Result;
use crate::dataset::{Row, Side};
use crate::refuse;

pub fn is_whole(value: f64) -> bool {
    value >= 0.0 && value.fract() == 0.0
}

/// Whether the numbers end in a confidence and a track id, which is -1 for a box that no track has taken.
pub fn is_tracked(values: &[f64]) -> bool {
    matches!(*values, [.., score, id] if (0.0..=1.0).contains(&score) && (is_whole(id) || id == -1.0))
}

/// What one file's rows show about their last field.
#[derive(Debug, Default)]
pub struct Ending {
    /// The scores, if they could be track ids: whole numbers, none of them twice in the image.
    ids: Option<Vec<u64>>,
    /// Whether the scores fall from row to row, as a detector writes them.
    falling: bool,
}

impl Ending {
    pub fn of(rows: &[Row]) -> Self {
        let ids = rows.iter().map(|row| is_whole(row.value).then_some(row.value as u64));
        let distinct = |mut ids: Vec<u64>| {
            ids.sort_unstable();
            ids.windows(2).all(|pair| pair[0] != pair[1]).then_some(ids)
        };
        let falling = rows.is_sorted_by(|a, b| a.value >= b.value);
        Self { ids: ids.collect::<Option<_>>().and_then(distinct), falling }
    }
}

/// `endings` are those of the files that have rows.
pub fn check<'a>(source: &str, endings: impl Iterator<Item = &'a Ending> + Clone) -> Result<()> {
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
