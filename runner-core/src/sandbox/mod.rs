//! Confines commands with bubblewrap.
//!
//! A [`Sandbox`] exists only once a command has really run in it, so nothing can fall back to running unconfined.

mod git;
pub(crate) mod mount_watch;
mod mounts;
mod network;
mod options;
mod steps;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use nix::unistd::{AccessFlags, access};

pub use self::network::{NetworkHandle, PrivateNetwork, own_addresses};
pub use self::options::{Substitute, WrapOptions};
use self::steps::Step;
pub(crate) use self::steps::{Entry, take_if_invoked as take_step_if_invoked};

/// A probe that takes longer has failed. It needs a few milliseconds.
const PROBE_TIMEOUT: Duration = Duration::from_secs(20);
/// A probe also fails if a path vanishes as it is being mounted, so it is tried this often.
const PROBE_TRIES: usize = 5;

/// What confined commands may reach. Everything that is not named is readable and not writable.
#[derive(Clone, Debug, Default)]
pub struct Confinement {
    /// The workspace, which is writable except for git's hooks and config.
    pub workspace: PathBuf,
    /// The directory that appears as `/tmp`.
    pub temp: PathBuf,
    /// Other paths that may be written.
    pub writable: Vec<PathBuf>,
    /// Paths that stay visible and read-only, even in the workspace or under `/tmp`.
    pub read_only: Vec<PathBuf>,
    /// Files and directories that appear empty.
    pub hidden: Vec<PathBuf>,
    /// Whether commands share the machine's network.
    pub network: bool,
}

/// A confinement that bubblewrap has been seen to apply on this machine.
#[derive(Clone, Debug)]
pub struct Sandbox {
    bubblewrap: PathBuf,
    confinement: Confinement,
    /// A linked worktree's git directories. They are found once, since a confined command can rewrite the way there.
    git_directories: Vec<PathBuf>,
}

/// Why there is no sandbox.
#[derive(Debug, thiserror::Error)]
pub enum SandboxError {
    /// Bubblewrap is not installed.
    #[error("bubblewrap (`bwrap`) is not on PATH")]
    Missing,
    /// Bubblewrap is installed, and failed to run an empty command.
    #[error("{} is installed but cannot start a sandbox here: {cause}", program.display())]
    Blocked {
        /// Where bubblewrap is.
        program: PathBuf,
        /// The first line of its complaint.
        cause: String,
    },
}

impl SandboxError {
    /// Says what the user can do about it.
    pub fn remedy(&self) -> &'static str {
        match self {
            Self::Missing => "install the bubblewrap package",
            Self::Blocked { cause, .. } if cause.contains("uid map") || cause.contains("RTM_NEWADDR") => {
                "AppArmor forbids it user namespaces, as Ubuntu does from 24.04; give bwrap a profile with `userns,`"
            }
            Self::Blocked { .. } => "allow unprivileged user namespaces, which containers often forbid",
        }
    }
}

impl Sandbox {
    /// Finds bubblewrap on `search_path` and runs an empty command under `confinement`.
    pub async fn probe(confinement: Confinement, search_path: &OsStr) -> Result<Self, SandboxError> {
        let search_path = search_path.to_owned();
        let sandbox = crate::blocking(move || Self::untried(confinement, &search_path)).await?;
        let mut tries = 1;
        loop {
            let mut command = sandbox.empty_command().await;
            let cause = match tokio::time::timeout(PROBE_TIMEOUT, command.output()).await {
                Ok(Ok(output)) if output.status.success() => return Ok(sandbox),
                Ok(Ok(_)) if tries < PROBE_TRIES => {
                    tries += 1;
                    continue;
                }
                Ok(Ok(output)) => {
                    let stderr = String::from_utf8_lossy(&output.stderr);
                    stderr.lines().next().map_or_else(|| output.status.to_string(), str::to_owned)
                }
                Ok(Err(error)) => error.to_string(),
                Err(_) => format!("it did not finish in {} s", PROBE_TIMEOUT.as_secs()),
            };
            return Err(SandboxError::Blocked { program: sandbox.bubblewrap, cause });
        }
    }

    /// Works out the mounts for a command that does nothing, for as long as the workspace's files take.
    async fn empty_command(&self) -> tokio::process::Command {
        let this = self.clone();
        let empty_command = ["/bin/sh", "-c", ":"].map(OsString::from).into();
        let wrap = move || this.wrap_with(empty_command, &this.confinement.workspace, &WrapOptions::default());
        let argv = crate::blocking(wrap).await;
        let mut command = tokio::process::Command::new(&argv[0]);
        command.args(&argv[1..]).env_clear().stdin(Stdio::null()).kill_on_drop(true);
        command
    }

    fn untried(confinement: Confinement, search_path: &OsStr) -> Result<Self, SandboxError> {
        // A repository must not supply the program that confines it.
        let bubblewrap = std::env::split_paths(search_path)
            .filter(|directory| directory.is_absolute() && !directory.starts_with(&confinement.workspace))
            .map(|directory| directory.join("bwrap"))
            .find(|program| access(program, AccessFlags::X_OK).is_ok())
            .ok_or(SandboxError::Missing)?;
        let git_directories = git::git_directories(&confinement.workspace);
        Ok(Self { bubblewrap, confinement, git_directories })
    }

    /// The command line that runs `argv` confined, in `cwd`. The environment passes through, off the command line.
    /// It looks at the workspace's files, so call it off the async workers.
    ///
    /// Bubblewrap exits with the command. Its own first process stays for as long as a background job does.
    pub fn wrap(&self, argv: Vec<OsString>, cwd: &Path) -> Vec<OsString> {
        self.wrap_with(argv, cwd, &git::options(&self.confinement.workspace, &self.git_directories))
    }

    /// Returns where bubblewrap is.
    pub fn bubblewrap(&self) -> &Path {
        &self.bubblewrap
    }

    /// Does what [`Self::wrap`] does, with `options` in place of its guard on git's hooks and config.
    ///
    /// With a network, a terminal or a wait for the mounts, the command line is only for a keeper to start.
    pub fn wrap_with(&self, argv: Vec<OsString>, cwd: &Path, options: &WrapOptions) -> Vec<OsString> {
        let WrapOptions { network, on_terminal, awaits_mounts, .. } = *options;
        let mut wrapped = Vec::new();
        if network.is_some() || on_terminal || awaits_mounts {
            wrapped = Step::Enter { network, on_terminal, awaits_mounts }.command_line();
        }

        // Root would otherwise keep the capability to undo the mounts.
        let isolation = "--unshare-all --cap-drop ALL --ro-bind / / --dev /dev --proc /proc \
            --setenv TMPDIR /tmp --setenv XDG_CACHE_HOME /tmp/.cache";
        wrapped.push(self.bubblewrap.clone().into());
        wrapped.extend(isolation.split(' ').map(OsString::from));
        if self.confinement.network || network.is_some() {
            wrapped.push("--share-net".into());
        }
        if awaits_mounts {
            wrapped.extend(["--block-fd".into(), mount_watch::DESCRIPTOR.to_string().into()]);
        }
        for (name, value) in &options.variables {
            wrapped.extend(["--setenv".into(), name.into(), value.into()]);
        }
        wrapped.extend(mounts::arguments(&self.confinement, options));
        wrapped.extend(["--chdir".into(), cwd.into(), "--".into()]);

        if on_terminal {
            wrapped.extend(Step::HearKeyboard.command_line());
        }
        wrapped.extend(argv);
        wrapped
    }
}
