//! Turns what an action does into what happens to it.
//!
//! Refusals come first (mode, deny rules, profile), and no allow rule lifts them. Nothing lets `critical` run unasked.

use std::collections::BTreeSet;
use std::path::Path;

use crate::access::{self, Access};
use crate::findings::{Concern, Finding, Findings, SubjectKind, quote};
use crate::places::Location;
use crate::{Allowances, Autonomy, Decision, Level, Mode, Places, Profile, Rule, Rules, shell};

/// A verdict gives no more reasons than this.
const MAX_REASONS: usize = 8;
/// A command's kind is read from this much of it, which is more than can be quoted.
const KIND_BYTES: usize = 512;

/// Everything that decides a session's verdicts.
#[derive(Clone, Debug)]
pub struct Policy {
    pub mode: Mode,
    pub autonomy: Autonomy,
    pub profile: Profile,
    pub rules: Rules,
    pub allowances: Allowances,
    pub places: Places,
}

/// Something an agent wants to do. Paths are absolute or relative to the workspace, which is also the default `cwd`.
#[derive(Clone, Copy, Debug)]
pub enum Action<'a> {
    Shell {
        command: &'a str,
        cwd: Option<&'a Path>,
        background: bool,
    },
    Read {
        path: &'a Path,
    },
    Write {
        path: &'a Path,
    },
    /// Opens a terminal on a command line or, with none, on a shell.
    OpenTerminal {
        command: Option<&'a str>,
        cwd: Option<&'a Path>,
    },
    /// Types into a terminal. For a `shell`, `text` must be the whole line so far, however it was sent.
    TerminalInput {
        text: &'a str,
        cwd: Option<&'a Path>,
        shell: bool,
    },
    /// Code for a program to evaluate, such as a debugger's expression.
    Code {
        text: &'a str,
    },
    /// A tool whose level is given rather than read from its arguments.
    Tool {
        name: &'a str,
        level: Level,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub level: Level,
    pub decision: Decision,
    /// Never empty, and the deciding one is first. They quote the action, so they need masking like it.
    pub reasons: Vec<String>,
    /// What "allow for this session" would cover, in words that a person can read. None for `critical`.
    pub session_key: Option<String>,
    /// Whether it is seen to write or delete a path.
    pub writes: bool,
}

impl Policy {
    /// The default settings, with no rules.
    pub fn new(places: Places) -> Self {
        Self {
            mode: Mode::default(),
            autonomy: Autonomy::default(),
            profile: Profile::default(),
            rules: Rules::default(),
            allowances: Allowances::default(),
            places,
        }
    }

    pub fn judge(&self, action: Action<'_>) -> Verdict {
        let findings = self.examine(action);
        let level = findings.level();
        let (refusals, questions) = (self.refusals(&findings), self.questions(action, &findings));
        let decision = if !refusals.is_empty() {
            Decision::Refuse
        } else if !questions.is_empty() || (self.asks_at(level) && self.needs_approval(&findings)) {
            Decision::Ask
        } else {
            Decision::Run
        };
        let session_key = match level {
            Level::Critical => None,
            Level::Ordinary if questions.is_empty() => Some(kind_key(action, &findings)),
            Level::ReadOnly | Level::Ordinary | Level::High => Some(exact_key(action)),
        };
        let strictest = findings.list.iter().filter(|finding| finding.level == level && finding.concern.is_none());
        let mut reasons: Vec<String> = Vec::new();
        let stated = if decision == Decision::Refuse { refusals } else { questions };
        for reason in stated.into_iter().chain(strictest.map(|finding| finding.reason.clone())) {
            if reasons.len() < MAX_REASONS && !reasons.iter().any(|given| given.starts_with(&reason)) {
                reasons.push(reason);
            }
        }
        if reasons.is_empty() {
            reasons.push("it changes nothing".to_owned());
        }
        if decision == Decision::Run && self.asks_at(level) {
            reasons.insert(0, "an allow rule covers it".to_owned());
        }
        let writes = findings.subjects.iter().any(|subject| subject.kind == SubjectKind::Write);
        Verdict { level, decision, reasons, session_key, writes }
    }

    fn examine(&self, action: Action<'_>) -> Findings {
        let (mut findings, places) = (Findings::default(), &self.places);
        match action {
            Action::Shell { command, cwd, background } => {
                if background {
                    findings.concern(Concern::Background, "runs in the background");
                }
                shell::examine(&mut findings, places, command, self.locate(cwd));
            }
            Action::Read { path } => access::judge(&mut findings, places, Access::Read, &self.locate(Some(path))),
            Action::Write { path } => access::judge(&mut findings, places, Access::Write, &self.locate(Some(path))),
            Action::OpenTerminal { command, cwd } => {
                findings.enter(SubjectKind::Tool, "terminal".to_owned());
                findings.add(Level::Ordinary, "opens an interactive program");
                findings.current = None;
                shell::examine(&mut findings, places, command.unwrap_or_default(), self.locate(cwd));
            }
            Action::TerminalInput { text, cwd, shell: true } => {
                shell::examine_typed(&mut findings, places, text, self.locate(cwd));
            }
            Action::TerminalInput { text, cwd, shell: false } => {
                findings.enter(SubjectKind::Tool, "terminal".to_owned());
                findings.add(Level::Ordinary, "types into a running program");
                findings.current = None;
                shell::examine_code(&mut findings, places, text, self.locate(cwd));
            }
            Action::Code { text } => shell::examine_code(&mut findings, places, text, self.locate(None)),
            Action::Tool { name, level } => {
                findings.enter(SubjectKind::Tool, name.to_owned());
                findings.add(level, &format!("is a tool of level {level}"));
            }
        }
        findings
    }

    fn locate(&self, path: Option<&Path>) -> Location {
        self.places.locate(&self.places.root(), &path.map(Path::to_string_lossy).unwrap_or_default())
    }

    fn refusals(&self, findings: &Findings) -> Vec<String> {
        let mut refusals: Vec<String> = self.touching(&self.rules.deny, findings, "is denied by").collect();
        if self.mode != Mode::Agent && findings.level() > Level::ReadOnly {
            refusals.push(format!("{} mode allows only what provably changes nothing", self.mode));
        }
        if self.profile != Profile::Standard {
            refusals.extend(findings.list.iter().filter_map(|finding| {
                let key = self.allowances.missing_for(finding)?;
                Some(format!("{}; {} refuses that unless hardened.{key} is set", finding.reason, self.profile))
            }));
        }
        refusals
    }

    /// Reasons to ask whatever the level.
    fn questions(&self, action: Action<'_>, findings: &Findings) -> Vec<String> {
        let mut questions: Vec<String> = self.touching(&self.rules.ask, findings, "needs approval by").collect();
        if self.profile == Profile::SandboxedLocal && matches!(action, Action::OpenTerminal { .. }) {
            questions.push("an interactive terminal runs outside the sandbox".to_owned());
        }
        questions
    }

    /// Whether the autonomy asks about some finding that no allow rule covers.
    fn needs_approval(&self, findings: &Findings) -> bool {
        // A command comes before the subjects inside it, and its rule covers them.
        let mut allowed: Vec<bool> = Vec::new();
        for subject in &findings.subjects {
            let is_covered = || self.rules.allow.iter().any(|rule| rule.covers(subject, &self.places));
            allowed.push(subject.parent.is_some_and(|parent| allowed[parent]) || is_covered());
        }
        let is_waived =
            |finding: &Finding| finding.level < Level::Critical && finding.subject.is_some_and(|index| allowed[index]);
        findings.list.iter().any(|finding| self.asks_at(finding.level) && !is_waived(finding))
    }

    fn asks_at(&self, level: Level) -> bool {
        level
            >= match self.autonomy {
                Autonomy::Conservative => Level::Ordinary,
                Autonomy::Balanced => Level::High,
                Autonomy::Full => Level::Critical,
            }
    }

    fn touching(&self, rules: &[Rule], findings: &Findings, verb: &str) -> impl Iterator<Item = String> {
        rules.iter().filter_map(move |rule| {
            let subject = findings.subjects.iter().find(|subject| rule.touches(subject, &self.places))?;
            Some(format!("{} {verb} the rule {}", quote(&subject.text), quote(rule.as_str())))
        })
    }
}

/// Covers everyday work of the same kind: any edit, or the same programs and subcommands.
fn kind_key(action: Action<'_>, findings: &Findings) -> String {
    let changes = findings.list.iter().filter(|finding| finding.level == Level::Ordinary);
    let (mut kinds, mut is_exact) = (BTreeSet::new(), false);
    for finding in changes {
        match findings.actor(finding.subject) {
            Some(actor) => drop(kinds.insert(quote(first_two_words(actor)))),
            None if finding.subject.is_some() => drop(kinds.insert("file edits".to_owned())),
            None => is_exact = true,
        }
    }
    kinds.extend(is_exact.then(|| exact_key(action)));
    format!("ordinary {}", Vec::from_iter(kinds).join(", "))
}

fn first_two_words(command: &str) -> &str {
    let start = &command[..command.floor_char_boundary(KIND_BYTES)];
    start.match_indices(' ').nth(1).map_or(start, |(end, _)| &start[..end])
}

/// Covers this very action and no other.
fn exact_key(action: Action<'_>) -> String {
    let within = |cwd: Option<&Path>| cwd.map(|cwd| format!(" in {cwd:?}")).unwrap_or_default();
    match action {
        Action::Shell { command, cwd, .. } => format!("running{}: {}", within(cwd), command.trim()),
        Action::Read { path } => format!("reading {}", path.display()),
        Action::Write { path } => format!("writing {}", path.display()),
        Action::OpenTerminal { command, cwd } => {
            format!("a terminal{}: {}", within(cwd), command.unwrap_or("shell"))
        }
        Action::TerminalInput { text, cwd, .. } => {
            format!("typing{}: {}", within(cwd), text.trim())
        }
        Action::Code { text } => format!("evaluating: {}", text.trim()),
        Action::Tool { name, .. } => format!("the tool {name}"),
    }
}
