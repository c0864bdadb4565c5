//! Upright boxes, with each evaluator's way to compute their IoU.

use multiversion::multiversion;

use super::Traits;
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::refuse;

/// A box has no shape besides itself, so nothing reads the fields that describe one.
pub(super) const TRAITS: Traits = Traits {
    key: "bbox",
    count_key: None,
    expected: "four numbers",
    point_numbers: None,
    takes_runs: false,
    is_region: false,
    scaled_measure: None,
};

crate::named! {
    #[derive(Debug, Clone, Copy, PartialEq)]
    pub enum BoxFormat {
        Xyxy = "xyxy",
        Xywh = "xywh",
        Cxcywh = "cxcywh",
    }
}

impl BoxFormat {
    #[inline]
    pub fn size(self, [a, b, c, d]: [f64; 4]) -> [f64; 2] {
        if self == Self::Xyxy { [c - a, d - b] } else { [c, d] }
    }

    pub fn xywh(self, coordinates: [f64; 4]) -> [f64; 4] {
        let ([x, y, ..], [width, height]) = (self.corners(coordinates), self.size(coordinates));
        [x, y, width, height]
    }

    /// The box of a left, top, width and height, in this format.
    pub fn of_xywh(self, xywh @ [x, y, width, height]: [f64; 4]) -> [f64; 4] {
        match self {
            Self::Xywh => xywh,
            Self::Xyxy => Self::Xywh.corners(xywh),
            Self::Cxcywh => [x + width / 2.0, y + height / 2.0, width, height],
        }
    }

    /// The x and y of each corner in turn.
    pub fn outline(self, coordinates: [f64; 4]) -> [f64; 8] {
        let [x, y, width, height] = self.xywh(coordinates);
        [x, y, x, y + height, x + width, y + height, x + width, y]
    }

    #[inline]
    pub fn corners(self, [a, b, c, d]: [f64; 4]) -> [f64; 4] {
        match self {
            Self::Xyxy => [a, b, c, d],
            Self::Xywh => [a, b, a + c, b + d],
            Self::Cxcywh => [a - c / 2.0, b - d / 2.0, a + c / 2.0, b + d / 2.0],
        }
    }
}

crate::named! {
    /// The float width and pixel convention of an evaluator. Each is followed to the last bit.
    #[derive(Debug, Clone, Copy, PartialEq)]
    pub enum Arithmetic {
        /// f64 on left, top, width and height.
        Coco = "coco",
        /// f64 on corners that are inclusive pixels: every length gains 1.
        Voc = "voc",
        /// f32 on corners, with 1e-7 added to the union.
        Yolo = "yolo",
        /// f32 on corners.
        EarlyYolo = "yolo-6.0",
    }
}

/// A box made ready for one [`Arithmetic`]; under the f32 ones every field holds an f32 value.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Rect {
    pub corners: [f64; 4],
    pub area: f64,
}

impl Rect {
    /// With each edge moved outward by a share of the width or the height.
    pub fn grown(self, share: f64) -> Self {
        let [x1, y1, x2, y2] = self.corners;
        let (across, down, factor) = (share * (x2 - x1), share * (y2 - y1), 1.0 + 2.0 * share);
        Self { corners: [x1 - across, y1 - down, x2 + across, y2 + down], area: self.area * factor * factor }
    }
}

impl Arithmetic {
    /// Combines a float width with a pixel convention. No evaluator counts inclusive pixels in f32.
    pub fn new(floats: Self, inclusive_pixels: bool) -> Result<Self> {
        match (floats, inclusive_pixels) {
            (_, false) => Ok(floats),
            (Self::Coco | Self::Voc, true) => Ok(Self::Voc),
            (Self::Yolo | Self::EarlyYolo, true) => {
                refuse!(Argument, "inclusive pixels need double precision")
            }
        }
    }

    /// Whether every length gains 1, which makes sense only in real pixels.
    #[inline]
    pub fn inclusive_pixels(self) -> bool {
        self == Self::Voc
    }

    #[inline]
    pub fn rect(self, format: BoxFormat, coordinates: [f64; 4]) -> Rect {
        let corners @ [x1, y1, x2, y2] = format.corners(coordinates);
        match self {
            Self::Coco => {
                let [width, height] = format.size(coordinates);
                Rect { corners: [x1, y1, x1 + width, y1 + height], area: width * height }
            }
            Self::Voc => Rect { corners, area: (x2 - x1 + 1.0) * (y2 - y1 + 1.0) },
            Self::Yolo | Self::EarlyYolo => {
                let narrow @ [x1, y1, x2, y2] = corners.map(|value| value as f32);
                Rect { corners: narrow.map(f64::from), area: f64::from((x2 - x1) * (y2 - y1)) }
            }
        }
    }

    /// Against a crowd, the union is the prediction alone.
    #[inline]
    pub fn iou(self, truth: &Rect, prediction: &Rect, crowd: bool) -> f64 {
        let (a, b) = (truth.corners, prediction.corners);
        let [x1, y1, x2, y2] =
            [larger(a[0], b[0]), larger(a[1], b[1]), smaller(a[2], b[2]), smaller(a[3], b[3])];
        match self {
            Self::Coco | Self::Voc => {
                let (width, height) = (x2 - x1 + self.pixel(), y2 - y1 + self.pixel());
                if width <= 0.0 || height <= 0.0 {
                    return 0.0;
                }
                let overlap = width * height;
                overlap / if crowd { prediction.area } else { prediction.area + truth.area - overlap }
            }
            Self::Yolo | Self::EarlyYolo => {
                let overlap = (x2 as f32 - x1 as f32).max(0.0) * (y2 as f32 - y1 as f32).max(0.0);
                let predicted = prediction.area as f32;
                let union = if crowd { predicted } else { truth.area as f32 + predicted - overlap };
                f64::from(overlap / (union + if self == Self::Yolo { 1e-7 } else { 0.0 }))
            }
        }
    }

    /// The value that an IoU is really compared with.
    pub fn threshold(self, threshold: f64) -> f64 {
        if self == Self::Coco { threshold.min(1.0 - 1e-10) } else { self.rounded(threshold) }
    }

    /// A value in this arithmetic's float width.
    pub fn rounded(self, value: f64) -> f64 {
        if matches!(self, Self::Yolo | Self::EarlyYolo) { f64::from(value as f32) } else { value }
    }

    /// What a length gains over the difference of its ends.
    #[inline]
    pub fn pixel(self) -> f64 {
        if self.inclusive_pixels() { 1.0 } else { 0.0 }
    }
}

// Coordinates are never NaN, so these are one instruction each, where `f64::max` is several.
#[inline]
pub(super) fn larger(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

#[inline]
pub(super) fn smaller(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

/// Fills `out`, row by row, with the IoU of each of `a` and each of `b`, in f64. Corners are used as given.
pub fn iou_matrix(
    a: &[[f64; 4]],
    b: &[[f64; 4]],
    format: BoxFormat,
    out: &mut [f64],
    workers: Workers,
) -> Result<()> {
    const CELLS_PER_TASK: usize = 1 << 18;
    let rect = |&coordinates: &[f64; 4]| Rect {
        corners: format.corners(coordinates),
        ..Arithmetic::Coco.rect(format, coordinates)
    };
    let columns: [Vec<f64>; 5] = std::array::from_fn(|field| {
        b.iter().map(rect).map(|rect| if field < 4 { rect.corners[field] } else { rect.area }).collect()
    });
    each_row(a, out, CELLS_PER_TASK, workers, |one, out| row(rect(&one), &columns, out))
}

/// Has `fill` write the row of each of `a`, in tasks of about `cells` cells.
pub(super) fn each_row<T: Copy + Sync>(
    a: &[T],
    out: &mut [f64],
    cells: usize,
    workers: Workers,
    fill: impl Fn(T, &mut [f64]) + Sync,
) -> Result<()> {
    if out.is_empty() {
        return Ok(());
    }
    let width = out.len() / a.len();
    let rows = cells.div_ceil(width);
    workers.sized(out.len(), cells).map(a.chunks(rows).zip(out.chunks_mut(rows * width)), |(a, out)| {
        a.iter().zip(out.chunks_mut(width)).for_each(|(&one, out)| fill(one, out));
        Ok(())
    })?;
    Ok(())
}

#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn row(one: Rect, columns: &[Vec<f64>; 5], out: &mut [f64]) {
    let count = out.len();
    let [x1, y1, x2, y2, area] = columns;
    let (x1, y1, x2, y2, area) = (&x1[..count], &y1[..count], &x2[..count], &y2[..count], &area[..count]);
    for i in 0..count {
        let width = larger(smaller(one.corners[2], x2[i]) - larger(one.corners[0], x1[i]), 0.0);
        let height = larger(smaller(one.corners[3], y2[i]) - larger(one.corners[1], y1[i]), 0.0);
        let overlap = width * height;
        let iou = overlap / (one.area + area[i] - overlap);
        out[i] = if overlap > 0.0 { iou } else { 0.0 };
    }
}
