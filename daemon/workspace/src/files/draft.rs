//! A change to one file, in two steps, so that the caller can see what is there first.

use std::borrow::Cow;

use bstr::ByteSlice;

use super::edit::{self, Edit, Miss};
use super::text::{self, BOM, Content, Filter, MAX_TEXT_BYTES, Version};
use super::{FileError, commit_all, nearest};
use crate::patch::Patch;
use crate::{Workspace, WorkspacePath};

/// A longer diff of a change is cut after its last whole line within this size.
const MAX_PATCH_BYTES: usize = 64 << 10;

/// A file that is about to change. Nothing is written if it changes meanwhile.
pub struct Draft<'a> {
    pub(super) workspace: &'a Workspace,
    pub(super) path: WorkspacePath,
    /// The file as it was read, or `None` if it does not exist yet.
    pub(super) present: Option<Content>,
}

/// A change that has been worked out, and not yet made.
pub struct Proposal<'a> {
    pub(super) draft: Draft<'a>,
    /// The file's whole new content, or `None` if it is to be deleted.
    pub(super) after: Option<Vec<u8>>,
    /// The permissions for a new file, if not those that the umask gives.
    pub(super) permissions: Option<u32>,
    /// What the model is told once the change is made.
    pub(super) summary: String,
}

impl Workspace {
    /// Reads the file at `path`, which need not exist, as the first step of changing it.
    pub fn draft(&self, path: &WorkspacePath) -> Result<Draft<'_>, FileError> {
        if path.as_path().is_absolute() {
            return Err(FileError::Outside { path: path.to_string(), root: self.root().to_owned() });
        }
        let present = match self.parent_of(path).and_then(|parent| text::load(&parent, path.as_path())) {
            Ok(content) => Some(content),
            Err(FileError::NotFound { .. }) => None,
            Err(error) => return Err(error),
        };
        Ok(Draft { workspace: self, path: path.clone(), present })
    }
}

impl<'a> Draft<'a> {
    /// The file's text, exactly as a [`Filter`] gets it. It is empty if there is no file.
    pub fn present(&self) -> Cow<'_, str> {
        text::decode(self.bytes())
    }

    /// Identifies the file's content. Returns `None` if there is no file.
    pub fn version(&self) -> Option<Version> {
        self.present.as_ref().map(|present| Version::of(&present.bytes))
    }

    /// Returns where the file is.
    pub fn path(&self) -> &WorkspacePath {
        &self.path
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
        let edited = edit::apply(self.existing_text()?, edit).map_err(|miss| match miss {
            Miss::EmptyOldText => FileError::EmptyOldText,
            Miss::SameText if edit.old_text == edit.new_text => FileError::SameText,
            Miss::SameText => FileError::OnlyLineEndings,
            Miss::InsideCharacter { line } => FileError::InsideCharacter { path, line },
            Miss::Encoding => FileError::Encoding { path },
            Miss::TooLarge { bytes } => FileError::TooLarge { path, bytes },
            Miss::NotFound => {
                let advice = nearest::advice(&filter(&self.present()), &filter(edit.old_text), "old_text");
                FileError::NoMatch { path, advice }
            }
            Miss::Ambiguous(places) => FileError::Ambiguous { path, count: places.count, lines: places.name_lines() },
        })?;
        let lines = edited.places.name_lines();
        let summary = match edited.places.count {
            1 => format!("Edited {} at line {lines}.", self.path),
            count => format!("Edited {} in {count} places, at lines {lines}.", self.path),
        };
        self.propose(edited.bytes, summary)
    }

    /// Proposes to delete the file.
    pub fn delete(self) -> Result<Proposal<'a>, FileError> {
        if self.present.is_none() {
            return Err(FileError::NotFound { path: self.path.to_string() });
        }
        let summary = format!("Deleted {}.", self.path);
        Ok(Proposal { draft: self, after: None, permissions: None, summary })
    }

    /// Returns the bytes of the file, unless it is missing or is not text.
    pub(super) fn existing_text(&self) -> Result<&[u8], FileError> {
        let present = self.present.as_ref().ok_or_else(|| FileError::NotFound { path: self.path.to_string() })?;
        present.require_text(&self.path)?;
        Ok(&present.bytes)
    }

    pub(super) fn propose(self, after: Vec<u8>, summary: String) -> Result<Proposal<'a>, FileError> {
        if after.len() as u64 > MAX_TEXT_BYTES {
            return Err(FileError::TooLarge { path: self.path.to_string(), bytes: after.len() as u64 });
        }
        Ok(Proposal { draft: self, after: Some(after), permissions: None, summary })
    }
}

impl<'a> Proposal<'a> {
    /// Makes the change, durably, and says what happened.
    pub fn commit(self) -> Result<String, FileError> {
        commit_all(&[self])
    }

    /// Returns the file as it was before the change.
    pub fn draft(&self) -> &Draft<'a> {
        &self.draft
    }

    /// Identifies the content that the file will have. Returns `None` if it is to be deleted.
    pub fn version(&self) -> Option<Version> {
        self.after.as_deref().map(Version::of)
    }

    /// Turns a proposal for an existing file into two that also move it to `destination`, with its permissions.
    pub fn moved_to(self, destination: Draft<'a>) -> Result<[Self; 2], FileError> {
        if destination.present.is_some() {
            return Err(FileError::Exists { path: destination.path.to_string() });
        }
        let permissions = self.draft.present.as_ref().map(|present| present.stamp.permissions() & 0o777);
        let summary = format!("Created {} from {}.", destination.path, self.draft.path);
        Ok([Self { draft: destination, after: self.after, permissions, summary }, self.draft.delete()?])
    }

    /// Renders the change as a unified diff for display, cut short if it is long.
    pub fn patch(&self, filter: Filter) -> String {
        let Self { draft, after, .. } = self;
        let old_label = if draft.present.is_some() { format!("a/{}", draft.path) } else { "/dev/null".to_owned() };
        let new_label = if after.is_some() { format!("b/{}", draft.path) } else { "/dev/null".to_owned() };
        let shown = |bytes| if text::is_binary(bytes) { "[binary]\n".to_owned() } else { filter(&text::decode(bytes)) };

        let after = after.as_deref().unwrap_or_default();
        let labels = [&*old_label, &new_label];
        let mut patch = Patch::start_of(labels, &shown(draft.bytes()), &shown(after), MAX_PATCH_BYTES).text;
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
