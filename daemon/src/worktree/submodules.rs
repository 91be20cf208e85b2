//! Checks out a worktree's submodules, from the main checkout's copies where it has them, so that no network is needed.
//!
//! Invariant: until a note in the worktree's git directory says that all are whole, a try starts from nothing.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Git, Said};
use crate::blocking::{self, exists};
use crate::deletion::remove_tree;
use crate::error::{Error, Result};
use crate::git::submodule_paths;
use crate::linux;

/// The name of the empty file that says that all the submodules are whole.
const DONE: &str = "grinta-submodules";
/// Submodules that lie deeper in other submodules are left empty.
const MAX_DEPTH: usize = 8;

struct Submodule {
    name: String,
    path: String,
}

impl Git<'_> {
    /// Checks out the submodules of the checkout at `top`, and theirs. Gives notices of those that stay empty.
    pub async fn check_out_submodules(&self, main: &Path, top: &Path, may_fetch: bool) -> Result<Vec<String>> {
        if !exists(top.join(".gitmodules")).await {
            return Ok(Vec::new());
        }
        let failed = |what: &str, why: String| {
            Error::invalid(
                format!("cannot check out {what}: {why}"),
                format!("run `git submodule update --init --recursive` in {}", main.display()),
            )
        };
        let entry = self.run(top, &["rev-parse", "--absolute-git-dir"]).await;
        let entry = PathBuf::from(entry.map_err(|why| failed("the submodules", why))?);
        if exists(entry.join(DONE)).await {
            return Ok(Vec::new());
        }
        let modules = entry.join("modules");
        let _ = blocking::run(move || remove_tree(&modules)).await;

        let mut notices = Vec::new();
        let mut checkouts = vec![(PathBuf::new(), 0)];
        while let Some((relative, depth)) = checkouts.pop() {
            let parent = top.join(&relative);
            for submodule in self.submodules(&parent).await.map_err(|why| failed("the submodules", why))? {
                let path = relative.join(&submodule.path);
                let what = format!("the submodule {}", path.display());
                let directory = top.join(&path);
                let _ = blocking::run(move || remove_tree(&directory).and_then(|()| fs::create_dir(&directory))).await;

                if exists(main.join(&path).join(".git")).await {
                    self.clone_locally(&parent, &submodule, &main.join(&path))
                        .await
                        .map_err(|why| failed(&what, why))?;
                } else if !may_fetch {
                    notices.push(format!("{what} is empty, since the main checkout lacks it"));
                } else if let Err(why) = self.fetch(&parent, &submodule).await {
                    // The main checkout does without it too.
                    notices.push(format!(
                        "{what} is empty, since the main checkout lacks it and it cannot be fetched: {why}"
                    ));
                }
                if depth < MAX_DEPTH && exists(top.join(&path).join(".gitmodules")).await {
                    checkouts.push((path, depth + 1));
                }
            }
        }

        let top = top.to_owned();
        let note = move || {
            let written = linux::sync_file_system(&top).and_then(|()| linux::sync_file_system(&entry));
            written
                .and_then(|()| runner_core::durable::replace(&entry.join(DONE), b""))
                .map_err(|error| Error::cannot_write(&entry, &error))
        };
        if self.unwanted.is_none_or(|unwanted| !unwanted.is_cancelled()) {
            blocking::run(note).await?;
        }
        Ok(notices)
    }

    /// Lists the submodules that `.gitmodules` names and the commit has. The file alone could name any path.
    async fn submodules(&self, checkout: &Path) -> std::result::Result<Vec<Submodule>, String> {
        let config = self.list(checkout, &["config", "-z", "--file", ".gitmodules", "--list"], &[]).await?;
        let links = submodule_paths(&self.list(checkout, &["ls-files", "-z", "--stage"], &[]).await?);

        let submodule = |setting: &str| {
            let (key, path) = setting.split_once('\n')?;
            let name = key.strip_prefix("submodule.")?.strip_suffix(".path")?;
            links.contains(Path::new(path)).then(|| Submodule { name: name.to_owned(), path: path.to_owned() })
        };
        Ok(String::from_utf8_lossy(&config).split('\0').filter_map(submodule).collect())
    }

    /// Clones a submodule from its origin. `--init` would turn it on for the main checkout too.
    async fn fetch(&self, parent: &Path, Submodule { name, path }: &Submodule) -> Said {
        let active = format!("submodule.{name}.active=true");
        self.run(parent, &["--literal-pathspecs", "-c", &active, "submodule", "update", "--", path]).await
    }

    /// Clones the main checkout's copy at `source`, and leaves the repository's shared config as it is.
    async fn clone_locally(&self, parent: &Path, submodule: &Submodule, source: &Path) -> Said {
        let Submodule { name, path } = submodule;
        let active = format!("submodule.{name}.active=true");
        let url = format!("submodule.{name}.url={}", source.display());
        let update =
            ["--literal-pathspecs", "-c", &active, "-c", &url, "submodule", "update", "--checkout", "--", path];
        let cloned = self.run(parent, &[&["-c", "protocol.file.allow=always"], &update[..]].concat()).await;

        let checkout = parent.join(path);
        if !exists(checkout.join(".git")).await {
            return cloned;
        }
        if let Some(origin) = self.ask(source, &["config", "--get", "remote.origin.url"]).await? {
            self.run(&checkout, &["config", "--", "remote.origin.url", &origin]).await?;
        }
        // The base may pin a commit that only the real origin has.
        if cloned.is_err() {
            self.run(parent, &update).await?;
        }
        // No branch need hold the pinned commit, and a removal would then take it for work that was never pushed.
        self.run(&checkout, &["update-ref", "refs/remotes/grinta/pinned", "HEAD"]).await
    }
}
