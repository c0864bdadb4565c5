//! What is read from a ranking that holds only some of the predictions, so that the parts add up exactly.

use super::Ranking;
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::curves::average_precision::Hits;
use crate::curves::sweep::Sweep;
use crate::refuse;

/// One lane of consecutive predictions of a class: where its hits stand, from 1, and how many count.
pub type Stretch<T> = (T, u32);

impl Ranking {
    /// For each class, a stretch for each lane, in `[area, threshold]` order.
    pub fn stretches(&self, cap: u32, workers: Workers) -> Result<Vec<Vec<Stretch<Vec<u32>>>>> {
        self.each_class(workers, |class, workers| {
            let own = |_, hits: Hits| (hits.positions.to_vec(), hits.counted);
            self.each_lane(class, &self.matched_predictions(class, cap, workers)?, workers, own)
        })
    }

    /// Like [`Self::sweeps`], but a score outside the `exact` range counts as the first value of the falling
    /// `grid` that it reaches. The counts at every confidence listed are still real.
    pub fn thinned_sweeps(
        &self,
        threshold: usize,
        grid: &[f64],
        exact: [f64; 2],
        workers: Workers,
    ) -> Result<Vec<Sweep>> {
        self.each_class(workers, |class, _| {
            let mut grid = grid.iter().copied().peekable();
            let steps = self.verdicts(class, threshold).map_while(|(score, hit)| {
                while grid.next_if(|&value| value > score).is_some() {}
                let score = if (exact[0]..=exact[1]).contains(&score) { score } else { *grid.peek()? };
                Some((score, f64::from(hit), f64::from(!hit)))
            });
            Ok(Sweep::from_sorted(steps, class.positives(0) as f64))
        })
    }
}

/// Reads a whole lane from its stretches, which are in falling score.
pub fn read_lane<R>(
    stretches: &[Stretch<&[u32]>],
    positives: u64,
    read: impl FnOnce(Hits) -> R,
) -> Result<R> {
    let (mut positions, mut counted) = (Vec::new(), 0u32);
    for &(own, count) in stretches {
        let Some(sum) = counted.checked_add(count) else {
            refuse!(
                Limit,
                "one class has 2^32 predictions or more, which is the limit; raise the confidence floor"
            );
        };
        positions.extend(own.iter().map(|position| counted + position));
        counted = sum;
    }
    Ok(read(Hits { positions: &positions, counted, positives }))
}
