//! How git is started, and the forms in which it reads and prints paths. Nothing here runs it.
//!
//! Two types do. `worktree::Git` makes and removes a worktree, also for a session that does not exist yet or cannot be
//! opened, and lets the user's hooks run. `merge::Git` works on an agent's files, within the session's limits, and
//! runs nothing of the repository's.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

/// A git command is stopped after this long, which is enough to check out a very large repository.
pub const TIMEOUT: Duration = Duration::from_secs(600);
/// A hook that runs `grinta` sets these, and they would aim every command at the hook's repository.
pub const UNSET_VARIABLES: [&str; 4] = ["GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"];

/// Returns the start of a command line that runs git with these `variables`, and none of the other
/// [`UNSET_VARIABLES`]. It runs no file system monitor.
pub fn command(variables: &[(&str, OsString)]) -> Vec<OsString> {
    let mut argv = vec![OsString::from("env")];
    argv.extend(UNSET_VARIABLES.iter().flat_map(|name| ["-u", name]).map(OsString::from));
    for (name, value) in variables {
        let mut assignment = OsString::from(format!("{name}="));
        assignment.push(value);
        argv.push(assignment);
    }
    argv.extend(["git", "-c", "core.fsmonitor="].map(OsString::from));
    argv
}

/// Returns what git has printed, without the end of its last line.
pub fn as_text(output: &[u8]) -> String {
    String::from_utf8_lossy(output).trim_end_matches('\n').to_owned()
}

/// Splits what git prints with `-z`.
pub fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|field| !field.is_empty())
}

/// Reads a path that git has printed with `-z`.
pub fn path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

/// Reads a list of paths that git has printed with `-z`.
pub fn paths(output: &[u8]) -> Vec<PathBuf> {
    fields(output).map(path).collect()
}

/// Picks the submodules out of what `ls-files -z --stage` has printed.
pub fn submodule_paths(output: &[u8]) -> BTreeSet<PathBuf> {
    let links = fields(output).filter_map(|entry| entry.strip_prefix(b"160000 "));
    links.filter_map(|entry| entry.splitn(2, |byte| *byte == b'\t').nth(1)).map(path).collect()
}

/// Joins paths for a command that reads them with `-z`, each after `prefix`.
pub fn path_list<'a>(prefix: &str, paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<u8> {
    paths.into_iter().flat_map(|path| [prefix.as_bytes(), path.as_os_str().as_bytes(), b"\0"].concat()).collect()
}

/// Names the whole checkout apart from the `excluded` paths, for `--pathspec-from-file=- --pathspec-file-nul`.
pub fn all_paths_but(excluded: &[PathBuf]) -> Vec<u8> {
    [b".\0".to_vec(), path_list(":(exclude,literal)", excluded)].concat()
}

/// One path of a diff in git's raw format.
#[derive(Clone)]
pub struct RawChange {
    pub path: PathBuf,
    /// What the path was, unless it is new.
    pub old: Option<Object>,
    /// What the path becomes, unless it is deleted.
    pub new: Option<Object>,
}

/// A file, a link or a submodule's commit, as a tree names it.
#[derive(Clone)]
pub struct Object {
    pub mode: String,
    pub id: String,
}

impl Object {
    pub fn is_submodule(&self) -> bool {
        self.mode == "160000"
    }
}

/// Reads the output of `--raw -z --no-renames`.
pub fn raw_changes(output: &[u8]) -> Vec<RawChange> {
    let mut changes = Vec::new();
    let mut fields = fields(output);
    while let (Some(header), Some(name)) = (fields.next(), fields.next()) {
        let header = String::from_utf8_lossy(header);
        let words: Vec<_> = header.trim_start_matches(':').split(' ').collect();
        let [old_mode, new_mode, old_id, new_id, ..] = words[..] else { continue };
        let object = |mode: &str, id: &str| (mode != "000000").then(|| Object { mode: mode.into(), id: id.into() });
        changes.push(RawChange { path: path(name), old: object(old_mode, old_id), new: object(new_mode, new_id) });
    }
    changes
}
