//! One side of an evaluation, once it is read.

use std::sync::Arc;

use pyo3::prelude::*;

use super::state::{self, Pickle};
use crate::dataset;

#[pyclass(frozen, module = "boxscore._core")]
pub struct Dataset(pub Arc<dataset::Dataset>);

impl From<dataset::Dataset> for Dataset {
    fn from(dataset: dataset::Dataset) -> Self {
        Self(Arc::new(dataset))
    }
}

#[pymethods]
impl Dataset {
    #[new]
    fn new(py: Python, bytes: &[u8]) -> PyResult<Self> {
        state::load(py, bytes).map(Self)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Pickle<'py>> {
        state::pickle::<Self>(py, &self.0)
    }

    #[getter]
    fn geometry(&self) -> &'static str {
        self.0.geometry.name()
    }

    /// None if there is no row to tell by.
    #[getter]
    fn scored_as(&self) -> Option<&'static str> {
        (self.0.boxes() > 0).then(|| self.0.scored_as().name())
    }

    #[getter]
    fn beside_boxes(&self) -> Vec<&'static str> {
        self.0.beside_boxes().map(|geometry| geometry.name()).collect()
    }

    /// How many keypoints an object has, and how many numbers each was given with.
    #[getter]
    fn keypoint_shape(&self) -> Option<(usize, usize)> {
        self.0.keypoints.shape.map(Into::into)
    }

    #[getter]
    fn is_stored(&self) -> bool {
        self.0.store().is_some()
    }

    #[getter]
    fn version(&self) -> u64 {
        self.0.version
    }

    /// An input with no rows may hold any geometry.
    fn may_hold(&self, geometry: &str) -> bool {
        let mut held = [&self.0.geometry].into_iter().chain(&self.0.unread);
        self.0.boxes() == 0 || held.any(|held| held.name() == geometry)
    }

    fn __str__(&self) -> String {
        format!("{} images, {} classes, {} boxes", self.0.images.len(), self.0.classes.len(), self.0.boxes())
    }
}
