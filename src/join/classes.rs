//! Decides which classes of the two sides are the same: by label, or by name where labels cannot tell.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Options;
use super::classless::shares_one_class;
use super::names::value;
use crate::base::error::{Result, option};
use crate::base::id::{Id, Interner, folded};
use crate::dataset::{Class, Dataset, Origin};
use crate::refuse;

#[derive(Debug, Clone, PartialEq)]
pub struct JoinedClasses {
    pub classes: Vec<Class>,
    /// From each dataset's class numbers to positions in `classes`.
    pub of_truth: Vec<u32>,
    pub of_predictions: Vec<u32>,
}

/// The joined classes so far, with every way to find one.
#[derive(Default)]
struct ClassIndex {
    labels: Interner,
    classes: Vec<Class>,
    by_name: FxHashMap<String, Vec<u32>>,
    by_value: FxHashMap<Id, Vec<u32>>,
}

/// The values that several of a side's labels have, and which therefore identify no class.
fn shared_values(side: &Dataset) -> FxHashSet<Id> {
    if side.classes.iter().all(|class| class.label.text().is_none()) {
        return FxHashSet::default();
    }
    let mut seen = FxHashSet::default();
    side.classes.iter().map(|class| value(&class.label)).filter(|value| !seen.insert(value.clone())).collect()
}

impl Class {
    fn spelling(&self) -> Option<&str> {
        self.name.as_deref().or(self.label.text())
    }
}

impl ClassIndex {
    fn add(&mut self, label: &Id, name: Option<&str>) -> u32 {
        let number = self.labels.id(label);
        if number as usize == self.classes.len() {
            let class = Class { label: label.clone(), name: name.map(Into::into) };
            if let Some(name) = class.spelling() {
                self.by_name.entry(name_key(name)).or_default().push(number);
            }
            if label.text().is_some() {
                self.by_value.entry(value(label)).or_default().push(number);
            }
            self.classes.push(class);
        }
        number
    }

    /// The class with this label or else, unless `shared` has its value, the only one of the same value.
    fn labelled(&self, label: &Id, shared: &FxHashSet<Id>) -> Option<u32> {
        self.labels.get(label).or_else(|| {
            // An integer has no other spelling among labels that are all integers.
            if label.text().is_none() && self.by_value.is_empty() {
                return None;
            }
            let value = value(label);
            let plain = value.to_string();
            if label.to_string() == plain
                && let Some(number) = self.labels.get_alike(label)
            {
                return Some(number);
            }
            let spelled = self.by_value.get(&value).into_iter().flatten().copied();
            let mut alike = self.labels.get(&value).into_iter().chain(spelled);
            alike.next().filter(|_| alike.next().is_none() && !shared.contains(&value))
        })
    }

    /// Whether a side's numbers are these classes' names, as tooth numbers are, and not their labels. It is
    /// None if the two readings fit equally well and give different classes.
    fn numbers_are_names(&self, side: &Dataset, partial: bool) -> Option<bool> {
        // Other inputs say that their numbers are labels, and one batch of many cannot show otherwise.
        if side.origin != Origin::AnnotationFiles && (side.origin != Origin::Records || side.coco || partial)
        {
            return Some(false);
        }
        let numbers = side.classes.iter().map(|class| &class.label).filter(|label| label.text().is_none());
        let readings: Vec<_> = numbers
            .map(|label| (self.named(&label.to_string()).first().copied(), self.labels.get(label)))
            .collect();
        let names = readings.iter().filter(|(by_name, _)| by_name.is_some()).count();
        let labels = readings.iter().filter(|(_, by_label)| by_label.is_some()).count();
        if side.relabelled || names == 0 || names < labels || readings.iter().all(|(a, b)| a == b) {
            return Some(false);
        }
        // XML files give the class in an element called name, which settles a tie.
        (names > labels || side.origin == Origin::AnnotationFiles).then_some(true)
    }

    /// The classes of exactly this name or, if there are none, of its nearest other spelling.
    fn named(&self, name: &str) -> Vec<u32> {
        let mut alike = self.by_name.get(&name_key(name)).cloned().unwrap_or_default();
        let spelling = |number: &u32| self.classes[*number as usize].spelling().unwrap_or_default();
        let distance = |number: &u32| (folded(spelling(number)) != folded(name), spelling(number) != name);
        let nearest = alike.iter().map(distance).min();
        alike.retain(|number| Some(distance(number)) == nearest);
        alike
    }
}

/// DOTA's files cannot hold a space in a name, so tools write a hyphen for it.
fn name_key(name: &str) -> String {
    folded(name).replace('-', " ")
}

/// The caller's names for the labels or, without them, a side's list of names.
pub(super) fn names<'a>(truth: &'a Dataset, predictions: &'a Dataset, given: &'a [Class]) -> &'a [Class] {
    [given, &truth.names, &predictions.names].into_iter().find(|list| !list.is_empty()).unwrap_or(given)
}

/// Adds the truth's classes to an empty index. Returns their numbers there, and whether the truth's numeric
/// labels were read as names.
fn add_truth(
    index: &mut ClassIndex,
    truth: &Dataset,
    predictions: &Dataset,
    options: &Options,
) -> Result<(Vec<u32>, bool)> {
    // A list that describes the truth's labels gives the classes their labels and names. It is read first,
    // so that every batch of an evaluation arrives at the same ones.
    if !has_names(truth) {
        for class in names(truth, predictions, &options.classes) {
            index.add(&class.label, class.name.as_deref());
        }
    }
    let listed = index.classes.len() as u32;
    let as_names = match index.numbers_are_names(truth, options.partial) {
        None if predictions.origin == Origin::TextFiles => refuse!(
            Classes at truth.source,
            "{}: its classes could be names in the list of names or positions in it; give names that are not \
             numbers, or map the predictions' classes with {}",
            truth.source,
            option("class_map")
        ),
        reading => reading == Some(true),
    };
    let shared = shared_values(truth);
    let mut numbers = Vec::new();
    for class in &truth.classes {
        let spelling = (as_names || class.label.text().is_some()).then(|| class.label.to_string());
        let label = spelling.as_deref().filter(|_| as_names).map_or_else(|| class.label.clone(), Id::from);
        let by_name = match spelling.map(|name| index.named(&name)).as_deref() {
            Some(&[number]) if index.labels.get(&label).is_none() => Some(number),
            _ => None,
        };
        let by_label = || index.labelled(&label, &shared).filter(|_| !as_names);
        let known =
            by_name.filter(|&number| number < listed).or_else(by_label).filter(|&number| number < listed);
        numbers.push(known.unwrap_or_else(|| index.add(&label, class.name.as_deref())));
    }
    Ok((numbers, as_names))
}

fn has_names(side: &Dataset) -> bool {
    side.classes.iter().any(|class| class.name.is_some())
}

fn names_by_label(classes: &[Class]) -> FxHashMap<&Id, Option<&str>> {
    classes.iter().map(|class| (&class.label, class.name.as_deref())).collect()
}

pub fn join(truth: &Dataset, predictions: &Dataset, options: &Options) -> Result<JoinedClasses> {
    let (given, truth_has_names) = (&options.classes[..], has_names(truth));
    let mut index = ClassIndex::default();
    let (of_truth, truth_as_names) = add_truth(&mut index, truth, predictions, options)?;
    let mut has_truth = vec![false; index.classes.len()];
    for (&number, used) in of_truth.iter().zip(truth.used_classes()) {
        has_truth[number as usize] |= used;
    }

    // The list names the predictions' labels when the caller says so, when they are positions by their
    // format, or when they cannot be the truth's ids.
    let list = names_by_label(names(truth, predictions, given));
    let shared = shared_values(predictions);
    let foreign = predictions.classes.iter().any(|class| index.labelled(&class.label, &shared).is_none());
    let covered = predictions.classes.iter().all(|class| list.contains_key(&class.label));
    let positions = predictions.origin == Origin::TextFiles || (foreign && covered);
    let from_list = truth_has_names && (!given.is_empty() || (positions && !predictions.relabelled));

    let as_names = index.numbers_are_names(predictions, options.partial).unwrap_or(truth_as_names);
    let model_names = names_by_label(&predictions.names);
    let name_of = |class: &'_ Class| -> Option<String> {
        let of_model = model_names.get(&class.label).filter(|_| !predictions.relabelled).copied().flatten();
        let listed = list.get(&class.label).filter(|_| from_list).copied().flatten();
        let spelled = as_names.then(|| class.label.to_string());
        class.name.clone().or(spelled).or_else(|| of_model.or(listed).map(Into::into))
    };
    let known = |name: &str| index.by_name.contains_key(&name_key(name));
    let list_agrees = list.values().flatten().any(|name| known(name));
    // The model's whole list is asked, so that a batch joins by name even if the truth lacks all its classes.
    let model_agrees = !predictions.relabelled && model_names.values().flatten().any(|name| known(name));
    let names_agree = (from_list && list_agrees)
        || model_agrees
        || predictions.classes.iter().filter_map(name_of).any(|name| known(&name));
    // A list that shares no name with the truth renames its classes.
    if truth_has_names && !list_agrees {
        for class in given {
            if let Some(number) = index.labels.get(&class.label) {
                index.classes[number as usize].name.clone_from(&class.name);
            }
        }
    }

    if shares_one_class(truth, predictions, options)? {
        return Ok(JoinedClasses { classes: index.classes, of_predictions: of_truth.clone(), of_truth });
    }
    let known_classes = index.classes.len() as u32;
    let mut of_predictions = Vec::new();
    for class in &predictions.classes {
        let name = name_of(class);
        let by_name = name.as_deref().filter(|_| names_agree);
        let by_label = index.labelled(&class.label, &shared);
        // Text is a name before it is a number: "01" is the class of that name, if there is one.
        let text = class.label.text().filter(|text| {
            by_label.is_none()
                || (!predictions.coco
                    && index.labels.get(&class.label).is_none()
                    && !index.named(text).is_empty())
        });
        let number = match (by_name.or(text), by_label) {
            (Some(name), _) => match one_of(index.named(name), &has_truth, by_label) {
                Ok(number) => number.unwrap_or_else(|| index.add(&name.into(), None)),
                Err(()) => refuse!(
                    Classes at predictions.source,
                    "{}: several classes of {} are named {name:?}; rename them, or map the predictions' \
                     classes with {}",
                    predictions.source,
                    truth.source,
                    option("class_map")
                ),
            },
            // A position past the end of the list of names is not the truth's id of the same value.
            (None, Some(_)) if names_agree && from_list => {
                index.add(&format!("#{}", class.label).as_str().into(), None)
            }
            (None, Some(number)) => number,
            (None, None) => index.add(&class.label, name.as_deref()),
        };
        of_predictions.push(number);
    }

    let textual = |dataset: &Dataset| dataset.classes.iter().all(|class| class.label.text().is_some());
    let disjoint = known_classes > 0 && of_predictions.iter().all(|&number| number >= known_classes);
    if let (Some(predicted), Some(true_class)) = (predictions.classes.first(), truth.classes.first())
        && disjoint
        && list.is_empty()
        && textual(truth) != textual(predictions)
        && !(truth_has_names && textual(predictions))
    {
        refuse!(
            Classes at truth.source,
            "{} has classes such as {} and {} has classes such as {}; give the names of the numbered classes \
             with {} or classes=",
            truth.source,
            true_class.label.quoted(),
            predictions.source,
            predicted.label.quoted(),
            option("names")
        );
    }
    Ok(JoinedClasses { classes: index.classes, of_truth, of_predictions })
}

/// For each class with no truth, the one with truth that [`join`] would have taken it for, had it seen both.
pub fn respelled(classes: &[Class], has_truth: &[bool]) -> Vec<Option<usize>> {
    let true_classes: Vec<_> = (0..classes.len()).filter(|&class| has_truth[class]).collect();
    let mut index = ClassIndex::default();
    for &class in &true_classes {
        index.add(&classes[class].label, classes[class].name.as_deref());
    }
    let by_name = |class: &Class| match index.named(class.label.text()?)[..] {
        [only] => Some(only),
        _ => None,
    };
    let target =
        |class: &Class| index.labelled(&class.label, &FxHashSet::default()).or_else(|| by_name(class));
    let targets =
        classes.iter().zip(has_truth).map(|(class, &has_truth)| target(class).filter(|_| !has_truth));
    targets.map(|target| Some(true_classes[target? as usize])).collect()
}

/// Among classes that share a name, the only one with truth, or else the one with the same label. It fails if
/// neither settles it.
fn one_of(
    mut named: Vec<u32>,
    has_truth: &[bool],
    by_label: Option<u32>,
) -> std::result::Result<Option<u32>, ()> {
    let has_truth = |number: &u32| has_truth.get(*number as usize) == Some(&true);
    if !named.iter().any(has_truth) {
        return Ok(named.first().copied());
    }
    named.retain(has_truth);
    match named[..] {
        [only] => Ok(Some(only)),
        _ => by_label.filter(|number| named.contains(number)).map(Some).ok_or(()),
    }
}
