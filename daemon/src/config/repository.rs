//! Finds out whether git would run a program that a repository's own files name, without running git.
//!
//! A clone never brings a `.git`, but it can hold a repository under any other name, config and hooks included, and
//! git uses that for every command in its directory. An archive can bring a `.git` too.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use grinta_policy::{Level, RepositoryProgram};

use crate::small_file;

/// Where a command's directory is not known, this many of the workspace's directories are searched for repositories.
/// If it has more, the command is not `read_only`.
const MAX_SEARCHED_DIRECTORIES: usize = 2000;
/// A larger config is taken to name a program.
const MAX_CONFIG_BYTES: u64 = 1 << 20;
/// The last words of the settings that make git run a program even when it only reads.
const READING_KEYS: &str = "textconv external command clean smudge process";
/// The same for a repository that is not the workspace's own, where even what a user commonly sets is in doubt.
const NESTED_KEYS: &str = "fsmonitor program uploadpack sshcommand gitproxy alternaterefscommand path";
/// The settings that a repository which came with a clone may have. None of them names a program.
const HARMLESS_KEYS: &str = "repositoryformatversion filemode bare logallrefupdates ignorecase precomposeunicode \
    symlinks objectformat url fetch mirror remote merge name email";
/// The starts of values that name no program, or a well-known one.
const HARMLESS_VALUES: [&str; 4] = ["true", "false", "git-lfs ", "\"\\\"git-crypt\\\" "];

/// Returns what git may run in `directory`, or anywhere in the `workspace` if that is not known. This blocks.
pub fn repository_program(workspace: &Path, directory: Option<&Path>) -> Option<RepositoryProgram> {
    let Some(directory) = directory else { return search(workspace) };
    let directory = directory.ancestors().find_map(|directory| directory.canonicalize().ok())?;
    // Git may pass over one that only looks like a repository, so the search goes on to the first sure one.
    let sure = directory.ancestors().position(|directory| directory.join(".git/HEAD").exists()).unwrap_or(usize::MAX);
    let candidates = directory.ancestors().take(sure.saturating_add(1));
    candidates.filter_map(|directory| examine(workspace, directory)).max_by_key(|program| program.level)
}

/// Returns the setting by which git would run a program if it looked at the files of `checkout`, which is a repository
/// inside `workspace`. Whoever works in the workspace can write that setting. This blocks.
pub fn nested_program(workspace: &Path, checkout: &Path) -> Option<String> {
    examine(workspace, checkout).filter(|program| program.level >= Level::High).map(|program| program.setting)
}

/// Examines every directory of the workspace, but for those inside packages and build output.
fn search(workspace: &Path) -> Option<RepositoryProgram> {
    let is_searched = |entry: &walkdir::DirEntry| {
        let parent = entry.path().parent().and_then(Path::file_name).and_then(|name| name.to_str());
        entry.file_type().is_dir()
            && (entry.depth() <= 1 || !is_listed("node_modules target .git", parent.unwrap_or("")))
    };
    let mut directories = walkdir::WalkDir::new(workspace).into_iter().filter_entry(is_searched).flatten();
    let searched = directories.by_ref().take(MAX_SEARCHED_DIRECTORIES);
    let found = searched.filter_map(|entry| examine(workspace, entry.path())).max_by_key(|program| program.level);
    // What was not searched is not proved harmless.
    let unsearched = |entry: walkdir::DirEntry| RepositoryProgram {
        level: Level::Ordinary,
        repository: entry.into_path(),
        setting: "config".to_owned(),
    };
    found.or_else(|| directories.next().map(unsearched))
}

/// Examines the repository whose top is `directory`, or that is `directory` itself.
fn examine(workspace: &Path, directory: &Path) -> Option<RepositoryProgram> {
    let is_nested = directory.starts_with(workspace) && directory != workspace;
    let is_bare = directory.join("HEAD").symlink_metadata().is_ok()
        && (directory.join("objects").exists() || directory.join("commondir").exists());
    let is_related = directory.starts_with(workspace) || workspace.starts_with(directory);
    let (level, setting) = if is_bare && is_related && !directory.iter().any(|name| name == ".git") {
        let program = setting(directory, &|key| is_listed(READING_KEYS, key) || is_listed(NESTED_KEYS, key));
        let unusual = || setting(directory, &|key| !is_listed(HARMLESS_KEYS, key));
        (Level::High, program.or_else(|| hook(directory)).or_else(unusual)?)
    } else {
        let link = read(&directory.join(".git")).unwrap_or_default();
        let checkouts = || directory.join(link.strip_prefix("gitdir:").map_or(".git", str::trim));
        let git_directory = if is_bare { directory.to_owned() } else { checkouts() };
        let is_foreign = is_nested && directory != workspace.join(".git");
        let runs = |key: &str| is_listed(READING_KEYS, key) || (is_foreign && is_listed(NESTED_KEYS, key));
        (
            if is_foreign { Level::High } else { Level::Ordinary },
            setting(&git_directory, &runs).or_else(|| index_hook(directory, &git_directory))?,
        )
    };
    let shown = directory.strip_prefix(workspace).unwrap_or(directory);
    Some(RepositoryProgram { level, repository: Path::new(".").join(shown), setting })
}

/// Returns the first setting of a repository whose last word `runs` a program.
fn setting(git_directory: &Path, runs: &dyn Fn(&str) -> bool) -> Option<String> {
    let files = [shared_directory(git_directory).join("config"), git_directory.join("config.worktree")];
    files.iter().filter(|file| file.exists()).find_map(|file| {
        let Some(text) = read(file) else { return Some("config".to_owned()) };
        let mut section = String::new();
        text.trim_start_matches('\u{feff}').lines().find_map(|line| {
            // A setting may follow its section's header on one line, and a header may hold a quoted `]`.
            let line = line.trim();
            let starts = line.match_indices(']').map(|(at, _)| at + 1).filter(|_| line.starts_with('['));
            if let Some(header) = line.strip_prefix('[') {
                section = word_at(header);
            }
            [0].into_iter().chain(starts).find_map(|start| {
                let key = word_at(line[start..].trim_start());
                let value = line[start..].split_once('=').map_or("true", |(_, value)| value.trim());
                let is_include = section.starts_with("include");
                let is_program = section == "alias" || key.ends_with("path") || !is_harmless(value);
                let counts = !key.is_empty() && runs(&key) && is_program && (key != "path" || is_include);
                counts.then(|| format!("{section}.{key}"))
            })
        })
    })
}

fn is_harmless(value: &str) -> bool {
    let rest = HARMLESS_VALUES.iter().find_map(|start| Some((*start, value.strip_prefix(start)?)));
    rest.is_some_and(|(start, rest)| {
        rest.is_empty()
            || start.ends_with(' ') && rest.bytes().all(|byte| byte.is_ascii_lowercase() || b" -%\"".contains(&byte))
    })
}

fn hook(git_directory: &Path) -> Option<String> {
    let is_hook = |entry: &fs::DirEntry| {
        !entry.file_name().to_string_lossy().ends_with(".sample")
            && entry.path().metadata().is_ok_and(|found| found.permissions().mode() & 0o111 != 0)
    };
    let mut entries = fs::read_dir(shared_directory(git_directory).join("hooks")).ok()?.flatten();
    entries.any(|entry| is_hook(&entry)).then(|| "hooks".to_owned())
}

/// Finds the one hook that a command which only reads can run, as `git status` does when it refreshes the index.
fn index_hook(top: &Path, git_directory: &Path) -> Option<String> {
    let shared = shared_directory(git_directory);
    let config = read(&shared.join("config")).unwrap_or_default();
    let settings = config.lines().filter_map(|line| line.split_once('='));
    let named = settings.filter(|(key, _)| key.trim().to_lowercase().ends_with("hookspath"));
    let mut directories = named.map(|(_, path)| top.join(path.trim().trim_matches('"'))).chain([shared.join("hooks")]);
    directories.any(|directory| directory.join("post-index-change").exists()).then(|| "hooks".to_owned())
}

/// Returns the directory that holds a repository's config and hooks, which a linked worktree has elsewhere.
fn shared_directory(git_directory: &Path) -> PathBuf {
    git_directory.join(read(&git_directory.join("commondir")).unwrap_or_default().trim_end_matches(['\r', '\n']))
}

fn read(path: &Path) -> Option<String> {
    small_file::read_lossy(path, MAX_CONFIG_BYTES)
}

/// Returns the name that starts `text`, in lower case.
fn word_at(text: &str) -> String {
    text.chars()
        .take_while(|letter| letter.is_ascii_alphanumeric() || *letter == '-')
        .collect::<String>()
        .to_lowercase()
}

fn is_listed(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}
