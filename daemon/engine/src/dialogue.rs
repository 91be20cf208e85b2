//! The two tools with which the model speaks to the user. They touch nothing but the session, so
//! the engine answers them itself.
//!
//! Invariant: what is read here is within its limits, and so may be journalled and shown.

use serde::Deserialize;

use crate::CallRole;
use crate::event::{PlanStep, StepStatus};

/// A plan with more steps is refused.
const PLAN_STEPS: usize = 100;
/// A plan with a longer step is refused.
const STEP_CHARS: usize = 500;
/// A longer question is refused.
const QUESTION_CHARS: usize = 8_000;

/// What a dialogue call says.
#[derive(Debug)]
pub enum Dialogue {
    /// The model sets its whole plan.
    Plan(Vec<PlanStep>),
    /// The model asks the user this, and waits for the answer.
    Question(String),
}

impl Dialogue {
    /// Reads the arguments of a call with this role. It gives `None` for a role that is no dialogue.
    /// An error is what to tell the model.
    pub fn read(role: CallRole, arguments: &str) -> Option<Result<Self, String>> {
        match role {
            CallRole::Plan => Some(plan(arguments).map(Self::Plan)),
            CallRole::Question => Some(question(arguments).map(Self::Question)),
            CallRole::Job(_) | CallRole::Interactive | CallRole::Listing | CallRole::Creation => None,
        }
    }

    /// Returns the call's title: the plan's progress, or the question's first line.
    pub fn title(&self) -> String {
        match self {
            Self::Plan(steps) => {
                let done = steps.iter().filter(|step| step.status == StepStatus::Completed).count();
                format!("{done} of {} steps done", steps.len())
            }
            Self::Question(question) => question.lines().next().unwrap_or_default().to_owned(),
        }
    }
}

fn plan(arguments: &str) -> Result<Vec<PlanStep>, String> {
    #[derive(Deserialize)]
    struct Arguments {
        steps: Vec<PlanStep>,
    }
    let Arguments { steps } = serde_json::from_str(arguments).map_err(|error| {
        format!(r#"Invalid arguments for plan: {error}. Write {{"steps": [{{"text": "…", "status": "pending"}}]}}."#)
    })?;
    if steps.len() > PLAN_STEPS || steps.iter().any(|step| step.text.chars().count() > STEP_CHARS) {
        return Err(format!("A plan has at most {PLAN_STEPS} steps of {STEP_CHARS} characters each. Shorten it."));
    }
    Ok(steps)
}

fn question(arguments: &str) -> Result<String, String> {
    #[derive(Deserialize)]
    struct Arguments {
        question: String,
    }
    let Arguments { question } =
        serde_json::from_str(arguments).map_err(|error| format!("Invalid arguments for ask_user: {error}."))?;
    match question.trim().chars().count() {
        1..=QUESTION_CHARS => Ok(question.trim().to_owned()),
        _ => Err(format!("`question` must hold between 1 and {QUESTION_CHARS} characters.")),
    }
}
