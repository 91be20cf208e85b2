//! The user's own allow, ask and deny rules.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use serde::{Deserialize, Serialize};

use crate::findings::{Subject, SubjectKind};
use crate::places::{Places, UNKNOWN};
use crate::wildcard;

/// A longer rule is an error.
const MAX_RULE_BYTES: usize = 1024;

/// Deny beats ask, and ask beats allow.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rules {
    pub allow: Vec<Rule>,
    pub ask: Vec<Rule>,
    pub deny: Vec<Rule>,
}

/// One command (`git push *`), or `read:GLOB`, `write:GLOB` or `tool:NAME`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Rule {
    source: String,
    pattern: Pattern,
}

#[derive(Clone, Debug)]
enum Pattern {
    Command(String),
    Tool(String),
    Path(SubjectKind, GlobMatcher),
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
        let path = |kind, glob: &str| {
            let glob = glob.trim().trim_start_matches("./").trim_end_matches('/');
            // As in an ignore file, a bare name matches at any depth.
            let glob = if glob.contains('/') { glob.to_owned() } else { format!("**/{glob}") };
            match GlobBuilder::new(&glob).literal_separator(true).build() {
                Ok(glob) => Ok(Pattern::Path(kind, glob.compile_matcher())),
                Err(error) => Err(RuleError::Glob(source.clone(), error.kind().clone())),
            }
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
        let text = subject.text.as_str();
        match &self.pattern {
            Pattern::Command(pattern) => {
                let bare = pattern.strip_suffix(" *").unwrap_or(pattern);
                subject.kind == SubjectKind::Command
                    && (wildcard::matches(pattern, text) || wildcard::matches(bare, text))
            }
            Pattern::Tool(pattern) => subject.kind == SubjectKind::Tool && wildcard::matches(pattern, text),
            Pattern::Path(kind, glob) => {
                subject.kind == *kind
                    && !text.starts_with(UNKNOWN)
                    && spelled_like(glob.glob().glob(), text, places).ancestors().any(|path| glob.is_match(path))
            }
        }
    }

    /// Whether the rule is about `subject`, as is enough to ask or deny: the program may be in any directory, and
    /// more arguments may stand between and after the rule's.
    pub(crate) fn touches(&self, subject: &Subject, places: &Places) -> bool {
        let (Pattern::Command(pattern), SubjectKind::Command) = (&self.pattern, subject.kind) else {
            return self.covers(subject, places);
        };
        let (mut wanted, mut words) = (pattern.split(' '), subject.text.split(' '));
        let (program, name) = (wanted.next().unwrap_or_default(), words.next().unwrap_or_default());
        let is_program = [name, name.rsplit('/').next().unwrap_or(name)].iter().any(|n| wildcard::matches(program, n));
        self.covers(subject, places)
            || (is_program && wanted.all(|part| part == "*" || words.any(|word| wildcard::matches(part, word))))
    }
}

/// A path that [`Places::show`] gave, from the root or the home if that is where `glob` starts.
fn spelled_like(glob: &str, shown: &str, places: &Places) -> PathBuf {
    let absolute = match (Path::new(shown).strip_prefix("~"), &places.home) {
        (Ok(inner), Some(home)) => home.join(inner),
        _ => places.workspace.join(shown),
    };
    match places.home.as_ref().and_then(|home| absolute.strip_prefix(home).ok()) {
        Some(inner) if glob.starts_with("~/") => Path::new("~").join(inner),
        _ if glob.starts_with('/') => absolute,
        _ => shown.into(),
    }
}
