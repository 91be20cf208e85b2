//! What is known of a shell's variables and directory at one point of a command.

use std::collections::{BTreeMap, BTreeSet};

use super::words::FIELD_BREAK;
use crate::places::{Location, Places, UNKNOWN};

/// With more directories that the shell may be in, its directory is unknown.
const MAX_DIRECTORIES: usize = 8;
/// A longer value is unknown.
const MAX_VALUE_BYTES: usize = 16 * 1024;

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct State {
    /// The working directory: several after a branch that changes it.
    pub directories: Vec<Location>,
    /// Where `cd -` and `popd` lead.
    pub previous: Vec<Location>,
    /// Where the shell still is if its last `cd` failed and nothing checked that.
    pub stranded: Vec<Location>,
    /// `$1` and on.
    pub positional: Option<Vec<String>>,
    /// A variable that is not here is unknown.
    variables: BTreeMap<String, String>,
    exported: BTreeSet<String>,
}

impl State {
    pub(super) fn new(places: &Places) -> Self {
        let mut state = Self {
            directories: vec![Location::unknown()],
            previous: Vec::new(),
            stranded: Vec::new(),
            positional: None,
            variables: BTreeMap::new(),
            exported: BTreeSet::new(),
        };
        for (name, path) in [("HOME", places.home.as_ref()), ("TMPDIR", places.temp.first())] {
            if let Some(path) = path {
                state.set(name, &path.to_string_lossy());
                state.export(name);
            }
        }
        state
    }

    pub fn get(&self, name: &str) -> String {
        let position = name.parse::<usize>().ok().and_then(|position| position.checked_sub(1));
        let known = match (name, &self.positional, position) {
            _ if self.variables.contains_key(name) => self.variables.get(name).cloned(),
            ("PWD", ..) => sole(&self.directories),
            ("OLDPWD", ..) => sole(&self.previous),
            ("$" | "!" | "?" | "#" | "RANDOM" | "UID" | "SECONDS" | "USER", ..) => Some(format!("0{UNKNOWN}")),
            ("@" | "*", Some(arguments), _) => Some(arguments.join(&FIELD_BREAK.to_string())),
            (_, Some(arguments), Some(position)) => Some(arguments.get(position).cloned().unwrap_or_default()),
            _ => None,
        };
        known.unwrap_or_else(|| UNKNOWN.into())
    }

    pub fn set(&mut self, name: &str, value: &str) {
        let value = if value.len() > MAX_VALUE_BYTES { UNKNOWN.into() } else { self.expand_tilde(value) };
        self.variables.insert(name.to_owned(), value);
    }

    pub fn export(&mut self, name: &str) {
        self.exported.insert(name.to_owned());
    }

    /// Becomes the state of a shell that this one starts.
    pub fn inherit(&mut self, positional: &[String]) {
        self.variables.retain(|name, _| self.exported.contains(name));
        self.positional = Some(positional.to_vec());
    }

    pub fn expand_tilde(&self, path: &str) -> String {
        let Some(rest) = path.strip_prefix('~') else { return path.to_owned() };
        let (user, rest) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let home = match user {
            "" => self.variables.get("HOME").cloned().unwrap_or_else(|| format!("/home/{UNKNOWN}")),
            "+" => self.get("PWD"),
            "-" => self.get("OLDPWD"),
            "root" => "/root".to_owned(),
            user => format!("/home/{user}"),
        };
        home + rest
    }

    /// Keeps what holds whichever of two branches ran.
    pub(super) fn merge(&mut self, other: Self) {
        for (name, value) in &mut self.variables {
            if other.variables.get(name) != Some(value) {
                *value = UNKNOWN.into();
            }
        }
        if self.positional != other.positional {
            self.positional = None;
        }
        self.directories.extend(other.directories);
        self.directories.sort();
        self.directories.dedup();
        if self.directories.len() > MAX_DIRECTORIES {
            self.directories = vec![Location::unknown()];
        }
    }

    /// Roughly the bytes that a copy takes.
    pub(super) fn size(&self) -> usize {
        let variables = self.variables.iter().map(|(name, value)| name.len() + value.len());
        let directories = self.directories.iter().map(|directory| directory.path.len());
        variables.chain(directories).chain(self.positional.iter().flatten().map(String::len)).sum()
    }
}

fn sole(directories: &[Location]) -> Option<String> {
    if let [directory] = directories { Some(directory.path.clone()) } else { None }
}
