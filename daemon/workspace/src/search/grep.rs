//! Finds lines by a regular expression.
//!
//! A line is reported only if it matches after the filter too, so that the results cannot be used to
//! spell out a masked secret.

use std::collections::VecDeque;
use std::ops::{ControlFlow, Range};
use std::path::{Path, PathBuf};

use globset::GlobSet;
use rustix::fs::FileType;

use super::pattern::Pattern;
use super::walk::{Entry, Next, Walk, below, left_out};
use super::{IsCancelled, compile_glob, skim};
use crate::directory::Directory;
use crate::files::text::{self, Filter, cut};
use crate::{FileError, Workspace, WorkspacePath};

/// The search stops at the first match past this count, and says so.
const MAX_MATCHES: usize = 200;
/// The search stops at the first match after its results pass this size, and says so.
const MAX_RESULT_BYTES: usize = 32 << 10;
/// A longer line is shown only for this many bytes around the match.
const MAX_LINE_BYTES: usize = 400;
/// A request for more lines of context is refused.
const MAX_CONTEXT_LINES: usize = 100;

/// What to search for, and in which files.
#[derive(Clone, Copy, Debug, Default)]
pub struct GrepQuery<'a> {
    /// A regular expression in Rust's syntax, which is matched against each line.
    pub pattern: &'a str,
    /// This picks files by name, or by path if it has a `/`. After a `!` it leaves them out.
    pub glob: Option<&'a str>,
    /// Whether letters match in either case.
    pub ignore_case: bool,
    /// What to show of each match.
    pub output: GrepOutput,
}

/// What a search shows of its matches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum GrepOutput {
    /// Each matching line is shown as `path:line:text`.
    #[default]
    Lines,
    /// This many lines before and after each matching one are shown too, as `path-line-text`.
    LinesWithContext(usize),
    /// Only the path of each file with a match is shown.
    Files,
}

/// A search in progress, with its results so far.
struct Search<'a> {
    pattern: &'a Pattern,
    output: GrepOutput,
    filter: Filter<'a>,
    is_cancelled: IsCancelled<'a>,
    results: String,
    matches: usize,
    /// The files that were too large or could not be read.
    unsearched: Vec<PathBuf>,
    /// The files with a line so long that a match may have been overlooked.
    partly_searched: Vec<PathBuf>,
}

impl Workspace {
    /// Searches the file or directory at `path`.
    pub fn grep(
        &self,
        query: GrepQuery,
        path: &WorkspacePath,
        filter: Filter,
        is_cancelled: IsCancelled,
    ) -> Result<String, FileError> {
        self.grep_except(query, path, filter, is_cancelled, &|_| false)
    }

    /// Like [`Self::grep`], but only counts the files under `path` that `is_withheld` picks by their path.
    pub fn grep_except(
        &self,
        query: GrepQuery,
        path: &WorkspacePath,
        filter: Filter,
        is_cancelled: IsCancelled,
        is_withheld: &(dyn Fn(&Path) -> bool + Sync),
    ) -> Result<String, FileError> {
        if matches!(query.output, GrepOutput::LinesWithContext(lines) if lines > MAX_CONTEXT_LINES) {
            return Err(FileError::TooMuchContext { limit: MAX_CONTEXT_LINES });
        }
        let picker = query.glob.filter(|glob| !glob.is_empty()).map(Picker::new).transpose()?;
        let pattern = &Pattern::new(query.pattern, query.ignore_case)?;
        let mut search = Search {
            pattern,
            output: query.output,
            filter,
            is_cancelled,
            results: String::new(),
            matches: 0,
            unsearched: Vec::new(),
            partly_searched: Vec::new(),
        };

        let stamp = self.parent_of(path)?.stamp(path.split().1).map_err(|error| FileError::at(path, error))?;
        if stamp.is_none_or(|stamp| stamp.kind() != FileType::Directory) {
            let _ = search.text(path.as_path(), &self.load_text(path)?.bytes)?;
            return Ok(search.finish("No matches.\n"));
        }

        let wants = |entry: &Entry| {
            entry.kind == FileType::RegularFile
                && picker.as_ref().is_none_or(|picker| picker.picks(path, entry.path))
                && !entry.is_ignored()
                && (is_withheld(entry.path) || !skim::rules_out(entry.directory, entry.name, pattern, is_cancelled))
        };
        let walk = Walk { workspace: self, start: path, max_depth: usize::MAX, is_cancelled, wants: &wants };
        let mut withheld = Vec::new();
        let gaps = walk.run(&mut |directory, files| {
            let directory = self.directory.reach(directory).ok();
            for file in files {
                if is_withheld(&file.path) {
                    withheld.push(file.path.clone());
                } else if search.file(directory.as_ref(), &file.path)?.is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
            Ok(ControlFlow::Continue(()))
        })?;
        let notes = gaps.notes() + &left_out(&withheld, "not searched: a rule of the user's restricts reading");
        Ok(search.finish("No matches. Ignored files are searched only when path names them.\n") + &notes)
    }
}

/// The files that a query's glob asks for.
struct Picker {
    glob: GlobSet,
    /// Whether they are the files that it does not match.
    is_negated: bool,
}

impl Picker {
    fn new(glob: &str) -> Result<Self, FileError> {
        let is_negated = glob.starts_with('!');
        let glob = glob.strip_prefix('!').unwrap_or(glob);
        let glob = if glob.contains('/') { glob.trim_start_matches("./") } else { &format!("**/{glob}") };
        Ok(Self { glob: compile_glob(glob)?, is_negated })
    }

    /// Whether the file at `path` is asked for, in a search from `start`.
    fn picks(&self, start: &WorkspacePath, path: &Path) -> bool {
        // Models write such a glob from the workspace or from where the search starts.
        (self.glob.is_match(path) || self.glob.is_match(below(start, path))) != self.is_negated
    }
}

impl Search<'_> {
    /// Searches the file at `path`, unless it is binary. `directory` holds it, and is `None` if it could not be opened.
    fn file(&mut self, directory: Option<&Directory>, path: &Path) -> Next {
        match directory.and_then(|directory| text::load(directory, path).ok()) {
            Some(content) if text::is_binary(&content.bytes) => {}
            Some(content) => return self.text(path, &content.bytes),
            None => self.unsearched.push(path.to_owned()),
        }
        Ok(ControlFlow::Continue(()))
    }

    /// Searches the bytes of the file at `path`.
    fn text(&mut self, path: &Path, bytes: &[u8]) -> Next {
        let text = text::decode(bytes);
        if self.pattern.may_miss_in(&text) {
            self.partly_searched.push(path.to_owned());
        }
        if !self.pattern.matches_a_line(&text, self.is_cancelled)? {
            return Ok(ControlFlow::Continue(()));
        }
        self.lines(path, &(self.filter)(&text))
    }

    /// Adds the matches in a file's filtered text to the results.
    fn lines(&mut self, path: &Path, text: &str) -> Next {
        let context = if let GrepOutput::LinesWithContext(lines) = self.output { lines } else { 0 };
        // These are the latest lines that have not been shown, which the next match may want before it.
        let mut passed = VecDeque::new();
        let mut last_match = None;

        for (number, line) in (1_usize..).zip(text.lines()) {
            let Some(found) = self.pattern.find(line, self.is_cancelled)? else {
                if last_match.is_some_and(|last| number - last <= context) {
                    self.show_context(path, number, line);
                } else {
                    passed.push_back((number, line));
                    passed.drain(..passed.len().saturating_sub(context));
                }
                continue;
            };
            if self.matches == MAX_MATCHES || self.results.len() > MAX_RESULT_BYTES {
                self.results += "[there are more matches; narrow the pattern, path or glob]\n";
                return Ok(ControlFlow::Break(()));
            }

            self.matches += 1;
            if self.output == GrepOutput::Files {
                self.results += &format!("{}\n", path.display());
                break;
            }
            let joins_last_group = last_match.is_some_and(|last| number - last <= 2 * context + 1);
            if context > 0 && self.matches > 1 && !joins_last_group {
                self.results += "--\n";
            }
            for (number, line) in passed.drain(..) {
                self.show_context(path, number, line);
            }
            self.results += &format!("{}:{number}:{}\n", path.display(), around(line, found));
            last_match = Some(number);
        }
        Ok(ControlFlow::Continue(()))
    }

    fn show_context(&mut self, path: &Path, number: usize, line: &str) {
        if self.results.len() <= MAX_RESULT_BYTES {
            self.results += &format!("{}-{number}-{}\n", path.display(), cut(line, MAX_LINE_BYTES));
        }
    }

    /// Returns the results, or `no_matches`, followed by notes on what was not searched in full.
    fn finish(self, no_matches: &str) -> String {
        let results = if self.matches == 0 { no_matches } else { &self.results };
        let unsearched = left_out(&self.unsearched, "not searched: too large or unreadable");
        let reach = self.pattern.reach();
        let why = format!("with very long lines: a match of more than {reach} bytes there is not found");
        format!("{results}{unsearched}{}", left_out(&self.partly_searched, &why))
    }
}

/// Shows a line, or of a long one the part where a match was `found`.
fn around(line: &str, found: Range<usize>) -> String {
    let wanted_start = if found.end > MAX_LINE_BYTES { found.start.saturating_sub(MAX_LINE_BYTES / 4) } else { 0 };
    let skipped = line.floor_char_boundary(wanted_start);
    let lead = if skipped > 0 { format!("[{skipped} bytes]") } else { String::new() };
    lead + &cut(&line[skipped..], MAX_LINE_BYTES)
}
