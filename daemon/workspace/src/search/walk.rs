//! Visits directories level by level, so that a search which stops early has the nearest results.
//!
//! Directories are examined in parallel but visited in order, so the results are the same each time.

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::io;
use std::ops::ControlFlow;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rustix::fs::FileType;

use super::IsCancelled;
use crate::directory::Directory;
use crate::git::GIT;
use crate::pool::{INLINE_ENTRIES, Pool};
use crate::rules::{self, Rules};
use crate::{FileError, Workspace, WorkspacePath};

/// A search stops after this many entries, and says so.
pub(super) const MAX_ENTRIES: usize = 1_000_000;
/// The most directories that are examined together.
const MAX_ROUND_DIRECTORIES: usize = 512;

/// Whether a search goes on.
pub(super) type Next = Result<ControlFlow<()>, FileError>;

/// One entry of a directory that is being examined.
pub(super) struct Entry<'a> {
    pub directory: &'a Directory,
    pub name: &'a OsStr,
    /// The entry's path, relative to the workspace.
    pub path: &'a Path,
    pub kind: FileType,
    /// The absolute path of `directory`, and the ignore rules in force there.
    place: &'a Path,
    rules: &'a Rules,
}

impl Entry<'_> {
    pub fn is_ignored(&self) -> bool {
        self.name == GIT || self.rules.ignores(self.place, self.name, self.kind == FileType::Directory)
    }
}

/// An entry that a walk wants.
pub(super) struct Found {
    /// The entry's path, relative to the workspace.
    pub path: PathBuf,
    pub kind: FileType,
}

/// A walk over the entries beneath one directory.
pub(super) struct Walk<'a> {
    pub workspace: &'a Workspace,
    pub start: &'a WorkspacePath,
    /// How many levels are listed. The entries of `start` are the first.
    pub max_depth: usize,
    pub is_cancelled: IsCancelled<'a>,
    /// Picks the entries to visit. It is called from several threads, and also for entries that the walk ends before.
    pub wants: &'a (dyn Fn(&Entry) -> bool + Sync),
}

/// What a walk could not search.
#[derive(Default)]
pub(super) struct Gaps {
    /// Whether it stopped at [`MAX_ENTRIES`].
    pub is_cut_short: bool,
    unreadable: Vec<PathBuf>,
    withheld: Vec<PathBuf>,
}

/// A directory that is to be examined.
struct Waiting {
    path: PathBuf,
    /// The ignore rules that reach it from above.
    rules: Rules,
    depth: usize,
}

/// What came of examining one directory.
#[derive(Default)]
struct Examined {
    entries: usize,
    wanted: Vec<Found>,
    withheld: Vec<PathBuf>,
    subdirectories: Vec<Waiting>,
}

/// What a walk does with one entry.
#[derive(Default)]
struct Choice {
    is_withheld: bool,
    is_wanted: bool,
    is_entered: bool,
}

impl Walk<'_> {
    /// Gives `visit` the path of each directory that has wanted entries, with those entries.
    pub fn run(&self, visit: &mut dyn FnMut(&Path, &[Found]) -> Next) -> Result<Gaps, FileError> {
        let root = self.workspace.root();
        let rules = Rules::above(root, &root.join(self.start.as_path()), &rules::read);
        let mut queue = VecDeque::from([Waiting { path: self.start.as_path().to_owned(), rules, depth: 1 }]);
        let pool = Pool::default();
        let mut gaps = Gaps::default();
        let mut seen = 0;
        let mut round_directories = 1;

        while !queue.is_empty() {
            let round: Vec<_> = queue.drain(..queue.len().min(round_directories)).collect();
            let examine = |waiting| self.examine(waiting, &pool);
            let outcomes: Vec<_> = if seen < INLINE_ENTRIES {
                round.iter().map(examine).collect()
            } else {
                // Rounds grow by steps, so that a search which stops early has not done much in vain.
                round_directories = MAX_ROUND_DIRECTORIES.min(2 * round_directories);
                pool.run(|| round.par_iter().map(examine).collect())
            };
            if (self.is_cancelled)() {
                return Err(FileError::Cancelled);
            }

            for (waiting, outcome) in round.into_iter().zip(outcomes) {
                if seen > MAX_ENTRIES {
                    return Ok(Gaps { is_cut_short: true, ..gaps });
                }
                let examined = match outcome {
                    Ok(examined) => examined,
                    Err(error) if waiting.depth == 1 => return Err(self.cannot_start(error)),
                    Err(_) => {
                        gaps.unreadable.push(waiting.path);
                        continue;
                    }
                };
                seen += examined.entries;
                gaps.withheld.extend(examined.withheld);
                if !examined.wanted.is_empty() && visit(&waiting.path, &examined.wanted)?.is_break() {
                    return Ok(gaps);
                }
                queue.extend(examined.subdirectories);
            }
        }
        Ok(gaps)
    }

    fn cannot_start(&self, source: io::Error) -> FileError {
        if self.workspace.root().join(self.start.as_path()).is_file() {
            FileError::Io { path: self.start.to_string(), source }
        } else {
            FileError::at(self.start, source)
        }
    }

    /// Lists one directory, and sorts its entries by what the walk does with them.
    fn examine(&self, waiting: &Waiting, pool: &Pool) -> io::Result<Examined> {
        if (self.is_cancelled)() {
            return Ok(Examined::default());
        }
        let directory = &self.workspace.directory.reach(&waiting.path)?;
        let entries = directory.list()?;
        let place = &self.workspace.root().join(&waiting.path);
        let rules = &waiting.rules.within(directory, place, &entries, &rules::read);

        let choose = |path: &mut PathBuf, (name, kind): &(OsString, FileType)| {
            path.clone_from(&waiting.path);
            path.push(name);
            self.choose(&Entry { directory, name, path, kind: *kind, place, rules }, waiting.depth)
        };
        let choices: Vec<_> = if pool.is_started() || entries.len() > INLINE_ENTRIES {
            pool.run(|| entries.par_iter().map_init(PathBuf::new, choose).collect())
        } else {
            entries.iter().map(|entry| choose(&mut PathBuf::new(), entry)).collect()
        };

        let mut examined = Examined { entries: entries.len(), ..Examined::default() };
        for ((name, kind), choice) in entries.into_iter().zip(choices) {
            let path = || waiting.path.join(&name);
            if choice.is_withheld {
                examined.withheld.push(path());
            }
            if choice.is_wanted {
                examined.wanted.push(Found { path: path(), kind });
            }
            if choice.is_entered {
                examined.subdirectories.push(Waiting { path: path(), rules: rules.clone(), depth: waiting.depth + 1 });
            }
        }
        Ok(examined)
    }

    fn choose(&self, entry: &Entry, depth: usize) -> Choice {
        if self.workspace.withholds(entry.path) {
            return Choice { is_withheld: true, ..Choice::default() };
        }
        let is_entered = entry.kind == FileType::Directory && depth < self.max_depth && !entry.is_ignored();
        Choice { is_withheld: false, is_wanted: (self.wants)(entry), is_entered }
    }
}

impl Gaps {
    /// Words the gaps as notes for a model. They are empty if there are none.
    pub fn notes(&self) -> String {
        let mut notes = left_out(&self.unreadable, "could not be read");
        notes += &left_out(&self.withheld, "left out: for secrets, or by the user's rules");
        if self.is_cut_short {
            notes += &format!("[stopped after {MAX_ENTRIES} files; search a subdirectory]\n");
        }
        notes
    }
}

/// Returns the rest of `path`, which a walk from `start` has found.
pub(super) fn below<'a>(start: &WorkspacePath, path: &'a Path) -> &'a Path {
    let rest = &path.as_os_str().as_bytes()[start.as_path().as_os_str().len()..];
    Path::new(OsStr::from_bytes(rest.strip_prefix(b"/").unwrap_or(rest)))
}

/// Writes a note that `paths` were left out and `why`. It is empty if there are none.
pub(super) fn left_out(paths: &[PathBuf], why: &str) -> String {
    match paths {
        [] => String::new(),
        [only] => format!("[{} {why}]\n", only.display()),
        [first, rest @ ..] => format!("[{} and {} more {why}]\n", first.display(), rest.len()),
    }
}
