//! What the rows that were read come to: a survey, a window of a sorted table, or the whole dataset.

use super::{RowReader, Stated};
use crate::base::error::{Result, Warning};
use crate::base::id::Id;
use crate::base::parallel::Workers;
use crate::dataset::{Builder, Dataset, Image, Listing, Origin, Side};
use crate::read::table::cells;
use crate::read::table::header::class_advice;
use crate::read::table::known::Lookup;
use crate::read::table::survey::{SampledImage, Survey};

impl RowReader<'_> {
    fn described(&self, id: &Id, number: Option<u32>, sized: bool) -> Image {
        let stated = number.and_then(|number| self.stated.get(number as usize));
        Image {
            file: stated.and_then(|stated| cells::file_among(stated.names.as_deref()?)),
            size: stated.and_then(|stated| stated.size).filter(|_| sized),
            ..Image::new(id.clone())
        }
    }

    fn all_images(&self, sized: bool) -> Vec<Image> {
        (0..)
            .zip(&self.images.interner.ids)
            .map(|(number, id)| self.described(id, Some(number), sized))
            .collect()
    }

    /// Lets go of the rows so far, which a survey does not need.
    pub fn forget_rows(&mut self) {
        self.builder.forget_rows();
    }

    /// What these rows add to the survey of their table.
    pub fn survey(&self, with_images: bool) -> Survey {
        let (ids, [boxless, classless]) = (&self.images.interner.ids, self.warnings(self.builder.offered()));
        let names_file = |stated: &Stated| stated.names.as_deref().and_then(cells::file_among).is_some();
        Survey {
            has_names: ids.iter().any(|id| id.text().is_some()) || self.stated.iter().any(names_file),
            images: if with_images { self.all_images(false) } else { Vec::new() },
            first_image: ids.first().map(|id| self.described(id, Some(0), false)),
            sample: SampledImage::among(ids, self.survey.rows),
            warnings: [Builder::dropped_warning(std::slice::from_ref(&self.builder)), boxless, classless],
            ..self.survey.clone()
        }
    }

    /// The survey of these rows, and their dataset if that survey were the whole table's.
    pub fn finish_chunk(self, workers: Workers) -> Result<(Survey, Dataset)> {
        let survey = self.survey(false);
        let dataset = RowReader { whole: Some(&survey), ..self }.finish(workers)?;
        Ok((survey, dataset))
    }

    fn warnings(&self, boxes: usize) -> [Option<Warning>; 2] {
        let (source, (count, place)) = (self.source, &self.boxless);
        let boxless = (*count > 0).then(|| {
            let message = format!(
                "row(s) have a class but no box (first, {place}), and only list their image; fill in the box \
                 if there is an object"
            );
            Warning::new("boxless-rows", *count, message)
        });
        let classless = self.possible_labels.as_ref().filter(|titles| !titles.is_empty()).map(|titles| {
            let message = format!(
                "box(es) in {source} count as one class, since no column is named label or class; {}",
                class_advice(titles, self.checks.side)
            );
            Warning::new("no-class-column", boxes, message)
        });
        [boxless, classless]
    }

    /// Hands over the rows since the last cut, and forgets their images but for the one with the highest id,
    /// which it also returns. None if the images are more than integer ids.
    pub fn cut(&mut self, workers: Workers) -> Result<Option<(Dataset, i64)>> {
        let integer = |id: &Id| if let Id::Int(id) = *id { Some(id) } else { None };
        let highest =
            self.images.interner.ids.iter().try_fold(i64::MIN, |most, id| Some(most.max(integer(id)?)));
        let Some(open) = highest.filter(|_| self.stated.is_empty()) else { return Ok(None) };
        let builder = self.builder.cut(&Id::Int(open));
        let dataset = self.dataset(builder, workers);
        let is_named = !std::mem::take(&mut self.images).interner.ids.is_empty();
        if is_named {
            self.images.interner.int(open);
        }
        self.scratch.images = Lookup::default();
        Ok(Some((dataset?, open)))
    }

    pub fn finish(mut self, workers: Workers) -> Result<Dataset> {
        let mut builder = std::mem::replace(&mut self.builder, Builder::new(self.checks, String::new(), 0));
        match self.whole {
            // Classes are joined by which of them have rows, so a shard counts as having all of its table's.
            Some(whole) => whole.classes.iter().for_each(|class| _ = builder.classes.id(&class.label)),
            None => self.survey.check(self.source, self.checks.side, self.options.split.as_deref())?,
        }
        self.dataset(builder, workers)
    }

    fn dataset(&self, builder: Builder, workers: Workers) -> Result<Dataset> {
        let Self { source, checks, options, .. } = *self;
        let survey = self.whole.unwrap_or(&self.survey);
        if survey.sizes_images {
            self.size_conflict.clone()?;
        }
        let listed = |id| self.described(id, self.images.interner.get_alike(id), survey.sizes_images);
        let images = match &options.image_ids {
            Some(ids) => ids.iter().map(listed).collect(),
            None => self.all_images(survey.sizes_images),
        };
        // A predicted image that the chosen split lacks is likelier another split's than a background image.
        let is_one_split = checks.side == Side::Truth && options.split.is_some() && survey.splits.len() > 1;
        let complete = options.image_ids.is_some() || is_one_split;
        let listing = Listing { images, complete, classes: survey.named_classes(), exact_ids: false };
        let warnings = self.warnings(builder.offered());
        let mut dataset =
            Dataset::assemble(source, checks, Origin::Records, listing, vec![builder], workers)?;
        dataset.warnings.extend(warnings.into_iter().flatten());
        dataset.normalized = survey.normalized();
        dataset.classless.clone_from(&self.possible_labels);
        dataset.unread.clone_from(&self.beside_boxes);
        self.columns.check_geometry(&mut dataset, options)?;
        Ok(dataset)
    }
}
