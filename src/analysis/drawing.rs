//! The shapes behind some rows of `matches`, as lines to draw.

use super::matches::Members;
use crate::base::error::Result;
use crate::base::parallel::Workers;
use crate::geometry::Line;
use crate::ranking::Ranking;

/// An object as a [`super::matches::Member`] names it.
#[derive(Debug, Clone, Copy)]
pub struct Wanted {
    pub image: u32,
    pub position: u32,
    /// NaN for a truth.
    pub score: f64,
}

impl Ranking {
    /// Each object's lines, in the units of its corners. One that the image lacks has none, nor has a box.
    pub fn shape_lines(&self, wanted: &[Wanted], workers: Workers) -> Result<Vec<Vec<Line>>> {
        let mut by_image = vec![Vec::new(); self.images()];
        for (index, object) in wanted.iter().enumerate() {
            if let Some(indices) = by_image.get_mut(object.image as usize) {
                indices.push(index);
            }
        }
        let shares = self.each_share(workers, |share| {
            let (mut members, mut found) = (Members::new(&share), Vec::new());
            for image in share.images.clone() {
                let indices = &by_image[share.image_numbers[image] as usize];
                if !indices.is_empty() {
                    workers.check()?;
                    members.load(image);
                    found.extend(indices.iter().map(|&index| (index, members.lines(wanted[index]))));
                }
            }
            Ok(found)
        })?;
        let mut by_object = vec![Vec::new(); wanted.len()];
        shares.into_iter().flatten().for_each(|(index, lines)| by_object[index] = lines);
        Ok(by_object)
    }
}
