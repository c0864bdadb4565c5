//! COCO truth and results: a list of records, JSON Lines, or an object that holds such a list.

mod decimals;
mod foreign;
mod layout;
mod lists;
mod names;
pub(super) mod number;
pub mod plain;
pub mod record;
pub mod rules;
mod series;
mod shape;
mod shares;
#[cfg(test)]
mod tests;
mod window;

use std::sync::Arc;

use foreign::refuse_foreign;
use jiter::{Jiter, JiterResult, JsonValue, Peek};
use record::{CATEGORY_KEYS, Category, IMAGE_KEYS, JsonFields, Sink};
use rules::{KEYS, RecordRules};
use shares::Framing;
pub use window::Source;
use window::{Attempt, Failure, Window};

use crate::base::error::{Error, Result, Warning};
use crate::base::parallel::Workers;
use crate::dataset::{Checks, Dataset, Image, Listing, Origin, RowStore, Side};
use crate::geometry::{Fault, Geometry, KeypointLayout};
use crate::read::repeats::check_records;
use crate::refuse;

/// Enough of an object's keys to tell what wrote it.
const MAX_KEYS: usize = 64;

/// The keys under which an object may hold its records.
pub fn list_keys(side: Side) -> &'static [&'static str] {
    match side {
        Side::Truth => &["annotations"],
        Side::Predictions => &["annotations", "predictions", "results", "detections"],
    }
}

/// None of this changes what is read. The unit tests and the fuzzer vary it to put boundaries everywhere.
#[derive(Debug, Clone, Copy)]
pub struct Tuning {
    /// None sizes the shares by the file and the threads.
    pub share_bytes: Option<u64>,
    pub window_bytes: usize,
    pub learn_layouts: bool,
}

impl Default for Tuning {
    fn default() -> Self {
        Self { share_bytes: None, window_bytes: 128 << 10, learn_layouts: true }
    }
}

/// The parts of a COCO document.
#[derive(Default)]
pub struct Document {
    pub images: Option<Vec<Image>>,
    pub categories: Vec<Category>,
    pub records: Option<Vec<Sink>>,
    /// Its first few keys, which tell what wrote it.
    pub keys: Vec<String>,
}

pub struct Reading<'a> {
    pub source: Source<'a>,
    pub name: &'a str,
    pub rules: RecordRules,
    pub tuning: Tuning,
    pub store: Option<&'a Arc<RowStore>>,
    pub workers: Workers<'a>,
}

/// Refuses a bare list of records as truth, if it is empty or has scores: it is a list of results.
pub fn refuse_swapped<T>(name: &str) -> Result<T> {
    refuse!(Argument at name, "{name} is a list of results, not truth, so the arguments may be swapped; give the truth first")
}

impl<'a> Reading<'a> {
    pub fn read(&self) -> Result<Dataset> {
        let name = self.name;
        let mut window = self.explain(Window::open(self.source, self.tuning.window_bytes, self.workers))?;
        let first = self.explain(window.peek())?;
        self.explain(window.want(1 << 16))?;
        let has = |keys: &[&str]| first_record_has(window.bytes(), keys);
        let bare = first == Some(b'[') || has(&["image_id", "bbox"]);
        if bare && self.rules.checks.side == Side::Truth && has(&["score"]) {
            return refuse_swapped(name);
        }

        let document = match first {
            None => {
                refuse!(Format at name, "{name} is empty; write it again (a run that found nothing is the list [])")
            }
            Some(b'[') => Document { records: Some(self.array(&mut window, "")?), ..Document::default() },
            Some(b'{') if bare => {
                let records = self.for_records(&mut window, "")?.records(&mut window, Framing::Lines, "")?;
                Document { records: Some(records), ..Document::default() }
            }
            Some(b'{') => self.object(&mut window)?,
            Some(_) => return self.explain(Err(window.expected(b"[{"))),
        };
        if self.explain(window.peek())?.is_some() {
            return self.explain(Err(Failure::Syntax {
                offset: window.offset(),
                problem: "more follows its end".into(),
            }));
        }
        if bare
            && self.rules.checks.side == Side::Truth
            && document.records.as_ref().is_some_and(Vec::is_empty)
        {
            return refuse_swapped(name);
        }
        if let Some(rules) = document.rules_for_masks(self.rules) {
            if matches!(self.source, Source::File(path) if !path.is_file()) {
                refuse!(
                    Geometry at name,
                    "{name} has masks, so its polygons of four corners are no rotated boxes, and it must be \
                     read again; give it as a file"
                );
            }
            return Self { rules, ..*self }.read();
        }
        let dataset = document.assemble(name, self.rules.checks, self.workers)?;
        if !self.rules.ids_only {
            check_records(&dataset, self.rules.checks, true, self.workers)?;
        }
        Ok(dataset)
    }

    fn object(&self, window: &mut Window<'a>) -> Result<Document> {
        let mut document = Document::default();
        window.advance(1);
        if self.explain(window.peek())? == Some(b'}') {
            window.advance(1);
            return Ok(document);
        }
        loop {
            let key = self.explain(window.value(|parser| parser.next_str().map(str::to_owned)))?;
            self.explain(window.take(b":"))?;
            match (key.as_str(), self.explain(window.peek())?) {
                ("images", Some(b'[')) => {
                    document.images = Some(self.list(window, "images", IMAGE_KEYS, record::image)?)
                }
                ("categories", Some(b'[')) => {
                    document.categories = self.list(window, "categories", CATEGORY_KEYS, record::category)?
                }
                (key, Some(b'[')) if list_keys(self.rules.checks.side).contains(&key) => {
                    document.add_records(self.name, self.array(window, key)?)?;
                }
                _ => self.explain(window.value(|parser| parser.next_skip()))?,
            }
            document.keys.extend((document.keys.len() < MAX_KEYS).then_some(key));
            if self.explain(window.take(b",}"))? == b'}' {
                return Ok(document);
            }
        }
    }

    fn array(&self, window: &mut Window<'a>, list: &str) -> Result<Vec<Sink>> {
        if self.explain(open_array(window))? {
            self.for_records(window, list)?.records(window, Framing::Array, list)
        } else {
            Ok(Vec::new())
        }
    }

    /// The same reading, with the geometry that the first record calls for. Another tool's records
    /// are refused here, since dropping them all as bad would score 0.
    fn for_records(&self, window: &mut Window, list: &str) -> Result<Self> {
        // A copy of the parser leaves the window where it is. Bad text is reported when the record is read.
        let place = self.place(list);
        let look = |parser: &mut Jiter| {
            let rules = self.rules.for_first(&values(&mut parser.clone(), KEYS)?, &place);
            Ok((rules, keys(&mut parser.clone())?))
        };
        let (rules, keys) = match window.value(look) {
            Err(Failure::Syntax { .. } | Failure::Truncated) => (Ok(self.rules), Vec::new()),
            other => self.explain(other)?,
        };
        let is_coco = |key: &String| ["image_id", "category_id", "bbox"].contains(&key.as_str());
        if keys.len() > 1 && !keys.iter().any(is_coco) {
            return refuse_foreign(self.name, &keys, "image_id, category_id or bbox in its first record");
        }
        Ok(Self { rules: rules?, ..*self })
    }

    fn list<T, const N: usize>(
        &self,
        window: &mut Window,
        list: &str,
        keys: [&str; N],
        convert: impl Fn(&JsonFields<N>) -> Fault<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        let mut more = self.explain(open_array(window))?;
        while more {
            match self.explain(window.value(|parser| Ok(convert(&values(parser, keys)?))))? {
                Ok(item) => items.push(item),
                // Predictions need no list of images or categories, so whatever stands there is harmless.
                Err(_) if self.rules.checks.side == Side::Predictions => {}
                Err(fault) => {
                    return Err(Error::record(&self.place(list), items.len() as u64 + 1, &fault, ""));
                }
            }
            more = self.explain(window.take(b",]"))? == b',';
        }
        Ok(items)
    }

    fn place(&self, list: &str) -> String {
        place(self.name, list)
    }

    fn explain<T>(&self, outcome: Attempt<T>) -> Result<T> {
        outcome.or_else(|failure| {
            failure.explain(self.name, self.name, |_, fault| crate::refusal!(Record at self.name, "{fault}"))
        })
    }
}

/// Begins a message about a record of a list, which has no name if it is the whole document.
pub fn place(name: &str, list: &str) -> String {
    if list.is_empty() { format!("{name}, record") } else { format!("{name}, {list} record") }
}

/// Takes a `[`, and returns whether an item follows.
fn open_array(window: &mut Window) -> Attempt<bool> {
    window.advance(1);
    let empty = window.peek()? == Some(b']');
    window.advance(usize::from(empty));
    Ok(!empty)
}

/// The values of `keys` in the next value; all null if it is not an object.
fn values<'a, const N: usize>(parser: &mut Jiter<'a>, keys: [&str; N]) -> JiterResult<JsonFields<'a, N>> {
    let mut values = [const { JsonValue::Null }; N];
    if parser.peek()? != Peek::Object {
        return parser.next_skip().map(|()| values);
    }
    let position = |key: &str| keys.iter().position(|known| *known == key);
    let mut next = parser.known_object()?.map(position);
    while let Some(key) = next {
        match key {
            Some(key) => values[key] = parser.next_value()?,
            None => parser.next_skip()?,
        }
        next = parser.next_key()?.map(position);
    }
    Ok(values)
}

/// The keys of the next value, if it is an object.
fn keys(parser: &mut Jiter) -> JiterResult<Vec<String>> {
    let mut keys = Vec::new();
    let mut next =
        if parser.peek()? == Peek::Object { parser.known_object()?.map(str::to_owned) } else { None };
    while let Some(key) = next {
        keys.push(key);
        parser.next_skip()?;
        next = parser.next_key()?.map(str::to_owned);
    }
    Ok(keys)
}

/// Whether the first object in `bytes` has one of `keys` before any list of a COCO document.
fn first_record_has(bytes: &[u8], keys: &[&str]) -> bool {
    let mut parser = Jiter::new(bytes.strip_prefix(b"[").unwrap_or(bytes)).with_allow_inf_nan();
    let verdict = |key: &str| {
        (keys.contains(&key) || ["images", "annotations"].contains(&key)).then(|| keys.contains(&key))
    };
    let mut next = parser.next_object().map(|key| key.map(verdict));
    while let Ok(Some(None)) = next {
        next = parser.next_skip().and_then(|()| Ok(parser.next_key()?.map(verdict)));
    }
    next == Ok(Some(Some(true)))
}

impl Document {
    pub fn add_records(&mut self, name: &str, sinks: Vec<Sink>) -> Result<()> {
        let filled = |sinks: &[Sink]| sinks.iter().any(|sink| sink.records > 0);
        match self.records.as_deref().is_some_and(filled) {
            true if filled(&sinks) => {
                refuse!(Format at name, "{name} holds two lists of boxes; keep the one to be scored")
            }
            true => {}
            false => self.records = Some(sinks),
        }
        Ok(())
    }

    /// The rules to read it again by, if polygons were taken for rotated boxes in what is a list of masks.
    pub fn rules_for_masks(&self, mut rules: RecordRules) -> Option<RecordRules> {
        let has = |kind: usize| self.records.iter().flatten().any(|sink| sink.polygons[kind]);
        rules.as_polygons = false;
        (has(0) && has(1)).then_some(rules)
    }

    pub fn assemble(self, name: &str, checks: Checks, workers: Workers) -> Result<Dataset> {
        let Some(sinks) = self.records else {
            return refuse_foreign(name, &self.keys, "\"annotations\" list");
        };
        let warnings = pycocotools_warnings(name, &sinks);
        let zero_id = sinks.iter().flat_map(|sink| &sink.annotation_ids).position(|&id| id == 0);
        let named = || sinks.iter().filter_map(|sink| Some((sink.names.as_ref()?, &sink.builder)));
        let names = named().flat_map(|(names, builder)| names.of_classes(builder)).collect();
        let filed = named().any(|(names, _)| names.filed);
        let held: Vec<_> = sinks.iter().flat_map(|sink| sink.held.clone()).collect();
        let exact_ids = sinks.iter().any(|sink| sink.rules.ids_only);
        let builders = sinks.into_iter().map(|sink| sink.builder).collect();
        let complete =
            checks.side == Side::Truth && self.images.as_ref().is_some_and(|images| !images.is_empty());
        let frequencies = self
            .categories
            .iter()
            .filter_map(|category| Some((category.class.label.clone(), category.frequency?)))
            .collect();
        let keypoints = shared_keypoints(&self.categories);
        let classes = self.categories.into_iter().map(|category| category.class).collect();
        let listing = Listing { images: self.images.unwrap_or_default(), complete, classes, exact_ids };
        let mut dataset = Dataset::assemble(name, checks, Origin::Records, listing, builders, workers)?;
        dataset.warnings.extend(warnings);
        dataset.frequencies = Arc::new(frequencies);
        (dataset.zero_id, dataset.coco) = (zero_id, true);
        dataset.keypoints = Arc::new(keypoints);
        // Results that have no boxes have nothing beside them.
        if checks.side == Side::Truth || !dataset.scored_as().has_shapes() {
            let shaped = Geometry::BESIDE_BOXES.into_iter().chain([Geometry::Rotated]);
            dataset.unread = shaped.filter(|each| held.contains(each) && *each != dataset.geometry).collect();
        }
        dataset.take_names(names, filed)?;
        Ok(dataset)
    }
}

/// The names and the skeleton of the keypoints, if all the categories that name any agree on the names.
fn shared_keypoints(categories: &[Category]) -> KeypointLayout {
    let mut named =
        categories.iter().map(|category| &category.keypoints).filter(|each| !each.names.is_empty());
    named.next().filter(|first| named.all(|other| other.names == first.names)).cloned().unwrap_or_default()
}

/// Warns where pycocotools does something other than the file's author meant.
fn pycocotools_warnings(name: &str, sinks: &[Sink]) -> Vec<Warning> {
    let mut warnings = Vec::new();
    let ids = || sinks.iter().flat_map(|sink| &sink.annotation_ids);
    if !ids().is_sorted_by(|a, b| a < b) {
        let mut sorted: Vec<_> = ids().copied().collect();
        sorted.sort_unstable();
        let repeats: Vec<_> =
            sorted.windows(2).filter(|pair| pair[0] == pair[1]).map(|pair| pair[0]).collect();
        if let Some(first) = repeats.first() {
            let message = format!(
                "duplicate annotation id(s) in {name} (such as {first}). Every annotation is scored here, but \
                 pycocotools keeps one per id and will differ; number them uniquely from 1"
            );
            warnings.push(Warning::new("duplicate-annotation-ids", repeats.len(), message));
        }
    }
    if warnings.is_empty() && ids().any(|&id| id == 0) {
        let message = format!(
            "annotation in {name} has id 0. It is scored here, but pycocotools counts a hit on it as a false \
             alarm and may differ; number annotations from 1"
        );
        warnings.push(Warning::new("annotation-id-zero", 1, message));
    }
    let flagged = sinks.iter().map(|sink| sink.flagged_ignore).sum();
    if flagged > 0 {
        let message = format!(
            "annotation(s) in {name} have an \"ignore\" flag, which COCO's rule disregards, so they count as \
             ordinary objects; set iscrowd to 1 to have them ignored"
        );
        warnings.push(Warning::new("ignore-flag", flagged, message));
    }
    let stand_ins = sinks.iter().map(|sink| sink.stand_ins).sum();
    if stand_ins > 0 {
        let message = format!(
            "result(s) in {name} have no segmentation, so their boxes are scored as masks, as pycocotools scores \
             them; give the results that hold the masks"
        );
        warnings.push(Warning::new("boxes-as-masks", stand_ins, message));
    }
    warnings
}
