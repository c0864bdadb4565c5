//! VOC XML against roxmltree: where both read a file, they must find the same objects.

#![no_main]

use std::path::Path;

use boxscore::base::id::Id;
use boxscore::dataset::Side;
use boxscore::geometry::BoxFormat;
use boxscore::read::voc;
use boxscore_fuzz::{checks, one_file, plain_numbers, serial};
use roxmltree::{Document, Node};

fn children<'a>(node: Node<'a, 'a>, tag: &'a str) -> impl Iterator<Item = Node<'a, 'a>> {
    node.children()
        .filter(move |child| child.is_element() && child.tag_name().name().eq_ignore_ascii_case(tag))
}

fn only<'a>(node: Node<'a, 'a>, tag: &'a str) -> Option<Node<'a, 'a>> {
    children(node, tag).next().filter(|_| children(node, tag).count() == 1)
}

fn text<'a>(node: Node<'a, 'a>, tag: &'a str) -> Option<&'a str> {
    only(node, tag).filter(|leaf| leaf.children().count() == 1)?.text().map(str::trim)
}

/// Each object's name and corners, if every one has them, once each and in plain text.
fn theirs(xml: &str) -> Option<Vec<(Id, [f64; 4])>> {
    let document = Document::parse(xml).ok()?;
    let object = |object| {
        let bndbox = only(object, "bndbox")?;
        let corners = ["xmin", "ymin", "xmax", "ymax"].into_iter().map(|tag| text(bndbox, tag).unwrap_or(""));
        let name = text(object, "name")?;
        Some((if name.is_ascii() { Id::parse(name) } else { Id::composed(name) }, plain_numbers(corners)?))
    };
    children(document.root_element(), "object").map(object).collect()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let ours = one_file(checks(Side::Truth, BoxFormat::Xyxy, false), |image, builder| {
        voc::file(Path::new(""), bytes, image, builder, serial())
    });
    // roxmltree reads only UTF-8, and rewrites carriage returns.
    let comparable = |xml: &&str| !xml.contains('\r') && (xml.is_ascii() || !xml.contains("encoding"));
    if let (Ok(ours), Some(theirs)) =
        (ours, std::str::from_utf8(bytes).ok().filter(comparable).and_then(theirs))
    {
        assert_eq!(ours.into_iter().map(|row| (row.1, row.2)).collect::<Vec<_>>(), theirs);
    }
});
