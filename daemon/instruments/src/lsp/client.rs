//! The Language Server Protocol's messages, for one running server.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::Instant;
use url::Url;

use super::ServerConfig;
use super::types::{Diagnostic, Publication, path_of};
use super::watchers::Watchers;
use crate::channel::{Channel, Incoming};
use crate::{Error, Launched, Process};

const METHOD_NOT_FOUND: i64 = -32601;
/// `ContentModified` and `ServerCancelled`, with which a busy server asks for the request again.
const RETRIABLE: [i64; 2] = [-32801, -32802];
const RETRY_PAUSE: Duration = Duration::from_millis(200);
/// Work that a server announces beyond this is not waited for.
const MAX_WORK_TOKENS: usize = 256;

pub(super) struct Client {
    pub process: Arc<dyn Process>,
    pub channel: Channel,
    pub news: watch::Sender<News>,
}

/// What the server has said unasked.
#[derive(Default)]
pub(super) struct News {
    /// The diagnostics of each open file. No other file has an entry.
    pub files: HashMap<PathBuf, Published>,
    /// The tokens of work in progress, such as indexing.
    pub work: HashSet<String>,
    /// The files whose changes it has asked to hear of.
    pub watchers: Watchers,
    /// When either side last had something new to say.
    pub changed: Option<Instant>,
}

/// What the server has published about one open file.
#[derive(Default)]
pub(super) struct Published {
    /// The version of the file that the server was last sent.
    pub version: i32,
    /// The diagnostics came after that version was sent.
    pub fresh: bool,
    pub diagnostics: Vec<Diagnostic>,
}

impl Client {
    pub fn new(launched: Launched, config: &ServerConfig) -> Self {
        let news = watch::Sender::default();
        let heard = news.clone();
        let settings = Value::Object(config.settings.clone());
        let channel = Channel::open(launched.input, launched.output, move |message| route(message, &heard, &settings));
        Self { process: launched.process, channel, news }
    }

    /// Makes the handshake, and returns the server's capabilities.
    pub async fn initialize(&self, workspace: &Path, config: &ServerConfig) -> Result<Value, Error> {
        let mut parameters = json!({
            // A server exits when it cannot see this process, as it cannot from inside a sandbox.
            "processId": null,
            "clientInfo": {"name": "grinta", "version": env!("CARGO_PKG_VERSION")},
            "rootUri": uri(workspace),
            "workspaceFolders": [{"uri": uri(workspace), "name": "workspace"}],
            "capabilities": {
                "window": {"workDoneProgress": true},
                "workspace": {"configuration": true, "didChangeWatchedFiles": {"dynamicRegistration": true}},
                "textDocument": {
                    "synchronization": {"didSave": true},
                    "publishDiagnostics": {"versionSupport": true},
                    "hover": {"contentFormat": ["plaintext", "markdown"]},
                    "documentSymbol": {"hierarchicalDocumentSymbolSupport": true},
                },
            },
        });
        if !config.initialization_options.is_empty() {
            parameters["initializationOptions"] = config.initialization_options.clone().into();
        }
        let result = self.request("initialize", parameters).await?;
        self.notify("initialized", json!({}));
        self.notify("workspace/didChangeConfiguration", json!({"settings": config.settings}));
        Ok(result["capabilities"].clone())
    }

    pub fn notify(&self, method: &str, parameters: Value) {
        self.channel.notify(json!({"jsonrpc": "2.0", "method": method, "params": parameters}));
    }

    /// Sends a request and returns its result. It asks again for as long as the server says that it is busy.
    pub async fn request(&self, method: &str, parameters: Value) -> Result<Value, Error> {
        loop {
            let build = |id| json!({"jsonrpc": "2.0", "id": id, "method": method, "params": parameters});
            let mut response = self.channel.request(build).await?;
            let error = &response["error"];
            match error["code"].as_i64() {
                None => return Ok(response["result"].take()),
                Some(code) if RETRIABLE.contains(&code) => tokio::time::sleep(RETRY_PAUSE).await,
                Some(METHOD_NOT_FOUND) => return Err(Error::failed(format!("it does not support {method}"))),
                Some(_) => return Err(Error::failed(format!("it refused {method}: {}", error["message"]))),
            }
        }
    }
}

pub(super) fn uri(path: &Path) -> String {
    // `url` leaves these as they are, and RFC 3986 does not allow them in a path.
    let uri = Url::from_file_path(path).map(String::from).unwrap_or_default();
    uri.replace('[', "%5B").replace(']', "%5D").replace('|', "%7C").replace('^', "%5E")
}

/// Sorts a message from the server, and notes what it tells in `news`.
fn route(mut message: Value, news: &watch::Sender<News>, settings: &Value) -> Incoming {
    let parameters = message["params"].take();
    let Some(method) = message["method"].as_str() else {
        return Incoming::Response { id: message["id"].as_i64().unwrap_or(0), message };
    };
    match method {
        "client/registerCapability" => news.send_modify(|news| news.watchers.register(&parameters)),
        "client/unregisterCapability" => news.send_modify(|news| news.watchers.unregister(&parameters)),
        _ => {}
    }
    if let Some(id) = message.get("id") {
        let (key, value) = answer(method, &parameters, settings);
        let response = json!({"jsonrpc": "2.0", "id": id, key: value});
        return Incoming::Request(Box::new(|_| response));
    }
    match method {
        "textDocument/publishDiagnostics" => {
            if let Ok(published) = serde_json::from_value(parameters) {
                note(news, |news| news.publish(published));
            }
        }
        "$/progress" => {
            let token = parameters["token"].to_string();
            note(news, |news| match parameters["value"]["kind"].as_str() {
                Some("begin") => news.work.len() < MAX_WORK_TOKENS && news.work.insert(token),
                Some("end") => news.work.remove(&token),
                _ => false,
            });
        }
        _ => {}
    }
    Incoming::Handled
}

/// Applies `change`, which returns whether it changed anything. If so, the silence starts again.
pub(super) fn note(news: &watch::Sender<News>, change: impl FnOnce(&mut News) -> bool) {
    news.send_if_modified(|news| {
        let is_changed = change(news);
        if is_changed {
            news.changed = Some(Instant::now());
        }
        is_changed
    });
}

/// Answers a server's request, with the response's key and value. Edits are among what is refused: a server's
/// changes would pass no policy and no checkpoint.
fn answer(method: &str, parameters: &Value, settings: &Value) -> (&'static str, Value) {
    match method {
        "workspace/configuration" => {
            let section = |item: &Value| {
                let keys = item["section"].as_str().unwrap_or_default().split_terminator('.');
                keys.fold(settings, |table, key| &table[key]).clone()
            };
            ("result", parameters["items"].as_array().into_iter().flatten().map(section).collect())
        }
        "window/workDoneProgress/create"
        | "window/showMessageRequest"
        | "client/registerCapability"
        | "client/unregisterCapability" => ("result", Value::Null),
        _ => ("error", json!({"code": METHOD_NOT_FOUND, "message": "not supported"})),
    }
}

impl News {
    /// Keeps diagnostics that are for the present version of an open file, and returns whether these were.
    fn publish(&mut self, published: Publication) -> bool {
        let Some(file) = path_of(&published.uri).and_then(|path| self.files.get_mut(&path)) else { return false };
        if published.version.is_some_and(|version| version < file.version) {
            return false;
        }
        file.fresh = true;
        file.diagnostics = published.diagnostics;
        true
    }
}
