//! `edit_file`: replaces one piece of text, or every copy of it.

use grinta_engine::{Assessment, CallResult};
use grinta_policy::Masker;
use grinta_workspace::{Draft, Edit, Proposal};
use serde::Deserialize;
use serde_json::json;

use super::change::{self, Change};
use super::complain;
use crate::tools::{Call, Judging, Tool, ToolError, parse};

pub struct EditFile;

#[derive(Deserialize)]
struct Arguments {
    path: String,
    old_text: String,
    new_text: String,
    replace_all: Option<bool>,
}

impl Change for Arguments {
    fn path(&self) -> &str {
        &self.path
    }

    fn propose<'a>(&self, draft: Draft<'a>, masker: &Masker) -> Result<Proposal<'a>, ToolError> {
        let restored = masker.restore_edit(draft.present().as_bytes(), &self.old_text, &self.new_text);
        let (old_text, new_text) = &restored.map_err(|error| format!("Error: {error}"))?;
        let edit = Edit { old_text, new_text, replace_all: self.replace_all.unwrap_or(false) };
        draft.edit(edit, &|text| masker.mask(text).into_owned()).map_err(complain)
    }
}

#[async_trait::async_trait]
impl Tool for EditFile {
    fn name(&self) -> &'static str {
        "edit_file"
    }

    fn describe(&self) -> (&'static str, serde_json::Value) {
        let description = "Replace text in a file. old_text must match exactly, indentation included, and only once.";
        let parameters = json!({"type": "object", "required": ["path", "old_text", "new_text"], "properties": {
            "path": {"type": "string"},
            "old_text": {"type": "string"},
            "new_text": {"type": "string"},
            "replace_all": {"type": "boolean", "description": "Replace every match."},
        }});
        (description, parameters)
    }

    fn assess(&self, arguments: &str, judging: &Judging) -> Result<Assessment, ToolError> {
        change::assess(&parse::<Arguments>(arguments)?, judging)
    }

    async fn run(&self, call: &Call) -> Result<CallResult, ToolError> {
        change::run(parse::<Arguments>(&call.arguments)?, call).await
    }
}
