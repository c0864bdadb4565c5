//! Why Ultralytics' validator would skip an image as corrupt. Each cause reads on from "its".

use std::path::Path;

pub const MIXED: &str = "label file mixes boxes and polygons";
pub const NO_KEYPOINTS: &str = "label file has a box without keypoints";

/// `highest` is of the box or, in a pose dataset, of the keypoints. `lowest` is the least value of the row.
pub fn row(label: i64, classes: Option<usize>, highest: f64, lowest: f64) -> Option<&'static str> {
    if highest as f32 > 1.01 {
        Some("label file has a coordinate above 1.01")
    } else if (lowest as f32) < -0.01 || label < 0 {
        Some("label file has a negative value")
    } else {
        classes.filter(|count| label as usize >= *count).map(|_| "label file has a class past the names")
    }
}

/// `size` is None if the header could not be read. That proves a fault only in the types whose every form is
/// known.
pub fn picture(path: &Path, size: Option<[f64; 2]>, cut_short: bool) -> Option<&'static str> {
    let is = |kinds: &[&str]| {
        kinds.iter().any(|kind| path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case(kind)))
    };
    match size {
        _ if is(&["gif", "jxl", "pfm"]) => Some("picture is of a type that YOLO does not list"),
        Some([width, height]) if width.min(height) < 10.0 => Some("picture is under 10 pixels wide or high"),
        Some(_) if cut_short => Some("picture is cut short"),
        None if !path.exists() => Some("picture does not exist"),
        None if is(&["jpg", "jpeg", "png", "bmp", "tif", "tiff", "webp"]) => Some("picture cannot be read"),
        _ => None,
    }
}
