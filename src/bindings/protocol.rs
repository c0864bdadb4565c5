//! A protocol's rules, as `Protocol._rules` names them.

use pyo3::prelude::*;

use crate::base::error::Result;
use crate::curves::average_precision::Integration;
use crate::geometry::{Arithmetic, ShapeRules};
use crate::protocol::{Protocol, View, flags};

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Rules {
    geometry: String,
    sigmas: Vec<f64>,
    probiou: bool,
    exclusive_masks: bool,
    restored_outlines: bool,
    yolo_oks: bool,
    arithmetic: String,
    inclusive_pixels: bool,
    iou_thresholds: Vec<f64>,
    strict_thresholds: bool,
    rule: String,
    equal_iou: String,
    ignore: Vec<String>,
    marks: String,
    counts_difficult: bool,
    federated: bool,
    area_ranges: Vec<[f64; 2]>,
    max_detections: Option<u32>,
    cap_per_image: bool,
    integration: String,
    multiplied_recalls: bool,
    pub default_protocol: bool,
}

impl Rules {
    pub fn protocol(self) -> Result<Protocol> {
        let Self { probiou, exclusive_masks, restored_outlines, yolo_oks, .. } = self;
        let rules = ShapeRules { probiou, exclusive_masks, restored_outlines, yolo_oks };
        let protocol = Protocol {
            arithmetic: Arithmetic::new(self.arithmetic.parse()?, self.inclusive_pixels)?,
            rule: self.rule.parse()?,
            equal_iou: self.equal_iou.parse()?,
            honoured: flags(&self.ignore)?,
            marks: self.marks.parse()?,
            iou_thresholds: self.iou_thresholds,
            strict_thresholds: self.strict_thresholds,
            area_ranges: self.area_ranges,
            max_detections: self.max_detections,
            cap_per_image: self.cap_per_image,
            integration: match self.integration.parse()? {
                Integration::ElevenPoint if self.multiplied_recalls => Integration::ElevenProducts,
                integration => integration,
            },
            view: View {
                geometry: self.geometry.parse()?,
                rules,
                sigmas: self.sigmas,
                federated: self.federated,
                counts_difficult: self.counts_difficult,
            },
        };
        protocol.checked()
    }
}
