//! Masks as spans of pixels. Pixels are numbered down each column, then across, as COCO numbers them.

use std::fmt::{self, Display};

use crate::geometry::Fault;

/// The first pixel, and the one after the last. A mask's spans ascend, and are neither empty nor touching.
pub type Span = [u32; 2];

/// Every pixel's number fits a u32.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Size {
    pub(crate) height: u32,
    pub(crate) width: u32,
}

impl Size {
    #[inline]
    pub fn new(height: f64, width: f64) -> Fault<Self> {
        let (most, size) = (f64::from(u32::MAX), Self { height: height as u32, width: width as u32 });
        if [size.height, size.width].map(f64::from) == [height, width] && height * width <= most {
            Ok(size)
        } else if [height, width].iter().any(|&side| side < 0.0 || side != (side as u64) as f64) {
            Err(format!("the size is [{height}, {width}]; give the height and the width, as whole numbers"))
        } else {
            Err(format!("the size [{height}, {width}] is past the limit of {most} pixels; tile the image"))
        }
    }

    pub fn height(self) -> u32 {
        self.height
    }

    pub fn width(self) -> u32 {
        self.width
    }

    pub fn pixels(self) -> u32 {
        self.height * self.width
    }
}

impl Display for Size {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "[{}, {}]", self.height, self.width)
    }
}

pub fn area(spans: &[Span]) -> u32 {
    spans.iter().map(|[start, end]| end - start).sum()
}

/// How many pixels are in both masks.
pub fn overlap(a: &[Span], b: &[Span]) -> u32 {
    let (Some(first), Some(last)) = (b.first(), b.last()) else { return 0 };
    let a = &a[a.partition_point(|span| span[1] <= first[0])..];
    let Some(&[start, _]) = a.first() else { return 0 };
    let mut later = &b[b.partition_point(|span| span[1] <= start)..];
    let within = |one: Span, other: Span| one[1].min(other[1]).saturating_sub(one[0].max(other[0]));
    // Of the spans that began before one ended, only the last can reach the next. Neighbouring columns
    // mostly have as many spans, so the inner loop's count is predicted.
    let (mut shared, mut reaching) = (0, [0; 2]);
    for &one in a.iter().take_while(|one| one[0] < last[1]) {
        shared += within(one, reaching);
        while let [other, rest @ ..] = later
            && other[0] < one[1]
        {
            shared += within(one, *other);
            (reaching, later) = (*other, rest);
        }
    }
    shared
}

/// How many pixels are in both boxes, each given as left, top, width and height.
pub fn shared_bounds(a: [u32; 4], b: [u32; 4]) -> u64 {
    let length =
        |axis: usize| (a[axis] + a[axis + 2]).min(b[axis] + b[axis + 2]).saturating_sub(a[axis].max(b[axis]));
    u64::from(length(0)) * u64::from(length(1))
}

/// The IoU of two masks, from their pixel counts. Against a crowd, the union is the prediction alone.
pub fn iou(overlap: u32, truth: u32, prediction: u32, crowd: bool) -> f64 {
    let [overlap, truth, prediction] = [overlap, truth, prediction].map(f64::from);
    if overlap == 0.0 { 0.0 } else { overlap / if crowd { prediction } else { prediction + truth - overlap } }
}

/// Turns the spans of several masks, in any order, into their union.
pub fn unite(spans: &mut Vec<Span>) {
    spans.sort_unstable();
    spans.dedup_by(|next, held| {
        let joins = next[0] <= held[1];
        held[1] = if joins { held[1].max(next[1]) } else { held[1] };
        joins
    });
}

/// The union of masks, merged by halves.
pub fn union_of_all(masks: &[Vec<Span>]) -> Vec<Span> {
    match masks {
        [] | [_] => masks.concat(),
        [a, b] => union(a, b),
        _ => {
            let (a, b) = masks.split_at(masks.len() / 2);
            union(&union_of_all(a), &union_of_all(b))
        }
    }
}

fn union(a: &[Span], mut b: &[Span]) -> Vec<Span> {
    let mut spans = Vec::with_capacity(a.len() + b.len());
    for &one in a {
        while let [other, later @ ..] = b
            && other[0] < one[0]
        {
            append(&mut spans, *other);
            b = later;
        }
        append(&mut spans, one);
    }
    b.iter().for_each(|&other| append(&mut spans, other));
    spans
}

/// Adds a span, which may be empty, to a union whose spans start no later.
#[inline]
pub fn append(spans: &mut Vec<Span>, span @ [start, end]: Span) {
    match spans.last_mut() {
        _ if start >= end => {}
        Some(last) if start <= last[1] => last[1] = last[1].max(end),
        _ => spans.push(span),
    }
}

/// The pixels of `a` that are not in `b`.
pub fn difference(a: &[Span], mut b: &[Span]) -> Vec<Span> {
    let mut spans = Vec::with_capacity(a.len());
    for &[mut start, end] in a {
        while let [hole, later @ ..] = b
            && hole[0] < end
        {
            append(&mut spans, [start, hole[0]]);
            start = start.max(hole[1]);
            if hole[1] > end {
                break;
            }
            b = later;
        }
        append(&mut spans, [start, end]);
    }
    spans
}

pub fn intersection(mut a: &[Span], mut b: &[Span]) -> Vec<Span> {
    let mut spans = Vec::new();
    while let ([one, after_one @ ..], [other, after_other @ ..]) = (a, b) {
        let shared @ [start, end] = [one[0].max(other[0]), one[1].min(other[1])];
        if start < end {
            spans.push(shared);
        }
        if one[1] <= other[1] { a = after_one } else { b = after_other }
    }
    spans
}

/// Pairs ascending places where a mask changes. The last span may run to the end.
pub fn between(changes: &[u32], size: Size) -> impl Iterator<Item = Span> {
    changes.chunks(2).map(move |pair| [pair[0], pair.get(1).copied().unwrap_or(size.pixels())])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_whole_and_bounded() {
        for [height, width] in [[-1.0, 2.0], [1.5, 2.0], [f64::NAN, 2.0], [65536.0, 65536.0], [0.0, 1e12]] {
            assert!(Size::new(height, width).is_err());
        }
        assert_eq!(Size::new(65535.0, 65537.0).map(Size::pixels), Ok(u32::MAX));
    }
}
