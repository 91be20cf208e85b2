//! Finds the Python packages that are installed from the main checkout in editable mode, as by `pip install -e .`.
//!
//! Such an install holds the checkout's absolute path, so its interpreter imports that code from any directory.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use super::Environment;
use super::redirection::Checkouts;
use crate::small_file;

/// Only this much of an install's record is read.
const RECORD_BYTES: u64 = 256 << 10;

/// Lists the worktree's directories that stand for those which an interpreter within reach imports from. This blocks.
pub(super) fn editable_sources(environment: &Environment, checkouts: &Checkouts, workspace: &Path) -> Vec<String> {
    let mut sources = Vec::new();
    for prefix in prefixes(environment, checkouts.worktree, workspace) {
        let versions = entries(&prefix.join("lib")).filter(|path| name(path).starts_with("py"));
        let records = versions.flat_map(|version| entries(&version.join("site-packages")));
        for imported in records.flat_map(|record| imported_by(&record)) {
            let imported = imported.canonicalize().unwrap_or(imported);
            if !imported.starts_with(&prefix)
                && !imported.starts_with(checkouts.worktree)
                && let Some(source) = checkouts.counterpart(&imported).map(|path| path.to_string_lossy().into_owned())
                && !sources.contains(&source)
            {
                sources.push(source);
            }
        }
    }
    sources
}

/// Lists the installations of Python that a command may use: on `PATH`, active, linked into the worktree, or the user's.
fn prefixes(environment: &Environment, worktree: &Path, workspace: &Path) -> BTreeSet<PathBuf> {
    let on_path = std::env::split_paths(environment.get("PATH").unwrap_or_default());
    let on_path = on_path.filter_map(|directory| Some(directory.parent()?.to_owned()));
    let active =
        ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter_map(|name| environment.get(name)).map(PathBuf::from);
    let local = [worktree, workspace].into_iter().flat_map(entries).filter(|path| path.join("pyvenv.cfg").is_file());
    let users = environment.home().map(|home| home.join(".local"));
    let all = on_path.chain(active).chain(local).chain(users).filter(|prefix| prefix.is_absolute());
    all.filter_map(|prefix| prefix.canonicalize().ok()).collect()
}

/// Lists the directories that one entry of `site-packages` adds to the search for modules.
fn imported_by(record: &Path) -> Vec<PathBuf> {
    let name = name(record);
    if name.ends_with(".pth") {
        return read(record).lines().map(|line| PathBuf::from(line.trim())).filter(|path| path.is_absolute()).collect();
    }
    if !(name.ends_with(".py") && (name.starts_with("__editable__") || name.starts_with("_editable_impl"))) {
        return Vec::new();
    }
    // Setuptools writes `'name': '/path'` for each package, and others `'name', '/path/__init__.py'`.
    let mapping = Regex::new(r#"['"]\w+['"][:,] *['"](/[^'"]+)['"]"#).expect("the pattern is valid");
    let text = read(record);
    let packages = mapping.captures_iter(&text).map(|found| PathBuf::from(found[1].trim_end_matches("/__init__.py")));
    packages.filter_map(|package| Some(package.parent()?.to_owned())).collect()
}

fn entries(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

fn read(path: &Path) -> String {
    String::from_utf8_lossy(&small_file::read_start(path, RECORD_BYTES).unwrap_or_default()).into_owned()
}
