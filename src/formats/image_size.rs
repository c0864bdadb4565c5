//! An image's size from its header.

use std::fs::File;
use std::io::{BufReader, Read, Seek};
use std::path::Path;

use exif::{In, Tag};
use imagesize::ImageType;

/// EXIF data opens a JPEG and holds at most 64 KiB; without a bound, its absence costs the whole file.
const EXIF_BYTES: u64 = 128 << 10;

/// Width and height as YOLO's loaders see them, that is, after a JPEG's EXIF rotation. None if unreadable.
pub fn read(path: &Path) -> Option<[f64; 2]> {
    let mut reader = BufReader::new(File::open(path).ok()?);
    let kind = imagesize::reader_type(&mut reader).ok()?;
    let size = kind.reader_size(&mut reader).ok().filter(|size| size.width > 0 && size.height > 0)?;
    let [width, height] = [size.width as f64, size.height as f64];
    let quarter_turn = kind == ImageType::Jpeg && matches!(orientation(reader), Some(5..=8));
    Some(if quarter_turn { [height, width] } else { [width, height] })
}

fn orientation(mut reader: BufReader<File>) -> Option<u32> {
    reader.rewind().ok()?;
    let exif = exif::Reader::new().continue_on_error(true).read_from_container(&mut reader.take(EXIF_BYTES));
    let exif = exif.or_else(|error| error.distill_partial_result(|_| ())).ok()?;
    exif.get_field(Tag::Orientation, In::PRIMARY)?.value.get_uint(0)
}
