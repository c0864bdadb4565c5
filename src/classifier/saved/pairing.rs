//! Finds each picture's file of predictions by its stem, which is its name without the extension.
//!
//! `predict` numbers a stem that it meets again: 001.txt, 001-2.txt. The files do not record the order in
//! which it met the pictures, so numbered files are accepted only where every order gives the same scores.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use unicode_normalization::UnicodeNormalization;

use super::files::{ClassFolder, Picture, is_picture};
use crate::base::error::{Result, option};
use crate::refuse;

const APART: &str =
    "give the pictures different names, or predict each class into a folder of that class's name";

pub struct Pairs {
    /// For each picture, a position among the texts.
    pub files: Vec<usize>,
    pub unused: Vec<usize>,
}

/// A stem, and its class where the predictions have a folder for each class. Stems are bytes, since a file's
/// name need not be text.
type Key = (Option<usize>, Vec<u8>);
/// Each stem's first picture, and how many have it.
type Stems<'a> = FxHashMap<Key, (&'a Picture, usize)>;
/// Each stem's texts that no picture has taken, with the first one last.
type Waiting = FxHashMap<Key, Vec<usize>>;

/// macOS writes an accented letter as two characters, and other systems as one.
fn composed(name: &OsStr) -> Vec<u8> {
    match name.to_str() {
        Some(text) if !text.is_ascii() => text.nfc().collect::<String>().into_bytes(),
        _ => name.as_encoded_bytes().to_vec(),
    }
}

fn stem(path: &Path) -> Vec<u8> {
    composed(path.file_stem().unwrap_or_default())
}

fn numbered((class, stem): &Key, number: usize) -> Key {
    (*class, if number == 1 { stem.clone() } else { [&stem[..], format!("-{number}").as_bytes()].concat() })
}

/// For each text, the class whose folder it lies in. A run that is not saved by class has none at all.
fn classes_of(texts: &[PathBuf], classes: &[ClassFolder]) -> Vec<Option<usize>> {
    let named: FxHashMap<_, _> =
        classes.iter().map(|class| composed(class.folder.as_os_str())).zip(0..).collect();
    let class_of = |text: &PathBuf| named.get(&composed(text.parent()?.iter().next()?)).copied();
    texts.iter().map(class_of).collect()
}

/// The paths of `pictures` lie below `split`, and those of `texts` below `predictions`.
pub fn pair(
    split: &Path,
    classes: &[ClassFolder],
    pictures: &[Picture],
    predictions: &Path,
    texts: &[PathBuf],
) -> Result<Pairs> {
    let (dataset, place) = (split.display(), predictions.display());
    let text_classes = classes_of(texts, classes);
    let by_class = 2 * text_classes.iter().flatten().count() > texts.len();
    let key = |picture: &Picture| (by_class.then_some(picture.class), stem(&picture.path));

    let stems = stems(split, pictures, key)?;

    let mut waiting = Waiting::default();
    for (position, (text, class)) in texts.iter().zip(text_classes).enumerate().rev() {
        let mut key = (class.filter(|_| by_class), stem(text));
        // Scripts often keep the picture's extension, as in 001.jpg.txt.
        let inner = Path::new(text.file_stem().unwrap_or_default());
        if is_picture(inner) && !stems.contains_key(&key) {
            key.1 = stem(inner);
        }
        waiting.entry(key).or_default().push(position);
    }

    let (mut files, mut missing) = (Vec::with_capacity(pictures.len()), Vec::new());
    let mut last_numbers: FxHashMap<Key, usize> = FxHashMap::default();
    for picture in pictures {
        let own = key(picture);
        let mut file = waiting.get_mut(&own).and_then(Vec::pop);
        if file.is_none() && stems[&own].1 > 1 {
            let number = last_numbers.entry(own.clone()).or_insert(1);
            *number += 1;
            let again = numbered(&own, *number);
            if let Some((other, _)) = stems.get(&again) {
                refuse!(
                    Images at dataset,
                    "{dataset}: the stem of {} is repeated, and `predict` numbers it as {} is named, so \
                     their files of predictions cannot be told apart; {APART}",
                    picture.path.display(),
                    other.path.display()
                );
            }
            file = waiting.get_mut(&again).and_then(Vec::pop);
        }
        match file {
            Some(file) => files.push(file),
            None => missing.push(picture),
        }
    }
    if let Some(first) = missing.first() {
        refuse!(
            Images at place,
            "{} of the {} pictures in {dataset} have no file of predictions in {place} (first, {}); predict \
             them all, or choose the split that was predicted with {}",
            missing.len(),
            pictures.len(),
            first.path.display(),
            option("split")
        );
    }

    let mut unused: Vec<_> =
        waiting.iter().flat_map(|(key, texts)| texts.iter().map(move |&text| (text, key))).collect();
    unused.sort_unstable();
    if let Some((text, picture)) =
        unused.iter().find_map(|&(text, key)| Some((text, namesake(key, &stems, &waiting)?)))
    {
        refuse!(
            Images at place,
            "{place} has more files than pictures for the stem of {} (one is {}), so the run also held \
             another picture of that name, and their files cannot be told apart; predict only {dataset}, \
             into an empty folder",
            picture.path.display(),
            texts[text].display()
        );
    }
    Ok(Pairs { files, unused: unused.into_iter().map(|(text, _)| text).collect() })
}

/// Refuses a stem that is in two classes.
fn stems<'a>(split: &Path, pictures: &'a [Picture], key: impl Fn(&Picture) -> Key) -> Result<Stems<'a>> {
    let (mut stems, dataset) = (Stems::default(), split.display());
    for picture in pictures {
        let (first, count) = stems.entry(key(picture)).or_insert((picture, 0));
        *count += 1;
        if first.class != picture.class {
            refuse!(
                Images at dataset,
                "{dataset}: {} and {} have one stem in two classes, so their files of predictions cannot be \
                 told apart; {APART}",
                first.path.display(),
                picture.path.display()
            );
        }
    }
    Ok(stems)
}

/// The picture whose stem an unused file has, plain or numbered. Such a file shows that the run had a
/// namesake, and either may be the picture's.
fn namesake<'a>(key: &Key, stems: &Stems<'a>, waiting: &Waiting) -> Option<&'a Picture> {
    let dash = key.1.iter().rposition(|&byte| byte == b'-');
    let plain = dash.and_then(|dash| {
        let plain = (key.0, key.1[..dash].to_vec());
        let number = std::str::from_utf8(&key.1[dash + 1..]).ok()?.parse().ok()?;
        let follows = number > 1 && waiting.contains_key(&numbered(&plain, number - 1));
        (follows && numbered(&plain, number) == *key).then_some(plain)
    });
    stems.get(key).or_else(|| stems.get(&plain?)).map(|&(picture, _)| picture)
}
