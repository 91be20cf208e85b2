//! What `write_file` and `edit_file` share: the preview for an approval, and the write itself.

use grinta_engine::{Assessment, CallResult, CallStatus};
use grinta_policy::{Action, Decision, Masker};
use grinta_workspace::{Draft, Proposal};

use super::{Call, Place, TIMEOUT, ToolError, complain, resolve};
use crate::blocking;
use crate::tools::{Judging, lsp};

pub(super) trait Change: Send + 'static {
    fn path(&self) -> &str;

    /// The model has seen placeholders where the file has secrets, so this puts the real values back.
    fn propose<'a>(&self, draft: Draft<'a>, masker: &Masker) -> Result<Proposal<'a>, ToolError>;
}

pub(super) fn assess(change: &impl Change, judging: &Judging) -> Result<Assessment, ToolError> {
    let context = judging.context;
    if super::spill::is_handle(change.path()) {
        return Err(format!("Error: {} is a command's stored output, which can only be read.", change.path()));
    }
    let (workspace, path) = resolve(context, change.path())?;
    let mut assessment = judging.assess(&path.to_string(), Action::Write { path: path.as_path() }, TIMEOUT);
    // Nobody is asked to approve a change that cannot be made.
    if assessment.decision == Decision::Ask {
        assessment.preview = Some(tokio::task::block_in_place(|| {
            let proposal = change.propose(workspace.draft(&path).map_err(complain)?, &context.secrets.masker())?;
            Ok::<_, ToolError>(proposal.patch(&|text| context.secrets.mask(text)))
        })?);
    }
    Ok(assessment)
}

pub(super) async fn run(change: impl Change, call: &Call) -> Result<CallResult, ToolError> {
    let place = Place::of(call, change.path(), ToString::to_string)?;
    let path = place.path.as_path().to_owned();
    let write = blocking::run(move || {
        let draft = place.workspace.draft(&place.path).map_err(complain)?;
        let proposal = change.propose(draft, &place.context.secrets.masker())?;
        let diff = Some(proposal.patch(&|text| place.mask(text)));
        let summary = proposal.commit().map_err(complain)?;
        Ok(CallResult { diff, ..CallResult::new(CallStatus::Ok, place.mask(&summary)) })
    });
    lsp::diagnosed(call, &path, write).await
}
