//! Reads a list of records on several threads.
//!
//! Each thread guesses where the first record in its share of the file begins. A guess is used only if the
//! share before it, itself verified, ends exactly there; otherwise that stretch is read again.

use jiter::{Jiter, JsonValue};

use super::Reading;
use super::layout::Layout;
use super::record::{Record, Sink};
use super::window::{Attempt, Failure, Window};
use crate::base::error::Result;

/// The window is topped up when it holds less, so that few records straddle its end.
const LOOK_AHEAD: usize = 4 << 10;

/// This much of a share shows how much room its shapes need.
const SAMPLE_BYTES: u64 = 32 << 10;

/// A series of fewer records does not pay. After one, the next few hundred are read one by one, since their
/// layout may keep changing, or hold other objects whose braces spoil the guesses.
const LEAST_SERIES: u64 = 32;
const PAUSE: u64 = 256;

/// The builder pauses after this much of a share.
const STRETCH_BYTES: u64 = 4 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Framing {
    Array,
    /// JSON Lines: only white space separates the records, which run to the end of the file.
    Lines,
}

struct FileShare {
    start: u64,
    sink: Sink,
    /// Where the next record begins or, if the list closed, where it ended.
    end: Attempt<(u64, bool)>,
}

impl<'a> Reading<'a> {
    /// `window` is at the first record, and is left after the list. `list` names the list in messages.
    pub(super) fn records(&self, window: &mut Window<'a>, framing: Framing, list: &str) -> Result<Vec<Sink>> {
        let (first, length) = (window.offset(), window.length.unwrap_or(0));
        let bytes = length.saturating_sub(first);
        let size = self.tuning.share_bytes.unwrap_or_else(|| match bytes {
            ..0x10_0000 => u64::MAX,
            // Each share lists its images, and in a shuffled file that is all of them.
            _ if self.store.is_some() => (bytes / (8 * self.workers.threads() as u64)).max(1 << 19),
            _ => (bytes / (8 * self.workers.threads() as u64)).clamp(1 << 19, 1 << 26),
        });
        let mut sinks = Vec::new();
        if bytes <= size {
            self.accept(self.share(window, framing, u64::MAX, bytes, list)?, &mut sinks)?;
            return Ok(sinks);
        }

        let open = |offset| Window::open_at(self.source, offset, self.tuning.window_bytes, self.workers);
        let starts: Vec<u64> = (first..length).step_by(size as usize).collect();
        let limit = |start: u64| if start + size >= length { u64::MAX } else { start + size };
        let guesses = self.workers.map(&starts, |&start| {
            let window = open(start)
                .ok()
                .and_then(|window| if start == first { Some(window) } else { self.guess(window) });
            window.map(|mut window| self.share(&mut window, framing, limit(start), size, list)).transpose()
        })?;

        let mut at = first;
        for (start, guess) in starts.into_iter().zip(guesses) {
            if at >= limit(start) {
                continue;
            }
            let share = match guess.filter(|share| share.start == at) {
                Some(share) => share,
                None => self.share(&mut self.explain(open(at))?, framing, limit(start), size, list)?,
            };
            let closed;
            (at, closed) = self.accept(share, &mut sinks)?;
            if closed {
                break;
            }
        }
        *window = self.explain(open(at))?;
        window.length = Some(length);
        Ok(sinks)
    }

    fn accept(
        &self,
        FileShare { mut sink, end, .. }: FileShare,
        sinks: &mut Vec<Sink>,
    ) -> Result<(u64, bool)> {
        let before = sinks.iter().map(|sink| sink.records).sum();
        sink.builder.follows(before);
        let end = end.or_else(|failure| {
            let name = format!("{} (at record {})", self.name, before + sink.records + 1);
            failure.explain(self.name, &name, |record, fault| fault.refusal(record, &sink.builder))
        })?;
        sinks.push(sink);
        Ok(end)
    }

    /// Moves to the first `{` that opens something like a record.
    fn guess(&self, mut window: Window<'a>) -> Option<Window<'a>> {
        window.want(1).ok()?;
        let opens_record = |&at: &usize| {
            let mut parser = Jiter::new(&window.bytes()[at..]).with_allow_inf_nan();
            let values = Layout::default().values(&mut parser, &self.rules);
            matches!(values, Ok(Some([image, ..])) if image != JsonValue::Null)
        };
        let at = memchr::memchr_iter(b'{', window.bytes()).take(64).find(opens_record)?;
        window.advance(at);
        Some(window)
    }

    /// Reads the records that begin before `limit`, which take up about `bytes`.
    fn share(
        &self,
        window: &mut Window,
        framing: Framing,
        limit: u64,
        bytes: u64,
        list: &str,
    ) -> Result<FileShare> {
        let bytes = if self.store.is_some() { bytes.min(4 * STRETCH_BYTES) } else { bytes };
        let mut sink = Sink::new(self.rules, self.place(list), bytes as usize / 64);
        let start = window.offset();
        let mut closed = self.fill(window, framing, limit.min(start + SAMPLE_BYTES), &mut sink);
        if let Ok(false) = closed {
            // Shapes vary in length, so there is room for twice as much. What is not used is never touched.
            sink.builder.expect_shapes((2 * bytes / SAMPLE_BYTES) as usize);
        }
        while matches!(closed, Ok(false)) && window.offset() < limit {
            sink.builder.pause(self.store)?;
            closed = self.fill(window, framing, limit.min(window.offset() + STRETCH_BYTES), &mut sink);
        }
        sink.builder.close(self.store)?;
        let end = closed.map(|closed| (window.offset(), closed));
        Ok(FileShare { start, sink, end })
    }

    /// Returns whether the list closed.
    fn fill(&self, window: &mut Window, framing: Framing, limit: u64, sink: &mut Sink) -> Attempt<bool> {
        let (mut layout, mut next_series) = (Layout::default(), 0);
        let look_ahead = LOOK_AHEAD.min(self.tuning.window_bytes / 2);
        while window.offset() < limit {
            window.want(look_ahead)?;
            match layout.read(window.bytes(), sink) {
                Some(length) if sink.records < next_series => window.advance(length),
                Some(length) => {
                    window.advance(length);
                    let before = sink.records;
                    window.advance(layout.read_series(window, limit, framing, sink));
                    if sink.records < before + LEAST_SERIES {
                        next_series = sink.records + PAUSE;
                    }
                }
                None => self.read_with_library(window, &mut layout, sink)?,
            }
            if framing == Framing::Array && window.take(b",]")? == b']' {
                return Ok(true);
            }
            match (window.peek()?, framing) {
                (Some(_), _) => {}
                (None, Framing::Lines) => return Ok(true),
                (None, Framing::Array) => return Err(Failure::Truncated),
            }
        }
        Ok(false)
    }

    #[inline(never)]
    fn read_with_library(&self, window: &mut Window, layout: &mut Layout, sink: &mut Sink) -> Attempt<()> {
        let record = window.value(|parser| {
            let Some(values) = layout.values(parser, &self.rules)? else {
                return Ok(Err("it is not an object; give image_id, category_id and bbox by name".into()));
            };
            // A bad record may lack a value that every good one has.
            Ok(Record::new(&values, sink).inspect(|record| {
                layout.learn(parser.slice_to_current(0), &values, record.source, &self.rules)
            }))
        })?;
        if !self.tuning.learn_layouts {
            layout.forget();
        }
        sink.add(record).map_err(|fault| Failure::Record(sink.records, fault))
    }
}
