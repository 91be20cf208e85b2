//! A small text file that a user may edit by hand, such as the config. Errors name the file, the line and the cause.

use std::fmt::Display;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Read};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use runner_core::durable;

use crate::error::{Error, Result};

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
        let refuse = |why: &dyn Display, hint| Error::invalid(format!("cannot read {}: {why}", path.display()), hint);
        match fs::metadata(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            // A pipe would block the request, and /dev/null is the usual way to name an empty config.
            Ok(found) if !found.is_file() && path != Path::new("/dev/null") => {
                return Err(refuse(&"it is not a regular file", "put a TOML file there"));
            }
            Ok(_) | Err(_) => {}
        }

        let mut bytes = Vec::new();
        File::open(path)
            .and_then(|file| file.take(MAX_CONFIG_BYTES + 1).read_to_end(&mut bytes))
            .map_err(|error| refuse(&error, "correct its permissions"))?;
        if bytes.len() as u64 > MAX_CONFIG_BYTES {
            return Err(refuse(&format!("it is larger than {MAX_CONFIG_BYTES} bytes"), "shorten it"));
        }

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
            let directory = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
            DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
            durable::replace(&path, self.text.as_bytes())
        };
        replace().map_err(|error| Error::cannot_write(&path, &error))
    }
}

fn line_number(text: &[u8], offset: usize) -> usize {
    1 + text.iter().take(offset).filter(|&&byte| byte == b'\n').count()
}
