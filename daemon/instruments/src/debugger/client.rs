//! The Debug Adapter Protocol's requests and events.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use grinta_policy::Masker;
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::channel::{Channel, Incoming};
use crate::text::{self, Backlog};
use crate::{Error, Launched, Process, lock};

/// Unreported output past this loses its oldest part, which is counted.
const OUTPUT_BACKLOG_BYTES: usize = 64 << 10;
/// A result gives the end of anything longer.
const OUTPUT_BYTES: usize = 6000;
/// A line that is sent through GDB's output pipe behind the program's output, to learn when all that has come.
const SENTINEL: &str = "[grinta: end of output]";
/// After this long the sentinel is taken to be lost, as happens when GDB's reader dies of output that is not UTF-8.
const SENTINEL_WAIT: Duration = Duration::from_secs(10);

pub(super) struct Client {
    pub process: Arc<dyn Process>,
    channel: Channel,
    state: watch::Sender<State>,
    output: Arc<Mutex<Backlog<OUTPUT_BACKLOG_BYTES>>>,
}

/// What the events so far say about the program.
#[derive(Clone, Default)]
pub(super) struct State {
    pub initialized: bool,
    pub stop: Option<Stop>,
    pub exit_code: Option<i64>,
    pub terminated: bool,
    /// GDB has yet to pass on the last [`SENTINEL`].
    awaits_sentinel: bool,
}

#[derive(Clone)]
pub(super) struct Stop {
    pub reason: String,
    pub thread: Option<i64>,
}

impl Client {
    pub fn new(launched: Launched) -> Self {
        let state = watch::Sender::default();
        let output = Arc::new(Mutex::default());
        let events = state.clone();
        let printed = output.clone();
        let channel = Channel::open(launched.input, launched.output, move |message| route(message, &events, &printed));
        Self { process: launched.process, channel, state, output }
    }

    /// Sends a request at once, whenever the body of its response is awaited.
    pub fn request(&self, command: &'static str, arguments: Value) -> impl Future<Output = Result<Value, Error>> {
        let build = move |seq| json!({"seq": seq, "type": "request", "command": command, "arguments": arguments});
        let response = self.channel.request(build);
        async move {
            let mut response = response.await.map_err(lost)?;
            if response["success"] != true {
                return Err(Error::failed(format!("`{command}` failed: {}", refusal(&response))));
            }
            Ok(response["body"].take())
        }
    }

    pub fn state(&self) -> State {
        self.state.borrow().clone()
    }

    /// Sets whether the program is stopped. Adapters need not announce that a request of ours resumed it.
    pub fn set_stop(&self, stop: Option<Stop>) {
        self.state.send_modify(|state| state.stop = stop);
    }

    /// Waits until the state is `reached`, and fails if the adapter breaks off first.
    pub async fn until(&self, reached: impl Fn(&State) -> bool) -> Result<(), Error> {
        let mut states = self.state.subscribe();
        tokio::select! {
            biased;
            _ = async { states.wait_for(&reached).await.is_ok() } => Ok(()),
            error = self.channel.broken() => if reached(&self.state()) { Ok(()) } else { Err(lost(error)) },
        }
    }

    /// Waits for all that a stopped or ended program has written. GDB reads that from a pipe, in a thread of its own and
    /// a line at a time, so it can come after the stop, and an unfinished line never does. GDB's own stdout is the same
    /// pipe, and a sentinel written there comes out behind the rest.
    pub async fn drain_gdb_output(&self) {
        if self.state().awaits_sentinel {
            return;
        }
        self.state.send_modify(|state| state.awaits_sentinel = true);
        let expression = format!("python __import__('os').write(1, b'{SENTINEL}\\n')");
        let drained = async {
            self.request("evaluate", json!({"expression": expression, "context": "repl"})).await?;
            self.until(|state| !state.awaits_sentinel).await
        };
        let _ = tokio::time::timeout(SENTINEL_WAIT, drained).await;
    }

    pub fn is_broken(&self) -> bool {
        self.channel.is_broken()
    }

    /// What the program printed since this was last asked, as a section of a result.
    pub fn take_output(&self, masker: &Masker) -> String {
        let mut output = std::mem::take(&mut *lock(&self.output));
        match masker.mask(&output.text()).trim_end() {
            "" => String::new(),
            text => format!("\nOutput:\n{}", text::noted_tail(text, OUTPUT_BYTES, output.take_dropped())),
        }
    }
}

fn lost(error: Error) -> Error {
    error.reworded(|reason| format!("the debug adapter broke off: {reason}."))
}

/// Returns the reason that a failed response gives, with its variables filled in.
fn refusal(response: &Value) -> String {
    let error = &response["body"]["error"];
    let text = error["format"].as_str().or(response["message"].as_str()).unwrap_or("the adapter gave no reason");
    let variables = error["variables"].as_object().into_iter().flatten();
    variables.fold(text.trim().to_owned(), |text, (name, value)| {
        text.replacen(&format!("{{{name}}}"), value.as_str().unwrap_or_default(), 1)
    })
}

fn route(message: Value, state: &watch::Sender<State>, output: &Mutex<Backlog<OUTPUT_BACKLOG_BYTES>>) -> Incoming {
    let body = &message["body"];
    match (message["type"].as_str().unwrap_or_default(), message["event"].as_str().unwrap_or_default()) {
        ("response", _) => return Incoming::Response { id: message["request_seq"].as_i64().unwrap_or(0), message },
        ("request", _) => {
            return Incoming::Request(Box::new(move |seq| {
                json!({"seq": seq, "type": "response", "request_seq": message["seq"], "command": message["command"],
                       "success": false, "message": "not supported"})
            }));
        }
        ("event", "initialized") => state.send_modify(|state| state.initialized = true),
        ("event", "stopped") => {
            let reason = body["reason"].as_str().unwrap_or("unknown");
            let details = ["text", "description"].into_iter().filter_map(|key| body[key].as_str());
            let details = details.filter(|_| matches!(reason, "exception" | "signal"));
            let reason = std::iter::once(reason).chain(details).collect::<Vec<_>>().join(": ");
            // Where every thread reports its stop, the first is the one that caused it.
            state.send_modify(|state| {
                if state.stop.is_none() {
                    state.stop = Some(Stop { reason, thread: body["threadId"].as_i64() });
                }
            });
        }
        ("event", "exited") => state.send_modify(|state| state.exit_code = body["exitCode"].as_i64()),
        ("event", "terminated") => state.send_modify(|state| state.terminated = true),
        ("event", "output") if body["category"] != "telemetry" => {
            let text = body["output"].as_str().unwrap_or_default();
            let before_sentinel = text.strip_suffix('\n').and_then(|line| line.strip_suffix(SENTINEL));
            lock(output).push(&before_sentinel.unwrap_or(text).replace("\r\n", "\n"));
            if before_sentinel.is_some() {
                state.send_modify(|state| state.awaits_sentinel = false);
            }
        }
        _ => {}
    }
    Incoming::Handled
}
