//! Reads a classifier's labels, scores and weights from a table.

use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet};

use super::repeats::RepeatedSamples;
use crate::base::error::{Result, excerpt};
use crate::base::parallel::Workers;
use crate::read::csv::{CsvColumn, CsvRow, CsvTable, Text, normalize};
use crate::refuse;

/// What pandas and spreadsheets write where there is no value.
const MISSING: [&str; 10] =
    ["", "nan", "<na>", "#n/a", "#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!"];

pub(super) const NEGATIVE_WEIGHT: &str = "is negative; a weight is 0 or more";

pub struct LabelText {
    pub text: String,
    /// The number that the text spells, if any.
    pub number: Option<f64>,
    /// The line on which it first appears or, in typed columns, the row.
    pub line: usize,
}

/// A column of labels, each kept once.
#[derive(Default)]
pub struct LabelColumn {
    pub distinct: Vec<LabelText>,
    /// For each row, a position in `distinct`.
    pub rows: Vec<u32>,
    positions: FxHashMap<String, u32>,
}

impl LabelColumn {
    fn push(&mut self, row: &CsvRow, column: CsvColumn) -> Result<()> {
        let refusal = |problem: &str| row.error(column, problem);
        let position = self.position(row.text(column), row.line(), || row.float_if_any(column), refusal)?;
        self.rows.push(position);
        Ok(())
    }

    /// A label's position in `distinct`. `number` reads a new one, and `refusal` words a fault.
    pub(super) fn position<E>(
        &mut self,
        text: &str,
        line: usize,
        number: impl FnOnce() -> std::result::Result<Option<f64>, E>,
        refusal: impl FnOnce(&'static str) -> E,
    ) -> std::result::Result<u32, E> {
        if let Some(&position) = self.positions.get(text) {
            return Ok(position);
        }
        if MISSING.iter().any(|missing| text.eq_ignore_ascii_case(missing)) {
            return Err(refusal("is a missing label; fill it in or remove the row"));
        }
        let position = self.distinct.len() as u32;
        self.positions.insert(text.into(), position);
        // In a class code such as 2.100, it does not matter whether the point groups thousands.
        let coded = text.contains('.') && !text.ends_with(".000");
        let number = number().or_else(|error| if coded { Ok(None) } else { Err(error) })?;
        self.distinct.push(LabelText { text: text.into(), number, line });
        Ok(position)
    }
}

pub struct SampleTable {
    pub labels: Vec<LabelColumn>,
    /// The scores of one sample are next to each other.
    pub scores: Vec<f64>,
    pub weights: Option<Vec<f64>>,
}

/// The titles of the columns to read. `truth` has at least one.
pub struct Wanted<'a> {
    pub truth: &'a [String],
    pub predicted: &'a [String],
    pub scores: &'a [String],
    pub weights: Option<&'a String>,
}

impl Wanted<'_> {
    /// The table, and its columns in the order of the fields.
    pub(super) fn find(&self, text: Text) -> Result<(CsvTable, Vec<CsvColumn>)> {
        let place = text.name.clone();
        let titles = self.truth.iter().chain(self.predicted).chain(self.scores).chain(self.weights);
        let names: Vec<&str> = titles.map(String::as_str).collect();
        let normal: FxHashSet<String> = names.iter().map(|name| normalize(name)).collect();
        let is_header = |cells: &[String]| {
            cells.iter().filter(|&cell| normal.contains(cell)).collect::<FxHashSet<_>>().len() == normal.len()
        };
        let table = CsvTable::named(text, &format!("the columns {}", excerpt(&names.join(", "))), is_header)?;
        let columns = names.iter().map(|name| table.column(name)).collect::<Result<Vec<_>>>()?;
        if let Some(again) = (0..columns.len()).find(|&at| columns[..at].contains(&columns[at])) {
            let name = names[again];
            refuse!(Argument at place, "{place}: the column {name:?} is asked for twice; name each once");
        }
        Ok((table, columns))
    }
}

pub fn read(path: &Path, wanted: &Wanted, workers: Workers) -> Result<SampleTable> {
    let (&Wanted { truth, predicted, scores, weights }, place) = (wanted, path.display());
    let (table, columns) = wanted.find(Text::open(path, workers)?)?;
    let (label_columns, rest) = columns.split_at(truth.len() + predicted.len());
    let (score_columns, weight_column) = rest.split_at(scores.len());

    let mut samples = SampleTable {
        labels: label_columns.iter().map(|_| LabelColumn::default()).collect(),
        scores: Vec::new(),
        weights: weights.map(|_| Vec::new()),
    };
    let (truth_columns, outputs) = columns.split_at(truth.len());
    let mut repeats = RepeatedSamples::new(&table, truth_columns, outputs, !scores.is_empty());
    let titles: Vec<String> = table.header().iter().map(|title| normalize(title)).collect();
    let holds_titles = |row: &CsvRow| {
        let mut cells = (0..titles.len()).map(|at| normalize(row.text(CsvColumn(at))));
        let mut seen = FxHashSet::default();
        cells.all(|cell| titles.contains(&cell) && seen.insert(cell))
    };
    table.rows(workers, |row| {
        repeats.push(row);
        // The reader skips an exact repeat of the header. Any other would be taken for a sample.
        if !samples.labels[0].positions.contains_key(row.text(columns[0])) && holds_titles(row) {
            return Err(row.error(
                columns[0],
                "is in a second header that differs from the first; write both parts alike",
            ));
        }
        for (labels, &column) in samples.labels.iter_mut().zip(label_columns) {
            labels.push(row, column)?;
        }
        for &column in score_columns {
            samples.scores.push(row.number(column)?);
        }
        if let (Some(weights), &[column]) = (&mut samples.weights, weight_column) {
            match row.number(column)? {
                weight if weight < 0.0 => return Err(row.error(column, NEGATIVE_WEIGHT)),
                weight => weights.push(weight),
            }
        }
        Ok(())
    })?;
    if samples.labels.iter().all(|labels| labels.rows.is_empty()) {
        refuse!(Format at place, "{place} has a header and no rows; add one row per sample");
    }
    repeats.check(path, &table, workers)?;
    Ok(samples)
}
