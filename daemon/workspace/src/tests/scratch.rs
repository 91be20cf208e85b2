//! A workspace in a temporary directory, with room beside it for what must stay out of reach.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use crate::{Edit, FileError, GrepQuery, LineRange, Workspace};
use tempfile::TempDir;

pub const SECRET: &str = "hunter2-hunter2";

pub fn mask(text: &str) -> String {
    text.replace(SECRET, "[masked]")
}

pub struct Scratch {
    pub root: PathBuf,
    pub workspace: Workspace,
    _outer: TempDir,
}

impl Scratch {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let outer = TempDir::new().unwrap();
        let root = outer.path().canonicalize().unwrap().join("workspace");
        fs::create_dir(&root).unwrap();
        let scratch = Self { workspace: Workspace::open(&root, 0o027).unwrap(), root, _outer: outer };
        for (path, content) in files {
            scratch.put(path, content);
        }
        scratch
    }

    pub fn put(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn get(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    pub fn remove(&self, path: impl AsRef<Path>) {
        let path = self.root.join(path);
        fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)).unwrap();
    }

    pub fn link(&self, path: &str, target: impl AsRef<Path>) {
        symlink(target, self.root.join(path)).unwrap();
    }

    pub fn mode(&self, path: &str) -> u32 {
        fs::metadata(self.root.join(path)).unwrap().permissions().mode() & 0o7777
    }

    pub fn chmod(&self, path: &str, mode: u32) {
        fs::set_permissions(self.root.join(path), fs::Permissions::from_mode(mode)).unwrap();
    }

    pub fn fifo(&self, path: &str) {
        rustix::fs::mkfifoat(rustix::fs::CWD, self.root.join(path), 0o600.into()).unwrap();
    }

    pub fn read(&self, path: &str) -> Result<String, FileError> {
        Ok(self.workspace.read(&self.workspace.resolve(path)?, LineRange::default(), &mask)?.text)
    }

    pub fn glob(&self, pattern: &str) -> Result<String, FileError> {
        self.workspace.glob(pattern, &self.workspace.resolve(".")?, &|| false)
    }

    pub fn grep(&self, query: GrepQuery, path: &str) -> Result<String, FileError> {
        self.workspace.grep(query, &self.workspace.resolve(path)?, &mask, &|| false)
    }

    pub fn write(&self, path: &str, content: &str) -> Result<String, FileError> {
        self.workspace.draft(&self.workspace.resolve(path)?)?.write(content)?.commit()
    }

    pub fn edit(&self, path: &str, old_text: &str, new_text: &str) -> Result<String, FileError> {
        let edit = Edit { old_text, new_text, replace_all: false };
        self.workspace.draft(&self.workspace.resolve(path)?)?.edit(edit, &mask)?.commit()
    }
}

/// Returns the query for `pattern` with no options.
pub fn query(pattern: &str) -> GrepQuery<'_> {
    GrepQuery { pattern, ..GrepQuery::default() }
}

#[track_caller]
pub fn assert_says(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
