//! Drives a session whose model makes whichever call the test asks for next, for tools that keep state between calls.

use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::model::{ModelServer, Reply};
use crate::{Session, World};

/// A session whose tool calls the test dictates. Each call is a turn of its own, and the session's processes live on
/// between them.
pub struct Puppet<'a> {
    /// The session that makes the calls.
    pub session: Session<'a>,
    /// The model server, which has recorded every request.
    pub model: ModelServer,
    next: Arc<Mutex<Option<Reply>>>,
}

/// How a call ended.
#[derive(Debug)]
pub struct Called {
    /// The call's status, such as `ok`, `failed` or `refused`.
    pub status: String,
    /// The result that the model was given.
    pub text: String,
}

impl<'a> Puppet<'a> {
    /// Starts a session with these options of `grinta run`, and waits for its first turn to end.
    #[track_caller]
    pub fn start<'o>(world: &'a World, options: impl IntoIterator<Item = &'o str>) -> Self {
        let next = Arc::new(Mutex::new(None));
        let queued = next.clone();
        let model = world.respond(move |_| queued.lock().unwrap().take().unwrap_or_else(|| Reply::text("done")));
        let session = world.start(options.into_iter().chain(["--keep-alive", "get ready"]));
        session.wait().exits(0);
        Self { session, model, next }
    }

    /// Returns the names of the tools in the latest request.
    pub fn tools(&self) -> Vec<String> {
        self.model.requests().last().unwrap().tools().into_iter().map(str::to_owned).collect()
    }

    /// Makes a call and waits for its result.
    #[track_caller]
    pub fn call(&self, tool: &str, arguments: Value) -> Called {
        self.begin(tool, arguments);
        self.finish()
    }

    /// Makes a call and asserts that it succeeds.
    #[track_caller]
    pub fn ok(&self, tool: &str, arguments: Value) -> Called {
        self.call(tool, arguments).is("ok")
    }

    /// Makes a call without waiting for it.
    #[track_caller]
    pub fn begin(&self, tool: &str, arguments: Value) {
        *self.next.lock().unwrap() = Some(Reply::call(tool, arguments));
        self.session.send("go on");
    }

    /// Waits for the turn of the latest call to end.
    #[track_caller]
    pub fn finish(&self) -> Called {
        self.session.wait().exits(0);
        let finished = self.session.events_of("call_finished").pop().expect("a call has finished");
        let text = self.model.requests().last().unwrap().last_result().text.clone();
        Called { status: finished["status"].as_str().unwrap().to_owned(), text }
    }
}

impl Called {
    /// Asserts that the call ended with this status.
    #[track_caller]
    pub fn is(self, status: &str) -> Self {
        assert_eq!(self.status, status, "{}", self.text);
        self
    }

    /// Asserts that the result contains `part`.
    #[track_caller]
    pub fn has(self, part: &str) -> Self {
        assert!(self.text.contains(part), "{part:?} is not in:\n{}", self.text);
        self
    }

    /// Asserts that the result does not contain `part`.
    #[track_caller]
    pub fn lacks(self, part: &str) -> Self {
        assert!(!self.text.contains(part), "{part:?} is in:\n{}", self.text);
        self
    }
}
