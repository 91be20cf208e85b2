//! Reads a file: whole, as numbered lines, or as bytes.

use std::io::Read;

use bstr::ByteSlice;

use super::text::{self, Content, Filter, Version};
use crate::{FileError, Workspace, WorkspacePath};

/// How many lines are shown when the call gives no limit.
const DEFAULT_LINES: usize = 2000;
/// An excerpt ends with the line that passes this size, and says where to go on.
const MAX_EXCERPT_BYTES: usize = 48 << 10;

/// Which lines of a file to show.
#[derive(Clone, Copy, Debug, Default)]
pub struct LineRange {
    /// The number of the first line, counting from 1. The default is 1.
    pub offset: Option<usize>,
    /// The most lines to show. `None` and 0 mean the default, 2,000.
    pub limit: Option<usize>,
}

/// Some lines of a file, as a model is shown them.
#[derive(Clone, Debug)]
pub struct Excerpt {
    /// The numbered lines, followed by notes on what was left out.
    pub text: String,
    /// This identifies the content of the whole file.
    pub version: Version,
    /// The number of the last line that is shown.
    pub last_line: usize,
    /// Whether the file has lines after these.
    pub has_more: bool,
}

impl Workspace {
    /// Loads the file at `path`, and refuses one that is not text.
    pub(crate) fn load_text(&self, path: &WorkspacePath) -> Result<Content, FileError> {
        let content = text::load(&self.parent_of(path)?, path.as_path())?;
        content.require_text(path)?;
        Ok(content)
    }

    /// Reads the whole file, for a caller that chooses and numbers lines by itself.
    pub fn text(&self, path: &WorkspacePath, filter: Filter) -> Result<String, FileError> {
        Ok(filter(&text::decode(&self.load_text(path)?.bytes)))
    }

    /// Reads a regular file's first `most_bytes` bytes, whatever they are.
    pub fn first_bytes(&self, path: &WorkspacePath, most_bytes: u64) -> Result<Vec<u8>, FileError> {
        let (file, _) = text::open(&self.parent_of(path)?, path.as_path())?;
        let mut bytes = Vec::new();
        file.take(most_bytes).read_to_end(&mut bytes).map_err(|error| FileError::at(path, error))?;
        Ok(bytes)
    }

    /// Reads the lines in `range`, and puts its number and a tab before each.
    pub fn read(&self, path: &WorkspacePath, range: LineRange, filter: Filter) -> Result<Excerpt, FileError> {
        let content = self.load_text(path)?;
        let text = filter(&text::decode(&content.bytes));

        let version = Version::of(&content.bytes);
        let lines = text.lines().count();
        let offset = range.offset.unwrap_or(1).max(1);
        if lines == 0 {
            return Ok(Excerpt { text: format!("[{path} is empty]\n"), version, last_line: 0, has_more: false });
        }
        if offset > lines {
            return Err(FileError::PastEnd { path: path.to_string(), offset, lines });
        }
        let limit = range.limit.filter(|&limit| limit > 0).unwrap_or(DEFAULT_LINES);
        let mut excerpt = String::new();
        let mut next = offset;
        for line in text.lines().skip(offset - 1).take(limit) {
            excerpt += &text::numbered(next, line);
            next += 1;
            if excerpt.len() > MAX_EXCERPT_BYTES {
                break;
            }
        }
        if next <= lines {
            let last = next - 1;
            excerpt += &format!("[lines {offset}-{last} of {lines}; go on with offset {next}]\n");
        }
        if !content.bytes.is_utf8() {
            excerpt += "[not UTF-8: \u{fffd} stands for other bytes, which an edit of other text keeps]\n";
        }
        Ok(Excerpt { text: excerpt, version, last_line: next - 1, has_more: next <= lines })
    }
}
