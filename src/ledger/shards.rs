//! Matches a cluster's shards apart, and then refuses and warns as one machine would of the whole.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Batch, Findings, Ledger};
use crate::base::error::Result;
use crate::base::id::Id;
use crate::base::parallel::Workers;
use crate::dataset::{Dataset, Row};
use crate::join::{Join, JoinedShard, ShardPlan, UnknownImages, check_difficult};
use crate::read::table::Survey;

/// What one shard shows of the rules that only the whole input settles.
#[derive(Default)]
pub struct ShardFindings {
    pub(crate) predictions: usize,
    pub(crate) difficult: usize,
    pub(crate) unknown: UnknownImages,
    pub(crate) first_unknown: Option<(String, u64)>,
    /// Whether all of its boxes could be fractions, and whether they plainly are, though given as pixels.
    pub(crate) could_be_fractions: bool,
    pub(crate) undeclared_fractions: bool,
    /// As [`Join::unsized_image`].
    pub(crate) unsized_image: Option<(Id, bool)>,
    pub(crate) matching: Findings,
}

impl ShardFindings {
    /// Matches a shard by the rules of `ledger`. Its batch has no warnings, and there is none if the whole
    /// is sure to be refused.
    pub fn matched(
        ledger: &Ledger,
        (plan, shard): (&ShardPlan, usize),
        truth: Arc<Dataset>,
        predictions: &Dataset,
        workers: Workers,
    ) -> Result<(Option<Batch>, Self)> {
        let difficult = truth.difficult();
        let JoinedShard { join, ids, unknown, first_unknown } =
            plan.join(shard, truth, predictions, &ledger.options, workers)?;
        let Some(mut join) = join else {
            return Ok((None, Self { difficult, unknown, first_unknown, ..Self::default() }));
        };
        let predicted =
            join.images.iter().filter_map(|image| image.predictions).map(|at| predictions.boxes_in(at)).sum();
        let could_be_fractions =
            join.truth.all_rows().chain(predictions.all_rows()).all(Row::could_be_fractions);
        let undeclared_fractions = join.undeclared_fractions();
        let unsized_image = join.unsized_image().map(|(image, mixed)| (ids[image].clone(), mixed));
        // Preparing would check each image's shapes, which matching a part does too.
        let images = std::mem::take(&mut join.images);
        join.prepare(&ledger.protocol, &[], &mut Vec::new(), workers)?;
        let (batch, matching) = Batch::part(Join { images, ..join }, ids, &ledger.protocol, workers)?;
        let findings = Self {
            predictions: predicted,
            difficult,
            unknown,
            first_unknown,
            could_be_fractions,
            undeclared_fractions,
            unsized_image,
            matching,
        };
        Ok((Some(batch.sealed(false, false)), findings))
    }

    /// A batch with no images, and the warnings of the whole. `shards` are in order. `sides` are read as a
    /// shard's are, but have no rows.
    pub fn concluded(
        ledger: &Ledger,
        shards: &[&Self],
        [truth, predictions]: [Arc<Dataset>; 2],
        surveys: [&Survey; 2],
        workers: Workers,
    ) -> Result<Batch> {
        let Ledger { protocol, options, .. } = ledger;
        let mut warnings =
            Vec::from_iter(surveys.iter().flat_map(|survey| &survey.warnings).flatten().cloned());
        if options.default_protocol {
            check_difficult(&truth, shards.iter().map(|shard| shard.difficult).sum())?;
        }

        let ranks: FxHashMap<_, _> = surveys[1].places.iter().zip(0..).collect();
        let mut in_input_order = shards.to_vec();
        in_input_order
            .sort_by_key(|shard| shard.first_unknown.as_ref().map(|(place, row)| (ranks.get(place), row)));
        let mut unknown = UnknownImages::default();
        in_input_order.iter().for_each(|shard| unknown.merge(&shard.unknown));
        unknown.check(&truth, surveys[0].first_image.as_ref(), &predictions, options, &mut warnings)?;

        let mut join = Join::of_images(truth, predictions, Vec::new(), options)?;
        let undeclared_fractions = shards.iter().all(|shard| shard.could_be_fractions)
            && shards.iter().any(|shard| shard.undeclared_fractions);
        let unsized_images = shards.iter().filter_map(|shard| shard.unsized_image.as_ref());
        let unsized_image = unsized_images.min_by_key(|(_, mixed)| !mixed).map(|(id, mixed)| (id, *mixed));
        join.check_units(protocol, undeclared_fractions, unsized_image)?;

        let mut matching = Findings::default();
        shards.iter().for_each(|shard| matching.merge(shard.matching.clone()));
        warnings.extend(matching.warnings(protocol)?);
        join.prepare(protocol, &[], &mut Vec::new(), workers)?;
        let (batch, _) = Batch::part(join, Vec::new(), protocol, workers)?;
        Ok(Batch {
            sized: unsized_image.is_none() && !undeclared_fractions,
            warnings,
            ..batch.sealed(false, false)
        })
    }
}
