//! The arguments of the `debugger` tool. Its schema has each optional field's doc comment, or a shorter text.

use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Error;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
/// A longer time-out is cut to this.
const MAX_TIMEOUT: Duration = Duration::from_secs(24 * 3600);
/// A request with more breakpoints is refused.
const MAX_BREAKPOINTS: usize = 100;

/// What a call does to the debug session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "documented variants would turn the schema from a plain list into a `oneOf`")]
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

/// One call of the `debugger` tool.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Request {
    /// What to do.
    pub action: Action,
    /// The path of the program to start.
    #[schemars(description = "")]
    pub program: Option<PathBuf>,
    /// A Python module to start instead of program, such as pytest.
    #[schemars(description = "Instead of program: a Python module.")]
    pub module: Option<String>,
    /// The program's arguments.
    #[schemars(description = "")]
    pub args: Option<Vec<String>>,
    /// The program's directory.
    #[schemars(description = "")]
    pub cwd: Option<PathBuf>,
    /// The debug adapter. Default: chosen by the program.
    #[schemars(description = "Default: chosen by the program.")]
    pub adapter: Option<String>,
    /// For start and breakpoints: the list that replaces all breakpoints.
    #[schemars(description = "For start and breakpoints. Replaces all.")]
    pub breakpoints: Option<Vec<Breakpoint>>,
    /// Whether to stop at the first line.
    #[schemars(description = "")]
    pub stop_on_entry: Option<bool>,
    /// A frame's number from stack. Default 0.
    #[schemars(description = "From stack.")]
    pub frame: Option<usize>,
    /// For variables: what to expand. Default: the locals.
    pub reference: Option<i64>,
    /// The expression to evaluate.
    #[schemars(description = "")]
    pub expression: Option<String>,
    /// The longest wait. Default 120.
    #[schemars(description = "Default 120.")]
    pub timeout_seconds: Option<u64>,
}

/// A place to stop at.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Breakpoint {
    /// The source file.
    pub path: PathBuf,
    /// The line, counting from 1.
    pub line: u32,
    /// Stop only if this is true.
    #[schemars(description = "")]
    pub condition: Option<String>,
}

impl Request {
    /// The longest that the call waits for the program.
    pub fn timeout(&self) -> Duration {
        self.timeout_seconds.map_or(DEFAULT_TIMEOUT, |seconds| Duration::from_secs(seconds.max(1))).min(MAX_TIMEOUT)
    }

    /// The breakpoints that the request gives, if any.
    pub fn breakpoints(&self) -> &[Breakpoint] {
        self.breakpoints.as_deref().unwrap_or_default()
    }

    /// Refuses a request that lacks what its action needs.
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
