//! Rust aborts the process when an allocation fails, so a size that the input does not bound is tried first.

use crate::base::error::{Error, Result};

/// Less than this is not worth trying.
const SMALL: usize = 1 << 20;
/// Less than this is not worth reading a system file for.
const LARGE: usize = 1 << 28;

/// The product of `sides`, if that many values of `T` can be allocated now.
///
/// It is for sizes that are a product or a stated number, as in `vec![0.0; room::<f64>([rows, columns])?]`.
pub fn room<T>(sides: impl IntoIterator<Item = usize>) -> Result<usize> {
    let count = sides.into_iter().fold(1, usize::saturating_mul);
    let bytes = count.saturating_mul(size_of::<T>());
    if bytes >= SMALL {
        if bytes >= LARGE && container_limit().is_some_and(|limit| bytes > limit) {
            return Err(Error::OutOfMemory(bytes));
        }
        let mut trial = Vec::<u8>::new();
        reserve(&mut trial, bytes)?;
        // The optimiser may drop an allocation that nothing uses, and take it to have succeeded.
        std::hint::black_box(&mut trial);
    }
    Ok(count)
}

/// Makes room for `more` values, where only the work itself shows how many there will be.
pub fn reserve<T>(values: &mut Vec<T>, more: usize) -> Result<()> {
    values
        .try_reserve(more)
        .map_err(|_| Error::OutOfMemory(values.len().saturating_add(more).saturating_mul(size_of::<T>())))
}

/// A container lets an allocation past its limit succeed, and kills the process that uses it.
fn container_limit() -> Option<usize> {
    let limit = |path| std::fs::read_to_string(path).ok()?.trim().parse().ok();
    ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"].into_iter().find_map(limit)
}
