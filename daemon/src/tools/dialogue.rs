//! `plan` and `ask_user`. They are offered and checked here, and the engine answers them.

use std::time::Duration;

use grinta_engine::{Assessment, CallResult, Dialogue};
use grinta_policy::{Action, Level};
use serde_json::{Value, json};

use super::{Call, Judging, Tool, ToolError};

pub enum Talk {
    Plan,
    AskUser,
}

#[async_trait::async_trait]
impl Tool for Talk {
    fn name(&self) -> &'static str {
        match self {
            Self::Plan => "plan",
            Self::AskUser => "ask_user",
        }
    }

    fn describe(&self) -> (&'static str, Value) {
        match self {
            Self::Plan => (
                "Set your plan for a task of several steps, and keep it current as you go. Each call replaces the \
                 whole plan. The user sees it, and it outlives compaction.",
                json!({"type": "object", "required": ["steps"], "properties": {"steps": {"type": "array", "items": {
                    "type": "object", "required": ["text", "status"], "properties": {
                        "text": {"type": "string"},
                        "status": {"type": "string", "enum": ["pending", "in_progress", "completed"]},
                    },
                }}}}),
            ),
            Self::AskUser => (
                "Ask the user a question and wait for the answer. Work stops meanwhile and the user may be away, so \
                 ask only what you cannot find out or decide yourself.",
                json!({"type": "object", "required": ["question"], "properties": {"question": {"type": "string"}}}),
            ),
        }
    }

    fn assess(&self, arguments: &str, judging: &Judging) -> Result<Assessment, ToolError> {
        let dialogue = Dialogue::parse(self.name(), arguments).expect("the engine knows both tools")?;
        let action = Action::Tool { name: self.name(), level: Level::ReadOnly };
        Ok(judging.assess(&dialogue.title(), action, Duration::ZERO))
    }

    async fn run(&self, _: &Call) -> Result<CallResult, ToolError> {
        Err(format!("The arguments of {} could not be read. Call it again.", self.name()))
    }
}
