//! An image's size from its header.

use std::fs::File;
use std::io::{BufReader, Read, Seek};
use std::path::Path;

use exif::{In, Tag};
use imagesize::ImageType;

/// Width and height as OpenCV, and so YOLO, sees them: after EXIF rotation. None if unreadable.
pub fn read(path: &Path) -> Option<[f64; 2]> {
    let mut reader = BufReader::new(File::open(path).ok()?);
    let kind = imagesize::reader_type(&mut reader).ok()?;
    let size = kind.reader_size(&mut reader).ok().filter(|size| size.width > 0 && size.height > 0)?;
    let [width, height] = [size.width as f64, size.height as f64];
    let quarter_turn = matches!(orientation(reader, kind), Some(5..=8));
    Some(if quarter_turn { [height, width] } else { [width, height] })
}

fn orientation(mut reader: BufReader<File>, kind: ImageType) -> Option<u32> {
    // Without a bound, the absence of EXIF data would cost the whole file. Only WebP puts it last.
    let bound = match kind {
        ImageType::Jpeg | ImageType::Png => 128 << 10,
        ImageType::Webp => 64 << 20,
        _ => return None,
    };
    reader.rewind().ok()?;
    let exif = exif::Reader::new().continue_on_error(true).read_from_container(&mut reader.take(bound));
    let exif = exif.or_else(|error| error.distill_partial_result(|_| ())).ok()?;
    exif.get_field(Tag::Orientation, In::PRIMARY)?.value.get_uint(0)
}
