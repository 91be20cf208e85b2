//! The work that an ACP agent hands to its client: files within the workspace, and commands under keepers.
//!
//! The engine has judged a request before it comes here.

mod files;
mod terminals;

use agent_client_protocol::v1::schema::{CreateTerminalRequest, ReadTextFileRequest, WriteTextFileRequest};
use serde::{Deserialize, Serialize};

pub(crate) use self::files::{read, write};
pub(crate) use self::terminals::{TerminalRequest, Terminals, Unsupervised};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Service {
    Read(ReadTextFileRequest),
    Write(WriteTextFileRequest),
    Run { argv: Vec<String>, request: CreateTerminalRequest },
    Terminal { terminal: String, request: TerminalRequest },
}
