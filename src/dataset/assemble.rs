//! Joins the blocks that the threads built into one dataset.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::aside::{StoredBlock, StoredRows};
use super::{Block, Builder, Checks, Class, Dataset, Image, MAX_CLASSES, Origin, Outline, Rows, Run, Side};
use crate::base::error::{Result, Warning, without_unit};
use crate::base::id::Interner;
use crate::base::parallel::Workers;
use crate::refuse;

/// What the input lists apart from its rows.
#[derive(Debug, Default)]
pub struct Listing {
    pub images: Vec<Image>,
    /// Whether a row's image must be among `images`.
    pub complete: bool,
    /// If there are any, truths of other classes are left out, as pycocotools leaves them.
    pub classes: Vec<Class>,
    /// Whether 1 and "1" stay apart, as they do in pycocotools.
    pub exact_ids: bool,
}

impl Dataset {
    /// Joins the blocks of `builders`, which are in input order. If any has set rows aside, the result is an
    /// outline.
    pub fn assemble(
        source: &str,
        checks: Checks,
        origin: Origin,
        listing: Listing,
        builders: Vec<Builder>,
        workers: Workers,
    ) -> Result<Self> {
        let mut warnings = Vec::from_iter(Builder::dropped_warning(&builders));
        let geometry = builders.first().map_or(checks, |builder| builder.checks).geometry;
        let first_unboxed = builders.iter().find_map(|builder| builder.first_unboxed).unwrap_or(false);
        let version = builders.iter().map(|builder| builder.version).fold(0, u64::wrapping_add);
        let Listing { mut images, complete, mut classes, exact_ids } = listing;
        let find = if exact_ids { Interner::get } else { Interner::get_alike };
        let (mut image_ids, mut labels) = (Interner::default(), Interner::default());
        if let Some(image) = distinct(&mut images, |image| image_ids.id(&image.id), workers)? {
            let id = image.id.quoted();
            refuse!(Images at source, "{source}: duplicate image id {id} stands for two different images; give each a unique id");
        }
        if let Some(class) = distinct(&mut classes, |class| labels.id(&class.label), workers)? {
            let label = class.label.quoted();
            refuse!(Classes at source, "{source}: duplicate category id {label} has two different names; give each a unique id");
        }
        if classes.len() > MAX_CLASSES {
            refuse!(Limit at source, "{source} lists more than {MAX_CLASSES} classes, which is the limit");
        }
        let closed = checks.side == Side::Truth && !classes.is_empty();
        let mut mentions = vec![None; images.len()];
        let mut namesakes = FxHashMap::default();
        let mut unlisted = (0, None);
        let mut blocks = Vec::new();
        let mut block_runs = Vec::new();
        let store = builders.iter().find_map(|builder| Some(builder.aside.as_ref()?.store.clone()));
        let (mut outline, mut stored) = (Outline::default(), Vec::new());

        for mut builder in builders {
            workers.check()?;
            if let Some(store) = &store {
                builder.set_all_aside(store)?;
            }
            let mut numbers = Vec::with_capacity(builder.mentions.len());
            let mut files: FxHashMap<_, _> =
                builder.filed.drain().map(|((_, file), number)| (number, file)).collect();
            for (id, &record) in builder.images.ids.iter().zip(&builder.mentions) {
                workers.check_at(numbers.len())?;
                let listed = if complete { find(&image_ids, id) } else { None };
                let mut number = listed.unwrap_or_else(|| image_ids.id(id));
                let file = files.remove(&(numbers.len() as u32));
                if let (Some(file), Some(image)) = (&file, images.get_mut(number as usize))
                    && image.file.get_or_insert_with(|| file.clone()) != file
                {
                    let key = (id.clone(), file.clone());
                    number = *namesakes.entry(key).or_insert_with(|| image_ids.add_apart(id.clone()));
                }
                let (block, place) = builder.place_of(numbers.len());
                numbers.push(number);
                if number as usize == images.len() {
                    if complete {
                        let (record, id) = (builder.records_before + record.unwrap_or(0), id.quoted());
                        refuse!(
                            Images at without_unit(place), "{place} {record}: image_id {id} is not among the listed images; list it, or remove its boxes"
                        );
                    }
                    images.push(Image { file, ..Image::new(id.clone()) });
                    mentions.push(None);
                }
                if let Some(record) = record
                    && origin == Origin::Records
                {
                    mentions[number as usize]
                        .get_or_insert(((blocks.len() + block) as u32, builder.records_before + record));
                }
            }
            builder.runs.iter_mut().for_each(|run| run.0 = numbers[run.0 as usize]);
            for (_, place) in builder.earlier_places {
                blocks.push(Block::empty(place));
                block_runs.push(Vec::new());
            }
            let mut class_counts = Vec::new();
            if let Some(aside) = builder.aside {
                outline.counts.resize(images.len(), 0);
                for (&image, count) in numbers.iter().zip(aside.counts) {
                    outline.counts[image as usize] += count;
                    outline.boxes += count;
                }
                outline.difficult += aside.difficult;
                stored.push(StoredBlock { number: blocks.len(), images: numbers, chunks: aside.chunks });
                (builder.rows, builder.shapes) = (aside.telling.rows, aside.telling.shapes);
                class_counts = aside.class_counts;
            }

            let number = |label| if closed { find(&labels, label) } else { Some(labels.id(label)) };
            let numbers: Vec<_> = builder.classes.ids.iter().map(number).collect();
            if let Some(class) = numbers.iter().position(Option::is_none) {
                unlisted.0 += match store {
                    Some(_) => numbers
                        .iter()
                        .zip(class_counts)
                        .filter(|pair| pair.0.is_none())
                        .map(|pair| pair.1)
                        .sum(),
                    None => builder.rows.iter().filter(|row| numbers[row.class as usize].is_none()).count(),
                };
                unlisted.1.get_or_insert(builder.classes.ids[class].quoted());
            }
            if labels.ids.len() > MAX_CLASSES || u32::try_from(builder.rows.len()).is_err() {
                refuse!(Limit at source, "{source} has more than {MAX_CLASSES} classes or 2^32 boxes; check the class column");
            }
            builder.rows.shrink_to_fit();
            let Builder { rows, shapes, place, .. } = builder;
            blocks.push(Block { rows, shapes, classes: numbers, place });
            block_runs.push(builder.runs);
        }
        classes.extend(labels.ids.drain(classes.len()..).map(|label| Class { label, name: None }));
        if let (count, Some(label)) = unlisted {
            let message = format!(
                "truth(s) left out, as pycocotools leaves them, because {source} does not list their category \
                 (first, category_id {label}); add it to \"categories\" to count them"
            );
            warnings.push(Warning::new("unlisted-class", count, message));
        }

        let (runs, starts) = group(&blocks, &block_runs, images.len());
        let outline = store
            .map(|store| Outline { stored: Some(Arc::new(StoredRows { store, blocks: stored })), ..outline });
        Ok(Self {
            source: source.into(),
            side: checks.side,
            origin,
            box_format: checks.box_format,
            geometry,
            unread: Vec::new(),
            keypoints: Arc::default(),
            first_unboxed,
            normalized: false,
            images: Arc::new(images),
            pictures: Arc::default(),
            lists_images: complete,
            classes,
            frequencies: Arc::default(),
            names: Vec::new(),
            sizes: Arc::default(),
            relabelled: false,
            class_offset: None,
            classless: None,
            coco: false,
            from_ultralytics: false,
            warnings,
            zero_id: None,
            corrupt: Vec::new(),
            version,
            rows: Arc::new(Rows { blocks, runs, starts, mentions, outline }),
        })
    }
}

/// A record repeated identically counts once. Returns the first that is repeated with a difference.
fn distinct<T: PartialEq + Clone>(
    items: &mut Vec<T>,
    mut number: impl FnMut(&T) -> u32,
    workers: Workers,
) -> Result<Option<T>> {
    let mut kept = 0;
    for index in 0..items.len() {
        workers.check_at(index)?;
        let number = number(&items[index]) as usize;
        if number == kept {
            items.swap(kept, index);
            kept += 1;
        } else if items[number] != items[index] {
            return Ok(Some(items[index].clone()));
        }
    }
    items.truncate(kept);
    Ok(None)
}

/// A counting sort of the runs by image. Input that is already grouped has one run per image.
fn group(blocks: &[Block], block_runs: &[Vec<(u32, u32)>], images: usize) -> (Vec<Run>, Vec<usize>) {
    let mut starts = vec![0; images + 2];
    for &(image, _) in block_runs.iter().flatten() {
        starts[image as usize + 2] += 1;
    }
    for index in 1..starts.len() {
        starts[index] += starts[index - 1];
    }
    let mut runs = vec![Run::default(); starts[images + 1]];
    for (block, starts_in_block) in block_runs.iter().enumerate() {
        let ends = starts_in_block.iter().skip(1).map(|run| run.1).chain([blocks[block].rows.len() as u32]);
        for (&(image, start), end) in starts_in_block.iter().zip(ends) {
            let place = &mut starts[image as usize + 1];
            runs[*place] = Run { block: block as u32, start, end };
            *place += 1;
        }
    }
    starts.pop();
    (runs, starts)
}
