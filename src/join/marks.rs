//! Truth that was labelled for one protocol, and is scored under another.

use super::Object;
use crate::base::error::{Result, option, setting};
use crate::dataset::Dataset;
use crate::protocol::{CROWD, DIFFICULT, Marks};
use crate::refuse;

impl Marks {
    #[inline]
    pub(super) fn apply(self, truths: &mut Vec<Object>) {
        match self {
            Self::AsGiven => {}
            Self::LeftOut => truths.retain(|truth| truth.flags & (CROWD | DIFFICULT) == 0),
            Self::CrowdsAreDifficult => {
                let crowds = truths.iter_mut().filter(|truth| truth.flags & CROWD != 0);
                crowds.for_each(|truth| truth.flags |= DIFFICULT);
            }
        }
    }
}

/// Refuses truth whose marks the default protocol would disregard.
pub fn check_default_protocol(truth: &Dataset) -> Result<()> {
    let source = &truth.source;
    if truth.images.iter().any(|image| image.checked.is_some()) {
        refuse!(
            Protocol at source,
            "{source} has LVIS's lists of the classes that each image was checked for, which the default \
             protocol disregards; give {}, or coco to judge every class everywhere",
            setting("protocol", "lvis")
        );
    }
    check_difficult(truth, truth.difficult())
}

/// `count` is how many of the truth's objects are marked difficult.
pub fn check_difficult(truth: &Dataset, count: usize) -> Result<()> {
    let source = &truth.source;
    if count > 0 {
        refuse!(
            Protocol at source,
            "the truth in {source} marks {count} object(s) as difficult, which the default protocol would \
             count as ordinary; give {} {} to ignore them, or coco to count them",
            option("protocol"),
            truth.geometry.presets_for_difficult()
        );
    }
    Ok(())
}
