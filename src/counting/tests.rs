//! Searches on samples that are held in a list, with counts that no test could match boxes for.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::question::Sorter;
use super::*;
use crate::base::id::Id;
use crate::curves::sweep::mean_curve;
use crate::curves::threshold;
use crate::dataset::Class;
use crate::ledger::ClassCounts;

const LIMITS: Limits = Limits { cells: 64, listed: 2000, whole: 1000 };

/// Checks the search against the whole curve, and returns its passes.
fn passes(samples: &[(f64, bool)], positives: u64, target: Target) -> Result<usize> {
    let workers = Workers::new(Some(1), None);
    let sweep = Sweep::from_samples(samples, positives as f64, workers)?;
    let class = Class { label: Id::Int(0), name: None };
    let counts = LedgerCounts {
        images: 1,
        sized: true,
        classes: vec![ClassCounts {
            class,
            positives: vec![positives],
            predictions: samples.len(),
            frequency: None,
        }],
        warnings: Vec::new(),
        score_range: sweep.score_range().map(Into::into),
    };
    let keys: Vec<_> = samples.iter().map(|&(score, hit)| (falling(score), hit)).collect();
    let passes = AtomicUsize::new(0);
    let answer = |question: &Question| {
        let mut answer = question.blank();
        Sorter::new(question).add(0, &keys, &mut answer);
        assert!(answer.lists.iter().flatten().map(Vec::len).sum::<usize>() <= LIMITS.listed / 2);
        answer
    };
    let pass = |questions: &[Question]| {
        passes.fetch_add(1, Relaxed);
        Ok(questions.iter().map(answer).collect())
    };
    let counter = Counter { counts: &counts, limits: LIMITS, workers, pass: &pass };
    let curves = [mean_curve(&[&sweep], 1.0, workers)?, sweep.curve(1.0)];
    for (best, curve) in counter.best(0, &[None, Some(0)], 1.0, target)?.iter().zip(curves) {
        let (index, reached) = threshold::best(&curve, target).expect("there are samples");
        assert_eq!((best.confidence, best.reached), (curve.confidence[index], reached));
        assert_eq!(best.sweeps[0].counts_at(best.confidence), (curve.tp[index], curve.fp[index]));
    }
    Ok(passes.into_inner())
}

fn falling_scores(count: usize, is_hit: impl Fn(usize) -> bool) -> Vec<(f64, bool)> {
    (0..count).map(|index| (1.0 - index as f64 / count as f64, is_hit(index))).collect()
}

#[test]
fn a_level_curve_is_read_in_parts() -> Result<()> {
    // From the thousandth prediction on, F1 is a half after every hit.
    let samples = falling_scores(20_000, |index| index < 1000 || index % 4 == 3);
    assert!(passes(&samples, 3000, Target::default())? > 10);
    Ok(())
}

#[test]
fn a_curve_that_creeps_up_by_less_than_the_slack_ends_where_the_rule_does() -> Result<()> {
    for count in 5000..5007 {
        let samples = falling_scores(count, |index| index % 3 > 0);
        assert!(passes(&samples, 7_000_000_000_000, Target::default())? > 5);
    }
    Ok(())
}

#[test]
fn ties_and_curves_without_hits_take_few_passes() -> Result<()> {
    let target = Target { min_precision: Some(0.9), ..Target::default() };
    let tied: Vec<_> = (0..20_000).map(|index| (0.5, index % 3 == 0)).collect();
    assert_eq!(passes(&tied, 9000, target)?, 1);
    for positives in [0, 9] {
        assert!(passes(&falling_scores(20_000, |_| false), positives, target)? <= 4);
    }
    Ok(())
}

#[test]
fn scores_that_crowd_at_any_scale_are_told_apart() -> Result<()> {
    let crowd = (0..9000).map(|index| (f64::from_bits(5 + index), index > 4000));
    let ladder = (-300..300).map(|power| (10f64.powi(power) * f64::from(power).signum(), false));
    let samples: Vec<_> = crowd.chain(ladder).chain([(f64::MAX, false), (f64::MIN, true)]).collect();
    assert!(passes(&samples, 6000, Target::default())? <= 40);
    Ok(())
}
