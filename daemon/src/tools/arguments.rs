//! Keeps placeholders out of the calls that would use them as plain text.

use super::ToolContext;

/// They put the real values back themselves.
const RESTORING_TOOLS: [&str; 2] = ["write_file", "edit_file"];

impl ToolContext {
    /// A command could write a placeholder over the value that it stands for, or send it in its place.
    pub fn check_placeholders(&self, tool: &str, arguments: &str, read_only: bool) -> Result<(), String> {
        if read_only || RESTORING_TOOLS.contains(&tool) || !self.secrets.masker().holds_placeholder(arguments) {
            return Ok(());
        }
        Err("Nothing was done: the call holds a [masked:…] placeholder, which would be used as plain text. Refer to \
            the secret by its environment variable or its file, or change files with edit_file, which keeps it."
            .to_owned())
    }
}
