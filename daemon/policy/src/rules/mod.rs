//! The user's own allow, ask and deny rules.

mod command;
mod path;

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::path::PathPattern;
use crate::findings::{Subject, SubjectKind};
use crate::places::Places;
use crate::wildcard;

/// A longer rule is an error.
const MAX_RULE_BYTES: usize = 1024;

/// Deny beats ask, and ask beats allow.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rules {
    pub allow: Vec<Rule>,
    pub ask: Vec<Rule>,
    pub deny: Vec<Rule>,
}

impl Rules {
    /// Returns the stricter of both: every ask and deny rule of either, and only the allow rules that they share.
    #[must_use]
    pub fn tightened_by(mut self, other: Self) -> Self {
        self.allow.retain(|rule| other.allow.contains(rule));
        for (rules, mut added) in [(&mut self.ask, other.ask), (&mut self.deny, other.deny)] {
            added.retain(|rule| !rules.contains(rule));
            rules.append(&mut added);
        }
        self
    }
}

/// One command (`git push *`), or `read:GLOB`, `write:GLOB` or `tool:NAME`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(with = "String")]
#[serde(try_from = "String", into = "String")]
pub struct Rule {
    source: String,
    pattern: Pattern,
}

#[derive(Clone, Debug)]
enum Pattern {
    Command(String),
    Tool(String),
    /// Shared, since a policy is made for each call and a copy would have to warm up again.
    Path(SubjectKind, Arc<PathPattern>),
}

#[derive(Debug, thiserror::Error)]
pub enum RuleError {
    #[error("a rule is empty; write a command such as \"git push *\", or read:GLOB, write:GLOB or tool:NAME")]
    Empty,
    #[error("a rule is longer than {MAX_RULE_BYTES} bytes; use * for the part that varies")]
    TooLong,
    #[error("the rule {0:?} joins several commands, but each is judged by itself; write one rule for each")]
    Compound(String),
    #[error("the rule {0:?} is not of a known kind; write the command alone, or read:GLOB, write:GLOB or tool:NAME")]
    UnknownKind(String),
    #[error("the rule {0:?} has a bad path pattern: {1}")]
    Glob(String, globset::ErrorKind),
}

impl TryFrom<String> for Rule {
    type Error = RuleError;

    fn try_from(source: String) -> Result<Self, RuleError> {
        let path = |kind, glob: &str| match PathPattern::new(glob) {
            Ok(pattern) => Ok(Pattern::Path(kind, pattern.into())),
            Err(error) => Err(RuleError::Glob(source.clone(), error.kind().clone())),
        };
        let words: Vec<&str> = source.split_whitespace().collect();
        let pattern = match source.trim().split_once(':') {
            _ if source.len() > MAX_RULE_BYTES => return Err(RuleError::TooLong),
            _ if words.is_empty() => return Err(RuleError::Empty),
            Some(("read" | "write" | "tool", "")) => return Err(RuleError::Empty),
            Some(("read", glob)) => path(SubjectKind::Read, glob)?,
            Some(("write", glob)) => path(SubjectKind::Write, glob)?,
            Some(("tool", name)) => Pattern::Tool(name.trim().to_owned()),
            _ if words[0].contains([':', '(']) => return Err(RuleError::UnknownKind(source)),
            _ if words.iter().any(|word| ["&&", "||", "|", ";"].contains(word)) => {
                return Err(RuleError::Compound(source));
            }
            // Commands are matched after the shell has removed their quotes.
            _ => Pattern::Command(words.join(" ").replace(['"', '\''], "")),
        };
        Ok(Self { source, pattern })
    }
}

impl From<Rule> for String {
    fn from(rule: Rule) -> Self {
        rule.source
    }
}

impl PartialEq for Rule {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}

impl Eq for Rule {}

impl Rule {
    pub fn as_str(&self) -> &str {
        &self.source
    }

    /// Whether the rule names all of `subject`, as it must to allow it.
    pub(crate) fn covers(&self, subject: &Subject, places: &Places) -> bool {
        match &self.pattern {
            Pattern::Command(pattern) => {
                subject.kind == SubjectKind::Command && command::covers(pattern, &subject.text)
            }
            Pattern::Tool(pattern) => subject.kind == SubjectKind::Tool && wildcard::matches(pattern, &subject.text),
            Pattern::Path(kind, pattern) => subject.kind == *kind && pattern.covers(subject, places),
        }
    }

    /// Whether the rule may be about `subject`, as is enough to ask or deny.
    pub(crate) fn touches(&self, subject: &Subject, places: &Places) -> bool {
        self.covers(subject, places)
            || match &self.pattern {
                Pattern::Command(pattern) => command::touches(pattern, &subject.words),
                Pattern::Tool(_) => false,
                Pattern::Path(kind, pattern) => subject.kind == *kind && pattern.may_reach(subject, places),
            }
    }
}
