//! Traces the edges of a mask that came as runs, on a grid that is coarse enough to bound the work.

use super::Line;
use crate::geometry::mask::rle::{self, Measures};

/// The grid's side. A column of its corners is one word.
const CELLS: u32 = u128::BITS - 1;
const CORNERS: usize = CELLS as usize + 1;

/// Right, down, left and up.
const STEPS: [[isize; 2]; 4] = [[1, 0], [0, 1], [-1, 0], [0, -1]];

/// A loop around each part and, the other way round, each hole. Also returns the tolerance that would turn
/// the grid's stairs into slopes, unless the mask is so small that they are its shape.
pub(super) fn trace(measures: &Measures, text: &[u8]) -> (Vec<Line>, f64) {
    let [left, top, width, height] = measures.bounds;
    let cell = width.max(height).div_ceil(CELLS).max(1);
    let mut edges = edges(&grid(measures, text, cell));
    let pixel = |[x, y]: [usize; 2]| {
        let at = |start: u32, cells: usize, length: u32| {
            f64::from(start) + (cells as f64 * f64::from(cell)).min(length.into())
        };
        [at(left, x, width), at(top, y, height)]
    };
    let mut loops = Vec::new();
    // Every loop has an edge that runs to the right.
    for x in 0..CORNERS {
        while edges[0][x] != 0 {
            let start = [x, edges[0][x].trailing_zeros() as usize];
            loops.push(follow(&mut edges, start).into_iter().map(pixel).collect());
        }
    }
    (loops, f64::min(0.8 * f64::from(cell), f64::from(width.max(height)) / 50.0))
}

/// For each column, a bit for each cell that holds any of the mask. The last column and bit are empty.
fn grid(measures: &Measures, text: &[u8], cell: u32) -> [u128; CORNERS] {
    let ([left, top, ..], rows) = (measures.bounds, measures.size.height());
    let (mut grid, mut spans) = ([0; CORNERS], Vec::new());
    // The text was checked when it was read.
    _ = rle::decode(text, measures.size, &mut spans);
    let place = |pixel: u32, start: u32| (pixel.saturating_sub(start) / cell).min(CELLS - 1);
    let mut fill = |columns: [u32; 2], rows: [u32; 2]| {
        let ([first, last], [high, low]) = (columns.map(|x| place(x, left)), rows.map(|y| place(y, top)));
        (first..=last).for_each(|x| grid[x as usize] |= (2 << low) - (1 << high));
    };
    for [start, end] in spans {
        let [[first, high], [last, low]] = [start, end - 1].map(|pixel| [pixel / rows, pixel % rows]);
        if first == last {
            fill([first; 2], [high, low]);
            continue;
        }
        fill([first; 2], [high, rows - 1]);
        fill([last; 2], [0, low]);
        if last - first > 1 {
            fill([first + 1, last - 1], [0, rows - 1]);
        }
    }
    grid
}

/// For each of the [`STEPS`], the corners from which an edge runs that way with the mask on its right.
fn edges(grid: &[u128; CORNERS]) -> [[u128; CORNERS]; 4] {
    let before = |x: usize| x.checked_sub(1).map_or(0, |x| grid[x]);
    [
        std::array::from_fn(|x| grid[x] & !(grid[x] << 1)),
        std::array::from_fn(|x| before(x) & !grid[x]),
        std::array::from_fn(|x| (before(x) << 1) & !before(x)),
        std::array::from_fn(|x| (grid[x] & !before(x)) << 1),
    ]
}

/// Takes one loop out of the edges, and returns the corners at which it turns.
fn follow(edges: &mut [[u128; CORNERS]; 4], start: [usize; 2]) -> Vec<[usize; 2]> {
    let (mut turns, mut at, mut way) = (vec![start], start, 0);
    loop {
        edges[way][at[0]] &= !(1 << at[1]);
        at = [0, 1].map(|axis| at[axis].wrapping_add_signed(STEPS[way][axis]));
        // Turning right first keeps apart two parts that touch at a corner.
        let mut ways = [1, 0, 3].into_iter().map(|turn| (way + turn) % 4);
        let Some(next) = ways.find(|&next| at != start && edges[next][at[0]] >> at[1] & 1 == 1) else {
            return turns;
        };
        turns.extend((next != way).then_some(at));
        way = next;
    }
}
