//! `edit_file`: replaces one piece of text, or every copy of it.

use grinta_workspace::{Edit, Proposal};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{EditingTool, Editor};
use crate::tools::ToolError;

pub struct EditFile;

#[derive(Deserialize, JsonSchema)]
pub struct Arguments {
    path: String,
    old_text: String,
    new_text: String,
    /// Replace every match.
    #[serde(default)]
    replace_all: bool,
}

impl EditingTool for EditFile {
    const TOOL_NAME: &str = "edit_file";
    const TOOL_DESCRIPTION: &str =
        "Replace text in a file. old_text must match exactly, indentation included, and only once.";

    type Arguments = Arguments;

    fn suits(model_writes_patches: bool) -> bool {
        !model_writes_patches
    }

    fn paths(arguments: &Arguments) -> Result<Vec<String>, ToolError> {
        Ok(vec![arguments.path.clone()])
    }

    fn propose<'a>(arguments: &Arguments, editor: &'a Editor) -> Result<Vec<Proposal<'a>>, ToolError> {
        let Arguments { path, old_text, new_text, replace_all } = arguments;
        Ok(vec![editor.replace(path, Edit { old_text, new_text, replace_all: *replace_all })?])
    }
}
