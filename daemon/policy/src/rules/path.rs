//! Matches paths against the rules that name some.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};

use crate::findings::Subject;
use crate::places::{Places, UNKNOWN};
use crate::shell::ANY_DEPTH;
use crate::wildcard::may_share_a_match;

/// The most alternatives that a rule's `{a,b}` groups expand to. Any further group stands for anything.
const MAX_ALTERNATIVES: usize = 64;

#[derive(Debug)]
pub(super) struct PathPattern {
    matcher: GlobMatcher,
    /// The patterns that this one's `{a,b}` groups expand to.
    alternatives: Vec<String>,
}

impl PathPattern {
    pub fn new(glob: &str) -> Result<Self, globset::Error> {
        let glob = glob.trim().trim_start_matches("./").trim_end_matches('/');
        // As in an ignore file, a bare name matches at any depth.
        let glob = if glob.contains('/') {
            glob.strip_suffix("/**").filter(|directory| !directory.is_empty()).unwrap_or(glob).to_owned()
        } else {
            format!("**/{glob}")
        };
        let matcher = GlobBuilder::new(&glob).literal_separator(true).build()?.compile_matcher();
        Ok(Self { matcher, alternatives: alternatives(glob) })
    }

    /// Returns whether the pattern names the subject's path or a directory above it.
    pub fn covers(&self, subject: &Subject, places: &Places) -> bool {
        self.comparable_path(subject, places)
            .is_some_and(|path| path.ancestors().any(|path| self.matcher.is_match(path)))
    }

    /// Returns whether the subject's wildcards may expand to something that the pattern names, or the subject is a tree
    /// that holds such a thing. What `**` may find in a tree does not count, or a rule for `*.lock` would stop every
    /// `rm -r`.
    pub fn may_reach(&self, subject: &Subject, places: &Places) -> bool {
        let is_wide = subject.is_tree || subject.text.contains(['*', '?', '[']);
        if !is_wide {
            return false;
        }
        let Some(path) = self.comparable_path(subject, places) else { return false };
        let path = path.to_string_lossy();
        // What a search finds to remove may be anywhere under its start.
        let path = path.split_once(ANY_DEPTH).filter(|_| subject.is_tree).map_or(&*path, |(start, _)| start);
        let names: Vec<&str> = path.trim_end_matches('/').split('/').filter(|name| *name != ".").collect();
        self.alternatives.iter().any(|rule| reaches(&rule.split('/').collect::<Vec<_>>(), &names, subject.is_tree))
    }

    /// Returns the subject's path in the form that the pattern uses: from the root, the home or the workspace.
    fn comparable_path(&self, subject: &Subject, places: &Places) -> Option<PathBuf> {
        let glob = self.matcher.glob().glob();
        let shown = subject.text.as_str();
        let absolute = match (Path::new(shown).strip_prefix("~"), &places.home) {
            _ if shown.starts_with(UNKNOWN) => return None,
            (Ok(inner), Some(home)) => home.join(inner),
            _ => places.workspace.join(shown),
        };
        Some(match places.home.as_ref().and_then(|home| absolute.strip_prefix(home).ok()) {
            Some(inner) if glob.starts_with("~/") => Path::new("~").join(inner),
            _ if glob.starts_with('/') => absolute,
            _ => shown.into(),
        })
    }
}

/// Returns whether a path whose parts are `names`, which may hold wildcards, can match the parts of `rule`.
fn reaches(rule: &[&str], names: &[&str], is_tree: bool) -> bool {
    // For each number of the rule's parts, whether the names so far can have met exactly that many.
    let mut reached: Vec<bool> = (0..=rule.len()).map(|count| count == 0).collect();
    for (depth, name) in names.iter().enumerate() {
        // Without this exception `src/*/a.md` would match `*.db`, by way of a directory called `b.db`.
        let is_far_fetched = |part: &str| depth + 1 < names.len() && name.contains('*') && part.starts_with("*.");
        for (index, part) in rule.iter().enumerate() {
            reached[index + 1] |= reached[index] && *part == "**";
        }
        for (index, part) in rule.iter().enumerate().rev() {
            reached[index + 1] |=
                reached[index] && (*part == "**" || may_share_a_match(name, part) && !is_far_fetched(part));
            reached[index] &= *part == "**";
        }
    }
    let fixed = rule.iter().take_while(|part| **part != "**").count();
    reached[rule.len()] || (is_tree && fixed > 0 && reached.get(names.len()) == Some(&true) && names.len() <= fixed)
}

/// Expands the `{a,b}` groups of `glob`.
fn alternatives(glob: String) -> Vec<String> {
    let mut pending = vec![glob];
    let mut done = Vec::new();
    while let Some(glob) = pending.pop() {
        let Some((open, close)) = glob.find('}').and_then(|close| Some((glob[..close].rfind('{')?, close))) else {
            done.push(glob);
            continue;
        };
        let choices = if pending.len() + done.len() < MAX_ALTERNATIVES { &glob[open + 1..close] } else { "*" };
        pending.extend(choices.split(',').map(|choice| [&glob[..open], choice, &glob[close + 1..]].concat()));
    }
    done
}
