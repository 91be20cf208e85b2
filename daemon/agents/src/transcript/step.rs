//! What a dialect can ask to have done. It only queues these, and the agent's loop does the I/O.

use agent_client_protocol::v1::schema::{CreateTerminalRequest, ReadTextFileRequest, WriteTextFileRequest};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::heard::Heard;
use crate::rpc::Message;

/// One thing to do, in its turn.
pub(crate) enum Step {
    /// A message is written to the agent.
    Write(Message),
    /// The session is told something.
    Tell(Heard),
    /// Nothing more is done until the session has a turn for what the agent has begun by itself.
    Hold,
    /// The agent's request `id` is carried out and answered. `call` is the key of the call that it belongs to.
    Serve { id: Value, call: Option<String>, service: Service },
}

/// Work that an ACP agent asks Grinta to do for it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Service {
    Read(ReadTextFileRequest),
    Write(WriteTextFileRequest),
    /// A command is started in a new terminal. `argv` is what was judged, and what is run.
    Run {
        argv: Vec<String>,
        request: CreateTerminalRequest,
    },
    /// Something is asked of the terminal with this id.
    Terminal {
        terminal: String,
        request: TerminalRequest,
    },
}

/// What an agent can ask about a command that it has started.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum TerminalRequest {
    /// It wants the output so far.
    Output,
    /// It wants the exit status, once there is one.
    Wait,
    /// It wants the command stopped, and may still read its output.
    Kill,
    /// It wants the command stopped and forgotten.
    Release,
}
