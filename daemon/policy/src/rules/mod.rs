//! Parses and matches the user's own allow, ask and deny rules.

mod command;
mod path;

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

use self::path::PathPattern;
use crate::findings::{Subject, SubjectKind};
use crate::places::Places;
use crate::{fetch, wildcard};

/// The longest rule that is accepted.
const MAX_RULE_BYTES: usize = 1024;
/// A rule that ends in this is matched less loosely. A command may have no more words than the rule, and a wildcard counts
/// only for the files that exist.
const EXACTLY: &str = " $";

/// The user's rules. Where several match, deny beats ask, and ask beats allow.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rules {
    /// The rules for actions that run without asking, unless they are `critical`.
    pub allow: Vec<Rule>,
    /// The rules for actions that always need approval.
    pub ask: Vec<Rule>,
    /// The rules for actions that are always refused.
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

    /// Returns a test for the files that a search from `start` must leave out, since reading them would be refused or
    /// asked about. A rule that names `start` itself has had its say when the search was judged.
    pub fn unsearchable<'a>(&'a self, start: &Path, places: &'a Places) -> impl Fn(&Path) -> bool + use<'a> {
        let reading = |path: &Path| {
            let text = places.display(&places.locate(&places.root(), &path.to_string_lossy()));
            Subject { kind: SubjectKind::Read, text, words: Vec::new(), is_tree: false, parent: None }
        };
        let start = reading(start);
        let rules = self.deny.iter().chain(&self.ask);
        let rules = rules.filter(|rule| matches!(rule.pattern, Pattern::Path(SubjectKind::Read, _)));
        let rules: Vec<_> = rules.filter(|rule| !rule.covers(&start, places)).collect();
        move |path| {
            !rules.is_empty() && {
                let file = reading(path);
                rules.iter().any(|rule| rule.covers(&file, places))
            }
        }
    }
}

/// A pattern for one command (`git push *`), or `read:GLOB`, `write:GLOB`, `fetch:HOST` or `tool:NAME`.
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
    /// A pattern for `HOST:PORT`.
    Host(String),
    /// A pattern for paths. It is shared, since a policy is cloned for each call and a copy of the matcher would lose
    /// its caches.
    Path(SubjectKind, Arc<PathPattern>),
}

/// The reason why a text is not a rule. The message says what to write instead.
#[derive(Debug, thiserror::Error)]
pub enum RuleError {
    /// The rule has no command, path or name.
    #[error(
        "a rule is empty; write a command such as \"git push *\", or read:GLOB, write:GLOB, fetch:HOST or tool:NAME"
    )]
    Empty,
    /// The rule is longer than the limit.
    #[error("a rule is longer than {MAX_RULE_BYTES} bytes; use * for the part that varies")]
    TooLong,
    /// The rule joins several commands, as with `&&`.
    #[error("the rule {0:?} joins several commands, but each is judged by itself; write one rule for each")]
    Compound(String),
    /// The rule starts with a prefix other than `read:`, `write:`, `fetch:` or `tool:`.
    #[error(
        "the rule {0:?} is not of a known kind; write the command alone, or read:GLOB, write:GLOB, fetch:HOST or tool:NAME"
    )]
    UnknownKind(String),
    /// The rule's host is not one.
    #[error(
        "the rule {0:?} names no host; write it like fetch:example.com, fetch:*.example.com or fetch:localhost:3000"
    )]
    Host(String),
    /// The rule's path is not a valid glob.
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
        let text = composed(&source);
        let words: Vec<&str> = text.split_whitespace().collect();
        let pattern = match text.trim().split_once(':') {
            _ if source.len() > MAX_RULE_BYTES => return Err(RuleError::TooLong),
            _ if words.is_empty() => return Err(RuleError::Empty),
            Some(("read" | "write" | "tool", "")) => return Err(RuleError::Empty),
            Some(("read", glob)) => path(SubjectKind::Read, glob)?,
            Some(("write", glob)) => path(SubjectKind::Write, glob)?,
            Some(("fetch", host)) => {
                Pattern::Host(fetch::pattern(host).ok_or_else(|| RuleError::Host(source.clone()))?)
            }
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
    /// Returns the rule as the user wrote it.
    pub fn as_str(&self) -> &str {
        &self.source
    }

    /// Returns the pattern of a `fetch:` rule.
    pub(crate) fn host_pattern(&self) -> Option<&str> {
        if let Pattern::Host(pattern) = &self.pattern { Some(pattern) } else { None }
    }

    /// Returns whether the rule names all of `subject`, as an allow rule must.
    pub(crate) fn covers(&self, subject: &Subject, places: &Places) -> bool {
        let text = || composed(&subject.text);
        match &self.pattern {
            Pattern::Command(pattern) => subject.kind == SubjectKind::Command && command::covers(pattern, &text()),
            Pattern::Tool(pattern) => subject.kind == SubjectKind::Tool && wildcard::matches(pattern, &text()),
            Pattern::Host(pattern) => subject.kind == SubjectKind::Host && wildcard::matches(pattern, &text()),
            Pattern::Path(kind, pattern) => subject.kind == *kind && pattern.covers(subject, places),
        }
    }

    /// Returns whether the rule may be about `subject`, which is enough for an ask or deny rule.
    pub(crate) fn may_match(&self, subject: &Subject, places: &Places) -> bool {
        self.covers(subject, places)
            || match &self.pattern {
                Pattern::Command(pattern) => {
                    command::may_match(pattern, &subject.words.iter().map(|word| composed(word)).collect::<Vec<_>>())
                }
                Pattern::Tool(_) | Pattern::Host(_) => false,
                Pattern::Path(kind, pattern) => subject.kind == *kind && pattern.may_reach(subject, places),
            }
    }
}

/// Returns `text` in Unicode's composed form (NFC), in which rules and their subjects are compared. An `é` is one
/// character as most keyboards type it, and two in a file's name from macOS.
fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() { text.into() } else { text.nfc().collect() }
}
