//! A git worktree and branch of a session's own, so that it can work beside others.
//!
//! Invariant: git runs as one of the session's lineages, so nothing is tried again before an earlier git is proved
//! gone. What is to be made or removed is a [`Checkout`], which the session writes down first.

mod copy;
mod create;
mod discard;
mod loss;
mod nested;
mod packages;
mod plan;
pub mod sandboxed;
mod submodules;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use grinta_engine::Worktree;
use runner_core::Supervisor;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

pub use self::copy::{INCLUDE_FILE, as_git_pattern};
pub use self::create::{CheckedOut, place_in};
pub use self::discard::remove_entries;
pub use self::packages::require_own_packages;
pub use self::plan::default_branch;
use crate::blocking::exists;
use crate::environment::Environment;
use crate::error::{Error, Kind};
use crate::git::{self, as_text};
use crate::id::SessionId;
use crate::processes::{Errand, ErrandError, Excess};
use crate::reporter::Reporter;

/// A git command that prints more fails, so that no part of a list is taken for the whole.
const GIT_OUTPUT_BYTES: u64 = 256 << 20;
/// Git must not take a directory that came with a clone for a repository.
const NO_BARE_REPOSITORY: [&str; 2] = ["-c", "safe.bareRepository=explicit"];

/// A worktree, and where git keeps its branch and its entry.
#[derive(Clone, Serialize, Deserialize)]
pub struct Checkout {
    pub worktree: Worktree,
    /// The directory that all of the repository's worktrees share, or `None` if the repository cannot be found.
    git_directory: Option<PathBuf>,
    /// Why git could not be asked where the repository is, as on a full disk. The repository may well be in its place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    unanswered: Option<String>,
    /// Whether its making has not ended, so that a branch of its name may be someone else's.
    #[serde(default)]
    is_unfinished: bool,
}

impl Checkout {
    /// Marks it as a worktree whose making has not ended.
    #[must_use]
    pub fn unfinished(self) -> Self {
        Self { is_unfinished: true, ..self }
    }

    /// Fails if git could not be asked where the repository is.
    pub fn require_located(&self) -> crate::error::Result<()> {
        let Some(why) = &self.unanswered else { return Ok(()) };
        let message = format!("git could not be run in {}: {why}", self.worktree.repository);
        Err(Error::new(Kind::Exhausted, message).hint("correct that, and try again"))
    }
}

/// Runs the git that makes and removes one session's worktree. It needs no open session.
pub struct Git<'a> {
    pub supervisor: &'a Supervisor,
    pub session: &'a SessionId,
    pub environment: &'a Environment,
    /// Once this is cancelled, the running git is stopped and every later one fails.
    pub unwanted: Option<&'a CancellationToken>,
    /// This hears when a keeper dies, so that the session recovers and does not take that for git's own failure.
    pub reporter: Option<&'a Reporter>,
}

/// What git printed, or one line on why it failed.
type Said = Result<String, String>;

impl Git<'_> {
    async fn run(&self, directory: impl AsRef<Path>, arguments: &[&str]) -> Said {
        Ok(as_text(&self.list(directory, arguments, &[]).await?))
    }

    /// Like [`Self::run`], for a question that git answers by failing. That gives `None`. A git that could not run, as
    /// on a full disk, has given no answer, and is an error.
    async fn ask(&self, directory: impl AsRef<Path>, arguments: &[&str]) -> Result<Option<String>, String> {
        match self.execute(directory.as_ref(), arguments, &[]).await {
            Ok(output) => Ok(Some(as_text(&output))),
            Err(ErrandError::Declined(_)) => Ok(None),
            Err(ErrandError::Broken(why)) => Err(why),
        }
    }

    /// Runs git with `input`, and returns the bytes that it printed.
    async fn list(&self, directory: impl AsRef<Path>, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>, String> {
        Ok(self.execute(directory.as_ref(), arguments, input).await?)
    }

    async fn execute(&self, directory: &Path, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>, ErrandError> {
        let mut argv = git::command(&[]);
        argv.extend(NO_BARE_REPOSITORY.iter().chain(arguments).map(OsString::from));
        let errand = Errand {
            label: "git",
            session: Some(self.session),
            argv,
            directory,
            environment: self.environment,
            input,
            timeout: git::TIMEOUT,
        };
        let unwanted = self.unwanted.cloned().unwrap_or_default();
        errand.run_within(self.supervisor, GIT_OUTPUT_BYTES, Excess::Fails, &unwanted, self.reporter).await
    }

    /// Runs git on a repository alone, whatever has become of its checkouts.
    async fn run_on(&self, git_directory: &Path, arguments: &[&str]) -> Said {
        self.run(git_directory, &[&["--git-dir=."], arguments].concat()).await
    }

    /// Finds the repository of a worktree, if git can be run.
    pub async fn locate(&self, worktree: Worktree) -> Checkout {
        let found = self.find_repository(&worktree).await;
        let unanswered = found.as_ref().err().cloned();
        Checkout { worktree, git_directory: found.unwrap_or_default(), unanswered, is_unfinished: false }
    }

    /// Finds the shared git directory. The worktree is asked first, since it knows of a move that was repaired.
    async fn find_repository(&self, worktree: &Worktree) -> Result<Option<PathBuf>, String> {
        if let Some(found) = self.git_directory_of(&worktree.path).await? {
            return Ok(Some(found));
        }
        let Some(found) = self.git_directory_of(&worktree.repository).await? else { return Ok(None) };
        // A worktree whose link leads nowhere may have had its repository moved, and another made in that place.
        if exists(Path::new(&worktree.path).join(".git")).await {
            let branches = self.ask(&found, &["--git-dir=.", "branch", "--list", &worktree.branch]).await?;
            if branches.is_some_and(|list| list.is_empty()) {
                return Ok(None);
            }
        }
        Ok(Some(found))
    }

    async fn git_directory_of(&self, checkout: &str) -> Result<Option<PathBuf>, String> {
        // Without this, git would look further up, and might find another repository.
        if !exists(Path::new(checkout).join(".git")).await {
            return Ok(None);
        }
        let found = self.ask(checkout, &["rev-parse", "--git-common-dir"]).await?;
        Ok(found.map(|found| Path::new(checkout).join(found)))
    }

    /// Counts the uncommitted changes in a checkout, with these `options` of git's. The files of its submodules are not
    /// looked at, since git would run the filters that their own config names.
    async fn changes(&self, checkout: impl AsRef<Path>, options: &[String]) -> Result<usize, String> {
        let quietly: Vec<_> = options.iter().map(String::as_str).chain(["--no-optional-locks"]).collect();
        let status = ["status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=dirty"];
        Ok(self.run(checkout, &[&quietly[..], &status].concat()).await?.lines().count())
    }
}
