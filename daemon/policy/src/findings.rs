//! What was learned about an action, before any setting is applied to it.

use crate::Level;

/// A longer piece of a command is cut where a reason quotes it.
const MAX_QUOTED_CHARS: usize = 80;

/// Something that the hardened profiles refuse whatever its level.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Concern {
    Network,
    Install,
    Background,
    SensitivePath,
    OutsideDirectory,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SubjectKind {
    Command,
    Read,
    Write,
    Tool,
}

/// A part of an action that a user's rule can name.
#[derive(Debug)]
pub(crate) struct Subject {
    pub kind: SubjectKind,
    pub text: String,
    /// Of a command. An argument may hold spaces.
    pub words: Vec<String>,
    /// A path that is changed with everything under it.
    pub is_tree: bool,
    /// The command that this one is run or touched by.
    pub parent: Option<usize>,
}

#[derive(Debug)]
pub(crate) struct Finding {
    pub level: Level,
    pub concern: Option<Concern>,
    pub reason: String,
    pub subject: Option<usize>,
}

#[derive(Debug, Default)]
pub(crate) struct Findings {
    pub subjects: Vec<Subject>,
    pub list: Vec<Finding>,
    /// The subject that new findings are about.
    pub current: Option<usize>,
}

impl Findings {
    /// Makes a new subject the current one, and returns the one to go back to.
    pub fn enter(&mut self, kind: SubjectKind, text: String) -> Option<usize> {
        self.subjects.push(Subject { kind, text, words: Vec::new(), is_tree: false, parent: self.current });
        self.current.replace(self.subjects.len() - 1)
    }

    pub fn enter_command(&mut self, words: &[String]) -> Option<usize> {
        let (index, outer) = (self.subjects.len(), self.enter(SubjectKind::Command, words.join(" ")));
        self.subjects[index].words = words.to_vec();
        outer
    }

    pub fn enter_path(&mut self, kind: SubjectKind, text: String, is_tree: bool) -> Option<usize> {
        let (index, outer) = (self.subjects.len(), self.enter(kind, text));
        self.subjects[index].is_tree = is_tree;
        outer
    }

    /// Records that the current command `does` something.
    pub fn add(&mut self, level: Level, does: &str) {
        self.push(level, None, does);
    }

    pub fn concern(&mut self, concern: Concern, does: &str) {
        self.push(Level::ReadOnly, Some(concern), does);
    }

    pub fn unreadable(&mut self, why: &str) {
        self.add(Level::High, &format!("cannot be read statically: {why}"));
    }

    pub fn level(&self) -> Level {
        self.list.iter().map(|finding| finding.level).max().unwrap_or(Level::ReadOnly)
    }

    /// The innermost command or tool that `subject` belongs to.
    pub fn actor(&self, subject: Option<usize>) -> Option<&str> {
        let indices = std::iter::successors(subject, |&index| self.subjects[index].parent);
        let mut subjects = indices.map(|index| &self.subjects[index]);
        let actor = subjects.find(|subject| matches!(subject.kind, SubjectKind::Command | SubjectKind::Tool))?;
        Some(&actor.text)
    }

    fn push(&mut self, level: Level, concern: Option<Concern>, does: &str) {
        let reason = match self.actor(self.current) {
            Some(actor) => format!("{} {does}", quote(actor)),
            None => format!("it {does}"),
        };
        self.list.push(Finding { level, concern, reason, subject: self.current });
    }
}

/// Text from a command as a reason shows it: short, on one line, and with no control character.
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
