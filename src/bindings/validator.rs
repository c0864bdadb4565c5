//! One call for each step of Ultralytics' validator on an image, straight from its tensors.
//!
//! Each raises and changes nothing, unless it can give Ultralytics' own answer. Python then asks Ultralytics.

use numpy::ndarray::{Ix1, Ix2, Ix3};
use numpy::{Element, PyArray, PyArray2, PyArrayMethods, PyReadwriteArray2, PyUntypedArrayMethods};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::coco::matrix;
use super::run;
use super::tensors::{Device, RecentView, converted, copied, declined, listed, require, widened};
use crate::base::error::Result;
use crate::base::memory::room;
use crate::base::parallel::Workers;
use crate::compat::yolo::image::{ImageIous, Width, iou_matrix};
use crate::compat::yolo::shapes::{Pixel, mask_iou_within_classes};
use crate::protocol::{EqualIou, Rule};

/// What Ultralytics adds to a union.
const EPSILON: f64 = 1e-7;
/// Fewer pairs take less time than it does to hand over the interpreter lock and wait for it again.
const PAIRS_UNDER_LOCK: usize = 1 << 16;
/// An f32 counts pixels exactly up to here.
const MAX_PIXELS: usize = 1 << 24;
/// Below this, no integer is rounded by a float type that torch compares it in. bfloat16 sets the limit.
const EXACT_CLASSES: f64 = 256.0;

type Tensor<'py> = Bound<'py, PyAny>;
type Hits<'py> = Bound<'py, PyArray2<bool>>;

/// The labels of an image's truths and of its predictions.
type Labels = [Vec<f64>; 2];

/// The steps under one release's rules. `given` is an array of IoUs, or a tuple of the truths' and the
/// predictions' boxes. Hits are `[prediction, threshold]`.
#[pyclass(frozen, module = "boxscore._core")]
pub struct ValidatorSteps {
    rule: Rule,
    equal_iou: EqualIou,
    classes: RecentView,
    boxes: [RecentView; 2],
}

#[pymethods]
impl ValidatorSteps {
    #[new]
    fn new(rule: &str, equal_iou: &str) -> PyResult<Self> {
        let (classes, boxes) = Default::default();
        Ok(Self { rule: rule.parse()?, equal_iou: equal_iou.parse()?, classes, boxes })
    }

    fn hits<'py>(
        &self,
        given: &Bound<'py, PyAny>,
        true_classes: &Tensor,
        classes: &Tensor,
        thresholds: &Tensor,
    ) -> PyResult<Hits<'py>> {
        let (py, device) = (given.py(), Device::of(classes)?);
        let labels = self.labels(true_classes, classes, device)?;
        let iou = match given.cast::<PyTuple>() {
            Ok(sides) => box_ious(py, &self.corners(sides, &labels, device)?),
            Err(_) => given_ious(given, &labels),
        }?;
        self.matched(py, &iou, &labels, thresholds)
    }

    /// The masks are on the CPU, as `[object, row, column]`.
    fn mask_hits<'py>(
        &self,
        masks: (Tensor<'py>, Tensor<'py>),
        true_classes: &Tensor,
        classes: &Tensor,
        thresholds: &Tensor,
    ) -> PyResult<Hits<'py>> {
        let labels = self.labels(true_classes, classes, Device::Cpu)?;
        let (truths, predictions) = (Device::Cpu.view(&masks.0)?.cast_into()?, Device::Cpu.view(&masks.1)?);
        let iou = match predictions.cast::<PyArray<u8, Ix3>>() {
            Ok(bytes) => mask_ious(&truths, bytes, &labels),
            Err(_) => mask_ious(&truths, &converted::<f32, Ix3>(predictions)?, &labels),
        }?;
        self.matched(masks.0.py(), &iou, &labels, thresholds)
    }

    /// Adds the image to `counts`, which is `[predicted, true]` with the background last.
    fn count(
        &self,
        mut counts: PyReadwriteArray2<f64>,
        given: &Bound<PyAny>,
        true_classes: &Tensor,
        classes: &Tensor,
        scores: &Tensor,
        limits: (f64, f64),
    ) -> PyResult<()> {
        let (py, device) = (given.py(), Device::of(classes)?);
        let (mut labels, scores) = (self.labels(true_classes, classes, device)?, device.view(scores)?);
        let ((mut confidence, threshold), side) = (limits, counts.shape()[0]);
        // torch compares scores in their own type, and an f32 holds any narrower one.
        if scores.cast::<PyArray<f32, Ix1>>().is_err() {
            let kind = scores.getattr("dtype")?;
            require(kind.getattr("name")?.eq("float16")?)?;
            confidence = kind.call_method1("type", (confidence,))?.extract()?;
        }
        let mut scores = copied(&converted::<f32, Ix1>(scores)?)?;
        // Below 0, Ultralytics gives away a truth that is already taken.
        require(threshold >= 0.0 && scores.len() == labels[1].len())?;
        require(side > 0 && counts.shape()[1] == side)?;
        let iou = match given.cast::<PyTuple>() {
            Ok(sides) => {
                let mut corners = self.corners(sides, &labels, device)?;
                let mut kept = 0;
                // Only the predictions that count need an IoU.
                for p in 0..scores.len() {
                    if scores[p] > confidence as f32 {
                        corners[1].copy_within(4 * p..4 * p + 4, 4 * kept);
                        (scores[kept], labels[1][kept]) = (scores[p], labels[1][p]);
                        kept += 1;
                    }
                }
                corners[1].truncate(4 * kept);
                scores.truncate(kept);
                labels[1].truncate(kept);
                box_ious(py, &corners)
            }
            Err(_) => given_ious(given, &labels),
        }?;
        let image = image(&iou, &labels)?;
        let cells = on_pairs(py, iou.len(), |workers| {
            image.confusion(&scores, confidence, threshold, side - 1, Rule::Free, workers)
        })?;
        let mut counts = counts.as_array_mut();
        cells.into_iter().for_each(|cell| counts[cell] += 1.0);
        Ok(())
    }
}

impl ValidatorSteps {
    fn labels(&self, true_classes: &Tensor, classes: &Tensor, device: Device) -> PyResult<Labels> {
        let truths = listed(true_classes)?;
        if truths.iter().any(|class| class.abs() >= EXACT_CLASSES) {
            for side in [true_classes, classes] {
                require(side.call_method0(intern!(side.py(), "is_floating_point"))?.is_truthy()?)?;
            }
        }
        Ok([truths, widened(self.classes.of(classes, device)?)?])
    }

    /// Ultralytics converts boxes of any type to f32.
    fn corners(&self, sides: &Bound<PyTuple>, labels: &Labels, device: Device) -> PyResult<[Vec<f32>; 2]> {
        // Other devices may round a division otherwise.
        require(device != Device::Other)?;
        let read = |side: usize| {
            let array = converted::<f32, Ix2>(self.boxes[side].of(&sides.get_item(side)?, device)?)?;
            require(array.shape() == [labels[side].len(), 4])?;
            copied(&array)
        };
        Ok([read(0)?, read(1)?])
    }

    fn matched<'py>(
        &self,
        py: Python<'py>,
        iou: &[f32],
        labels: &Labels,
        iouv: &Tensor,
    ) -> PyResult<Hits<'py>> {
        let thresholds = listed(iouv)?;
        // At 0, Ultralytics matches across classes. Its releases differ on whether a double is rounded.
        require(!thresholds.is_empty() && thresholds.iter().all(|&t| t > 0.0 && f32::rounded(t) == t))?;
        let image = image(iou, labels)?;
        let hits =
            on_pairs(py, iou.len(), |workers| image.hits(&thresholds, self.rule, self.equal_iou, workers))?;
        Ok(matrix(py, [labels[1].len(), thresholds.len()], hits))
    }
}

fn image<'a>(iou: &'a [f32], [truths, predictions]: &'a Labels) -> PyResult<ImageIous<'a, f32>> {
    // Ultralytics takes NaN for the best IoU, whatever the classes. A very thin rotated box can give it.
    // An infinity becomes NaN where the classes differ.
    require(iou.iter().fold(true, |all, iou| all & iou.is_finite()))?;
    Ok(ImageIous { iou, truths, predictions })
}

fn given_ious(given: &Bound<PyAny>, labels: &Labels) -> PyResult<Vec<f32>> {
    let array = given.cast::<PyArray2<f32>>()?;
    require(array.shape() == labels.each_ref().map(Vec::len))?;
    copied(array)
}

fn box_ious(py: Python, corners: &[Vec<f32>; 2]) -> PyResult<Vec<f32>> {
    let [truths, predictions] = corners.each_ref().map(|side| side.as_chunks().0);
    let mut iou = vec![0.0; room::<f32>([truths.len(), predictions.len()])?];
    on_pairs(py, iou.len(), |workers| iou_matrix(truths, predictions, EPSILON, &mut iou, workers))?;
    Ok(iou)
}

fn mask_ious<P: Pixel + Element>(
    truths: &Bound<PyArray<f32, Ix3>>,
    predictions: &Bound<PyArray<P, Ix3>>,
    labels: &Labels,
) -> PyResult<Vec<f32>> {
    let (size, pixels) = (&truths.shape()[1..], truths.shape()[1..].iter().product());
    require(truths.shape()[0] == labels[0].len() && (1..=MAX_PIXELS).contains(&pixels))?;
    require(predictions.shape() == [labels[1].len(), size[0], size[1]])?;
    require(truths.is_c_contiguous() && predictions.is_c_contiguous())?;
    let (first, second) = (truths.try_readonly()?, predictions.try_readonly()?);
    let (first, second) = ((first.as_slice()?, &labels[0][..]), (second.as_slice()?, &labels[1][..]));
    run(truths.py(), None, |workers| mask_iou_within_classes(first, second, pixels, EPSILON as f32, workers))?
        .ok_or_else(declined)
}

fn on_pairs<T: Send>(
    py: Python,
    pairs: usize,
    work: impl FnOnce(Workers) -> Result<T> + Send,
) -> PyResult<T> {
    if pairs < PAIRS_UNDER_LOCK { Ok(work(Workers::new(Some(1), None))?) } else { run(py, None, work) }
}
