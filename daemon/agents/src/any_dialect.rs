//! The choice between the protocols, in a form that can be stored with a parked agent.

use std::path::Path;

use grinta_engine::agent::{Choice, Resume};
use serde::{Deserialize, Serialize};

use crate::acp::Acp;
use crate::codex::Codex;
use crate::config::Launch;
use crate::dialect::{Dialect, Wanted};
use crate::protocol::Protocol;

/// The state of whichever protocol an agent speaks.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum AnyDialect {
    Acp(Acp),
    Codex(Codex),
}

impl AnyDialect {
    pub fn new(launch: &Launch, workspace: &Path, resume: &Resume) -> Self {
        let workspace = workspace.to_owned();
        let wanted = wanted(launch, &resume.choice);
        match launch.protocol {
            Protocol::Acp => Self::Acp(Acp::new(workspace, resume, wanted, launch.mode.clone())),
            Protocol::Codex => Self::Codex(Codex::new(workspace, resume, wanted)),
        }
    }

    pub fn get(&mut self) -> &mut dyn Dialect {
        match self {
            Self::Acp(acp) => acp,
            Self::Codex(codex) => codex,
        }
    }
}

/// Puts a session's settings in the terms of the agent that `launch` starts.
pub(crate) fn wanted(launch: &Launch, choice: &Choice) -> Wanted {
    Wanted { model: launch.own_model_name(&choice.model), read_only: choice.read_only }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::transcript::Transcript;

    #[test]
    fn the_state_that_release_0_1_0_parked_is_read_and_written_unchanged() {
        let dialect = json!({"acp": {
            "workspace": "/src", "conversation": "talk-1", "mode": "ask", "login": ["by key"], "replaying": false,
            "message_id": "m1", "calls": {"c1": {"toolCallId": "c1", "title": "bash"}},
            "stated_micros": 7, "spent_micros": 5,
        }});
        let transcript = json!({
            "phase": "prompted", "priced": true, "requests": 3, "awaited": {"3": "session/prompt"},
            "text": {"whole": "So far"}, "reasoning": {"whole": ""}, "next_action": 5,
            "calls": {"c1": {
                "intent": {"tool": "shell", "subject": {"Shell": {"command": "make", "cwd": null}}, "diff": null},
                "action": 4, "stage": "granted", "output": {"whole": "cc"}, "dropped": 0, "exit_code": null,
                "ours": true,
            }},
        });

        let rewritten: Value = json!(serde_json::from_value::<AnyDialect>(dialect.clone()).unwrap());
        assert_eq!(rewritten, dialect);
        let rewritten: Value = json!(serde_json::from_value::<Transcript>(transcript.clone()).unwrap());
        assert_eq!(rewritten, transcript);
    }
}
