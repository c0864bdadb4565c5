//! Each class against the rest, in order of score. The curves and the areas are read from that.

use std::ops::Range;

use super::keys::Score;
use super::ranked::{Ranked, Step};
use super::samples::Samples;
use super::scores::{Parts, Row};
use super::{Classification, Data, GRAIN};
use crate::base::error::Result;
use crate::base::memory::room;
use crate::base::parallel::Workers;
use crate::curves::sweep::Sweep;

/// Every sample of a classifier has a score, so a sweep ends with all negatives let in.
pub fn negatives(sweep: &Sweep) -> f64 {
    sweep.fp.last().copied().unwrap_or(0.0)
}

impl Classification<'_> {
    /// Applies `read` to each of `rows`.
    pub fn map_ranked<R: Send>(
        self,
        rows: Range<usize>,
        workers: Workers,
        read: impl Fn(usize, Ranked, Workers) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        match self.data {
            Data::Exact(samples) => samples.scores.map_rows(rows, workers, |row, scores, workers| {
                let hits = &samples.truth.hits(self.class_of(row));
                read(row, Ranked::Exact { scores, hits, weights: samples.weights.0 }, workers)
            }),
            Data::Binned(tally) => {
                let read = |row: usize| read(row, Ranked::Binned(&tally.histograms[row]), workers);
                workers.sized(tally.bins(), GRAIN).map(rows, read)
            }
        }
    }

    /// The same or, with `pooled`, once to all of them as one class.
    pub(super) fn map_pooled<R: Send>(
        self,
        rows: Range<usize>,
        pooled: bool,
        workers: Workers,
        read: impl Fn(Ranked, Workers) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        Ok(vec![match self.data {
            _ if !pooled || rows.len() == 1 => {
                return self.map_ranked(rows, workers, |_, class, workers| read(class, workers));
            }
            Data::Exact(samples) => match samples.scores.parts {
                Parts::Narrow(_) => read_pooled::<f32, R>(samples, rows, workers, &read)?,
                Parts::Wide(_) => read_pooled::<f64, R>(samples, rows, workers, &read)?,
            },
            Data::Binned(tally) => read(Ranked::Binned(&*tally.pooled(rows)?), workers)?,
        }])
    }

    /// The most points that the classes' curves can have together.
    pub fn most_points(self) -> usize {
        match self.data {
            Data::Exact(_) => self.rows() * self.size(),
            Data::Binned(tally) => tally.bins(),
        }
    }

    /// Sweeps take up to six times the memory of the scores.
    pub fn sweeps(self, rows: Range<usize>, pooled: bool, workers: Workers) -> Result<Vec<Sweep>> {
        self.map_pooled(rows, pooled, workers, |ranked, workers| {
            // Each class may be small where all are not, so this leaves room for what the next needs.
            room::<Step>([self.most_points().min(1 << 20)])?;
            ranked.sweep(workers)
        })
    }

    /// Sweeps each sample's top score. It is a hit where its class is the true one.
    pub fn top_score_sweep(self, workers: Workers) -> Result<Sweep> {
        match self.data {
            Data::Exact(samples) => {
                let (hits, tops) = samples.top_scores(workers)?;
                Ranked::Exact { scores: Row::Wide(&tops), hits: &hits, weights: samples.weights.0 }
                    .sweep(workers)
            }
            Data::Binned(tally) => Ok(tally.top.sweep()),
        }
    }
}

/// Joins the rows end to end. Row `i` is class `i`'s, and `S` is the scores' own width.
fn read_pooled<S: Score, R>(
    samples: Samples,
    rows: Range<usize>,
    workers: Workers,
    read: &dyn Fn(Ranked, Workers) -> Result<R>,
) -> Result<R> {
    let size = room::<(S, u8)>([rows.len(), samples.truth.size()])?;
    let (mut hits, joined) = (Vec::with_capacity(size), std::sync::Mutex::new(Vec::<S>::with_capacity(size)));
    samples.scores.map_rows(rows.clone(), workers.serial(), |_, scores, _| {
        joined.lock().expect("there is one thread").extend_from_slice(bytemuck::cast_slice(scores.bytes()));
        Ok(())
    })?;
    rows.for_each(|row| hits.extend_from_slice(&samples.truth.hits(row)));
    let scores = joined.into_inner().expect("there is one thread");
    read(Ranked::Exact { scores: S::row(&scores), hits: &hits, weights: samples.weights.0 }, workers)
}
