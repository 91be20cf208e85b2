//! The providers' keys that `grinta auth` has stored.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use super::Environment;
use crate::error::{Error, Result};
use crate::user_file::UserFile;

const VERSION: u32 = 1;
/// A longer key is refused.
const MAX_KEY_BYTES: usize = 8 << 10;

/// The content of `credentials.toml`.
#[derive(Serialize, Deserialize)]
pub struct Credentials {
    version: u32,
    /// Each stored key, by the name of its provider.
    #[serde(default)]
    pub keys: BTreeMap<String, String>,
}

impl Credentials {
    /// Returns where the keys are stored for the user of `environment`.
    pub fn path(environment: &Environment) -> Result<PathBuf> {
        Ok(environment.config_directory()?.join("credentials.toml"))
    }

    /// Reads the stored keys. With no file there are none.
    pub fn load(environment: &Environment) -> Result<Self> {
        let Some(file) = UserFile::read(&Self::path(environment)?)? else {
            return Ok(Self { version: VERSION, keys: BTreeMap::new() });
        };
        // The parser's own message could quote a key.
        let stored: Self = toml::from_str(&file.text).map_err(|error| {
            let message = format!("{}: the stored keys are damaged", file.location(error.span().unwrap_or(0..0).start));
            Error::invalid(message, "correct the line, or delete the file and run `grinta auth PROVIDER` again")
        })?;
        if stored.version > VERSION {
            let message = format!("{} is from a newer version", file.path.display());
            return Err(Error::invalid(message, "upgrade Grinta; nothing has been touched"));
        }
        Ok(stored)
    }

    /// Stores a provider's key or, with `None`, forgets it.
    pub fn set(environment: &Environment, provider: &str, key: Option<&str>) -> Result<()> {
        static WRITER: Mutex<()> = Mutex::new(());
        let key = key.map(|key| key.trim_start_matches('\u{feff}').trim());
        let is_key = |key: &str| (1..=MAX_KEY_BYTES).contains(&key.len()) && key.bytes().all(|b| b.is_ascii_graphic());
        if !key.is_none_or(is_key) {
            let message = format!("a key is 1 to {MAX_KEY_BYTES} ASCII characters, with no space or line break inside");
            return Err(Error::invalid(message, "copy it again, by itself"));
        }
        let _writing = crate::lock(&WRITER);
        let mut stored = Self::load(environment)?;
        match key {
            Some(key) => stored.keys.insert(provider.to_owned(), key.to_owned()),
            None => stored.keys.remove(provider),
        };
        UserFile { path: Self::path(environment)?, text: toml::to_string(&stored).expect("keys are plain text") }
            .write()
    }
}
