//! The matches of one image and class, from which the entries of pycocotools' `evalImgs` are made.
//!
//! pycocotools records a match as the partner's id, and no match as 0. So a truth of id 0 earns no credit.

use std::cell::RefCell;

use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::join::{Join, Scene};
use crate::ledger::BOXES_PER_PAGE;
use crate::matching::{Candidate, Outcome, SceneMatcher};
use crate::protocol::{Protocol, UNCREDITED};

/// How many IoU thresholds a word of bits holds.
pub const PER_WORD: usize = 64;

#[derive(Debug, Clone, Copy)]
pub struct CellTruth {
    /// Its position in the input.
    pub position: usize,
    /// The area ranges in which it is ignored.
    pub ignored: u8,
    pub credited: bool,
}

#[derive(Debug, Clone, Copy)]
pub struct CellPrediction {
    pub score: f64,
    pub position: u32,
    /// The area ranges in which it is ignored unless it is matched.
    pub outside: u8,
}

/// A prediction and a truth, by their places in the cell, that match in one area range.
#[derive(Debug, Clone, Copy)]
pub struct Pair {
    pub prediction: u32,
    pub truth: u32,
    pub iou: f64,
    pub area: u8,
    /// The thresholds at which they match, as the bits of this word.
    pub word: u32,
    pub thresholds: u64,
}

impl Pair {
    pub fn each_threshold(self) -> impl Iterator<Item = usize> {
        let rests = std::iter::successors(Some(self.thresholds), |bits| Some(bits & bits.wrapping_sub(1)));
        let first = self.word as usize * PER_WORD;
        rests.take_while(|&bits| bits != 0).map(move |bits| first + bits.trailing_zeros() as usize)
    }
}

/// Thresholds are numbered in the caller's order.
#[derive(Debug, Clone, Default)]
pub struct Cell {
    pub thresholds: usize,
    /// In input order.
    pub truths: Vec<CellTruth>,
    /// Those within the cap, by falling score.
    pub predictions: Vec<CellPrediction>,
    /// At each threshold, in the order of the predictions.
    pub pairs: Vec<Pair>,
}

impl Cell {
    pub fn pairs_in(&self, area: u8) -> impl Iterator<Item = Pair> {
        self.pairs.iter().copied().filter(move |pair| pair.area == area)
    }

    pub fn ignores(&self, truth: usize, area: u8) -> bool {
        self.truths[truth].ignored >> area & 1 == 1
    }

    /// Adds a match at one threshold. Consecutive calls for one prediction, truth and word share a pair.
    pub fn pair(&mut self, prediction: u32, Candidate { truth, iou }: Candidate, area: u8, threshold: usize) {
        let (word, thresholds) = ((threshold / PER_WORD) as u32, 1 << (threshold % PER_WORD));
        match self.pairs.last_mut() {
            Some(last)
                if (last.prediction, last.truth, last.area, last.word) == (prediction, truth, area, word) =>
            {
                last.thresholds |= thresholds;
            }
            _ => self.pairs.push(Pair { prediction, truth, iou, area, word, thresholds }),
        }
    }
}

/// What became of the predictions of one class in one area range, image after image.
#[derive(Debug, Clone, Default)]
pub struct Outcomes {
    pub thresholds: usize,
    pub scores: Vec<f64>,
    /// How many predictions each image has.
    pub counts: Vec<u32>,
    /// Each prediction's words of thresholds. Here a hit may be ignored too, and then it does not count.
    pub words: Vec<Outcome>,
    pub positives: u64,
}

impl Outcomes {
    pub fn new(thresholds: usize) -> Self {
        Self { thresholds, ..Self::default() }
    }

    pub fn per_prediction(&self) -> usize {
        self.thresholds.div_ceil(PER_WORD)
    }

    /// The bits of a word that stand for a threshold.
    pub fn all(&self, word: usize) -> u64 {
        u64::MAX >> (PER_WORD - (self.thresholds - word * PER_WORD).min(PER_WORD))
    }

    /// Adds an image's predictions as false alarms, and returns their words.
    pub fn add_image(&mut self, scores: impl Iterator<Item = f64>) -> &mut [Outcome] {
        let (before, start) = (self.scores.len(), self.words.len());
        self.scores.extend(scores);
        self.counts.push((self.scores.len() - before) as u32);
        self.words.resize(self.scores.len() * self.per_prediction(), Outcome::default());
        &mut self.words[start..]
    }

    /// The cell has as many thresholds as these outcomes.
    pub fn add_cell(&mut self, cell: &Cell, area: u8) {
        let (start, width) = (self.words.len(), self.per_prediction());
        self.positives += (0..cell.truths.len()).filter(|&truth| !cell.ignores(truth, area)).count() as u64;
        self.add_image(cell.predictions.iter().map(|prediction| prediction.score));
        for word in 0..width {
            let all = self.all(word);
            for (place, prediction) in cell.predictions.iter().enumerate() {
                self.words[start + place * width + word].ignored =
                    all * u64::from(prediction.outside >> area & 1);
            }
        }
        for Pair { prediction, truth, word, thresholds, .. } in cell.pairs_in(area) {
            let outcome = &mut self.words[start + prediction as usize * width + word as usize];
            if cell.ignores(truth as usize, area) {
                outcome.ignored |= thresholds;
            } else if cell.truths[truth as usize].credited {
                outcome.hit |= thresholds;
                outcome.ignored &= !thresholds;
            }
        }
    }

    pub fn append(&mut self, other: &Self) {
        self.scores.extend(&other.scores);
        self.counts.extend(&other.counts);
        self.words.extend(&other.words);
        self.positives += other.positives;
    }
}

/// A cell, with the numbers that its join gives its image and class.
pub struct PlacedCell {
    pub image: usize,
    pub class: usize,
    pub cell: Cell,
}

/// Matches a prepared selection, and returns every cell that has a truth or a prediction. `thresholds` are
/// positions among the protocol's.
pub fn cells(
    join: &Join,
    protocol: &Protocol,
    thresholds: &[usize],
    workers: Workers,
) -> Result<Vec<PlacedCell>> {
    let (lanes, classes) = (protocol.lanes(), join.classes.classes.len());
    let grid: Vec<_> = (0..protocol.area_ranges.len())
        .flat_map(|area| thresholds.iter().enumerate().map(move |threshold| (area, threshold)))
        .map(|(area, (number, &threshold))| (area as u8, number, lanes.locate(area, threshold)))
        .collect();
    let ranges = join.ranges(BOXES_PER_PAGE);
    let pages = workers.sized(ranges.len(), 1).map(ranges, |images| {
        let (mut matcher, mut scene) = (SceneMatcher::new(protocol, classes, workers), Scene::default());
        let mut cells: Vec<PlacedCell> = Vec::new();
        // Where each class's latest cell is.
        let mut latest = vec![usize::MAX; classes];
        let (mut places, pairs) = (Vec::new(), RefCell::new(Vec::new()));
        for image in images {
            join.load(image, protocol.arithmetic, &mut scene);
            let positions = join.positions(image);
            for class in scene.truths.iter().chain(&scene.predictions).map(|object| object.class as usize) {
                if cells.get(latest[class]).is_none_or(|cell| cell.image != image) {
                    latest[class] = cells.len();
                    let cell = Cell { thresholds: thresholds.len(), ..Cell::default() };
                    cells.push(PlacedCell { image, class, cell });
                }
            }
            places.clear();
            for truth in &scene.truths {
                let truths = &mut cells[latest[truth.class as usize]].cell.truths;
                places.push(truths.len() as u32);
                truths.push(CellTruth {
                    position: positions[truth.shape_number()],
                    ignored: protocol.status(truth).ignored,
                    credited: truth.flags & UNCREDITED == 0,
                });
            }
            let pair = |candidates: &[Candidate], truth, word, lanes: u64| {
                if lanes != 0
                    && let Some(&candidate) = candidates.iter().find(|near| near.truth == truth)
                {
                    pairs.borrow_mut().push((candidate, word, lanes));
                }
            };
            matcher.run_pairing(&scene, pair, |settled| {
                let (prediction, outside) = (settled.prediction, settled.outside);
                let cell = &mut cells[latest[prediction.class as usize]].cell;
                for (Candidate { truth, iou }, word, lanes) in pairs.borrow_mut().drain(..) {
                    let candidate = Candidate { truth: places[truth as usize], iou };
                    let won = |lane: &(usize, usize)| lane.0 == word && lanes >> lane.1 & 1 == 1;
                    for &(area, threshold, _) in grid.iter().filter(|(.., lane)| won(lane)) {
                        cell.pair(cell.predictions.len() as u32, candidate, area, threshold);
                    }
                }
                let position = positions[prediction.shape_number()] as u32;
                cell.predictions.push(CellPrediction { score: prediction.score, position, outside });
            })?;
        }
        Ok(cells)
    })?;
    Ok(pages.into_iter().flatten().collect())
}
