//! Says where a path lies, from its text. Symbolic links are followed only if the caller can tell where they lead: into
//! the workspace from outside it, and from inside it to see what a deletion or an overwrite would lose.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::facts::{EmptyWorkspace, Facts};
use crate::wildcard::{expands_to, is_listed};

/// The character that stands for text that is known only when the command runs. No real argument can hold it.
pub(crate) const UNKNOWN: char = '\0';
/// What stands for a word that is known only to be a plain name: neither an option nor a path that leads elsewhere.
pub(crate) const SOME_NAME: &str = "_\0";
/// What stands for a word that is known only to be a number.
pub(crate) const SOME_NUMBER: &str = "0\0";

/// The longest path in which links are followed. The kernel refuses a longer one.
const MAX_PATH_BYTES: usize = 4096;
/// The files in a home directory that decide what runs later, even when that directory is the workspace.
const STARTUP_FILES: &str = ".bashrc .bash_profile .bash_login .profile .zshrc .zshenv .zprofile .gitconfig .config";
/// The files in a `.claude` directory whose rules join the user's.
const CLAUDE_SETTINGS: &str = "settings.json settings.local.json";
/// The devices that can be written to without harm.
const SINKS: &str = "/dev/null /dev/zero /dev/full /dev/stdin /dev/stdout /dev/stderr /dev/tty /dev/fd/* \
    /dev/random /dev/urandom /proc/self/fd/*";

/// The directories that give a path its meaning. All are absolute.
#[derive(Clone, Debug)]
pub struct Places {
    /// The directory that the session works in.
    pub workspace: PathBuf,
    /// The user's home directory, if it is known.
    pub home: Option<PathBuf>,
    /// The directories for temporary files. The first is what `$TMPDIR` stands for.
    pub temp: Vec<PathBuf>,
    /// A function that says what git would run, given the workspace and, if it is known, git's directory. The default
    /// finds nothing.
    pub repository_program: fn(&Path, Option<&Path>) -> Option<crate::RepositoryProgram>,
    /// The paths of Grinta's own state and stored keys, which count as credentials.
    pub private: Vec<PathBuf>,
    /// Whether a sandbox would let commands write somewhere outside the workspace.
    pub sandbox_has_openings: bool,
    /// Whether a sandbox would show some credentials, as it must show a supervised agent its own.
    pub sandbox_shows_login: bool,
    /// A function that returns the real path of something that exists, with every link resolved. The default always
    /// returns `None`.
    pub real_path: fn(&Path) -> Option<PathBuf>,
    /// What is in the workspace and its repository. By default it is empty.
    pub facts: Arc<dyn Facts>,
}

/// An absolute path with no `.` or `..`, or one that starts with [`UNKNOWN`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Location {
    pub path: String,
    /// Whether the path left the workspace by `..`. Such a path is not scratch space even when it lies in `/tmp`.
    left_workspace: bool,
}

/// The kind of place that a path lies in, which decides how risky a change to it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Zone {
    Workspace,
    /// The workspace itself, or a pattern for everything in it.
    WholeWorkspace,
    /// Git's directory, or a file that configures Grinta or a shell.
    Control,
    Temp,
    /// A directory for temporary files itself, or a pattern for everything in it.
    WholeTemp,
    /// A device that can be written to without harm, such as `/dev/null`.
    Sink,
    /// One of bash's network paths, under `/dev/tcp` or `/dev/udp`.
    Socket,
    Device,
    Outside,
    /// A path whose start is known only when the command runs.
    Unknown,
}

impl Location {
    pub fn unknown() -> Self {
        Self { path: UNKNOWN.into(), left_workspace: false }
    }

    pub fn name(&self) -> &str {
        last_name(&self.path)
    }
}

impl Places {
    /// Makes places with the usual directories for temporary files, no private paths, and no knowledge of links.
    pub fn new(workspace: impl Into<PathBuf>, home: Option<PathBuf>) -> Self {
        let temp = ["/tmp", "/var/tmp", "/dev/shm"].map(PathBuf::from).into();
        Self {
            workspace: workspace.into(),
            home,
            temp,
            private: Vec::new(),
            sandbox_has_openings: false,
            sandbox_shows_login: false,
            real_path: |_| None,
            facts: Arc::new(EmptyWorkspace),
            repository_program: |_, _| None,
        }
    }

    /// Returns the location of the workspace.
    pub(crate) fn root(&self) -> Location {
        Location { path: self.workspace.to_string_lossy().into_owned(), left_workspace: false }
    }

    /// Resolves `path` for a process whose working directory is `from`.
    pub(crate) fn locate(&self, from: &Location, path: &str) -> Location {
        let is_relative = !path.starts_with(['/', UNKNOWN]);
        let joined = if is_relative { format!("{}/{path}", from.path) } else { path.to_owned() };
        if joined.starts_with(UNKNOWN) {
            return Location { path: joined, left_workspace: false };
        }
        let joined = self.through_link(&joined).unwrap_or(joined);
        let mut parts = Vec::new();
        for part in joined.split('/') {
            match part {
                "" | "." => {}
                ".." => {
                    parts.pop();
                }
                name => parts.push(name),
            }
        }
        let path = format!("/{}", parts.join("/"));
        let is_inside = |path: &str| Path::new(path).starts_with(&self.workspace);
        let left_workspace = is_relative && (from.left_workspace || is_inside(&from.path)) && !is_inside(&path);
        Location { path, left_workspace }
    }

    /// Returns the real path of the absolute `path`, if it reaches the workspace, or a directory that holds the
    /// workspace, through a link outside it.
    fn through_link(&self, path: &str) -> Option<String> {
        let named = Path::new(path);
        // Where `/proc/self` leads depends on which process asks.
        if named.starts_with(&self.workspace) || named.starts_with("/proc") || path.len() > MAX_PATH_BYTES {
            return None;
        }
        // With no slash after it, the link itself may be what is removed or replaced, so it is not followed. In scratch
        // space its target is the greater risk, so there it is.
        let is_in_temp = self.temp.iter().any(|temp| named.starts_with(temp));
        let follows_last = is_in_temp || path.ends_with('/') || path.ends_with("/.");
        let mut candidates = named.ancestors().skip(usize::from(!follows_last));
        let (existing, real) = candidates.find_map(|start| Some((start, (self.real_path)(start)?)))?;

        let real = real.join(named.strip_prefix(existing).ok()?);
        let is_related = real.starts_with(&self.workspace) || self.workspace.starts_with(&real);
        // Credentials and start-up files are recognised by their paths as given, so those paths are not resolved.
        let is_in_home = |home: &PathBuf| {
            named.starts_with(home) && (self.real_path)(home).is_some_and(|home| home.starts_with(&self.workspace))
        };
        let is_private = self.private.iter().any(|private| named.starts_with(private));
        let stays_as_given = is_private || self.home.as_ref().is_some_and(is_in_home);
        (is_related && !stays_as_given).then(|| real.to_string_lossy().into_owned())
    }

    /// Returns where `location` really lies. A link at its very end is followed only if `follows_last` is set.
    pub(crate) fn behind_links(&self, location: &Location, follows_last: bool) -> Location {
        let named = Path::new(&location.path);
        let starts = named.ancestors().skip(usize::from(!follows_last));
        let mut starts = starts.take_while(|start| *start != self.workspace && start.starts_with(&self.workspace));
        let resolve = |start| Some((self.real_path)(start)?.join(named.strip_prefix(start).ok()?));
        let real = (location.path.len() <= MAX_PATH_BYTES).then(|| starts.find_map(resolve)).flatten();
        let path = real.map_or(location.path.clone(), |real| real.to_string_lossy().trim_end_matches('/').to_owned());
        Location { path, left_workspace: false }
    }

    pub(crate) fn zone(&self, location: &Location) -> Zone {
        let path = location.path.as_str();
        if path.starts_with(UNKNOWN) {
            return Zone::Unknown;
        }
        let in_home = self.home.as_deref().and_then(|home| relative_to(path, home));
        if let Some(inner) = relative_to(path, &self.workspace) {
            let may_name = |names: &str, pattern: &str| names.split(' ').any(|name| expands_to(pattern, name));
            let is_control = |part: &str| may_name(".git .grinta.toml", part);
            let holds_rules = path.rsplit_once('/').is_some_and(|(directory, name)| {
                may_name(".claude", last_name(directory)) && may_name(CLAUDE_SETTINGS, name)
            });
            let is_startup =
                in_home.is_some_and(|inner| may_name(STARTUP_FILES, inner.split('/').next().unwrap_or("")));
            return match inner {
                _ if is_everything(inner) => Zone::WholeWorkspace,
                _ if is_startup || holds_rules || inner.split('/').any(is_control) => Zone::Control,
                _ => Zone::Workspace,
            };
        }
        for temp in &self.temp {
            let Some(inner) = relative_to(path, temp) else { continue };
            let is_kept = |kept: &Path| kept.starts_with(temp) && kept != temp && overlaps(path, kept);
            return match inner {
                _ if location.left_workspace && self.workspace.starts_with(temp) => Zone::Outside,
                _ if is_kept(&self.workspace) || self.home.as_deref().is_some_and(is_kept) => Zone::Outside,
                _ if is_everything(inner) => Zone::WholeTemp,
                _ => Zone::Temp,
            };
        }
        match path {
            _ if is_listed(SINKS, path) => Zone::Sink,
            _ if is_listed("/dev/tcp/* /dev/udp/*", path) => Zone::Socket,
            _ if is_listed("/dev/* /proc/sysrq-trigger", path) => Zone::Device,
            _ => Zone::Outside,
        }
    }

    /// Formats a path as rules and reasons name it: relative inside the workspace, and from `~` inside the home.
    pub(crate) fn display(&self, location: &Location) -> String {
        let in_home = self.home.as_deref().and_then(|home| relative_to(&location.path, home));
        match (relative_to(&location.path, &self.workspace), in_home) {
            (Some(""), _) => ".".to_owned(),
            (Some(inner), _) => inner.to_owned(),
            (None, Some("")) => "~".to_owned(),
            (None, Some(inner)) => format!("~/{inner}"),
            (None, None) => location.path.clone(),
        }
    }
}

/// Returns what follows the last slash of `path`, or all of it if it has none.
pub(crate) fn last_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// Returns `path` relative to `directory`, or `None` if it lies outside.
pub(crate) fn relative_to<'a>(path: &'a str, directory: &Path) -> Option<&'a str> {
    Path::new(path).strip_prefix(directory).ok()?.to_str()
}

/// Returns whether `pattern` may expand to `path`, to a directory above it, or to something under it.
pub(crate) fn overlaps(pattern: &str, path: &Path) -> bool {
    let mut pairs = Path::new(pattern).iter().zip(path);
    pairs.all(|(pattern, name)| pattern == name || expands_to(&pattern.to_string_lossy(), &name.to_string_lossy()))
}

/// Returns whether a relative path is empty or made only of wildcards, and so may name everything.
fn is_everything(inner: &str) -> bool {
    inner.chars().all(|c| matches!(c, '*' | '/' | UNKNOWN))
}
