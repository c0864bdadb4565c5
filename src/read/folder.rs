//! What the formats with a file per image share.

use std::path::{self, Path, PathBuf};
use std::sync::Arc;

use super::{file, image_size};
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::dataset::{Builder, Checks, Dataset, Image, Listing, Origin, RowStore, Side};

/// The limit for a file that describes one image.
pub(super) const MAX_IMAGE_FILE_BYTES: u64 = 64 << 20;
const FILES_PER_TASK: usize = 128;
/// So many files show how much room a task's shapes will need.
const SAMPLE_FILES: usize = 16;

#[derive(Debug, Clone)]
pub struct ImageFiles {
    pub id: String,
    /// None if the image has no file of boxes.
    pub boxes: Option<PathBuf>,
    pub picture: Option<PathBuf>,
}

/// The files that Python found for one side.
#[derive(Clone, Copy)]
pub struct Folder<'a> {
    pub source: &'a str,
    pub files: &'a [ImageFiles],
    /// Whether `files` has the background images too.
    pub lists_images: bool,
    pub store: Option<&'a Arc<RowStore>>,
}

/// What one image's files held.
pub(super) struct Scanned<T> {
    pub size: Option<[f64; 2]>,
    /// Whether its picture was checked and lacks its end.
    pub cut_short: bool,
    /// What reading its file of boxes returned, if it has one.
    pub findings: Option<T>,
}

impl<'a> Folder<'a> {
    /// Reads the files in parallel. `read` is given a file's path, its bytes and its image's number in the
    /// builder. `check_ends` also looks for pictures that are cut short.
    ///
    /// Once all are read, each must still be the file that was read. So they were all there at one time.
    pub(super) fn read_each<T: Send>(
        self,
        checks: Checks,
        check_ends: bool,
        workers: Workers,
        read: impl Fn(&Path, &[u8], u32, &mut Builder) -> Result<T> + Sync,
    ) -> Result<(Vec<Scanned<T>>, Vec<Builder>)> {
        let tasks = self.files.chunks(FILES_PER_TASK);
        let shares = workers.sized(self.files.len(), FILES_PER_TASK).map(tasks, |files| {
            let mut builder = Builder::new(checks, String::new(), 0);
            let (mut bytes, mut scanned) = (Vec::with_capacity(1 << 16), Vec::new());
            let mut versions = Vec::with_capacity(files.len());
            for image in files {
                workers.check()?;
                if scanned.len() == SAMPLE_FILES {
                    builder.expect_shapes(files.len() / SAMPLE_FILES);
                }
                let picture = image.picture.as_deref().and_then(|path| image_size::read(path, check_ends));
                let read_boxes = |path| {
                    versions.push((path, file::read_versioned(path, MAX_IMAGE_FILE_BYTES, &mut bytes)?));
                    read(path, &bytes, builder.images.text(&image.id), &mut builder)
                };
                scanned.push(Scanned {
                    size: picture.map(|picture| picture.size),
                    cut_short: picture.is_some_and(|picture| picture.cut_short),
                    findings: image.boxes.as_deref().map(read_boxes).transpose()?,
                });
                builder.pause(self.store)?;
            }
            builder.close(self.store)?;
            builder.version = versions.iter().filter_map(|&(_, version)| version).fold(0, u64::wrapping_add);
            Ok((scanned, (builder, versions)))
        })?;
        let (scanned, (builders, versions)): (Vec<_>, (Vec<_>, Vec<_>)) = shares.into_iter().unzip();
        workers.sized(self.files.len(), 8 * FILES_PER_TASK).map(versions, |versions| {
            versions.into_iter().try_for_each(|(path, version)| file::check_unchanged(path, version))
        })?;
        Ok((scanned.into_iter().flatten().collect(), builders))
    }

    /// The files of boxes, each with what reading it returned.
    pub(super) fn findings<T>(
        self,
        scanned: &'a [Scanned<T>],
    ) -> impl Iterator<Item = (&'a Path, &'a T)> + Clone {
        let both = self.files.iter().zip(scanned);
        both.filter_map(|(image, scanned)| Some((image.boxes.as_deref()?, scanned.findings.as_ref()?)))
    }

    /// `sizes` has one item for each image.
    pub(super) fn assemble(
        self,
        checks: Checks,
        origin: Origin,
        sizes: impl Iterator<Item = Option<[f64; 2]>>,
        builders: Vec<Builder>,
        workers: Workers,
    ) -> Result<Dataset> {
        let image = |(files, size): (&ImageFiles, _)| Image { size, ..Image::new(files.id.as_str().into()) };
        let images = self.files.iter().zip(sizes).map(image).collect();
        let listing = Listing { images, complete: self.lists_images, ..Listing::default() };
        let mut dataset = Dataset::assemble(self.source, checks, origin, listing, builders, workers)?;
        if checks.side == Side::Truth {
            // The working directory may change before a report opens them.
            let picture = |files: &ImageFiles| {
                path::absolute(files.picture.as_ref()?).ok()?.into_os_string().into_string().ok()
            };
            dataset.pictures = Arc::new(self.files.iter().map(picture).collect());
        }
        Ok(dataset)
    }
}
