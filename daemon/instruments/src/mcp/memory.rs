//! Tool lists kept on disk, so that a conversation can begin without starting its servers.
//!
//! Losing one of these files costs only a wait, so they are not synced, and one that cannot be read counts as absent.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::{ServerConfig, Tool};
use crate::Surroundings;
use crate::surroundings::entries;

const VERSION: u32 = 1;
/// A list is written again whenever its server starts, so one this old is of a server that has changed or is not used.
const UNUSED_AGE: Duration = Duration::from_secs(30 * 24 * 3600);

pub(super) struct Memory {
    path: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    /// `None` for a server that kept a conversation waiting in vain.
    tools: Option<Vec<Tool>>,
}

pub(super) struct Recollection {
    pub tools: Option<Vec<Tool>>,
    pub age: Duration,
}

impl Memory {
    pub fn at(path: PathBuf) -> Self {
        Self { path }
    }

    /// A server is another one once its configuration, its workspace or a file that its command names has changed.
    pub fn of_server(directory: &Path, surroundings: &Surroundings, name: &str, config: &ServerConfig) -> Self {
        let modified = |word: &String| -> Option<SystemTime> {
            let path = surroundings.on_path(word).unwrap_or_else(|| surroundings.workspace.join(word));
            path.metadata().ok().filter(|metadata| metadata.is_file())?.modified().ok()
        };
        let times: Vec<_> = config.command.iter().map(modified).collect();
        let identity = format!("{:?}", (name, config, &surroundings.workspace, times));
        Self::at(directory.join(format!("{}.json", &blake3::hash(identity.as_bytes()).to_hex()[..32])))
    }

    pub fn recall(&self) -> Option<Recollection> {
        let stored: Stored = serde_json::from_slice(&std::fs::read(&self.path).ok()?).ok()?;
        let age = age(&self.path)?;
        (stored.version == VERSION).then_some(Recollection { tools: stored.tools, age })
    }

    pub async fn store(&self, tools: Option<&[Tool]>) {
        let stored = Stored { version: VERSION, tools: tools.map(<[Tool]>::to_vec) };
        let path = self.path.clone();
        let write = move || -> std::io::Result<()> {
            let directory = path.parent().unwrap_or(&path);
            std::fs::create_dir_all(directory)?;
            let file = tempfile::NamedTempFile::new_in(directory)?;
            std::fs::write(&file, serde_json::to_vec(&stored)?)?;
            Ok(file.persist(&path).map(drop)?)
        };
        if let Ok(Err(error)) = tokio::task::spawn_blocking(write).await {
            tracing::warn!("MCP: cannot keep a tool list in {}: {error}", self.path.display());
        }
    }
}

/// Deletes the servers' lists that have gone out of use.
pub(super) async fn prune(directory: PathBuf) {
    let prune = move || {
        for unused in entries(&directory).filter(|path| age(path).is_some_and(|age| age > UNUSED_AGE)) {
            let _ = std::fs::remove_file(unused);
        }
    };
    let _ = tokio::task::spawn_blocking(prune).await;
}

fn age(path: &Path) -> Option<Duration> {
    Some(path.metadata().ok()?.modified().ok()?.elapsed().unwrap_or(Duration::MAX))
}
