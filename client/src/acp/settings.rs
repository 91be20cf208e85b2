//! The settings that an editor shows beside a thread: the session's mode and its model.
//!
//! Only Grinta's own loop has them. An editor that knows config options reads those, and an older one the modes.

use agent_client_protocol::v1::schema::{
    SessionConfigOption, SessionConfigOptionCategory, SessionConfigOptionValue, SessionConfigSelectOption, SessionMode,
    SessionModeState, SetSessionConfigOptionRequest,
};
use grinta_proto::v1::{ConfigureRequest, Driver, Mode, Session, SessionRequest};

use crate::connection::Connection;
use crate::error::{Error, Result};
use crate::options::MODES;
use crate::{output, text};

const MODE_OPTION: &str = "mode";
const MODEL_OPTION: &str = "model";

/// The models that the editor is offered for one session. It only grows, so the user can always switch back.
pub(super) struct Menu {
    models: Vec<String>,
}

impl Menu {
    /// Asks the daemon which models the session could use. Returns `None` for a session that has no settings to show.
    pub async fn fetch(connection: &Connection, session: &Session) -> Option<Self> {
        if session.driver() != Driver::Own {
            return None;
        }
        let request = SessionRequest { session: session.id.clone() };
        match connection.repeat(|| async { connection.sessions().list_models(request.clone()).await }).await {
            Ok(listed) => Some(Self { models: listed.models }),
            Err(error) => {
                output::warn(&error);
                Some(Self { models: Vec::new() })
            }
        }
    }

    /// Returns the config options of a session that has this mode and model.
    pub fn options(&mut self, mode: Mode, model: &str) -> Vec<SessionConfigOption> {
        if !self.models.iter().any(|listed| listed == model) {
            self.models.push(model.to_owned());
        }
        let choice = |value: &str| SessionConfigSelectOption::new(value.to_owned(), value);
        let modes: Vec<_> = MODES.iter().map(|(name, _)| choice(name)).collect();
        let models: Vec<_> = self.models.iter().map(|name| choice(name)).collect();
        vec![
            SessionConfigOption::select(MODE_OPTION, "Mode", text::word(mode), modes)
                .category(SessionConfigOptionCategory::Mode),
            SessionConfigOption::select(MODEL_OPTION, "Model", model.to_owned(), models)
                .category(SessionConfigOptionCategory::Model),
        ]
    }
}

/// Returns the modes that the editor may choose from.
pub(super) fn modes(session: &Session) -> Option<SessionModeState> {
    let all = MODES.iter().map(|&(name, _)| SessionMode::new(name, name));
    (session.driver() == Driver::Own).then(|| SessionModeState::new(text::word(session.mode()), all.collect()))
}

/// Returns the change that puts a session in the mode of this name. It names no session yet.
pub(super) fn mode_change(name: &str) -> Result<ConfigureRequest> {
    let Some((_, mode)) = MODES.iter().find(|(known, _)| *known == name) else {
        return Err(Error::usage(format!("there is no mode `{name}`")).hint("use agent, plan or chat"));
    };
    Ok(ConfigureRequest { mode: (*mode).into(), ..ConfigureRequest::default() })
}

/// Returns the change that sets a config option. It names no session yet.
pub(super) fn option_change(request: &SetSessionConfigOptionRequest) -> Result<ConfigureRequest> {
    match (&*request.config_id.0, &request.value) {
        (MODE_OPTION, SessionConfigOptionValue::ValueId { value }) => mode_change(&value.0),
        (MODEL_OPTION, SessionConfigOptionValue::ValueId { value }) => {
            Ok(ConfigureRequest { model: Some(value.to_string()), ..ConfigureRequest::default() })
        }
        (id, _) => Err(Error::usage(format!("there is no option `{id}` that takes such a value"))
            .hint(format!("set {MODE_OPTION} or {MODEL_OPTION} to one of its choices"))),
    }
}
