//! Bringing the agent's model and mode into line with the user's.
//!
//! Invariant: one change is asked for at a time, and no prompt goes out until the last has been made.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::options::{Selector, Setting};
use crate::dialect::Wanted;
use crate::failure::Failure;
use crate::rpc::Outcome;
use crate::transcript::Transcript;

/// The names that agents give to the mode in which they only read.
const READING_MODES: &[&str] = &["plan", "read-only"];

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Settings {
    pub wanted: Wanted,
    model: Selector,
    mode: Selector,
    /// The name by which the model was last set. The agent may know it by another, or move on from it by itself.
    model_set: Option<String>,
    /// Whether the agent may be in its reading mode because Grinta put it there.
    is_restrained: bool,
    /// The change that the agent has been asked for, and has not answered.
    changing: Option<(Setting, String)>,
}

impl Settings {
    /// Takes what a message says of the agent's model and mode.
    pub fn read(&mut self, message: &Value, transcript: &mut Transcript) {
        if let Some(mode) = Selector::find(Setting::Mode, message) {
            self.mode = mode;
        }
        if let Some(model) = Selector::find(Setting::Model, message) {
            self.model = model;
            transcript.offer_models(self.model.offered.iter().map(String::as_str));
            transcript.name_model(self.model.current.as_deref());
        }
    }

    pub fn note_mode(&mut self, mode: String) {
        self.mode.current = Some(mode);
    }

    /// Returns the mode that the agent is in, unless that is Grinta's doing or about to change.
    pub fn own_mode(&self) -> Option<&String> {
        self.mode.current.as_ref().filter(|_| !self.is_restrained && self.changing.is_none())
    }

    pub fn current_mode(&self) -> Option<&str> {
        self.mode.current.as_deref()
    }

    pub fn is_settled(&self) -> bool {
        self.changing.is_none()
    }

    /// Asks for the next change that is due, and says whether none is. `acting` is the mode for work that may write.
    pub fn settle(
        &mut self,
        session: &str,
        acting: Option<&str>,
        transcript: &mut Transcript,
    ) -> Result<bool, Failure> {
        if self.changing.is_some() {
            return Ok(false);
        }
        // The model goes first, since the modes on offer can depend on it.
        let model = self.wanted.model.clone().filter(|model| self.model_set.as_ref() != Some(model));
        let (selector, setting, value) = if let Some(model) = model {
            (&self.model, Setting::Model, model)
        } else if let Some(mode) = self.due_mode(acting)? {
            (&self.mode, Setting::Mode, mode)
        } else {
            self.is_restrained = self.wanted.read_only;
            return Ok(true);
        };
        selector.request(setting, session, &value, transcript);
        self.changing = Some((setting, value));
        Ok(false)
    }

    /// Returns the mode to set, unless the agent is in it. One that resumes may come back in another, even a looser one.
    fn due_mode(&self, acting: Option<&str>) -> Result<Option<String>, Failure> {
        let Selector { current, offered, .. } = &self.mode;
        // An agent that lists no modes when it resumes may have them all the same.
        let may_have = |mode: &str| current.is_none() || offered.iter().any(|offered| offered == mode);
        let wanted = match acting {
            _ if self.wanted.read_only => {
                let known = READING_MODES.iter().find(|mode| may_have(mode)).filter(|_| acting.is_some());
                *known.ok_or(Failure::NoPlanMode)?
            }
            Some(mode) => mode,
            None => return Ok(None),
        };
        if current.as_deref() == Some(wanted) {
            Ok(None)
        } else if may_have(wanted) || offered.is_empty() {
            Ok(Some(wanted.to_owned()))
        } else {
            Err(Failure::Mode { wanted: wanted.to_owned(), offered: offered.clone() })
        }
    }

    /// Takes the agent's answer to the open change. If it refused a mode, the error is given back.
    pub fn changed(&mut self, outcome: Outcome, transcript: &mut Transcript) -> Result<Outcome, Failure> {
        match (self.changing.take(), &outcome) {
            (Some((Setting::Model, wanted)), Err(fault)) => {
                return Err(Failure::Model { wanted, offered: self.model.offered.clone(), message: fault.describe() });
            }
            (Some((Setting::Model, model)), Ok(result)) => {
                transcript.name_model(Some(&model));
                self.model_set = Some(model);
                self.read(result, transcript);
            }
            (Some((Setting::Mode, mode)), Ok(_)) => self.note_mode(mode),
            (Some((Setting::Mode, _)), Err(_)) | (None, _) => {}
        }
        Ok(outcome)
    }
}
