//! The arguments of the `debugger` tool.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::Error;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
/// A longer time-out is cut to this.
const MAX_TIMEOUT: Duration = Duration::from_secs(24 * 3600);
/// More are refused.
const MAX_BREAKPOINTS: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Start,
    Breakpoints,
    Continue,
    StepOver,
    StepIn,
    StepOut,
    Pause,
    Stack,
    Scopes,
    Variables,
    Evaluate,
    Stop,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    pub action: Action,
    pub program: Option<PathBuf>,
    /// A Python module to run instead of `program`.
    pub module: Option<String>,
    pub args: Option<Vec<String>>,
    pub cwd: Option<PathBuf>,
    pub adapter: Option<String>,
    pub breakpoints: Option<Vec<Breakpoint>>,
    pub stop_on_entry: Option<bool>,
    /// Counts from 0, the innermost.
    pub frame: Option<usize>,
    pub reference: Option<i64>,
    pub expression: Option<String>,
    pub timeout_seconds: Option<u64>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Breakpoint {
    pub path: PathBuf,
    pub line: u32,
    pub condition: Option<String>,
}

impl Request {
    pub fn timeout(&self) -> Duration {
        self.timeout_seconds.map_or(DEFAULT_TIMEOUT, |seconds| Duration::from_secs(seconds.max(1))).min(MAX_TIMEOUT)
    }

    pub fn breakpoints(&self) -> &[Breakpoint] {
        self.breakpoints.as_deref().unwrap_or_default()
    }

    pub fn validate(&self) -> Result<(), Error> {
        Err(Error::Failed(match self.action {
            Action::Start if self.program.is_some() == self.module.is_some() => {
                "`start` needs either `program` or `module`".to_owned()
            }
            Action::Breakpoints if self.breakpoints.is_none() => {
                "`breakpoints` needs the whole new list, which may be empty".to_owned()
            }
            Action::Evaluate if self.expression.is_none() => "`evaluate` needs `expression`".to_owned(),
            _ if self.breakpoints().len() > MAX_BREAKPOINTS => {
                format!("at most {MAX_BREAKPOINTS} breakpoints can be set")
            }
            _ if self.breakpoints().iter().any(|breakpoint| breakpoint.line == 0) => "lines count from 1".to_owned(),
            _ => return Ok(()),
        }))
    }
}
