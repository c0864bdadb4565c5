//! A side with no class column, whose boxes are all of one class.

use super::Options;
use crate::base::error::Result;
use crate::base::id::Id;
use crate::dataset::Dataset;
use crate::read::table::header::class_advice;
use crate::refuse;

/// The titles of the columns that might hold the class, if a side's boxes have none.
fn candidates(side: &Dataset) -> Option<&[String]> {
    side.classless.as_deref().filter(|_| !side.classes.is_empty() && !side.relabelled)
}

/// Whether a side without classes takes the other side's only class. It is refused if there is a choice.
pub(super) fn shares_one_class(truth: &Dataset, predictions: &Dataset, options: &Options) -> Result<bool> {
    let (side, titles, other) = match (candidates(truth), candidates(predictions)) {
        (None, None) => return Ok(false),
        (Some(titles @ [_, ..]), Some([_, ..])) => refuse!(
            Columns at truth.source,
            "neither {} nor {} has a column named label or class; {}, and do the same for the predictions",
            truth.source,
            predictions.source,
            class_advice(titles, truth.side)
        ),
        (Some(_), Some(_)) => return Ok(false),
        (Some(titles), None) => (truth, titles, predictions),
        (None, Some(titles)) => (predictions, titles, truth),
    };
    let Some(first) = other.classes.first() else { return Ok(false) };
    let several = [&other.classes, &other.names, &options.classes].iter().any(|list| list.len() > 1);
    // The only class of one batch need not be that of the next.
    if several || !titles.is_empty() || (options.partial && first.label != Id::Int(0)) {
        refuse!(
            Columns at side.source,
            "{} has no column named label or class, but {} has classes such as {}; {}",
            side.source,
            other.source,
            first.label.quoted(),
            class_advice(titles, side.side)
        );
    }
    Ok(true)
}
