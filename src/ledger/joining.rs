//! Joins small batches into one that means the same.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::Batch;
use super::counts::merged_warnings;
use crate::base::error::Warning;
use crate::base::id::{Id, Interner, folded};
use crate::dataset::Class;

/// A batch with no pages yet, and the numbers that each part's classes have in it.
pub(super) struct Joined {
    pub batch: Batch,
    pub class_numbers: Vec<Vec<u32>>,
}

impl Joined {
    /// `parts` is one of the [`groups`].
    pub fn of(parts: &[Arc<Batch>]) -> Self {
        fn all<T: Clone>(parts: &[Arc<Batch>], items: impl Fn(&Batch) -> &[T]) -> Vec<T> {
            parts.iter().map(|part| items(part)).collect::<Vec<_>>().concat()
        }
        let first = &parts[0];
        let (mut classes, mut labels) = (first.classes.clone(), None);
        let mut class_numbers = Vec::new();
        for part in parts {
            if same(&part.classes, &first.classes) {
                class_numbers.push((0..part.classes.len() as u32).collect());
                continue;
            }
            let labels = labels.get_or_insert_with(|| interned(&first.classes));
            let classes = Arc::make_mut(&mut classes);
            class_numbers.push(part.classes.iter().map(|class| add_class(classes, labels, class)).collect());
        }
        let sigmas = parts.iter().map(|part| &part.sigmas).find(|sigmas| !sigmas.is_empty());
        let batch = Batch {
            ids: all(parts, |part| &part.ids),
            numbered: first.numbered,
            fingerprints: all(parts, |part| &part.fingerprints),
            checksums: all(parts, |part| &part.checksums),
            by_name: first.by_name,
            classes,
            frequencies: first.frequencies.clone(),
            sigmas: sigmas.cloned().unwrap_or_default(),
            sized: first.sized,
            warnings: merged_warnings(parts.iter().flat_map(|part| &part.warnings)),
            ..Batch::default()
        };
        Self { batch: Batch { warned: warned(parts, &batch.warnings), ..batch }, class_numbers }
    }
}

/// What one of the parts of a joined batch added to the count of one of its warnings.
#[derive(Debug, Clone, Copy)]
pub struct Warned {
    pub(crate) first_image: u32,
    pub(crate) images: u32,
    pub(crate) warning: u32,
    pub(crate) count: u64,
}

fn warned(parts: &[Arc<Batch>], merged: &[Warning]) -> Vec<Warned> {
    let (mut all, mut first_image) = (Vec::new(), 0);
    for part in parts {
        let images = part.ids.len() as u32;
        for (index, Warning { code, count, .. }) in (0..).zip(&part.warnings) {
            let warning = merged.iter().take_while(|other| other.code != *code).count() as u32;
            let mut count = *count;
            for inner in part.warned.iter().filter(|inner| inner.warning == index) {
                all.push(Warned {
                    first_image: inner.first_image.saturating_add(first_image),
                    warning,
                    ..*inner
                });
                count = count.saturating_sub(inner.count);
            }
            all.extend((count > 0).then_some(Warned { first_image, images, warning, count }));
        }
        first_image += images;
    }
    all.shrink_to_fit();
    all
}

impl Batch {
    /// The warnings that stay with the `kept` images, which ascend. A batch that is all repeats loses its
    /// own, and so does such a part of a joined one.
    pub(super) fn warnings_of(&self, kept: &[usize]) -> (Vec<Warning>, Vec<Warned>) {
        let (mut warnings, mut warned) = (self.warnings.clone(), Vec::new());
        let mut is_gone = vec![kept.is_empty() && self.warned.is_empty(); warnings.len()];
        for part in self.warned.iter().filter(|part| (part.warning as usize) < self.warnings.len()) {
            let edges = [part.first_image, part.first_image.saturating_add(part.images)];
            let [first_image, end] =
                edges.map(|edge| kept.partition_point(|&image| image < edge as usize) as u32);
            if first_image < end || part.images == 0 {
                warned.push(Warned { first_image, images: end - first_image, ..*part });
            } else {
                let count = &mut warnings[part.warning as usize].count;
                *count = count.saturating_sub(part.count);
                is_gone[part.warning as usize] = *count == 0;
            }
        }
        for part in &mut warned {
            part.warning = is_gone[..part.warning as usize].iter().filter(|&&gone| !gone).count() as u32;
        }
        let staying = warnings.into_iter().zip(is_gone).filter(|&(_, gone)| !gone);
        (staying.map(|(warning, _)| warning).collect(), warned)
    }
}

/// Returns the class's position. The first name that a label is given stays.
pub(super) fn add_class(classes: &mut Vec<Class>, labels: &mut Interner, class: &Class) -> u32 {
    let number = labels.id(&class.label);
    match classes.get_mut(number as usize) {
        Some(held) if held.name.is_none() => held.name.clone_from(&class.name),
        Some(_) => {}
        None => classes.push(class.clone()),
    }
    number
}

/// Whether two lists are equal, which is quick to tell where they are shared.
pub(super) fn same<T: PartialEq>(a: &Arc<T>, b: &Arc<T>) -> bool {
    Arc::ptr_eq(a, b) || a == b
}

fn interned(classes: &[Class]) -> Interner {
    let mut labels = Interner::default();
    for class in classes {
        if labels.get(&class.label).is_some() {
            labels.add_apart(class.label.clone());
        } else {
            labels.id(&class.label);
        }
    }
    labels
}

/// Cuts the batches into stretches that can be joined, of about `size` boxes at most.
pub(super) fn groups(mut batches: &[Arc<Batch>], size: usize) -> Vec<&[Arc<Batch>]> {
    let boxes = |batch: &Batch| batch.predictions() + batch.truths();
    let mut groups = Vec::new();
    while let [first, later @ ..] = batches {
        let (mut total, mut spellings) = (boxes(first), None);
        let joins = |batch: &&Arc<Batch>| {
            total += boxes(batch);
            total <= size
                && are_alike(first, batch)
                && (same(&batch.classes, &first.classes)
                    || spellings.get_or_insert_with(|| Spellings::of(&first.classes)).admits(&batch.classes))
        };
        let group;
        (group, batches) = batches.split_at(1 + later.iter().take_while(joins).count());
        groups.push(group);
    }
    groups
}

fn are_alike(a: &Batch, b: &Batch) -> bool {
    let traits = |batch: &Batch| {
        [
            batch.numbered,
            batch.by_name,
            batch.sized,
            batch.fingerprints.is_empty(),
            batch.checksums.is_empty(),
        ]
    };
    a.held_bytes() > 0 && b.held_bytes() > 0 && traits(a) == traits(b) && same(&a.frequencies, &b.frequencies)
}

/// "cat" in one batch may be taken for "Cat" in another, and one batch that holds both keeps them apart. So
/// batches are joined only if no class of one could be taken for a class of another.
#[derive(Default)]
struct Spellings {
    labels: FxHashSet<Id>,
    spellings: FxHashSet<String>,
    /// Whether any label is a number, and whether any is text.
    kinds: [bool; 2],
}

impl Spellings {
    fn of(classes: &[Class]) -> Self {
        let mut all = Self::default();
        all.admits(classes);
        all
    }

    /// Adds the classes, and tells whether they may join the earlier ones.
    fn admits(&mut self, classes: &[Class]) -> bool {
        let new: Vec<_> = classes.iter().filter(|class| self.labels.insert(class.label.clone())).collect();
        let mut spellings = Vec::new();
        for class in &new {
            self.kinds[usize::from(class.label.text().is_some())] = true;
            if let Some(text) = class.label.text() {
                spellings.push(folded(&Id::parse(text).to_string()));
                spellings.extend(class.name.as_deref().map(folded));
            }
        }
        let is_distinct = !spellings.iter().any(|spelling| self.spellings.contains(spelling));
        self.spellings.extend(spellings);
        new.is_empty() || is_distinct && self.kinds != [true; 2]
    }
}
