//! A class's AP in each resample of a block. It has the bits that `Hits::integrate` gives the same hits.

use std::array::from_fn;
use std::borrow::Cow;
use std::sync::OnceLock;

use multiversion::multiversion;

use super::draws::{BLOCK, BlockCount, add};
use super::lineup::{Drawn, Lineup, Step};
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::curves::average_precision::{Grid, Hits, Integration};

/// Making a grid costs more than scoring a class with fewer truths than this.
const SHARED_GRIDS: usize = 1 << 10;
/// A class with fewer matches is scored too quickly to be worth a look at the interrupt.
const MATCHES_PER_CHECK: usize = 1 << 10;
/// An image is rarely drawn more often than this, so this many positions are written without a branch.
const USUAL_COPIES: usize = 4;

#[derive(Clone)]
struct Recalls {
    grid: Box<Grid>,
    /// How many of the grid's recalls each number of hits reaches.
    reached: Vec<u8>,
}

/// The grids of small classes, by their number of positives. All blocks share them.
pub struct Grids {
    method: Integration,
    shared: Vec<OnceLock<Recalls>>,
}

impl Grids {
    pub fn new(method: Integration) -> Self {
        Self { method, shared: vec![OnceLock::new(); SHARED_GRIDS] }
    }

    fn get(&self, positives: u32) -> Cow<'_, Recalls> {
        let make = || {
            let grid = Grid::new(self.method, positives.into());
            Recalls { reached: grid.reached(), grid: Box::new(grid) }
        };
        let shared = self.shared.get(positives as usize);
        shared.map_or_else(|| Cow::Owned(make()), |slot| Cow::Borrowed(slot.get_or_init(make)))
    }
}

/// Room to work in, which serves class after class.
pub struct Integrator<'a> {
    grids: &'a Grids,
    /// The hits and the counted predictions down to each peak.
    peaks: Vec<[BlockCount; 2]>,
    /// The best precision among the peaks that reach just so many recalls. It is left all zeros.
    best: Box<[[f64; BLOCK]; 256]>,
    positions: [Vec<u32>; BLOCK],
    ap: Vec<[f64; BLOCK]>,
}

impl<'a> Integrator<'a> {
    pub fn new(grids: &'a Grids) -> Self {
        let (best, positions) = (Box::new([[0.0; BLOCK]; 256]), from_fn(|_| Vec::new()));
        Self { grids, peaks: Vec::new(), best, positions, ap: Vec::new() }
    }

    /// For each threshold, each resample's AP.
    pub fn ap(&mut self, lineup: &Lineup, drawn: &Drawn, workers: Workers) -> Result<&[[f64; BLOCK]]> {
        let recalls = drawn.positives.map(|positives| self.grids.get(positives));
        let reached = recalls.each_ref().map(|recalls| &recalls.reached[..]);
        let none = drawn.positives.map(|positives| if positives == 0 { f64::NAN } else { 0.0 });
        self.ap.clear();
        for steps in &lineup.steps {
            let ap = match (steps, self.grids.method.samples()) {
                (None, _) => self.ap[self.ap.len() - 1],
                (Some(steps), _) if !steps.iter().any(|step| step.is_hit) => none,
                (Some(steps), Some((samples, epsilon))) => {
                    let sums = sum_samples(self, steps, drawn, &reached, epsilon);
                    from_fn(|slot| sums[slot] / samples as f64 + none[slot])
                }
                (Some(steps), None) => self.one_by_one(steps, drawn, &recalls),
            };
            self.ap.push(ap);
            if drawn.matches.len() > MATCHES_PER_CHECK {
                workers.check()?;
            }
        }
        Ok(&self.ap)
    }

    /// Lists each resample's hits, for the integrations that need more than the envelope's samples.
    fn one_by_one(&mut self, steps: &[Step], drawn: &Drawn, recalls: &[Cow<Recalls>; BLOCK]) -> [f64; BLOCK] {
        for (positions, positives) in self.positions.iter_mut().zip(drawn.positives) {
            positions.resize(positions.len().max(positives as usize + USUAL_COPIES), 0);
        }
        let (mut counted, mut hits) = ([0; BLOCK], [0; BLOCK]);
        for step in steps {
            let [copies, above] = drawn.matches[step.place as usize];
            for slot in (0..BLOCK).take_while(|_| step.is_hit) {
                let (next, first) =
                    (&mut self.positions[slot][hits[slot]..], above[slot] + counted[slot] + 1);
                let copies = copies[slot] as usize;
                next[..USUAL_COPIES].copy_from_slice(&[first, first + 1, first + 2, first + 3]);
                if copies > USUAL_COPIES {
                    next[..copies].iter_mut().zip(first..).for_each(|(place, position)| *place = position);
                }
                hits[slot] += copies;
            }
            add(&mut counted, copies, 1);
        }
        from_fn(|slot| {
            let (positions, counted) =
                (&self.positions[slot][..hits[slot]], counted[slot] + drawn.unmatched[slot]);
            Hits { positions, counted, positives: drawn.positives[slot].into() }
                .integrate(&recalls[slot].grid)
        })
    }
}

/// The sum of the envelope's samples. A peak that a resample did not draw is no better than the hit before
/// it, so it does no harm.
#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn sum_samples(
    room: &mut Integrator,
    steps: &[Step],
    drawn: &Drawn,
    reached: &[&[u8]; BLOCK],
    epsilon: f64,
) -> [f64; BLOCK] {
    if room.peaks.len() < steps.len() {
        room.peaks.resize(steps.len(), [[0; BLOCK]; 2]);
    }
    let (peaks, best) = (&mut room.peaks[..], &mut *room.best);
    let (mut hits, mut counted, mut count) = ([0; BLOCK], [0; BLOCK], 0);
    for step in steps {
        let [copies, mut position] = drawn.matches[step.place as usize];
        add(&mut hits, copies, step.is_hit.into());
        add(&mut counted, copies, 1);
        add(&mut position, counted, 1);
        peaks[count] = [hits, position];
        count += usize::from(step.is_peak);
    }

    let mut envelope = [0.0; BLOCK];
    for [hits, position] in peaks[..count].iter().rev() {
        for slot in 0..BLOCK {
            let precision = f64::from(hits[slot]) / (f64::from(position[slot]) + epsilon);
            envelope[slot] = if precision > envelope[slot] { precision } else { envelope[slot] };
        }
        for slot in 0..BLOCK {
            best[usize::from(reached[slot][hits[slot] as usize])][slot] = envelope[slot];
        }
    }

    let most = (0..BLOCK).map(|slot| usize::from(reached[slot][hits[slot] as usize])).max().unwrap_or(0);
    let (mut envelope, mut sums) = ([0.0; BLOCK], [0.0; BLOCK]);
    for row in best[..=most].iter_mut().rev() {
        for slot in 0..BLOCK {
            envelope[slot] = if row[slot] > envelope[slot] { row[slot] } else { envelope[slot] };
        }
        *row = envelope;
    }
    best[0] = [0.0; BLOCK];
    for row in &mut best[..=most] {
        for slot in 0..BLOCK {
            sums[slot] += std::mem::take(&mut row[slot]);
        }
    }
    sums
}
