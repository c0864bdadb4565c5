//! A mask's boundary: its pixels that lie within some distance of the background or of the image's edge.

use super::spans::{self, Size, Span};

/// How far a boundary reaches into its mask.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Depth {
    /// As a share of the image's diagonal.
    pub ratio: f64,
    /// Whether to follow faster-coco-eval's OpenCV backend, and not the one that it scores with.
    pub opencv: bool,
}

impl Depth {
    fn pixels(self, size: Size) -> u64 {
        let [height, width] = [size.height(), size.width()].map(f64::from);
        let exact = self.ratio * (height * height + width * width).sqrt();
        let rounded = if self.opencv { exact.round_ties_even() } else { (exact - 1e-10).round() };
        u64::from(rounded as u32).max(1)
    }

    pub fn boundary(self, mask: &[Span], size: Size) -> Vec<Span> {
        spans::difference(mask, &self.eroded(mask, size))
    }

    /// The pixels at the centre of a full square. A square is a column of pixels swept sideways, so the
    /// mask is eroded down its columns, and then across them.
    fn eroded(self, mask: &[Span], size: Size) -> Vec<Span> {
        let (depth, height) = (self.pixels(size), u64::from(size.height()));
        let (side, thin) = (2 * depth + 1, height <= 2 * depth);
        if side > u64::from(size.width()) || (thin && self.opencv) {
            return Vec::new();
        }
        let mut kept = Vec::with_capacity(mask.len());
        for span in mask {
            let (start, end) = (u64::from(span[0]) + depth, u64::from(span[1]).saturating_sub(depth));
            kept.extend((start < end).then_some([start as u32, end as u32]));
        }
        // Each pixel that is kept begins a row of `length` such pixels.
        let mut length = 1;
        while length < side {
            let step = length.min(side - length);
            let back = (step * height) as u32;
            let later = kept.iter().filter(|span| span[1] > back);
            let moved: Vec<_> = later.map(|span| span.map(|end| end.saturating_sub(back))).collect();
            kept = spans::intersection(&kept, &moved);
            length += step;
        }

        // A span runs on from the foot of one column to the head of the next, and a square may not.
        let mut eroded = Vec::with_capacity(kept.len());
        for [start, end] in kept.iter().map(|span| span.map(|end| u64::from(end) + depth * height)) {
            for head in (start / height..end.div_ceil(height)).map(|column| column * height) {
                let foot = head + height;
                if !thin {
                    let inner = [start.max(head + depth), end.min(foot - depth)];
                    spans::append(&mut eroded, inner.map(|end| end as u32));
                    continue;
                }
                // No square fits so low an image. faster-coco-eval's then wraps around, from the first
                // pixel that is near both the top and the bottom.
                let first = start.max(head + (height - 1).saturating_sub(depth));
                if first < foot.min(head + depth + 1) {
                    spans::append(&mut eroded, [first as u32, end as u32]);
                    break;
                }
            }
        }
        eroded
    }
}

/// The boundaries of one image's masks, each traced when a pair first needs it.
#[derive(Debug, Default)]
pub(super) struct Boundaries {
    /// Their depth, as a share of the diagonal. None if masks are compared whole.
    pub ratio: Option<f64>,
    by_number: Vec<Option<Vec<Span>>>,
}

impl Boundaries {
    pub fn forget(&mut self) {
        self.by_number.clear();
    }

    /// The IoU of two masks' boundaries. Each mask comes with its number.
    #[inline(never)]
    pub fn iou(&mut self, ratio: f64, masks: [(usize, &[Span]); 2], size: Size) -> f64 {
        for (number, mask) in masks {
            self.by_number.resize(self.by_number.len().max(number + 1), None);
            self.by_number[number].get_or_insert_with(|| Depth { ratio, opencv: false }.boundary(mask, size));
        }
        let [a, b] = masks.map(|(number, _)| self.by_number[number].as_deref().unwrap_or_default());
        spans::iou(spans::overlap(a, b), spans::area(a), spans::area(b), false)
    }
}
