//! What one command gets beyond its sandbox's [`Confinement`](super::Confinement).

use std::path::PathBuf;

use super::NetworkHandle;

/// What [`Sandbox::wrap_with`](super::Sandbox::wrap_with) takes beside the command. Begin with the default.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct WrapOptions {
    /// The network that the command joins. With `None`, the confinement decides.
    pub network: Option<NetworkHandle>,
    /// Whether the command runs on a terminal, where Ctrl+C must reach it and not end the sandbox.
    pub on_terminal: bool,
    /// Whether the keeper waits for the mounts. If bubblewrap gives up on them, the start then fails as
    /// [stale](crate::SpawnError::is_stale). Otherwise that looks like a command that exits with 1.
    pub awaits_mounts: bool,
    /// Further paths that may be written.
    pub writable: Vec<PathBuf>,
    /// Further paths that stay visible and read-only, even below a hidden one.
    pub read_only: Vec<PathBuf>,
    /// Paths that cannot be changed, removed or renamed, though they lie in a writable directory. None is made visible
    /// by this, so a link among them can do no harm.
    pub guarded: Vec<PathBuf>,
    /// Files and directories that are shown in place of others.
    pub substitutes: Vec<Substitute>,
    /// Variables that are set only once inside. They are on the command line, so they must hold no secret.
    pub variables: Vec<(String, String)>,
}

/// A file or directory that the command sees at another path.
#[derive(Clone, Debug)]
pub struct Substitute {
    /// What is shown. If it does not exist, nothing is.
    pub source: PathBuf,
    /// Where it is shown, with no link on the way. It must exist, unless it is in a writable substitute.
    pub target: PathBuf,
    /// Whether the command may change it.
    pub writable: bool,
}
