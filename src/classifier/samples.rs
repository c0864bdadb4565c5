//! A classifier's samples, borrowed from the caller's arrays. The caller has checked their shapes and values.

use std::borrow::Cow;
use std::sync::OnceLock;

use super::decisions::Leaders;
use super::placing::count_hits;
use super::scores::Scores;

/// A row for each class and a column for each sample, row after row.
#[derive(Clone, Copy, Default)]
pub struct ClassMatrix<'a, T> {
    pub values: &'a [T],
    pub rows: usize,
    pub columns: usize,
}

impl<'a, T> ClassMatrix<'a, T> {
    pub fn row(&self, row: usize) -> &'a [T] {
        &self.values[row * self.columns..][..self.columns]
    }
}

/// The classes that each sample has, or is predicted to have.
#[derive(Clone, Copy)]
pub enum Labels<'a> {
    /// The position of each sample's one class.
    Positions(&'a [u32]),
    /// The same in a byte, where there are two classes.
    Binary(&'a [u8]),
    /// 1 where a sample has a class, and otherwise 0.
    Flags(ClassMatrix<'a, u8>),
}

impl<'a> Labels<'a> {
    pub fn size(self) -> usize {
        match self {
            Self::Positions(positions) => positions.len(),
            Self::Binary(positions) => positions.len(),
            Self::Flags(flags) => flags.columns,
        }
    }

    /// 1 for each sample that has the class, and 0 for the others.
    pub fn hits(self, class: usize) -> Cow<'a, [u8]> {
        match self {
            Self::Positions(positions) => positions.iter().map(|&at| u8::from(at == class as u32)).collect(),
            Self::Binary(positions) if class == 1 => positions.into(),
            Self::Binary(positions) => positions.iter().map(|&at| u8::from(at == 0)).collect(),
            Self::Flags(flags) => flags.row(class).into(),
        }
    }

    /// Each sample's class. None unless every sample has exactly one, as in a one-hot matrix.
    pub fn positions(self) -> Option<Cow<'a, [u32]>> {
        let flags = match self {
            Self::Positions(positions) => return Some(positions.into()),
            Self::Binary(positions) => return Some(positions.iter().map(|&at| u32::from(at)).collect()),
            Self::Flags(flags) => flags,
        };
        if count_hits(flags.values) != flags.columns {
            return None;
        }
        // There are as many flags as samples, so if no sample lacks one, none has two.
        let mut positions = vec![u32::MAX; flags.columns];
        for class in 0..flags.rows {
            for (position, &flag) in positions.iter_mut().zip(flags.row(class)) {
                *position = if flag == 0 { *position } else { class as u32 };
            }
        }
        (!positions.contains(&u32::MAX)).then_some(positions.into())
    }
}

/// A weight for each sample, or None where every sample counts once.
#[derive(Clone, Copy)]
pub struct SampleWeights<'a>(pub Option<&'a [f64]>);

impl SampleWeights<'_> {
    #[inline]
    pub fn of(self, sample: usize) -> f64 {
        self.0.map_or(1.0, |weights| weights[sample])
    }
}

#[derive(Clone, Copy)]
pub struct Samples<'a> {
    pub truth: Labels<'a>,
    /// These are the same kind of labels as `truth`.
    pub predicted: Option<Labels<'a>>,
    pub scores: Scores<'a>,
    pub weights: SampleWeights<'a>,
    /// Keeps [`Self::leaders`] once they are found.
    pub leaders: &'a OnceLock<Leaders>,
}
