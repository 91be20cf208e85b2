//! Which paths are ignored, by git's rules but with no need for git or a repository.

use std::ffi::{OsStr, OsString};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bstr::ByteSlice;
use rustix::fs::{FileType, OFlags};

use crate::directory::Directory;
use crate::git::{GIT, excludes_file, repository_of};
use crate::patterns::{Patterns, Verdict};
use crate::scope::split;

/// Rules past this point in a file are not applied.
const MAX_RULES_BYTES: u64 = 1 << 20;

pub(crate) const GITIGNORE: &str = ".gitignore";

/// Reads and compiles the file of rules with this name in a directory. It returns `None` if there is none to read.
pub(crate) type Loader<'a> = &'a (dyn Fn(&Directory, &OsStr) -> Option<Arc<Patterns>> + Sync);

/// The rules in force in one directory, innermost file first.
#[derive(Clone, Default)]
pub(crate) struct Rules(Option<Arc<Layer>>);

/// The patterns of one file of rules, and the rules that they override.
struct Layer {
    /// The absolute path of the directory that the patterns are relative to, with a slash at its end.
    base: PathBuf,
    patterns: Arc<Patterns>,
    outer: Rules,
}

impl Rules {
    /// Collects the rules that reach `start`, an absolute path, from the directories above it, up to the top of its
    /// repository or else of the workspace. Rules that ignore `start` itself are dropped, since it was asked for by
    /// name.
    pub fn above(workspace: &Path, start: &Path, load: Loader) -> Self {
        let top = repository_of(start).unwrap_or(workspace);
        let mut path = top.to_owned();
        let mut rules = Self::default();
        for name in start.strip_prefix(top).into_iter().flatten() {
            if let Ok(directory) = Directory::open(&path) {
                rules = rules.with_files(&directory, &path, path == top, true, load);
            }
            if rules.ignores(&path, name, true) {
                rules = Self::default();
            }
            path.push(name);
        }
        rules
    }

    /// Adds the rules that `directory` itself holds. `path` is its absolute path, and `entries` its sorted listing.
    pub fn within(&self, directory: &Directory, path: &Path, entries: &[(OsString, FileType)], load: Loader) -> Self {
        let holds = |name| entries.binary_search_by(|e| (*e.0).cmp(OsStr::new(name))).is_ok();
        self.with_files(directory, path, holds(GIT), holds(GITIGNORE), load)
    }

    /// Adds the rules of `directory`, given which files of rules it holds. `path` is its absolute path.
    pub fn with_files(
        &self,
        directory: &Directory,
        path: &Path,
        is_repository: bool,
        has_gitignore: bool,
        load: Loader,
    ) -> Self {
        // A nested repository answers only to its own rules.
        let mut rules = if is_repository { Self::default() } else { self.clone() };
        if is_repository {
            let excludes = excludes_file(path);
            let (info, exclude) = split(&excludes);
            let patterns = Directory::open(info).ok().and_then(|info| load(&info, exclude));
            rules = rules.overridden_by(patterns, path);
        }
        if has_gitignore {
            rules = rules.overridden_by(load(directory, GITIGNORE.as_ref()), path);
        }
        rules
    }

    /// Puts `patterns`, which are relative to the directory `base`, in front of these rules.
    pub fn overridden_by(self, patterns: Option<Arc<Patterns>>, base: &Path) -> Self {
        match patterns.filter(|patterns| !patterns.is_empty()) {
            Some(patterns) => Self(Some(Arc::new(Layer { base: base.join(""), patterns, outer: self }))),
            None => self,
        }
    }

    /// Whether the entry `name` of the directory at the absolute path `parent` is ignored. Its parents are not considered.
    pub fn ignores(&self, parent: &Path, name: &OsStr, is_directory: bool) -> bool {
        self.verdict(parent, name, is_directory) == Some(Verdict::Ignored)
    }

    /// Returns what the rules say of that entry, if any names it. `parent` must have no `.` and no doubled slash.
    pub fn verdict(&self, parent: &Path, name: &OsStr, is_directory: bool) -> Option<Verdict> {
        let innermost = self.0.as_deref()?;
        // This runs for every entry of a search, and bytes compare much faster than a path's components.
        let parent = parent.as_os_str().as_bytes();
        let path = [parent.strip_suffix(b"/").unwrap_or(parent), b"/", name.as_bytes()].concat();
        std::iter::successors(Some(innermost), |layer| layer.outer.0.as_deref()).find_map(|layer| {
            layer.patterns.verdict(path.strip_prefix(layer.base.as_os_str().as_bytes())?, is_directory)
        })
    }
}

/// Names the files that [`Rules::above`] reads for a workspace's root, whether they exist or not.
pub(crate) fn files_above(root: &Path) -> Vec<PathBuf> {
    let Some(top) = repository_of(root) else { return Vec::new() };
    let above = root.ancestors().skip(1).take_while(|path| path.starts_with(top));
    above.map(|path| path.join(GITIGNORE)).chain([excludes_file(top)]).collect()
}

/// Reads and compiles a file of rules. This is the [`Loader`] that caches nothing.
pub(crate) fn read(directory: &Directory, name: &OsStr) -> Option<Arc<Patterns>> {
    let (file, _) = directory.open_file(name, OFlags::RDONLY).ok()?;
    let mut bytes = Vec::new();
    file.take(MAX_RULES_BYTES + 1).read_to_end(&mut bytes).ok()?;
    // Half a rule is another rule: `*.log` would become `*`.
    if bytes.len() as u64 > MAX_RULES_BYTES {
        bytes.truncate(bytes.rfind_byte(b'\n').unwrap_or(0));
    }
    Some(Arc::new(Patterns::parse(&bytes)))
}
