//! Copies the ignored files that the user has named from the main checkout into a worktree.
//!
//! Invariant: only what the worktree ignores is written, so no copy is ever committed. No link is followed on either
//! side, and none is made that leads out of the worktree. Every step can be repeated.

use std::collections::BTreeSet;
use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

use tokio_util::sync::CancellationToken;

use super::Git;
use crate::error::{Error, Result};
use crate::git::{path_list, paths};
use crate::{blocking, small_file};

/// The file at the top of the main checkout that names more files to copy, in the syntax of `.gitignore`.
pub const INCLUDE_FILE: &str = ".worktreeinclude";
/// A larger one is refused.
const INCLUDE_BYTES: u64 = 64 << 10;
/// The set-up fails, with nothing copied, if the patterns match more files or bytes than this.
const MAX_FILES: usize = 100_000;
const MAX_BYTES: u64 = 2 << 30;
/// A notice names this many of the paths that were left out for one reason.
const NAMED_PATHS: usize = 3;

/// What to copy, and what is left out.
#[derive(Default)]
struct Selection {
    files: Vec<PathBuf>,
    /// Each path that is left out, after the reason.
    left_out: BTreeSet<(&'static str, PathBuf)>,
}

impl Git<'_> {
    /// Copies the files that `patterns` or the include file match from `main` to `top`. Gives notices for the user.
    pub async fn copy_ignored(&self, main: &Path, top: &Path, patterns: &[String]) -> Result<Vec<String>> {
        let root = main.to_owned();
        let mut lines = blocking::run(move || read_patterns(&root)).await?;
        for pattern in patterns {
            lines.push(configured_pattern(pattern)?);
        }
        if lines.is_empty() {
            return Ok(Vec::new());
        }

        let failed = |why| {
            Error::invalid(
                format!("cannot list the files to copy: {why}"),
                "name fewer files, and make the others with `worktree.setup`",
            )
        };
        let excludes: Vec<_> = lines.iter().map(|line| format!("--exclude={line}")).collect();
        let mut list = vec!["ls-files", "-z", "--others", "--ignored"];
        list.extend(excludes.iter().map(String::as_str));
        let matched = paths(&self.list(main, &list, &[]).await.map_err(failed)?);

        let (from, to) = (main.to_owned(), top.to_owned());
        let mut selection = blocking::run(move || Selection::of(&from, &to, matched)).await;
        let ignored = self.ignored_among(top, &selection.files).await.map_err(failed)?;
        let unignored = selection.files.extract_if(.., |path| !ignored.contains(path));
        selection.left_out.extend(unignored.map(|path| ("the worktree does not ignore it", path)));

        let (from, to) = (main.to_owned(), top.to_owned());
        let unwanted = self.unwanted.cloned().unwrap_or_default();
        let patterns = patterns.to_vec();
        blocking::run(move || {
            copy_all(&from, &to, &selection.files, &unwanted)?;
            let missing = patterns.iter().filter(|pattern| selection.lacks(&from, pattern));
            let missing = missing.map(|name| format!("{name} was not copied: {} has no such file", from.display()));
            Ok(selection.notices().into_iter().chain(missing).collect())
        })
        .await
    }

    /// Returns those of `files` that the checkout at `top` ignores, and does not track.
    async fn ignored_among(&self, top: &Path, files: &[PathBuf]) -> std::result::Result<BTreeSet<PathBuf>, String> {
        // Without `./`, a name that begins with a colon would be taken for a pattern.
        let input = path_list("./", files);
        // This git exits with 1 if it ignores none.
        let script = ["-c", "alias.ignored=!git check-ignore -z --stdin || test $? = 1", "ignored"];
        let listed = paths(&self.list(top, &script, &input).await?);
        Ok(listed.iter().filter_map(|path| Some(path.strip_prefix(".").ok()?.to_owned())).collect())
    }
}

impl Selection {
    fn of(main: &Path, top: &Path, matched: Vec<PathBuf>) -> Self {
        let mut selection = Self::default();
        let environments: Vec<PathBuf> = matched
            .iter()
            .filter(|path| path.ends_with("pyvenv.cfg"))
            .filter_map(|path| Some(path.parent()?.to_owned()))
            .collect();
        for path in matched {
            let source = main.join(&path);
            let is_blocked = |parent: &Path| top.join(parent).symlink_metadata().is_ok_and(|found| !found.is_dir());
            let left_out = if let Some(environment) = environments.iter().find(|root| path.starts_with(root)) {
                (
                    "a virtual environment runs the code of the checkout that it was made in; make one with `worktree.setup`",
                    environment.clone(),
                )
            } else if source.is_symlink() && !source.canonicalize().is_ok_and(|target| target.starts_with(main)) {
                ("it is a link that leads out of the repository, or nowhere", path)
            } else if source.is_dir() && !source.is_symlink() {
                ("it is a repository of its own", path)
            } else if path.ancestors().skip(1).any(is_blocked) {
                ("the worktree has a link or a file in the place of its directory", path)
            } else {
                selection.files.push(path);
                continue;
            };
            selection.left_out.insert(left_out);
        }
        selection
    }

    /// Whether `pattern` is the plain name of a file that `main` does not have.
    fn lacks(&self, main: &Path, pattern: &str) -> bool {
        let path = pattern.trim_start_matches("./").trim_matches('/');
        let is_matched = || self.files.iter().any(|file| file.ancestors().any(|part| part.ends_with(path)));
        !pattern.contains(['*', '?', '[', '!', '\\']) && main.join(path).symlink_metadata().is_err() && !is_matched()
    }

    fn notices(&self) -> Vec<String> {
        let left_out = Vec::from_iter(&self.left_out);
        let notice = |group: &[&(&str, PathBuf)]| {
            let named: Vec<_> = group.iter().take(NAMED_PATHS).map(|(_, path)| path.to_string_lossy()).collect();
            let more = group.len() - named.len();
            let more = if more > 0 { format!(" and {more} more") } else { String::new() };
            format!("{}{more} was not copied: {}", named.join(", "), group[0].0)
        };
        left_out.chunk_by(|a, b| a.0 == b.0).map(notice).collect()
    }
}

/// Checks an entry of `worktree.copy`, and returns it as a pattern for git.
fn configured_pattern(pattern: &str) -> Result<String> {
    if pattern.split('/').any(|part| part == "..") || pattern.contains(['\0', '\n']) {
        let message = format!("`worktree.copy` has {pattern:?}, which is no path inside the repository");
        return Err(Error::invalid(message, "fetch a file from elsewhere with `worktree.setup`"));
    }
    Ok(as_git_pattern(pattern))
}

/// Rewrites an entry of `worktree.copy` that begins with `./`, which git would never match.
pub fn as_git_pattern(entry: &str) -> String {
    entry.strip_prefix("./").map_or_else(|| entry.to_owned(), |anchored| format!("/{anchored}"))
}

/// Reads the patterns of the include file, if there is one.
fn read_patterns(main: &Path) -> Result<Vec<String>> {
    let path = &main.join(INCLUDE_FILE);
    let refuse = |why: &dyn std::fmt::Display| {
        Error::invalid(
            format!("cannot read {}: {why}", path.display()),
            "it must be UTF-8 text, with one pattern on each line",
        )
    };
    if path.symlink_metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound) {
        return Ok(Vec::new());
    }
    if !path.canonicalize().is_ok_and(|real| real.starts_with(main)) {
        return Err(refuse(&"it is not a regular file inside the repository"));
    }
    let bytes = small_file::read(path, INCLUDE_BYTES).map_err(|error| refuse(&error))?;
    let text = String::from_utf8(bytes)
        .ok()
        .filter(|text| !text.contains('\0'))
        .ok_or_else(|| refuse(&"it is not UTF-8 text"))?;

    // Git drops the spaces at the end of a line of a file, and keeps those of an argument.
    let trimmed = |line: &str| if line.ends_with("\\ ") { line.to_owned() } else { line.trim_end().to_owned() };
    let lines = text.trim_start_matches('\u{feff}').split(['\n', '\r']).map(trimmed);
    Ok(lines.filter(|line| !line.is_empty() && !line.starts_with('#')).collect())
}

fn copy_all(main: &Path, top: &Path, files: &[PathBuf], unwanted: &CancellationToken) -> Result<()> {
    let bytes: u64 = files.iter().filter_map(|path| Some(main.join(path).symlink_metadata().ok()?.len())).sum();
    if files.len() > MAX_FILES || bytes > MAX_BYTES {
        let message = format!(
            "there are {} files of {bytes} bytes to copy, and the limits are {MAX_FILES} files and {MAX_BYTES} bytes",
            files.len()
        );
        return Err(Error::invalid(message, "name fewer files, and make the others with `worktree.setup`"));
    }
    for path in files.iter().take_while(|_| !unwanted.is_cancelled()) {
        match copy(main, top, path) {
            // A build in the main checkout may delete what was listed.
            Err(error) if error.kind() != ErrorKind::NotFound => {
                let message = format!("cannot copy {}: {error}", main.join(path).display());
                return Err(Error::invalid(message, "correct that, or leave the file out"));
            }
            Ok(()) | Err(_) => {}
        }
    }
    Ok(())
}

fn copy(main: &Path, top: &Path, path: &Path) -> io::Result<()> {
    let source = main.join(path);
    let target = top.join(path);
    fs::create_dir_all(target.parent().unwrap_or(top))?;
    // An earlier try may have left half of it.
    let _ = fs::remove_file(&target);
    if source.is_symlink() {
        let real = source.canonicalize()?;
        let inside = real.strip_prefix(main).map_err(io::Error::other)?;
        let up: PathBuf = path.iter().skip(1).map(|_| "..").collect();
        return symlink(up.join(".").join(inside).components().collect::<PathBuf>(), target);
    }

    let mut from =
        OpenOptions::new().read(true).custom_flags(nix::libc::O_NOFOLLOW | nix::libc::O_NONBLOCK).open(source)?;
    let found = from.metadata()?;
    let mut to = OpenOptions::new().write(true).create_new(true).mode(0o600).open(target)?;
    io::copy(&mut from, &mut to)?;
    to.set_permissions(found.permissions())?;
    // With a new time, a copied build product would look newer than the sources, and would not be built again.
    to.set_modified(found.modified()?)
}
