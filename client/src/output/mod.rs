//! Writing to stdout and stderr. Everything written here is escaped, and a closed pipe never hides a failure.

mod table;

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use clap::builder::styling::{AnsiColor, Style};
use serde::Serialize;

pub use self::table::Table;
use crate::error::{Error, Exit, Result};
use crate::text;

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const NOTABLE: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

/// Erases the line that the cursor is on, and goes back to its start.
pub const CLEAR_LINE: &str = "\r\x1b[K";

/// Escapes `words`, and styles them if `stream` is a terminal whose user wants colour.
pub fn paint(stream: &impl IsTerminal, style: Style, words: &str) -> String {
    let words = text::safe(words);
    if style != PLAIN && has_colour(stream) { format!("{style}{words}{style:#}") } else { words.into_owned() }
}

/// Returns whether `stream` is a terminal whose user wants colour.
pub fn has_colour(stream: &impl IsTerminal) -> bool {
    is_capable(stream) && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// Returns whether `stream` is a terminal that understands escape sequences.
pub fn is_capable(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("TERM").is_none_or(|name| name != "dumb")
}

/// Whether a write to stdout has found its pipe closed.
static READER_HAS_LEFT: AtomicBool = AtomicBool::new(false);

/// Writes to stdout without escaping. A closed pipe is no error, so the command still exits as its work went.
pub fn raw(bytes: impl AsRef<[u8]>) -> Result<()> {
    write_stdout(bytes.as_ref())
}

fn write_stdout(bytes: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => READER_HAS_LEFT.store(true, Relaxed),
        written => written.map_err(|error| Error::new(format!("cannot write to stdout: {error}")))?,
    }
    Ok(())
}

/// Ends the command quietly once its reader has left, as `| head` expects. It is for output that may be endless.
pub fn end_if_unread() -> Result<()> {
    if READER_HAS_LEFT.load(Relaxed) { Err(Error::silent(Exit::OK)) } else { Ok(()) }
}

/// Writes to stderr without escaping. Errors are ignored, since progress that nobody reads is no reason to fail.
pub fn raw_stderr(words: &str) {
    let _ = io::stderr().write_all(words.as_bytes());
}

/// Prints a result on stdout.
pub fn line(words: impl Display) -> Result<()> {
    raw(format!("{}\n", text::safe(&words.to_string())))
}

/// Prints a remark on stderr.
pub fn note(words: impl Display) {
    raw_stderr(&format!("{}\n", text::safe(&words.to_string())));
}

/// Prints each of the daemon's notices on stderr.
pub fn notes(notices: &[String]) {
    for notice in notices {
        note(notice);
    }
}

/// Prints a remark on stderr, in a style.
pub fn styled_note(style: Style, words: &str) {
    raw_stderr(&format!("{}\n", paint(&io::stderr(), style, words)));
}

/// Prints one line of JSON.
pub fn json(value: &impl Serialize) -> Result<()> {
    let json = serde_json::to_string(value).expect("the API's messages are JSON");
    raw(format!("{}\n", text::safe_json(&json)))
}

/// Prints an error and its hint on stderr.
pub fn report(error: &Error) {
    print_labelled("error:", BAD, error);
}

/// Prints a warning and its hint on stderr.
pub fn warn(warning: &Error) {
    print_labelled("warning:", NOTABLE, warning);
}

/// Prints why a command ends without having failed, such as a need for approval, and the next step.
pub fn explain(end: &Error) {
    styled_note(NOTABLE, &end.message);
    hint_of(end);
}

fn print_labelled(label: &str, style: Style, error: &Error) {
    if !error.message.is_empty() {
        raw_stderr(&format!("{} {}\n", paint(&io::stderr(), style.bold(), label), text::safe(&error.message)));
        hint_of(error);
    }
}

/// What stands for `grinta` in advice, so that the command that it names reaches the same daemon as this one.
static PROGRAM_IN_HINTS: OnceLock<String> = OnceLock::new();

/// Makes every later hint pass `--host` and `--state-dir` to the commands that it names.
pub fn name_daemon_in_hints(host: Option<&str>, state_dir: Option<&Path>) {
    let state_dir = state_dir.map(Path::to_string_lossy);
    let options = [("--host", host), ("--state-dir", state_dir.as_deref())];
    let words =
        options.iter().filter_map(|(name, value)| Some(format!(" {name} {}", shlex::try_quote((*value)?).ok()?)));
    PROGRAM_IN_HINTS.get_or_init(|| format!("grinta{}", words.collect::<String>()));
}

/// Returns `grinta`, with the options that lead to the same daemon as this command's.
pub fn program() -> &'static str {
    PROGRAM_IN_HINTS.get().map_or("grinta", String::as_str)
}

/// Makes the commands that `advice` names in backquotes reach the same daemon as this one.
pub fn for_this_daemon(advice: &str) -> String {
    let program = program();
    advice.replace("`grinta ", &format!("`{program} ")).replace("`grinta`", &format!("`{program}`"))
}

/// Prints the hint of `error` on stderr, if it has one.
pub fn hint_of(error: &Error) {
    let Some(hint) = &error.hint else { return };
    let words = for_this_daemon(hint);
    raw_stderr(&format!("{} {}\n", paint(&io::stderr(), BOLD, "hint:"), text::safe(&words)));
}

/// Returns the width in columns, if `stream` is a terminal that knows its size.
pub fn width(stream: &impl IsTerminal) -> Option<usize> {
    if !stream.is_terminal() {
        return None;
    }
    let size = crossterm::terminal::window_size().ok()?;
    (size.columns > 0).then_some(size.columns.into())
}
