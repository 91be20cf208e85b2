//! Tells from two bytes that no secret of some set starts at a position, which is so at nearly every one.

/// For each first byte, a bit for each second byte (modulo 128) that follows it at the start of some secret.
pub(super) struct Openings([u128; 256]);

impl Openings {
    pub const NONE: Self = Self([0; 256]);

    /// Adds the opening of `secret`, which has at least two bytes.
    pub const fn add(&mut self, secret: &[u8]) {
        self.0[secret[0] as usize] |= 1 << (secret[1] & 127);
    }

    /// Returns whether one of the secrets may start at `at`.
    pub fn may_start(&self, text: &[u8], at: usize) -> bool {
        let seconds = self.0[text[at] as usize];
        seconds != 0 && (at + 1 == text.len() || seconds >> (text[at + 1] & 127) & 1 == 1)
    }
}
