//! Finds the distinct labels in an array of text.

use rustc_hash::FxHashMap;

use super::GRAIN;
use super::samples::ClassMatrix;
use crate::base::error::Result;
use crate::base::memory::room;
use crate::base::parallel::Workers;

/// The first of each distinct row, and every row's place among those. A row holds one text's code points.
pub fn distinct(texts: ClassMatrix<u32>, workers: Workers) -> Result<(Vec<usize>, Vec<u32>)> {
    let (workers, mut places) = (workers.sized(texts.rows, GRAIN), vec![0; room::<u32>([texts.rows])?]);
    let share = texts.rows.div_ceil(workers.threads()).max(1);
    let shares = workers.map(places.chunks_mut(share).enumerate(), |(number, places)| {
        let mut found = Found::default();
        for (row, place) in (number * share..).zip(places) {
            workers.check_at(row)?;
            *place = found.place(texts, row);
        }
        Ok(found.firsts)
    })?;
    let mut all = Found::default();
    for (firsts, places) in shares.into_iter().zip(places.chunks_mut(share)) {
        let among_all: Vec<u32> = firsts.into_iter().map(|row| all.place(texts, row)).collect();
        places.iter_mut().for_each(|place| *place = among_all[*place as usize]);
    }
    Ok((all.firsts, places))
}

#[derive(Default)]
struct Found<'a> {
    firsts: Vec<usize>,
    places: FxHashMap<&'a [u32], u32>,
}

impl<'a> Found<'a> {
    #[inline]
    fn place(&mut self, texts: ClassMatrix<'a, u32>, row: usize) -> u32 {
        *self.places.entry(texts.row(row)).or_insert_with(|| {
            self.firsts.push(row);
            self.firsts.len() as u32 - 1
        })
    }
}
