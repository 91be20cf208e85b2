//! Reads a repository's branches and settings from its files. Git is not run: a repository can make it run others.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::{first_line, git_directory, lines, shared_directory};

/// The most remotes whose default branches are read.
const MAX_REMOTES: usize = 64;
/// The most lines of one file of settings that are read.
const MAX_SETTINGS_LINES: usize = 20_000;

/// The files of one git repository.
pub struct GitRefs {
    /// The directory that holds this checkout's `HEAD`.
    own: PathBuf,
    /// The directory that holds the refs and the settings.
    shared: PathBuf,
}

impl GitRefs {
    /// Finds the repository that the absolute path `directory` lies in.
    pub fn of(directory: &Path) -> Option<Self> {
        let own = git_directory(directory)?;
        Some(Self { shared: shared_directory(&own), own })
    }

    /// Returns the branch that is checked out, or `None` if none is. Where refs are kept in a table, which is not read,
    /// the name is `.invalid`.
    pub fn branch(&self) -> Option<String> {
        Some(first_line(&self.own.join("HEAD"))?.strip_prefix("ref: refs/heads/")?.to_owned())
    }

    /// Returns the branches that the remotes called their default when they were last asked.
    pub fn default_branches(&self) -> Vec<String> {
        let remotes = fs::read_dir(self.shared.join("refs/remotes")).into_iter().flatten().flatten().take(MAX_REMOTES);
        let default = |remote: fs::DirEntry| {
            let head = first_line(&remote.path().join("HEAD"))?;
            Some(head.strip_prefix("ref: refs/remotes/")?.split_once('/')?.1.to_owned())
        };
        remotes.filter_map(default).collect()
    }

    /// Returns whether there is a ref with this full name.
    pub fn has(&self, name: &str) -> bool {
        let is_packed = |line: String| line.split_once(' ').is_some_and(|(_, packed)| packed == name);
        !name.contains("..")
            && (self.shared.join(name).is_file()
                || lines(&self.shared.join("packed-refs")).is_some_and(|mut lines| lines.any(is_packed)))
    }

    /// Returns the values of each setting in `user_files` and then in the repository's own file. The first and last
    /// parts of a name are in lower case. Included files are not read.
    pub fn settings(&self, user_files: &[PathBuf]) -> BTreeMap<String, Vec<String>> {
        let mut settings: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for file in user_files.iter().chain([&self.shared.join("config")]) {
            let mut section = String::new();
            let real = file.canonicalize().ok();
            for line in real.and_then(|file| lines(&file)).into_iter().flatten().take(MAX_SETTINGS_LINES) {
                let mut line = line.trim();
                if let Some((heading, rest)) = line.strip_prefix('[').and_then(|line| line.split_once(']')) {
                    section = match heading.split_once(' ') {
                        Some((kind, name)) => format!("{}.{}", kind.to_lowercase(), name.trim().trim_matches('"')),
                        None => heading.to_lowercase(),
                    };
                    line = rest;
                }
                let line = line.split(['#', ';']).next().unwrap_or_default().trim();
                if !line.is_empty() {
                    let (key, value) = line.split_once('=').unwrap_or((line, "true"));
                    let values = settings.entry(format!("{section}.{}", key.trim().to_lowercase())).or_default();
                    values.push(value.trim().trim_matches('"').to_owned());
                }
            }
        }
        settings
    }
}
