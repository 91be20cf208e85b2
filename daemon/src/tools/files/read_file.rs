//! `read_file`: numbered lines of a text file.

use grinta_engine::{Assessment, CallResult};
use grinta_policy::Action;
use grinta_workspace::LineRange;
use serde::Deserialize;
use serde_json::json;

use super::{Place, TIMEOUT, resolve};
use crate::tools::{Call, Judging, Tool, ToolError, parse};

pub struct ReadFile;

#[derive(Deserialize)]
struct Arguments {
    path: String,
    offset: Option<usize>,
    limit: Option<usize>,
}

#[async_trait::async_trait]
impl Tool for ReadFile {
    fn name(&self) -> &'static str {
        "read_file"
    }

    fn describe(&self) -> (&'static str, serde_json::Value) {
        let description = "Read a text file in the workspace. Each line comes after its number and a tab.";
        let parameters = json!({"type": "object", "required": ["path"], "properties": {
            "path": {"type": "string"},
            "offset": {"type": "integer", "description": "The first line, from 1."},
            "limit": {"type": "integer", "description": "How many lines. Default 2000."},
        }});
        (description, parameters)
    }

    fn assess(&self, arguments: &str, judging: &Judging) -> Result<Assessment, ToolError> {
        let (_, path) = resolve(judging.context, &parse::<Arguments>(arguments)?.path)?;
        Ok(judging.assess(&path.to_string(), Action::Read { path: path.as_path() }, TIMEOUT))
    }

    async fn run(&self, call: &Call) -> Result<CallResult, ToolError> {
        let Arguments { path, offset, limit } = parse(&call.arguments)?;
        let range = LineRange { offset, limit };
        let read = move |place: &Place| place.workspace.read(&place.path, range, &|text| place.mask(text));
        Place::of(call, &path, ToString::to_string)?.look(call, read).await
    }
}
