//! What the UI takes from the user's own machine: their editor and their pictures.

use std::path::PathBuf;

use grinta_proto::MESSAGE_BYTES;
use grinta_proto::v1::Attachment;
use tokio::process::Command;

use crate::environment::expand_tilde;
use crate::error::{Error, Result};
use crate::pictures::{read_all, require_file};

/// Opens `text` in `$VISUAL` or `$EDITOR`, and returns it as it was saved. The caller must have given the terminal
/// back.
pub async fn edit(text: &str) -> Result<String> {
    let mut named = ["VISUAL", "EDITOR"].into_iter().filter_map(|name| std::env::var(name).ok());
    let editor = named.find(|editor| !editor.is_empty()).unwrap_or_else(|| "vi".to_owned());
    let failed = |cause: &dyn std::fmt::Display| {
        Error::new(format!("the editor `{editor}` failed: {cause}"))
            .hint("the draft is unchanged; check $VISUAL or $EDITOR")
    };

    let file = tempfile::Builder::new().prefix("grinta-").suffix(".md").tempfile().map_err(|error| failed(&error))?;
    std::fs::write(&file, text).map_err(|error| failed(&error))?;
    // The variable is a shell command by convention, and the path stays an argument.
    let status =
        Command::new("/bin/sh").args(["-c", &format!("{editor} \"$1\""), "sh"]).arg(file.path()).status().await;
    let status = status.map_err(|error| failed(&error))?;
    if !status.success() {
        return Err(failed(&status));
    }

    let edited = std::fs::read(&file).map_err(|error| failed(&error))?;
    if edited.len() > MESSAGE_BYTES {
        let path = file.into_temp_path().keep().map_err(|error| failed(&error))?;
        let error = Error::new(format!("a message can be at most {} MiB", MESSAGE_BYTES >> 20));
        return Err(error.hint(format!("your text is in {}", path.display())));
    }
    Ok(String::from_utf8_lossy(&edited).trim_start_matches('\u{feff}').trim_end().replace("\r\n", "\n"))
}

/// Reads the pictures at the paths that a message's labels hold.
pub async fn pictures(paths: Vec<String>) -> Result<Vec<Attachment>> {
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    let reading = tokio::task::spawn_blocking(move || {
        let paths: Vec<_> = paths.iter().map(|path| expanded(path)).collect();
        paths.iter().try_for_each(|path| require_file(path))?;
        read_all(&paths)
    });
    reading.await.map_err(Error::new)?
}

pub fn are_files(paths: &[String]) -> bool {
    paths.iter().all(|path| expanded(path).is_file())
}

fn expanded(path: &str) -> PathBuf {
    expand_tilde(path.as_ref(), std::env::home_dir())
}
