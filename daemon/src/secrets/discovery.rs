//! Finds the files in which a workspace keeps secrets, and the words that are also its paths and identifiers.
//!
//! Invariant: the work has a fixed bound, whatever the workspace's size. What lies past it is masked by its shape, and
//! is read when a call names it.

use std::collections::VecDeque;
use std::fs;
use std::path::{Path, PathBuf};

use grinta_policy::{Reach, Secret, SecretFile};

use crate::small_file::read_lossy;

/// The walk enters no further directory once it has seen this many entries.
const MAX_ENTRIES: usize = 4000;
/// A larger file is not read for values.
const MAX_FILE_BYTES: u64 = 1 << 20;
/// No more files than this are read for values, with `.env` and credential files first.
const MAX_FILES: usize = 200;
/// A file of settings is passed over if it would bring all that was read past this size.
const SETTINGS_BYTES: u64 = 512 << 10;
/// Further secrets of one file are masked by their shape alone.
const MAX_SECRETS_IN_FILE: usize = 500;
/// This much source code is searched for a secret that is made of words.
const SOURCE_BYTES: u64 = 1 << 20;
/// A longer secret is not taken for an identifier unless it is found to be one.
const MAX_IDENTIFIER_BYTES: usize = 20;
/// The directories of other people's code, of build output and of translations.
const SKIPPED_DIRECTORIES: &str = ".git node_modules target vendor dist build venv .venv site-packages __pycache__ \
    .cache .tox .next .mypy_cache locale locales i18n translations";
/// The extensions of the files that are searched for identifiers.
const SOURCE_EXTENSIONS: &str = "py rs go js jsx mjs ts tsx java kt rb php cs c h cpp swift scala ex sql vue";

/// The paths near the top of a workspace.
pub struct Survey<'a> {
    workspace: &'a Path,
    /// Each path that was seen, relative to the workspace, with the nearest first.
    paths: Vec<String>,
    /// Whether the walk reached every directory that it does not skip.
    is_complete: bool,
}

impl<'a> Survey<'a> {
    /// Walks the workspace level by level, and follows no link to a directory. This blocks.
    pub fn of(workspace: &'a Path) -> Self {
        let mut paths = vec![".git/config".to_owned()];
        let mut queue = VecDeque::from([PathBuf::new()]);
        let mut is_complete = true;
        while let Some(directory) = queue.pop_front() {
            let room = MAX_ENTRIES.saturating_sub(paths.len());
            if room == 0 {
                is_complete = false;
                break;
            }
            let entries = fs::read_dir(workspace.join(&directory)).into_iter().flatten().flatten();
            let mut entries: Vec<_> = entries.take(MAX_ENTRIES).collect();
            if entries.len() == MAX_ENTRIES {
                is_complete = false;
                paths.push(directory.join(".env").to_string_lossy().into_owned());
            }
            entries.sort_by_cached_key(fs::DirEntry::file_name);
            for entry in entries {
                let name = entry.file_name();
                let path = directory.join(&name);
                paths.push(path.to_string_lossy().into_owned());
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) && !is_listed(SKIPPED_DIRECTORIES, name.to_str()) {
                    queue.push_back(path);
                }
            }
        }
        Self { workspace, paths, is_complete }
    }

    /// Reads the files that may hold secrets, and returns each secret with the path of its file. This blocks.
    pub fn secrets(&self) -> Vec<(String, Secret)> {
        let mut files: Vec<_> = self.paths.iter().filter_map(|path| Some((kind_of(Path::new(path))?, path))).collect();
        files.sort_by_key(|(kind, _)| *kind);

        let mut room = SETTINGS_BYTES;
        let mut found = Vec::new();
        for (kind, path) in files.into_iter().take(MAX_FILES) {
            let limit = if kind == SecretFile::Settings { room } else { room + SETTINGS_BYTES / 8 };
            let Some(text) = read_lossy(&self.workspace.join(path), limit) else { continue };
            room = room.saturating_sub(text.len() as u64);
            found
                .extend(kind.secrets(&text).into_iter().take(MAX_SECRETS_IN_FILE).map(|secret| (path.clone(), secret)));
        }
        found
    }

    /// Has each secret that is also a path or an identifier of the workspace masked only after its name. This blocks.
    pub fn spare_names<'s>(&self, secrets: impl Iterator<Item = &'s mut Secret>) {
        let mut paths = None;
        let mut source = None;
        for secret in secrets.filter(|secret| secret.reach != Reach::Assigned && secret.could_be_name()) {
            let value = secret.value.trim();
            let paths = paths.get_or_insert_with(|| format!("{}\n{}", self.workspace.display(), self.paths.join("\n")));
            let is_name = paths.contains(value) || {
                let (source, is_whole) = source.get_or_insert_with(|| self.source());
                let may_be_elsewhere = !*is_whole && secret.is_words() && value.len() <= MAX_IDENTIFIER_BYTES;
                may_be_elsewhere || has_identifier(source, value)
            };
            if is_name {
                secret.reach = Reach::Assigned;
            }
        }
    }

    /// Returns the source code nearest to the top, and whether that is all there is.
    fn source(&self) -> (String, bool) {
        let extension = |path: &&String| is_listed(SOURCE_EXTENSIONS, path.rsplit_once('.').map(|(_, end)| end));
        let mut files = self.paths.iter().filter(extension);
        let mut source = String::new();
        let mut is_whole = self.is_complete;
        for path in files.by_ref().take(MAX_FILES) {
            match read_lossy(&self.workspace.join(path), SOURCE_BYTES.saturating_sub(source.len() as u64)) {
                Some(text) => source.extend([&text, "\n"]),
                None => is_whole = false,
            }
        }
        (source, is_whole && files.next().is_none())
    }
}

/// Tells whether a file may hold secrets, from its name.
pub fn kind_of(path: &Path) -> Option<SecretFile> {
    let directory = path.parent().and_then(Path::file_name).and_then(|name| name.to_str());
    // Ansible's files of variables need no extension.
    let is_variables = is_listed("group_vars host_vars", directory);
    SecretFile::named(path.file_name()?.to_str()?).or(is_variables.then_some(SecretFile::Settings))
}

/// Reads the secrets of one file that the walk may not have reached. This blocks.
///
/// Nothing says here whether a value is also a path, so one that could be is masked only after its name.
pub fn secrets_of_file(path: &Path) -> Vec<Secret> {
    let Some((kind, text)) = kind_of(path).and_then(|kind| Some((kind, read_lossy(path, MAX_FILE_BYTES)?))) else {
        return Vec::new();
    };
    let spare =
        |secret: Secret| if secret.could_be_name() { Secret { reach: Reach::Assigned, ..secret } } else { secret };
    kind.secrets(&text).into_iter().take(MAX_SECRETS_IN_FILE).map(spare).collect()
}

/// Returns whether `source` has `word` other than as the start or end of a string, where a password would be.
fn has_identifier(source: &str, word: &str) -> bool {
    source.match_indices(word).any(|(at, _)| {
        !source[..at].ends_with(['"', '\'', '`']) && !source[at + word.len()..].starts_with(['"', '\'', '`', '@'])
    })
}

fn is_listed(list: &str, name: Option<&str>) -> bool {
    list.split(' ').any(|listed| Some(listed) == name)
}
