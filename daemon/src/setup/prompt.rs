//! The system prompt: how to work, and where.

use std::path::Path;

use grinta_policy::Mode;

use crate::config::Config;
use crate::project::{VirtualEnvironment, repository_of};

/// Returns the start of the system prompt for a new session.
///
/// A prompt from the config stands alone, since it is often there to keep a small model's context free.
pub fn system_prompt(
    config: &Config,
    workspace: &Path,
    mode: Mode,
    is_interactive: bool,
    python: Option<&VirtualEnvironment>,
) -> String {
    if let Some(prompt) = &config.model.system_prompt {
        return prompt.clone();
    }
    let mode = match mode {
        Mode::Agent => "agent",
        Mode::Plan if is_interactive => {
            "plan. Read what you need, and end with a plan for the user to accept. Edits are refused, and a command \
             that is not read-only, such as a test run, waits for their approval"
        }
        Mode::Plan => "plan. Read what you need and propose a plan. Anything that would change something is refused",
        Mode::Chat => "chat. Read what you need and answer. Anything that would change something is refused",
    };
    let mut prompt = format!(
        "{}\n# Environment\n- Workspace: {} ({})\n- Platform: {} on {}\n- Date at the start: {}\n- Mode: {mode}.\n",
        include_str!("system_prompt.md"),
        workspace.display(),
        if repository_of(workspace).is_some() { "in a git repository" } else { "not in a git repository" },
        std::env::consts::OS,
        std::env::consts::ARCH,
        jiff::Timestamp::now().strftime("%Y-%m-%d"),
    );
    if let Some(python) = python {
        prompt += &format!("- Python: the virtual environment {} is already active in every command.\n", python.name);
    }
    prompt
}
