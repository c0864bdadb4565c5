//! Temporary files for what outgrows the memory budget.
//!
//! They have no name and only their owner's permissions, so the system frees them however the process ends.
//! Each is written once and then read by position, so threads and forked processes can share it.

use std::env;
use std::fs::File;
use std::io::{self, Write};

use bytemuck::Pod;

use crate::base::error::{Error, Result, option};
use crate::refusal;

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
        self.file.write_all(bytemuck::cast_slice(items)).map_err(failed)?;
        self.length += size_of_val(items) as u64;
        Ok(offset)
    }

    pub fn finish(self) -> Spill {
        Spill(self.file)
    }
}

impl Spill {
    /// Fills `items` with those that begin at a byte's `offset`.
    pub fn read<T: Pod>(&self, offset: u64, items: &mut [T]) -> Result<()> {
        positioned_io::ReadAt::read_exact_at(&self.0, offset, bytemuck::cast_slice_mut(items)).map_err(failed)
    }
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
