//! `grinta diff` prints the changes since a checkpoint or against the base, one file at a time.

use std::io::{self, IsTerminal};

use clap::builder::styling::AnsiColor;
use grinta_proto::Endpoint;
use grinta_proto::v1::{BaseDiffRequest, Change, DiffRequest, FileDiff};

use crate::connection::Connection;
use crate::error::{Error, Exit, Result};
use crate::output::{self, Table};
use crate::text;

/// Show what has changed in the workspace since a checkpoint, or against its base
///
/// It warns of what may have changed and cannot be shown, such as an ignored directory.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  grinta diff 7k2f
  grinta diff 7k2f 12 --stat
  grinta diff 7k2f --base
  grinta diff 7k2f --raw >work.patch")]
pub struct Diff {
    /// An id, a unique prefix of one, or a name
    session: String,
    /// A number from `grinta checkpoints`, `start`, or `turn` for the start of the latest turn
    #[arg(default_value = "start")]
    checkpoint: String,
    /// Show what a merge would bring to the worktree's base: commits, uncommitted work and new files
    #[arg(long, conflicts_with = "checkpoint")]
    base: bool,
    /// Count the changed lines of each file instead
    #[arg(long, conflicts_with = "raw")]
    stat: bool,
    /// Print the exact bytes, secrets included, as a patch that `git apply` takes
    #[arg(long)]
    raw: bool,
    /// Print one JSON object for each file. The first also has the warnings
    #[arg(long)]
    json: bool,
}

impl Diff {
    pub async fn run(self, endpoint: &Endpoint) -> Result<Exit> {
        let Self { session, checkpoint, base, stat, raw, json } = self;
        let connection = Connection::open(endpoint).await?;
        let files = if base {
            connection.merges().diff(BaseDiffRequest { session, stat, raw }).await?
        } else {
            connection.checkpoints().diff(DiffRequest { session, checkpoint, stat, raw, warnings: true }).await?
        };
        let mut files = files.into_inner();

        let mut counted = Vec::new();
        let mut caveats = FileDiff::default();
        while let Some(mut file) = files.message().await? {
            if !file.warnings.is_empty() {
                caveats = file;
                continue;
            }
            if json && counted.is_empty() {
                let FileDiff { warnings, omitted, omitted_total, .. } = caveats.clone();
                output::json(&FileDiff { warnings, omitted, omitted_total, ..file.clone() })?;
            } else if json {
                output::json(&file)?;
            } else if raw && !io::stdout().is_terminal() {
                output::raw(&file.patch)?;
            } else {
                output::raw(paint(&String::from_utf8_lossy(&file.patch)))?;
            }
            output::end_if_unread()?;
            file.patch = Default::default();
            counted.push(file);
        }

        let unpatched = counted.iter().filter(|file| raw && file.binary).count();
        if counted.is_empty() && caveats.warnings.is_empty() {
            output::note(if base { "Nothing differs from the base." } else { "Nothing has changed." });
        } else if counted.is_empty() && json {
            output::json(&caveats)?;
        } else if counted.is_empty() {
            output::note("No difference can be shown, but see below.");
        } else if stat && !json {
            print_counts(&counted)?;
        } else if unpatched > 0 {
            output::note(format!("The patch lacks the content of {}.", text::count(unpatched, "binary or large file")));
        }
        // They come last, where a long diff does not push them off the screen.
        for warning in &caveats.warnings {
            output::warn(&Error::new(warning));
        }
        Ok(Exit::OK)
    }
}

/// Escapes a patch, and colours it if stdout is a terminal.
fn paint(patch: &str) -> String {
    let stdout = io::stdout();
    // A removed line can look like a `---` header, so the two are told apart by position.
    let mut in_hunks = false;
    let mut painted = String::new();
    for line in patch.lines() {
        in_hunks = line.starts_with("@@") || in_hunks && !line.starts_with("diff ");
        let style = match line.chars().next() {
            _ if !in_hunks => output::BOLD,
            Some('@') => AnsiColor::Cyan.on_default(),
            Some('+') => output::GOOD,
            Some('-') => output::BAD,
            _ => output::PLAIN,
        };
        painted += &output::paint(&stdout, style, line);
        painted.push('\n');
    }
    painted
}

fn print_counts(files: &[FileDiff]) -> Result<()> {
    let mut table = Table::without_headings();
    for file in files {
        let style = match file.change() {
            Change::Added => output::GOOD,
            Change::Deleted => output::BAD,
            Change::Modified | Change::Unspecified => output::PLAIN,
        };
        let lines = if file.binary { "binary".to_owned() } else { format!("+{} -{}", file.added, file.removed) };
        table.styled_row(style, &[&text::word(file.change()), &lines, &file.path]);
    }
    table.print()?;

    let added: u64 = files.iter().map(|file| file.added).sum();
    let removed: u64 = files.iter().map(|file| file.removed).sum();
    output::line(format!("{} changed, +{added} -{removed}", text::count(files.len(), "file")))
}
