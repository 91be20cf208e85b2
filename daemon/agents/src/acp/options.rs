//! The agent's model and mode: what it offers, what is set, and the request that sets each.
//!
//! Agents offer either as a config option, or by an older method of its own.

use agent_client_protocol::v1::schema::AGENT_METHOD_NAMES as METHODS;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::json::list;
use crate::transcript::Transcript;

/// The older method that sets the model.
pub(super) const SET_MODEL: &str = "session/set_model";

/// Something of an agent's that has one of several values.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Setting {
    Model,
    Mode,
}

/// What an agent has said of one setting.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Selector {
    /// The id of its config option, if it is one.
    option: Option<String>,
    pub current: Option<String>,
    pub offered: Vec<String>,
}

impl Selector {
    /// Finds a setting in a message that has config options, or in the answer that opened a conversation.
    pub fn find(setting: Setting, message: &Value) -> Option<Self> {
        let [category, state, current, available, id] = match setting {
            Setting::Model => ["model", "models", "currentModelId", "availableModels", "modelId"],
            Setting::Mode => ["mode", "modes", "currentModeId", "availableModes", "id"],
        };
        let text = |value: &Value| value.as_str().map(str::to_owned);
        let is_wanted = |option: &&Value| option["category"] == category && option["type"] == "select";
        if let Some(option) = list(&message["configOptions"]).find(is_wanted) {
            // A group has options in place of a value.
            let values = list(&option["options"]).flat_map(|entry| list(&entry["options"]).chain([entry]));
            let offered = values.filter_map(|entry| text(&entry["value"])).collect();
            return Some(Self { option: text(&option["id"]), current: text(&option["currentValue"]), offered });
        }
        let state = &message[state];
        let offered = list(&state[available]).filter_map(|entry| text(&entry[id])).collect();
        Some(Self { option: None, current: Some(text(&state[current])?), offered })
    }

    /// Asks the agent to give a setting of the conversation `session` this value.
    pub fn request(&self, setting: Setting, session: &str, value: &str, transcript: &mut Transcript) {
        match (&self.option, setting) {
            (Some(option), _) => {
                let params = json!({"sessionId": session, "configId": option, "value": value});
                transcript.request(METHODS.session_set_config_option, params);
            }
            (None, Setting::Model) => transcript.request(SET_MODEL, json!({"sessionId": session, "modelId": value})),
            (None, Setting::Mode) => {
                transcript.request(METHODS.session_set_mode, json!({"sessionId": session, "modeId": value}));
            }
        }
    }
}
