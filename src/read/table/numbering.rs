//! A table's images or classes, each with its number in the builder, which has only those that have a box.

use crate::base::id::{Id, Interner};

const NONE: u32 = u32::MAX;

#[derive(Default)]
pub struct Numbering {
    pub interner: Interner,
    slots: Vec<Numbered>,
}

#[derive(Clone, Copy)]
pub struct Numbered {
    pub key: u64,
    pub number: u32,
}

impl Numbering {
    /// `number` is the interner's. `intern` adds an id that the builder has not had yet.
    #[inline(always)]
    pub fn in_builder(&mut self, number: u32, intern: impl FnOnce(&Id) -> u32) -> Numbered {
        self.get(number).unwrap_or_else(|| self.enter(number as usize, intern))
    }

    /// None unless the builder has had it.
    #[inline(always)]
    pub fn get(&self, number: u32) -> Option<Numbered> {
        self.slots.get(number as usize).copied().filter(|slot| slot.number != NONE)
    }

    #[inline(never)]
    fn enter(&mut self, number: usize, intern: impl FnOnce(&Id) -> u32) -> Numbered {
        let new = self.interner.ids[self.slots.len()..].iter();
        self.slots.extend(new.map(|id| Numbered { key: id.key(), number: NONE }));
        self.slots[number].number = intern(&self.interner.ids[number]);
        self.slots[number]
    }
}
