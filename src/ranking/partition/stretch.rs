//! What a partition leaves of each of its classes.

use super::part::Part;
use super::plan::Plan;
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::curves::average_precision::{Grid, Hits, PrLine};
use crate::ledger::Entry;
use crate::matching::Lanes;
use crate::ranking::Ties;
use crate::ranking::printed::{self, Knot};
use crate::ranking::scores::MatchedPredictions;

/// One class's hits and counted predictions in each cell. Only the cells with AP have the second.
#[derive(Clone, Default)]
pub struct Totals {
    pub(crate) hits: Vec<u32>,
    pub(crate) counted: Vec<u32>,
}

/// The counted predictions that have one score, at the main threshold.
#[derive(Clone, Copy)]
pub struct Tie {
    pub(crate) score: f64,
    /// The hits and the counted predictions that rank before them.
    pub(crate) above: (u32, u32),
    pub(crate) hits: u32,
    pub(crate) size: u32,
}

impl Tie {
    pub(super) fn add_to(self, ties: &mut Ties) {
        ties.add_tie(
            (self.above.0.into(), self.above.1.into()),
            self.hits.into(),
            self.size.into(),
            self.score,
        );
    }
}

/// One class in one partition. It counts from the partition's beginning.
pub struct Stretch {
    pub(crate) class: usize,
    pub(crate) totals: Totals,
    /// For each cell with AP, where the hits stand among the counted predictions, from 1.
    pub(crate) positions: Vec<Vec<u32>>,
    /// Those of hits with false alarms, and the first and the last, which may go on in another partition.
    pub(crate) ties: Vec<Tie>,
    pub(crate) knots: Vec<Knot>,
}

/// A stretch without what no figure depends on. It counts from the class's beginning.
pub struct Piece {
    pub(crate) class: usize,
    /// Down to its end.
    pub(crate) totals: Totals,
    /// For each cell with AP, the [`Grid::corners`].
    pub(crate) corners: Vec<Vec<[u32; 2]>>,
    /// The first and the last tie, and what those between them add up to.
    pub(crate) outer_ties: Vec<Tie>,
    pub(crate) inner_ties: Ties,
    pub(crate) knots: Vec<Knot>,
}

pub struct ClassScores {
    pub(crate) class: usize,
    pub(crate) hits: Vec<u32>,
    /// For each cell with AP: that, and the line that encloses it if one is wanted.
    pub(crate) cells: Vec<(f64, PrLine)>,
    pub(crate) ties: Ties,
    pub(crate) knots: Vec<Knot>,
}

pub enum Ranked {
    Whole(Vec<ClassScores>),
    /// None if no prediction lies in the partition.
    Cut(Option<Stretch>),
}

impl Plan {
    /// `part` is the whole of the partition.
    pub(super) fn rank(&self, partition: usize, part: &Part, workers: Workers) -> Result<Ranked> {
        let (lanes, is_cut) = (self.protocol.lanes(), self.is_cut(partition));
        let (mut whole, mut cut) = (Vec::new(), None);
        part.each_class(workers, |class, entries| {
            let stretch = self.stretch(class, entries, part, &lanes, workers)?;
            if is_cut {
                cut = Some(stretch);
            } else {
                whole.push(self.score_whole(stretch));
            }
            Ok(())
        })?;
        Ok(if is_cut { Ranked::Cut(cut) } else { Ranked::Whole(whole) })
    }

    fn stretch(
        &self,
        class: usize,
        entries: &[Entry],
        part: &Part,
        lanes: &Lanes,
        workers: Workers,
    ) -> Result<Stretch> {
        let (protocol, words) = (&self.protocol, lanes.words());
        let (integrated, counted_only) = self.wanted.caps.split_at(self.wanted.integrated);
        let (mut totals, mut positions, mut capped) = (Totals::default(), Vec::new(), Vec::new());
        for (index, &cap) in integrated.iter().enumerate() {
            let matched = MatchedPredictions::among(protocol, lanes, entries, cap, |_, number| {
                part.matched(number, words)
            });
            let (positives, keep) = (&self.counts.classes[class].positives, |_, hits: Hits| {
                (hits.positions.to_vec(), hits.counted)
            });
            for (hits, counted) in matched.each_lane(protocol, lanes, positives, workers, keep)? {
                totals.hits.push(hits.len() as u32);
                totals.counted.push(counted);
                positions.push(hits);
            }
            if index == 0 {
                capped.extend(counted_only.iter().flat_map(|&cap| matched.hits_under(protocol, lanes, cap)));
            }
        }
        totals.hits.extend(capped);

        let (word, bit) = lanes.locate(0, self.options.main);
        let verdicts = entries.iter().filter_map(|entry| {
            Some((entry.score, entry.is_hit(bit, |number| part.matched(number, words).1[word])?))
        });
        let knots = if self.wanted.knots { printed::near_the_grid(verdicts.clone()) } else { Vec::new() };
        Ok(Stretch { class, totals, positions, ties: ties(verdicts), knots })
    }

    fn score_whole(&self, Stretch { class, totals, positions, ties: all, knots }: Stretch) -> ClassScores {
        let (mut cells, mut ties) = (Vec::with_capacity(positions.len()), Ties::default());
        for of_area in positions.chunks(self.protocol.iou_thresholds.len()) {
            let grid = self.grid(class, cells.len());
            for positions in of_area {
                let cell = cells.len();
                cells.push(self.score(class, cell, positions, totals.counted[cell], &grid));
            }
        }
        all.into_iter().for_each(|tie| tie.add_to(&mut ties));
        ClassScores { class, hits: totals.hits, cells, ties, knots }
    }

    pub(super) fn grid(&self, class: usize, cell: usize) -> Grid {
        Grid::new(self.protocol.integration, self.positives(class, cell))
    }

    pub(super) fn score(
        &self,
        class: usize,
        cell: usize,
        positions: &[u32],
        counted: u32,
        grid: &Grid,
    ) -> (f64, PrLine) {
        let hits = Hits { positions, counted, positives: self.positives(class, cell) };
        // The first cap's lanes over all areas come first, so their cells' numbers are their thresholds'.
        let line =
            if self.wanted.lines.contains(&cell) { hits.line(self.protocol.integration) } else { Vec::new() };
        (hits.integrate(grid), line)
    }

    /// `above` are the totals of the class's earlier stretches.
    pub fn piece(&self, stretch: &Stretch, above: &Totals) -> Piece {
        let start = |cell: usize| [above.hits[cell], above.counted[cell]];
        let [hits, counted] = start(self.options.main);
        let moved = |tie: &Tie| Tie { above: (tie.above.0 + hits, tie.above.1 + counted), ..*tie };
        let (mut outer_ties, mut inner_ties) = (Vec::new(), Ties::default());
        for (index, tie) in stretch.ties.iter().map(moved).enumerate() {
            if index == 0 || index == stretch.ties.len() - 1 {
                outer_ties.push(tie);
            } else {
                tie.add_to(&mut inner_ties);
            }
        }
        let sums = |a: &[u32], b: &[u32]| a.iter().zip(b).map(|(a, b)| a + b).collect();
        let corners = |(cell, positions): (usize, &Vec<u32>)| {
            self.grid(stretch.class, cell).corners(positions, start(cell))
        };
        Piece {
            class: stretch.class,
            totals: Totals {
                hits: sums(&above.hits, &stretch.totals.hits),
                counted: sums(&above.counted, &stretch.totals.counted),
            },
            corners: stretch.positions.iter().enumerate().map(corners).collect(),
            outer_ties,
            inner_ties,
            knots: (stretch.knots.iter())
                .map(|&(score, counts)| (score, (counts.0 + f64::from(hits), counts.1 + f64::from(counted))))
                .collect(),
        }
    }
}

/// [`Stretch::ties`], from each counted prediction's score and whether it is a hit.
fn ties(mut verdicts: impl Iterator<Item = (f64, bool)>) -> Vec<Tie> {
    let Some((score, hit)) = verdicts.next() else { return Vec::new() };
    let (mut ties, mut tie) = (Vec::new(), Tie { score, above: (0, 0), hits: hit.into(), size: 1 });
    for (score, hit) in verdicts {
        if score != tie.score {
            // One comparison tells that 0 < hits < size.
            if tie.hits.wrapping_sub(1) < tie.size - 1 || ties.is_empty() {
                ties.push(tie);
            }
            tie = Tie { score, above: (tie.above.0 + tie.hits, tie.above.1 + tie.size), hits: 0, size: 0 };
        }
        (tie.hits, tie.size) = (tie.hits + u32::from(hit), tie.size + 1);
    }
    ties.push(tie);
    ties
}
