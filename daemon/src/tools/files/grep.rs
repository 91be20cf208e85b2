//! `grep`: the lines that match a regular expression.

use grinta_engine::{Assessment, CallResult};
use grinta_policy::Action;
use grinta_workspace::WorkspacePath;
use serde::Deserialize;
use serde_json::json;

use super::{Place, TIMEOUT, resolve};
use crate::tools::{Call, Judging, Tool, ToolError, parse};

pub struct Grep;

#[derive(Deserialize)]
struct Arguments {
    pattern: String,
    path: Option<String>,
    glob: Option<String>,
}

#[async_trait::async_trait]
impl Tool for Grep {
    fn name(&self) -> &'static str {
        "grep"
    }

    fn describe(&self) -> (&'static str, serde_json::Value) {
        let description = "Find lines that match a regular expression, as path:line:text. Ignored files are left out.";
        let parameters = json!({"type": "object", "required": ["pattern"], "properties": {
            "pattern": {"type": "string", "description": "As for ripgrep. (?i) ignores case."},
            "path": {"type": "string", "description": "A file or directory. Default: the workspace."},
            "glob": {"type": "string", "description": "Only files such as *.rs."},
        }});
        (description, parameters)
    }

    fn assess(&self, arguments: &str, judging: &Judging) -> Result<Assessment, ToolError> {
        let Arguments { pattern, path, .. } = parse(arguments)?;
        let (_, path) = resolve(judging.context, &path.unwrap_or_default())?;
        Ok(judging.assess(&title(&pattern, &path), Action::Read { path: path.as_path() }, TIMEOUT))
    }

    async fn run(&self, call: &Call) -> Result<CallResult, ToolError> {
        let Arguments { pattern, path, glob } = parse(&call.arguments)?;
        let place = Place::of(call, &path.unwrap_or_default(), |path| title(&pattern, path))?;
        let grep =
            move |place: &Place| place.workspace.grep(&pattern, &place.path, glob.as_deref(), &|text| place.mask(text));
        place.look(call, grep).await
    }
}

/// The path comes first, since a long title is cut.
fn title(pattern: &str, path: &WorkspacePath) -> String {
    if path.as_path().as_os_str().is_empty() { pattern.to_owned() } else { format!("{path}: {pattern}") }
}
