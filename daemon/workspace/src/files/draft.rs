//! A change to one file, in two steps, so that the caller can see what is there first.

use std::borrow::Cow;

use bstr::ByteSlice;

use super::edit::{self, Edit, Miss};
use super::replace::Replaced;
use super::text::{self, BOM, Content, Filter, MAX_TEXT_BYTES};
use super::{FileError, nearest};
use crate::patch::Patch;
use crate::{Workspace, WorkspacePath};

/// A longer diff of a change is cut after its last whole line within this size.
const MAX_PATCH_BYTES: usize = 64 << 10;
/// How many line numbers are named for a text that occurs in several places.
const MAX_NAMED_PLACES: usize = 10;

/// A file that is about to change. Nothing is written if it changes meanwhile.
pub struct Draft<'a> {
    pub(super) workspace: &'a Workspace,
    pub(super) path: &'a WorkspacePath,
    /// The file as it was read, or `None` if it does not exist yet.
    pub(super) present: Option<Content>,
}

/// A change that has been worked out, and not yet made.
pub struct Proposal<'a> {
    draft: Draft<'a>,
    /// The file's whole new content.
    after: Vec<u8>,
    /// What [`Proposal::commit`] tells the model once the change is made.
    summary: String,
}

impl Workspace {
    /// Reads the file at `path`, which need not exist, as the first step of changing it.
    pub fn draft<'a>(&'a self, path: &'a WorkspacePath) -> Result<Draft<'a>, FileError> {
        let parent = self.directory.descend(path.split().0).map_err(|e| FileError::at(path, e));
        let present = match parent.and_then(|parent| text::load(&parent, path.as_path())) {
            Ok(content) => Some(content),
            Err(FileError::NotFound { .. }) => None,
            Err(error) => return Err(error),
        };
        Ok(Draft { workspace: self, path, present })
    }
}

impl<'a> Draft<'a> {
    /// The file's text, exactly as a [`Filter`] gets it. It is empty if there is no file.
    pub fn present(&self) -> Cow<'_, str> {
        text::decode(self.bytes())
    }

    fn bytes(&self) -> &[u8] {
        self.present.as_ref().map_or(&[], |present| &present.bytes)
    }

    /// Proposes to create the file and its directories, or to replace its content. A model never sees a file's BOM or
    /// its line endings, so they are carried over.
    pub fn write(self, content: &str) -> Result<Proposal<'a>, FileError> {
        let before = self.bytes();
        if content.contains('\u{fffd}') && !before.is_utf8() {
            return Err(FileError::Encoding { path: self.path.to_string() });
        }
        let mut summary = match &self.present {
            Some(_) => format!("Replaced {}", self.path),
            None => format!("Created {}", self.path),
        };
        summary += &format!(" ({}).", count(content.lines().count(), "line"));

        let mut after = content.to_owned();
        let has_only_line_feeds = content.contains('\n') && !content.contains('\r');
        if has_only_line_feeds && let Some((ending, name)) = unusual_line_ending(before) {
            after = content.replace('\n', ending);
            summary += &format!(" Its {name} line endings were kept.");
        }
        if before.starts_with(BOM.as_bytes()) && !content.starts_with(BOM) {
            after.insert_str(0, BOM);
        }
        if !before.is_utf8() && !content.is_ascii() {
            summary += " It was in another encoding, and is now UTF-8.";
        }
        self.propose(after.into_bytes(), summary)
    }

    /// Proposes to replace text in the file, and to leave every other byte as it is.
    pub fn edit(self, edit: Edit, filter: Filter) -> Result<Proposal<'a>, FileError> {
        let path = self.path.to_string();
        let Some(present) = &self.present else { return Err(FileError::NotFound { path }) };
        present.require_text(&path)?;
        let edited = edit::apply(&present.bytes, edit).map_err(|miss| match miss {
            Miss::EmptyOldText => FileError::EmptyOldText,
            Miss::SameText => FileError::SameText,
            Miss::Encoding => FileError::Encoding { path },
            Miss::TooLarge { bytes } => FileError::TooLarge { path, bytes },
            Miss::NotFound => {
                let advice = nearest::advice(&filter(&self.present()), &filter(edit.old_text));
                FileError::NoMatch { path, advice }
            }
            Miss::Ambiguous { lines } => FileError::Ambiguous { path, count: lines.len(), lines: name_places(&lines) },
        })?;
        let summary = match edited.lines.as_slice() {
            [line] => format!("Edited {} at line {line}.", self.path),
            lines => {
                format!("Edited {} in {} places, at lines {}.", self.path, lines.len(), name_places(lines))
            }
        };
        self.propose(edited.bytes, summary)
    }

    fn propose(self, after: Vec<u8>, summary: String) -> Result<Proposal<'a>, FileError> {
        if after.len() as u64 > MAX_TEXT_BYTES {
            return Err(FileError::TooLarge { path: self.path.to_string(), bytes: after.len() as u64 });
        }
        Ok(Proposal { draft: self, after, summary })
    }
}

impl Proposal<'_> {
    /// Makes the change, durably, and says what happened.
    pub fn commit(self) -> Result<String, FileError> {
        Ok(match self.draft.replace(&self.after)? {
            Replaced::Only => self.summary,
            Replaced::AndUnlinked => self.summary + " It was a hard link; its other names keep the old content.",
        })
    }

    /// Renders the change as a unified diff for display, cut short if it is long.
    pub fn patch(&self, filter: Filter) -> String {
        let Self { draft, after, .. } = self;
        let old_label = if draft.present.is_some() { format!("a/{}", draft.path) } else { "/dev/null".to_owned() };
        let shown = |bytes| if text::is_binary(bytes) { "[binary]\n".to_owned() } else { filter(&text::decode(bytes)) };
        let labels = [old_label.as_str(), &format!("b/{}", draft.path)];
        let mut patch = Patch::between(labels, &shown(draft.bytes()), &shown(after)).text;
        if patch.len() > MAX_PATCH_BYTES {
            let end = patch.as_bytes()[..MAX_PATCH_BYTES].rfind_byte(b'\n');
            patch.truncate(end.map_or(0, |end| end + 1));
            patch += "[the rest of the diff is left out]\n";
        }
        patch
    }
}

/// The line ending that a file mostly uses and its name, unless that is LF.
fn unusual_line_ending(file: &[u8]) -> Option<(&'static str, &'static str)> {
    if file.find_iter("\r\n").count() * 2 > file.find_iter("\n").count() {
        Some(("\r\n", "CRLF"))
    } else if text::ends_lines_in_cr(file) && file.ends_with(b"\r") {
        Some(("\r", "CR"))
    } else {
        None
    }
}

/// Writes a number with its noun, such as `1 line` or `2 lines`.
fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Lists the first few line numbers, separated by commas.
fn name_places(lines: &[usize]) -> String {
    let named: Vec<_> = lines.iter().take(MAX_NAMED_PLACES).map(usize::to_string).collect();
    named.join(", ") + if lines.len() > named.len() { " and more" } else { "" }
}
