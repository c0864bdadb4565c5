//! The ways in which two inputs may name one image.

use std::cmp::Ordering;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::error::Result;
use crate::base::id::Id;
use crate::base::parallel::Workers;
use crate::dataset::{Dataset, Image};
use crate::read::image_size;
use crate::refuse;

/// The position of an image that fits a name, and of a second if there is one.
type Fit = (u32, Option<u32>);

#[derive(Clone, Copy, PartialEq)]
enum Naming {
    Id,
    /// The longest common ending of the paths.
    Path,
    /// The id, with digits read as a number: "000139" is 139.
    Number,
    /// The file's name without its extension, with digits read as a number.
    StemNumber,
    /// As `Path`, with underscores for slashes: Ultralytics saves north/a.png as north_a.txt.
    Flattened,
    /// As `Path`, in any letter case.
    Caseless,
}

impl Image {
    fn path(&self) -> Option<&str> {
        self.file.as_deref().or(self.id.text())
    }

    /// The file's name without its folders and extension.
    pub fn stem(&self) -> Option<&str> {
        self.path().map(|path| last_part(without_extension(path)))
    }

    /// As a message quotes it: by id, and by file if that says more.
    pub fn quoted(&self) -> String {
        match self.file.as_deref().filter(|file| Some(*file) != self.id.text()) {
            Some(file) => format!("{} ({})", self.id.quoted(), Id::from(file).quoted()),
            None => self.id.quoted(),
        }
    }

    fn stem_number(&self) -> Id {
        self.stem().map_or_else(|| self.id.clone(), Id::parse)
    }
}

/// An id with its digits read as a number: 7, "7" and "007" have one value.
pub(super) fn value(id: &Id) -> Id {
    id.text().map_or_else(|| id.clone(), Id::parse)
}

/// An order that does not depend on how a format spells an image: 9, "9" and "val/9.jpg" all precede 10.
/// Some formats keep no folders, so those decide only between equal names.
pub fn by_name(a: &Id, b: &Id) -> Ordering {
    /// The significant digits of a whole number, or else the text.
    fn name(text: &str) -> std::result::Result<(usize, &str), &str> {
        let stem = last_part(without_extension(text));
        let digits = stem.trim_start_matches('0');
        let number = !stem.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
        if number { Ok((digits.len(), digits)) } else { Err(stem) }
    }
    let number = |text| Id::parse(last_part(without_extension(text)));
    let order = match (a.text(), b.text()) {
        (None, None) => Ordering::Equal,
        (Some(a), Some(b)) => name(a).cmp(&name(b)),
        (Some(a), None) if name(a).is_ok() => number(a).cmp(b),
        (None, Some(b)) if name(b).is_ok() => a.cmp(&number(b)),
        _ => Ordering::Equal,
    };
    order.then_with(|| a.cmp(b))
}

fn without_extension(path: &str) -> &str {
    let known =
        |extension: &str| image_size::EXTENSIONS.iter().any(|known| known.eq_ignore_ascii_case(extension));
    let mut rest = path;
    while let Some((start, _)) = rest.rsplit_once('.').filter(|(_, extension)| known(extension)) {
        rest = start;
    }
    rest
}

fn last_part(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// Ultralytics' JSON drops the folders, so a/1.jpg would pass for a 1.jpg that lies above it.
pub(super) fn check_bare_names(truth: &Dataset, predictions: &Dataset) -> Result<()> {
    let mut by_name: FxHashMap<&str, Option<Fit>> = FxHashMap::default();
    for (index, image) in (0..).zip(truth.images.iter()) {
        if let Some(path) = image.path() {
            add(by_name.entry(last_part(path)).or_default(), index);
        }
    }
    for image in predictions.images.iter() {
        let fit = [image.path(), image.stem()].into_iter().find_map(|name| *by_name.get(name?)?);
        if let Some((first, Some(second))) = fit {
            let [a, b] = [first, second].map(|index| truth.images[index as usize].quoted());
            refuse!(
                Images at predictions.source,
                "{}: image {} could be {a} or {b} in {}, since save_json keeps no folders; give the labels \
                 folder that val writes with save_txt and save_conf, or rename the pictures",
                predictions.source,
                image.quoted(),
                truth.source
            );
        }
    }
    Ok(())
}

/// Each wanted image's position in `known`. One naming serves all images, the first that finds the most:
/// choosing image by image could take one image's id for another's file name.
pub fn look_up(
    known: &[Image],
    wanted: &[Image],
    source: &str,
    workers: Workers,
) -> Result<Vec<Option<u32>>> {
    let count = |fits: &[Option<Fit>]| fits.iter().flatten().count();
    let mut best = Naming::Id.fits(known, wanted, workers)?.0;
    let file_differs = |(fit, image): (&Option<Fit>, &Image)| {
        fit.is_some_and(|fit| {
            image.file.is_some() && known[fit.0 as usize].file.as_ref() != image.file.as_ref()
        })
    };
    let mut folders_agree = false;
    if count(&best) < wanted.len() || best.iter().zip(wanted).any(file_differs) {
        let by_path;
        (by_path, folders_agree) = Naming::Path.fits(known, wanted, workers)?;
        // An export may number the same files anew, so a file name overrules an id that contradicts it.
        let overrules = |pair: (&Option<Fit>, &Option<Fit>)| match pair {
            (Some((by_id, _)), Some((by_path, None))) => by_id != by_path,
            _ => false,
        };
        if count(&by_path) > count(&best) || best.iter().zip(&by_path).any(overrules) {
            best = by_path;
        }
    }
    let files_settle = wanted.iter().any(|image| image.file.is_some()) && count(&best) > 0;
    for naming in [Naming::Number, Naming::StemNumber, Naming::Flattened, Naming::Caseless] {
        if count(&best) == wanted.len() {
            break;
        }
        // Where both sides spell out folders that agree, a/1 is not b/1.
        if (naming == Naming::StemNumber && folders_agree) || (naming == Naming::Number && files_settle) {
            continue;
        }
        let fits = naming.fits(known, wanted, workers)?.0;
        // These two are last resorts, which must not make two images one.
        let distinct = || fits.iter().flatten().collect::<FxHashSet<_>>().len() == count(&fits);
        if count(&fits) > count(&best)
            && (matches!(naming, Naming::Number | Naming::StemNumber) || distinct())
        {
            best = fits;
        }
    }
    let single = |(fit, image): (Option<Fit>, &Image)| match fit {
        Some((first, Some(second))) => {
            let [a, b] = [first, second].map(|index| known[index as usize].quoted());
            refuse!(
                Images,
                "image {} could be {a} or {b} in {source}; name it by its id or its whole path",
                image.quoted()
            )
        }
        _ => Ok(fit.map(|fit| fit.0)),
    };
    best.into_iter().zip(wanted).map(single).collect()
}

fn add(fit: &mut Option<Fit>, index: u32) {
    *fit = Some(fit.map_or((index, None), |(first, second)| (first, second.or(Some(index)))));
}

impl Naming {
    /// Also returns whether any two paths agree in a folder.
    fn fits(self, known: &[Image], wanted: &[Image], workers: Workers) -> Result<(Vec<Option<Fit>>, bool)> {
        let key: fn(&Image) -> Id = match self {
            Self::Id => |image| image.id.clone(),
            Self::Number => |image| value(&image.id),
            Self::StemNumber => Image::stem_number,
            _ => {
                let [known, wanted] = [known, wanted].map(|images| self.paths(images));
                return by_ending(&known, &wanted, self == Self::Flattened, workers);
            }
        };
        let mut positions: FxHashMap<Id, Option<Fit>> = FxHashMap::default();
        positions.reserve(known.len());
        for (index, image) in (0..).zip(known) {
            workers.check_at(index as usize)?;
            add(positions.entry(key(image)).or_default(), index);
        }
        let fit =
            |(index, image)| workers.check_at(index).map(|()| *positions.get(&key(image)).unwrap_or(&None));
        Ok((wanted.iter().enumerate().map(fit).collect::<Result<_>>()?, false))
    }

    fn paths(self, images: &[Image]) -> Vec<Option<Box<str>>> {
        let spelled = |path: &str| match self {
            Self::Flattened => Id::composed(&path.replace('_', "/")),
            Self::Caseless => Id::caseless(path),
            _ => Id::composed(path),
        };
        let text = |id| if let Id::Text(text) = id { Some(text) } else { None };
        images.iter().map(|image| text(spelled(image.path()?))).collect()
    }
}

/// A path's parts, from the file's name outwards.
fn parts(path: &str) -> impl Iterator<Item = &str> {
    path.rsplit(['/', '\\']).filter(|part| !["", "."].contains(part))
}

/// The known paths that share the longest ending with a wanted one, and how many parts that ending has.
#[derive(Clone, Copy)]
struct SharedEnding {
    fit: Fit,
    depth: usize,
}

/// A tree of the known paths, read from their ends.
#[derive(Default)]
struct Endings<'a> {
    children: FxHashMap<(u32, &'a str), u32>,
    /// For each node: the paths that have this ending, and those that consist of nothing more.
    nodes: Vec<[Option<Fit>; 2]>,
}

impl<'a> Endings<'a> {
    fn new(paths: impl Iterator<Item = Option<&'a str>>, workers: Workers) -> Result<Self> {
        let mut tree = Self { nodes: vec![[None; 2]], ..Self::default() };
        for (index, path) in (0..).zip(paths) {
            workers.check_at(index as usize)?;
            let mut node = 0;
            for part in parts(path.unwrap_or("")) {
                node = *tree.children.entry((node, part)).or_insert(tree.nodes.len() as u32);
                tree.nodes.resize(tree.nodes.len().max(node as usize + 1), [None; 2]);
                add(&mut tree.nodes[node as usize][0], index);
            }
            add(&mut tree.nodes[node as usize][1], index);
        }
        Ok(tree)
    }

    fn find(&self, path: &str) -> Option<SharedEnding> {
        let (mut node, mut depth) = (0, 0);
        for part in parts(path) {
            let Some(&child) = self.children.get(&(node, part)) else { break };
            (node, depth) = (child, depth + 1);
        }
        let [longer, whole] = self.nodes[node as usize];
        Some(SharedEnding { fit: whole.or(longer).filter(|_| depth > 0)?, depth })
    }
}

/// Two paths fit if they end alike, unless their folders contradict each other. With `whole`, the wanted
/// path must be the end of the known one.
fn by_ending<'a>(
    known: &'a [Option<Box<str>>],
    wanted: &'a [Option<Box<str>>],
    whole: bool,
    workers: Workers,
) -> Result<(Vec<Option<Fit>>, bool)> {
    let bare = Endings::new(known.iter().map(|path| path.as_deref().map(without_extension)), workers)?;
    let mut full = None;
    let mut found = Vec::with_capacity(wanted.len());
    for path in wanted {
        workers.check_at(found.len())?;
        let path = path.as_deref().unwrap_or("");
        let mut best = bare.find(without_extension(path));
        // The extension decides only between paths that otherwise fit equally well.
        if let Some(SharedEnding { fit: (_, Some(_)), depth }) = best {
            if full.is_none() {
                full = Some(Endings::new(known.iter().map(Option::as_deref), workers)?);
            }
            best =
                full.as_ref().and_then(|full| full.find(path)).filter(|exact| exact.depth == depth).or(best);
        }
        found.push(best.map(|ending| (ending, path)));
    }

    // The first folder of each path that the other does not share.
    let unshared = |(SharedEnding { fit, depth }, path): (SharedEnding, &'a str)| {
        [known[fit.0 as usize].as_deref().unwrap_or(""), path].map(|path| parts(path).nth(depth))
    };
    let nested = || found.iter().flatten().filter(|(ending, _)| ending.depth > 1);
    let shared: FxHashSet<&str> =
        nested().flat_map(|(ending, path)| parts(path).take(ending.depth).skip(1)).collect();
    let one_root = nested().any(|&pair| unshared(pair).contains(&None));
    let fits = |pair: &(SharedEnding, &'a str)| match unshared(*pair) {
        [_, Some(_)] if whole => false,
        [Some(known), Some(wanted)] => !(one_root || shared.contains(known) || shared.contains(wanted)),
        _ => true,
    };
    Ok((found.iter().map(|pair| Some(pair.filter(fits)?.0.fit)).collect(), !shared.is_empty()))
}
