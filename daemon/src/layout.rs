//! Where things are in the state directory. Nothing here touches the disk.

use std::path::{Path, PathBuf};

use crate::id::SessionId;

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

    /// Returns the directory that holds what each MCP server last offered.
    pub fn mcp_lists(&self) -> PathBuf {
        self.root.join("mcp-tools")
    }

    pub fn session(&self, id: &SessionId) -> PathBuf {
        self.sessions().join(id.as_str())
    }

    pub fn journal(&self, id: &SessionId) -> PathBuf {
        self.session(id).join("events.jsonl")
    }

    /// Says what is being done to a session, while it is being created or removed.
    pub fn intent(&self, id: &SessionId) -> PathBuf {
        self.session(id).join("intent.json")
    }

    /// Exists while a session's workspace has yet to be checked after a reboot, and holds the list of repairs.
    pub fn reboot(&self, id: &SessionId) -> PathBuf {
        self.session(id).join("reboot")
    }

    /// Its modification time is the last at which the session's turn is known to have been at work.
    pub fn heartbeat(&self, id: &SessionId) -> PathBuf {
        self.session(id).join("heartbeat")
    }

    /// Holds a session's pictures, each named by the hash of its bytes.
    pub fn pictures(&self, id: &SessionId) -> PathBuf {
        self.session(id).join("pictures")
    }

    /// Names the cgroup of a session that has limits, while it has one.
    pub fn cgroup(&self, id: &SessionId) -> PathBuf {
        self.session(id).join("cgroup.json")
    }

    /// Holds what a session's sandbox keeps: its own homes for cargo and an agent, and the record of its repository.
    pub fn sandbox(&self, id: &SessionId) -> PathBuf {
        self.session(id).join("sandbox")
    }

    /// Takes up room that a rewind gives back when the disk is full.
    pub fn reserve(&self) -> PathBuf {
        self.root.join("reserve")
    }

    /// Names the boot of the machine in which a daemon last started.
    pub fn boot(&self) -> PathBuf {
        self.root.join("boot")
    }

    /// Holds what could not be written to the journal, or read back from it.
    pub fn lost_events(&self, id: &SessionId) -> PathBuf {
        self.session(id).join("lost_events")
    }

    /// Holds a symlink to the workspace of each session that is not at rest.
    pub fn active(&self) -> PathBuf {
        self.root.join("active")
    }

    /// Holds an empty file for each task that waits in the queue.
    pub fn queue(&self) -> PathBuf {
        self.root.join("queue")
    }

    /// Says whether the queue is paused, and where its limits come from.
    pub fn queue_settings(&self) -> PathBuf {
        self.root.join("queue.json")
    }

    /// The terminal UI keeps a session's unsent text here.
    pub fn draft(&self, id: &SessionId) -> PathBuf {
        self.root.join("drafts").join(format!("{:08x}.json", crc32fast::hash(id.as_bytes())))
    }

    pub fn index(&self) -> PathBuf {
        self.root.join("index")
    }

    /// Holds what is kept for a person to look at: files that a rewind moved aside, and lost events.
    pub fn quarantine(&self) -> PathBuf {
        self.root.join("quarantine")
    }

    pub fn daemon_log(&self) -> PathBuf {
        self.root.join("logs/grintad.log")
    }

    pub fn session_logs(&self, workspace: &str, id: &SessionId) -> PathBuf {
        self.root.join("logs/workspaces").join(workspace_folder(workspace)).join("sessions").join(id.as_str())
    }
}

/// A name for a workspace that a person can recognise and that no other workspace has.
pub fn workspace_folder(workspace: &str) -> String {
    let name = workspace.rsplit('/').next().unwrap_or_default();
    let name: String = name.chars().filter(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_')).take(40).collect();
    format!("{name}-{}", &blake3::hash(workspace.as_bytes()).to_hex()[..12])
}
