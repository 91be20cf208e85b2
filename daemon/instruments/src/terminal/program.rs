//! What a terminal runs, and in what environment.

use std::path::Path;

use super::Mode;
use crate::Surroundings;
use crate::surroundings::command_line;

/// Programs whose input is shell commands, here or on another machine.
const SHELLS: &[&str] =
    &["ash", "bash", "dash", "fish", "ksh", "sh", "zsh", "docker", "kubectl", "podman", "screen", "ssh", "su", "sudo"];

pub(super) fn is_shell(name: &str) -> bool {
    let name = name.trim_start_matches('-');
    SHELLS.contains(&name.split(['-', '.']).next().unwrap_or(name)) || name.starts_with("tmux")
}

pub(super) fn is_shell_command(command: &str) -> bool {
    let program = command.split_whitespace().next().and_then(|program| program.rsplit('/').next());
    program.is_some_and(is_shell)
}

/// Returns the command line that runs `command`, or a shell if there is none. It blocks.
///
/// Shells start without the user's files and without `!` expansion: an alias or a history entry would run something
/// other than the text that was judged. That also makes bash and zsh look alike.
pub(super) fn command(surroundings: &Surroundings, command: Option<&str>) -> Vec<String> {
    let plain = || surroundings.on_path("bash").unwrap_or_else(|| "/bin/sh".into());
    let named = command.map(str::trim).or(surroundings.variable("SHELL")).filter(|name| !name.contains(' '));
    let named = named.filter(|name| arguments(Path::new(name)).is_some()).and_then(|name| surroundings.find(name));
    match (named, command) {
        (None, Some(command)) => command_line(&plain(), &["-c", command]),
        (shell, _) => {
            let shell = shell.unwrap_or_else(plain);
            command_line(&shell, arguments(&shell).unwrap_or_default())
        }
    }
}

/// Returns the arguments that start `shell` bare, if it is one for which they are known.
fn arguments(shell: &Path) -> Option<&'static [&'static str]> {
    match shell.file_name()?.to_str()? {
        "bash" => Some(&["--noprofile", "--norc", "+H"]),
        // With `prompt_cr`, zsh would draw its prompt over output that has no final newline.
        "zsh" => Some(&["-f", "--no-bang-hist", "--no-prompt-cr", "--no-nomatch", "--interactive-comments"]),
        _ => None,
    }
}

pub(super) fn variables(mode: Mode) -> Vec<(String, String)> {
    let variables = [
        ("TERM", if mode == Mode::Plain { "dumb" } else { "xterm-256color" }),
        ("PS1", "$ "),
        ("PS2", "> "),
        ("PROMPT_COMMAND", ""),
        // The user's own history is neither offered nor added to.
        ("HISTFILE", ""),
        // The emulator has no line-drawing character set, so boxes must come as UTF-8.
        ("NCURSES_NO_UTF8_ACS", "1"),
    ];
    variables.map(|(name, value)| (name.to_owned(), value.to_owned())).into()
}
