//! `write_file`: creates a file, or replaces all of it.

use grinta_engine::{Assessment, CallResult};
use grinta_policy::{Level, Masker};
use grinta_workspace::{Draft, Proposal};
use serde::Deserialize;
use serde_json::json;

use super::change::{self, Change};
use super::complain;
use crate::tools::{Call, Judging, Tool, ToolError, parse};

pub struct WriteFile;

#[derive(Deserialize)]
struct Arguments {
    path: String,
    content: String,
}

impl Change for Arguments {
    fn path(&self) -> &str {
        &self.path
    }

    fn propose<'a>(&self, draft: Draft<'a>, masker: &Masker) -> Result<Proposal<'a>, ToolError> {
        let content = masker.restore(draft.present().as_bytes(), &self.content);
        draft.write(&content.map_err(|error| format!("Error: {error}"))?).map_err(complain)
    }
}

#[async_trait::async_trait]
impl Tool for WriteFile {
    fn name(&self) -> &'static str {
        "write_file"
    }

    fn describe(&self) -> (&'static str, serde_json::Value) {
        let description = "Create a file and its directories, or replace all of a file. For a part, use edit_file.";
        let parameters = json!({"type": "object", "required": ["path", "content"], "properties": {
            "path": {"type": "string"},
            "content": {"type": "string"},
        }});
        (description, parameters)
    }

    fn assess(&self, arguments: &str, judging: &Judging) -> Result<Assessment, ToolError> {
        let arguments: Arguments = parse(arguments)?;
        let assessment = change::assess(&arguments, judging)?;
        let overwrites = judging.context.workspace.join(&arguments.path).exists();
        Ok(Assessment { destructive: overwrites || assessment.level >= Level::High, ..assessment })
    }

    async fn run(&self, call: &Call) -> Result<CallResult, ToolError> {
        change::run(parse::<Arguments>(&call.arguments)?, call).await
    }
}
