//! The place that an agent is started in, and the agent's own config files there. Reading them may block.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use serde_json::Value;

/// The largest config file of an agent's that is read. A larger one counts as unreadable.
const CONFIG_BYTES: u64 = 4 << 20;

/// The most files that are looked at in one directory of an agent's config. The rest are passed over.
const DIRECTORY_FILES: usize = 256;

/// Where an agent is started, which decides the config that it finds.
#[derive(Clone, Debug, Default)]
pub struct Surroundings {
    /// The real path of the workspace.
    pub workspace: PathBuf,
    /// The directory that the workspace is a worktree of, if Grinta made it as one.
    pub origin: Option<PathBuf>,
    /// The agent's environment.
    pub variables: BTreeMap<String, String>,
}

impl Surroundings {
    /// Returns the value of an environment variable, unless it is unset or empty.
    pub(crate) fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// Returns the user's home directory.
    pub(crate) fn home(&self) -> PathBuf {
        self.variable("HOME").map(PathBuf::from).or_else(std::env::home_dir).unwrap_or_default()
    }

    /// Returns the directory that a `variable` names, or else the `usual` one in the user's home.
    pub(crate) fn directory(&self, variable: &str, usual: &str) -> PathBuf {
        self.variable(variable).map_or_else(|| self.home().join(usual), PathBuf::from)
    }

    /// Returns each path called `name` in the workspace and above it in its repository. What is in the home directory
    /// itself is the user's, and is left out.
    pub(crate) fn project_paths(&self, name: &str) -> Vec<PathBuf> {
        let home = real(&self.home());
        let root = repository_root(&self.workspace);
        let directories = self.workspace.ancestors().take_while(|directory| directory.starts_with(root));
        let paths = directories.filter(|directory| *directory != home).map(|directory| directory.join(name));
        paths.filter(|path| path.exists()).collect()
    }

    /// Returns the project's config files called `name` that have a member at one of these JSON pointers. One that
    /// cannot be read is among them, since the agent may make more of it.
    pub(crate) fn project_configs_with(&self, name: &str, pointers: &[&str]) -> Vec<PathBuf> {
        let has_member = |config: Value| pointers.iter().any(|pointer| config.pointer(pointer).is_some());
        self.project_paths(name).into_iter().filter(|path| read_config(path).is_none_or(has_member)).collect()
    }

    /// Names files for the user: relative to the workspace where they are inside it, and joined by commas.
    pub(crate) fn name_all(&self, paths: &[PathBuf]) -> String {
        let short = paths.iter().map(|path| path.strip_prefix(&self.workspace).unwrap_or(path).to_string_lossy());
        short.collect::<Vec<_>>().join(", ")
    }
}

/// Returns the top of the git repository that holds `directory`, or `directory` itself if none does.
pub(crate) fn repository_root(directory: &Path) -> &Path {
    directory.ancestors().find(|above| above.join(".git").exists()).unwrap_or(directory)
}

/// Returns `path` with its links resolved, or as it is if it does not exist.
pub(crate) fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// Returns what is in a directory, in the order of the names. A directory that cannot be read is empty.
pub(crate) fn entries(directory: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten().take(DIRECTORY_FILES);
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// Returns the text of a regular file, or `None` if it cannot be read whole.
pub(crate) fn read_text(path: &Path) -> Option<String> {
    // Opening a pipe would block.
    fs::metadata(path).ok().filter(|found| found.is_file() && found.len() <= CONFIG_BYTES)?;
    let mut text = String::new();
    File::open(path).ok()?.take(CONFIG_BYTES).read_to_string(&mut text).ok()?;
    Some(text)
}

/// Reads a file of TOML or, under any other name, of JSON that may have comments.
pub(crate) fn read_config(path: &Path) -> Option<Value> {
    let text = read_text(path)?;
    if path.extension().is_some_and(|extension| extension == "toml") {
        toml::from_str(&text).ok()
    } else {
        serde_json::from_str(&without_comments(text.trim_start_matches('\u{feff}'))).ok()
    }
}

/// Removes the `//` and `/* */` comments that are outside the strings of a JSON text.
fn without_comments(mut text: &str) -> String {
    let mut json = String::new();
    let mut is_in_string = false;
    let mut is_escaped = false;
    while let Some(next) = text.chars().next() {
        let comment = [("//", "\n"), ("/*", "*/")].into_iter().find(|(start, _)| text.starts_with(start));
        if let Some((start, end)) = comment.filter(|_| !is_in_string) {
            text = text[start.len()..].split_once(end).map_or("", |(_, rest)| rest);
            continue;
        }
        is_in_string ^= next == '"' && !is_escaped;
        is_escaped = next == '\\' && !is_escaped;
        json.push(next);
        text = &text[next.len_utf8()..];
    }
    json
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_go_and_strings_stay() {
        let text = "{/* a \" */\"url\": \"http://é/*\\\"//\\\\\", // b\n\"n\": 1} // c";
        assert_eq!(without_comments(text), "{\"url\": \"http://é/*\\\"//\\\\\", \"n\": 1} ");
    }
}
