//! The options that several commands share.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use grinta_proto::v1::{Autonomy, CreateRequest, Mode, Profile, SessionOptions};
use jiff::{Span, SpanRelativeTo};

use crate::connection::idempotency_key;
use crate::environment;
use crate::error::Result;

/// How a new session is set up. Each option overrides the config file.
#[derive(clap::Args, Clone, Debug, Default, PartialEq)]
#[command(next_help_heading = "Session options", about = None, long_about = None)]
pub struct SessionArgs {
    /// Work in DIR instead of the current directory
    #[arg(short = 'C', value_name = "DIR")]
    pub directory: Option<PathBuf>,
    /// A name that stands for the session wherever its id does
    #[arg(long)]
    pub name: Option<String>,
    /// The model, such as anthropic/NAME, openai/NAME, ollama/NAME or compatible/NAME; with --agent, its own name for one
    #[arg(long, value_name = "PROVIDER/NAME")]
    pub model: Option<String>,
    /// Where the model is served; it includes /v1, except for anthropic/
    #[arg(long, value_name = "URL")]
    pub base_url: Option<String>,
    /// Supervise a third-party agent, such as opencode or codex, in place of Grinta's own
    #[arg(long, value_name = "NAME")]
    pub agent: Option<String>,
    /// What the agent may do; plan and chat only read
    #[arg(long, value_parser = mode())]
    pub mode: Option<Mode>,
    /// How much runs without approval
    #[arg(long, value_parser = autonomy())]
    pub autonomy: Option<Autonomy>,
    /// What is refused outright, and whether commands run in a sandbox
    #[arg(long, value_parser = profile())]
    pub profile: Option<Profile>,
    /// Stop a turn after this many model requests
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub max_steps: Option<u32>,
    /// Stop a turn once it has spent this much
    #[arg(long, value_name = "DOLLARS", value_parser = parse_dollars)]
    pub max_cost: Option<f64>,
    /// Fail a turn that lasts longer than this, such as 90s, 20m or 2h; time in the queue does not count
    #[arg(long, value_name = "DURATION", value_parser = parse_milliseconds)]
    pub max_time: Option<u64>,
    /// Work in a new git worktree and branch, beside whatever holds this directory
    #[arg(long)]
    pub worktree: bool,
    /// Start the worktree from this branch, tag or commit [default: HEAD]
    #[arg(long, value_name = "REF", requires = "worktree")]
    pub base: Option<String>,
    /// Name the worktree's branch [default: from the name or the prompt]
    #[arg(long, value_name = "NAME", requires = "worktree")]
    pub branch: Option<String>,
    /// Finish a turn only once this shell command succeeds; its failures go back to the agent
    #[arg(long, value_name = "COMMAND")]
    pub check: Option<String>,
    /// Fail the turn once the check has failed this often [default: 3]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub check_attempts: Option<u32>,
    /// Stop a run of the check after this long, such as 90s or 2h [default: 30m]
    #[arg(long, value_name = "DURATION", value_parser = parse_seconds)]
    pub check_timeout: Option<u32>,
    /// Leave the session's processes running when a turn ends
    #[arg(long)]
    pub keep_alive: bool,
    #[command(flatten)]
    pub limits: LimitArgs,
}

/// What all the processes of a new session may use between them.
#[derive(clap::Args, Clone, Debug, Default, PartialEq)]
#[command(about = None, long_about = None)]
pub struct LimitArgs {
    /// The most memory for all the session's processes, such as 8G or 512M
    #[arg(long, value_name = "SIZE")]
    max_memory: Option<String>,
    /// The most processes and threads that the session may have at once
    #[arg(long, value_name = "N")]
    max_processes: Option<u32>,
    /// How many CPUs' worth of time the session's processes get, such as 2 or 0.5
    #[arg(long, value_name = "N")]
    max_cpus: Option<f64>,
}

impl SessionArgs {
    /// Returns the canonical path of the directory to work in.
    pub fn workspace(&self) -> Result<String> {
        environment::workspace(self.directory.as_deref())
    }

    pub fn options(&self) -> SessionOptions {
        SessionOptions {
            model: self.model.clone(),
            base_url: self.base_url.clone(),
            agent: self.agent.clone(),
            mode: self.mode.unwrap_or_default().into(),
            autonomy: self.autonomy.unwrap_or_default().into(),
            profile: self.profile.unwrap_or_default().into(),
            max_steps: self.max_steps,
            max_cost: self.max_cost,
            max_time_ms: self.max_time,
            queue: false,
            after: Vec::new(),
            unattended: false,
            keep_alive: self.keep_alive,
            interactive: false,
            worktree: self.worktree,
            max_memory: self.limits.max_memory.clone(),
            max_processes: self.limits.max_processes,
            max_cpus: self.limits.max_cpus,
            base: self.base.clone(),
            branch: self.branch.clone(),
            check: self.check.clone(),
            check_attempts: self.check_attempts,
            check_timeout_seconds: self.check_timeout,
        }
    }

    /// Returns a request for a session with no prompt. It has a fresh idempotency key, so it is safe to repeat.
    pub fn create_request(&self) -> Result<CreateRequest> {
        Ok(CreateRequest {
            workspace: self.workspace()?,
            name: self.name.clone().unwrap_or_default(),
            environment: Some(environment::current()),
            limits: environment::limits(),
            options: Some(self.options()),
            idempotency_key: idempotency_key(),
            ..CreateRequest::default()
        })
    }
}

/// The name of each mode on the command line and in the terminal UI.
pub const MODES: &[(&str, Mode)] = &[("agent", Mode::Agent), ("plan", Mode::Plan), ("chat", Mode::Chat)];

/// The name of each autonomy on the command line and in the terminal UI.
pub const AUTONOMIES: &[(&str, Autonomy)] =
    &[("conservative", Autonomy::Conservative), ("balanced", Autonomy::Balanced), ("full", Autonomy::Full)];

/// The name of each profile on the command line.
pub const PROFILES: &[(&str, Profile)] = &[
    ("standard", Profile::Standard),
    ("contained", Profile::Contained),
    ("hardened_local", Profile::HardenedLocal),
    ("sandboxed_local", Profile::SandboxedLocal),
];

pub fn mode() -> impl TypedValueParser<Value = Mode> {
    one_of(MODES)
}

pub fn autonomy() -> impl TypedValueParser<Value = Autonomy> {
    one_of(AUTONOMIES)
}

pub fn profile() -> impl TypedValueParser<Value = Profile> {
    one_of(PROFILES)
}

/// Parses an option into one of the API's enums, which clap cannot derive for.
pub fn one_of<T: Copy + Send + Sync>(choices: &'static [(&'static str, T)]) -> impl TypedValueParser<Value = T> {
    let names = PossibleValuesParser::new(choices.iter().map(|(name, _)| name));
    names.map(|given| {
        let (_, value) = choices.iter().find(|(name, _)| *name == given).expect("clap checked the name");
        *value
    })
}

/// Parses a length of time with its unit, such as `20m`.
pub fn parse_duration(text: &str) -> Option<Duration> {
    text.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
}

/// Parses a length of time that is above 0 into milliseconds.
pub fn parse_milliseconds(text: &str) -> Result<u64, &'static str> {
    let ms = parse_duration(text).and_then(|duration| u64::try_from(duration.as_millis()).ok());
    ms.filter(|ms| *ms > 0).ok_or("expected a time above 0 with its unit, such as 90s, 20m or 2h")
}

/// Parses a length of time into whole seconds, rounded up.
fn parse_seconds(text: &str) -> Result<u32, &'static str> {
    Ok(u32::try_from(parse_milliseconds(text)?.div_ceil(1000)).unwrap_or(u32::MAX))
}

fn parse_dollars(text: &str) -> Result<f64, &'static str> {
    let amount = text.strip_prefix('$').unwrap_or(text).parse::<f64>().ok();
    amount.filter(|amount| amount.is_finite() && *amount > 0.0).ok_or("expected an amount above 0, such as 2.50")
}
