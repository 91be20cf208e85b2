//! What has changed in a project since a session's system prompt was written.
//!
//! Invariant: the system prompt stays as it is, since a rewind may go back into a conversation whose signatures are bound
//! to it. A new conversation is told what differs.

use std::path::Path;

use grinta_engine::{Driver, Input, NestedInstructions, Spec};

use super::briefing::Briefing;
use super::{Setup, git_status, masker};
use crate::environment::Environment;
use crate::project::Inventory;

const TOPIC: &str = "outdated_prompt";

const OLD_STATUS: &str =
    "The git status in the system prompt is from before an earlier conversation, and is out of date.";
const NEW_INSTRUCTIONS: &str = "The instructions or skills have changed. Those in the system prompt no longer count.";

/// The parts of a system prompt that a new conversation must not take for the present.
#[derive(Clone, Default)]
pub struct Outdated {
    has_git_status: bool,
    /// The instructions and skills as they are now, if they differ.
    instructions: Option<NestedInstructions>,
}

impl Outdated {
    /// Reads the project's files again. This blocks.
    pub fn find(spec: &Spec, setup: &Setup, environment: &Environment) -> Self {
        let config = &setup.config;
        if spec.driver != Driver::Own || config.model.system_prompt.is_some() {
            return Self::default();
        }
        let masker = masker(config, Path::new(&spec.workspace), environment);
        let briefing = Briefing::of_session(spec, setup, config, environment, &masker);
        let mut inventory = Inventory::default();
        let (present, files) = briefing.system_prompt(&mut inventory);

        let with_status = setup.system_prompt.rsplit_once(git_status::HEADING);
        let stored = with_status.map_or(setup.system_prompt.as_str(), |(before, _)| before);
        let sections = sections_of_project(&present);
        let instructions = (sections != sections_of_project(stored)).then(|| NestedInstructions {
            files,
            text: format!("{NEW_INSTRUCTIONS}\n{sections}").trim_end().to_owned(),
            warnings: inventory.warnings().iter().map(|warning| masker.mask(warning).into_owned()).collect(),
        });
        Self { has_git_status: with_status.is_some(), instructions }
    }

    /// Returns what tells the model.
    pub fn inputs(self) -> impl Iterator<Item = Input> {
        let notice = |text| Input::Notice { topic: TOPIC, text, to_model: true };
        let status = self.has_git_status.then(|| notice(OLD_STATUS.to_owned()));
        // The engine keeps instructions through a compaction, but only by the names of their files.
        let instructions = self
            .instructions
            .map(|found| if found.files.is_empty() { notice(found.text) } else { Input::Instructions(found) });
        instructions.into_iter().chain(status)
    }
}

/// Returns the sections of a system prompt that follow the one on the environment.
fn sections_of_project(prompt: &str) -> &str {
    let rest = prompt.split_once("\n# Environment\n").map_or("", |(_, rest)| rest);
    rest.find("\n# ").map_or("", |at| &rest[at..])
}
