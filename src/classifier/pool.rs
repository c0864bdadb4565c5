//! Buffers that tasks pass on to each other, since fresh memory is slow.

use std::sync::Mutex;

/// It holds no more values than there are threads.
#[derive(Default)]
pub struct Pool<T>(Mutex<Vec<T>>);

impl<T: Default> Pool<T> {
    /// Lends a value as the last task left it, or else a new one.
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        let idle = || self.0.lock().expect("no task runs under the lock");
        let mut value = idle().pop().unwrap_or_default();
        let result = work(&mut value);
        idle().push(value);
        result
    }

    pub fn into_values(self) -> Vec<T> {
        self.0.into_inner().expect("no task runs under the lock")
    }
}
