//! A small text file that a user may edit by hand, such as the config. Errors name the file, the line and the cause.

use std::fs::{self, DirBuilder};
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use runner_core::durable;

use crate::error::{Error, Result};
use crate::small_file;

/// A larger file is refused.
const MAX_CONFIG_BYTES: u64 = 1 << 20;

/// A file's path, with its content as it was read or as it is to be written.
pub struct UserFile {
    pub path: PathBuf,
    pub text: String,
}

impl UserFile {
    /// Reads the file at `path`. Returns `None` if there is no such file.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        // This is the usual way to name an empty config.
        if path == Path::new("/dev/null") {
            return Ok(Some(Self { path: path.to_owned(), text: String::new() }));
        }
        let bytes = match small_file::read(path, MAX_CONFIG_BYTES) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            read => read.map_err(|error| {
                let hint = match error.kind() {
                    ErrorKind::FileTooLarge => "shorten it",
                    ErrorKind::PermissionDenied => "correct its permissions",
                    _ => "put a TOML file there",
                };
                Error::invalid(format!("cannot read {}: {error}", path.display()), hint)
            })?,
        };
        let text = String::from_utf8(bytes).map_err(|error| {
            let line = line_number(error.as_bytes(), error.utf8_error().valid_up_to());
            Error::invalid(format!("{}:{line}: the file is not UTF-8", path.display()), "save it as UTF-8")
        })?;
        Ok(Some(Self { path: path.to_owned(), text }))
    }

    /// Returns `PATH:LINE` for the byte at `offset`.
    pub fn location(&self, offset: usize) -> String {
        format!("{}:{}", self.path.display(), line_number(self.text.as_bytes(), offset))
    }

    /// Replaces the file whole, readable by its owner alone. A link, as into a dotfiles repository, stays a link.
    pub fn write(&self) -> Result<()> {
        let path = fs::canonicalize(&self.path).unwrap_or_else(|_| self.path.clone());
        let replace = || {
            let directory = path.parent().ok_or(ErrorKind::InvalidInput)?;
            DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
            durable::replace(&path, self.text.as_bytes())
        };
        replace().map_err(|error| Error::cannot_write(&path, &error))
    }
}

fn line_number(text: &[u8], offset: usize) -> usize {
    1 + text.iter().take(offset).filter(|&&byte| byte == b'\n').count()
}
