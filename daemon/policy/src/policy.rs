//! Decides whether an action runs, asks or is refused, from its findings and the session's settings.
//!
//! Refusals come first (mode, deny rules, profile), and no allow rule lifts them. Nothing lets `critical` run unasked.

use std::collections::BTreeSet;
use std::path::Path;

use crate::access::{self, Access};
use crate::findings::{Concern, Finding, Findings, SubjectKind, quote};
use crate::places::Location;
use crate::{Allowances, Autonomy, Decision, Harm, Level, Mode, Places, Profile, Rule, Rules, contained, fetch, shell};

/// The most reasons that a verdict gives.
const MAX_REASONS: usize = 8;
/// How much of a command is searched for its first two words. It is more than a reason can quote.
const KIND_BYTES: usize = 512;

/// Everything that decides a session's verdicts.
#[derive(Clone, Debug)]
pub struct Policy {
    /// Whether the session may change anything.
    pub mode: Mode,
    /// The level from which actions need approval.
    pub autonomy: Autonomy,
    /// How tightly the session is confined.
    pub profile: Profile,
    /// The user's own allow, ask and deny rules.
    pub rules: Rules,
    /// What the hardened profiles allow after all.
    pub allowances: Allowances,
    /// The directories that paths are judged against.
    pub places: Places,
}

/// Something an agent wants to do. Paths are absolute or relative to the workspace, which is also the default `cwd`.
#[derive(Clone, Copy, Debug)]
pub enum Action<'a> {
    /// Runs a shell command.
    Shell {
        /// The command, as bash is given it.
        command: &'a str,
        /// The directory that the command starts in.
        cwd: Option<&'a Path>,
        /// Whether the command goes on as a job after the call returns.
        background: bool,
    },
    /// Reads a file.
    Read {
        /// The file that is read.
        path: &'a Path,
    },
    /// Creates or changes a file.
    Write {
        /// The file that is written.
        path: &'a Path,
    },
    /// Replaces all of a file, or deletes it. If checkpoints are taken, the file is saved first even if it is ignored.
    Replace {
        /// The file that is replaced or deleted.
        path: &'a Path,
    },
    /// Opens an interactive terminal.
    OpenTerminal {
        /// The command line to run in it, or `None` for a shell.
        command: Option<&'a str>,
        /// The directory that the terminal starts in.
        cwd: Option<&'a Path>,
    },
    /// Types into a terminal.
    TerminalInput {
        /// What is typed. For a shell it must be the whole line so far, in however many pieces that was sent.
        text: &'a str,
        /// The working directory of the program that reads the input.
        cwd: Option<&'a Path>,
        /// Whether the program that reads the input is a shell.
        shell: bool,
    },
    /// Has a program evaluate code, such as a debugger's expression.
    Code {
        /// The code to evaluate.
        text: &'a str,
    },
    /// Fetches a web page.
    Fetch {
        /// Its `HOST:PORT`, with a name in lower case and with no final dot.
        target: &'a str,
        /// Whether the session's sandbox would ask before it let a command reach that host.
        is_unlisted: bool,
    },
    /// Calls a tool whose level is given rather than read from its arguments.
    Tool {
        /// The name that `tool:` rules match.
        name: &'a str,
        /// The level of every call of the tool.
        level: Level,
    },
}

/// The policy's answer about one action.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    /// The highest level of any part of the action.
    pub level: Level,
    /// Whether the action runs, asks or is refused.
    pub decision: Decision,
    /// The reasons for the decision, of which there is at least one, with the deciding one first. They quote the
    /// action, so they need masking as it does.
    pub reasons: Vec<String>,
    /// What "allow for this session" would cover, in words that a person can read. It is `None` for a `critical`
    /// action, which asks every time.
    pub session_key: Option<String>,
    /// Whether the action is seen to write or delete a path.
    pub writes: bool,
    /// Where the harm of the action's `high` and `critical` parts would fall. It is empty below `high`.
    pub harms: BTreeSet<Harm>,
}

impl Policy {
    /// Makes a policy with the default settings and no rules.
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

    /// Decides whether `action` runs, asks or is refused. Nothing is run to find out.
    pub fn judge(&self, action: Action<'_>) -> Verdict {
        let findings = self.examine(action);
        let level = findings.level();
        let refusals = self.refusals(&findings);
        let questions = self.questions(action, &findings);
        let decision = if !refusals.is_empty() {
            Decision::Refuse
        } else if !questions.is_empty() || (self.asks_at(level) && self.needs_approval(action, &findings)) {
            Decision::Ask
        } else {
            Decision::Run
        };
        let session_key = match level {
            Level::Critical => None,
            Level::Ordinary if matches!(action, Action::Fetch { .. }) => Some(exact_key(action)),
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
            let is_contained = findings.list.iter().any(|finding| self.contains(action, finding));
            reasons.insert(0, if is_contained { contained::REASON } else { "an allow rule covers it" }.to_owned());
        }
        let writes = findings.subjects.iter().any(|subject| subject.kind == SubjectKind::Write);
        let harms = findings.list.iter().filter_map(|finding| finding.harm).collect();
        Verdict { level, decision, reasons, session_key, writes, harms }
    }

    /// Decides about an action that is to run outside the session's sandbox. Unless it is refused, it always asks.
    pub fn judge_outside_sandbox(&self, action: Action<'_>) -> Verdict {
        let profile = if self.profile.is_hardened() { Profile::HardenedLocal } else { Profile::Standard };
        let rules = Rules { allow: Vec::new(), ..self.rules.clone() };
        let mut verdict = Self { profile, rules, ..self.clone() }.judge(action);
        verdict.level = verdict.level.max(Level::High);
        verdict.session_key = verdict.session_key.map(|_| format!("outside the sandbox, {}", exact_key(action)));

        if self.mode != Mode::Agent {
            verdict.decision = Decision::Refuse;
            verdict.reasons = vec![format!("{} mode runs nothing outside the sandbox", self.mode)];
        } else if verdict.decision != Decision::Refuse {
            verdict.decision = Decision::Ask;
            verdict.reasons.insert(0, "it runs outside the sandbox, with your files and your network".to_owned());
        }
        verdict
    }

    /// Collects the findings about `action`, which depend on no setting but the places.
    fn examine(&self, action: Action<'_>) -> Findings {
        let mut findings = Findings::default();
        let places = &self.places;
        match action {
            Action::Shell { command, cwd, background } => {
                if background {
                    findings.add_concern(Concern::Background, "runs in the background");
                }
                shell::examine(&mut findings, places, command, self.locate(cwd));
            }
            Action::Read { path } => access::judge(&mut findings, places, Access::Read, &self.locate(Some(path))),
            Action::Write { path } => access::judge(&mut findings, places, Access::Write, &self.locate(Some(path))),
            Action::Replace { path } => access::judge(&mut findings, places, Access::Replace, &self.locate(Some(path))),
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
            Action::Fetch { target, .. } => fetch::examine(&mut findings, target),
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

    /// Returns the reasons to refuse the action, from the deny rules, the mode and the profile.
    fn refusals(&self, findings: &Findings) -> Vec<String> {
        let mut refusals: Vec<String> = self.rule_reasons(&self.rules.deny, findings, "is denied by").collect();
        if self.mode != Mode::Agent && findings.level() > Level::ReadOnly {
            refusals.push(self.mode.refusal());
        }
        if self.profile.is_hardened() {
            refusals.extend(findings.list.iter().filter_map(|finding| {
                let key = self.allowances.missing_for(finding)?;
                Some(format!("{}; {} refuses that unless hardened.{key} is set", finding.reason, self.profile))
            }));
        }
        refusals
    }

    /// Returns the reasons to ask about the action whatever its level.
    fn questions(&self, action: Action<'_>, findings: &Findings) -> Vec<String> {
        let mut questions: Vec<_> = self.rule_reasons(&self.rules.ask, findings, "needs approval by").collect();
        if let Action::Fetch { target, is_unlisted: true } = action {
            questions.push(format!("`sandbox.allow_hosts` does not list {target}"));
        }
        questions
    }

    /// Returns whether the autonomy asks about some finding that no allow rule covers.
    fn needs_approval(&self, action: Action<'_>, findings: &Findings) -> bool {
        // A command comes before the subjects inside it, and its rule covers them.
        let mut allowed: Vec<bool> = Vec::new();
        for subject in &findings.subjects {
            let is_covered = || self.rules.allow.iter().any(|rule| rule.covers(subject, &self.places));
            allowed.push(subject.parent.is_some_and(|parent| allowed[parent]) || is_covered());
        }
        let is_waived =
            |finding: &Finding| finding.level < Level::Critical && finding.subject.is_some_and(|index| allowed[index]);
        let level = |finding: &Finding| if self.contains(action, finding) { Level::Ordinary } else { finding.level };
        findings.list.iter().any(|finding| self.asks_at(level(finding)) && !is_waived(finding))
    }

    fn asks_at(&self, level: Level) -> bool {
        let lowest_asked = match self.autonomy {
            Autonomy::Conservative => Level::Ordinary,
            Autonomy::Balanced => Level::High,
            Autonomy::Full => Level::Critical,
        };
        level >= lowest_asked
    }

    /// Returns a reason for each of `rules` that may be about some subject of the action.
    fn rule_reasons(&self, rules: &[Rule], findings: &Findings, verb: &str) -> impl Iterator<Item = String> {
        rules.iter().filter_map(move |rule| {
            let subject = findings.subjects.iter().find(|subject| rule.may_match(subject, &self.places))?;
            Some(format!("{} {verb} the rule {}", quote(&subject.text), quote(rule.as_str())))
        })
    }
}

/// Returns a session key that covers everyday work of the same kind: any edit, or the same programs and subcommands.
fn kind_key(action: Action<'_>, findings: &Findings) -> String {
    let changes = findings.list.iter().filter(|finding| finding.level == Level::Ordinary);
    let mut kinds = BTreeSet::new();
    let mut is_exact = false;
    for finding in changes {
        match findings.actor(finding.subject) {
            Some(actor) => {
                kinds.insert(quote(first_two_words(actor)));
            }
            None if finding.subject.is_some() => {
                kinds.insert("file edits".to_owned());
            }
            None => is_exact = true,
        }
    }
    if is_exact {
        kinds.insert(exact_key(action));
    }
    format!("ordinary {}", Vec::from_iter(kinds).join(", "))
}

fn first_two_words(command: &str) -> &str {
    let start = &command[..command.floor_char_boundary(KIND_BYTES)];
    start.match_indices(' ').nth(1).map_or(start, |(end, _)| &start[..end])
}

/// Returns a session key that covers this very action and no other.
fn exact_key(action: Action<'_>) -> String {
    let within = |cwd: Option<&Path>| cwd.map(|cwd| format!(" in {cwd:?}")).unwrap_or_default();
    match action {
        Action::Shell { command, cwd, .. } => format!("running{}: {}", within(cwd), command.trim()),
        Action::Read { path } => format!("reading {}", path.display()),
        Action::Write { path } | Action::Replace { path } => format!("writing {}", path.display()),
        Action::OpenTerminal { command, cwd } => {
            format!("a terminal{}: {}", within(cwd), command.unwrap_or("shell"))
        }
        Action::TerminalInput { text, cwd, .. } => {
            format!("typing{}: {}", within(cwd), text.trim())
        }
        Action::Code { text } => format!("evaluating: {}", text.trim()),
        Action::Fetch { target, .. } => format!("fetching from {target}"),
        Action::Tool { name, .. } => format!("the tool {name}"),
    }
}
