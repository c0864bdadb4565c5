//! Temporary files for what outgrows the memory budget.
//!
//! They have no name and only their owner's permissions, so the system frees them however the process ends.
//! Once shared, each byte is only read, by position, so threads and forked processes can share it.

use std::env;
use std::fs::File;
use std::io;
use std::process;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytemuck::Pod;
use positioned_io::WriteAt;

use crate::base::error::{Error, Result, option};
use crate::refusal;

#[derive(Debug)]
pub struct SpillWriter {
    file: File,
    length: u64,
}

#[derive(Debug)]
pub struct Spill(File);

impl SpillWriter {
    pub fn new() -> Result<Self> {
        Ok(Self { file: tempfile::tempfile().map_err(failed)?, length: 0 })
    }

    /// Returns the offset at which the items begin. Nothing is buffered, so give many at once.
    pub fn append<T: Pod>(&mut self, items: &[T]) -> Result<u64> {
        let offset = self.length;
        self.file.write_all_at(offset, bytemuck::cast_slice(items)).map_err(failed)?;
        self.length += size_of_val(items) as u64;
        Ok(offset)
    }

    /// Overwrites items that were appended. Only a file that is not yet shared may change.
    pub fn rewrite<T: Pod>(&mut self, offset: u64, items: &[T]) -> Result<()> {
        self.file.write_all_at(offset, bytemuck::cast_slice(items)).map_err(failed)
    }

    /// As [`Spill::read`].
    pub fn read<T: Pod>(&self, offset: u64, items: &mut [T]) -> Result<()> {
        read(&self.file, offset, items)
    }

    pub fn finish(self) -> Spill {
        Spill(self.file)
    }
}

impl Spill {
    /// Fills `items` with those that begin at a byte's `offset`.
    pub fn read<T: Pod>(&self, offset: u64, items: &mut [T]) -> Result<()> {
        read(&self.0, offset, items)
    }
}

fn read<T: Pod>(file: &File, offset: u64, items: &mut [T]) -> Result<()> {
    positioned_io::ReadAt::read_exact_at(file, offset, bytemuck::cast_slice_mut(items)).map_err(failed)
}

/// A file that grows while it is read, so that a long life of small spills needs only one.
#[derive(Debug)]
pub struct SharedSpill {
    reader: Spill,
    writer: Mutex<SpillWriter>,
    /// A forked process shares the file but not its length, so only this one writes to it.
    process: u32,
}

impl SharedSpill {
    pub fn read<T: Pod>(&self, offset: u64, items: &mut [T]) -> Result<()> {
        self.reader.read(offset, items)
    }
}

/// One piece of work that adds to a [`SharedSpill`], on any number of threads.
pub struct Appender(Mutex<Appended>);

struct Appended {
    /// It is made when it is first needed.
    file: Option<Arc<SharedSpill>>,
    /// The offset of this work's first write, and the length of all.
    start: Option<u64>,
    length: u64,
}

impl Appender {
    pub fn to(file: Option<Arc<SharedSpill>>) -> Self {
        let file = file.filter(|file| file.process == process::id());
        Self(Mutex::new(Appended { file, start: None, length: 0 }))
    }

    pub fn opened(&self) -> Option<Arc<SharedSpill>> {
        locked(&self.0).file.clone()
    }

    pub fn file(&self) -> Result<Arc<SharedSpill>> {
        let file = &mut locked(&self.0).file;
        if let Some(file) = file {
            return Ok(file.clone());
        }
        let writer = SpillWriter::new()?;
        let reader = Spill(writer.file.try_clone().map_err(failed)?);
        Ok(file
            .insert(Arc::new(SharedSpill { reader, writer: writer.into(), process: process::id() }))
            .clone())
    }

    /// As [`SpillWriter::append`].
    pub fn append<T: Pod>(&self, items: &[T]) -> Result<u64> {
        let file = self.file()?;
        let (mut appended, mut writer) = (locked(&self.0), locked(&file.writer));
        appended.start.get_or_insert(writer.length);
        writer.append(items).inspect(|_| appended.length += size_of_val(items) as u64)
    }

    /// Frees the space that failed work took, unless other work has added to the file since it began.
    pub fn take_back(&self) {
        if let Appended { file: Some(file), start: Some(start), length } = &*locked(&self.0) {
            let mut writer = locked(&file.writer);
            if writer.length == start + length && writer.file.set_len(*start).is_ok() {
                writer.length = *start;
            }
        }
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cold]
fn failed(error: io::Error) -> Error {
    let folder = env::temp_dir();
    let folder = folder.display();
    refusal!(
        Limit at folder,
        "the temporary folder {folder} cannot hold what outgrew the memory budget: {error}; free some space \
         there, set TMPDIR to another folder, or raise {}",
        option("memory_budget")
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_are_read_back_from_any_position() -> Result<()> {
        let mut writer = SpillWriter::new()?;
        let offsets = [writer.append(&[1u8, 2, 3])?, writer.append(&[0.5f64, 1.5, 2.5])?];
        let (spill, mut last) = (writer.finish(), [0.0f64; 2]);
        spill.read(offsets[1] + 8, &mut last)?;
        assert_eq!((offsets, last), ([0, 3], [1.5, 2.5]));
        assert!(spill.read(offsets[1] + 16, &mut last).is_err());
        Ok(())
    }
}
