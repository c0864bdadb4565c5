//! The sets of vector instructions that this processor has, so that tests can try each.

use fearless_simd::Level;

pub fn levels() -> Vec<Level> {
    let best = Level::new();
    #[cfg(target_arch = "x86_64")]
    let lower = [best.as_avx2().map(Level::Avx2), best.as_sse4_2().map(Level::Sse4_2)];
    #[cfg(not(target_arch = "x86_64"))]
    let lower = [None];
    [best, Level::baseline()].into_iter().chain(lower.into_iter().flatten()).collect()
}
