//! The `file_name` and `category_name` that some tools add to each result.

use jiter::Jiter;

use crate::base::error::Result;
use crate::base::id::Id;
use crate::dataset::{Builder, Dataset};
use crate::refuse;

/// What one stretch of records calls its images and classes.
#[derive(Debug, Default)]
pub struct Names {
    /// The last image that had a file: its id, the file as JSON spells it, and its number.
    last_image: Option<(Id, Vec<u8>, u32)>,
    /// By class number: its name, and how JSON last spelled that.
    classes: Vec<Option<(String, Vec<u8>)>>,
    /// The first class with two names, and the second.
    renamed: Option<(u32, String)>,
    /// Whether any record had a file.
    pub filed: bool,
}

fn text(json: &[u8]) -> Option<String> {
    Jiter::new(json).next_str().ok().filter(|text| !text.trim().is_empty()).map(str::to_owned)
}

impl Names {
    pub fn image(&mut self, id: Id, file: String, builder: &mut Builder) -> u32 {
        self.filed = true;
        builder.filed_image(id, file)
    }

    pub fn class(&mut self, class: u32, name: String) {
        self.classes.resize(self.classes.len().max(class as usize + 1), None);
        match &mut self.classes[class as usize] {
            Some((held, _)) if *held != name => _ = self.renamed.get_or_insert((class, name)),
            Some(_) => {}
            empty => *empty = Some((name, Vec::new())),
        }
    }

    /// The last image's number, if `json` spells its file and `is_id` accepts its id.
    #[inline]
    pub fn same_image(&self, json: &[u8], is_id: impl Fn(&Id) -> bool) -> Option<u32> {
        self.last_image.as_ref().filter(|last| last.1 == json && is_id(&last.0)).map(|last| last.2)
    }

    /// As [`Self::image`], for a file that is still JSON. None if that is no name.
    pub fn json_image(&mut self, id: Id, json: &[u8], builder: &mut Builder) -> Option<u32> {
        let number = self.image(id.clone(), text(json)?, builder);
        self.last_image = Some((id, json.into(), number));
        Some(number)
    }

    /// As [`Self::class`], for a name that is still JSON. None if that is no name.
    #[inline]
    pub fn json_class(&mut self, class: u32, json: &[u8]) -> Option<()> {
        if !matches!(self.classes.get(class as usize), Some(Some((_, held))) if held == json) {
            self.class(class, text(json)?);
            self.classes[class as usize].as_mut()?.1 = json.into();
        }
        Some(())
    }

    /// Each label with each name that it was given.
    pub fn of_classes(&self, builder: &Builder) -> Vec<(Id, String)> {
        let first =
            (0..).zip(&self.classes).filter_map(|(class, name)| Some((class, name.as_ref()?.0.clone())));
        let all = first.chain(self.renamed.clone());
        all.map(|(class, name)| (builder.classes.ids[class as usize].clone(), name)).collect()
    }
}

impl Dataset {
    /// Names the classes as the records do, and notes whether Ultralytics wrote those.
    pub(super) fn take_names(&mut self, names: Vec<(Id, String)>, filed: bool) -> Result<()> {
        let mut by_label = rustc_hash::FxHashMap::default();
        for (label, name) in &names {
            let held = *by_label.entry(label).or_insert(name);
            if held != name {
                let [label, a, b] =
                    [label.clone(), held.as_str().into(), name.as_str().into()].map(|id| id.quoted());
                refuse!(
                    Classes at self.source, "{}: category_id {label} has both the category_name {a} and {b}; give each class its own id",
                    self.source
                );
            }
        }
        for class in &mut self.classes {
            class.name = by_label.get(&class.label).map(|&name| name.clone()).or(class.name.take());
        }
        // Ultralytics gives a bare file name, its stem as the id, and unnamed classes from 1 up.
        let is_stem = |image: &crate::dataset::Image| {
            image
                .file
                .as_deref()
                .filter(|file| !file.contains(['/', '\\']))
                .and_then(|file| file.rsplit_once('.'))
                .is_some_and(|(stem, _)| match image.id.text() {
                    Some(id) => id == stem,
                    // Python reads the digits of any script.
                    None if !stem.is_ascii() => stem.chars().all(char::is_numeric),
                    None => image.id == Id::parse(stem),
                })
        };
        self.from_ultralytics = filed
            && self.images.iter().all(is_stem)
            && self.classes.iter().all(|class| class.name.is_none() && matches!(class.label, Id::Int(1..)));
        Ok(())
    }
}
