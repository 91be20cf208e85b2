//! Where skills and command files are looked for.
//!
//! Invariant: the work is bounded, and no link of a repository's leads the search out of that repository.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::{Kind, Problem};
use crate::environment::Environment;
use crate::project;

/// The search ends once it has found this many skills and commands.
const MAX_FILES: usize = 1000;
/// The search ends once it has seen this many names in directories.
const MAX_NAMES: usize = 20_000;
/// Nothing is looked for more than this many directories below a `skills` or `commands` directory.
const MAX_DEPTH: usize = 4;

/// The directories that may hold skills and commands, in the order in which they count.
pub struct Sources(Vec<Source>);

struct Source {
    kind: Kind,
    directory: PathBuf,
    /// The directories that its links must stay in. The user's own links may lead anywhere, so theirs is the root.
    bounds: Vec<PathBuf>,
}

/// A file that has not been read yet.
pub(super) struct Found {
    pub kind: Kind,
    /// The name of a skill's directory, or a command's path with `:` for `/`.
    pub name: String,
    pub path: PathBuf,
    /// Where that path leads.
    pub real: PathBuf,
    /// The directory that it must still lie in when it is read, unless it is the user's own.
    pub bound: Option<PathBuf>,
}

#[derive(Default)]
struct Search {
    found: Vec<Found>,
    problems: Vec<Problem>,
    /// The real paths of the directories that have been entered.
    entered: BTreeSet<PathBuf>,
    names: usize,
}

impl Sources {
    /// Lists those from the workspace up to the top of its repository, and then the user's own. A worktree also has
    /// those of its `origin`, since they are often not committed. Links may lead into the `readable` directories.
    pub fn new(workspace: &Path, origin: Option<&Path>, readable: &[PathBuf], environment: &Environment) -> Self {
        let home = environment.home().map(|home| home.canonicalize().unwrap_or(home));
        let mut sources = Vec::new();
        let mut add = |agents: &Path, claude: &Path, bounds: &[PathBuf]| {
            let skills = [agents, claude].map(|parent| (Kind::Skill, parent.join("skills")));
            let all = skills.into_iter().chain([(Kind::Command, claude.join("commands"))]);
            sources.extend(all.map(|(kind, directory)| Source { kind, directory, bounds: bounds.to_vec() }));
        };

        for start in [workspace].into_iter().chain(origin) {
            let directories = project::directories(environment, start);
            let bounds = [readable, &directories[..1]].concat();
            for directory in directories.iter().rev().filter(|directory| Some(*directory) != home.as_ref()) {
                add(&directory.join(".agents"), &directory.join(".claude"), &bounds);
            }
        }
        if let Some(home) = &home {
            let claude = environment.path_in("CLAUDE_CONFIG_DIR").unwrap_or_else(|| home.join(".claude"));
            add(&home.join(".agents"), &claude, &["/".into()]);
        }
        Self(sources)
    }

    /// Returns the real paths that make up the skills: each directory, and a `SKILL.md` that is a link out of it.
    pub fn skill_paths(&self) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for found in self.search().0.iter().filter(|found| found.kind == Kind::Skill) {
            paths.extend(found.path.parent().and_then(|directory| directory.canonicalize().ok()));
            // Tools for dotfiles link each file by itself, so the others lie beside this one.
            let mut real = found.real.clone();
            if real.parent().and_then(Path::file_name) == found.path.parent().and_then(Path::file_name) {
                real.pop();
            }
            paths.push(real);
        }
        paths
    }

    pub(super) fn search(&self) -> (Vec<Found>, Vec<Problem>) {
        let mut search = Search::default();
        for source in &self.0 {
            search.enter(source, &source.directory, &[]);
            if search.is_spent() {
                let why =
                    format!("from there on, the search is past its limit of {MAX_FILES} files or {MAX_NAMES} names");
                search.note(&source.directory, why, "remove what is not needed", None);
                break;
            }
        }
        (search.found, search.problems)
    }
}

impl Source {
    fn is_users_own(&self) -> bool {
        self.bounds == [Path::new("/")]
    }
}

impl Search {
    fn is_spent(&self) -> bool {
        self.found.len() >= MAX_FILES || self.names >= MAX_NAMES
    }

    fn note(&mut self, path: &Path, why: String, fix: &'static str, broken_name: Option<String>) {
        self.problems.push(Problem { path: path.to_owned(), why, fix, broken_name });
    }

    /// Searches `directory`, which the names in `trail` lead to from the source's own.
    fn enter(&mut self, source: &Source, directory: &Path, trail: &[&str]) {
        if !self.follow(source, directory, None).is_some_and(|real| real.is_dir() && self.entered.insert(real)) {
            return;
        }
        let names = self.list(directory);
        let skill = names.iter().find(|name| name.eq_ignore_ascii_case("SKILL.md"));
        if let (Kind::Skill, Some(file), Some(name)) = (source.kind, skill, trail.last()) {
            return self.take(source, directory.join(file), name);
        }

        for name in &names {
            if self.found.len() >= MAX_FILES {
                return;
            }
            let path = directory.join(name);
            let stem = name.rsplit_once('.').filter(|(_, end)| end.eq_ignore_ascii_case("md")).map(|(stem, _)| stem);
            match stem {
                Some(stem) if source.kind == Kind::Command => {
                    self.take(source, path, &[trail, &[stem]].concat().join(":"));
                }
                Some(stem) if trail.is_empty() && !stem.eq_ignore_ascii_case("README") => {
                    self.note(&path, "it is not in a skill's directory".to_owned(), "move it to NAME/SKILL.md", None);
                }
                None if trail.len() < MAX_DEPTH => self.enter(source, &path, &[trail, &[name.as_str()]].concat()),
                Some(_) | None => {}
            }
        }
    }

    /// Returns the names in `directory` that may matter, in order.
    fn list(&mut self, directory: &Path) -> Vec<String> {
        let entries = match fs::read_dir(directory) {
            Ok(entries) => entries.flatten().take(MAX_NAMES.saturating_sub(self.names)),
            Err(error) => {
                self.note(directory, format!("it cannot be read: {error}"), "correct its permissions", None);
                return Vec::new();
            }
        };
        let mut names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        self.names += names.len();
        names.retain(|name| !name.starts_with('.') && name != "node_modules" && !name.contains(char::is_control));
        names.sort_unstable();
        names
    }

    fn take(&mut self, source: &Source, path: PathBuf, name: &str) {
        // A command's name ends at the first blank.
        let name = name.replace(char::is_whitespace, "-");
        match self.follow(source, &path, Some(&name)) {
            // Otherwise a clone could have the first line of `.env` put in the prompt.
            Some(real)
                if !source.is_users_own() && real.extension().is_none_or(|end| !end.eq_ignore_ascii_case("md")) =>
            {
                self.note(&path, "it is a link to a file that is not Markdown".to_owned(), "copy it in", Some(name));
            }
            Some(real) if real.is_file() => {
                let bound =
                    source.bounds.iter().find(|bound| !source.is_users_own() && real.starts_with(bound)).cloned();
                self.found.push(Found { kind: source.kind, name, path, real, bound });
            }
            Some(_) => self.note(&path, "it is not a regular file".to_owned(), "put a file there", Some(name)),
            None => {}
        }
    }

    /// Returns the real path of `path`, if it exists and may be read. `name` is that of the command that it would be.
    fn follow(&mut self, source: &Source, path: &Path, name: Option<&str>) -> Option<PathBuf> {
        let (why, fix) = match path.canonicalize() {
            Ok(real) if source.bounds.iter().any(|bound| real.starts_with(bound)) => return Some(real),
            Ok(_) => {
                ("it is a link that leads out of the project", "copy it in, or add its target to `tools.readable`")
            }
            Err(_) if path.is_symlink() => ("it is a link that leads nowhere", "correct the link, or remove it"),
            Err(_) => return None,
        };
        self.note(path, why.to_owned(), fix, name.map(str::to_owned));
        None
    }
}
