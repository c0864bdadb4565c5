//! What matching finds to warn of. The findings of parts add up to those of the whole.

use crate::base::error::{Result, Warning, option};
use crate::base::id::Id;
use crate::join::Placeholders;
use crate::protocol::{CROWD, Flags, Protocol};
use crate::refuse;

#[derive(Debug, Clone, Default)]
pub struct Findings {
    pub(crate) placeholders: Placeholders,
    /// The shapes that can match nothing, such as masks of another size than their image.
    pub(crate) shapes: Option<Warning>,
    /// How many predictions the cap discarded, and the first image that lost one.
    pub(crate) discarded: usize,
    pub(crate) first_capped: Option<Id>,
    /// How many truths have a flag that the protocol does not honour, and which flags.
    pub(crate) unhonoured: (usize, Flags),
}

impl Findings {
    /// Adds the findings of images that come later in the join.
    pub fn merge(&mut self, later: Self) {
        self.placeholders.merge(later.placeholders);
        match (&mut self.shapes, later.shapes) {
            (Some(first), Some(more)) => first.count += more.count,
            (first, more) => *first = first.take().or(more),
        }
        self.discarded += later.discarded;
        self.first_capped = self.first_capped.take().or(later.first_capped);
        self.unhonoured = (self.unhonoured.0 + later.unhonoured.0, self.unhonoured.1 | later.unhonoured.1);
    }

    pub fn warnings(&self, protocol: &Protocol) -> Result<Vec<Warning>> {
        refuse_mask_sizes(self.shapes.as_slice())?;
        let mut warnings = self.placeholders.warnings(protocol);
        warnings.extend(self.shapes.clone());
        if let (Some(image), Some(cap)) = (&self.first_capped, protocol.max_detections) {
            let scope = if protocol.cap_per_image { "image" } else { "image and class" };
            let message = format!(
                "prediction(s) discarded by the cap of {cap} per {scope} (first, in image {}); raise it \
                 with {option} if images hold that many objects",
                image.quoted(),
                option = option("max_detections")
            );
            warnings.push(Warning::new("capped", self.discarded, message));
        }
        if let (count @ 1.., flags) = self.unhonoured {
            let (flag, preset) = if flags & CROWD != 0 {
                ("iscrowd", "coco")
            } else {
                ("difficult", protocol.view.geometry.presets_for_difficult())
            };
            let message = format!(
                "truth(s) marked {flag} count as ordinary objects, because this protocol has no such rule; remove \
                 them, or use the {preset} protocol, which ignores them"
            );
            warnings.push(Warning::new("unhonoured-flag", count, message));
        }
        Ok(warnings)
    }
}

/// Only the drop-ins go on with masks of another size, as their tools do.
pub(super) fn refuse_mask_sizes(warnings: &[Warning]) -> Result<()> {
    match warnings.iter().find(|warning| warning.code == "mask-size") {
        Some(Warning { count, message, .. }) => refuse!(Images, "{count} {message}"),
        None => Ok(()),
    }
}
