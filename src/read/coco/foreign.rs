//! JSON that another tool wrote in a layout that is not COCO's. Its keys tell the refusal what to advise.

use crate::base::error::{Result, excerpt};
use crate::refuse;

/// The keys that tell a tool, its name, and what to give in place of its file.
const TOOLS: [(&[&str], &str, &str); 11] = [
    (&["frame_id", "objects"], "darknet's", "have `darknet detector valid` write COCO or VOC results"),
    (
        &["shapes", "imagePath"],
        "labelme's",
        "convert the folder to COCO or VOC with labelme's export scripts",
    ),
    (&["data", "annotations"], "Label Studio's", "export the project as COCO or YOLO"),
    (&["data", "predictions"], "Label Studio's", "export the project as COCO or YOLO"),
    (&["annotator", "annotation_id"], "Label Studio's", "export the project as COCO or YOLO"),
    (
        &["name", "confidence", "box"],
        "Ultralytics' `to_json`",
        "validate with save_json, or save_txt and save_conf",
    ),
    (&["image", "annotations"], "Create ML's", "export the dataset as COCO, YOLO or VOC"),
    (&["_via_img_metadata"], "VIA's", "export the annotations as COCO"),
    (&["items", "categories"], "Datumaro's", "export the dataset as COCO, YOLO or VOC"),
    (&["size", "objects"], "Supervisely's", "export the project as COCO, YOLO or VOC"),
    (&["name", "labels"], "Scalabel's", "convert it to COCO with Scalabel's own converter"),
];

/// Refuses an object with these keys. `lack` says what COCO would have had.
pub fn refuse_foreign<T>(name: &str, keys: &[String], lack: &str) -> Result<T> {
    let has = |key: &&str| keys.iter().any(|found| found == key);
    if let Some((_, tool, advice)) = TOOLS.iter().find(|tool| tool.0.iter().all(has)) {
        refuse!(Format at name, "{name} is {tool} own JSON, not COCO; {advice}");
    }
    let found: Vec<_> = keys.iter().take(8).map(|key| format!("\"{}\"", excerpt(key))).collect();
    let found =
        if found.is_empty() { String::new() } else { format!(" (its keys are {})", found.join(", ")) };
    refuse!(Format at name, "{name} has no {lack}{found}; give COCO truth, or a list of COCO results")
}
