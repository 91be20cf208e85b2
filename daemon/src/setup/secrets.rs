//! Everything that a session knows to be secret.

use std::fs;
use std::path::Path;

use grinta_policy::{Masker, Secret, secrets_in_dotenv};

use crate::config::Config;
use crate::environment::Environment;

/// The files in the workspace's root whose values are masked wherever they appear. Other such files
/// are masked by the shape of their lines alone.
const DOTENV_FILES: &str = ".env .envrc .env.local .env.dev .env.development .env.development.local .env.staging \
    .env.staging.local .env.prod .env.production .env.production.local .env.test.local";
/// A larger `.env` file is not read for values.
const MAX_DOTENV_BYTES: u64 = 256 << 10;

/// Makes the masker for a session, from its environment, its config and its workspace's `.env` files.
pub fn masker(config: &Config, workspace: &Path, environment: &Environment) -> Masker {
    let in_files = DOTENV_FILES.split(' ').flat_map(|name| dotenv(&workspace.join(name)));
    Masker::new(environment.secrets().into_iter().chain(config.secrets()).chain(in_files))
}

fn dotenv(path: &Path) -> Vec<Secret> {
    let is_fit = fs::metadata(path).is_ok_and(|found| found.is_file() && found.len() <= MAX_DOTENV_BYTES);
    let bytes = if is_fit { fs::read(path).unwrap_or_default() } else { Vec::new() };
    secrets_in_dotenv(&String::from_utf8_lossy(&bytes))
}
