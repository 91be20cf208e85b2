//! Collects what is learned about an action, before any setting is applied to it.

use crate::{Harm, Level};

/// The most characters of a command that a reason quotes. The rest is cut.
const MAX_QUOTED_CHARS: usize = 80;

/// A kind of behaviour that the hardened profiles refuse, whatever the action's level.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Concern {
    Network,
    Install,
    Background,
    SensitivePath,
    OutsideDirectory,
}

/// The kinds of [`Subject`], one for each kind of rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SubjectKind {
    Command,
    Read,
    Write,
    Tool,
    /// It is a host and its port, as `HOST:PORT`.
    Host,
}

/// A part of an action that a user's rule can name.
#[derive(Debug)]
pub(crate) struct Subject {
    pub kind: SubjectKind,
    /// The command line, the path or the tool's name, as rules and reasons spell it.
    pub text: String,
    /// The words of a command, which `text` does not show when an argument holds spaces. Empty for other kinds.
    pub words: Vec<String>,
    /// Whether the subject is a path that is changed with everything under it.
    pub is_tree: bool,
    /// The index of the command that runs this command or accesses this path.
    pub parent: Option<usize>,
}

/// One fact about an action that bears on its risk.
#[derive(Debug)]
pub(crate) struct Finding {
    pub level: Level,
    pub concern: Option<Concern>,
    /// Where the harm would fall. It is `None` exactly when the level is below `high`.
    pub harm: Option<Harm>,
    /// The fact as a sentence for the user.
    pub reason: String,
    /// The index of the subject that the fact is about, or `None` if it is about the whole action.
    pub subject: Option<usize>,
}

/// Every subject of one action, and every finding about them.
#[derive(Debug, Default)]
pub(crate) struct Findings {
    pub subjects: Vec<Subject>,
    pub list: Vec<Finding>,
    /// The index of the subject that new findings are about.
    pub current: Option<usize>,
}

impl Findings {
    /// Adds a subject and makes it the current one. Returns the subject that was current, for the caller to restore.
    pub fn enter(&mut self, kind: SubjectKind, text: String) -> Option<usize> {
        self.subjects.push(Subject { kind, text, words: Vec::new(), is_tree: false, parent: self.current });
        self.current.replace(self.subjects.len() - 1)
    }

    /// Does what [`Self::enter`] does, for a command with these words.
    pub fn enter_command(&mut self, words: &[String]) -> Option<usize> {
        let index = self.subjects.len();
        let outer = self.enter(SubjectKind::Command, words.join(" "));
        self.subjects[index].words = words.to_vec();
        outer
    }

    /// Does what [`Self::enter`] does, for a path.
    pub fn enter_path(&mut self, kind: SubjectKind, text: String, is_tree: bool) -> Option<usize> {
        let index = self.subjects.len();
        let outer = self.enter(kind, text);
        self.subjects[index].is_tree = is_tree;
        outer
    }

    /// Records a finding about the current subject. `does` completes the sentence "it ...".
    pub fn add(&mut self, level: Level, does: &str) {
        self.add_harm(level, Harm::Unstated, does);
    }

    /// Does what [`Self::add`] does, and says where the harm would fall if the level is `high` or above.
    pub fn add_harm(&mut self, level: Level, harm: Harm, does: &str) {
        self.push(level, None, (level >= Level::High).then_some(harm), does);
    }

    /// Records a concern about the current subject, which does not raise its level.
    pub fn add_concern(&mut self, concern: Concern, does: &str) {
        self.push(Level::ReadOnly, Some(concern), None, does);
    }

    /// Records that the current subject cannot be understood without running it, which makes it `high`.
    pub fn add_unreadable(&mut self, why: &str) {
        self.add_harm(Level::High, Harm::UnknownCode, &format!("cannot be read statically: {why}"));
    }

    /// Records that a limit kept the current subject from being read to its end, which makes it `high`.
    pub fn add_past_limit(&mut self, why: &str) {
        self.add_harm(Level::High, Harm::Unread, &format!("cannot be read statically: {why}"));
    }

    /// Records that the current subject forks without end.
    pub fn add_fork_bomb(&mut self) {
        self.add_harm(Level::Critical, Harm::Machine, "starts copies of itself without end: a fork bomb");
    }

    /// Returns the highest level among the findings.
    pub fn level(&self) -> Level {
        self.list.iter().map(|finding| finding.level).max().unwrap_or(Level::ReadOnly)
    }

    /// Returns the text of the innermost command or tool that `subject` belongs to.
    pub fn actor(&self, subject: Option<usize>) -> Option<&str> {
        let indices = std::iter::successors(subject, |&index| self.subjects[index].parent);
        let mut subjects = indices.map(|index| &self.subjects[index]);
        let actor = subjects.find(|subject| matches!(subject.kind, SubjectKind::Command | SubjectKind::Tool))?;
        Some(&actor.text)
    }

    fn push(&mut self, level: Level, concern: Option<Concern>, harm: Option<Harm>, does: &str) {
        let reason = match self.actor(self.current) {
            Some(actor) => format!("{} {does}", quote(actor)),
            None => format!("it {does}"),
        };
        self.list.push(Finding { level, concern, harm, reason, subject: self.current });
    }
}

/// Formats part of a command for a reason: in backticks, short, on one line, and with no control character.
pub(crate) fn quote(text: &str) -> String {
    let visible = |c: char| match c {
        crate::places::UNKNOWN => '…',
        c if c.is_control() => ' ',
        c => c,
    };
    let mut chars = text.chars().map(visible);
    let mut shown: String = chars.by_ref().take(MAX_QUOTED_CHARS).collect();
    if chars.next().is_some() {
        // Half a word could be half a secret, which the masker would no longer know.
        shown.truncate(shown.rfind(' ').map_or(0, |space| space + 1));
        shown.push('…');
    }
    format!("`{shown}`")
}
