//! Where things are in the state directory.

use std::path::{Path, PathBuf};

#[derive(Clone, Debug)]
pub struct Layout {
    root: PathBuf,
}

impl Layout {
    pub fn new(root: &Path) -> Self {
        Self { root: root.to_owned() }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn sessions(&self) -> PathBuf {
        self.root.join("sessions")
    }

    pub fn session(&self, id: &str) -> PathBuf {
        self.sessions().join(id)
    }

    pub fn journal(&self, id: &str) -> PathBuf {
        self.session(id).join("events.jsonl")
    }

    pub fn lost_events(&self, id: &str) -> PathBuf {
        self.session(id).join("lost_events")
    }

    /// Holds a symlink to the workspace of each session that is not at rest.
    pub fn active(&self) -> PathBuf {
        self.root.join("active")
    }

    /// The terminal UI keeps a session's unsent text here.
    pub fn draft(&self, id: &str) -> PathBuf {
        self.root.join("drafts").join(format!("{:08x}.json", crc32fast::hash(id.as_bytes())))
    }

    pub fn index(&self) -> PathBuf {
        self.root.join("index")
    }

    pub fn quarantine(&self) -> PathBuf {
        self.root.join("quarantine")
    }

    pub fn daemon_log(&self) -> PathBuf {
        self.root.join("logs/grintad.log")
    }

    pub fn session_logs(&self, workspace: &str, id: &str) -> PathBuf {
        self.root.join("logs/workspaces").join(workspace_folder(workspace)).join("sessions").join(id)
    }
}

/// A name for a workspace that a person can recognise and that no other workspace has.
pub fn workspace_folder(workspace: &str) -> String {
    let name = workspace.rsplit('/').next().unwrap_or_default();
    let name: String = name.chars().filter(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_')).take(40).collect();
    format!("{name}-{}", &blake3::hash(workspace.as_bytes()).to_hex()[..12])
}
