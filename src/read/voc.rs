//! PASCAL VOC annotations: an XML file per image.

use std::path::Path;

use encoding_rs::Encoding;
use quick_xml::Reader;
use quick_xml::escape::resolve_xml_entity;
use quick_xml::events::Event;

use super::columns::{boolean, number};
use super::folder::Folder;
use super::{ReadOptions, text};
use crate::base::error::{Result, excerpt};
use crate::base::id::Id;
use crate::base::parallel::Workers;
use crate::dataset::{Builder, Dataset, Origin, Row};
use crate::geometry::{BoxFormat, Fault};
use crate::protocol::{DIFFICULT, Flags};
use crate::refuse;

const MAX_DEPTH: usize = 200;
const CORNERS: [&str; 4] = ["xmin", "ymin", "xmax", "ymax"];

pub fn read(folder: Folder, options: &ReadOptions, workers: Workers) -> Result<Dataset> {
    let checks = options.box_checks(BoxFormat::Xyxy);
    let (scanned, builders) = folder.read_each(checks, false, workers, |path, bytes, image, builder| {
        file(path, bytes, image, builder, workers)
    })?;
    // The size in the XML overrules the picture's.
    let sizes = scanned.iter().map(|image| image.findings.flatten().or(image.size));
    folder.assemble(checks, Origin::AnnotationFiles, sizes, builders, workers)
}

/// Adds one file's objects, and returns the image's size.
pub fn file(
    path: &Path,
    bytes: &[u8],
    image: u32,
    builder: &mut Builder,
    workers: Workers,
) -> Result<Option<[f64; 2]>> {
    let annotation = Annotation::parse(bytes, workers);
    workers.check()?;
    let annotation =
        annotation.or_else(|fault| refuse!(Format at path.display(), "{}: {fault}", path.display()))?;
    builder.enter(format!("{}, object", path.display()));
    // Some tools mark an image with no objects by one empty <object>.
    for (record, object) in
        (1..).zip(&annotation.objects).filter(|(_, object)| **object != VocObject::default())
    {
        match object.row(builder) {
            Ok(row) => builder.push(record, image, row),
            Err(fault) => builder.reject(record, fault)?,
        }
    }
    let [width, height] =
        annotation.size.map(|text| number("", &text).ok().filter(|size| *size > 0.0 && size.is_finite()));
    Ok(width.zip(height).map(Into::into))
}

/// A declaration that can be read as ASCII is wrong if it claims UTF-16, as .NET's often do.
fn declared_encoding(bytes: &[u8]) -> Option<&'static Encoding> {
    match Reader::from_reader(bytes.trim_ascii_start()).read_event().ok()? {
        Event::Decl(declaration) => declaration.encoder().filter(|encoding| encoding.is_ascii_compatible()),
        _ => None,
    }
}

#[derive(Default, PartialEq)]
struct VocObject {
    name: String,
    difficult: String,
    corners: [Option<String>; 4],
}

impl VocObject {
    fn row(&self, builder: &mut Builder) -> Fault<Row> {
        let [a, b, c, d] = [0, 1, 2, 3].map(|i| match &self.corners[i] {
            Some(text) => number(CORNERS[i], text),
            None => Err(format!("<bndbox> has no <{}>; add it", CORNERS[i])),
        });
        let flags = DIFFICULT * Flags::from(boolean("difficult", &self.difficult)?);
        let row = Row { coordinates: [a?, b?, c?, d?], value: f64::NAN, class: 0, flags };
        if !builder.checks.accepts(&row) {
            return Err(builder.checks.fault(&row, "bndbox"));
        }
        if self.name.is_empty() {
            return Err("<name> is missing; give the object's class".into());
        }
        Ok(Row { class: builder.classes.id(&Id::label(&self.name)), ..row })
    }
}

#[derive(Default)]
struct Annotation {
    size: [String; 2],
    objects: Vec<VocObject>,
}

impl Annotation {
    /// An interrupt comes back as a fault, so the caller must check for one itself.
    fn parse(bytes: &[u8], workers: Workers) -> Fault<Self> {
        let malformed = |error: &dyn std::fmt::Display| {
            format!(
                "it is not well-formed XML in its declared encoding: {}; repair it",
                excerpt(&error.to_string())
            )
        };
        let xml = text::decode(bytes, declared_encoding(bytes), false)
            .map_err(|garbled| malformed(&format!("some bytes are not {}", garbled.encoding)))?;
        let mut reader = Reader::from_str(&xml);
        reader.config_mut().expand_empty_elements = true;
        let (mut annotation, mut path, mut text) = (Self::default(), Vec::<String>::new(), String::new());
        let (mut rooted, mut events) = (false, 0);
        loop {
            match reader.read_event().map_err(|error| malformed(&error))? {
                Event::Start(_) if path.len() == MAX_DEPTH => {
                    return Err(format!("elements nest past the limit of {MAX_DEPTH} deep"));
                }
                Event::Start(_) if rooted && path.is_empty() => {
                    return Err("it has a second root element; give each image its own file".into());
                }
                Event::Start(tag) => {
                    path.push(tag.local_name().as_ref().to_ascii_lowercase());
                    annotation.open(&path)?;
                    rooted = true;
                    text.clear();
                }
                Event::End(_) => {
                    annotation.close(&path, text.trim())?;
                    path.pop();
                }
                Event::Text(part) => text.push_str(&part),
                Event::CData(part) => text.push_str(&part),
                Event::GeneralRef(name) => match (name.resolve_char_ref(), resolve_xml_entity(&name)) {
                    (Ok(Some(character)), _) => text.push(character),
                    (_, Some(known)) => text.push_str(known),
                    _ => {
                        return Err(format!(
                            "the entity &{}; is not one of XML's own, and is never expanded; write it out",
                            excerpt(&name)
                        ));
                    }
                },
                Event::Eof if rooted && path.is_empty() => return Ok(annotation),
                Event::Eof => return Err("it is empty or truncated; write it again".into()),
                _ => {}
            }
            events += 1;
            workers.check_at(events).map_err(|error| error.to_string())?;
        }
    }

    fn open(&mut self, path: &[String]) -> Fault<()> {
        match path {
            [root] if root != "annotation" => {
                return Err(format!("its root is <{}>, where VOC has <annotation>", excerpt(root)));
            }
            [_, tag] if tag == "object" => self.objects.push(VocObject::default()),
            [_, group, .., tag] if group != "object" && tag == "object" => {
                return Err(format!(
                    "its objects lie inside <{}>; move them up to <annotation>",
                    excerpt(group)
                ));
            }
            _ => {}
        }
        Ok(())
    }

    /// Whole paths are compared, so that a `<part>`'s name and box are never taken for its object's.
    fn close(&mut self, path: &[String], text: &str) -> Fault<()> {
        let tags = [1, 2, 3, 4].map(|depth| path.get(depth).map_or("", String::as_str));
        match (tags, self.objects.last_mut()) {
            (["size", "width", "", _], _) => self.size[0] = text.into(),
            (["size", "height", "", _], _) => self.size[1] = text.into(),
            (["object", "name", "", _], Some(object)) => object.name = text.into(),
            (["object", "difficult", "", _], Some(object)) => object.difficult = text.into(),
            (["object", "bndbox", tag, ""], Some(object)) => {
                if let Some(corner) = CORNERS.iter().position(|corner| *corner == tag)
                    && object.corners[corner].replace(text.into()).is_some()
                {
                    return Err(format!(
                        "object {} has two boxes; give each its own <object>",
                        self.objects.len()
                    ));
                }
            }
            _ => {}
        }
        Ok(())
    }
}
