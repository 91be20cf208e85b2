//! Lists of what servers offer, kept on disk, so that a conversation can begin without starting its servers.
//!
//! Losing one of these files costs a wait, and at worst changes a conversation's tools, which it survives. So they are not
//! synced, and one that cannot be read counts as absent.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use runner_core::durable;
use serde::{Deserialize, Serialize};

use super::handshake::LastRevision;
use super::{Logins, Offer, Prompt, ServerConfig, Tool};
use crate::surroundings::entries;
use crate::{Surroundings, blocking};

const VERSION: u32 = 1;
/// A list is written again whenever its server starts, so one this old is of a server that has changed or is not used.
const UNUSED_AGE: Duration = Duration::from_secs(30 * 24 * 3600);

/// The file that holds one list.
#[derive(Clone)]
pub(super) struct ListFile {
    path: PathBuf,
    /// Where release 0.1.0 kept the same list.
    former: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
struct Content {
    version: u32,
    /// The list, or `None` for a server that kept a conversation waiting in vain.
    tools: Option<Vec<Tool>>,
    #[serde(default)]
    prompts: Vec<Prompt>,
    #[serde(default)]
    instructions: String,
    #[serde(default)]
    is_current: bool,
}

pub(super) struct StoredList {
    /// This is `None` for a server that kept a conversation waiting in vain.
    pub offer: Option<Offer>,
    pub revision: LastRevision,
    pub age: Duration,
}

impl ListFile {
    pub fn at(path: PathBuf) -> Self {
        Self { path, former: None }
    }

    /// Names the file for a server's list, which is another once the server's configuration, its workspace, the user's
    /// login there or a file that its command names has changed. It blocks.
    pub fn of_server(
        directory: &Path,
        surroundings: &Surroundings,
        name: &str,
        config: &ServerConfig,
        logins: Option<&Path>,
    ) -> Self {
        let login = logins.and_then(|logins| Logins::id(logins, config, surroundings));
        let modified = |word: &String| -> Option<SystemTime> {
            let path = surroundings.on_path(word).unwrap_or_else(|| surroundings.workspace.join(word));
            path.metadata().ok().filter(|metadata| metadata.is_file())?.modified().ok()
        };
        let times: Vec<_> = config.command.iter().map(modified).collect();
        let workspace = &surroundings.workspace;
        let path =
            |identity: String| directory.join(format!("{}.json", &blake3::hash(identity.as_bytes()).to_hex()[..32]));
        let former = format!("({name:?}, {}, {workspace:?}, {times:?})", former_identity(config));
        Self {
            path: path(format!("{:?}", (name, config, workspace, &times, &login))),
            former: login.is_none().then(|| path(former)),
        }
    }

    /// Takes over the list that release 0.1.0 kept, so that an upgrade costs no session a slow server's tools. It blocks.
    pub fn adopt_former(&self) -> Option<StoredList> {
        std::fs::rename(self.former.as_ref()?, &self.path).ok()?;
        self.read()
    }

    /// Reads the list, if there is one. It blocks.
    pub fn read(&self) -> Option<StoredList> {
        let stored: Content = serde_json::from_slice(&std::fs::read(&self.path).ok()?).ok()?;
        let age = age(&self.path)?;
        let Content { version, tools, prompts, instructions, is_current } = stored;
        let offer = tools.map(|tools| Offer { tools, prompts, instructions });
        let revision = match (&offer, is_current) {
            (None, _) => LastRevision::Unknown,
            (Some(_), false) => LastRevision::Older,
            (Some(_), true) => LastRevision::Current,
        };
        (version == VERSION).then_some(StoredList { offer, revision, age })
    }

    /// Deletes the list, so that the next conversation asks the server.
    pub async fn forget(&self) {
        let path = self.path.clone();
        let _ = blocking(move || std::fs::remove_file(path)).await;
    }

    /// Writes the list, and returns whether that worked.
    pub async fn store(&self, offer: Option<&Offer>, is_current: bool) -> bool {
        let Offer { tools, prompts, instructions } = offer.cloned().unwrap_or_default();
        let stored = Content { version: VERSION, tools: offer.map(|_| tools), prompts, instructions, is_current };
        let path = self.path.clone();
        let write = move || -> std::io::Result<()> {
            std::fs::create_dir_all(path.parent().unwrap_or(&path))?;
            durable::replace_unsynced(&path, &serde_json::to_vec(&stored)?)
        };
        let written = blocking(write).await;
        written
            .inspect_err(|error| tracing::warn!("MCP: cannot keep a tool list in {}: {error}", self.path.display()))
            .is_ok()
    }
}

/// Writes `config` as release 0.1.0 did in naming a list's file.
fn former_identity(config: &ServerConfig) -> String {
    let ServerConfig { command, env, url, headers, tools, level, levels, timeout_seconds, wait_seconds, .. } = config;
    format!(
        "ServerConfig {{ command: {command:?}, env: {env:?}, url: {url:?}, headers: {headers:?}, tools: {tools:?}, \
         level: {level:?}, levels: {levels:?}, timeout_seconds: {timeout_seconds:?}, wait_seconds: {wait_seconds:?} }}"
    )
}

/// Deletes the servers' lists that have gone out of use.
pub(super) async fn prune(directory: PathBuf) {
    let prune = move || {
        for unused in entries(&directory).filter(|path| age(path).is_some_and(|age| age > UNUSED_AGE)) {
            let _ = std::fs::remove_file(unused);
        }
    };
    blocking(prune).await;
}

fn age(path: &Path) -> Option<Duration> {
    Some(path.metadata().ok()?.modified().ok()?.elapsed().unwrap_or(Duration::MAX))
}
