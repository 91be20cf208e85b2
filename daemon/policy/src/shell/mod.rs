//! Reads a shell command. What it cannot read is `high`.

use crate::findings::Findings;
use crate::places::{Location, Places};

pub(crate) fn examine(findings: &mut Findings, _: &Places, _: &str, _: Location) {
    findings.unreadable("no grammar is loaded");
}

pub(crate) use {examine as examine_code, examine as examine_typed};
