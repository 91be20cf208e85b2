//! Gemini CLI.

use super::{Preset, Quirks};
use crate::protocol::Protocol;

pub(super) const PRESET: Preset = Preset {
    name: "gemini",
    command: &["gemini", "--acp", "--approval-mode", "default"],
    protocol: Protocol::Acp,
    mode: None,
    package: "@google/gemini-cli",
    login: "gemini",
    quirks: &Gemini,
};

struct Gemini;

impl Quirks for Gemini {
    /// Gemini reads a file before it writes it, and takes no error of a client's to mean that there is none yet.
    fn takes_file_service(&self) -> bool {
        false
    }
}
