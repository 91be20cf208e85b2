//! Output that was dropped on its way to a terminal. Half a secret is not recognised, so both sides of a gap go too.

use grinta_policy::Masker;

/// CAN, which also ends an escape sequence that the gap cut short. The emulator erases the line before it.
pub(super) const GAP: u8 = 0x18;

/// Says what to feed a terminal for each piece of its output, and for each gap between two.
pub struct Gaps {
    masker: Masker,
    after_gap: bool,
}

impl Gaps {
    pub fn new(masker: Masker) -> Self {
        Self { masker, after_gap: false }
    }

    pub fn output<'a>(&mut self, bytes: &'a [u8]) -> &'a [u8] {
        if std::mem::take(&mut self.after_gap) { self.masker.stream().bridge(bytes).1 } else { bytes }
    }

    pub fn dropped(&mut self, bytes: u64) -> String {
        self.after_gap = true;
        format!("{}[at least {bytes} bytes lost]\r\n", char::from(GAP))
    }
}
