//! What an agent says that a call will do, and what the policy makes of it.

use std::path::{Path, PathBuf};

use grinta_engine::{Assessment, CallKind};
use grinta_policy::{Action, Level, Masker, Policy, Verdict};
use serde::{Deserialize, Serialize};

use crate::text;

/// A longer title is cut for display. The policy reads the whole command.
const TITLE_BYTES: usize = 64 << 10;
/// A change to more files shows only this many reasons.
const REASONS: usize = 8;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Intent {
    /// The name of Grinta's own tool for such a call, where it has one.
    pub tool: String,
    pub(crate) subject: Subject,
    /// A masked, unified diff.
    pub(crate) diff: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Subject {
    Shell {
        command: String,
        cwd: Option<PathBuf>,
    },
    /// Never empty, like `Write`.
    Read(Vec<PathBuf>),
    Write(Vec<PathBuf>),
    /// Only the agent knows what it does.
    Opaque {
        title: String,
        level: Level,
    },
}

impl Intent {
    pub(crate) fn new(tool: &str, subject: Subject) -> Self {
        Self { tool: tool.to_owned(), subject, diff: None }
    }

    pub(crate) fn opaque(tool: &str, title: &str, level: Level) -> Self {
        Self::new(tool, Subject::Opaque { title: title.to_owned(), level })
    }

    /// A program and its arguments. Of `bash -lc SCRIPT` only the script is kept, as rules and people know it.
    pub(crate) fn program(words: &[String], cwd: Option<PathBuf>) -> Self {
        let is_shell = |program: &str| {
            let name = ["/bin/", "/usr/bin/"].iter().find_map(|directory| program.strip_prefix(directory));
            matches!(name.unwrap_or(program), "sh" | "bash" | "zsh")
        };
        let command = match words {
            [program, flag, script] if is_shell(program) && matches!(flag.as_str(), "-c" | "-lc") => script.clone(),
            words => text::command_line(words),
        };
        Self::new("shell", Subject::Shell { command, cwd })
    }

    pub(crate) fn with_diff(self, diff: &str) -> Self {
        Self { diff: (!diff.is_empty()).then(|| text::head(diff, text::DIFF_BYTES)), ..self }
    }

    /// Whether a yes to this is also a yes to `request`.
    pub(crate) fn covers(&self, request: &Self) -> bool {
        match (&self.subject, &request.subject) {
            (Subject::Shell { command, .. }, Subject::Shell { command: wanted, .. }) => command == wanted,
            (Subject::Read(paths) | Subject::Write(paths), Subject::Read(wanted))
            | (Subject::Write(paths), Subject::Write(wanted)) => wanted.iter().all(|path| paths.contains(path)),
            _ => false,
        }
    }

    /// Returns what sort of work the call does.
    fn kind(&self) -> CallKind {
        // These names are given by this crate's drivers, and are stored with a parked agent.
        match (&self.subject, self.tool.as_str()) {
            (Subject::Shell { .. }, _) | (Subject::Opaque { .. }, "shell") => CallKind::Execute,
            (Subject::Read(_) | Subject::Opaque { .. }, "search") => CallKind::Search,
            (Subject::Read(_), _) => CallKind::Read,
            (Subject::Write(_), _) => CallKind::Edit,
            (Subject::Opaque { .. }, "fetch" | "network") => CallKind::Fetch,
            (Subject::Opaque { .. }, _) => CallKind::Other,
        }
    }

    /// Returns the files that the call names, relative to the workspace where they are inside it.
    fn paths(&self, workspace: &Path) -> Vec<String> {
        let (Subject::Read(paths) | Subject::Write(paths)) = &self.subject else { return Vec::new() };
        let short = paths.iter().map(|path| path.strip_prefix(workspace).unwrap_or(path).to_string_lossy());
        short.map(|path| if path.is_empty() { ".".to_owned() } else { path.into_owned() }).collect()
    }

    pub fn assess(&self, policy: &Policy, masker: &Masker, workspace: &Path) -> Assessment {
        let paths = self.paths(workspace);
        let list = paths.join(", ");
        let (title, verdict) = match &self.subject {
            Subject::Shell { command, cwd } => {
                let cwd = cwd.as_deref().filter(|cwd| *cwd != workspace);
                (command.clone(), policy.judge(Action::Shell { command, cwd, background: false }))
            }
            Subject::Read(paths) => (list, strictest(paths.iter().map(|path| policy.judge(Action::Read { path })))),
            Subject::Write(paths) => (list, strictest(paths.iter().map(|path| policy.judge(Action::Write { path })))),
            Subject::Opaque { title, level } => {
                let verdict = policy.judge(Action::Tool { name: &self.tool, level: *level });
                // Many unlike calls share a kind, so a yes for the session covers only this title.
                let session_key = verdict.session_key.as_ref().map(|key| format!("{key}: {title}"));
                (title.clone(), Verdict { session_key, ..verdict })
            }
        };
        let shown = |text: &str| text::head(&masker.mask(text), TITLE_BYTES);
        Assessment {
            kind: self.kind(),
            role: None,
            title: shown(&title),
            paths: paths.iter().map(|path| shown(path)).collect(),
            level: verdict.level,
            decision: verdict.decision,
            reasons: verdict.reasons.iter().map(|reason| shown(reason)).collect(),
            // The key can hold a secret, and masking could make two keys one.
            grant: verdict.session_key.map(|key| blake3::hash(key.as_bytes()).to_hex()[..32].to_owned()),
            preview: self.diff.clone(),
            destructive: verdict.level >= Level::High,
            timeout_ms: 0,
        }
    }
}

/// One verdict for a call that touches several files.
fn strictest(verdicts: impl Iterator<Item = Verdict>) -> Verdict {
    let combine = |one: Verdict, other: Verdict| {
        let level = one.level.max(other.level);
        let (mut first, second) = match (other.decision, other.level) > (one.decision, one.level) {
            true => (other, one),
            false => (one, other),
        };
        if second.decision == first.decision {
            first.session_key = first.session_key.filter(|key| Some(key) == second.session_key.as_ref());
            first.reasons.extend(second.reasons);
            first.reasons.dedup();
            first.reasons.truncate(REASONS);
        }
        Verdict { level, ..first }
    };
    verdicts.reduce(combine).expect("a subject names at least one path")
}
