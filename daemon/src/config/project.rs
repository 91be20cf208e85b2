//! A workspace's `.grinta.toml`, and the record that the user has accepted its content.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::environment::Environment;
use crate::error::{Error, Result};
use crate::layout::workspace_folder;
use crate::user_file::UserFile;

pub const PROJECT_FILE: &str = ".grinta.toml";
const VERSION: u32 = 1;

pub struct Project {
    pub file: UserFile,
    record: PathBuf,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Acceptance {
    version: u32,
    path: PathBuf,
    digest: String,
}

impl Project {
    /// The file is read once, so what is checked is what is used.
    pub fn find(environment: &Environment, workspace: &Path) -> Result<Option<Self>> {
        let Some(file) = UserFile::read(&workspace.join(PROJECT_FILE))? else { return Ok(None) };
        let name = format!("trusted/{}.toml", workspace_folder(&workspace.to_string_lossy()));
        Ok(Some(Self { file, record: environment.config_directory()?.join(name) }))
    }

    pub fn digest(&self) -> String {
        blake3::hash(self.file.text.as_bytes()).to_hex().to_string()
    }

    /// A record that this version cannot read accepts nothing.
    pub fn is_trusted(&self) -> Result<bool> {
        Ok(UserFile::read(&self.record)?.and_then(|record| toml::from_str(&record.text).ok())
            == Some(self.acceptance()))
    }

    /// `digest` is that of the content that the user saw.
    pub fn accept(&self, digest: &str) -> Result<()> {
        if digest != self.digest() {
            let message = format!("{} has changed since it was shown", self.file.path.display());
            return Err(Error::invalid(message, "run `grinta trust` again"));
        }
        let text = toml::to_string(&self.acceptance()).expect("a workspace's path is UTF-8");
        UserFile { path: self.record.clone(), text }.write()
    }

    pub fn revoke(&self) -> Result<()> {
        match fs::remove_file(&self.record) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(Error::cannot_write(&self.record, &error)),
            Ok(()) | Err(_) => Ok(()),
        }
    }

    fn acceptance(&self) -> Acceptance {
        Acceptance { version: VERSION, path: self.file.path.clone(), digest: self.digest() }
    }
}
