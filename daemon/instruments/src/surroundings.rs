//! Finds programs by looking at files. Nothing here runs one, since this is on the way to a session's first request.
//!
//! The look-ups block. Async code makes them through [`Surroundings::look`].

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::Error;

/// Where a session works, and its environment.
#[derive(Clone, Default)]
pub struct Surroundings {
    /// The workspace's canonical path.
    pub workspace: PathBuf,
    /// The variables that the session's tools get.
    pub variables: BTreeMap<String, String>,
}

impl Surroundings {
    /// Runs `look_up` off the async workers, since a directory that it looks in may hang.
    pub(crate) async fn look<T: Send + 'static>(&self, look_up: impl FnOnce(&Self) -> T + Send + 'static) -> T {
        let surroundings = self.clone();
        crate::blocking(move || look_up(&surroundings)).await
    }

    /// Returns a variable's value. An empty one counts as unset.
    pub(crate) fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// Finds an activated virtual environment, else the project's, else an activated conda one.
    pub(crate) fn python_environment(&self) -> Option<PathBuf> {
        let candidates = [self.variable("VIRTUAL_ENV"), Some(".venv"), Some("venv"), self.variable("CONDA_PREFIX")];
        let mut prefixes = candidates.into_iter().flatten().map(|prefix| self.workspace.join(prefix));
        prefixes.find(|prefix| is_executable(&prefix.join("bin/python")))
    }

    pub(crate) fn on_path(&self, name: &str) -> Option<PathBuf> {
        let directories = self.variable("PATH")?.split(':').map(Path::new).filter(|path| path.is_absolute());
        directories.map(|directory| directory.join(name)).find(|path| is_executable(path))
    }

    /// Finds a program, and prefers what the project installed for itself to what is on the `PATH`.
    pub(crate) fn find(&self, name: &str) -> Option<PathBuf> {
        if name.contains('/') {
            return Some(self.workspace.join(name)).filter(|path| is_executable(path));
        }
        let own = [
            self.python_environment().map(|prefix| prefix.join("bin")),
            Some(self.workspace.join("node_modules/.bin")),
        ];
        let mut own = own.into_iter().flatten().map(|directory| directory.join(name));
        own.find(|path| is_executable(path)).or_else(|| self.on_path(name))
    }

    /// Returns a configured command with the full path of its program. It blocks.
    pub fn resolve(&self, command: &[String]) -> Result<Vec<String>, Error> {
        let (name, arguments) = command.split_first().ok_or_else(|| Error::failed("its `command` is empty"))?;
        let program = self.find(name).ok_or_else(|| {
            Error::failed(format!("there is no program `{name}`; install it, or give its full path as `command`"))
        })?;
        Ok(command_line(&program, arguments))
    }

    /// Replaces each `${NAME}` with that variable, and each `${NAME:-TEXT}` with that or else the text.
    pub fn expand(&self, mut template: &str) -> Result<String, Error> {
        let mut expanded = String::new();
        while let Some((before, rest)) = template.split_once("${")
            && let Some((name, after)) = rest.split_once('}')
        {
            let (name, default) = name.split_once(":-").map_or((name, None), |(name, text)| (name, Some(text)));
            let missing = || Error::failed(format!("it needs the variable {name}; set that, and start a new session"));
            expanded.extend([before, self.variable(name).or(default).ok_or_else(missing)?]);
            template = after;
        }
        Ok(expanded + template)
    }

    /// Writes a path as the model would: relative to the workspace, if it is inside.
    pub(crate) fn shorten(&self, path: &Path) -> String {
        path.strip_prefix(&self.workspace).unwrap_or(path).display().to_string()
    }
}

pub(crate) fn command_line(program: &Path, arguments: &[impl AsRef<str>]) -> Vec<String> {
    let arguments = arguments.iter().map(|argument| argument.as_ref().to_owned());
    std::iter::once(program.display().to_string()).chain(arguments).collect()
}

/// What a directory holds, or nothing if it cannot be read.
pub(crate) fn entries(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.permissions().mode() & 0o111 != 0)
}
