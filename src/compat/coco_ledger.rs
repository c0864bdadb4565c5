//! The ledger of a selection of images and classes, as `COCOeval` makes one.

use std::sync::Arc;

use crate::base::error::Result;
use crate::base::id::Id;
use crate::base::parallel::Workers;
use crate::dataset::Dataset;
use crate::join::{Join, Options, Selection};
use crate::ledger::{Batch, Ledger};
use crate::protocol::Protocol;

impl Ledger {
    /// Images and classes are numbered by their positions in the selection. The ledger keeps no boxes, so
    /// their join is returned beside it.
    pub fn of_selection(
        protocol: Protocol,
        truth: Arc<Dataset>,
        predictions: Arc<Dataset>,
        selection: Selection,
        workers: Workers,
    ) -> Result<(Self, Option<Join>)> {
        let (join, ids) = selection.join(truth, predictions);
        let mut batch = Batch::matched(join, ids, Vec::new(), &protocol, workers)?;
        // Equal scores rank by image id, and pycocotools ranks them in the order of its selection.
        let ids = (0..batch.ids.len() as i64).map(Id::Int).collect();
        let mut ledger = Self::new(protocol, Options::default());
        let join = batch.boxes.take();
        ledger.extend(&[Arc::new(Batch { ids, ..batch })])?;
        Ok((ledger, join))
    }
}
