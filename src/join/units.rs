//! Refuses boxes in fractions where a protocol needs real pixels.

use super::Join;
use crate::base::error::{Result, option};
use crate::base::id::Id;
use crate::dataset::Dataset;
use crate::protocol::{Protocol, View};
use crate::refuse;

impl Join {
    /// The last two are what [`Self::undeclared_fractions`] and [`Self::unsized_image`] find in the whole input.
    pub fn check_units(
        &self,
        protocol: &Protocol,
        undeclared_fractions: bool,
        unsized_image: Option<(&Id, bool)>,
    ) -> Result<()> {
        if protocol.arithmetic.inclusive_pixels()
            && !protocol.view.geometry.has_shapes()
            && undeclared_fractions
        {
            refuse!(
                Units,
                "the boxes of {} are normalised, and the VOC protocols count real pixels, adding one to every \
                 side; give pixels, or use another protocol",
                self.truth.source
            );
        }
        let View { geometry, rules, .. } = protocol.view;
        if rules.probiou && rules.need_pixels(geometry) && undeclared_fractions {
            refuse!(
                Units,
                "the rotated boxes of {} are normalised, and ProbIoU is worked out in pixels; give pixels, \
                 or use the protocol coco or dota, whose exact IoU is the same in fractions",
                self.truth.source
            );
        }
        if let Some((image, mixed)) = unsized_image
            && (mixed || protocol.arithmetic.inclusive_pixels() || rules.need_pixels(geometry))
        {
            let Dataset { source, side, .. } =
                &**if self.truth.normalized { &self.truth } else { &self.predictions };
            let need = match (mixed, rules.need_pixels(geometry)) {
                (true, _) => "the other side is in pixels".into(),
                (_, true) if rules.probiou => "ProbIoU is worked out in pixels".into(),
                (_, true) => format!("the geometry {} is scored in pixels", geometry.name()),
                _ => "the VOC protocols count real pixels".into(),
            };
            refuse!(
                Units at source, "{source} has normalised boxes and {need}, but the size of image {} is unknown; give \
                 {option}, or a data.yaml whose images are present; if the boxes are \
                 pixels, say {}",
                image.quoted(),
                side.setting("normalized", "false"), option = option("image_sizes"));
        }
        Ok(())
    }
}
