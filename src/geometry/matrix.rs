//! IoU of every pair of boxes.

use multiversion::multiversion;

use super::{Arithmetic, BoxFormat, Rect, larger, smaller};
use crate::base::error::Result;
use crate::base::parallel::Workers;

/// Fills `out`, row by row, with the IoU of each of `a` and each of `b`, in f64. Corners are used as given.
pub fn iou_matrix(
    a: &[[f64; 4]],
    b: &[[f64; 4]],
    format: BoxFormat,
    out: &mut [f64],
    workers: Workers,
) -> Result<()> {
    const CELLS_PER_TASK: usize = 1 << 18;
    if out.is_empty() {
        return Ok(());
    }
    let rect = |&coordinates: &[f64; 4]| Rect {
        corners: format.corners(coordinates),
        ..Arithmetic::Coco.rect(format, coordinates)
    };
    let columns: [Vec<f64>; 5] = std::array::from_fn(|field| {
        b.iter().map(rect).map(|rect| if field < 4 { rect.corners[field] } else { rect.area }).collect()
    });
    let rows = CELLS_PER_TASK.div_ceil(b.len());
    let workers = workers.sized(out.len(), CELLS_PER_TASK);
    workers.map(a.chunks(rows).zip(out.chunks_mut(rows * b.len())), |(a, out)| {
        for (one, out) in a.iter().zip(out.chunks_mut(b.len())) {
            row(rect(one), &columns, out);
        }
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
