//! Rows of a fixed width as strings of bytes, for those so numerous that encoding each would be slow.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, DeserializeSeed, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::ledger::{Entry, Truth};
use crate::matching::Outcome;

/// The rows of one string, which is a buffer's worth.
const ROWS: usize = 1 << 14;

/// A row's little-endian bytes. Saved states hold them, so they never change.
pub trait Row: Copy {
    const WIDTH: usize;
    fn pack(self, bytes: &mut [u8]);
    fn unpack(bytes: &[u8]) -> Self;
}

#[inline]
fn first<const N: usize>(bytes: &[u8]) -> [u8; N] {
    *bytes.first_chunk().expect("a row has its width")
}

impl Row for u32 {
    const WIDTH: usize = 4;

    #[inline]
    fn pack(self, bytes: &mut [u8]) {
        bytes[..4].copy_from_slice(&self.to_le_bytes());
    }

    #[inline]
    fn unpack(bytes: &[u8]) -> Self {
        Self::from_le_bytes(first(bytes))
    }
}

impl Row for Entry {
    const WIDTH: usize = 16;

    #[inline]
    fn pack(self, bytes: &mut [u8]) {
        bytes[..8].copy_from_slice(&self.score.to_le_bytes());
        self.image.pack(&mut bytes[8..]);
        self.tag.pack(&mut bytes[12..]);
    }

    #[inline]
    fn unpack(bytes: &[u8]) -> Self {
        Self {
            score: f64::from_le_bytes(first(bytes)),
            image: u32::unpack(&bytes[8..]),
            tag: u32::unpack(&bytes[12..]),
        }
    }
}

impl Row for Truth {
    const WIDTH: usize = 5;

    #[inline]
    fn pack(self, bytes: &mut [u8]) {
        self.image.pack(bytes);
        bytes[4] = self.ignored;
    }

    #[inline]
    fn unpack(bytes: &[u8]) -> Self {
        Self { image: u32::unpack(bytes), ignored: bytes[4] }
    }
}

impl Row for Outcome {
    const WIDTH: usize = 16;

    #[inline]
    fn pack(self, bytes: &mut [u8]) {
        bytes[..8].copy_from_slice(&self.hit.to_le_bytes());
        bytes[8..].copy_from_slice(&self.ignored.to_le_bytes());
    }

    #[inline]
    fn unpack(bytes: &[u8]) -> Self {
        Self { hit: u64::from_le_bytes(first(bytes)), ignored: u64::from_le_bytes(first(&bytes[8..])) }
    }
}

/// It is stored as a list of strings.
pub(super) struct Packed<'a, T: Row>(pub Cow<'a, [T]>);

impl<'a, T: Row> Packed<'a, T> {
    pub fn of(rows: &'a [T]) -> Self {
        Self(rows.into())
    }
}

impl<T: Row> Default for Packed<'_, T> {
    fn default() -> Self {
        Self(Cow::Owned(Vec::new()))
    }
}

impl<T: Row> Serialize for Packed<'_, T> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(self.0.chunks(ROWS).map(Rows))
    }
}

struct Rows<'a, T>(&'a [T]);

impl<T: Row> Serialize for Rows<'_, T> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut bytes = vec![0; self.0.len() * T::WIDTH];
        bytes.chunks_exact_mut(T::WIDTH).zip(self.0).for_each(|(bytes, row)| row.pack(bytes));
        to.serialize_bytes(&bytes)
    }
}

impl<'de, T: Row> Deserialize<'de> for Packed<'_, T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let mut rows = Vec::new();
        from.deserialize_seq(Unpacker(&mut rows))?;
        rows.shrink_to_fit();
        Ok(Self(rows.into()))
    }
}

/// Adds the rows of a string, or of a list of them.
struct Unpacker<'a, T>(&'a mut Vec<T>);

impl<'de, T: Row> Visitor<'de> for Unpacker<'_, T> {
    type Value = ();

    fn expecting(&self, to: &mut fmt::Formatter) -> fmt::Result {
        to.write_str("whole rows")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        while list.next_element_seed(Unpacker(self.0))?.is_some() {}
        Ok(())
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<(), E> {
        if !bytes.len().is_multiple_of(T::WIDTH) {
            return Err(E::invalid_length(bytes.len(), &self));
        }
        self.0.extend(bytes.chunks_exact(T::WIDTH).map(T::unpack));
        Ok(())
    }
}

impl<'de, T: Row> DeserializeSeed<'de> for Unpacker<'_, T> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<(), D::Error> {
        from.deserialize_bytes(self)
    }
}
