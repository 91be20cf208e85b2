//! Says where a path lies, from its text alone. Symbolic links are not followed.

use std::path::{Path, PathBuf};

use crate::wildcard::{expands_to, listed};

/// Stands in a word for text that is known only when the command runs. No real argument can hold it.
pub(crate) const UNKNOWN: char = '\0';

/// Where programs keep credentials, relative to a home directory.
pub const HOME_CREDENTIALS: &[&str] = &[
    ".ssh",
    ".gnupg",
    ".aws",
    ".azure",
    ".kube",
    ".netrc",
    ".npmrc",
    ".pypirc",
    ".pgpass",
    ".my.cnf",
    ".git-credentials",
    ".vault-token",
    ".password-store",
    ".bash_history",
    ".zsh_history",
    ".mozilla",
    ".docker/config.json",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".gem/credentials",
    ".m2/settings.xml",
    ".terraform.d/credentials.tfrc.json",
    ".codex/auth.json",
    ".claude/.credentials.json",
    ".gemini/oauth_creds.json",
    ".cache/huggingface/token",
    ".config/gh",
    ".config/glab-cli",
    ".config/gcloud",
    ".config/git/credentials",
    ".config/op",
    ".config/rclone",
    ".config/sops",
    ".config/chromium",
    ".config/google-chrome",
    ".config/grinta/credentials.toml",
    ".local/share/keyrings",
    ".local/share/opencode/auth.json",
];
const SYSTEM_CREDENTIALS: &str = "/etc/shadow* /etc/gshadow* /etc/ssh/ssh_host_*_key /etc/ssl/private* \
    /etc/letsencrypt/*/privkey* /proc/*/environ /proc/*/mem /run/secrets* /var/run/secrets*";
/// Files beside the credentials that are not secret.
const PUBLIC_FILES: &str = "*.pub known_hosts";
/// Files that often hold a project's own secrets. They are masked when read.
const SENSITIVE_FILES: &str = ".env .env.* *.env .envrc *.pem *.key *.p12 *.pfx *.jks *.keystore *.tfstate id_rsa \
    id_ecdsa id_ed25519 .netrc .npmrc .pypirc credentials credentials.json secrets.json secrets.y*ml secrets.toml";
const SAMPLE_FILES: &str = "*.example *.sample *.template *.dist";
/// Files in a home directory that decide what runs later, even when that directory is the workspace.
const STARTUP_FILES: &str = ".bashrc .bash_profile .bash_login .profile .zshrc .zshenv .zprofile .gitconfig .config";
const SINKS: &str = "/dev/null /dev/zero /dev/full /dev/stdin /dev/stdout /dev/stderr /dev/tty /dev/fd/* \
    /dev/random /dev/urandom /proc/self/fd/*";

/// The directories that give a path its meaning. All are absolute.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Places {
    pub workspace: PathBuf,
    pub home: Option<PathBuf>,
    /// Scratch space. The first is what `$TMPDIR` stands for.
    pub temp: Vec<PathBuf>,
    /// Grinta's own state and stored keys, which count as credentials.
    pub private: Vec<PathBuf>,
}

/// An absolute path with no `.` or `..`, or one that starts with [`UNKNOWN`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Location {
    pub path: String,
    /// Reached by `..` from the workspace. Its neighbours are not scratch space even when it lies in `/tmp`.
    climbed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Zone {
    Workspace,
    /// The workspace itself, or a pattern for everything in it.
    WholeWorkspace,
    /// Git's directory, or a file that configures Grinta or a shell.
    Control,
    Temp,
    WholeTemp,
    Sink,
    Socket,
    Device,
    Outside,
    Unknown,
}

impl Location {
    pub fn unknown() -> Self {
        Self { path: UNKNOWN.into(), climbed: false }
    }

    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

impl Places {
    pub fn new(workspace: impl Into<PathBuf>, home: Option<PathBuf>) -> Self {
        let temp = ["/tmp", "/var/tmp", "/dev/shm"].map(PathBuf::from).into();
        Self { workspace: workspace.into(), home, temp, private: Vec::new() }
    }

    pub(crate) fn root(&self) -> Location {
        Location { path: self.workspace.to_string_lossy().into_owned(), climbed: false }
    }

    pub(crate) fn locate(&self, from: &Location, path: &str) -> Location {
        let is_relative = !path.starts_with(['/', UNKNOWN]);
        let joined = if is_relative { format!("{}/{path}", from.path) } else { path.to_owned() };
        if joined.starts_with(UNKNOWN) {
            return Location { path: joined, climbed: false };
        }
        let mut parts = Vec::new();
        for part in joined.split('/') {
            match part {
                "" | "." => {}
                ".." => drop(parts.pop()),
                name => parts.push(name),
            }
        }
        let path = format!("/{}", parts.join("/"));
        let is_inside = |path: &str| Path::new(path).starts_with(&self.workspace);
        let climbed = is_relative && (from.climbed || is_inside(&from.path)) && !is_inside(&path);
        Location { path, climbed }
    }

    pub(crate) fn zone(&self, location: &Location) -> Zone {
        let path = location.path.as_str();
        if path.starts_with(UNKNOWN) {
            return Zone::Unknown;
        }
        let in_home = self.home.as_deref().and_then(|home| below(path, home));
        if let Some(inner) = below(path, &self.workspace) {
            let is_control = |part: &str| expands_to(part, ".git") || part == ".grinta.toml";
            let is_startup = in_home.is_some_and(|inner| listed(STARTUP_FILES, inner.split('/').next().unwrap_or("")));
            return match inner {
                _ if is_everything(inner) => Zone::WholeWorkspace,
                _ if is_startup || inner.split('/').any(is_control) => Zone::Control,
                _ => Zone::Workspace,
            };
        }
        for temp in &self.temp {
            let Some(inner) = below(path, temp) else { continue };
            let is_kept = |kept: &Path| kept.starts_with(temp) && kept != temp && overlaps(path, kept);
            return match inner {
                _ if location.climbed && self.workspace.starts_with(temp) => Zone::Outside,
                _ if is_kept(&self.workspace) || self.home.as_deref().is_some_and(is_kept) => Zone::Outside,
                _ if is_everything(inner) => Zone::WholeTemp,
                _ => Zone::Temp,
            };
        }
        match path {
            _ if listed(SINKS, path) => Zone::Sink,
            _ if listed("/dev/tcp/* /dev/udp/*", path) => Zone::Socket,
            _ if listed("/dev/* /proc/sysrq-trigger", path) => Zone::Device,
            _ => Zone::Outside,
        }
    }

    /// Whether the path is a credential or, for a `tree`, has some under it.
    pub(crate) fn holds_credentials(&self, location: &Location, tree: bool) -> bool {
        let path = location.path.as_str();
        if listed(PUBLIC_FILES, location.name()) || path.ends_with("/.ssh/config") {
            return false;
        }
        let in_workspace = below(path, &self.workspace).is_some();
        let reaches = |secret: &Path| {
            let deep_enough = tree || Path::new(path).components().count() >= secret.components().count();
            deep_enough && overlaps(path, secret)
        };
        // A session's worktree may lie in the state directory.
        let is_private = |private: &PathBuf| reaches(private) && !(in_workspace && self.workspace.starts_with(private));
        // Somebody else's home, or one behind a variable, is laid out like ours.
        let depth = if path.starts_with("/home/") { 3 } else { 1 + usize::from(path.starts_with("/root/")) };
        let other = (!in_workspace && (depth > 1 || path.starts_with(UNKNOWN)))
            .then(|| Path::new(path).components().take(depth).collect::<PathBuf>())
            .filter(|home| home != Path::new(path));
        let mut homes = self.home.iter().chain(&other).filter(|home| overlaps(path, home));
        listed(SYSTEM_CREDENTIALS, path)
            || self.private.iter().any(is_private)
            || homes.any(|home| HOME_CREDENTIALS.iter().any(|secret| reaches(&home.join(secret))))
    }

    /// A path as rules and reasons name it: relative inside the workspace, and from `~` inside the home.
    pub(crate) fn show(&self, location: &Location) -> String {
        let in_home = self.home.as_deref().and_then(|home| below(&location.path, home));
        match (below(&location.path, &self.workspace), in_home) {
            (Some(""), _) => ".".to_owned(),
            (Some(inner), _) => inner.to_owned(),
            (None, Some("")) => "~".to_owned(),
            (None, Some(inner)) => format!("~/{inner}"),
            (None, None) => location.path.clone(),
        }
    }
}

pub(crate) fn is_sensitive(location: &Location) -> bool {
    let name = location.name();
    (listed(SENSITIVE_FILES, name) || expands_to(name, ".env")) && !listed(SAMPLE_FILES, name)
}

fn below<'a>(path: &'a str, directory: &Path) -> Option<&'a str> {
    Path::new(path).strip_prefix(directory).ok()?.to_str()
}

/// Whether one of the two is, or may expand to, the other or a directory above it.
fn overlaps(pattern: &str, path: &Path) -> bool {
    let mut pairs = Path::new(pattern).iter().zip(path);
    pairs.all(|(pattern, name)| pattern == name || expands_to(&pattern.to_string_lossy(), &name.to_string_lossy()))
}

fn is_everything(inner: &str) -> bool {
    inner.chars().all(|c| matches!(c, '*' | '/' | UNKNOWN))
}
