//! What the user has been told of the pictures that the model is not shown, so that no later turn repeats it.

use serde::{Deserialize, Serialize};

use crate::Event;
use crate::picture::{Omission, PICTURE_TOPIC};

const OPENING: &str = "The model is not shown ";

/// The notices that have been given, each without its opening.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Omissions(Vec<String>);

impl Omissions {
    pub(super) fn apply(&mut self, event: &Event) {
        match event {
            Event::Notice { topic, text, .. } if topic == PICTURE_TOPIC => {
                self.0.extend(text.strip_prefix(OPENING).map(str::to_owned));
            }
            // What becomes of another picture with an old name is news.
            Event::MessageQueued { pictures, .. } => {
                self.0.retain(|told| !pictures.iter().any(|picture| lists(told, &picture.name)));
            }
            _ => {}
        }
    }

    /// Returns the notice for those of the pictures with these `names` that the user has not been told of, if any.
    pub(crate) fn news(&self, names: &[String], why: Omission) -> Option<String> {
        let reason = format!(": {why}.");
        let is_told = |name: &str| self.0.iter().any(|told| told.contains(&reason) && lists(told, name));
        let untold: Vec<_> = names.iter().map(String::as_str).filter(|name| !is_told(name)).collect();
        let advice = match why {
            Omission::NoVision => " Choose another with /model or `grinta set --model`.",
            Omission::NotTaken => " Put the file in the workspace and name it, or use another agent.",
            Omission::Lost => " Attach it again if it still matters.",
            Omission::TooMany | Omission::Refused | Omission::Summarized => "",
        };
        (!untold.is_empty()).then(|| format!("{OPENING}{}{reason}{advice}", untold.join(", ")))
    }
}

/// Whether `name` is in the list that a notice starts with.
fn lists(told: &str, name: &str) -> bool {
    let names = told.rsplit_once(": ").map_or(told, |(names, _)| names);
    format!(", {names}, ").contains(&format!(", {name}, "))
}
