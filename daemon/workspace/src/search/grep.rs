//! Finds lines by a regular expression.
//!
//! A line is reported only if it matches after the filter too, so that the results cannot be used to
//! spell out a masked secret.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use rustix::fs::FileType;

use super::walk::left_out;
use super::{check_length, compile_glob};
use crate::directory::Directory;
use crate::files::text::{self, Filter, cut};
use crate::{FileError, Workspace, WorkspacePath};

/// The search stops at the first match past this count, and says so.
const MAX_MATCHES: usize = 200;
/// The search stops at the first match after its results pass this size, and says so.
const MAX_RESULT_BYTES: usize = 32 << 10;
/// A longer line is shown only for this many bytes around the match.
const MAX_LINE_BYTES: usize = 400;

/// A search in progress, with its results so far.
struct Search<'a> {
    regex: RegexMatcher,
    filter: Filter<'a>,
    results: String,
    matches: usize,
    /// The files that were too large or could not be read.
    unsearched: Vec<PathBuf>,
}

impl Workspace {
    /// The matching lines of the file or directory at `path`, each as `path:line:text`. `glob`
    /// picks files by name, or by path if it has a `/`; after a `!` it leaves them out.
    pub fn grep(
        &self,
        pattern: &str,
        path: &WorkspacePath,
        glob: Option<&str>,
        filter: Filter,
    ) -> Result<String, FileError> {
        check_length(pattern)?;
        let regex = RegexMatcherBuilder::new().multi_line(true).crlf(true).build(pattern);
        let regex = regex.map_err(|error| FileError::BadPattern(error.to_string()))?;
        let picks = picker(glob.filter(|glob| !glob.is_empty()).unwrap_or("*"), path.as_path())?;
        let mut search = Search { regex, filter, results: String::new(), matches: 0, unsearched: Vec::new() };

        let (parent, name) = path.split();
        let failed = |source| FileError::at(path, source);
        let parent = self.directory.descend(parent).map_err(failed)?;
        if parent.stamp(name).map_err(failed)?.is_none_or(|s| s.kind() != FileType::Directory) {
            let content = text::load(&parent, path.as_path())?;
            content.require_text(path)?;
            let _ = search.text(path.as_path(), &content.bytes);
            return Ok(if search.matches == 0 { "No matches.\n".into() } else { search.results });
        }

        let notes = self.walk(path, usize::MAX, |directory, entries| {
            entries
                .iter()
                .filter(|e| e.kind == FileType::RegularFile && !e.ignored && picks(&e.path))
                .try_for_each(|entry| search.file(directory, &entry.path))
        })?;
        if search.matches == 0 {
            search.results += "No matches. Ignored files are searched only when path names them.\n";
        }
        let unsearched = left_out(&search.unsearched, "not searched: too large or unreadable");
        Ok(search.results + &unsearched + &notes)
    }
}

/// Builds the test for whether a file's path is one that `glob` asks for. `start` is where the search starts.
fn picker(glob: &str, start: &Path) -> Result<impl Fn(&Path) -> bool, FileError> {
    let (wanted, glob) = glob.strip_prefix('!').map_or((true, glob), |rest| (false, rest));
    let matcher = if glob.contains('/') {
        compile_glob(glob.trim_start_matches("./"))?
    } else {
        compile_glob(&format!("**/{glob}"))?
    };
    // Models write such a glob from the workspace or from where the search starts.
    Ok(move |path: &Path| {
        let below = path.strip_prefix(start).unwrap_or(path);
        (matcher.is_match(path) || matcher.is_match(below)) == wanted
    })
}

impl Search<'_> {
    /// Searches one file of `directory`, unless it is binary. Breaks once the results are full.
    fn file(&mut self, directory: &Directory, path: &Path) -> ControlFlow<()> {
        match text::load(directory, path) {
            Ok(content) if text::is_binary(&content.bytes) => {}
            Ok(content) => return self.text(path, &content.bytes),
            Err(_) => self.unsearched.push(path.to_owned()),
        }
        ControlFlow::Continue(())
    }

    /// Searches the bytes of the file at `path`. Breaks once the results are full.
    fn text(&mut self, path: &Path, bytes: &[u8]) -> ControlFlow<()> {
        // Most files have no match, and are spared the filter.
        let text = text::decode(bytes);
        if matches!(self.regex.is_match(text.as_bytes()), Ok(false)) {
            return ControlFlow::Continue(());
        }
        for (number, line) in (1..).zip((self.filter)(&text).lines()) {
            let Ok(Some(found)) = self.regex.find(line.as_bytes()) else { continue };
            if self.matches == MAX_MATCHES || self.results.len() > MAX_RESULT_BYTES {
                self.results += "[there are more matches; narrow the pattern, path or glob]\n";
                return ControlFlow::Break(());
            }
            self.matches += 1;
            let skipped = if found.end() > MAX_LINE_BYTES {
                line.floor_char_boundary(found.start().saturating_sub(MAX_LINE_BYTES / 4))
            } else {
                0
            };
            let lead = if skipped > 0 { format!("[{skipped} bytes]") } else { String::new() };
            let shown = cut(&line[skipped..], MAX_LINE_BYTES);
            self.results += &format!("{}:{number}:{lead}{shown}\n", path.display());
        }
        ControlFlow::Continue(())
    }
}
