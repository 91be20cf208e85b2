//! A running language server, and the files that it has been shown.
//!
//! The disk is the truth: before each question, every open file is compared with it.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::time::Duration;

use lsp_types::Diagnostic;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::ServerConfig;
use super::client::{Client, News, note, uri};
use crate::host::abandon;
use crate::{Error, Host, Kind, Launch, source};

/// Opening one more closes the one that was asked about longest ago.
const MAX_OPEN_FILES: usize = 32;
/// A server that has not answered `initialize` by then is torn down.
const START_TIMEOUT: Duration = Duration::from_secs(30);
/// Servers publish in stages, so diagnostics count as complete only after this much silence.
const SETTLE: Duration = Duration::from_millis(200);

pub(super) struct Server {
    pub name: String,
    pub config: ServerConfig,
    pub client: Client,
    /// It gives diagnostics on request, perhaps besides publishing others.
    pulls: bool,
    /// With the text that was last sent, and the most recently used last.
    open: Mutex<VecDeque<(PathBuf, String)>>,
}

pub(super) struct Findings {
    pub diagnostics: Vec<Diagnostic>,
    /// The server finished with the file as it is now.
    pub complete: bool,
}

impl Server {
    pub async fn start(host: &dyn Host, name: &str, config: &ServerConfig) -> Result<Self, Error> {
        let surroundings = host.surroundings();
        host.progress(&format!("LSP: starting {name}"));
        let launch = Launch {
            kind: Kind::Lsp,
            label: format!("language server {name}"),
            command: surroundings.resolve(&config.command)?,
            directory: surroundings.workspace.clone(),
            variables: Vec::new(),
        };
        let client = Client::new(host.launch(launch).await?, config);
        let late = |_| Err(Error::TimedOut(format!("it did not answer `initialize` in {} s", START_TIMEOUT.as_secs())));
        match timeout(START_TIMEOUT, client.initialize(&surroundings.workspace, config)).await.unwrap_or_else(late) {
            Ok(capabilities) => {
                let pulls = capabilities["diagnosticProvider"].is_object();
                Ok(Self { name: name.to_owned(), config: config.clone(), client, pulls, open: Mutex::default() })
            }
            Err(error) => Err(abandon(&*client.process, error).await),
        }
    }

    /// Brings the server up to date, with `path` open, and returns that file's text.
    pub async fn show(&self, path: &Path) -> Result<String, Error> {
        let text = source::read(path).await?;
        let mut open = self.open.lock().await;
        let mut current = Vec::new();
        for (other, _) in open.iter().filter(|(other, _)| other != path) {
            current.push((other.clone(), source::read(other).await.ok()));
        }
        // From here on nothing waits, so a dropped call leaves the list and the server agreeing.
        current.push((path.to_owned(), Some(text.clone())));
        let excess = current.len().saturating_sub(MAX_OPEN_FILES);
        let sent = std::mem::take(&mut *open);
        for (index, (path, text)) in current.into_iter().enumerate() {
            let Some(text) = text.filter(|_| index >= excess) else {
                self.client.news.send_modify(|news| drop(news.files.remove(&path)));
                self.client.notify("textDocument/didClose", json!({"textDocument": {"uri": uri(&path)}}));
                continue;
            };
            if !sent.iter().any(|(sent, sent_text)| *sent == path && *sent_text == text) {
                self.send(&path, &text);
            }
            open.push_back((path, text));
        }
        Ok(text)
    }

    fn send(&self, path: &Path, text: &str) {
        let (uri, mut version) = (uri(path), 0);
        note(&self.client.news, |news| {
            let file = news.files.entry(path.to_owned()).or_default();
            (file.version, file.fresh) = (file.version + 1, false);
            version = file.version;
            true
        });
        if version == 1 {
            let language = self.config.language_of(path);
            let document = json!({"uri": uri, "languageId": language, "version": version, "text": text});
            return self.client.notify("textDocument/didOpen", json!({"textDocument": document}));
        }
        let change = json!({"textDocument": {"uri": uri, "version": version}, "contentChanges": [{"text": text}]});
        self.client.notify("textDocument/didChange", change);
        self.client.notify("textDocument/didSave", json!({"textDocument": {"uri": uri}}));
    }

    /// Waits for announced work to end, since a server that is still indexing answers with nothing.
    pub async fn idle(&self, patience: Duration) -> bool {
        timeout(patience, self.settled(|news| news.work.is_empty())).await.is_ok()
    }

    /// What the server makes of a file that it has been shown.
    pub async fn diagnostics(&self, path: &Path, patience: Duration) -> Result<Findings, Error> {
        let is_done =
            |news: &News| news.work.is_empty() && (self.pulls || news.files.get(path).is_some_and(|f| f.fresh));
        let gathered = async {
            self.settled(is_done).await;
            if self.client.channel.is_broken() {
                return Err(self.client.channel.broken().await);
            }
            if !self.pulls {
                return Ok(Value::Null);
            }
            self.client.request("textDocument/diagnostic", json!({"textDocument": {"uri": uri(path)}})).await
        };
        let pulled = timeout(patience, gathered).await.ok().transpose()?;
        let complete = pulled.is_some();
        let pulled = pulled.and_then(|report| serde_json::from_value::<Vec<Diagnostic>>(report["items"].clone()).ok());
        let mut diagnostics = pulled.unwrap_or_default();
        diagnostics.extend(self.published(path));
        diagnostics.sort_by(|a, b| (a.range.start, &a.message).cmp(&(b.range.start, &b.message)));
        diagnostics.dedup_by(|a, b| (a.range.start, &a.message) == (b.range.start, &b.message));
        Ok(Findings { diagnostics, complete })
    }

    fn published(&self, path: &Path) -> Vec<Diagnostic> {
        self.client.news.borrow().files.get(path).map(|file| file.diagnostics.clone()).unwrap_or_default()
    }

    /// Returns once `reached` has held through a spell of silence, or the server is gone.
    async fn settled(&self, reached: impl Fn(&News) -> bool) {
        let mut news = self.client.news.subscribe();
        let settled = async {
            while news.wait_for(&reached).await.is_ok() {
                let silence = SETTLE.saturating_sub(news.borrow().changed.map_or(SETTLE, |changed| changed.elapsed()));
                if timeout(silence, news.changed()).await.is_err() {
                    return;
                }
            }
        };
        tokio::select! {
            () = settled => {}
            _ = self.client.channel.broken() => {}
        }
    }
}
