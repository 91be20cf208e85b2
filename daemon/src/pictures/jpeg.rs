//! Tells a whole JPEG from one that was cut short.

const MARKER: u8 = 0xff;
const START_OF_SCAN: u8 = 0xda;
const END_OF_IMAGE: u8 = 0xd9;

/// Whether the picture's own data has its end marker. A thumbnail in its header has one too, so the header's segments
/// are passed over by their lengths.
pub(super) fn is_whole(bytes: &[u8]) -> bool {
    let mut rest = bytes.get(2..).unwrap_or_default();
    loop {
        rest = match rest {
            [MARKER, START_OF_SCAN, data @ ..] => return data.windows(2).any(|pair| pair == [MARKER, END_OF_IMAGE]),
            [MARKER, 0xc0..=0xfe, high, low, ..] => {
                rest.get(2 + usize::from(u16::from_be_bytes([*high, *low]))..).unwrap_or_default()
            }
            // Decoders put up with padding between segments.
            [_, after @ ..] => after,
            [] => return false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A header with a thumbnail in it, and then the picture's own data.
    pub const WHOLE: &[u8] = b"\xff\xd8\xff\xe1\x00\x08\xff\xd8\xff\xda\xff\xd9\xff\xff\xda\x00\x02data\xff\xd9";

    #[test]
    fn only_the_pictures_own_end_counts() {
        assert!(is_whole(WHOLE) && is_whole(&[WHOLE, b"a video"].concat()));
        assert!((0..WHOLE.len()).all(|length| !is_whole(&WHOLE[..length])));
    }
}

#[cfg(test)]
mod fuzz {
    #[test]
    fn any_bytes_are_judged() {
        grinta_fuzz::Target::new("JPEG segments", [super::tests::WHOLE]).run(|input, _| super::is_whole(input));
    }
}
