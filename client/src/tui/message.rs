//! The whole traffic between the pure core and the edge: messages go in, and effects come out.

use grinta_proto::v1::{
    AnswerRequest, ApprovalRequested, Checkpoint, ConfigureRequest, CostResponse, CreateRequest, CreateResponse, Event,
    FileDiff, HealthReport, ListResponse, Process, ProviderKey, RewindRequest, RewindResponse, Session,
    SetDefaultRequest, SetKeyRequest,
};

use super::key::Key;
use super::text::highlight::{Code, Highlighted};
use crate::error::{Error, Result};
use crate::follow::Update;

#[derive(Debug, PartialEq)]
pub enum Input {
    Key(Key),
    /// A key that arrived together with others. It edits text, but never answers a question.
    Burst(Key),
    Paste(String),
    Focus(bool),
}

#[derive(Debug)]
pub enum Message {
    Input(Input),
    /// Time has passed.
    Tick,
    /// A frame was drawn, and may have found something missing.
    Drawn,
    Failed(Error),

    Sessions(ListResponse),
    DaemonLost,

    Previewed(Result<CreateResponse>),
    Created(Result<CreateResponse>),
    Sent(Result<()>),
    /// The present description of the open session.
    Described(Session),
    /// The open session has been deleted.
    Removed,
    NewestPage(Vec<Event>),
    OlderPage(Vec<Event>),
    Followed(Update),
    Answered(Result<()>),
    Highlighted(Vec<Highlighted>),

    /// What was being typed when this session was last left.
    Draft(String),
    Edited(String),
    Files(Vec<String>),

    Report(Result<Report>),
    Checkpoints(Result<Vec<Checkpoint>>),
    Rewind(Result<RewindResponse>),
    Choices {
        providers: Vec<ProviderKey>,
        agents: Vec<String>,
    },
    SetUp(Result<String>),
}

#[derive(Debug, PartialEq)]
pub enum Effect {
    /// Drops whatever was under way for the session that was open.
    Close,
    /// Loads the newest page of a session, and follows it from there.
    Open(String),
    LoadOlder {
        session: String,
        before_seq: u64,
        limit: u32,
    },
    WatchSessions {
        limit: u32,
    },
    Preview(CreateRequest),
    Create(CreateRequest),
    Send {
        session: String,
        text: String,
    },
    Answer(AnswerRequest),
    Control {
        session: String,
        control: Control,
    },
    Configure(ConfigureRequest),
    /// Replaces the report that was being fetched.
    Fetch {
        session: String,
        topic: Topic,
    },
    CancelFetch,
    ListCheckpoints(String),
    Rewind(RewindRequest),
    ListChoices,
    SetUp {
        key: Option<SetKeyRequest>,
        default: SetDefaultRequest,
    },

    /// Drafts are filed under a session's id, or under its workspace while it has none.
    LoadDraft(String),
    SaveDraft {
        subject: String,
        text: String,
    },
    ListFiles(String),
    Highlight(Vec<Code>),

    Terminal(TerminalEffect),
}

#[derive(Debug, PartialEq)]
pub enum TerminalEffect {
    Copy(String),
    Notify(String),
    Edit(String),
    Suspend,
    Repaint,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Control {
    Interrupt,
    Cancel,
    Stop,
    Retry { force: bool },
    Compact,
}

#[derive(Debug, PartialEq)]
pub enum Topic {
    Health,
    Cost,
    /// From this checkpoint to now.
    Diff(String),
    /// Sent again every second.
    Processes,
}

#[derive(Debug)]
pub enum Report {
    Help,
    Approval(ApprovalRequested),
    Health(HealthReport),
    Cost(CostResponse),
    Diff { checkpoint: String, files: Vec<FileDiff>, cut: bool },
    Processes(Vec<Process>),
}
