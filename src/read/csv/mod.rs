//! Reads tables as spreadsheets save them.
//!
//! Cells are separated by commas, semicolons or tabs, or by what a first line `sep=` names. Titles above
//! the header, empty rows and repeats of the header are skipped. Every error names its place.

mod file;
pub mod number;

use std::io::Read;
use std::sync::OnceLock;

use csv::StringRecord;

use crate::base::error::{Error, Result, excerpt};
use crate::base::parallel::Workers;
use crate::{refusal, refuse};
pub use file::{Blocks, Text};
use file::{MAX_LINE_BYTES, newlines};
use number::DecimalMarks;

/// The header must be among this many lines that are not empty.
const MAX_TITLE_LINES: usize = 100;

/// A column's name as it is compared: lower case, with `_` for each run of spaces, hyphens and underscores.
pub fn normalize(name: &str) -> String {
    let mut normal = String::new();
    for letter in clean(name).chars() {
        if !(letter.is_whitespace() || matches!(letter, '-' | '_')) {
            normal.extend(letter.to_lowercase());
        } else if !normal.ends_with('_') {
            normal.push('_');
        }
    }
    normal
}

/// A cell without its padding, or the quotes that padding hid from the parser.
#[inline]
pub fn clean(cell: &str) -> &str {
    let bare = |byte: &u8| byte.is_ascii_graphic() && *byte != b'"';
    if cell.as_bytes().first().is_some_and(bare) && cell.as_bytes().last().is_some_and(bare) {
        return cell;
    }
    let cell =
        cell.trim_matches(|letter: char| letter.is_whitespace() || matches!(letter, '\u{200b}' | '\u{feff}'));
    let inner = cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    inner.filter(|inner| !inner.contains('"')).map_or(cell, str::trim)
}

fn reader(text: &[u8], delimiter: u8) -> csv::Reader<&[u8]> {
    csv::ReaderBuilder::new().has_headers(false).flexible(true).delimiter(delimiter).from_reader(text)
}

/// What a first line such as `sep=;` names, and where that line ends.
fn declared_delimiter(text: &str) -> Option<(u8, usize)> {
    let line = text.split_inclusive('\n').next()?;
    let (key, rest) = line.trim_end_matches('\n').split_once('=')?;
    let delimiter = rest.bytes().next().filter(|&byte| byte.is_ascii() && byte != b'"')?;
    key.trim_start_matches('"').eq_ignore_ascii_case("sep").then_some((delimiter, line.len()))
}

/// A position in the header.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct CsvColumn(pub usize);

pub struct CsvTable {
    name: String,
    text: String,
    delimiter: u8,
    header: Vec<String>,
    /// Where the header starts in `text` or, if it has none, the first row.
    start: usize,
    /// The decimal marks that each column is known to use. They are found when a number such as 1,234 needs
    /// them.
    marks: OnceLock<Vec<DecimalMarks>>,
}

impl CsvTable {
    /// The header is the first row whose [`normalize`]d cells satisfy `is_header`. `wanted` describes it
    /// when there is none, as in "the columns width and height".
    pub fn named(text: Text, wanted: &str, is_header: impl Fn(&[String]) -> bool) -> Result<Self> {
        let fits =
            |cells: &[String]| is_header(&cells.iter().map(|cell| normalize(cell)).collect::<Vec<_>>());
        Self::headed(text, &format!("header with {wanted}"), fits)
    }

    /// A table whose columns are known by position, so that it needs no header. The first row that fills the
    /// `numeric` columns is its header if none of those cells is a number.
    pub fn positional(text: Text, names: &[&str], numeric: &[usize]) -> Result<Self> {
        let filled = |cells: &[String]| {
            cells.len() >= names.len() && numeric.iter().all(|&column| !cells[column].is_empty())
        };
        let mut table = Self::headed(text, &format!("row with the columns {}", names.join(", ")), filled)?;
        if numeric.iter().any(|&column| table.header[column].contains(|c: char| c.is_ascii_digit()))
            && numeric.iter().any(|&column| table.header[column].starts_with(|c: char| !c.is_alphabetic()))
        {
            table.header = names.iter().map(|&name| name.into()).collect();
            table.start = declared_delimiter(&table.text).map_or(0, |(_, end)| end);
        }
        Ok(table)
    }

    fn headed(Text { name, text }: Text, wanted: &str, fits: impl Fn(&[String]) -> bool) -> Result<Self> {
        let declared = declared_delimiter(&text);
        let (delimiters, top) =
            declared.map_or((b",;\t".to_vec(), 0), |(delimiter, end)| (vec![delimiter], end));

        let lines = text[top..]
            .split_inclusive('\n')
            .scan(top, |end, line| Some((std::mem::replace(end, *end + line.len()), line)));
        let mut widest: Vec<String> = Vec::new();
        let mut found = None;
        for (start, _) in lines.filter(|(_, line)| !line.trim().is_empty()).take(MAX_TITLE_LINES) {
            let rest = &text.as_bytes()[start..text.len().min(start + MAX_LINE_BYTES)];
            let split = |&delimiter: &u8| {
                let record = reader(rest, delimiter).into_records().next()?.ok()?;
                Some((delimiter, record.iter().map(|cell| clean(cell).to_owned()).collect::<Vec<_>>()))
            };
            let mut readings: Vec<_> = delimiters.iter().filter_map(split).collect();
            // Decimal commas can split a row as finely as its real separator, which is then the rarer sign.
            readings.sort_by_key(|(delimiter, cells)| std::cmp::Reverse((cells.len(), *delimiter != b',')));
            if let Some(fitting) = readings.iter().position(|(_, cells)| fits(cells)) {
                found = Some((start, readings.swap_remove(fitting)));
                break;
            }
            let named =
                |cells: &[String]| cells.iter().filter(|cell| cell.contains(char::is_alphabetic)).count();
            if let Some((_, cells)) = readings.into_iter().next()
                && (widest.is_empty() || named(&cells) > named(&widest))
            {
                widest = cells;
            }
        }
        match found {
            Some((start, (delimiter, header))) => {
                Ok(Self { name, text, delimiter, header, start, marks: OnceLock::new() })
            }
            None if widest.is_empty() => refuse!(Format at name, "{name} is empty; it needs a {wanted}"),
            None if declared.is_some() => {
                refuse!(Columns at name, "{name} has no {wanted}; it has {}", listed(&widest))
            }
            None => refuse!(
                Columns at name, "{name} has no {wanted}; the likeliest row holds {}. Check the names, and separate cells with \
                 commas, semicolons or tabs",
                listed(&widest)
            ),
        }
    }

    /// The columns' names as the file spells them.
    pub fn header(&self) -> &[String] {
        &self.header
    }

    /// The column with this name. An exact spelling wins over a normalised one.
    pub fn column(&self, name: &str) -> Result<CsvColumn> {
        let having = |test: &dyn Fn(&str) -> bool| -> Vec<usize> {
            (0..self.header.len()).filter(|&column| test(&self.header[column])).collect()
        };
        let mut matches = having(&|cell| cell == name);
        if matches.is_empty() {
            let normal = normalize(name);
            matches = having(&|cell| normalize(cell) == normal);
        }
        let (file, name) = (&self.name, excerpt(name));
        match matches[..] {
            [only] => Ok(CsvColumn(only)),
            [] => {
                refuse!(Columns at file, "{file} has no column {name}; its header holds {}", listed(&self.header))
            }
            [first, second, ..] => {
                let (first, second) = (first + 1, second + 1);
                refuse!(Columns at file, "{file}: columns {first} and {second} are both named {name:?}; rename one")
            }
        }
    }

    /// The column's name as the file spells it.
    pub fn title(&self, column: CsvColumn) -> &str {
        &self.header[column.0]
    }

    /// Visits the rows under the header, in order.
    pub fn rows(&self, workers: Workers, mut visit: impl FnMut(&CsvRow) -> Result<()>) -> Result<()> {
        self.records(workers, |row| {
            let is_header = row.cells.iter().map(clean).eq(self.header.iter().map(String::as_str));
            if is_header { Ok(()) } else { visit(row) }
        })
    }

    /// As [`CsvTable::rows`], with the header and its repeats.
    pub fn records(&self, workers: Workers, mut visit: impl FnMut(&CsvRow) -> Result<()>) -> Result<()> {
        let line = 1 + newlines(&self.text[..self.start]);
        self.stretch(&self.text[self.start..], line, true, workers, &mut visit).map(drop)
    }

    /// As [`CsvTable::records`], for a table that was made of a file's head. `rest` has the text after that.
    /// Only when this returns does the table know the decimal marks of the whole file.
    pub fn records_through(
        &self,
        mut rest: Blocks<impl Read>,
        workers: Workers,
        mut visit: impl FnMut(&CsvRow) -> Result<()>,
    ) -> Result<()> {
        let (mut text, mut line) =
            (self.text[self.start..].to_owned(), 1 + newlines(&self.text[..self.start]));
        let (mut marks, mut in_doubt) =
            (vec![DecimalMarks::default(); self.header.len()], self.doubts(&self.text));
        loop {
            let used;
            (used, line) = self.stretch(&text, line, rest.has_ended(), workers, &mut |row: &CsvRow| {
                row.show_marks(&mut marks);
                visit(row)
            })?;
            if rest.has_ended() {
                marks.iter_mut().filter(|_| !in_doubt).for_each(|marks| *marks = DecimalMarks::default());
                self.settle(marks);
                return Ok(());
            }
            text.drain(..used);
            rest.append(&mut text, workers)?;
            in_doubt = in_doubt || self.doubts(&text);
        }
    }

    /// Visits the records of `text`, which begins on `next_line`. Unless it is the last stretch, its last record
    /// may be cut short, and is left. Returns where that begins, and on which line.
    fn stretch(
        &self,
        text: &str,
        mut next_line: usize,
        is_last: bool,
        workers: Workers,
        visit: &mut impl FnMut(&CsvRow) -> Result<()>,
    ) -> Result<(usize, usize)> {
        let blank_lines = |text: &str| text.len() - text.trim_start_matches('\n').len();
        let mut reader = reader(text.as_bytes(), self.delimiter);
        let mut row = CsvRow { table: self, cells: StringRecord::new(), line: 0, workers };
        let (mut start, mut checked) = (0, 0);
        let broken = |error| refusal!(Format at self.name, "{}: {error}", self.name);
        while reader.read_record(&mut row.cells).map_err(broken)? {
            let end = reader.position().byte() as usize;
            let raw = text.get(start..end).unwrap_or("");
            let runs_on = || raw.len() > MAX_LINE_BYTES && row.cells.as_slice().contains('\n');
            if end == text.len() && !is_last && !runs_on() {
                break;
            }
            row.line = next_line + blank_lines(raw);
            (start, next_line) = (end, next_line + newlines(raw));
            if start - checked > 1 << 18 {
                checked = start;
                workers.check()?;
            }
            row.check_shape(raw)?;
            if !row.cells.iter().map(clean).all(str::is_empty) {
                visit(&row)?;
            }
        }
        let blank = blank_lines(text.get(start..).unwrap_or(""));
        Ok((start + blank, next_line + blank))
    }

    /// Whether a mark that could also separate thousands is known to mark decimals in this column.
    pub fn is_decimal(&self, column: CsvColumn, mark: char, workers: Workers) -> Result<bool> {
        Ok(self.marks(column, workers)?.show_decimal(mark))
    }

    /// The marks that the column's numbers use or, if they use none, those of the whole table.
    fn marks(&self, column: CsvColumn, workers: Workers) -> Result<DecimalMarks> {
        if self.marks.get().is_none() {
            let mut marks = vec![DecimalMarks::default(); self.header.len()];
            if self.doubts(&self.text) {
                self.rows(workers, |row| {
                    row.show_marks(&mut marks);
                    Ok(())
                })?;
            }
            self.settle(marks);
        }
        Ok(self.marks.get().map_or(DecimalMarks::default(), |marks| marks[column.0]))
    }

    /// Semicolons are the sign of a locale whose points may group thousands. Elsewhere, only a comma within a
    /// cell can put a decimal point in doubt.
    fn doubts(&self, text: &str) -> bool {
        self.delimiter == b';' || text.contains(if self.delimiter == b',' { '"' } else { ',' })
    }

    /// `marks` are those that each column has shown.
    fn settle(&self, marks: Vec<DecimalMarks>) {
        let mut all = marks.iter().fold(DecimalMarks::default(), |all, &column| all.union(column));
        if all == DecimalMarks::default() && self.delimiter != b';' {
            all = DecimalMarks::POINT;
        }
        let known = |column| if column == DecimalMarks::default() { all } else { column };
        _ = self.marks.set(marks.into_iter().map(known).collect());
    }
}

/// Cells as a message lists them.
pub fn listed(cells: &[String]) -> String {
    let shown: Vec<String> = cells.iter().take(20).map(|cell| format!("{:?}", excerpt(cell))).collect();
    shown.join(", ") + if cells.len() > shown.len() { ", ..." } else { "" }
}

pub struct CsvRow<'a> {
    table: &'a CsvTable,
    cells: StringRecord,
    line: usize,
    workers: Workers<'a>,
}

impl CsvRow<'_> {
    /// The line of the file on which the row starts, from 1.
    pub fn line(&self) -> usize {
        self.line
    }

    /// The cell without padding; empty where the row stops short of it.
    pub fn text(&self, column: CsvColumn) -> &str {
        clean(self.padded(column))
    }

    pub fn padded(&self, column: CsvColumn) -> &str {
        self.cells.get(column.0).unwrap_or("")
    }

    /// The cell as a finite number.
    pub fn number(&self, column: CsvColumn) -> Result<f64> {
        match self.float_if_any(column)? {
            Some(value) if value.is_finite() => Ok(value),
            value => Err(self.error(column, number::unfit(value, self.text(column).is_empty()))),
        }
    }

    /// None if the cell does not spell a number; an error if it spells either of two.
    pub fn float_if_any(&self, column: CsvColumn) -> Result<Option<f64>> {
        let reading = number::read(self.text(column));
        if let Some(mark) = reading.and_then(number::SpelledNumber::ambiguous_mark)
            && !self.table.is_decimal(column, mark, self.workers)?
        {
            return Err(self.error(column, &number::ambiguity(mark)));
        }
        Ok(reading.map(|reading| reading.value))
    }

    /// An error that names file, line, column and value. `problem` reads on from the value and says what to
    /// do.
    pub fn error(&self, column: CsvColumn, problem: &str) -> Error {
        let (title, value) = (excerpt(self.table.title(column)), excerpt(self.text(column)));
        refusal!(Record at self.table.name, "{}, line {}, column {title:?}: {value:?} {problem}",
            self.table.name, self.line)
    }

    fn show_marks(&self, marks: &mut [DecimalMarks]) {
        marks.iter_mut().zip(&self.cells).for_each(|(marks, cell)| marks.learn(cell));
    }

    /// Refuses the two faults that would otherwise shift cells or swallow rows unnoticed.
    fn check_shape(&self, raw: &str) -> Result<()> {
        let (name, line, width) = (&self.table.name, self.line, self.table.header.len());
        if self.cells.as_slice().contains('\n') {
            let closed = |cell: &str| raw.contains(&format!("\"{}\"", cell.replace('"', "\"\"")));
            if raw.len() > MAX_LINE_BYTES {
                refuse!(
                    Format at name, "{name}, line {line}: a quote runs on for over {} MiB; close it",
                    MAX_LINE_BYTES >> 20
                );
            }
            if let Some(cell) =
                self.cells.iter().take(width + 1).find(|cell| cell.contains('\n') && !closed(cell))
            {
                refuse!(
                    Format at name, "{name}, line {line}: the quote before {:?} is never closed; close it",
                    excerpt(cell)
                );
            }
        }
        if self.cells.len() > width && self.cells.iter().skip(width).any(|cell| !clean(cell).is_empty()) {
            let advice = match self.table.delimiter {
                b',' => "quote cells that hold a comma, and write decimals with a point",
                _ => "quote cells that hold the separator, and name every column",
            };
            let (row, cells) = (excerpt(raw.trim()), self.cells.len());
            refuse!(Format at name, "{name}, line {line}: {row:?} has {cells} cells and the header has {width}; {advice}");
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The line and number of each row of the column "top score".
    fn scores(text: &str) -> Result<Vec<(usize, f64)>> {
        let is_header = |cells: &[String]| cells.iter().any(|cell| cell == "top_score");
        let table = CsvTable::named(Text { name: "t.csv".into(), text: text.into() }, "a score", is_header)?;
        let (column, mut found) = (table.column("top score")?, Vec::new());
        table.rows(Workers::new(Some(1), None), |row| {
            row.number(column).map(|score| found.push((row.line(), score)))
        })?;
        Ok(found)
    }

    #[test]
    fn rows_know_their_lines() {
        let text = "Run 7, \"final\n\nid; Top  Score \n\n\"a\nb\";0,5\n;\nid;Top  Score\nc;1,250;\n";
        assert_eq!(scores(text), Ok(vec![(5, 0.5), (9, 1.25)]));
        assert_eq!(scores("sep=|\nid|top-score\na,b|2"), Ok(vec![(3, 2.0)]));
    }

    #[test]
    fn blocks_change_no_row_and_no_mark() -> Result<()> {
        let workers = Workers::new(Some(1), None);
        let rows = "a,1.250\r\n\r\n\"b\r\n\"\"é\",2.500\r,\n".repeat(9);
        for (last, is_decimal) in [("c,1.5", true), ("c,\"1,5\"\n\n", false)] {
            let text = format!("id,score\n{rows}{last}");
            let utf16: Vec<u8> =
                format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
            let read = |bytes: &[u8], block_bytes| {
                let mut blocks = Blocks::new(String::new(), bytes);
                blocks.block_bytes = block_bytes;
                let (table, mut found) = (CsvTable::named(blocks.head(workers)?, "", |_| true)?, Vec::new());
                table.records_through(blocks, workers, |row| {
                    found.push((row.line(), row.cells.clone()));
                    Ok(())
                })?;
                Ok::<_, Error>((found, table.is_decimal(CsvColumn(1), '.', workers)?))
            };
            let whole = read(text.as_bytes(), 1 << 20)?;
            assert_eq!((whole.0.len(), whole.0[19].0, whole.1), (20, 47, is_decimal));
            for block_bytes in 3..40 {
                assert_eq!(read(text.as_bytes(), block_bytes)?, whole);
                assert_eq!(read(&utf16, block_bytes)?, whole);
            }
        }
        Ok(())
    }

    #[test]
    fn ambiguous_tables_are_refused_with_their_place() {
        for (text, message) in [
            ("id;top_score\na;1,250\n", "line 2, column \"top_score\": \"1,250\" is ambiguous"),
            ("id;top_score\na;0,5\nb;1.250\n", "line 3, column \"top_score\": \"1.250\" is ambiguous"),
            ("id;top_score\na;1.000\n", "\"1.000\" is ambiguous"),
            ("id,top_score\na,0,5\n", "line 2: \"a,0,5\" has 3 cells"),
            ("top_score,note\n1,\"a\n2,b\n", "line 2: the quote before"),
            ("top_score,note\n1,\"a\n2,\"b\n", "line 2: the quote before"),
            ("top_score,Top Score\n1,2\n", "columns 1 and 2 are both named"),
            ("Title\nid,value\n1,2\n", "holds \"id\", \"value\""),
        ] {
            let error = scores(text).unwrap_err().to_string();
            assert!(error.contains(message), "{error}");
        }
    }
}
