//! How often each image is drawn in each resample.

use multiversion::multiversion;

/// How many resamples go through a class together, as the elements of a vector.
pub const BLOCK: usize = 16;

/// A count in each resample of a block.
pub type BlockCount = [u32; BLOCK];

/// Which resamples to draw. Two rankings that place their images in one pool get the same draws.
pub struct Draws {
    pub resamples: usize,
    pub seed: u64,
    /// How many images are drawn from.
    pub pool: usize,
    /// For each of the ranking's images, its place in the pool.
    pub places: Vec<u32>,
}

/// SplitMix64's output after `step` steps, so that any resample can be drawn without those before it.
#[inline(always)]
fn random(seed: u64, step: u64) -> u64 {
    let mut bits = seed.wrapping_add(step.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

/// How often each image was drawn, in each resample of a block.
pub struct ImageWeights(Vec<[u8; BLOCK]>);

impl ImageWeights {
    pub fn new(draws: &Draws, first: usize) -> Self {
        let mut pool = vec![[0u8; BLOCK]; draws.pool];
        for (slot, resample) in (first..first + BLOCK).enumerate() {
            let seed = random(draws.seed, resample as u64 + 1);
            for draw in 1..=draws.pool as u64 {
                let place = (u128::from(random(seed, draw)) * draws.pool as u128) >> 64;
                // The chance of drawing one image 256 times is below 1e-490.
                pool[place as usize][slot] += 1;
            }
        }
        Self(draws.places.iter().map(|&place| pool[place as usize]).collect())
    }

    #[inline(always)]
    pub fn of(&self, image: u32) -> BlockCount {
        self.0[image as usize].map(u32::from)
    }

    pub fn sum(&self, images: &[u32]) -> BlockCount {
        sum(self, images)
    }
}

#[multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn sum(weights: &ImageWeights, images: &[u32]) -> BlockCount {
    let mut tally = [0; BLOCK];
    for &image in images {
        add(&mut tally, weights.of(image), 1);
    }
    tally
}

#[inline(always)]
pub fn add(tally: &mut BlockCount, counts: BlockCount, times: u32) {
    for slot in 0..BLOCK {
        tally[slot] = tally[slot].wrapping_add(counts[slot].wrapping_mul(times));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_resample_draws_as_many_images_as_there_are() {
        let draws = Draws { resamples: BLOCK, seed: 7, pool: 1000, places: (0..1000).collect() };
        let weights = ImageWeights::new(&draws, 0);
        assert_eq!(weights.sum(&draws.places), [1000; BLOCK]);
        // About 1/e of the images are left out.
        let left_out = weights.0.iter().flatten().filter(|&&weight| weight == 0).count() / BLOCK;
        assert!((355..380).contains(&left_out), "{left_out}");
    }
}
