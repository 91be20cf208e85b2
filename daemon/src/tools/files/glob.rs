//! `glob`: the paths that match a pattern.

use grinta_engine::{Assessment, CallKind, CallResult, CallRole};
use schemars::JsonSchema;
use serde::Deserialize;

use super::place::{assess_reading, run_reading, search_title};
use crate::tools::{Call, Judging, Tool, ToolError};

pub struct Glob;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    pattern: String,
    #[serde(default)]
    path: String,
}

impl Tool for Glob {
    const NAME: &str = "glob";
    const KIND: CallKind = CallKind::Search;
    const DESCRIPTION: &str =
        "List the paths that match a glob. With no /, it matches at any depth; ./* lists the top directory.";

    type Arguments = Arguments;

    fn assess(arguments: Arguments, judging: &Judging) -> Result<Assessment, ToolError> {
        let assessment = assess_reading(judging, &arguments.path, |path| search_title(&arguments.pattern, path))?;
        Ok(Assessment { role: Some(CallRole::Listing), ..assessment })
    }

    async fn run(Arguments { pattern, path }: Arguments, call: &Call) -> Result<CallResult, ToolError> {
        run_reading(call, path, move |call, place| {
            let paths = place.workspace.glob(&pattern, &place.path, &|| call.cancel.is_cancelled())?;
            Ok(call.context.secrets.mask(&paths))
        })
        .await
    }
}
