//! Questions about code, put to language servers.
//!
//! A server starts at the first question about one of its files, and again at the next one if it was lost. An edit
//! never starts one, since starting can run the project's code.

mod client;
mod request;
mod scan;
mod server;
mod servers;
mod types;
mod view;
mod watchers;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use request::{Action, Request};
use serde_json::json;
use server::{Server, Source};
pub use servers::{ServerConfig, servers};
use tokio::time::timeout;
use types::{Diagnostic, Severity};
use view::View;

use crate::host::abandon;
use crate::{Error, Host, lock};

/// A server that takes longer over a question is torn down.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a question waits for indexing and checking, before it makes do with what there is.
const QUESTION_PATIENCE: Duration = Duration::from_secs(30);
/// How long an edit waits for the server's diagnostics, before it goes without.
const EDIT_PATIENCE: Duration = Duration::from_secs(3);
/// An answer shows this many diagnostics, and counts the rest.
const MAX_DIAGNOSTICS: usize = 50;
/// An edit's result shows this many new errors, and counts the rest.
const MAX_NEW_ERRORS: usize = 10;

/// One session's language servers.
#[derive(Default)]
pub struct LanguageServers {
    configured: BTreeMap<String, ServerConfig>,
    running: Mutex<Vec<Arc<Server>>>,
    /// Held while a server starts, so that two questions start one.
    starting: tokio::sync::Mutex<()>,
}

/// A file's errors before an edit.
pub struct Baseline {
    server: Arc<Server>,
    path: PathBuf,
    errors: Vec<Diagnostic>,
}

impl LanguageServers {
    /// Makes a set that knows the `configured` servers beside those that it finds. It starts nothing.
    pub fn new(configured: BTreeMap<String, ServerConfig>) -> Self {
        Self { configured, ..Self::default() }
    }

    /// Answers a request, whose path the host has checked.
    pub async fn run(&self, host: &dyn Host, request: &Request) -> Result<String, Error> {
        let view = View { surroundings: host.surroundings(), masker: host.masker() };
        let path = view.surroundings.workspace.join(&request.path);
        let source = Source::read(&path).await?;
        // A question changes nothing, so one that finds its server dead is simply put to a new one.
        if let Some(server) = self.running_for(&path) {
            match self.ask(&server, &view, &source, request).await {
                Err(Error::Failed(_)) if server.client.channel.is_broken() => {}
                answer => return answer,
            }
        }
        let server = self.start_for(host, &path).await?;
        self.ask(&server, &view, &source, request).await
    }

    /// Puts a question to a running server, and tears the server down if it breaks off or hangs.
    async fn ask(
        &self,
        server: &Arc<Server>,
        view: &View,
        source: &Source,
        request: &Request,
    ) -> Result<String, Error> {
        let late = |_| Err(Error::TimedOut(format!("it gave no answer in {} s", ANSWER_TIMEOUT.as_secs())));
        match timeout(ANSWER_TIMEOUT, answer(server, view, source, request)).await.unwrap_or_else(late) {
            Err(error) if server.client.channel.is_broken() || matches!(error, Error::TimedOut(_)) => {
                lock(&self.running).retain(|running| !Arc::ptr_eq(running, server));
                let error = abandon(&*server.client.process, error).await;
                Err(error
                    .reworded(|cause| format!("{} was lost: {cause}\nThe next call starts it again.", server.name)))
            }
            answer => answer.map_err(|error| error.reworded(|cause| format!("{}: {cause}", server.name))),
        }
    }

    /// Notes a file's errors before it is changed. There is no baseline unless a server for it is running and keeps up.
    pub async fn baseline(&self, path: &Path) -> Option<Baseline> {
        let server = self.running_for(path)?;
        let exists = timeout(EDIT_PATIENCE, tokio::fs::try_exists(path)).await.ok()?.ok()?;
        let errors = if exists { errors(&server, path).await? } else { Vec::new() };
        Some(Baseline { server, path: path.to_owned(), errors })
    }

    fn running_for(&self, path: &Path) -> Option<Arc<Server>> {
        let mut running = lock(&self.running);
        running.retain(|server| !server.client.channel.is_broken());
        running.iter().find(|server| server.config.serves(path)).cloned()
    }

    async fn start_for(&self, host: &dyn Host, path: &Path) -> Result<Arc<Server>, Error> {
        let _starting = self.starting.lock().await;
        if let Some(server) = self.running_for(path) {
            return Ok(server);
        }
        let surroundings = host.surroundings();
        let configured = self.configured.clone();
        let candidates = surroundings.look(move |surroundings| servers(surroundings, &configured)).await;
        let mut failures = Vec::new();
        for (name, config) in candidates.iter().filter(|(_, config)| config.serves(path)) {
            match Server::start(host, name, config).await.map(Arc::new) {
                Ok(server) => {
                    lock(&self.running).push(server.clone());
                    return Ok(server);
                }
                Err(error) => failures.push(format!("{name} did not start: {error}")),
            }
        }
        if failures.is_empty() {
            let path = surroundings.shorten(path);
            failures.push(format!("no language server here handles {path}; the user can add one under [lsp]"));
        }
        Err(Error::Failed(failures.join("\n")))
    }
}

impl Baseline {
    /// Lists the errors that the file has now and had not before, wherever the old ones have moved to.
    pub async fn new_errors(self, host: &dyn Host) -> Option<String> {
        let mut known = HashMap::<&str, usize>::new();
        for error in &self.errors {
            *known.entry(&error.message).or_default() += 1;
        }
        let mut errors = errors(&self.server, &self.path).await?;
        errors.retain(|error| match known.get_mut(error.message.as_str()) {
            Some(count @ 1..) => {
                *count -= 1;
                false
            }
            _ => true,
        });
        let view = View { surroundings: host.surroundings(), masker: host.masker() };
        let lines = view.diagnostics(&self.path, &errors, MAX_NEW_ERRORS);
        (!errors.is_empty()).then(|| format!("{} reports new errors:\n{lines}", self.server.name))
    }
}

/// Returns a file's errors, or `None` if the file or the server is too slow for an edit to wait for.
async fn errors(server: &Server, path: &Path) -> Option<Vec<Diagnostic>> {
    let source = timeout(EDIT_PATIENCE, Source::read(path)).await.ok()?.ok()?;
    let is_up_to_date = timeout(EDIT_PATIENCE, server.show(&source)).await.ok()?;
    if !is_up_to_date {
        return None;
    }
    let mut findings = server.diagnostics(path, EDIT_PATIENCE).await.ok().filter(|findings| findings.complete)?;
    findings.diagnostics.retain(|diagnostic| diagnostic.severity() == Severity::Error);
    Some(findings.diagnostics)
}

async fn answer(server: &Server, view: &View, source: &Source, request: &Request) -> Result<String, Error> {
    let path = &source.path;
    let is_up_to_date = server.show(source).await;
    let mut parameters = json!({"textDocument": {"uri": client::uri(path)}});
    let method = match (request.action, request.query.as_deref().filter(|query| !query.is_empty())) {
        (Action::Diagnostics, _) => {
            let findings = server.diagnostics(path, QUESTION_PATIENCE).await?;
            let lines = view.diagnostics(path, &findings.diagnostics, MAX_DIAGNOSTICS);
            return Ok(qualified(lines, is_up_to_date && findings.complete));
        }
        (Action::Symbols, None) => "textDocument/documentSymbol",
        (Action::Symbols, Some(query)) => {
            parameters = json!({"query": query});
            "workspace/symbol"
        }
        (Action::Definition, _) => "textDocument/definition",
        (Action::Hover, _) => "textDocument/hover",
        (Action::References, _) => {
            parameters["context"] = json!({"includeDeclaration": true});
            "textDocument/references"
        }
    };
    if request.action != Action::Symbols {
        parameters["position"] = json!(request.position(&source.text)?);
    }
    let complete = server.idle(QUESTION_PATIENCE).await;
    let result = server.client.request(method, parameters).await?;
    let answer = match request.action {
        Action::Symbols => view.symbols(result),
        Action::Hover => view.hover(result),
        Action::Definition | Action::References | Action::Diagnostics => view.places(result).await,
    };
    Ok(qualified(answer?, is_up_to_date && complete))
}

/// Puts an empty answer in words, and adds a warning to one that the server was not ready for.
fn qualified(answer: String, complete: bool) -> String {
    let answer = if answer.is_empty() { "None found.".to_owned() } else { answer };
    if complete { answer } else { answer + "\nThe server has not finished with this file, so this may be out of date." }
}
