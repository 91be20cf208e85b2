//! Draws the pictures that users send, and tells whether one that arrived has the same pixels.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::Path;

use image::RgbImage;

/// Every picture is sent from a file of this name.
pub const FILE_NAME: &str = "shot.png";
/// The tally's name for the pictures that reached a model or an agent whole.
pub const SHOWN: &str = "pictures shown whole";
/// A picture of noise with this side takes two pages of a disk, so a full disk can cut it in half.
const SIDE_PIXELS: u32 = 40;

/// Draws the picture that goes with the message `text`.
fn draw(text: &str) -> RgbImage {
    let mut image = RgbImage::new(SIDE_PIXELS, SIDE_PIXELS);
    fastrand::Rng::with_seed(hash(text.as_bytes())).fill(&mut image);
    image
}

/// Writes the picture of the message `text` to `path`.
pub fn save(text: &str, path: &Path) {
    draw(text).save(path).unwrap();
}

/// Returns a digest of the pixels of the picture that goes with the message `text`.
pub fn digest_for(text: &str) -> u64 {
    hash(&draw(text))
}

/// Returns a digest of the pixels in a picture's file, or 0 if the file is damaged.
pub fn digest_of_file(file: &[u8]) -> u64 {
    image::load_from_memory(file).map_or(0, |image| hash(&image.into_rgb8()))
}

fn hash(bytes: &[u8]) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(bytes)
}
