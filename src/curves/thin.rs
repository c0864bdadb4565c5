//! Chooses the points of a curve that are worth drawing.

/// The indices of the first, last, lowest and highest point in each of `strips` equal strips of `x`, which
/// rises or falls throughout. A plateau keeps both of its ends: either may be the point that a legend quotes.
pub fn thin(x: &[f64], y: &[f64], strips: usize) -> Vec<usize> {
    let mut finite = x.iter().copied().filter(|x| x.is_finite());
    let ends = finite.next().map(|first| (first, finite.next_back().unwrap_or(first)));
    let inner_edges = |(a, b): (f64, f64)| {
        let (low, step) = (a.min(b), (a - b).abs() / strips as f64);
        (1..strips).map(|index| index as f64 * step + low).collect()
    };
    let edges: Vec<f64> = ends.map(inner_edges).unwrap_or_default();
    let (mut kept, mut start) = (Vec::new(), 0);
    while start < x.len() {
        let strip = edges.partition_point(|&edge| edge < x[start]);
        let (below, above) = (strip.checked_sub(1).map(|edge| edges[edge]), edges.get(strip).copied());
        let is_within = |&&x: &&f64| below.is_none_or(|edge| edge < x) && above.is_none_or(|edge| x <= edge);
        let values = &y[start..=start + x[start + 1..].iter().take_while(is_within).count()];
        let (mut lowest, mut highest) = (f64::INFINITY, f64::NEG_INFINITY);
        for &value in values {
            lowest = if value < lowest { value } else { lowest };
            highest = if value > highest { value } else { highest };
        }
        let first = |extreme: f64| values.iter().position(|&value| value == extreme).unwrap_or(0);
        let last = |extreme: f64| values.iter().rposition(|&value| value == extreme).unwrap_or(0);
        let mut chosen = [0, first(lowest), last(lowest), first(highest), last(highest), values.len() - 1];
        chosen.sort_unstable();
        kept.extend(chosen.map(|index| start + index));
        start += values.len();
    }
    kept.dedup();
    kept
}
