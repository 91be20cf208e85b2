//! The arguments of the `terminal` tool. Its schema has each optional field's doc comment, or a shorter text.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::time::Duration;

use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Error, Size};

pub(super) const DEFAULT_SIZE: Size = Size { rows: 30, columns: 120 };
const ROWS: RangeInclusive<u16> = 2..=200;
const COLUMNS: RangeInclusive<u16> = 20..=500;
/// More text, or more keys, in one call is refused.
const MAX_TEXT_BYTES: usize = 64 << 10;
const MAX_KEYS: usize = 200;
const DEFAULT_QUIET: Duration = Duration::from_millis(400);
const DEFAULT_WAIT: Duration = Duration::from_secs(10);
/// A longer wait is cut to this.
const MAX_WAIT: Duration = Duration::from_secs(600);

/// What a call does to a terminal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "documented variants would turn the schema from a plain list into a `oneOf`")]
pub enum Action {
    Open,
    Send,
    #[default]
    Read,
    Resize,
    Close,
}

/// A hint about a program that the default does not suit.
///
/// `Auto` gives new lines, or the screen while a full-screen program has it. `Screen` always gives the screen, for a
/// program that redraws in place. `Plain` sets `TERM=dumb`, for one that wants more than the emulator has.
#[allow(missing_docs, reason = "documented variants would turn the schema from a plain list into a `oneOf`")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    #[default]
    Auto,
    Screen,
    Plain,
}

/// One call of the `terminal` tool.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Request {
    /// What to do.
    pub action: Action,
    /// The id that open gave. Optional if one terminal is open.
    #[schemars(description = "From open. Optional if one is open.")]
    pub id: Option<String>,
    /// The command to open. Default: a shell.
    #[schemars(description = "For open. Default: a shell.")]
    pub command: Option<String>,
    /// The directory to open it in.
    #[schemars(description = "")]
    pub cwd: Option<PathBuf>,
    /// screen always returns the screen. plain (for open) sets TERM=dumb, if output is garbled.
    #[schemars(description = "plain (for open) sets TERM=dumb, if output is garbled.")]
    pub mode: Option<Mode>,
    /// The terminal's height.
    #[schemars(description = "")]
    pub rows: Option<u16>,
    /// The terminal's width.
    #[schemars(description = "")]
    pub columns: Option<u16>,
    /// The text to send. End it with \n to press Enter.
    #[serde(alias = "input")]
    pub text: Option<String>,
    /// Keys to send after text: enter, tab, escape, up, page_down, f1, ctrl+c, alt+x, ...
    pub keys: Option<Vec<String>>,
    /// A regex to wait for in the new output.
    pub wait_for: Option<String>,
    /// The silence that ends the wait. Default 400.
    #[schemars(description = "Default 400.")]
    pub quiet_ms: Option<u64>,
    /// The longest wait. Default 10.
    #[schemars(description = "Default 10.")]
    pub timeout_seconds: Option<u64>,
}

/// When a call stops waiting for output.
pub(super) struct Until {
    pub pattern: Option<Regex>,
    pub quiet: Duration,
    pub limit: Duration,
}

impl Request {
    /// The longest that the call waits for output.
    pub fn wait_limit(&self) -> Duration {
        self.timeout_seconds.map_or(DEFAULT_WAIT, Duration::from_secs).min(MAX_WAIT)
    }

    pub(super) fn until(&self) -> Result<Until, Error> {
        let pattern = self.wait_for.as_deref().filter(|pattern| !pattern.is_empty());
        let pattern = pattern.map(|pattern| RegexBuilder::new(pattern).multi_line(true).build()).transpose();
        Ok(Until {
            pattern: pattern.map_err(|error| Error::failed(format!("`wait_for` is no regular expression: {error}")))?,
            quiet: self.quiet_ms.map_or(DEFAULT_QUIET, Duration::from_millis).min(MAX_WAIT),
            limit: self.wait_limit(),
        })
    }

    /// Returns the size that the request asks for, with `current` where it is silent.
    pub(super) fn size(&self, current: Size) -> Result<Size, Error> {
        let size = Size { rows: self.rows.unwrap_or(current.rows), columns: self.columns.unwrap_or(current.columns) };
        if ROWS.contains(&size.rows) && COLUMNS.contains(&size.columns) {
            return Ok(size);
        }
        Err(Error::failed(format!(
            "a terminal has {} to {} rows and {} to {} columns",
            ROWS.start(),
            ROWS.end(),
            COLUMNS.start(),
            COLUMNS.end()
        )))
    }

    /// The text and then each key, as a keyboard would send them.
    pub(super) fn strokes(&self, application_cursor: bool) -> Result<Vec<String>, Error> {
        let text = self.text.as_deref().unwrap_or_default();
        let keys = self.keys.as_deref().unwrap_or_default();
        if text.is_empty() && keys.is_empty() {
            return Err(Error::failed("`send` needs `text` or `keys`"));
        }
        if text.len() > MAX_TEXT_BYTES || keys.len() > MAX_KEYS {
            return Err(Error::failed(format!(
                "one call sends at most {} KiB and {MAX_KEYS} keys; put long input in a file",
                MAX_TEXT_BYTES >> 10
            )));
        }
        let keys = keys.iter().map(|key| super::keys::encode(key, application_cursor));
        std::iter::once(Ok(text.replace("\r\n", "\r").replace('\n', "\r"))).chain(keys).collect()
    }
}
