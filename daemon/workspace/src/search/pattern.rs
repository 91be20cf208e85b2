//! A regular expression whose searches take bounded memory and can be cancelled, whatever the pattern and the text.
//!
//! A search cannot be interrupted, and at worst costs the text's length times the pattern's. So a long text is
//! searched in windows that overlap by half, and the more the pattern can cost, the shorter they are.

use std::ops::Range;

use bstr::ByteSlice;
use regex_automata::Input;
use regex_automata::meta::Regex;
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Hir, HirKind};

use super::{IsCancelled, check_length};
use crate::FileError;

/// A window's bytes times the pattern's positions come to about this, which takes under a second at worst.
const STEPS_PER_WINDOW: usize = 1 << 25;
/// No window is shorter than this, however large the pattern.
const MIN_WINDOW_BYTES: usize = 8 << 10;

/// A compiled regular expression.
pub(super) struct Pattern {
    regex: Regex,
    window_bytes: usize,
    /// The length of the longest possible match, unless there is no limit to it.
    longest_match: Option<usize>,
    /// Whether it has `\A` or `\z`, which match at the ends of each line only if that is searched alone.
    has_text_anchor: bool,
}

impl Pattern {
    pub fn new(pattern: &str, ignore_case: bool) -> Result<Self, FileError> {
        check_length(pattern)?;
        let mut parser = ParserBuilder::new().multi_line(true).crlf(true).case_insensitive(ignore_case).build();
        let syntax = parser.parse(pattern).map_err(|error| FileError::BadPattern(error.to_string()))?;
        let regex = Regex::builder().build_from_hir(&syntax);
        Ok(Self {
            regex: regex.map_err(|_| FileError::BadPattern("it is too large; use smaller repeat counts".into()))?,
            window_bytes: (STEPS_PER_WINDOW / positions(&syntax).max(1)).max(MIN_WINDOW_BYTES),
            longest_match: syntax.properties().maximum_len(),
            has_text_anchor: syntax.properties().look_set().contains_anchor_haystack(),
        })
    }

    /// Finds a match in `text`. It finds one for certain only if there is one of at most [`Self::reach`] bytes.
    pub fn find(&self, text: &str, is_cancelled: IsCancelled) -> Result<Option<Range<usize>>, FileError> {
        let mut start = 0;
        loop {
            if is_cancelled() {
                return Err(FileError::Cancelled);
            }
            // Anchors and word boundaries still see the text outside the window.
            let end = text.len().min(start + self.window_bytes);
            if let Some(found) = self.regex.find(Input::new(text).span(start..end)) {
                return Ok(Some(found.range()));
            }
            if end == text.len() {
                return Ok(None);
            }
            start += self.reach();
        }
    }

    /// Whether [`Self::find`] finds a match in one of the lines of `text`.
    pub fn matches_a_line(&self, text: &str, is_cancelled: IsCancelled) -> Result<bool, FileError> {
        let mut rest = text;
        // One search of all the lines is much the quicker. What it finds may span several, so that is checked.
        if !self.has_text_anchor {
            let Some(found) = self.find(text, is_cancelled)? else { return Ok(false) };
            let is_first = text.len() <= self.window_bytes;
            let line_end = text.as_bytes()[..found.start].rfind_byte(b'\n').filter(|_| is_first);
            rest = &text[line_end.map_or(0, |end| end + 1)..];
        }
        for line in rest.lines() {
            if self.find(line, is_cancelled)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Returns the overlap of two windows. A match that is no longer lies wholly in one of them.
    pub fn reach(&self) -> usize {
        self.window_bytes / 2
    }

    /// Whether [`Self::find`] could overlook a match within one of the lines of `text`.
    pub fn may_miss_in(&self, text: &str) -> bool {
        text.len() > self.window_bytes
            && self.longest_match.is_none_or(|longest| longest > self.reach())
            && text.lines().any(|line| line.len() > self.reach())
    }
}

/// Counts the places in a pattern that a search may have to keep track of at once.
fn positions(syntax: &Hir) -> usize {
    match syntax.kind() {
        HirKind::Empty | HirKind::Class(_) | HirKind::Look(_) => 1,
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Capture(capture) => positions(&capture.sub),
        HirKind::Repetition(repeated) => {
            let copies = repeated.max.unwrap_or(repeated.min).max(1);
            positions(&repeated.sub).saturating_mul(copies as usize)
        }
        HirKind::Concat(parts) | HirKind::Alternation(parts) => {
            parts.iter().map(positions).fold(0, usize::saturating_add)
        }
    }
}
