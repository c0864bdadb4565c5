//! Encodes RGB pixels as a PNG file.

use std::io::Write;

use flate2::write::ZlibEncoder;
use flate2::{Compression, Crc};

const METRES_PER_INCH: f64 = 0.0254;

pub fn encode(pixels: &[[u8; 3]], width: usize, dpi: f64) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::new(2));
    for row in pixels.chunks_exact(width) {
        // The 0 means no filter. A plot has few colours, and their differences compress no better.
        encoder
            .write_all(&[0])
            .and_then(|()| encoder.write_all(row.as_flattened()))
            .expect("it is in memory");
    }
    let data = encoder.finish().expect("it is in memory");

    let [width, height] = [width, pixels.len() / width].map(|side| (side as u32).to_be_bytes());
    let density = ((dpi / METRES_PER_INCH).round() as u32).to_be_bytes();
    let mut file = b"\x89PNG\r\n\x1a\n".to_vec();
    chunk(&mut file, b"IHDR", &[&width[..], &height, &[8, 2, 0, 0, 0]].concat());
    // A later save knows the file as its own by this text in this place.
    chunk(&mut file, b"tEXt", b"Software\0boxscore");
    chunk(&mut file, b"pHYs", &[&density[..], &density, &[1]].concat());
    chunk(&mut file, b"IDAT", &data);
    chunk(&mut file, b"IEND", &[]);
    file
}

fn chunk(file: &mut Vec<u8>, kind: &[u8; 4], data: &[u8]) {
    let mut crc = Crc::new();
    crc.update(kind);
    crc.update(data);
    for part in [&(data.len() as u32).to_be_bytes(), kind, data, &crc.sum().to_be_bytes()] {
        file.extend_from_slice(part);
    }
}
