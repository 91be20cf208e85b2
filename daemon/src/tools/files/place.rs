//! Where a path in a call leads. Finding that out reads the file system, so nothing here runs on an async worker.

use std::path::{Path, PathBuf};

use grinta_engine::{Assessment, CallResult, CallStatus};
use grinta_policy::Action;
use grinta_workspace::{FileError, Workspace, WorkspacePath};

use super::TIMEOUT;
use super::outside::Surroundings;
use crate::tools::{Call, Judging, ToolContext, ToolError, output};

/// A path with its symlinks followed, and the directory that it is confined to.
pub struct Place {
    pub workspace: Workspace,
    pub path: WorkspacePath,
}

impl Place {
    /// Resolves a path in the session's workspace.
    pub fn in_workspace(context: &ToolContext, path: &str) -> Result<Self, ToolError> {
        Self::under(open(&context.workspace, context)?, context, path)
    }

    /// Resolves a path that is only to be read, which may also lie outside, or be the handle of a stored output.
    fn to_read(context: &ToolContext, path: &str) -> Result<Self, ToolError> {
        if output::is_handle(path) {
            return Self::under(open(&output::directory_of_handle(context, path)?, context)?, context, path);
        }
        Self::under(open(&context.workspace, context)?.also_reading(Surroundings::of(context)), context, path)
    }

    fn under(workspace: Workspace, context: &ToolContext, path: &str) -> Result<Self, ToolError> {
        let path = workspace.resolve(path).map_err(|error| context.explain(error))?;
        Ok(Self { workspace, path })
    }

    pub fn absolute(&self) -> PathBuf {
        self.workspace.root().join(self.path.as_path())
    }

    /// Returns the path as an assessment lists it.
    pub fn shown(&self, context: &ToolContext) -> String {
        context.secrets.mask(&self.path.to_string())
    }

    /// Fails unless `call` was judged for this place. `given` is the path as the call has it.
    pub fn check_judged(&self, call: &Call, given: &str) -> Result<(), ToolError> {
        check_judged(call, given, &self.path)
    }
}

/// Opens the directory `root` for one call. It is opened anew each time, since a command may have replaced that directory.
pub(super) fn open(root: &Path, context: &ToolContext) -> Result<Workspace, ToolError> {
    Workspace::open(root, context.secrets.environment().umask()).map_err(|error| context.explain(error))
}

/// Fails unless `call` was judged for `path`, which is where the path `given` in it leads now.
pub(super) fn check_judged(call: &Call, given: &str, path: &WorkspacePath) -> Result<(), ToolError> {
    if call.assessment.paths.contains(&call.context.secrets.mask(&path.to_string())) {
        return Ok(());
    }
    Err(format!("Error: {given} has come to lead to {path}, so nothing was done. Call again."))
}

/// Assesses a call that only reads what is at `path`. `title` words the call, given where that path leads.
pub(super) fn assess_reading(
    judging: &Judging,
    path: &str,
    title: impl FnOnce(&WorkspacePath) -> String,
) -> Result<Assessment, ToolError> {
    let place = Place::to_read(judging.context, path)?;
    if place.path.as_path().is_absolute() {
        // Only the workspace has been searched for secrets.
        judging.context.secrets.learn_from_file(place.path.as_path());
    }
    let assessment = judging.assess(&title(&place.path), Action::Read { path: place.path.as_path() }, TIMEOUT);
    Ok(Assessment { paths: vec![place.shown(judging.context)], ..assessment })
}

/// What a call that reads has found: a whole result, or the text of one that succeeded.
pub(super) struct Reading(pub CallResult);

impl From<String> for Reading {
    fn from(text: String) -> Self {
        Self(CallResult::new(CallStatus::Ok, text))
    }
}

/// Runs a call that was assessed by [`assess_reading`]. `read` returns its output, masked.
pub(super) async fn run_reading<R: Into<Reading>>(
    call: &Call,
    path: String,
    read: impl FnOnce(&Call, &Place) -> Result<R, FileError> + Send + 'static,
) -> Result<CallResult, ToolError> {
    let output = call.look(move |call| {
        let place = Place::to_read(&call.context, &path)?;
        place.check_judged(call, &path)?;
        read(call, &place).map(Into::<Reading>::into).map_err(|error| call.context.explain(error))
    });
    match output.await {
        Some(output) if !call.cancel.is_cancelled() => Ok(output?.0),
        Some(_) | None => Ok(CallResult::new(CallStatus::Interrupted, "")),
    }
}

/// Words a search for `pattern` that starts at `path`.
pub(super) fn search_title(pattern: &str, path: &WorkspacePath) -> String {
    if path.as_path().as_os_str().is_empty() { pattern.to_owned() } else { format!("{path}: {pattern}") }
}
