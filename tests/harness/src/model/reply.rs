//! One scripted reply, in no protocol's dialect.

use std::time::Duration;

use serde_json::{Value, json};

use super::Hold;

/// What the server answers to one request.
///
/// Text, reasoning and arguments stream in two halves each. A reply's *middle*, where faults
/// strike, is after the first piece of its last part: inside the arguments, if it ends in a call.
#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub(super) parts: Vec<Part>,
    /// A status and a body to send in place of the parts.
    pub(super) verbatim: Option<(u16, Vec<u8>)>,
    pub(super) headers: Vec<(String, String)>,
    pub(super) ending: Ending,
    /// The counts to report, in place of a token for every four bytes.
    pub(super) usage: Option<Tokens>,
    /// How many characters each event carries, in place of half a part.
    pub(super) piece_chars: Option<usize>,
    /// The pause before each event.
    pub(super) pace: Option<Duration>,
    /// The gate before the status line.
    pub(super) held: Option<Hold>,
    /// The gate in the middle.
    pub(super) paused: Option<Hold>,
    /// How long only pings come in the middle, before the rest does.
    pub(super) buffered: Option<Duration>,
    pub(super) fault: Option<Fault>,
    /// Whether the connection is closed when its next request comes.
    pub(super) is_last_on_connection: bool,
}

/// One block of a reply's content.
#[derive(Clone, Debug)]
pub(super) enum Part {
    Reasoning(String),
    Text(String),
    Call { name: String, arguments: String },
}

/// Why the server says that a reply ended.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) enum Ending {
    /// The model said all that it meant to.
    #[default]
    Complete,
    Truncated,
    Refused,
    /// The server gives this word as the reason, whatever its protocol.
    Other(String),
}

/// The token counts of one request. They do not overlap.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tokens {
    pub input: usize,
    pub cached: usize,
    pub output: usize,
}

/// How a reply fails to arrive. Each is described at the method of [`Reply`] that has its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fault {
    Silent,
    Cut,
    Dropped,
    Failing,
    Stalled,
    Pinging,
}

impl Reply {
    /// A reply with neither text nor a call.
    pub fn empty() -> Self {
        Self::default()
    }

    /// A reply that says `text`.
    pub fn text(text: impl Into<String>) -> Self {
        Self::empty().and_text(text)
    }

    /// A reply that calls the tool `name`.
    pub fn call(name: &str, arguments: Value) -> Self {
        Self::empty().and_call(name, arguments)
    }

    /// A reply that calls Grinta's `shell` tool.
    pub fn shell(command: impl Into<String>) -> Self {
        Self::empty().and_shell(command)
    }

    /// A response with the status 200 and exactly these bytes as its body.
    pub fn raw(body: impl Into<Vec<u8>>) -> Self {
        Self { verbatim: Some((200, body.into())), ..Self::default() }
    }

    /// An HTTP error with this body, which may be a string or a JSON value.
    pub fn error(status: u16, body: impl ToString) -> Self {
        Self { verbatim: Some((status, body.to_string().into_bytes())), ..Self::default() }
    }

    /// An HTTP error whose body every protocol's clients can read.
    pub fn refusal(status: u16, message: &str) -> Self {
        let kind = match status {
            401 => "authentication_error",
            429 => "rate_limit_error",
            500.. => "api_error",
            _ => "invalid_request_error",
        };
        Self::error(status, json!({"type": "error", "error": {"type": kind, "message": message}}))
    }

    /// A response that never begins: not even its status line is sent.
    pub fn silent() -> Self {
        Self::empty().with(Fault::Silent)
    }

    /// A reply whose call the server could not parse, and so left out, as Gemini reports it.
    pub fn malformed_call() -> Self {
        Self::empty().ended("MALFORMED_FUNCTION_CALL")
    }

    /// Adds a block of text.
    pub fn and_text(mut self, text: impl Into<String>) -> Self {
        self.parts.push(Part::Text(text.into()));
        self
    }

    /// Adds a call of the tool `name`.
    pub fn and_call(self, name: &str, arguments: Value) -> Self {
        self.and_raw_call(name, &arguments.to_string())
    }

    /// Adds a call of Grinta's `shell` tool.
    pub fn and_shell(self, command: impl Into<String>) -> Self {
        self.and_call("shell", json!({"command": command.into()}))
    }

    /// Adds a call whose arguments need not be JSON.
    pub fn and_raw_call(mut self, name: &str, arguments: &str) -> Self {
        self.parts.push(Part::Call { name: name.to_owned(), arguments: arguments.to_owned() });
        self
    }

    /// Begins the reply with reasoning, signed where the protocol signs it.
    pub fn reasoning(mut self, text: impl Into<String>) -> Self {
        self.parts.insert(0, Part::Reasoning(text.into()));
        self
    }

    /// Adds a header to the response.
    pub fn header(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.push((name.to_owned(), value.to_string()));
        self
    }

    /// Says that the token limit ended the reply.
    pub fn truncated(self) -> Self {
        Self { ending: Ending::Truncated, ..self }
    }

    /// Says that the model or a filter refused to go on.
    pub fn refused(self) -> Self {
        Self { ending: Ending::Refused, ..self }
    }

    /// Gives `reason` as the word for why the reply ended.
    pub fn ended(self, reason: &str) -> Self {
        Self { ending: Ending::Other(reason.to_owned()), ..self }
    }

    /// Reports these counts, which do not overlap, instead of a token for every four bytes.
    pub fn usage(self, input: usize, cached: usize, output: usize) -> Self {
        Self { usage: Some(Tokens { input, cached, output }), ..self }
    }

    /// Streams this many characters at a time.
    pub fn split_every(self, chars: usize) -> Self {
        Self { piece_chars: Some(chars), ..self }
    }

    /// Sleeps before each event.
    pub fn paced(self, pace: Duration) -> Self {
        Self { pace: Some(pace), ..self }
    }

    /// Sends nothing until the hold is released.
    pub fn held(self, hold: &Hold) -> Self {
        Self { held: Some(hold.clone()), ..self }
    }

    /// Stops in the middle until the hold is released.
    pub fn paused(self, hold: &Hold) -> Self {
        Self { paused: Some(hold.clone()), ..self }
    }

    /// Sends only pings in the middle for this long, and then the rest, as Anthropic does with a large call.
    pub fn buffered(self, duration: Duration) -> Self {
        Self { buffered: Some(duration), ..self }
    }

    /// Closes the connection as its next request arrives, as llama.cpp does to a client that is quick.
    pub fn last_on_connection(self) -> Self {
        Self { is_last_on_connection: true, ..self }
    }

    /// Ends the body properly in the middle, with no terminal event.
    pub fn cut(self) -> Self {
        self.with(Fault::Cut)
    }

    /// Closes the connection in the middle.
    pub fn dropped(self) -> Self {
        self.with(Fault::Dropped)
    }

    /// Sends an "overloaded" error event in the middle.
    pub fn failing(self) -> Self {
        self.with(Fault::Failing)
    }

    /// Falls silent in the middle, until the client hangs up.
    pub fn stalled(self) -> Self {
        self.with(Fault::Stalled)
    }

    /// Sends only pings from the middle on, until the client hangs up.
    pub fn pinging(self) -> Self {
        self.with(Fault::Pinging)
    }

    fn with(self, fault: Fault) -> Self {
        Self { fault: Some(fault), ..self }
    }
}
