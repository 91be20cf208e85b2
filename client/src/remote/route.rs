//! The command that leads to a host: the one in the user's config, or else `ssh`.
//!
//! Invariant: nothing but fixed words is appended to it, since a far shell may read them. Paths go in the link's request.

use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::environment::expand_tilde;
use crate::error::{Error, Result};

/// A longer name of a host is refused.
const NAME_BYTES: usize = 255;
/// The most of the config that is read, which is as much as a daemon takes.
const CONFIG_BYTES: u64 = 1 << 20;

/// What a name for ssh may hold beside letters and digits. ssh can put the name into a `ProxyCommand`, for a shell.
const NAME_PUNCTUATION: &str = "._-+@:/%[]";

/// These keep the streams clean whatever the user's ssh config says, and let ssh notice a dead network.
const SSH_OPTIONS: [&str; 5] = ["-T", "-o", "RemoteCommand=none", "-o", "ServerAliveInterval=15"];

pub enum Route {
    /// The user's `[hosts.NAME] command`.
    Configured(Vec<String>),
    /// The user's own `ssh`. `in_cargo_directory` is set once `grintad` has turned out not to be on the far `PATH`.
    Ssh { destination: String, in_cargo_directory: AtomicBool },
}

impl Route {
    pub fn to(name: &str) -> Result<Self> {
        if name.len() > NAME_BYTES {
            let message = format!("the host's name is {} bytes, and the limit is {NAME_BYTES}", name.len());
            return Err(Error::usage(message).hint("give it a short name in ~/.ssh/config"));
        }
        if let Some(command) = configured(name)? {
            return Ok(Self::Configured(command));
        }
        let is_plain = |letter: char| letter.is_alphanumeric() || NAME_PUNCTUATION.contains(letter);
        if name.starts_with('-') || !name.chars().all(is_plain) {
            return Err(Error::usage(format!("{name:?} is not a host that can be handed to ssh")).hint(
                "give [USER@]HOST or a name from ~/.ssh/config; options go there, or in a [hosts.NAME] command",
            ));
        }
        Ok(Self::Ssh { destination: name.to_owned(), in_cargo_directory: AtomicBool::new(false) })
    }

    /// Returns the program and its arguments.
    pub fn words(&self, may_prompt: bool) -> Vec<&str> {
        match self {
            Self::Configured(command) => command.iter().map(String::as_str).chain(["grintad", "stdio"]).collect(),
            Self::Ssh { destination, in_cargo_directory } => {
                let silence: &[&str] = if may_prompt { &[] } else { &["-o", "BatchMode=yes"] };
                let grintad = if in_cargo_directory.load(Relaxed) { "~/.cargo/bin/grintad" } else { "grintad" };
                [&["ssh"], &SSH_OPTIONS[..], silence, &["--", destination, grintad, "stdio"]].concat()
            }
        }
    }

    /// Looks for `grintad` where `cargo install` puts it from now on, and says whether that is a change. A profile
    /// usually adds that directory to the `PATH` only for a person.
    pub fn try_cargo_directory(&self) -> bool {
        matches!(self, Self::Ssh { in_cargo_directory, .. } if !in_cargo_directory.swap(true, Relaxed))
    }
}

/// Reads the host's command from the user's own config. A workspace's is never read, so a clone cannot name a program.
fn configured(name: &str) -> Result<Option<Vec<String>>> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let named = variable("GRINTA_CONFIG").map(|path| expand_tilde(&path, std::env::home_dir()));
    let directory = variable("XDG_CONFIG_HOME").filter(|path| path.is_absolute());
    let directory = directory.or_else(|| Some(std::env::home_dir()?.join(".config")));
    let Some(path) = named.clone().or_else(|| Some(directory?.join("grinta/config.toml"))) else { return Ok(None) };

    let refuse = |why: &dyn std::fmt::Display| Error::usage(format!("{}: {why}", path.display()));
    let text = match read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound && named.is_none() => return Ok(None),
        text => text.map_err(|error| refuse(&error).hint("correct the file, or GRINTA_CONFIG"))?,
    };
    // The parser's own text would quote a line, which may hold a key.
    let config = text.parse::<toml::Table>().map_err(|error| {
        let line = text.bytes().take(error.span().map_or(0, |span| span.start)).filter(|byte| *byte == b'\n').count();
        refuse(&format!("line {}: {}", line + 1, error.message())).hint("correct the file")
    })?;
    let Some(table) = config.get("hosts").and_then(|hosts| hosts.get(name)) else { return Ok(None) };
    command_of(table).map(Some).ok_or_else(|| {
        refuse(&format!("[hosts.{name}] must have one key, `command`, with a list of words"))
            .hint(r#"write it as command = ["kubectl", "exec", "-i", "POD", "--"]"#)
    })
}

fn read(path: &Path) -> std::io::Result<String> {
    let mut text = String::new();
    std::fs::File::open(path)?.take(CONFIG_BYTES + 1).read_to_string(&mut text)?;
    if text.len() as u64 > CONFIG_BYTES {
        return Err(std::io::Error::other(format!("it is larger than {} MiB", CONFIG_BYTES >> 20)));
    }
    Ok(text)
}

fn command_of(host: &toml::Value) -> Option<Vec<String>> {
    let words = host.as_table().filter(|keys| keys.len() == 1)?.get("command")?.as_array()?;
    let mut words: Vec<String> = words.iter().map(|word| word.as_str().map(str::to_owned)).collect::<Option<_>>()?;
    let program = words.first_mut().filter(|program| !program.is_empty() && !program.starts_with('-'))?;
    *program = expand_tilde(Path::new(program), std::env::home_dir()).to_str()?.to_owned();
    Some(words)
}
