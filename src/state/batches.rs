//! Writes and reads a ledger's batches one at a time, so that a huge one never has them all in memory.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::sync::Arc;

use serde::de::{self, SeqAccess, Visitor};
use serde::ser::{self, SerializeSeq};
use serde::{Deserializer, Serializer};

use crate::base::error::{Error, Result};
use crate::base::parallel::Workers;
use crate::base::spill::Appender;
use crate::ledger::{Batch, Store};

// serde hands nothing down to a nested value, and only text up from it.
thread_local! {
    static SHARE: Cell<Option<usize>> = const { Cell::new(None) };
    static FAILURE: RefCell<Option<Error>> = const { RefCell::new(None) };
}

/// Runs `work`, in which each ledger that is read may hold `share` bytes. It fails if a temporary file did.
pub(super) fn within<T>(share: Option<usize>, work: impl FnOnce() -> T) -> Result<T> {
    let outer = SHARE.replace(share);
    let value = work();
    SHARE.set(outer);
    FAILURE.take().map_or(Ok(value), Err)
}

fn noted(error: Error) -> String {
    let text = error.to_string();
    FAILURE.set(Some(error));
    text
}

pub(super) fn serialize<S: Serializer>(
    batches: &[Arc<Batch>],
    to: S,
) -> std::result::Result<S::Ok, S::Error> {
    let mut list = to.serialize_seq(Some(batches.iter().map(|batch| batch.pieces().len()).sum()))?;
    for piece in batches.iter().flat_map(|batch| batch.pieces()) {
        list.serialize_element(&*piece.map_err(|error| ser::Error::custom(noted(error)))?)?;
    }
    list.end()
}

pub(super) fn deserialize<'de, D: Deserializer<'de>>(
    from: D,
) -> std::result::Result<Vec<Arc<Batch>>, D::Error> {
    from.deserialize_seq(Batches)
}

struct Batches;

impl<'de> Visitor<'de> for Batches {
    type Value = Vec<Arc<Batch>>;

    fn expecting(&self, to: &mut fmt::Formatter) -> fmt::Result {
        to.write_str("a list of batches")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> std::result::Result<Self::Value, A::Error> {
        let share = SHARE.get().unwrap_or(usize::MAX);
        let store = Store::new(Appender::to(None), share, 0);
        let (mut batches, mut settled, mut held) = (Vec::<Arc<Batch>>::new(), 0, 0);
        while let Some(mut batch) = list.next_element::<Batch>()? {
            batch.share_lists(batches.last().map(|last| &**last));
            held += batch.held_bytes();
            batches.push(Arc::new(batch));
            // Once it has spilled, the ledger gains nothing by filling its share again.
            if held > if settled == 0 { share } else { share / 8 } {
                // The checksum comes last, so nothing vouches for these batches yet.
                if !Batch::are_sound(&batches[settled..]) {
                    return Err(de::Error::custom("a batch contradicts itself"));
                }
                let spilled = store.settle(&batches[settled..], Workers::new(Some(1), None));
                batches.splice(settled.., spilled.map_err(|error| de::Error::custom(noted(error)))?);
                (settled, held) = (batches.len(), 0);
            }
        }
        Ok(batches)
    }
}
