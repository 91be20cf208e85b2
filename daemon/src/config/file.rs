//! Reading and writing the files of the config directory, with errors that name the file, the line and the cause.

use std::fmt::Display;
use std::fs::{self, DirBuilder, OpenOptions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use grinta_policy::Masker;
use toml::Table;

use super::{Config, keys};
use crate::error::{Error, Result};

/// A larger file is refused.
const MAX_CONFIG_BYTES: u64 = 1 << 20;

pub struct File {
    pub path: PathBuf,
    pub text: String,
}

impl File {
    /// `None` if there is no such file.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        let refuse = |why: &dyn Display, hint| Error::invalid(format!("cannot read {}: {why}", path.display()), hint);
        let mut bytes = Vec::new();
        match fs::metadata(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            // A pipe would block the request, and /dev/null is the usual way to name an empty config.
            Ok(found) if !found.is_file() && path != Path::new("/dev/null") => {
                return Err(refuse(&"it is not a regular file", "put a TOML file there"));
            }
            Ok(_) | Err(_) => fs::File::open(path)
                .and_then(|file| file.take(MAX_CONFIG_BYTES + 1).read_to_end(&mut bytes))
                .map_err(|error| refuse(&error, "correct its permissions"))?,
        };
        if bytes.len() as u64 > MAX_CONFIG_BYTES {
            return Err(refuse(&format!("it is larger than {MAX_CONFIG_BYTES} bytes"), "shorten it"));
        }
        let text = String::from_utf8(bytes).map_err(|error| {
            let line = line_of(error.as_bytes(), error.utf8_error().valid_up_to());
            Error::invalid(format!("{}:{line}: the file is not UTF-8", path.display()), "save it as UTF-8")
        })?;
        Ok(Some(Self { path: path.to_owned(), text }))
    }

    /// Its keys, once they have been checked against [`Config`].
    pub fn table(&self) -> Result<Table> {
        let parsed = toml::from_str::<Config>(&self.text).and_then(|_| toml::from_str(&self.text));
        parsed.map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            let (cause, hint) = keys::explain(error.message(), &self.text, offset);
            // The parser quotes values, and a key may have been pasted in the wrong place.
            Error::invalid(format!("{}: {}", self.place(offset), Masker::default().mask(&cause)), hint)
        })
    }

    /// `PATH:LINE`.
    pub fn place(&self, offset: usize) -> String {
        format!("{}:{}", self.path.display(), line_of(self.text.as_bytes(), offset))
    }

    /// Replaces the file whole, readable by its owner alone. A link, as into a dotfiles repository, stays a link.
    pub fn write(&self) -> Result<()> {
        let path = fs::canonicalize(&self.path).unwrap_or_else(|_| self.path.clone());
        let draft = path.with_extension(format!("{:08x}.new", fastrand::u32(..)));
        let replace = || {
            let directory = path.parent().ok_or(io::ErrorKind::InvalidInput)?;
            DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
            let mut file = OpenOptions::new().write(true).create_new(true).mode(0o600).open(&draft)?;
            file.write_all(self.text.as_bytes())?;
            file.sync_all()?;
            fs::rename(&draft, &path)?;
            fs::File::open(directory)?.sync_all()
        };
        replace().map_err(|error| {
            let _ = fs::remove_file(&draft);
            Error::cannot_write(&path, &error)
        })
    }
}

fn line_of(text: &[u8], offset: usize) -> usize {
    1 + text.iter().take(offset).filter(|&&byte| byte == b'\n').count()
}
