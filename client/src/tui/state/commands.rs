//! The slash commands.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Command {
    Help,
    Diff,
    Rewind,
    Ps,
    Sessions,
    New,
    Model,
    Mode,
    Autonomy,
    Cost,
    Health,
    Compact,
    Search,
    Copy,
    Cancel,
    Retry,
    Stop,
    Quit,
}

pub struct Entry {
    pub command: Command,
    pub name: &'static str,
    /// In brackets where it is optional.
    pub argument: &'static str,
    pub summary: &'static str,
}

const fn entry(command: Command, name: &'static str, argument: &'static str, summary: &'static str) -> Entry {
    Entry { command, name, argument, summary }
}

pub const COMMANDS: [Entry; 18] = [
    entry(Command::Help, "/help", "", "Keys and commands"),
    entry(Command::Diff, "/diff", "[CHECKPOINT]", "What has changed in the workspace"),
    entry(Command::Rewind, "/rewind", "[CHECKPOINT]", "Go back to a checkpoint"),
    entry(Command::Ps, "/ps", "", "This session's processes, live"),
    entry(Command::Sessions, "/sessions", "", "Every session"),
    entry(Command::New, "/new", "", "Start a session in this workspace"),
    entry(Command::Model, "/model", "PROVIDER/NAME [URL]", "Change the model"),
    entry(Command::Mode, "/mode", "MODE", "Act, plan or only chat"),
    entry(Command::Autonomy, "/autonomy", "LEVEL", "Choose what runs without asking"),
    entry(Command::Cost, "/cost", "", "Tokens and dollars spent"),
    entry(Command::Health, "/health", "", "The daemon, the disk and helper servers"),
    entry(Command::Compact, "/compact", "", "Summarize older steps to free context"),
    entry(Command::Search, "/search", "[TEXT]", "Search the whole history"),
    entry(Command::Copy, "/copy", "", "Copy the last reply"),
    entry(Command::Cancel, "/cancel", "", "End the running call, but not the turn"),
    entry(Command::Retry, "/retry", "[force]", "Take up a failed or waiting turn"),
    entry(Command::Stop, "/stop", "", "End the turn and every process"),
    entry(Command::Quit, "/quit", "", "Detach; the session goes on"),
];

impl Entry {
    pub fn needs_argument(&self) -> bool {
        !self.argument.is_empty() && !self.argument.starts_with('[')
    }
}

/// The name and the argument, if `text` is meant as a command. A leading path, such as `/etc/hosts`, is not.
pub fn split(text: &str) -> Option<(&str, &str)> {
    let (name, argument) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    let is_word = name.strip_prefix('/')?.chars().all(|letter| letter.is_ascii_alphabetic());
    is_word.then_some((name, argument.trim()))
}
