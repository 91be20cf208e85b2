//! Matches paths against the rules that name some.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};

use super::{EXACTLY, composed};
use crate::findings::Subject;
use crate::places::{Places, UNKNOWN};
use crate::shell::ANY_DEPTH;
use crate::wildcard::{expands_to, may_share_a_match};

/// The most alternatives that a rule's `{a,b}` groups expand to. Any further group stands for anything.
const MAX_ALTERNATIVES: usize = 64;

#[derive(Debug)]
pub(super) struct PathPattern {
    matcher: GlobMatcher,
    /// The patterns that this one's `{a,b}` groups expand to.
    alternatives: Vec<String>,
    /// How many directories above the workspace the pattern starts. It has lost a `../` for each.
    levels_up: usize,
    /// Whether a wildcard in a command counts only for the files that it expands to now.
    is_exact: bool,
}

impl PathPattern {
    pub fn new(glob: &str) -> Result<Self, globset::Error> {
        let is_exact = glob.trim().ends_with(EXACTLY);
        let glob = glob.trim().strip_suffix(EXACTLY).unwrap_or(glob);
        let whole = glob.trim().trim_start_matches("./").trim_end_matches('/');
        let glob = whole.trim_start_matches("../");
        let levels_up = (whole.len() - glob.len()) / "../".len();
        // As in an ignore file, a bare name matches at any depth.
        let glob = if whole.contains('/') {
            glob.strip_suffix("/**").filter(|directory| !directory.is_empty()).unwrap_or(glob).to_owned()
        } else {
            format!("**/{glob}")
        };
        let matcher = GlobBuilder::new(&glob).literal_separator(true).build()?.compile_matcher();
        Ok(Self { matcher, alternatives: alternatives(glob), levels_up, is_exact })
    }

    /// Returns whether the pattern names the subject's path or a directory above it.
    pub fn covers(&self, subject: &Subject, places: &Places) -> bool {
        let Some(path) = self.comparable_path(subject, places) else { return false };
        Path::new(&*composed(&path.to_string_lossy())).ancestors().any(|path| self.matcher.is_match(path))
    }

    /// Returns whether the subject's wildcards may expand to something that the pattern names, or the subject is a tree
    /// that holds such a thing. What `**` may find in a tree does not count, or a rule for `*.lock` would stop every
    /// `rm -r`.
    pub fn may_reach(&self, subject: &Subject, places: &Places) -> bool {
        if !self.could_reach(subject, places) {
            return false;
        }
        let Some(paths) = self.is_exact.then(|| expansion(&subject.text, places)).flatten() else { return true };
        paths.into_iter().any(|text| {
            let found = Subject { text, words: Vec::new(), ..*subject };
            self.covers(&found, places) || found.is_tree && self.could_reach(&found, places)
        })
    }

    /// Does what [`Self::may_reach`] does, whichever files exist.
    fn could_reach(&self, subject: &Subject, places: &Places) -> bool {
        let is_wide = subject.is_tree || subject.text.contains(['*', '?', '[']);
        if !is_wide {
            return false;
        }
        let Some(path) = self.comparable_path(subject, places) else { return false };
        let path = composed(&path.to_string_lossy()).into_owned();
        // What a search finds to remove may be anywhere under its start.
        let path = path.split_once(ANY_DEPTH).filter(|_| subject.is_tree).map_or(&*path, |(start, _)| start);
        let names: Vec<&str> = path.trim_end_matches('/').split('/').filter(|name| *name != ".").collect();
        self.alternatives.iter().any(|rule| reaches(&rule.split('/').collect::<Vec<_>>(), &names, subject.is_tree))
    }

    /// Returns the subject's path in the form that the pattern uses: from the root, the home, the workspace or above it.
    fn comparable_path(&self, subject: &Subject, places: &Places) -> Option<PathBuf> {
        let glob = self.matcher.glob().glob();
        let shown = subject.text.as_str();
        let absolute = match (Path::new(shown).strip_prefix("~"), &places.home) {
            _ if shown.starts_with(UNKNOWN) => return None,
            (Ok(inner), Some(home)) => home.join(inner),
            _ => places.workspace.join(shown),
        };
        if self.levels_up > 0
            && let Some(start) = places.workspace.ancestors().nth(self.levels_up)
        {
            return Some(absolute.strip_prefix(start).unwrap_or(Path::new(shown)).to_owned());
        }
        Some(match places.home.as_ref().and_then(|home| absolute.strip_prefix(home).ok()) {
            Some(inner) if glob.starts_with("~/") => Path::new("~").join(inner),
            _ if glob.starts_with('/') => absolute,
            _ => shown.into(),
        })
    }
}

/// Lists the paths that the wildcards of `pattern` expand to, if it lies in the workspace and that can be told.
fn expansion(pattern: &str, places: &Places) -> Option<Vec<String>> {
    if pattern.starts_with(['/', '~'])
        || pattern.contains(UNKNOWN)
        || pattern.contains(ANY_DEPTH)
        || pattern.contains("**")
    {
        return None;
    }
    let mut paths = vec![PathBuf::new()];
    for part in pattern.split('/') {
        if !part.contains(['*', '?', '[']) {
            paths.iter_mut().for_each(|path| path.push(part));
            continue;
        }
        let mut found = Vec::new();
        for directory in &paths {
            let names = places.facts.names(directory)?.into_iter().map(|(name, _)| name);
            found.extend(
                names.filter(|name| expands_to(part, &name.to_string_lossy())).map(|name| directory.join(name)),
            );
        }
        paths = found;
    }
    Some(paths.iter().map(|path| path.to_string_lossy().into_owned()).collect())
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
