//! Where the descendants of pycocotools measure objects otherwise. No saved state holds these settings.

use super::{Join, Object};

/// The share of its box that a person is taken to cover.
const BOX_SHARE: f64 = 0.53;

#[derive(Debug, Clone, Copy, Default)]
pub struct Dialect {
    /// If given, masks have the lower of their IoU and their boundaries', except against a crowd. The
    /// boundaries are this share of the image's diagonal deep.
    pub boundary: Option<f64>,
    /// Whether OKS is scaled by a share of the true box, and not by the truth's area.
    pub box_scaled_oks: bool,
    /// Whether a truth that states no area has an area of 0.
    pub zero_areas: bool,
}

impl Dialect {
    /// The area that scales a truth's similarities.
    #[inline]
    pub(super) fn scale(self, [.., width, height]: [f64; 4], area: f64) -> f64 {
        if self.box_scaled_oks { height * width * BOX_SHARE } else { area }
    }

    /// `truths` are those of the truth's `image`, in input order.
    pub(super) fn settle_areas(self, join: &Join, image: Option<u32>, truths: &mut [Object]) {
        if let (true, Some(image)) = (self.zero_areas, image) {
            let mut truths = truths.iter_mut();
            join.truth.visit(image, |row, _| {
                if let Some(truth) = truths.next().filter(|_| row.value.is_nan()) {
                    truth.area = 0.0;
                }
            });
        }
    }
}

impl Join {
    pub(super) fn dialect(&self) -> Dialect {
        self.overrides.as_ref().map(|overrides| overrides.dialect).unwrap_or_default()
    }
}
