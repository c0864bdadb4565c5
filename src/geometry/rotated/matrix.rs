//! Every pair of two lists of rotated boxes.

use super::exact::Quadrilateral;
use super::probiou::Gaussian;
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::geometry::boxes::each_row;
use crate::geometry::{Arithmetic, Point, Rect, Search};

const CELLS_PER_TASK: usize = 1 << 16;

/// Fills `out`, which holds zeros, row by row with the exact IoU or the ProbIoU of each of `a` and each of
/// `b`.
pub fn iou_matrix(
    a: &[[Point; 4]],
    b: &[[Point; 4]],
    probiou: bool,
    out: &mut [f64],
    workers: Workers,
) -> Result<()> {
    if probiou {
        let columns: Vec<_> = b.iter().copied().map(Gaussian::new).collect();
        return each_row(a, out, CELLS_PER_TASK, workers, |corners, out| {
            let one = Gaussian::new(corners);
            out.iter_mut().zip(&columns).for_each(|(cell, other)| *cell = one.probiou(other, 0.0));
        });
    }
    let rect = |one: &Quadrilateral| Rect { corners: one.bounds, area: 0.0 };
    let columns: Vec<_> = b.iter().copied().map(Quadrilateral::new).collect();
    let mut search = Search::default();
    search.reset(Arithmetic::Coco, columns.iter().map(rect).collect::<Vec<_>>().iter());
    each_row(a, out, CELLS_PER_TASK, workers, |corners, out| {
        let one = Quadrilateral::new(corners);
        search.near(Arithmetic::Coco, &rect(&one), f64::MIN_POSITIVE, 0..columns.len(), |column| {
            out[column] = one.iou(&columns[column], false, 0.0);
        });
    })
}
