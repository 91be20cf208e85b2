//! What the host and the guest send each other: a length, and that many bytes.
//!
//! The guest begins with an empty frame. Then the host sends a script, and the guest answers with its exit code, its
//! output and its errors.

use std::io::{self, Read, Write};

pub fn write(port: &mut impl Write, bytes: &[u8]) -> io::Result<()> {
    let length = u32::try_from(bytes.len()).map_err(io::Error::other)?;
    port.write_all(&[&length.to_le_bytes(), bytes].concat())
}

pub fn read(port: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    port.read_exact(&mut length)?;

    let mut bytes = vec![0; u32::from_le_bytes(length) as usize];
    port.read_exact(&mut bytes)?;
    Ok(bytes)
}
