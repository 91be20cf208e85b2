//! Lists a workspace's files, for a client that completes a path.

use std::path::Path;

use grinta_workspace::Workspace;

use super::Service;
use crate::environment::Environment;
use crate::error::{Error, Result};
use crate::{blocking, setup, small_file};

/// The most files that are listed. The rest are left out.
const LISTED_FILES: usize = 50_000;
/// A larger config of git's, or file of global excludes, is not read.
const MAX_GIT_FILE_BYTES: u64 = 1 << 20;

impl Service {
    /// Lists files by their paths within `workspace`, without those that git or an `.ignore` file leaves out.
    pub async fn file_names(&self, workspace: String, caller: Option<Environment>) -> Result<Vec<String>> {
        blocking::run_in(workspace.clone(), move || {
            let workspace = setup::canonical_workspace(&workspace)?;
            let excludes = caller.as_ref().and_then(global_excludes).unwrap_or_default();
            let names = Workspace::open(&workspace, 0)
                .and_then(|workspace| workspace.file_names(LISTED_FILES, excludes.as_bytes()));
            names.map_err(|error| Error::invalid(error, "name a directory that you can read"))
        })
        .await
    }
}

/// Reads the file that `core.excludesFile` names in the user's config of git, or else git's default one. This blocks.
fn global_excludes(environment: &Environment) -> Option<String> {
    let home = environment.home()?;
    let read = |path: &Path| small_file::read_lossy(path, MAX_GIT_FILE_BYTES);
    let directory = environment.path_in("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config")).join("git");
    let configs = match environment.path_in("GIT_CONFIG_GLOBAL") {
        Some(only) => vec![only],
        None => vec![home.join(".gitconfig"), directory.join("config")],
    };
    let named = configs.iter().filter_map(|path| read(path)).find_map(|config| {
        let mut settings = config.lines().rev().filter_map(|line| line.split_once('='));
        let (_, value) = settings.find(|(key, _)| key.trim().eq_ignore_ascii_case("excludesfile"))?;
        let value = value.trim().trim_matches('"');
        Some(home.join(value.strip_prefix("~/").unwrap_or(value)))
    });
    read(&named.unwrap_or_else(|| directory.join("ignore")))
}
