//! `glob`: the paths that match a pattern.

use grinta_engine::{Assessment, CallResult};
use grinta_policy::Action;
use serde::Deserialize;
use serde_json::json;

use super::{Place, TIMEOUT};
use crate::tools::{Call, Judging, Tool, ToolError, parse};

pub struct Glob;

#[derive(Deserialize)]
struct Arguments {
    pattern: String,
}

#[async_trait::async_trait]
impl Tool for Glob {
    fn name(&self) -> &'static str {
        "glob"
    }

    fn describe(&self) -> (&'static str, serde_json::Value) {
        let description = "List the paths that match a glob such as src/**/*.rs. With no /, it matches at any depth; \
            ./* lists the top directory.";
        let parameters = json!({"type": "object", "required": ["pattern"], "properties": {
            "pattern": {"type": "string"},
        }});
        (description, parameters)
    }

    fn assess(&self, arguments: &str, judging: &Judging) -> Result<Assessment, ToolError> {
        let Arguments { pattern } = parse(arguments)?;
        Ok(judging.assess(&pattern, Action::Read { path: &judging.context.workspace }, TIMEOUT))
    }

    async fn run(&self, call: &Call) -> Result<CallResult, ToolError> {
        let Arguments { pattern } = parse(&call.arguments)?;
        let place = Place::of(call, ".", |_| pattern.clone())?;
        place.look(call, move |place| place.workspace.glob(&pattern).map(|paths| place.mask(&paths))).await
    }
}
