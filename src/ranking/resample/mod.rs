//! The bootstrap over images. A resample only weights the images, so nothing is matched or sorted again: each
//! prediction is repeated where it stands, as often as its image was drawn.

mod areas;
mod draws;
mod lineup;

use std::array::from_fn;
use std::ops::Add;

use areas::{Grids, Integrator};
pub use draws::Draws;
use draws::{BLOCK, ImageWeights};
use lineup::{Drawn, Lineup};

use super::{RankedClass, Ranking};
use crate::base::error::Result;
use crate::base::memory::room;
use crate::base::parallel::Workers;
use crate::base::progress::{self, Stage};
use crate::curves::mean::sum;
use crate::curves::sweep::Point;

/// What a metric measures in each class.
#[derive(Clone, Copy)]
pub enum Measure {
    /// AP at one of the protocol's thresholds, or the mean over all of them.
    Ap { threshold: Option<usize> },
    /// The mean recall over all thresholds, with each image's first `cap` predictions of the class.
    Recall { cap: u32 },
}

/// What is kept of a figure that every class has.
#[derive(Clone, Copy, Default)]
pub struct Kept<'a> {
    /// The classes that its mean is over, if those are not all.
    pub classes: Option<&'a [bool]>,
    pub per_class: bool,
}

/// A figure in each resample. It is NaN where no truth was drawn for it.
pub struct Resampled {
    /// A flat `[resample, class]` table, or nothing if it is not kept.
    pub per_class: Vec<f64>,
    /// The mean over the classes that are defined in the resample.
    pub mean: Vec<f64>,
}

/// One class's figure in each resample of a block.
#[derive(Clone, Copy, Default)]
struct Block([f64; BLOCK]);

impl Add for Block {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(from_fn(|slot| self.0[slot] + other.0[slot]))
    }
}

const UNDEFINED: Block = Block([f64::NAN; BLOCK]);

impl Ranking {
    /// Resamples some metrics of one area range.
    pub fn resampled_metrics(
        &self,
        draws: &Draws,
        area: usize,
        metrics: &[(Measure, Kept)],
        workers: Workers,
    ) -> Result<Vec<Resampled>> {
        let lineups = self.each_class(workers, |class, _| Ok(Lineup::new(self, class, area)))?;
        let thresholds = self.protocol.iou_thresholds.len() as f64;
        let grids = Grids::new(self.protocol.integration);
        let kept: Vec<_> = metrics.iter().map(|&(_, kept)| kept).collect();
        self.each_block(draws, &kept, workers, |weights, figures| {
            let (mut integrator, mut drawn) = (Integrator::new(&grids), Drawn::default());
            for (class, lineup) in lineups.iter().enumerate().filter(|(_, lineup)| !lineup.truths.is_empty())
            {
                lineup.draw(weights, &mut drawn);
                let ap = integrator.ap(lineup, &drawn, workers)?;
                for (figure, &(measure, _)) in figures.iter_mut().zip(metrics) {
                    figure[class] = Block(match measure {
                        Measure::Ap { threshold: Some(threshold) } => ap[threshold],
                        Measure::Ap { threshold: None } => {
                            let total = ap.iter().fold(Block::default(), |total, &ap| total + Block(ap));
                            total.0.map(|total| total / thresholds)
                        }
                        Measure::Recall { cap } => {
                            let hits = lineup.hits(weights, cap);
                            from_fn(|slot| {
                                f64::from(hits[slot]) / thresholds / f64::from(drawn.positives[slot])
                            })
                        }
                    });
                }
            }
            Ok(())
        })
    }

    /// Precision, recall and F1 in each resample, with each class at its own confidence. They are those of
    /// the class `only`, or else means over the classes whose truth was drawn.
    pub fn resampled_rates(
        &self,
        draws: &Draws,
        threshold: usize,
        confidences: &[f64],
        only: Option<usize>,
        workers: Workers,
    ) -> Result<[Vec<f64>; 3]> {
        let images = |(class, &confidence): (&RankedClass, &f64)| {
            let (mut hits, mut false_alarms) = (Vec::new(), Vec::new());
            for (image, hit) in self.kept(class, threshold, confidence) {
                if hit { hits.push(image) } else { false_alarms.push(image) }
            }
            [hits, false_alarms, class.counted_truths(0).collect()]
        };
        let images: Vec<_> = self.classes.iter().zip(confidences).map(images).collect();
        let mut rates = self.each_block(draws, &[Kept::default(); 3], workers, |weights, figures| {
            for class in only.map_or(0..images.len(), |only| only..only + 1) {
                let [tp, fp, truths] =
                    images[class].each_ref().map(|images| weights.sum(images).map(f64::from));
                for slot in (0..BLOCK).filter(|&slot| truths[slot] > 0.0 || only.is_some()) {
                    let Point { precision, recall, f_score, .. } =
                        Point::new(tp[slot], fp[slot], truths[slot], 1.0);
                    for (figure, rate) in figures.iter_mut().zip([precision, recall, f_score]) {
                        figure[class].0[slot] = rate;
                    }
                }
            }
            Ok(())
        })?;
        Ok(from_fn(|rate| std::mem::take(&mut rates[rate].mean)))
    }

    /// `work` sets each figure of each class for one block, or leaves it undefined.
    fn each_block(
        &self,
        draws: &Draws,
        kept: &[Kept],
        workers: Workers,
        work: impl Fn(&ImageWeights, &mut [Vec<Block>]) -> Result<()> + Sync,
    ) -> Result<Vec<Resampled>> {
        let classes = self.classes.len();
        let blank = |kept: &Kept| {
            let per_class = vec![0.0; room::<f64>([kept.per_class.into(), draws.resamples, classes])?];
            Ok(Resampled { per_class, mean: vec![0.0; draws.resamples] })
        };
        let mut results = kept.iter().map(blank).collect::<Result<Vec<_>>>()?;
        let mut shares: Vec<_> = (results.iter_mut())
            .map(|result| {
                (result.mean.chunks_mut(BLOCK), result.per_class.chunks_mut(BLOCK * classes.max(1)))
            })
            .collect();
        let blocks = (0..draws.resamples).step_by(BLOCK).map(|first| {
            let next = shares.iter_mut().map(|(means, tables)| [means.next(), tables.next()]);
            (first, next.map(|share| share.map(Option::unwrap_or_default)).collect::<Vec<_>>())
        });
        progress::begin(Stage::Resampled, draws.resamples);
        workers.map(blocks, |(first, shares)| {
            let mut figures = vec![vec![UNDEFINED; classes]; kept.len()];
            work(&ImageWeights::new(draws, first), &mut figures)?;
            for (([means, table], figure), kept) in shares.into_iter().zip(figures).zip(kept) {
                for (slot, row) in table.chunks_mut(classes.max(1)).enumerate() {
                    row.iter_mut().zip(&figure).for_each(|(cell, block)| *cell = block.0[slot]);
                }
                means.copy_from_slice(&mean(figure, kept.classes)[..means.len()]);
            }
            progress::advance(BLOCK.min(draws.resamples - first));
            Ok(())
        })?;
        Ok(results)
    }
}

/// The mean over the classes that are defined, and are among the `chosen` if there are any such.
fn mean(mut figure: Vec<Block>, chosen: Option<&[bool]>) -> [f64; BLOCK] {
    if let Some(chosen) = chosen {
        figure =
            figure.into_iter().zip(chosen).filter_map(|(block, chosen)| chosen.then_some(block)).collect();
    }
    let mut defined = [0.0; BLOCK];
    for Block(values) in &mut figure {
        defined = from_fn(|slot| defined[slot] + f64::from(!values[slot].is_nan()));
        *values = values.map(|value| if value.is_nan() { 0.0 } else { value });
    }
    // These are the orders in which NumPy's nansum adds a whole row, and chosen columns.
    let total =
        if chosen.is_none() { sum(&figure) } else { figure.into_iter().fold(Block::default(), Block::add) };
    from_fn(|slot| total.0[slot] / defined[slot])
}
