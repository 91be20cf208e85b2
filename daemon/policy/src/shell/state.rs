//! Holds what is known of a shell's variables and directory at one point of a command.

use std::collections::{BTreeMap, BTreeSet};

use super::words::FIELD_BREAK;
use crate::places::{Location, Places, SOME_NUMBER, UNKNOWN};

/// The most possible working directories that are tracked. With more, the directory is unknown.
const MAX_DIRECTORIES: usize = 8;
/// The longest value of a variable that is tracked. A longer one is unknown.
const MAX_VALUE_BYTES: usize = 16 * 1024;

/// What is known of a shell's variables and directory.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct State {
    /// The directories that the shell may be in. There are several after a branch that changes the directory.
    pub directories: Vec<Location>,
    /// The directories that `cd -` and `popd` may lead to.
    pub previous: Vec<Location>,
    /// The directories that the shell may still be in if its last `cd` failed and nothing checked that.
    pub if_cd_failed: Vec<Location>,
    /// The directories that the shell is in if an unchecked `cd` failed, to a directory that does not seem to exist.
    pub fallbacks: Vec<Location>,
    /// Whether `set -e` is in force.
    pub exits_on_error: bool,
    /// The values of `$1` and on, if they are known.
    pub positional: Option<Vec<String>>,
    /// The variables whose values are known, wholly or in part.
    variables: BTreeMap<String, String>,
    exported: BTreeSet<String>,
}

impl State {
    pub fn new(places: &Places) -> Self {
        let mut state = Self {
            directories: vec![Location::unknown()],
            previous: Vec::new(),
            if_cd_failed: Vec::new(),
            fallbacks: Vec::new(),
            exits_on_error: false,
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

    /// Returns the value of a variable, with [`UNKNOWN`] for whatever is not known of it.
    pub fn get(&self, name: &str) -> String {
        let position = name.parse::<usize>().ok().and_then(|position| position.checked_sub(1));
        let known = match (name, &self.positional, position) {
            _ if self.variables.contains_key(name) => self.variables.get(name).cloned(),
            ("PWD", ..) => sole(&self.directories),
            ("OLDPWD", ..) => sole(&self.previous),
            ("$" | "!" | "?" | "#" | "RANDOM" | "UID" | "SECONDS" | "USER", ..) => Some(SOME_NUMBER.to_owned()),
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

    /// Turns this state into that of a child shell, which has only the exported variables.
    pub fn inherit(&mut self, positional: &[String]) {
        self.variables.retain(|name, _| self.exported.contains(name));
        self.positional = Some(positional.to_vec());
        self.exits_on_error = false;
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

    /// Keeps only what is true whichever of two branches ran.
    pub(super) fn merge(&mut self, other: Self) {
        for (name, value) in &mut self.variables {
            if other.variables.get(name) != Some(value) {
                *value = UNKNOWN.into();
            }
        }
        if self.positional != other.positional {
            self.positional = None;
        }
        self.exits_on_error &= other.exits_on_error;
        self.directories.extend(other.directories);
        self.directories.sort();
        self.directories.dedup();
        if self.directories.len() > MAX_DIRECTORIES {
            self.directories = vec![Location::unknown()];
        }
    }

    /// Returns roughly how many bytes a copy of the state takes.
    pub(super) fn size(&self) -> usize {
        let variables = self.variables.iter().map(|(name, value)| name.len() + value.len());
        let directories = self.directories.iter().map(|directory| directory.path.len());
        variables.chain(directories).chain(self.positional.iter().flatten().map(String::len)).sum()
    }
}

fn sole(directories: &[Location]) -> Option<String> {
    if let [directory] = directories { Some(directory.path.clone()) } else { None }
}
