//! Each picture's ranked names, and the decisions and top-k accuracies that follow from them.

use std::collections::BTreeSet;
use std::path::Path;

use rustc_hash::FxHashMap;
use unicode_normalization::UnicodeNormalization;

use super::files::{ClassFolder, Picture};
use super::lines::{self, MAX_FILE_BYTES};
use crate::base::error::{Result, excerpt, option};
use crate::base::id::folded;
use crate::base::parallel::Workers;
use crate::read::file;
use crate::refuse;

const FILES_PER_TASK: usize = 1024;

#[derive(Default)]
pub struct Rankings {
    /// Each name that is on some line, with its number.
    numbers: FxHashMap<String, u32>,
    /// For each picture, the numbers of its names, best first.
    lists: Vec<Vec<u32>>,
    /// Whether the probabilities of some file add up to clearly less than 1.
    partial: bool,
}

pub struct Scored {
    /// The classes that have a folder or are on a first line, sorted as text.
    pub names: Vec<String>,
    /// For each picture, a position in `names`.
    pub truth: Vec<u32>,
    pub predicted: Vec<u32>,
    /// Top-k accuracy from k = 1 up. The last holds for every greater k too.
    pub top_k: Vec<f64>,
    pub printed: Printed,
    /// The true classes that the model is known to lack.
    pub lacking: Vec<u32>,
    /// The other true classes that are on no line, if the model also has classes that no folder has.
    pub doubtful: Vec<u32>,
}

/// What YOLO's `val` gives. It leaves out the pictures of classes that the model lacks, so these are NaN
/// where that is in doubt.
pub struct Printed {
    pub top1: f64,
    pub top5: f64,
    pub fitness: f64,
}

impl Printed {
    fn new(top_k: &[f64]) -> Self {
        let [top1, top5] = [1, 5].map(|k| top_k[top_k.len().min(k) - 1]);
        Self { top1, top5, fitness: (top1 + top5) / 2.0 }
    }
}

/// Where a picture's true class is in its file.
#[derive(Clone, Copy)]
enum Place {
    Line(usize),
    /// It is on none of this many lines, and may have ranked anywhere after them.
    Beyond(usize),
    /// The model has no such class.
    Nowhere,
}

impl Rankings {
    /// The `paths` lie below `folder`.
    pub fn read(folder: &Path, paths: &[&Path], workers: Workers) -> Result<Self> {
        let shares = workers.map(paths.chunks(FILES_PER_TASK), |paths| {
            let (mut share, mut bytes) = (Self::default(), Vec::new());
            for path in paths.iter().map(|path| folder.join(path)) {
                workers.check()?;
                file::read(&path, MAX_FILE_BYTES, &mut bytes)?;
                let mut list = Vec::with_capacity(5);
                let sum = lines::read(&path, &bytes, |name| list.push(share.number(name)))?;
                share.partial |= sum < 0.95;
                share.lists.push(list);
            }
            Ok(share)
        })?;
        let mut whole = Self::default();
        for mut share in shares {
            let renumbered: Vec<u32> = share.names().into_iter().map(|name| whole.number(name)).collect();
            share.lists.iter_mut().flatten().for_each(|number| *number = renumbered[*number as usize]);
            whole.lists.append(&mut share.lists);
            whole.partial |= share.partial;
        }
        Ok(whole)
    }

    pub fn score(
        &self,
        split: &Path,
        classes: &[ClassFolder],
        pictures: &[Picture],
        predictions: &Path,
    ) -> Result<Scored> {
        let folders: Vec<String> = classes.iter().map(|class| class.name.nfc().collect()).collect();
        let spelled = spelled_like(&folders, &self.names());
        let listed: BTreeSet<&str> = spelled.iter().map(String::as_str).collect();
        let true_name = |picture: &Picture| folders[picture.class].as_str();
        let true_names: BTreeSet<&str> = pictures.iter().map(true_name).collect();
        let trained: BTreeSet<&str> = classes
            .iter()
            .zip(&folders)
            .filter(|(class, _)| class.trained)
            .map(|(_, name)| &**name)
            .collect();
        if !folders.iter().any(|name| listed.contains(name.as_str())) {
            let place = predictions.display();
            refuse!(
                Classes at place,
                "{place} names the classes {}, and {} has none of them: {}; give this dataset's predictions \
                 or, if the model calls its classes otherwise, give its name for each folder in {}",
                first_few(&listed),
                split.display(),
                first_few(&true_names),
                option("classes")
            );
        }

        // A model of five classes or fewer lists them all for every picture.
        let whole =
            !self.partial && spelled.len() > 1 && self.lists.iter().all(|list| list.len() == spelled.len());
        let lacks = |name: &str| !listed.contains(name) && (whole || !trained.contains(name));
        let place = |(picture, list): (&Picture, &Vec<u32>)| {
            let name = true_name(picture);
            match list.iter().position(|&number| spelled[number as usize] == name) {
                Some(line) => Place::Line(line),
                None if lacks(name) => Place::Nowhere,
                None => Place::Beyond(list.len()),
            }
        };
        let places: Vec<Place> = pictures.iter().zip(&self.lists).map(place).collect();

        let first_names = || self.lists.iter().map(|list| spelled[list[0] as usize].as_str());
        let mut names: BTreeSet<&str> = folders.iter().map(String::as_str).collect();
        let foreign = !listed.is_subset(&names);
        names.extend(first_names());
        let positions: FxHashMap<&str, u32> = names.iter().copied().zip(0..).collect();
        let lines = self.lists.iter().map(Vec::len).max().unwrap_or(0);
        let unlisted = true_names.difference(&listed).copied();
        let (lacking, doubtful): (Vec<_>, Vec<_>) =
            unlisted.filter(|name| foreign || lacks(name)).partition(|name| lacks(name));
        let in_model = places.iter().filter(|place| !matches!(place, Place::Nowhere));
        Ok(Scored {
            truth: pictures.iter().map(|picture| positions[true_name(picture)]).collect(),
            predicted: first_names().map(|name| positions[name]).collect(),
            top_k: top_k(places.iter(), lines),
            printed: Printed::new(&if doubtful.is_empty() { top_k(in_model, lines) } else { vec![f64::NAN] }),
            lacking: lacking.into_iter().map(|name| positions[name]).collect(),
            doubtful: doubtful.into_iter().map(|name| positions[name]).collect(),
            names: names.into_iter().map(String::from).collect(),
        })
    }

    fn number(&mut self, name: &str) -> u32 {
        let next = self.numbers.len() as u32;
        self.numbers.get(name).copied().unwrap_or_else(|| *self.numbers.entry(name.into()).or_insert(next))
    }

    /// By number.
    fn names(&self) -> Vec<&str> {
        let mut names = vec![""; self.numbers.len()];
        self.numbers.iter().for_each(|(name, &number)| names[number as usize] = name);
        names
    }
}

/// Each name as its folder spells it. `Cat` is the folder `cat`, unless either side has both spellings.
fn spelled_like(folders: &[String], names: &[&str]) -> Vec<String> {
    let names: Vec<String> = names.iter().map(|name| name.nfc().collect()).collect();
    let mut spellings: FxHashMap<String, [BTreeSet<&String>; 2]> = FxHashMap::default();
    for (side, names) in [folders, &names].into_iter().enumerate() {
        names.iter().for_each(|name| _ = spellings.entry(folded(name)).or_default()[side].insert(name));
    }
    let spelled = |name: &String| {
        let [of_folders, of_names] = &spellings[&folded(name)];
        of_folders
            .first()
            .filter(|_| of_folders.len() == 1 && of_names.len() == 1)
            .unwrap_or(&name)
            .to_string()
    };
    names.iter().map(spelled).collect()
}

/// For each k from 1 to one more than the most `lines` of a file. It is NaN once k passes the end of a file
/// that may have stopped short of the true class.
fn top_k<'a>(places: impl Iterator<Item = &'a Place>, lines: usize) -> Vec<f64> {
    let (mut on_line, mut known, mut total) = (vec![0_u64; lines + 1], usize::MAX, 0_u64);
    for place in places {
        total += 1;
        match *place {
            Place::Line(line) => on_line[line] += 1,
            Place::Beyond(lines) => known = known.min(lines),
            Place::Nowhere => {}
        }
    }
    let mut hits = 0;
    let share = |(line, count): (usize, u64)| {
        hits += count;
        if line < known { hits as f64 / total as f64 } else { f64::NAN }
    };
    on_line.into_iter().enumerate().map(share).collect()
}

fn first_few(names: &BTreeSet<&str>) -> String {
    let shown: Vec<String> = names.iter().take(4).map(|name| format!("{:?}", excerpt(name))).collect();
    shown.join(", ") + if names.len() > 4 { ", ..." } else { "" }
}
