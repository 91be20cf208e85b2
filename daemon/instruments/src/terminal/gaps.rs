//! Output that was dropped on its way to a terminal. Half a secret is not recognised, so both sides of a gap go too.

use grinta_policy::Masker;

/// Stands for a gap. It is CAN, which ends an escape sequence that was cut short. The emulator erases its line.
pub(super) const GAP: u8 = 0x18;

/// Says what to feed a terminal for each piece of its output, and for each gap between two.
pub struct Gaps {
    masker: Masker,
    after_gap: bool,
}

impl Gaps {
    /// Begins at the start of a terminal's output.
    pub fn new(masker: Masker) -> Self {
        Self { masker, after_gap: false }
    }

    /// Returns the part of `bytes` to feed. Right after a gap, that leaves out what could be the end of a secret.
    pub fn output<'a>(&mut self, bytes: &'a [u8]) -> &'a [u8] {
        if !self.after_gap {
            return bytes;
        }
        self.after_gap = false;
        self.masker.stream().bridge(bytes).1
    }

    /// Returns what to feed in place of this many lost bytes.
    pub fn dropped(&mut self, bytes: u64) -> String {
        self.after_gap = true;
        format!("{}[at least {bytes} bytes lost]\r\n", char::from(GAP))
    }
}
