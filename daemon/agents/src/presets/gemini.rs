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

impl Quirks for Gemini {}
