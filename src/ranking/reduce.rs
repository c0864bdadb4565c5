//! Makes a summary from partitions, so that the predictions are never all sorted in one place.
//!
//! Each partition is ranked twice. The first pass gives AP, recall and thinned sweeps. The second gives what
//! depends on the partitions above, or on the first pass: the exact best F1, ties, and YOLO's printed point.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::partition::distinct_falling;
use super::printed::Knot;
use super::scores::hide_area_ranges;
use super::{PartitionPlan, Partitioner, Ranking, Summary, SummaryOptions, Ties};
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::curves::average_precision::{Hits, PrLine};
use crate::curves::sweep::{Sweep, mean_curve};
use crate::curves::threshold::{self, Target};
use crate::ledger::Ledger;
use crate::refuse;

/// A confidence, and the hits and the false alarms that lowering the threshold to it adds.
pub type SweepStep = (f64, f64, f64);

/// The hits that one partition adds to one cell, for a class that is cut into several partitions. A *cell* is
/// one value of the summary's tables, numbered in `[cap, class, area, threshold]` order.
pub struct Stretch {
    pub(crate) cell: usize,
    pub(crate) partition: usize,
    /// Where the hits stand among the partition's counted predictions, from 1.
    pub(crate) positions: Vec<u32>,
    pub(crate) counted: u32,
}

pub struct CellScore {
    pub(crate) cell: usize,
    pub(crate) ap: f64,
    pub(crate) recall: f64,
    /// The line that encloses the AP, if the cell has a thinned sweep.
    pub(crate) line: PrLine,
}

/// What the first pass leaves of a partition, besides stretches.
pub struct FirstPass {
    pub(crate) partition: usize,
    /// Each class here, with its steps at each of the plan's thresholds.
    pub(crate) steps: Vec<(usize, Vec<Vec<SweepStep>>)>,
    /// The cells of the classes that are not cut.
    pub(crate) scores: Vec<CellScore>,
}

/// What the second pass needs from the first.
#[derive(Clone)]
pub struct Focus {
    /// The closed range of scores that must hold the best F1.
    pub(crate) exact: Option<[f64; 2]>,
    /// For each partition of a class that is cut: the hits and the counted predictions in those above.
    pub(crate) above: FxHashMap<usize, (u64, u64)>,
}

/// What the second pass leaves of one class in one partition, at the main threshold.
pub struct SecondPass {
    pub(crate) partition: usize,
    pub(crate) class: usize,
    pub(crate) steps: Vec<SweepStep>,
    pub(crate) ties: Ties,
    pub(crate) knots: Vec<Knot>,
}

/// One class's sweep at one threshold, with real counts at each confidence that it lists.
#[derive(Clone, Default)]
pub struct ThinnedSweep {
    pub(crate) steps: Vec<SweepStep>,
    pub(crate) line: PrLine,
}

/// What a summary keeps in place of a ranking.
pub struct Reduced {
    /// The falling confidences at which the sweeps count truly. That of the best F1 is among them.
    pub(crate) grid: Vec<f64>,
    /// By threshold and class. Only those at the plan's thresholds have steps.
    pub(crate) sweeps: Vec<Vec<ThinnedSweep>>,
    pub(crate) knots: Vec<Vec<Knot>>,
}

impl PartitionPlan {
    /// The first pass over a partition.
    pub fn read(
        &self,
        partition: usize,
        ledger: &Ledger,
        workers: Workers,
    ) -> Result<(FirstPass, Vec<Stretch>)> {
        let ranking = Ranking::new(ledger, workers)?;
        let classes = ranking.each_class(workers, |ranked, workers| {
            let class = self.counts.position(&ranked.class.label);
            let steps = |&threshold: &usize| thinned(ranking.steps(ranked, threshold), &self.grid, None);
            let (mut scores, mut stretches) = (Vec::new(), Vec::new());
            for (index, cap) in self.options.caps(&self.protocol).enumerate() {
                let matched = ranking.matched_predictions(ranked, cap, workers)?;
                let first_cell = (index * self.counts.classes.len() + class) * self.lanes();
                if self.is_cut(class) {
                    stretches.extend(matched.each_lane(
                        &self.protocol,
                        &ranking.lanes,
                        &self.counts.classes[class].positives,
                        workers,
                        |lane, hits| Stretch {
                            cell: first_cell + lane,
                            partition,
                            positions: hits.positions.to_vec(),
                            counted: hits.counted,
                        },
                    )?);
                } else {
                    let score =
                        |lane, hits: Hits| self.score(first_cell + lane, hits.positions, hits.counted);
                    scores.extend(matched.each_lane(
                        &self.protocol,
                        &ranking.lanes,
                        &self.counts.classes[class].positives,
                        workers,
                        score,
                    )?);
                }
            }
            Ok(((class, self.thresholds.iter().map(steps).collect()), (scores, stretches)))
        })?;
        let (steps, (scores, stretches)): (_, (Vec<_>, Vec<_>)) = classes.into_iter().unzip();
        let scores = scores.into_iter().flatten().collect();
        Ok((FirstPass { partition, steps, scores }, stretches.into_iter().flatten().collect()))
    }

    /// Scores some cells, given all of their stretches. A cluster gives each task one cell, so that no
    /// process needs the whole of a large class.
    pub fn integrate(&self, mut stretches: Vec<Stretch>, workers: Workers) -> Result<Vec<CellScore>> {
        stretches.sort_unstable_by_key(|stretch| (stretch.cell, stretch.partition));
        workers.serial().map(stretches.chunk_by(|a, b| a.cell == b.cell), |stretches| {
            let (mut positions, mut above) = (Vec::new(), 0u32);
            for stretch in stretches {
                let Some(counted) = above.checked_add(stretch.counted) else {
                    refuse!(
                        Limit,
                        "one class has 2^32 predictions or more, which is the limit; raise the confidence floor"
                    );
                };
                positions.extend(stretch.positions.iter().map(|position| above + position));
                above = counted;
            }
            Ok(self.score(stretches[0].cell, &positions, above))
        })
    }

    /// The second pass over a partition.
    pub fn reread(
        &self,
        partition: usize,
        ledger: &Ledger,
        focus: &Focus,
        workers: Workers,
    ) -> Result<Vec<SecondPass>> {
        let (ranking, main) = (Ranking::new(ledger, workers)?, self.options.main);
        let above = focus.above.get(&partition).copied().unwrap_or_default();
        let printed = self.options.fitness_map50.is_some();
        ranking.each_class(workers, |ranked, _| {
            Ok(SecondPass {
                partition,
                class: self.counts.position(&ranked.class.label),
                steps: thinned(ranking.steps(ranked, main), &self.grid, focus.exact),
                ties: ranking.ties(ranked, main, above),
                knots: if printed { ranking.knots(ranked, main, above) } else { Vec::new() },
            })
        })
    }

    fn score(&self, cell: usize, positions: &[u32], counted: u32) -> CellScore {
        let (cap, _, lane) = self.locate(cell);
        let (hits, method) =
            (Hits { positions, counted, positives: self.positives(cell) }, self.protocol.integration);
        // The lanes over all areas come first, so their numbers are those of their thresholds.
        let line = if cap == 0 && self.thresholds.contains(&lane) { hits.line(method) } else { Vec::new() };
        let recall = positions.len() as f64 / hits.positives as f64;
        CellScore { cell, ap: hits.average_precision(method), recall, line }
    }

    fn is_cut(&self, class: usize) -> bool {
        self.placements[class].as_ref().is_some_and(|placement| !placement.cuts.is_empty())
    }

    fn lanes(&self) -> usize {
        self.protocol.area_ranges.len() * self.protocol.iou_thresholds.len()
    }

    /// A cell's cap, class and lane.
    fn locate(&self, cell: usize) -> (usize, usize, usize) {
        let (row, classes) = (cell / self.lanes(), self.counts.classes.len());
        (row / classes, row % classes, cell % self.lanes())
    }

    fn positives(&self, cell: usize) -> u64 {
        let (_, class, lane) = self.locate(cell);
        self.counts.classes[class].positives[lane / self.protocol.iou_thresholds.len()]
    }
}

/// Holds what the first pass gave while the second runs.
#[derive(Clone)]
pub struct Reducer {
    plan: PartitionPlan,
    /// By cap, as flat `[class, area, threshold]` tables.
    ap: Vec<Vec<f64>>,
    recall: Vec<Vec<f64>>,
    sweeps: Vec<Vec<ThinnedSweep>>,
    pub focus: Focus,
}

impl Reducer {
    /// `scores` are the cells of the classes that are cut.
    pub fn new(plan: PartitionPlan, mut passes: Vec<FirstPass>, mut scores: Vec<CellScore>) -> Self {
        let (classes, main) = (plan.counts.classes.len(), plan.options.main);
        let mut sweeps = vec![vec![ThinnedSweep::default(); classes]; plan.protocol.iou_thresholds.len()];
        let mut above = FxHashMap::default();
        passes.sort_unstable_by_key(|pass| pass.partition);
        for pass in passes {
            for (class, by_threshold) in pass.steps {
                if plan.is_cut(class) {
                    let add = |(hits, counted), &(_, tp, fp): &SweepStep| {
                        (hits + tp as u64, counted + (tp + fp) as u64)
                    };
                    above.insert(pass.partition, sweeps[main][class].steps.iter().fold((0, 0), add));
                }
                for (&threshold, steps) in plan.thresholds.iter().zip(by_threshold) {
                    sweeps[threshold][class].steps.extend(steps);
                }
            }
            scores.extend(pass.scores);
        }
        let focus = Focus { exact: around_best_f1(&plan, &sweeps[main]), above };

        // A class without predictions is in no partition.
        let unscored =
            (0..classes * plan.lanes()).map(|cell| if plan.positives(cell) > 0 { 0.0 } else { f64::NAN });
        let mut ap = vec![unscored.collect::<Vec<_>>(); 1 + plan.options.lower_caps.len()];
        let mut recall = ap.clone();
        for score in scores {
            let (cap, class, lane) = plan.locate(score.cell);
            let index = class * plan.lanes() + lane;
            (ap[cap][index], recall[cap][index]) = (score.ap, score.recall);
            if let (0, Some(sweeps)) = (cap, sweeps.get_mut(lane)) {
                sweeps[class].line = score.line;
            }
        }
        if !plan.counts.sized {
            hide_area_ranges(&plan.protocol, ap.iter_mut().chain(&mut recall));
        }
        Self { plan, ap, recall, sweeps, focus }
    }

    pub fn finish(self, mut passes: Vec<SecondPass>, workers: Workers) -> Result<Summary> {
        let Self { plan, ap, recall, mut sweeps, .. } = self;
        let PartitionPlan { protocol, options, counts, mut grid, .. } = plan;
        let classes = counts.classes.len();
        let (mut steps, mut knots) = (vec![Vec::new(); classes], vec![Vec::new(); classes]);
        let mut ties = vec![Ties::default(); classes];
        passes.sort_by_key(|pass| pass.partition);
        for pass in passes {
            steps[pass.class].extend(pass.steps);
            knots[pass.class].extend(pass.knots);
            ties[pass.class].add(pass.ties);
        }

        let detailed: Vec<_> = (steps.iter().zip(&counts.classes))
            .map(|(steps, class)| Sweep::from_sorted(steps.iter().copied(), class.positives[0] as f64))
            .collect();
        let curve = mean_curve(&detailed.iter().collect::<Vec<_>>(), 1.0, workers)?;
        grid.extend(threshold::best(&curve, Target::default()).map(|(index, _)| curve.confidence[index]));
        let grid = distinct_falling(grid);
        for (sweep, steps) in sweeps[options.main].iter_mut().zip(steps) {
            sweep.steps = thinned(steps, &grid, None);
        }
        let reduced = Some(Reduced { grid, sweeps, knots });
        Ok(Summary {
            protocol,
            options,
            counts,
            ap,
            recall,
            ties,
            reduced,
            ledger: None,
            ranking: OnceLock::new(),
        })
    }
}

/// Both passes in this process. Each partition is made when its turn comes, and dropped after it.
pub(super) fn summarize(ledger: &Ledger, options: SummaryOptions, workers: Workers) -> Result<Summary> {
    let partitioner = Partitioner::new(ledger)?;
    let plan = PartitionPlan::new(&ledger.protocol, options, &[partitioner.sample(1, workers)?]);
    let (mut first, mut scores, mut stretches) = (Vec::new(), Vec::new(), Vec::new());
    for only in 0..plan.partitions() {
        for (number, partition) in partitioner.partition(&plan, Some(only), workers)? {
            let (pass, more) = plan.read(number, &partition, workers)?;
            first.push(pass);
            stretches.extend(more);
        }
        if plan.placements.iter().flatten().any(|placement| placement.last() == only) {
            scores.extend(plan.integrate(std::mem::take(&mut stretches), workers)?);
        }
    }
    let reducer = Reducer::new(plan, first, scores);
    let mut second = Vec::new();
    for only in 0..reducer.plan.partitions() {
        for (number, partition) in partitioner.partition(&reducer.plan, Some(only), workers)? {
            second.extend(reducer.plan.reread(number, &partition, &reducer.focus, workers)?);
        }
    }
    reducer.finish(second, workers)
}

/// Moves each step outside the `exact` range down to the first confidence of the falling `grid` that it
/// reaches, and joins those that meet.
fn thinned(
    steps: impl IntoIterator<Item = SweepStep>,
    grid: &[f64],
    exact: Option<[f64; 2]>,
) -> Vec<SweepStep> {
    let (mut grid, mut thinned) = (grid.iter().copied().peekable(), Vec::<SweepStep>::new());
    for (score, tp, fp) in steps {
        while grid.next_if(|&confidence| confidence > score).is_some() {}
        let is_exact = exact.is_some_and(|[low, high]| (low..=high).contains(&score));
        let Some(confidence) = is_exact.then_some(score).or(grid.peek().copied()) else { break };
        match thinned.last_mut() {
            Some(last) if last.0 == confidence => *last = (confidence, last.1 + tp, last.2 + fp),
            _ => thinned.push((confidence, tp, fp)),
        }
    }
    thinned
}

/// The range of scores that must hold the best mean F1, unless too many predictions lie in it. Between two
/// confidences of the grid, F1 is at most what it would be if all of the hits came first.
fn around_best_f1(plan: &PartitionPlan, sweeps: &[ThinnedSweep]) -> Option<[f64; 2]> {
    let grid = &plan.grid;
    let [mut reached, mut bound, mut predictions] = [(); 3].map(|()| vec![0.0; grid.len()]);
    for (sweep, class) in sweeps.iter().zip(&plan.counts.classes) {
        let (mut steps, truths) = (sweep.steps.iter().peekable(), class.positives[0] as f64);
        let (mut tp, mut fp) = (0.0, 0.0);
        for (index, &confidence) in grid.iter().enumerate() {
            let fp_before = fp;
            while let Some(&(_, hits, false_alarms)) = steps.next_if(|step| step.0 >= confidence) {
                (tp, fp) = (tp + hits, fp + false_alarms);
                predictions[index] += hits + false_alarms;
            }
            if truths > 0.0 {
                reached[index] += 2.0 * tp / (truths + tp + fp);
                bound[index] += 2.0 * tp / (truths + tp + fp_before);
            }
        }
    }
    let best = reached.into_iter().fold(0.0, f64::max);
    let mut possible =
        (0..grid.len()).filter(|&index| bound[index] >= best - 1e-6 && predictions[index] > 0.0);
    let first = possible.next()?;
    // Where nothing is a hit, all points are equal, and the first wins.
    let last = possible.next_back().filter(|_| best > 0.0).unwrap_or(first);
    let high = first.checked_sub(1).map_or(f64::INFINITY, |above| grid[above]);
    (predictions[first..=last].iter().sum::<f64>() <= plan.exact_limit).then_some([grid[last], high])
}
