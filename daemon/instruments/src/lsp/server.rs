//! A running language server, and the files that it has been shown.
//!
//! The disk is the truth: before each question, the server is told of every file that has changed there, whoever
//! changed it.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::ServerConfig;
use super::client::{Client, News, note, uri};
use super::scan::{Change, Scan};
use super::types::{Diagnostic, parse};
use crate::host::abandon;
use crate::{Error, Host, Kind, blocking, source};

/// Opening one more closes the one that was asked about longest ago.
const MAX_OPEN_FILES: usize = 32;
/// A server that has not answered `initialize` by then is torn down.
const START_TIMEOUT: Duration = Duration::from_secs(30);
/// Servers publish in stages, so diagnostics count as complete only after this much silence.
const SETTLE: Duration = Duration::from_millis(200);
/// A question about one file waits this long for the rest of the workspace, and then says that it may be out of date.
const DISK_PATIENCE: Duration = Duration::from_secs(10);

pub(super) struct Server {
    pub name: String,
    pub config: ServerConfig,
    pub client: Client,
    /// It gives diagnostics on request, perhaps besides publishing others.
    pulls: bool,
    workspace: PathBuf,
    told: Mutex<Told>,
}

/// What the server has been told of the disk.
struct Told {
    /// The open files, with the most recently used last.
    open: VecDeque<OpenFile>,
    /// The workspace at the last look, or `None` if that has never been finished in time.
    scan: Option<Scan>,
}

struct OpenFile {
    /// The text that the server was last sent.
    source: Source,
    /// Other files have changed since it was sent, so its diagnostics may no longer hold.
    is_stale: bool,
}

/// A source file, as it was when it was read.
#[derive(Clone)]
pub(super) struct Source {
    pub path: PathBuf,
    pub text: String,
}

impl Source {
    pub async fn read(path: &Path) -> Result<Self, Error> {
        Ok(Self { path: path.to_owned(), text: source::read(path).await? })
    }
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
        // This comes before the server's own look, so that no change can fall between the two.
        let scan = scan(&surroundings.workspace).await;
        let command = config.command.clone();
        let label = format!("language server {name}");
        let is_trusted = host.trusts_workspace();
        let launch = surroundings.look(move |place| place.launch_tool(Kind::Lsp, label, &command, is_trusted)).await?;
        let client = Client::new(host.launch(launch).await?, config);
        let late = |_| Err(Error::TimedOut(format!("it did not answer `initialize` in {} s", START_TIMEOUT.as_secs())));
        match timeout(START_TIMEOUT, client.initialize(&surroundings.workspace, config)).await.unwrap_or_else(late) {
            Ok(capabilities) => Ok(Self {
                name: name.to_owned(),
                config: config.clone(),
                client,
                pulls: capabilities["diagnosticProvider"].is_object(),
                workspace: surroundings.workspace,
                told: Mutex::new(Told { open: VecDeque::new(), scan }),
            }),
            Err(error) => Err(abandon(&*client.process, error).await),
        }
    }

    /// Brings the server up to date, with `source` open. Returns false if the workspace was too slow to look at.
    pub async fn show(&self, source: &Source) -> bool {
        let mut told = self.told.lock().await;
        let scan = scan(&self.workspace).await;
        let is_scanned = scan.is_some();

        // From here on nothing waits, so a dropped call leaves `told` and the server agreeing.
        let Told { open, scan: last_scan } = &mut *told;
        let mut has_changes = false;
        if let Some(scan) = scan {
            let last_scan = last_scan.get_or_insert_with(|| scan.clone());
            // The server reads a closed file from the disk, so no other file is opened here, and none can hang this.
            for file in open.iter().filter(|file| file.source.path != source.path) {
                if !scan.shows_unchanged(&file.source.path, last_scan) {
                    self.close(&file.source.path);
                    has_changes = true;
                }
            }
            has_changes |= self.announce(scan.changes_since(last_scan));
            *last_scan = scan;
        }
        open.retain(|file| self.client.news.borrow().files.contains_key(&file.source.path));
        for file in open.iter_mut() {
            file.is_stale |= has_changes;
        }

        let position = open.iter().position(|file| file.source.path == source.path);
        let sent = position.and_then(|position| open.remove(position));
        if sent.is_none_or(|sent| sent.is_stale || sent.source.text != source.text) {
            self.send(source);
        }
        open.push_back(OpenFile { source: source.clone(), is_stale: false });
        if open.len() > MAX_OPEN_FILES
            && let Some(oldest) = open.pop_front()
        {
            self.close(&oldest.source.path);
        }
        is_scanned
    }

    /// Tells the server of those `changes` that concern it, and returns whether there were any.
    fn announce(&self, mut changes: Vec<Change>) -> bool {
        let news = self.client.news.borrow();
        changes.retain(|change| {
            change.is_package || self.config.serves(&change.path) || news.watchers.wants(&self.workspace, &change.path)
        });
        drop(news);
        if changes.is_empty() {
            return false;
        }

        let events: Value =
            changes.iter().map(|change| json!({"uri": uri(&change.path), "type": change.kind as u8})).collect();
        self.client.notify("workspace/didChangeWatchedFiles", json!({"changes": events}));
        note(&self.client.news, |_| true);
        true
    }

    fn close(&self, path: &Path) {
        self.client.news.send_modify(|news| {
            news.files.remove(path);
        });
        self.client.notify("textDocument/didClose", json!({"textDocument": {"uri": uri(path)}}));
    }

    /// Opens a file or sends its next version. Until the server has published for that, its diagnostics are not fresh.
    fn send(&self, Source { path, text }: &Source) {
        let uri = uri(path);
        let mut version = 0;
        note(&self.client.news, |news| {
            let file = news.files.entry(path.to_owned()).or_default();
            file.version += 1;
            file.fresh = false;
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

    /// Waits for announced work to end, and returns whether it did. A server that is still indexing answers with nothing.
    pub async fn idle(&self, patience: Duration) -> bool {
        timeout(patience, self.settled(|news| news.work.is_empty())).await.is_ok()
    }

    /// Gathers what the server makes of a file that it has been shown.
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
        // A report that cannot be read is an error, or it would pass for a clean file.
        let items = pulled.map_or(Value::Null, |report| report["items"].clone());
        let mut diagnostics: Vec<Diagnostic> = parse(items)?.unwrap_or_default();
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

async fn scan(workspace: &Path) -> Option<Scan> {
    let workspace = workspace.to_owned();
    timeout(DISK_PATIENCE, blocking(move || Scan::of(&workspace))).await.ok()
}
