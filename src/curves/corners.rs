//! The few hits of a ranking that its AP depends on, so that a huge one can be integrated piece by piece.

use super::average_precision::{Grid, Integration};

impl Grid {
    /// It stands for the position of a hit that is no corner. No envelope touches a precision so low.
    pub const NO_CORNER: u32 = u32::MAX;

    /// The number and the position of each hit that AP or its line may depend on, from last to first.
    /// `positions` count from the end of the hits and the counted predictions `above`.
    ///
    /// The envelope's exact area needs each hit that is better than all later ones. A sampled envelope needs
    /// only the first hit at or past each sampled recall, and the best before the next.
    pub fn corners(&self, positions: &[u32], above: [u32; 2]) -> Vec<[u32; 2]> {
        let hit = |index: usize| [above[0] + index as u32 + 1, above[1] + positions[index]];
        let is_better =
            |a: [u32; 2], b: [u32; 2]| u64::from(a[0]) * u64::from(b[1]) > u64::from(b[0]) * u64::from(a[1]);
        let mut corners: Vec<[u32; 2]> = Vec::new();
        if self.method == Integration::AllPoint {
            for hit in (0..positions.len()).rev().map(hit) {
                corners.extend(corners.last().is_none_or(|&best| is_better(hit, best)).then_some(hit));
            }
            return corners;
        }
        let mut end = positions.len();
        for &least in self.hits.iter().rev().filter(|&&least| least > 0) {
            let start = (least - 1).saturating_sub(above[0] as usize).min(end);
            let best =
                (start..end).rev().map(hit).reduce(|best, hit| if is_better(hit, best) { hit } else { best });
            corners.extend(best.into_iter().flat_map(|best| [best, hit(start)]));
            end = start;
        }
        corners
    }
}

#[cfg(test)]
mod tests {
    use super::super::average_precision::{Hits, Integration::*};
    use super::*;

    #[test]
    fn the_corners_of_any_pieces_give_the_same_bits() {
        let gaps = (0..3000u32).map(|hit| 1 + hit.wrapping_mul(2_654_435_761) % (1 + hit / 300));
        let positions: Vec<u32> =
            gaps.scan(0, |sum, gap| Some(*sum + gap).inspect(|&next| *sum = next)).collect();
        let whole = Hits { positions: &positions, counted: 20_000, positives: 3_500 };
        for method in [ElevenPoint, ElevenProducts, AllPoint, HundredOnePoint, Ramp, Drop] {
            for size in [1, 77, 3000] {
                let (grid, mut sparse) = (Grid::new(method, whole.positives), vec![Grid::NO_CORNER; 3000]);
                for (first, piece) in (0..).step_by(size).zip(positions.chunks(size)) {
                    let piece_of: Vec<_> = piece.iter().map(|position| position - (piece[0] - 1)).collect();
                    for [hits, position] in grid.corners(&piece_of, [first, piece[0] - 1]) {
                        sparse[hits as usize - 1] = position;
                    }
                }
                assert!(size == 1 || sparse.contains(&Grid::NO_CORNER));
                let cut = Hits { positions: &sparse, ..whole };
                assert_eq!(
                    (cut.integrate(&grid), cut.line(method)),
                    (whole.integrate(&grid), whole.line(method))
                );
            }
        }
    }
}
