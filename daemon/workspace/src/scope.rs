//! Turns the paths that a model gives into paths that are known to lie inside the workspace.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::FileType;
use rustix::io::Errno;

use crate::directory::Directory;
use crate::{FileError, Outside};

/// A longer path is refused, as the kernel would refuse it.
const MAX_PATH_BYTES: usize = 4096;
/// A path that passes through more symlinks is taken for a loop.
const MAX_LINKS: usize = 40;

/// A directory that file operations cannot leave.
#[derive(Debug)]
pub struct Workspace {
    root: PathBuf,
    pub(crate) directory: Directory,
    pub(crate) umask: u32,
    /// What may be read outside the directory, if anything may.
    pub(crate) outside: Option<Box<dyn Outside>>,
}

/// A path relative to the workspace with no `.`, `..` or symlink in it. It need not exist.
///
/// It is absolute if it lies [`Outside`], where it can only be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WorkspacePath(pub(crate) PathBuf);

impl WorkspacePath {
    /// The path relative to the workspace. It is empty for the workspace itself.
    pub fn as_path(&self) -> &Path {
        &self.0
    }

    pub(crate) fn split(&self) -> (&Path, &OsStr) {
        split(&self.0)
    }
}

impl fmt::Display for WorkspacePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.as_os_str().is_empty() { f.write_str(".") } else { self.0.display().fmt(f) }
    }
}

/// Splits a relative path into its parent and its name. The empty path gives itself and `.`.
pub(crate) fn split(path: &Path) -> (&Path, &OsStr) {
    (path.parent().unwrap_or(path), path.file_name().unwrap_or(OsStr::new(".")))
}

impl Workspace {
    /// Opens the directory `root`. `umask` applies to the files and directories that are created through this handle.
    pub fn open(root: &Path, umask: u32) -> Result<Self, FileError> {
        let unavailable = |source| FileError::NoWorkspace { root: root.to_owned(), source };
        let root = root.canonicalize().map_err(unavailable)?;
        let directory = Directory::open(&root).map_err(unavailable)?;
        Ok(Self { root, directory, umask, outside: None })
    }

    /// The canonical path of the workspace.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Finds where a relative or absolute `path` leads after every symlink, the last included, and refuses it if that
    /// is outside the workspace and not open for reading.
    pub fn resolve(&self, path: &str) -> Result<WorkspacePath, FileError> {
        if path.len() > MAX_PATH_BYTES {
            return Err(FileError::BadPath(format!("it is longer than {MAX_PATH_BYTES} bytes")));
        }
        if path.contains('\0') {
            return Err(FileError::BadPath("it holds a NUL character".into()));
        }
        // Taken literally, this would create a directory called `~`.
        let in_home = path == "~" || path.starts_with("~/");
        match self.follow(Path::new(path)) {
            Ok(Some(resolved)) if !in_home => Ok(WorkspacePath(resolved)),
            Ok(_) => self.resolve_outside(path),
            Err(source) => Err(FileError::Io { path: path.to_owned(), source }),
        }
    }

    /// Opens the directory that holds `path`.
    pub(crate) fn parent_of(&self, path: &WorkspacePath) -> Result<Directory, FileError> {
        self.directory.descend(path.split().0).map_err(|error| FileError::at(path, error))
    }

    /// Follows `path` one name at a time. Returns `None` if it leaves the workspace at any step.
    pub(crate) fn follow(&self, path: &Path) -> io::Result<Option<PathBuf>> {
        let stacked = |path: &Path| path.iter().rev().map(OsStr::to_owned).collect::<Vec<_>>();
        let Some(relative) = self.relative(path) else { return Ok(None) };
        let mut pending: Vec<OsString> = stacked(relative);
        // Each name passed so far, with its handle if it is a directory that exists.
        let mut passed: Vec<(OsString, Option<Directory>)> = Vec::new();
        let mut links = 0;

        while let Some(name) = pending.pop() {
            if name == "." {
                continue;
            }
            if name == ".." {
                if passed.pop().is_none() {
                    return Ok(None);
                }
                continue;
            }
            let parent = passed.last().map_or(Some(&self.directory), |(_, last)| last.as_ref());
            let Some(parent) = parent else {
                passed.push((name, None));
                continue;
            };
            match parent.stamp(&name)?.map(|stamp| stamp.kind()) {
                Some(FileType::Symlink) => {
                    links += 1;
                    if links > MAX_LINKS {
                        return Err(Errno::LOOP.into());
                    }
                    let target = PathBuf::from(parent.read_link(&name)?);
                    let Some(relative) = self.relative(&target) else { return Ok(None) };
                    if target.is_absolute() {
                        passed.clear();
                    }
                    pending.extend(stacked(relative));
                }
                Some(_) if !pending.is_empty() => {
                    let child = parent.child(&name)?;
                    passed.push((name, Some(child)));
                }
                Some(_) | None => passed.push((name, None)),
            }
        }
        Ok(Some(passed.into_iter().map(|(name, _)| name).collect()))
    }

    /// Strips the workspace from an absolute path, which may name it through a symlink. Returns `None` for a path that
    /// does not start with the workspace.
    fn relative<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        if path.is_relative() {
            return Some(path);
        }
        path.strip_prefix(&self.root).ok().or_else(|| {
            let is_root = |prefix: &&Path| prefix.canonicalize().is_ok_and(|p| p == self.root);
            path.strip_prefix(path.ancestors().filter(is_root).last()?).ok()
        })
    }
}
