//! The changes that an editing tool can propose.
//!
//! The model has seen files masked, cut short, and as they were some time ago. None of that may reach the disk: a
//! placeholder becomes its secret again, and a change that would lose what the model has not seen is refused.

use grinta_policy::{Masker, RestoreError, may_hold_placeholder};
use grinta_workspace::{Draft, Edit, FileError, Hunk, Proposal, Workspace, WorkspacePath};

use super::place;
use crate::tools::{ToolContext, ToolError, output};

/// Proposes changes to the files that one call names. Every method may block.
pub struct Editor<'c> {
    context: &'c ToolContext,
    masker: Masker,
    workspace: Workspace,
    /// Each path as the call gives it, and where it leads. There is at least one.
    paths: Vec<(String, WorkspacePath)>,
}

impl<'c> Editor<'c> {
    pub(super) fn open(context: &'c ToolContext, given_paths: Vec<String>) -> Result<Self, ToolError> {
        assert!(!given_paths.is_empty(), "an editing tool names the files that it changes");
        let workspace = place::open(&context.workspace, context)?;

        let mut paths = Vec::new();
        for given in given_paths {
            if output::is_handle(&given) {
                return Err(format!("Error: {given} is a command's stored output, which can only be read."));
            }
            let resolved = workspace.resolve(&given).map_err(|error| context.explain(error))?;
            if may_hold_placeholder(&given) && !workspace.root().join(resolved.as_path()).exists() {
                return Err(format!("Error: {given} holds a placeholder, which is not a name. Give the real path."));
            }
            paths.push((given, resolved));
        }
        Ok(Self { context, masker: context.secrets.masker(), workspace, paths })
    }

    pub(super) fn paths(&self) -> &[(String, WorkspacePath)] {
        &self.paths
    }

    pub(super) fn resolved_paths(&self) -> impl Iterator<Item = &WorkspacePath> {
        self.paths.iter().map(|(_, resolved)| resolved)
    }

    pub(super) fn exists(&self, path: &WorkspacePath) -> bool {
        self.workspace.root().join(path.as_path()).exists()
    }

    /// Proposes to create a file, or to replace all of it.
    pub fn write(&self, path: &str, content: &str) -> Result<Proposal<'_>, ToolError> {
        let draft = self.draft(path)?;
        self.context.seen_files.check_unchanged(self.context, &draft)?;
        self.explained(draft.check_no_line_is_cut(content, &|text| self.mask(text)))?;
        self.context.seen_files.check_read_to_end(self.context, &draft)?;

        let content = self.masker.restore(draft.present().as_bytes(), content).map_err(not_restored)?;
        self.explained(draft.write(&content))
    }

    /// Proposes to replace text in a file.
    pub fn replace(&self, path: &str, edit: Edit) -> Result<Proposal<'_>, ToolError> {
        let draft = self.draft(path)?;
        let restored = self.masker.restore_edit(draft.present().as_bytes(), edit.old_text, edit.new_text);
        let (old_text, new_text) = &restored.map_err(not_restored)?;
        self.explained(draft.edit(Edit { old_text, new_text, ..edit }, &|text| self.mask(text)))
    }

    /// Proposes to apply the hunks of a patch to a file.
    pub fn patch(&self, path: &str, mut hunks: Vec<Hunk>) -> Result<Proposal<'_>, ToolError> {
        let draft = self.draft(path)?;
        for hunk in &mut hunks {
            self.restore_hunk(&draft, hunk).map_err(not_restored)?;
        }
        self.explained(draft.apply_hunks(&hunks, &|text| self.mask(text)))
    }

    /// Proposes to apply hunks to the file at `path`, and to give it the name `destination`.
    pub fn patch_and_move(
        &self,
        path: &str,
        hunks: Vec<Hunk>,
        destination: &str,
    ) -> Result<[Proposal<'_>; 2], ToolError> {
        self.refuse_link(path)?;
        self.explained(self.patch(path, hunks)?.moved_to(self.draft(destination)?))
    }

    /// Proposes to delete a file.
    pub fn delete(&self, path: &str) -> Result<Proposal<'_>, ToolError> {
        self.refuse_link(path)?;
        let draft = self.draft(path)?;
        self.context.seen_files.check_unchanged(self.context, &draft)?;
        self.explained(draft.delete())
    }

    fn draft(&self, path: &str) -> Result<Draft<'_>, ToolError> {
        let listed = self.paths.iter().find(|(given, _)| given == path);
        let (_, resolved) = listed.expect("an editing tool lists every path that it changes");
        self.explained(self.workspace.draft(resolved))
    }

    /// A path is followed to its end, so removing a link would remove the file that it leads to.
    fn refuse_link(&self, path: &str) -> Result<(), ToolError> {
        if self.workspace.root().join(path.trim_end_matches("/.").trim_end_matches('/')).is_symlink() {
            return Err(self.context.explain(FileError::IsLink { path: path.to_owned() }));
        }
        Ok(())
    }

    fn restore_hunk(&self, draft: &Draft, hunk: &mut Hunk) -> Result<(), RestoreError> {
        if !self.masker.holds_placeholder(&hunk.old) && !self.masker.holds_placeholder(&hunk.new) {
            return Ok(());
        }
        // A hunk's lines end in LF, whatever the file's do.
        let present = draft.present().replace("\r\n", "\n") + "\n";
        if hunk.old.is_empty() {
            hunk.new = self.masker.restore(present.as_bytes(), &hunk.new)?.into_owned();
            return Ok(());
        }
        // `restore_edit` notices a secret that comes into view only if the context matches exactly, which a hunk's
        // need not.
        if let Err(exposed @ RestoreError::Exposed(_)) = self.masker.restore(present.as_bytes(), &hunk.new) {
            return Err(exposed);
        }
        (hunk.old, hunk.new) = self.masker.restore_edit(present.as_bytes(), &hunk.old, &hunk.new)?;
        Ok(())
    }

    fn mask(&self, text: &str) -> String {
        self.masker.mask(text).into_owned()
    }

    fn explained<T>(&self, result: Result<T, FileError>) -> Result<T, ToolError> {
        result.map_err(|error| self.context.explain(error))
    }
}

fn not_restored(error: RestoreError) -> ToolError {
    format!("Error: {error}")
}
