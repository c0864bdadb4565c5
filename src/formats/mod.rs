//! One reader per format. Each produces a dataset and nothing else.

pub mod coco;
pub mod columns;
pub mod image_size;
pub mod table;
pub mod text;
pub mod voc;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::dataset::{Builder, Checks, Image};
use crate::error::{Error, Result};
use crate::parallel::Workers;
use crate::refuse;

/// For a file that describes one image.
const MAX_IMAGE_FILE_BYTES: u64 = 64 << 20;

/// An image in a folder of per-image files.
#[derive(Debug, Clone)]
pub struct ImageFiles {
    pub id: String,
    /// Its boxes. None if it has no such file.
    pub boxes: Option<PathBuf>,
    pub picture: Option<PathBuf>,
}

fn unreadable(path: &Path, error: &std::io::Error) -> Error {
    Error::Input(format!("cannot read {}: {error}", path.display()))
}

fn read_file(path: &Path, limit: u64, bytes: &mut Vec<u8>) -> Result<()> {
    bytes.clear();
    // Most files end within the first read, and are spared the call that asks for their length.
    const FIRST: u64 = 1 << 16;
    let length = File::open(path).and_then(|file| {
        let first = (&file).take(FIRST).read_to_end(bytes)? as u64;
        match if first < FIRST { first } else { file.metadata()?.len() } {
            length if first < FIRST || length > limit => Ok(length),
            _ => Ok(first + file.take(limit).read_to_end(bytes)? as u64),
        }
    });
    if length.map_err(|error| unreadable(path, &error))? > limit {
        refuse!(
            "{} is larger than the limit of {} MiB for such a file; check its format",
            path.display(),
            limit >> 20
        );
    }
    Ok(())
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
    const FILES_PER_TASK: usize = 128;
    let shares = workers.sized(files.len(), FILES_PER_TASK).map(files.chunks(FILES_PER_TASK), |files| {
        let (mut builder, mut bytes) = (Builder::new(checks, String::new(), 0), Vec::with_capacity(1 << 16));
        let mut images = Vec::new();
        for file in files {
            workers.check()?;
            let size = file.picture.as_deref().and_then(image_size::read);
            let found = (file.boxes.as_ref())
                .map(|path| {
                    read_file(path, MAX_IMAGE_FILE_BYTES, &mut bytes)?;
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
