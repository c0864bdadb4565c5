//! Finds samples that a table holds twice, as when it was appended to itself or to an earlier run.
//!
//! Equal rows alone show nothing, since many samples have the same label and decision. Nor does a repeated
//! id, since one patient or picture may give several samples.

use std::hash::{Hash, Hasher};
use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet, FxHasher};

use crate::base::error::{Result, excerpt};
use crate::base::parallel::Workers;
use crate::read::csv::{CsvColumn, CsvRow, CsvTable, normalize};
use crate::refuse;

/// Titles of a column that names each sample.
const SAMPLE_IDS: [&str; 7] = ["sample_id", "sampleid", "id", "uid", "uuid", "row_id", "example_id"];
/// Titles of a column that names where a sample comes from, which may be the source of several.
const SOURCE_IDS: [&str; 16] = [
    "sample",
    "image_id",
    "image",
    "image_name",
    "image_path",
    "img",
    "img_path",
    "file",
    "filename",
    "file_name",
    "filepath",
    "file_path",
    "path",
    "name",
    "case_id",
    "case",
];
const ROW_NUMBERS: [&str; 4] = ["", "unnamed:_0", "index", "_index_level_0_"];
/// With no ids, a table must repeat this many different rows of scores to count as appended.
const MANY_ROWS: usize = 16;

/// Hashes of a row's cells.
#[derive(Clone, Copy, Default)]
pub struct Hashes {
    /// Covers the columns that are not read, except for fractions, which may be other classes' scores.
    pub unread: u64,
    /// Covers those columns and the truth. Another run over the same sample leaves it as it is.
    pub sample: u64,
    pub whole: u64,
}

pub struct RepeatedSamples {
    truth: Vec<CsvColumn>,
    pub unread: Vec<CsvColumn>,
    outputs: Vec<CsvColumn>,
    scored: bool,
    /// The column of ids, and whether it names each sample.
    pub id: Option<(CsvColumn, bool)>,
    pub rows: Vec<Hashes>,
    pub ids: Vec<u64>,
}

impl RepeatedSamples {
    /// `outputs` are the other columns that are read, and `scored` is whether some are scores.
    pub fn new(table: &CsvTable, truth: &[CsvColumn], outputs: &[CsvColumn], scored: bool) -> Self {
        let read: FxHashSet<usize> = truth.iter().chain(outputs).map(|column| column.0).collect();
        let mut unread: Vec<CsvColumn> =
            (0..table.header().len()).filter(|at| !read.contains(at)).map(CsvColumn).collect();
        let titled =
            |title: &&str| unread.iter().copied().find(|&column| normalize(table.title(column)) == *title);
        let id = (SAMPLE_IDS.iter().find_map(titled).map(|column| (column, true)))
            .or_else(|| SOURCE_IDS.iter().find_map(titled).map(|column| (column, false)));
        // A dataframe's index may run on through the appended rows, and so tells no samples apart.
        unread.retain(|&column| {
            id.is_none() || !ROW_NUMBERS.contains(&normalize(table.title(column)).as_str())
        });
        Self {
            truth: truth.into(),
            unread,
            outputs: outputs.into(),
            scored,
            id,
            rows: Vec::new(),
            ids: Vec::new(),
        }
    }

    pub fn push(&mut self, row: &CsvRow) {
        let mut hasher = FxHasher::default();
        let mut with = |cells: &mut dyn Iterator<Item = &str>| {
            cells.for_each(|cell| cell.hash(&mut hasher));
            hasher.finish()
        };
        let text = |&column: &CsvColumn| row.text(column);
        let id = self.id.map(|(column, _)| row.text(column));
        let id_hash = with(&mut id.into_iter());
        let unread = with(&mut self.unread.iter().map(text).filter(|cell| !is_fraction(cell)));
        let sample = with(&mut self.truth.iter().map(text));
        let whole = with(&mut self.outputs.iter().chain(&self.unread).map(text));
        self.rows.push(Hashes { unread, sample, whole });
        // A row without an id is like no other.
        self.ids.extend(id.map(|id| if id.is_empty() { row.line() as u64 } else { id_hash }));
    }

    /// Refuses the table if it repeats samples. Only then are its rows read again, to name the lines.
    pub fn check(&self, path: &Path, table: &CsvTable, workers: Workers) -> Result<()> {
        let Some((first, again)) = self.found() else {
            return Ok(());
        };
        let (mut at, mut line) = (0, 0);
        table.rows(workers, |row| {
            line = if at == first { row.line() } else { line };
            at += 1;
            match self.id {
                _ if at <= again => Ok(()),
                Some((column, _)) => {
                    let title = excerpt(table.title(column));
                    Err(row.error(column, &Self::repeated(&format!("on line {line}"), &title)))
                }
                None => {
                    let (name, line) = (path.display(), row.line());
                    refuse!(Repeated at name, "{name}: from line {line} on, {}", Self::periodic(again))
                }
            }
        })
    }

    /// A sample's first row, and the row where it comes again.
    pub fn found(&self) -> Option<(usize, usize)> {
        self.repeated_id().or_else(|| self.period().map(|rows| (0, rows)))
    }

    /// What is wrong with an id in the column `title`. `earlier` says where it first came.
    pub fn repeated(earlier: &str, title: &str) -> String {
        format!(
            "is also {earlier}, so that sample would be scored twice, as when a table is appended to \
             another; keep one row for it. If the rows are different samples, rename {title:?} or add a \
             column that tells them apart"
        )
    }

    pub fn periodic(rows: usize) -> String {
        format!(
            "the table repeats its first {rows} rows, so they would be scored twice, as when a table is \
             appended to itself; keep one copy"
        )
    }

    /// The first row whose id comes again, and the row where it does, if that is the same sample.
    fn repeated_id(&self) -> Option<(usize, usize)> {
        let (_, names_samples) = self.id?;
        let mut seen = FxHashMap::default();
        let firsts: Vec<usize> =
            self.ids.iter().enumerate().map(|(row, id)| *seen.entry(id).or_insert(row)).collect();
        let pairs = || firsts.iter().enumerate().map(|(row, &first)| (self.rows[first], self.rows[row]));
        let again = (0..firsts.len()).find(|&row| firsts[row] != row)?;
        // If an id's rows differ in truth or in another column, the id stands for more than one sample.
        if pairs().any(|(first, row)| first.sample != row.sample) {
            return None;
        }
        let copies = pairs().all(|(first, row)| first.whole == row.whole) && (self.scored || names_samples);
        let mostly_unique = names_samples && 2 * seen.len() >= firsts.len();
        // A later run lists the earlier one's samples again, each once, as far as it gets.
        let later = &firsts[again..firsts.len().min(2 * again)];
        let rerun = later.len() > 2
            && later.iter().filter(|&&first| first < again).collect::<FxHashSet<_>>().len() == later.len();
        (copies || mostly_unique || rerun).then_some((firsts[again], again))
    }

    /// The number of rows in a block that the table merely repeats, if chance cannot explain that.
    fn period(&self) -> Option<usize> {
        let count = self.rows.len();
        let repeats = |&size: &usize| {
            count.is_multiple_of(size)
                && self.rows.iter().zip(&self.rows[size..]).all(|(a, b)| a.whole == b.whole)
        };
        let block = &self.rows[..(1..=count / 2).find(repeats)?];
        let distinct = |hash: fn(&Hashes) -> u64| block.iter().map(hash).collect::<FxHashSet<_>>().len();
        let named = block.len() > 2 && distinct(|row| row.unread) == block.len();
        let varied = (self.scored || !self.unread.is_empty()) && distinct(|row| row.whole) >= MANY_ROWS;
        (named || varied).then_some(block.len())
    }
}

pub fn is_fraction(cell: &str) -> bool {
    cell.contains(['.', ',', 'e'])
        && cell.bytes().all(|byte| byte.is_ascii_digit() || b".,eE+-%".contains(&byte))
}
