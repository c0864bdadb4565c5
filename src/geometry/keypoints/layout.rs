//! What is known of a dataset's keypoints as a whole, and the sigmas and names that follow from it.

use crate::geometry::Fault;

/// COCO's points of a person, each with ten times its sigma. Dividing that gives pycocotools' last bits.
const COCO_POINTS: [(&str, f64); 17] = [
    ("nose", 0.26),
    ("left_eye", 0.25),
    ("right_eye", 0.25),
    ("left_ear", 0.35),
    ("right_ear", 0.35),
    ("left_shoulder", 0.79),
    ("right_shoulder", 0.79),
    ("left_elbow", 0.72),
    ("right_elbow", 0.72),
    ("left_wrist", 0.62),
    ("right_wrist", 0.62),
    ("left_hip", 1.07),
    ("right_hip", 1.07),
    ("left_knee", 0.87),
    ("right_knee", 0.87),
    ("left_ankle", 0.89),
    ("right_ankle", 0.89),
];

/// Within these bounds no step of OKS overflows, or divides by zero.
pub const SIGMA_RANGE: [f64; 2] = [1e-9, 1e9];

pub fn coco_sigmas() -> Vec<f64> {
    COCO_POINTS.iter().map(|(_, tenfold)| tenfold / 10.0).collect()
}

/// What a dataset says of its keypoints, apart from its rows. Any part may be missing.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct KeypointLayout {
    /// How many points an object has, and how many numbers each was given with.
    pub shape: Option<[usize; 2]>,
    pub sigmas: Vec<f64>,
    pub names: Vec<String>,
    /// The pairs of points, numbered from 0, that a drawing joins.
    pub skeleton: Vec<[u32; 2]>,
}

impl KeypointLayout {
    /// The sigmas of a truth of this `shape`, where the caller gave none. Under YOLO's rules, a truth that
    /// shows no shape has no points to compare, and gets none.
    pub fn default_sigmas(&self, shape: Option<[usize; 2]>, yolo: bool) -> Fault<Vec<f64>> {
        let (stated, [least, most]) = (&self.sigmas, SIGMA_RANGE);
        let count = shape.map_or(stated.len(), |[count, _]| count);
        if stated.is_empty() {
            let is_coco = !yolo || shape == Some([COCO_POINTS.len(), 3]);
            Ok(if is_coco { coco_sigmas() } else { vec![1.0 / count as f64; count] })
        } else if stated.len() == count && stated.iter().all(|sigma| (least..=most).contains(sigma)) {
            Ok(stated.clone())
        } else {
            Err(format!(
                "kpt_oks_sigmas is {stated:?}; give a positive number for each of the {count} keypoints"
            ))
        }
    }

    /// The stated names, or else COCO's, or else the points' positions from 0.
    pub fn point_names(&self, count: usize) -> Vec<String> {
        if self.names.len() == count {
            self.names.clone()
        } else if count == COCO_POINTS.len() {
            COCO_POINTS.iter().map(|&(name, _)| name.into()).collect()
        } else {
            (0..count).map(|position| position.to_string()).collect()
        }
    }
}
