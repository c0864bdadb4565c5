//! Scores that are read a sample at a time, where they lie and in the width that they have.

use super::GRAIN;
use crate::base::error::Result;
use crate::base::memory::room;
use crate::base::parallel::Workers;

/// A score for each sample and column. There is at least one of each.
#[derive(Clone, Copy)]
pub struct ScoreRows<'a, T> {
    pub values: &'a [T],
    pub columns: usize,
    /// Whether a column's scores are next to each other, as in a `ClassMatrix`, rather than a sample's.
    pub by_class: bool,
}

impl<T: Copy + Default + Sync> ScoreRows<'_, T> {
    /// Has `write` make `width` values for each sample, from its number and a copy of its scores. Nothing is
    /// added across samples here, so the threads cannot change a bit.
    pub fn map<R: Copy + Default + Send>(
        self,
        width: usize,
        workers: Workers,
        write: impl Fn(usize, &mut [T], &mut [R]) + Sync,
    ) -> Result<Vec<R>> {
        let samples = self.values.len() / self.columns;
        let block = GRAIN.div_ceil(self.columns);
        let mut written = vec![R::default(); room::<R>([samples, width])?];
        let tasks = written.chunks_mut(block * width).enumerate();
        workers.sized(self.values.len(), 8 * GRAIN).map(tasks, |(task, written)| {
            let mut row = vec![T::default(); self.columns];
            for (sample, written) in (task * block..).zip(written.chunks_exact_mut(width)) {
                if self.by_class {
                    for (column, score) in row.iter_mut().enumerate() {
                        *score = self.values[column * samples + sample];
                    }
                } else {
                    row.copy_from_slice(&self.values[sample * self.columns..][..self.columns]);
                }
                write(sample, &mut row, written);
            }
            Ok(())
        })?;
        Ok(written)
    }
}
