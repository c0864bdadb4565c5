//! A buffered file that keeps its buffer when it seeks, which the standard library's does not. A picture's
//! header is read in some twenty small hops, and each would otherwise be a call to the system.

use std::fs::File;
use std::io::{self, BufRead, ErrorKind, Read, Seek, SeekFrom};

pub struct Seekable {
    file: File,
    /// Where the file itself is.
    file_position: u64,
    /// Where the next read begins.
    position: u64,
    /// The first `filled` bytes are those of the file from `start` on.
    buffer: [u8; 4096],
    start: u64,
    filled: usize,
}

impl Seekable {
    pub fn new(file: File) -> Self {
        Self { file, file_position: 0, position: 0, buffer: [0; 4096], start: 0, filled: 0 }
    }
}

impl BufRead for Seekable {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if !(self.start..self.start + self.filled as u64).contains(&self.position) {
            if self.file_position != self.position {
                self.file_position = self.file.seek(SeekFrom::Start(self.position))?;
            }
            (self.start, self.filled) = (self.position, 0);
            self.filled = self.file.read(&mut self.buffer)?;
            self.file_position += self.filled as u64;
        }
        Ok(&self.buffer[(self.position - self.start) as usize..self.filled])
    }

    fn consume(&mut self, count: usize) {
        self.position += count as u64;
    }
}

impl Read for Seekable {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(out)?;
        self.consume(count);
        Ok(count)
    }
}

impl Seek for Seekable {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        self.position = match target {
            SeekFrom::Start(position) => position,
            SeekFrom::Current(step) => {
                self.position.checked_add_signed(step).ok_or(ErrorKind::InvalidInput)?
            }
            SeekFrom::End(_) => {
                self.file_position = self.file.seek(target)?;
                self.file_position
            }
        };
        Ok(self.position)
    }
}
