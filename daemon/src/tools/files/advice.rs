//! Tells the model what to do about a file tool's error, naming only tools that it was offered.

use grinta_workspace::FileError;

use super::apply_patch::ApplyPatch;
use super::edit_file::EditFile;
use super::glob::Glob;
use super::write_file::WriteFile;
use crate::tools::shell::Shell;
use crate::tools::{Tool, ToolContext, ToolError};

impl ToolContext {
    /// Returns the offered tool that changes part of a file, if there is one.
    pub(in crate::tools) fn tool_for_edits(&self) -> Option<&'static str> {
        [EditFile::NAME, ApplyPatch::NAME].into_iter().find(|tool| self.offers(tool))
    }

    /// Words `error` for the model, with a next step if it has a tool for one.
    pub(super) fn explain(&self, error: FileError) -> ToolError {
        match self.advice(&error).filter(|(tool, _)| self.offers(tool)) {
            Some((_, advice)) => format!("Error: {error}; {advice}"),
            None => format!("Error: {error}"),
        }
    }

    /// Returns the tool that would help, and how.
    fn advice(&self, error: &FileError) -> Option<(&'static str, String)> {
        let with_shell = |advice: &str| (Shell::NAME, advice.to_owned());
        Some(match error {
            FileError::NotFound { .. } => (Glob::NAME, "find the right name with glob".to_owned()),
            FileError::IsDirectory { path } => (Glob::NAME, format!("list it with the glob pattern {path}/*")),
            FileError::EmptyOldText => (WriteFile::NAME, "use write_file for a whole file".to_owned()),
            FileError::CutLine { .. } => {
                let tool = self.tool_for_edits()?;
                (tool, format!("change the other lines with {tool}"))
            }
            FileError::Binary { .. } | FileError::IsLink { .. } => with_shell("work on it with a shell command"),
            FileError::Utf16 { .. } => with_shell("convert it in the shell with `iconv -f UTF-16 -t UTF-8`"),
            FileError::Encoding { .. } => with_shell("or convert the file in the shell with iconv"),
            FileError::TooLarge { .. } => with_shell("use shell commands such as head, tail or sed"),
            FileError::ReadOnly { .. } => with_shell("if it is meant to change, make it writable with chmod first"),
            _ => return None,
        })
    }
}
