//! Runs tasks on short-lived threads.
//!
//! No pool outlives a call, so a process may fork at any time between calls. Results come back in task
//! order, so nothing downstream can depend on the thread count.

use std::env;
use std::num::NonZeroUsize;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use crate::base::error::{Error, Result};
use crate::refuse;

const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Asks the caller, now and then, whether to stop.
pub struct Interrupt<'a> {
    poll: &'a (dyn Fn() -> bool + Sync),
    /// Python delivers signals to one thread only, so no other thread polls.
    caller: ThreadId,
    polled: Mutex<Instant>,
    stopped: AtomicBool,
}

impl<'a> Interrupt<'a> {
    pub fn new(poll: &'a (dyn Fn() -> bool + Sync)) -> Self {
        let caller = thread::current().id();
        Self { poll, caller, polled: Mutex::new(Instant::now()), stopped: AtomicBool::new(false) }
    }

    fn check(&self) -> Result<()> {
        if thread::current().id() == self.caller
            && let Ok(mut polled) = self.polled.lock()
            && polled.elapsed() >= POLL_INTERVAL
        {
            self.stopped.fetch_or((self.poll)(), Relaxed);
            *polled = Instant::now();
        }
        if self.stopped.load(Relaxed) { Err(Error::Interrupted) } else { Ok(()) }
    }
}

/// The most threads that the environment allows. Launchers such as torchrun set OpenMP's limit for each rank.
pub fn thread_limit() -> Result<usize> {
    let setting = |name| env::var(name).ok().filter(|text| !text.trim().is_empty());
    let count = |text: &str| text.trim().parse().map(NonZeroUsize::get).ok();
    if let Some(text) = setting("BOXSCORE_THREADS") {
        let Some(limit) = count(&text) else {
            refuse!(Argument, "BOXSCORE_THREADS is {text:?}; set it to a whole number from 1, or unset it");
        };
        return Ok(limit);
    }
    // OpenMP lists a count for each level of nesting, and passes over a value that it cannot read.
    Ok(setting("OMP_NUM_THREADS").and_then(|text| count(text.split(',').next()?)).unwrap_or(usize::MAX))
}

#[derive(Clone, Copy)]
pub struct Workers<'a> {
    /// None is one per core, up to `limit`. Counting cores reads system files, so small calls never do it.
    threads: Option<usize>,
    limit: usize,
    interrupt: Option<&'a Interrupt<'a>>,
}

impl<'a> Workers<'a> {
    pub fn new(threads: Option<usize>, interrupt: Option<&'a Interrupt<'a>>) -> Self {
        Self { threads, limit: usize::MAX, interrupt }
    }

    /// The limit does not bind a count that was asked for.
    pub fn limited(self, limit: usize) -> Self {
        Self { limit, ..self }
    }

    pub fn threads(self) -> usize {
        // The standard library counts only the cores that the process's affinity and CPU quota allow.
        let cores = || thread::available_parallelism().map_or(1, usize::from);
        self.threads.unwrap_or_else(|| if self.limit == 1 { 1 } else { cores().min(self.limit) }).max(1)
    }

    /// The calling thread alone.
    pub fn serial(self) -> Self {
        Self { threads: Some(1), ..self }
    }

    /// No more threads than can each be given `grain` units of `work`.
    pub fn sized(self, work: usize, grain: usize) -> Self {
        match work / grain {
            0 | 1 => self.serial(),
            shares => Self { threads: Some(self.threads().min(shares)), ..self },
        }
    }

    /// Fails once the user has interrupted. Loops that can run long call this every few milliseconds.
    pub fn check(self) -> Result<()> {
        self.interrupt.map_or(Ok(()), Interrupt::check)
    }

    /// [`Self::check`] for a loop of short steps, given the step's number.
    #[inline]
    pub fn check_at(self, step: usize) -> Result<()> {
        if step % 4096 == 4095 { self.check() } else { Ok(()) }
    }

    /// Applies `work` to every task. Of several errors, the earliest task's is returned.
    pub fn map<T: Send, R: Send>(
        self,
        tasks: impl IntoIterator<Item = T>,
        work: impl Fn(T) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let tasks: Vec<T> = tasks.into_iter().collect();
        let threads = if tasks.len() < 2 { 1 } else { self.threads().min(tasks.len()) };
        let slots: Vec<_> = tasks.into_iter().map(|task| Mutex::new((Some(task), None))).collect();
        self.run(threads, slots.len(), &|index| {
            let (task, result) = &mut *slots[index].lock().expect("one thread has each slot");
            *result = task.take().map(&work).transpose()?;
            Ok(())
        })?;
        Ok(slots.into_iter().filter_map(|slot| slot.into_inner().ok()?.1).collect())
    }

    /// Calls `work` with each number below `count`. It has no type parameter, so that the code for threads is
    /// compiled once and not for every caller of [`Self::map`].
    fn run(self, threads: usize, count: usize, work: &(dyn Fn(usize) -> Result<()> + Sync)) -> Result<()> {
        let run = |index| self.check().and_then(|()| work(index));
        if threads == 1 {
            return (0..count).try_for_each(run);
        }

        let next = AtomicUsize::new(0);
        let drain = || {
            let mut indexes =
                std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|&index| index < count);
            let failure = indexes.find_map(|index| Some((index, run(index).err()?)));
            next.store(count, Relaxed);
            failure
        };
        let failures = thread::scope(|scope| {
            let (sender, receiver) = channel();
            for sender in vec![sender; threads - 1] {
                // If the system refuses a thread, the others do its share.
                _ = thread::Builder::new().spawn_scoped(scope, move || _ = sender.send(drain()));
            }
            let mut failures = Vec::from_iter(drain());
            loop {
                match receiver.recv_timeout(POLL_INTERVAL) {
                    Ok(failure) => failures.extend(failure),
                    Err(RecvTimeoutError::Timeout) => _ = self.check(),
                    Err(RecvTimeoutError::Disconnected) => return failures,
                }
            }
        });
        failures.into_iter().min_by_key(|(index, _)| *index).map_or(Ok(()), |(_, error)| Err(error))
    }

    /// Maps tasks of very different sizes, such as classes. A task too large to balance against the
    /// rest runs alone and is handed every thread; the others run side by side with one thread each.
    pub fn map_uneven<R: Send>(
        self,
        sizes: &[usize],
        grain: usize,
        work: impl Fn(usize, Workers) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let total = sizes.iter().sum();
        let workers = self.sized(total, grain);
        let mut order: Vec<usize> = (0..sizes.len()).collect();
        order.sort_by_key(|&task| std::cmp::Reverse(sizes[task]));
        let share = total / workers.threads();
        let (large, small) = order.split_at(order.partition_point(|&task| sizes[task] > share));

        let mut results = workers.serial().map(large, |&task| Ok((task, work(task, workers)?)))?;
        results.extend(workers.map(small, |&task| Ok((task, work(task, workers.serial())?)))?);
        results.sort_unstable_by_key(|(task, _)| *task);
        Ok(results.into_iter().map(|(_, result)| result).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_keep_task_order_and_the_earliest_error_wins() {
        let workers = Workers::new(Some(4), None);
        assert_eq!(workers.map(0..100, |n| Ok(n * 2)), Ok((0..100).map(|n| n * 2).collect()));
        let failing = |n: u32| if n >= 7 { Err(crate::refusal!(Limit, "{n}")) } else { Ok(n) };
        assert_eq!(workers.map(0..100, failing), Err(crate::refusal!(Limit, "7")));
        assert_eq!(workers.map_uneven(&[1, 900, 3], 1, |task, _| Ok(task)), Ok(vec![0, 1, 2]));
    }

    #[test]
    fn an_interrupt_stops_every_thread() {
        let interrupt = Interrupt::new(&|| true);
        let workers = Workers::new(Some(3), Some(&interrupt));
        let endless = |_| loop {
            workers.check()?;
        };
        assert_eq!(workers.map::<_, ()>(0..3, endless), Err(Error::Interrupted));
    }
}
