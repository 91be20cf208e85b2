//! Files that an agent reads and writes through Grinta. These functions block.
//!
//! As with Grinta's own tools, the agent reads a file masked, and the secrets come back when it writes.

use agent_client_protocol::v1::schema::{
    ReadTextFileRequest, ReadTextFileResponse, WriteTextFileRequest, WriteTextFileResponse,
};
use grinta_workspace::{FileError, Workspace};
use serde_json::{Value, json};

use crate::host::Host;
use crate::rpc::{Fault, INTERNAL_ERROR};

/// The error code for a missing file. Agents take it to mean that they may create the file.
const RESOURCE_NOT_FOUND: i64 = -32002;

/// A request for a file that has been carried out.
pub(crate) struct Served {
    /// The response for the agent.
    pub response: Value,
    /// A line for the user on what was done.
    pub summary: String,
}

pub(crate) fn read(host: &Host, request: &ReadTextFileRequest) -> Result<Served, Fault> {
    let workspace = Workspace::open(&host.workspace, host.umask)?;
    let path = workspace.resolve(&request.path.to_string_lossy())?;
    let text = workspace.text(&path, &|text| host.masker.mask(text).into_owned())?;

    let skipped = request.line.unwrap_or(1).saturating_sub(1) as usize;
    let limit = request.limit.map_or(usize::MAX, |limit| limit as usize);
    let content: String = text.split_inclusive('\n').skip(skipped).take(limit).collect();
    let summary = format!("Read {} bytes of {path}.", content.len());
    Ok(Served { response: json!(ReadTextFileResponse::new(content)), summary })
}

pub(crate) fn write(host: &Host, request: &WriteTextFileRequest) -> Result<Served, Fault> {
    let workspace = Workspace::open(&host.workspace, host.umask)?;
    let path = workspace.resolve(&request.path.to_string_lossy())?;
    let draft = workspace.draft(&path)?;
    let content = host.masker.restore(draft.present().as_bytes(), &request.content);
    let content = content.map_err(|advice| Fault::new(INTERNAL_ERROR, advice))?;
    let summary = draft.write(&content)?.commit()?;
    Ok(Served { response: json!(WriteTextFileResponse::new()), summary })
}

impl From<FileError> for Fault {
    fn from(error: FileError) -> Self {
        match error {
            FileError::NotFound { path } => Self::new(RESOURCE_NOT_FOUND, format!("Resource not found: {path}")),
            error => Self::new(INTERNAL_ERROR, error),
        }
    }
}
