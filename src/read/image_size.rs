//! A picture's size from its header.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use exif::{In, Tag};
use imagesize::ImageType;
use memchr::memmem;

use super::seekable::Seekable;

/// What a picture's name may end in: every type that some release of YOLO lists, and a few more.
pub const EXTENSIONS: [&str; 17] = [
    "jpg", "jpeg", "png", "bmp", "tif", "tiff", "webp", "gif", "jp2", "jpeg2000", "jxl", "heic", "heif",
    "avif", "dng", "mpo", "pfm",
];

type Picture = Seekable;

/// EXIF data is no longer than a JPEG segment. This leaves room for a few other PNG chunks after it.
const TAIL_BYTES: u64 = 68 << 10;
/// The most that is read of one picture.
const MAX_BYTES: u64 = 64 << 20;

#[derive(Clone, Copy)]
pub struct PictureFacts {
    /// Width and height as OpenCV, and so YOLO, sees them: after EXIF rotation.
    pub size: [f64; 2],
    /// Whether a JPEG or a PNG lacks the mark that ends its pixels, as after a broken download.
    pub cut_short: bool,
}

/// None if the header cannot be read. The picture's end is looked at only with `check_end`.
pub fn read(path: &Path, check_end: bool) -> Option<PictureFacts> {
    let mut picture = Picture::new(File::open(path).ok()?);
    let size = size(&mut picture)?;
    Some(PictureFacts { size, cut_short: check_end && lacks_end(&mut picture) == Some(true) })
}

fn size(picture: &mut Picture) -> Option<[f64; 2]> {
    let Ok(kind) = imagesize::reader_type(&mut *picture) else { return jpeg2000(picture) };
    let size = kind.reader_size(picture).ok().filter(|size| size.width > 0 && size.height > 0)?;
    let [width, height] = match kind {
        // The first version of BMP has 16-bit sizes. In later ones, a negative height means top row first.
        ImageType::Bmp if number_at::<4>(picture, 14, true)? == 12 => {
            [number_at::<2>(picture, 18, true)? as f64, number_at::<2>(picture, 20, true)? as f64]
        }
        ImageType::Bmp => [size.width as f64, f64::from(size.height as i32).abs()],
        _ => [size.width as f64, size.height as f64],
    };
    // HEIF and AVIF state their rotation in the container, and `imagesize` has applied it.
    let orientation = match kind {
        ImageType::Jpeg => in_jpeg(picture),
        ImageType::Webp => in_webp(picture),
        ImageType::Png => in_png(picture),
        ImageType::Tiff => in_tiff(picture),
        _ => None,
    };
    Some(if matches!(orientation, Some(5..=8)) { [height, width] } else { [width, height] })
}

fn lacks_end(picture: &mut Picture) -> Option<bool> {
    let end: &[u8] = match number_at::<2>(picture, 0, false)? {
        0xffd8 => b"\xff\xd9",
        0x8950 => b"IEND\xae\x42\x60\x82",
        _ => return None,
    };
    let length = picture.seek(SeekFrom::End(0)).ok().filter(|length| *length <= MAX_BYTES)?;
    if bytes_at(picture, length.saturating_sub(8), 8)?.ends_with(end) {
        return Some(false);
    }
    // Cameras append data after the end mark, and a thumbnail among the segments has an end mark too.
    let pixels = if end.len() == 2 { segments(picture).last()?.1 } else { 0 };
    Some(memmem::find(&bytes_at(picture, pixels, length)?, end).is_none())
}

/// The unsigned number of `N` bytes at `offset`.
fn number_at<const N: usize>(picture: &mut Picture, offset: u64, little_endian: bool) -> Option<u64> {
    let mut bytes = [0; N];
    picture.seek(SeekFrom::Start(offset)).and_then(|_| picture.read_exact(&mut bytes)).ok()?;
    if little_endian {
        bytes.reverse();
    }
    Some(bytes.iter().fold(0, |value, byte| value << 8 | u64::from(*byte)))
}

fn bytes_at(picture: &mut Picture, offset: u64, most: u64) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(most as usize);
    picture.seek(SeekFrom::Start(offset)).and_then(|_| picture.take(most).read_to_end(&mut bytes)).ok()?;
    Some(bytes)
}

fn orientation(read: impl FnOnce(&exif::Reader) -> Result<exif::Exif, exif::Error>) -> Option<u64> {
    let exif = read(exif::Reader::new().continue_on_error(true));
    let exif = exif.or_else(|error| error.distill_partial_result(|_| ())).ok()?;
    exif.get_field(Tag::Orientation, In::PRIMARY)?.value.get_uint(0).map(Into::into)
}

fn in_exif(data: &[u8]) -> Option<u64> {
    orientation(|reader| reader.read_raw(data.strip_prefix(b"Exif\0\0").unwrap_or(data).into()))
}

fn in_webp(picture: &mut Picture) -> Option<u64> {
    picture.rewind().ok()?;
    orientation(|reader| reader.read_from_container(&mut picture.take(MAX_BYTES)))
}

/// The marker, place and length of each of a JPEG's segments, up to the one that starts the pixels.
fn segments(picture: &mut Picture) -> Vec<(u64, u64, u64)> {
    let (mut found, mut at) = (Vec::new(), 2);
    for _ in 0..1024 {
        let Some(head) = number_at::<4>(picture, at, false) else { break };
        let (marker, length) = (head >> 16, head & 0xffff);
        // Fill bytes may stand between segments.
        if !(0xff01..0xffff).contains(&marker) {
            at += 1;
            continue;
        }
        found.push((marker, at + 4, length.saturating_sub(2)));
        at += 2 + length;
        if marker == 0xffda {
            break;
        }
    }
    found
}

fn in_jpeg(picture: &mut Picture) -> Option<u64> {
    let mut application = segments(picture).into_iter().filter(|segment| segment.0 == 0xffe1);
    application.find_map(|(_, at, length)| in_exif(&bytes_at(picture, at, length)?))
}

/// The chunk lies before or after the pixels, which are not read.
fn in_png(picture: &mut Picture) -> Option<u64> {
    let mut chunk = 8;
    for _ in 0..256 {
        match &(number_at::<4>(picture, chunk + 4, false)? as u32).to_be_bytes() {
            b"eXIf" => return in_exif(&bytes_at(picture, chunk + 8, TAIL_BYTES)?),
            b"IDAT" => break,
            _ => chunk += 12 + number_at::<4>(picture, chunk, false)?,
        }
    }
    let tail = picture.seek(SeekFrom::End(0)).ok()?.saturating_sub(TAIL_BYTES).max(chunk);
    let tail = bytes_at(picture, tail, TAIL_BYTES)?;
    memmem::find_iter(&tail, b"eXIf").take(8).find_map(|at| in_exif(&tail[at + 4..]))
}

/// The EXIF library would read the whole file, and knows no BigTIFF.
fn in_tiff(picture: &mut Picture) -> Option<u64> {
    let little = number_at::<1>(picture, 0, true)? == u64::from(b'I');
    let (count, first, stride, value) = if number_at::<2>(picture, 2, little)? == 42 {
        let directory = number_at::<4>(picture, 4, little)?;
        (number_at::<2>(picture, directory, little)?, directory + 2, 12, 8)
    } else {
        let directory = number_at::<8>(picture, 8, little)?;
        (number_at::<8>(picture, directory, little)?, directory + 8, 20, 12)
    };
    // Entries are sorted by tag, and few tags come before the orientation's.
    let mut entries = (0..count.min(32)).map(|index| first + index * stride);
    let entry = entries.find(|&entry| number_at::<2>(picture, entry, little) == Some(0x112))?;
    match number_at::<2>(picture, entry + 2, little)? {
        4 => number_at::<4>(picture, entry + value, little),
        _ => number_at::<2>(picture, entry + value, little),
    }
}

fn jpeg2000(picture: &mut Picture) -> Option<[f64; 2]> {
    let head = bytes_at(picture, 0, 4096).filter(|head| head.starts_with(b"\0\0\0\x0cjP  "))?;
    let header = memmem::find(&head, b"ihdr")? as u64;
    let [height, width] =
        [4, 8].map(|at| number_at::<4>(picture, header + at, false).filter(|size| *size > 0));
    Some([width? as f64, height? as f64])
}
