//! The texts of a dataset that may hold a path and play no part in any number.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Dataset, Side};

impl Dataset {
    /// Once the sides are joined, an image has the truth's id. The predictions' own then only names a file.
    pub fn files(&self) -> impl Iterator<Item = &str> {
        let ids =
            self.images.iter().filter(|_| self.side == Side::Predictions).filter_map(|image| image.id.text());
        let named = self.images.iter().chain(&*self.sizes).map(|image| &image.file);
        named.chain(&*self.pictures).filter_map(Option::as_deref).chain(ids)
    }

    pub fn picture(&self, image: u32) -> Option<&str> {
        self.pictures.get(image as usize)?.as_deref()
    }

    pub fn messages(&self) -> impl Iterator<Item = &str> {
        let places = self.rows.blocks.iter().map(|block| block.place.as_str());
        places.chain(self.warnings.iter().map(|warning| warning.message.as_str()))
    }

    /// Replaces the source, and each file name and message, that `changes` has.
    pub fn reword(&mut self, changes: &HashMap<String, String>) {
        for image in Arc::make_mut(&mut self.images).iter_mut().filter(|_| self.side == Side::Predictions) {
            if let Some(short) = image.id.text().and_then(|id| changes.get(id)) {
                image.id = short.as_str().into();
            }
        }
        let images = Arc::make_mut(&mut self.images).iter_mut().chain(Arc::make_mut(&mut self.sizes));
        let texts = (images.filter_map(|image| image.file.as_mut()))
            .chain(Arc::make_mut(&mut self.pictures).iter_mut().flatten())
            .chain(Arc::make_mut(&mut self.rows).blocks.iter_mut().map(|block| &mut block.place))
            .chain(self.warnings.iter_mut().map(|warning| &mut warning.message))
            .chain([&mut self.source]);
        for text in texts {
            *text = changes.get(text).unwrap_or(text).clone();
        }
    }
}
