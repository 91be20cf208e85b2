//! Finds a file that a deletion or an overwrite would lose for good: one that no checkpoint holds, and that no build
//! makes again.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::facts::{Facts, Unsaved};
use crate::places::{SOME_NAME, UNKNOWN};
use crate::wildcard::{expands_to, is_listed, matches};

/// The directories that hold only what tools make, wherever they lie.
const GENERATED_DIRECTORIES: &str = "node_modules bower_components __pycache__ __pypackages__ *.egg-info .eggs .venv \
    .tox .nox .*_cache .*-cache .cache .hypothesis htmlcov .nyc_output .next .nuxt .output .svelte-kit .astro .angular \
    .docusaurus .turbo .vite .expo .gradle .dart_tool .stack-work dist-newstyle elm-stuff zig-out zig-cache \
    CMakeFiles cmake-build-* DerivedData autom4te.cache storybook-static playwright-report .ipynb_checkpoints";
/// The directories that hold only what tools make if they lie at the top of the workspace, ignored or not.
const TOP_OUTPUT_DIRECTORIES: &str = "build _build dist target venv coverage";
/// The directories whose ignored content is taken to be made by tools.
const OUTPUT_DIRECTORIES: &str = "build _build .build build-* build_* builddir dist dist-* target out bin obj lib pkg \
    Debug Release venv* .venv* *-venv coverage vendor deps Pods _site site generated gen test-results tmp .tmp \
    temp cache .terraform .serverless cdk.out bazel-*";
/// The files by which a tool marks a directory as its own.
const MARKERS: [&str; 3] = ["CACHEDIR.TAG", "pyvenv.cfg", "CMakeCache.txt"];
/// The files that compilers and test runners make.
const GENERATED_FILES: &str = "*.pyc *.pyo *.pyd *.o *.a *.so *.so.* *.dylib *.dll *.exe *.class *.rlib *.wasm *.whl \
    *.tsbuildinfo *.gcda *.gcno *.profraw *.js.map *.tmp a.out .coverage .coverage.* .eslintcache .DS_Store";
/// The files that each run of a program writes anew.
const REWRITTEN_FILES: &str = "*.log *.pid nohup.out";
/// The deepest directory that is searched. Checkpoints hold nothing deeper.
const MAX_DEPTH: usize = 200;

/// Which of the files that a path names are lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reach {
    /// Files are deleted, and directories stay.
    Files,
    /// Files get new content, and directories stay.
    Content,
    /// Files and directories are deleted, with all that is in them.
    Trees,
    /// Git replaces files, and passes over the ignored ones that a directory or a pattern takes in.
    Tracked,
    /// A file tool replaces a file, which is saved first even if it is ignored.
    SavedFirst,
}

/// What a change would lose.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Loss {
    /// The file at this path, which is relative to the workspace. It is the first that was found.
    File(PathBuf, Unsaved),
    /// There are too many files to tell.
    Unknown,
}

/// Returns what would be lost among the files that `pattern` names. It is relative to the workspace.
pub(crate) fn find(facts: &dyn Facts, pattern: &str, reach: Reach) -> Option<Loss> {
    let parts: Vec<&str> = pattern.split('/').filter(|part| !part.is_empty()).collect();
    let is_generated = parts.iter().any(|part| is_listed(GENERATED_DIRECTORIES, part))
        || parts.last().is_some_and(|name| is_listed(GENERATED_FILES, name));
    if is_generated {
        return None;
    }
    let is_named = !parts.is_empty() && !pattern.contains(['*', '?', UNKNOWN]);
    let search = Search { facts, reach, named: is_named.then(|| Path::new(pattern)) };
    search.within(&Directory::default(), &parts)
}

/// Returns what would be lost among all the workspace's files. Its repository's own are not counted.
pub(crate) fn find_anywhere(facts: &dyn Facts, reach: Reach) -> Option<Loss> {
    let Some(names) = facts.names(Path::new("")) else { return Some(Loss::Unknown) };
    let search = Search { facts, reach, named: None };
    let mut outside_git = names.iter().filter(|(name, _)| name != ".git");
    outside_git.find_map(|(name, _)| search.visit(&Directory::default(), name, &[]))
}

/// Returns whether `path` looks like something that a build makes, by its names alone.
pub(crate) fn is_output(path: &str) -> bool {
    let lists = [GENERATED_DIRECTORIES, TOP_OUTPUT_DIRECTORIES, GENERATED_FILES, REWRITTEN_FILES, "tmp vendor"];
    path.split('/').any(|part| lists.iter().any(|list| is_listed(list, part)))
}

struct Search<'a> {
    facts: &'a dyn Facts,
    reach: Reach,
    /// The path that was asked about, unless that was a pattern.
    named: Option<&'a Path>,
}

/// A directory that a search has come to.
#[derive(Default)]
struct Directory {
    path: PathBuf,
    depth: usize,
    is_ignored: bool,
    /// Whether it is, or lies in, one of [`OUTPUT_DIRECTORIES`].
    is_output: bool,
    /// Whether it is, or lies in, an ignored repository that the path leads into. That one tracks what ours ignores.
    is_in_clone: bool,
}

impl Search<'_> {
    /// Searches the entries of `directory` that `parts` lead to, or all of them if there are no parts.
    fn within(&self, directory: &Directory, parts: &[&str]) -> Option<Loss> {
        let (part, rest) = parts.split_first().map_or((None, parts), |(part, rest)| (Some(*part), rest));
        if let Some(name) = part.filter(|part| !part.contains(['*', '?', '[', UNKNOWN])) {
            return self.visit(directory, name.as_ref(), rest);
        }
        let Some(names) = self.facts.names(&directory.path).filter(|_| directory.depth < MAX_DEPTH) else {
            return Some(Loss::Unknown);
        };
        names.iter().find_map(|(name, is_directory)| {
            let text = name.to_string_lossy();
            match (part, rest) {
                (None, _) => self.visit(directory, name, rest),
                // A part that is not known stands for any number of directories, as in the names that `find` prints.
                (Some("\0"), [next, after @ ..]) => {
                    let here = is_found_by(next, &text).then(|| self.visit(directory, name, after)).flatten();
                    here.or_else(|| (*is_directory && text != ".git").then(|| self.visit(directory, name, parts))?)
                }
                (Some(part), _) if part == text || expands_to(&part.replace(UNKNOWN, "*"), &text) => {
                    self.visit(directory, name, rest)
                }
                (Some(_), _) => None,
            }
        })
    }

    /// Searches one entry of `parent`, and under it what `parts` lead to.
    fn visit(&self, parent: &Directory, name: &OsStr, parts: &[&str]) -> Option<Loss> {
        let path = parent.path.join(name);
        let entry = self.facts.entry(&path)?;
        let name = name.to_string_lossy();
        // In an ignored directory such as `data`, a name such as `out` says nothing.
        let has_output_name = entry.is_directory && !parent.is_ignored && is_listed(OUTPUT_DIRECTORIES, &name);
        let is_output = parent.is_output || has_output_name;
        let is_on_the_way = self.named.is_some_and(|named| named.starts_with(&path));
        let is_unknown_to_git = (entry.is_ignored && !parent.is_in_clone) || name == ".git";
        let is_untracked = self.reach == Reach::Tracked && !is_on_the_way && is_unknown_to_git;
        if is_untracked || (is_output && entry.is_ignored) {
            return None;
        }

        if !entry.is_directory {
            let is_spared = !parts.is_empty()
                || is_listed(GENERATED_FILES, &name)
                || (self.reach == Reach::Content && is_listed(REWRITTEN_FILES, &name))
                || (self.reach == Reach::SavedFirst
                    && is_on_the_way
                    && matches!(entry.unsaved, Some(Unsaved::Ignored | Unsaved::GitState)));
            return entry.unsaved.filter(|_| !is_spared).map(|why| Loss::File(path, why));
        }
        let is_marked = || MARKERS.iter().any(|marker| self.facts.entry(&path.join(marker)).is_some());
        let is_generated = is_listed(GENERATED_DIRECTORIES, &name)
            || (parent.depth == 0 && is_listed(TOP_OUTPUT_DIRECTORIES, &name))
            || (entry.is_ignored && !parent.is_ignored && is_marked());
        if is_generated || (parts.is_empty() && matches!(self.reach, Reach::Files | Reach::Content)) {
            return None;
        }
        match entry.unsaved {
            Some(why) if parts.is_empty() => Some(Loss::File(path, why)),
            _ => {
                let is_ignored = entry.is_ignored;
                let is_in_clone = parent.is_in_clone
                    || (is_on_the_way && is_ignored && self.facts.entry(&path.join(".git")).is_some());
                let directory = Directory { path, depth: parent.depth + 1, is_ignored, is_output, is_in_clone };
                self.within(&directory, parts)
            }
        }
    }
}

/// Returns whether a search for `pattern` finds `name`. Unlike a shell, it finds hidden names too.
fn is_found_by(pattern: &str, name: &str) -> bool {
    // The analysis of `find` spells `.*` as `_*`, so that it is not taken for a pattern that reaches `.git`.
    let spellings = [pattern.replace(UNKNOWN, "*"), pattern.replace("_*", ".*")];
    // The files that `grep -l` finds may have any name.
    pattern == SOME_NAME || spellings.iter().any(|pattern| matches(pattern, name) || expands_to(pattern, name))
}
