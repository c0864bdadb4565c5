//! One reader per format. Each produces a dataset and nothing else.

mod appended;
pub mod coco;
pub mod columns;
pub mod csv;
pub mod file;
pub mod image_size;
pub mod repeats;
pub mod table;
pub mod text;
pub mod voc;
pub mod yolo;

use std::path::{Path, PathBuf};

use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::dataset::{Builder, Checks, Image};

/// For a file that describes one image.
const MAX_IMAGE_FILE_BYTES: u64 = 64 << 20;
const FILES_PER_TASK: usize = 128;

/// An image in a folder of per-image files.
#[derive(Debug, Clone)]
pub struct ImageFiles {
    pub id: String,
    /// Its boxes. None if it has no such file.
    pub boxes: Option<PathBuf>,
    pub picture: Option<PathBuf>,
}

/// The images, the builders, and what reading each image's file returned.
type Each<T> = (Vec<Image>, Vec<Builder>, Vec<Option<T>>);

/// Reads per-image files in parallel. `read` is given a file's path, its bytes and its image's number in
/// the builder.
fn read_each<T: Send>(
    files: &[ImageFiles],
    checks: Checks,
    workers: Workers,
    read: impl Fn(&Path, &[u8], u32, &mut Builder) -> Result<T> + Sync,
) -> Result<Each<T>> {
    let shares = workers.sized(files.len(), FILES_PER_TASK).map(files.chunks(FILES_PER_TASK), |files| {
        let (mut builder, mut bytes) = (Builder::new(checks, String::new(), 0), Vec::with_capacity(1 << 16));
        let mut images = Vec::new();
        for file in files {
            workers.check()?;
            let size = file.picture.as_deref().and_then(image_size::read);
            let found = (file.boxes.as_ref())
                .map(|path| {
                    self::file::read(path, MAX_IMAGE_FILE_BYTES, &mut bytes)?;
                    let image = builder.images.text(&file.id);
                    read(path, &bytes, image, &mut builder)
                })
                .transpose()?;
            images.push((Image { size, ..Image::new(file.id.as_str().into()) }, found));
        }
        Ok((images, builder))
    })?;
    let (images, builders): (Vec<_>, Vec<_>) = shares.into_iter().unzip();
    let (images, found) = images.into_iter().flatten().unzip();
    Ok((images, builders, found))
}

/// The files of boxes, each with what `read_each` returned for it.
fn with_boxes<'a, T>(
    files: &'a [ImageFiles],
    found: &'a [Option<T>],
) -> impl Iterator<Item = (&'a Path, &'a T)> + Clone {
    files.iter().zip(found).filter_map(|(file, found)| Some((file.boxes.as_deref()?, found.as_ref()?)))
}
