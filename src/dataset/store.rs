//! Where rows wait to be matched: in memory up to the budget, and in a temporary file past it.

use std::mem;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock, RwLockWriteGuard};

use crate::base::error::Result;
use crate::base::spill::SpillWriter;
use crate::refuse;

/// Input that is smaller than this is matched as it was read.
const LOOSE_BYTES: usize = 48 << 20;
/// Rows are packed in chunks of about this size. Shuffled rows are read back in as many pieces as there are
/// chunks times parts, so neither may be small.
const CHUNK_BYTES: usize = 12 << 20;

/// It serves both sides of one update.
#[derive(Debug)]
pub struct RowStore {
    budget: usize,
    /// How many bytes of rows have been read, and how many are held in memory once packed.
    read: AtomicUsize,
    held: AtomicUsize,
    file: RwLock<StoreFile>,
}

#[derive(Debug)]
enum StoreFile {
    Unneeded,
    Open(SpillWriter),
    Closed,
}

/// Words in a store.
#[derive(Debug)]
pub(super) enum Stored {
    Held(Mutex<Arc<Vec<u32>>>),
    /// At this byte of the file.
    Spilled(u64),
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl RowStore {
    /// `budget` is in bytes.
    pub fn new(budget: usize) -> Self {
        Self { budget, read: 0.into(), held: 0.into(), file: RwLock::new(StoreFile::Unneeded) }
    }

    pub fn budget(&self) -> usize {
        self.budget
    }

    /// Frees the file now, though datasets may still refer to it.
    pub fn close(&self) {
        *self.writer() = StoreFile::Closed;
    }

    /// Counts newly read rows, and returns whether the input has outgrown what is left as it was read.
    pub(super) fn is_needed_after(&self, bytes: usize) -> bool {
        self.read.fetch_add(bytes, Relaxed) + bytes > LOOSE_BYTES.min(self.budget / 8)
    }

    pub(super) fn chunk_bytes(&self) -> usize {
        CHUNK_BYTES.min(self.budget / 32)
    }

    /// It may take the buffer.
    pub(super) fn put(&self, words: &mut Vec<u32>) -> Result<Stored> {
        let bytes = size_of_val(&words[..]);
        // The rest of the budget is for the rows that are being read or matched.
        let fitting = |held: usize| Some(held + bytes).filter(|&held| held <= self.budget / 4 * 3);
        if self.held.fetch_update(Relaxed, Relaxed, fitting).is_ok() {
            words.shrink_to_fit();
            return Ok(Stored::Held(Mutex::new(Arc::new(mem::take(words)))));
        }
        let mut file = self.writer();
        if let StoreFile::Unneeded = *file {
            *file = StoreFile::Open(SpillWriter::new()?);
        }
        let StoreFile::Open(file) = &mut *file else { return gone() };
        file.append(words).map(Stored::Spilled)
    }

    /// Fills `words` with those from `start` on.
    pub(super) fn read(&self, stored: &Stored, start: usize, words: &mut [u32]) -> Result<()> {
        match stored {
            Stored::Held(held) => {
                let held = locked(held).clone();
                words.copy_from_slice(&held[start..][..words.len()]);
                Ok(())
            }
            Stored::Spilled(offset) => match &*self.file.read().unwrap_or_else(PoisonError::into_inner) {
                StoreFile::Open(file) => file.read(offset + 4 * start as u64, words),
                _ => gone(),
            },
        }
    }

    /// Overwrites words with as many others.
    pub(super) fn rewrite(&self, stored: &Stored, words: &[u32]) -> Result<()> {
        match stored {
            Stored::Held(held) => {
                Arc::make_mut(&mut locked(held)).copy_from_slice(words);
                Ok(())
            }
            Stored::Spilled(offset) => {
                let mut file = self.writer();
                let StoreFile::Open(open) = &mut *file else { return gone() };
                // A chunk that is half written must never be read.
                open.rewrite(*offset, words).inspect_err(|_| *file = StoreFile::Closed)
            }
        }
    }

    fn writer(&self) -> RwLockWriteGuard<'_, StoreFile> {
        self.file.write().unwrap_or_else(PoisonError::into_inner)
    }
}

fn gone<T>() -> Result<T> {
    refuse!(Limit, "the temporary file of rows is gone; evaluate again")
}
