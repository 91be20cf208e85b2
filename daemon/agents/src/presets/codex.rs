//! Codex.

use super::{Preset, Quirks};
use crate::protocol::Protocol;

pub(super) const PRESET: Preset = Preset {
    name: "codex",
    command: &["codex", "app-server"],
    protocol: Protocol::Codex,
    mode: None,
    package: "@openai/codex",
    login: "codex login",
    quirks: &Codex,
};

struct Codex;

impl Quirks for Codex {}
