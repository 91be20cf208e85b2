//! The scripted model server: the one routine fake of the tests.
//!
//! It speaks Chat Completions, Messages and Responses from one script, and refuses what hosted
//! APIs refuse. A refused request uses up no reply.
//!
//! ```ignore
//! let model = ModelServer::start([Reply::shell("ls"), Reply::text("Done.")]);
//! // grinta run --model compatible/mock --base-url {model.url()} PROMPT
//! assert!(model.request(1).last_result().text.contains("README"));
//! ```

mod events;
mod hold;
mod http;
mod reply;
mod request;
mod rules;
mod serve;

use std::collections::HashMap;
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub use hold::Hold;
pub use reply::Reply;
pub use request::{Entry, Request, ToolResult};

/// How long a test waits for the server to see something before it fails.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    Chat,
    Messages,
    Responses,
}

impl Protocol {
    pub const ALL: [Self; 3] = [Self::Chat, Self::Messages, Self::Responses];

    /// A value for `--model` that speaks this protocol.
    pub fn model(self) -> &'static str {
        match self {
            Self::Chat => "compatible/mock",
            Self::Messages => "anthropic/mock",
            Self::Responses => "openai/mock",
        }
    }

    /// The variable that holds the key of [`Self::model`]. Only Chat can do without one.
    pub fn key_variable(self) -> &'static str {
        match self {
            Self::Chat => "GRINTA_API_KEY",
            Self::Messages => "ANTHROPIC_API_KEY",
            Self::Responses => "OPENAI_API_KEY",
        }
    }
}

/// Listens on loopback until it is dropped.
pub struct ModelServer {
    address: SocketAddr,
    shared: Arc<Shared>,
}

type Script = Box<dyn FnMut(&Request) -> Reply + Send>;

struct Shared {
    script: Mutex<Script>,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    key: Option<String>,
    context_tokens: Option<usize>,
    forgetful: bool,
    requests: Vec<Arc<Request>>,
    received: usize,
    rejections: Vec<String>,
    hangups: usize,
    accepted: usize,
    connections: HashMap<usize, TcpStream>,
    closed: bool,
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.state());
        self.changed.notify_all();
        result
    }
}

impl ModelServer {
    /// Gives each request the next reply, and a 400 once there is none.
    pub fn start(replies: impl IntoIterator<Item = Reply>) -> Self {
        let mut replies = replies.into_iter().collect::<Vec<_>>().into_iter();
        Self::respond(move |_| replies.next().unwrap_or_else(|| Reply::refusal(400, "the script has no reply left")))
    }

    /// Asks `script` for each reply. It runs for one request at a time, so let a [`Hold`] do any waiting.
    pub fn respond(script: impl FnMut(&Request) -> Reply + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free loopback port");
        let address = listener.local_addr().expect("a bound address");
        let script = Mutex::new(Box::new(script) as Script);
        let shared = Arc::new(Shared { script, state: Mutex::default(), changed: Condvar::new() });
        let served = Arc::clone(&shared);
        std::thread::spawn(move || serve::accept(&listener, &served));
        Self { address, shared }
    }

    /// Answers 401 to any other key.
    pub fn require_key(self, key: &str) -> Self {
        self.shared.state().key = Some(key.to_owned());
        self
    }

    /// Answers a request of more [`Request::tokens`] with its protocol's overflow error.
    pub fn limit_context(self, tokens: usize) -> Self {
        self.shared.state().context_tokens = Some(tokens);
        self
    }

    /// Counts requests without keeping them, for long runs.
    pub fn forget_requests(self) -> Self {
        self.shared.state().forgetful = true;
        self
    }

    /// The base URL, with `/v1`. Grinta accepts it for every provider.
    pub fn url(&self) -> String {
        format!("{}/v1", self.origin())
    }

    pub fn origin(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Every request so far, refused ones included.
    pub fn requests(&self) -> Vec<Arc<Request>> {
        self.shared.state().requests.clone()
    }

    pub fn request_count(&self) -> usize {
        self.shared.state().received
    }

    /// Waits for the request with this number, counting from 0.
    #[track_caller]
    pub fn request(&self, number: usize) -> Arc<Request> {
        self.wait_for_requests(number + 1).swap_remove(number)
    }

    /// Waits until at least `count` requests have come, and gives them all.
    #[track_caller]
    pub fn wait_for_requests(&self, count: usize) -> Vec<Arc<Request>> {
        self.wait("requests", count, |state| state.received);
        self.requests()
    }

    /// Waits until clients have closed `count` stalled, silent or pinging replies.
    #[track_caller]
    pub fn wait_for_hangups(&self, count: usize) {
        self.wait("hang-ups", count, |state| state.hangups);
    }

    /// Why requests were refused as malformed. A correct client leaves this empty.
    pub fn rejections(&self) -> Vec<String> {
        self.shared.state().rejections.clone()
    }

    pub fn connection_count(&self) -> usize {
        self.shared.state().accepted
    }

    #[track_caller]
    fn wait(&self, what: &str, wanted: usize, count: impl Fn(&State) -> usize) {
        let waited =
            self.shared.changed.wait_timeout_while(self.shared.state(), PATIENCE, |state| count(state) < wanted);
        let seen = count(&waited.unwrap_or_else(PoisonError::into_inner).0);
        assert!(
            seen >= wanted,
            "the model server saw {seen} {what}, not {wanted}; it rejected {:?}",
            self.rejections()
        );
    }
}

impl Drop for ModelServer {
    fn drop(&mut self) {
        self.shared.update(|state| {
            state.closed = true;
            for connection in state.connections.values() {
                let _ = connection.shutdown(Shutdown::Both);
            }
        });
        // Wakes the thread that is blocked in `accept`.
        let _ = TcpStream::connect(self.address);
        for rejection in self.rejections() {
            eprintln!("the model server rejected a request: {rejection}");
        }
    }
}
