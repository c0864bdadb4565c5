//! Lists the pictures of class folders, and the files of predictions. Only their names are read.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::read::{file, image_size};
use crate::refuse;

const FOLDERS_PER_THREAD: usize = 8;

pub struct ClassFolder {
    pub folder: PathBuf,
    /// The class's name as the model writes it.
    pub name: String,
    /// Whether the split that is scored has the folder.
    pub in_split: bool,
    /// False if there is a split for training, and it lacks the folder.
    pub trained: bool,
}

pub struct Picture {
    /// A position among the class folders.
    pub class: usize,
    /// Its path below the split's folder.
    pub path: PathBuf,
}

/// YOLO takes a GIF for a video, and leaves it out of a dataset.
pub fn is_picture(path: &Path) -> bool {
    image_size::EXTENSIONS.iter().any(|&known| known != "gif" && has_extension(path, known))
}

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

/// Every picture at any depth below its class's folder, by class and then by path.
pub fn pictures(split: &Path, classes: &[ClassFolder], workers: Workers) -> Result<Vec<Picture>> {
    let present = classes.iter().enumerate().filter(|(_, class)| class.in_split);
    let found = workers.sized(classes.len(), FOLDERS_PER_THREAD).map(present, |(class, listed)| {
        let mut walk = Walk::new(split, is_picture, workers);
        walk.enter(&listed.folder)?;
        Ok(walk.found.into_iter().map(move |path| Picture { class, path }))
    })?;
    let pictures: Vec<Picture> = found.into_iter().flatten().collect();
    if pictures.is_empty() {
        let place = split.display();
        refuse!(
            Format at place, "{place} has no pictures in class folders; give a dataset that is laid out as \
             SPLIT/CLASS/picture, or one split's folder"
        );
    }
    Ok(pictures)
}

/// Every text file at any depth, as a path below `folder`.
pub fn texts(folder: &Path, workers: Workers) -> Result<Vec<PathBuf>> {
    let mut walk = Walk::new(folder, |path| has_extension(path, "txt"), workers);
    walk.enter(Path::new(""))?;
    if walk.found.is_empty() {
        let place = folder.display();
        refuse!(
            Format at place,
            "{place} has no .txt files of predictions; write them with `yolo classify predict` and \
             save_txt=True, since `val` saves none"
        );
    }
    Ok(walk.found)
}

struct Walk<'a> {
    root: &'a Path,
    wanted: fn(&Path) -> bool,
    workers: Workers<'a>,
    /// The real paths of the folders that the walk is inside. A link back to one of them would never end.
    inside: Vec<PathBuf>,
    found: Vec<PathBuf>,
}

impl<'a> Walk<'a> {
    fn new(root: &'a Path, wanted: fn(&Path) -> bool, workers: Workers<'a>) -> Self {
        Self { root, wanted, workers, inside: Vec::new(), found: Vec::new() }
    }

    fn enter(&mut self, below: &Path) -> Result<()> {
        let folder = self.root.join(below);
        let unreadable = |error| file::unreadable(folder.display(), &error);
        let real = fs::canonicalize(&folder).map_err(unreadable)?;
        if self.inside.iter().any(|inside| inside.starts_with(&real)) {
            return Ok(());
        }
        let mut entries = Vec::new();
        for entry in fs::read_dir(&folder).map_err(unreadable)? {
            self.workers.check_at(entries.len())?;
            let entry = entry.map_err(unreadable)?;
            entries.push((entry.file_name(), entry.file_type().map_err(unreadable)?));
        }
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        self.inside.push(real);
        for (name, kind) in entries.into_iter().filter(|(name, _)| !is_hidden(name)) {
            let path = below.join(&name);
            if kind.is_dir() || (kind.is_symlink() && folder.join(&name).is_dir()) {
                self.enter(&path)?;
            } else if (kind.is_file() || kind.is_symlink()) && (self.wanted)(&path) {
                self.found.push(path);
            }
        }
        self.inside.pop();
        Ok(())
    }
}

fn is_hidden(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".") || name == "__MACOSX"
}
