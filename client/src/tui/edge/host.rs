//! What the UI takes from the user's own machine: their editor, their files and their installed agents.

use std::path::Path;

use grinta_proto::MESSAGE_BYTES;
use tokio::process::Command;

use crate::error::{Error, Result};

/// Completion knows no more files than this.
const LISTED_FILES: usize = 50_000;

/// Each agent that Grinta has a preset for, and its program.
const AGENTS: [(&str, &str); 4] =
    [("claude", "claude-agent-acp"), ("codex", "codex"), ("gemini", "gemini"), ("opencode", "opencode")];

/// Runs `$VISUAL` or `$EDITOR` on `text`. The caller has given the terminal back.
pub async fn edit(text: &str) -> Result<String> {
    let named = ["VISUAL", "EDITOR"].into_iter().filter_map(|name| std::env::var(name).ok());
    let editor = named.into_iter().find(|editor| !editor.is_empty()).unwrap_or_else(|| "vi".to_owned());
    let failed = |cause: &dyn std::fmt::Display| {
        Error::new(format!("the editor `{editor}` failed: {cause}"))
            .hint("the draft is unchanged; check $VISUAL or $EDITOR")
    };
    let file = tempfile::Builder::new().prefix("grinta-").suffix(".md").tempfile().map_err(|error| failed(&error))?;
    std::fs::write(&file, text).map_err(|error| failed(&error))?;
    // The variable is a shell command by convention, and the path stays an argument.
    let status =
        Command::new("/bin/sh").args(["-c", &format!("{editor} \"$1\""), "sh"]).arg(file.path()).status().await;
    match status.map_err(|error| failed(&error))? {
        status if status.success() => {}
        status => return Err(failed(&status)),
    }
    let edited = std::fs::read(&file).map_err(|error| failed(&error))?;
    if edited.len() > MESSAGE_BYTES {
        let path = file.into_temp_path().keep().map_err(|error| failed(&error))?;
        let error = Error::new(format!("a message can be at most {} MiB", MESSAGE_BYTES >> 20));
        return Err(error.hint(format!("your text is in {}", path.display())));
    }
    Ok(String::from_utf8_lossy(&edited).trim_start_matches('\u{feff}').trim_end().replace("\r\n", "\n"))
}

/// Paths relative to `workspace`, without those that git would ignore.
pub fn files(workspace: &Path) -> Vec<String> {
    let mut walk = ignore::WalkBuilder::new(workspace);
    walk.hidden(false).require_git(false).filter_entry(|entry| entry.file_name() != ".git");
    let files = walk.build().flatten().filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()));
    let relative = files.filter_map(|entry| Some(entry.path().strip_prefix(workspace).ok()?.to_str()?.to_owned()));
    relative.take(LISTED_FILES).collect()
}

pub fn installed_agents() -> Vec<String> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let is_installed = |program| std::env::split_paths(&path).any(|directory| directory.join(program).is_file());
    AGENTS.into_iter().filter(|(_, program)| is_installed(*program)).map(|(name, _)| name.to_owned()).collect()
}
