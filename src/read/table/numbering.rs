//! A table's images or classes, each with its number in the builder that last had it.

use crate::base::id::{Id, Interner};

#[derive(Default)]
pub struct Numbering {
    pub interner: Interner,
    slots: Vec<Numbered>,
}

#[derive(Clone, Copy)]
pub struct Numbered {
    pub key: u64,
    /// Builders are counted from 1.
    builder: u32,
    pub number: u32,
}

impl Numbering {
    /// `number` is the interner's. `intern` adds an id that this builder has not had yet.
    #[inline(always)]
    pub fn in_builder(&mut self, number: u32, builder: u32, intern: impl FnOnce(&Id) -> u32) -> Numbered {
        match self.slots.get(number as usize) {
            Some(slot) if slot.builder == builder => *slot,
            _ => self.enter(number as usize, builder, intern),
        }
    }

    #[inline(never)]
    fn enter(&mut self, number: usize, builder: u32, intern: impl FnOnce(&Id) -> u32) -> Numbered {
        let new = self.interner.ids[self.slots.len()..].iter();
        self.slots.extend(new.map(|id| Numbered { key: id.key(), builder: 0, number: 0 }));
        let slot = &mut self.slots[number];
        (slot.builder, slot.number) = (builder, intern(&self.interner.ids[number]));
        *slot
    }
}
