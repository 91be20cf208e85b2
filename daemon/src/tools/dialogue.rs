//! `plan` and `ask_user`. They are offered and checked here, and the engine answers them.

use std::time::Duration;

use grinta_engine::event::PlanStep;
use grinta_engine::{Assessment, CallKind, CallResult, CallRole, Dialogue};
use grinta_policy::{Action, Level};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Call, Judging, Tool, ToolError};

pub(super) struct Plan;

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code, reason = "the engine reads the arguments, from the journal")]
pub(super) struct PlanArguments {
    steps: Vec<PlanStep>,
}

impl Tool for Plan {
    const NAME: &str = "plan";
    const KIND: CallKind = CallKind::Dialogue;
    const DESCRIPTION: &str = "Set your plan for a task of several steps, and keep it current as you go. Each call \
        replaces the whole plan. The user sees it, and it outlives compaction.";

    type Arguments = PlanArguments;

    fn assess(_: PlanArguments, judging: &Judging) -> Result<Assessment, ToolError> {
        assess(Self::NAME, CallRole::Plan, judging)
    }

    async fn run(_: PlanArguments, _: &Call) -> Result<CallResult, ToolError> {
        Err(not_answered(Self::NAME))
    }
}

pub(super) struct AskUser;

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code, reason = "the engine reads the arguments, from the journal")]
pub(super) struct QuestionArguments {
    question: String,
}

impl Tool for AskUser {
    const NAME: &str = "ask_user";
    const KIND: CallKind = CallKind::Dialogue;
    const DESCRIPTION: &str = "Ask the user a question and wait for the answer. Work stops meanwhile and the user may \
        be away, so ask only what you cannot find out or decide yourself.";

    type Arguments = QuestionArguments;

    fn assess(_: QuestionArguments, judging: &Judging) -> Result<Assessment, ToolError> {
        assess(Self::NAME, CallRole::Question, judging)
    }

    async fn run(_: QuestionArguments, _: &Call) -> Result<CallResult, ToolError> {
        Err(not_answered(Self::NAME))
    }
}

/// Checks that the engine can read the call as it was written.
fn assess(name: &str, role: CallRole, judging: &Judging) -> Result<Assessment, ToolError> {
    let dialogue = Dialogue::read(role, judging.raw_arguments).expect("both roles are dialogues")?;
    let action = Action::Tool { name, level: Level::ReadOnly };
    Ok(Assessment { role: Some(role), ..judging.assess(&dialogue.title(), action, Duration::ZERO) })
}

/// The engine has such a call run only if masking left it unreadable.
fn not_answered(name: &str) -> ToolError {
    format!("The arguments of {name} could not be read. Call it again.")
}
