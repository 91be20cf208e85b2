//! `grinta rewind` goes back to a checkpoint. Without `--yes`, nothing changes until a person confirms.

use std::io;

use futures::StreamExt;
use grinta_proto::Endpoint;
use grinta_proto::v1::event::Kind;
use grinta_proto::v1::{Change, RewindRequest, RewindResponse, Session};

use crate::connection::Connection;
use crate::error::{Error, Exit, Result, daemon_is_gone};
use crate::follow::{Follow, Update};
use crate::input::Keyboard;
use crate::output::{self, CLEAR_LINE, Table};
use crate::{describe, text};

/// Put the files, the conversation or both back as they were at a checkpoint
///
/// It shows what would change, and asks. The present is checkpointed first, so a rewind can be undone.
/// Every file that it replaces or removes is kept in a quarantine. It names what it cannot restore.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  grinta rewind 7k2f start
  grinta rewind 7k2f 12 --files --yes")]
pub struct Rewind {
    /// An id, a unique prefix of one, or a name
    session: String,
    /// A number from `grinta checkpoints`, `start`, or `turn` for the start of the latest turn
    checkpoint: String,
    /// Rewind the files, and keep the conversation
    #[arg(long)]
    files: bool,
    /// Rewind the conversation, and keep the files
    #[arg(long)]
    conversation: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// Only show what would change
    #[arg(long, conflicts_with = "yes")]
    dry_run: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Rewind {
    pub async fn run(self, endpoint: &Endpoint) -> Result<Exit> {
        let connection = Connection::open(endpoint).await?;
        let session = connection.get(&self.session).await?;
        let warned = self.preview(&connection, &session).await?;
        if self.dry_run {
            return Ok(Exit::OK);
        }
        if !self.yes {
            confirm().await?;
        }

        let done = self.request(&connection, &session, false).await?;
        if self.json {
            output::json(&done)?;
        } else {
            if self.yes {
                print_changes(&done)?;
            }
            print_warnings(done.warnings.iter().filter(|warning| !warned.contains(warning)));
            print_summary(&session, &done)?;
        }
        Ok(Exit::success_if(done.failed.is_empty()))
    }

    /// Shows what the rewind would do, and returns the warnings. With `--yes` it shows those alone.
    async fn preview(&self, connection: &Connection, session: &Session) -> Result<Vec<String>> {
        let preview = match self.request(connection, session, true).await {
            // The rewind itself gives the error, or gets past it: unlike a preview, it may change permissions.
            Err(_) if self.yes => return Ok(Vec::new()),
            preview => preview?,
        };
        match (self.yes, self.json) {
            (false, true) => output::json(&preview)?,
            (false, false) => print_changes(&preview)?,
            (true, _) => {}
        }
        print_warnings(&preview.warnings);
        Ok(preview.warnings)
    }

    /// Asks the daemon for the rewind or its preview, and shows the progress meanwhile.
    async fn request(&self, connection: &Connection, session: &Session, preview: bool) -> Result<RewindResponse> {
        let request = RewindRequest {
            session: session.id.clone(),
            checkpoint: self.checkpoint.clone(),
            files: self.files,
            conversation: self.conversation,
            preview,
        };
        let mut checkpoints = connection.checkpoints();
        let answer = tokio::select! {
            answer = checkpoints.rewind(request) => answer,
            never = show_progress(connection, session) => match never {},
        };
        if output::is_capable(&io::stderr()) {
            output::raw_stderr(CLEAR_LINE);
        }
        match answer {
            Ok(response) => Ok(response.into_inner()),
            Err(status) if daemon_is_gone(&status) && !preview => {
                Err(Error::new("the daemon went away during the rewind").hint(format!(
                    "a restore that had begun is completed when the daemon starts; check with `grinta diff {} {}`",
                    session.id, self.checkpoint
                )))
            }
            Err(status) => Err(status.into()),
        }
    }
}

/// Prints what a rewind changed or, for a preview, what it would change.
fn print_changes(rewind: &RewindResponse) -> Result<()> {
    let mut table = Table::without_headings();
    for path in &rewind.restorations {
        let verb = match path.change() {
            Change::Added => "bring back",
            Change::Deleted => "move aside",
            Change::Modified | Change::Unspecified => "revert",
        };
        if path.edited_between_turns {
            table.styled_row(output::NOTABLE, &[verb, &path.path, "(edited between turns)"]);
        } else {
            table.row(&[verb, &path.path, ""]);
        }
    }
    table.print()?;

    let unlisted = rewind.total.saturating_sub(rewind.restorations.len() as u64);
    if unlisted > 0 {
        output::line(format!("and {unlisted} more"))?;
    } else if rewind.total == 0 && rewind.files && !(rewind.warnings.is_empty() && rewind.omitted.is_empty()) {
        output::line("There is no file to restore.")?;
    } else if rewind.total == 0 && rewind.files {
        output::line(format!("No file differs from checkpoint {}.", rewind.checkpoint))?;
    }
    if rewind.undo.is_none() && rewind.conversation {
        output::line(format!("The conversation goes back to checkpoint {}.", rewind.checkpoint))?;
    }
    Ok(())
}

fn print_warnings<'a>(warnings: impl IntoIterator<Item = &'a String>) {
    for warning in warnings {
        output::warn(&Error::new(warning));
    }
}

/// Prints what was rewound, how to undo it, and what could not be restored.
fn print_summary(session: &Session, done: &RewindResponse) -> Result<()> {
    let what = describe::rewound(done.files, done.conversation);
    let is_exact = done.failed.is_empty() && done.omitted.iter().all(|omitted| omitted.reason == "closed");
    let exception = if is_exact { "" } else { ", except for the paths that are named as left or not restored" };
    output::line(format!("Rewound {what} to checkpoint {}{exception}.", done.checkpoint))?;
    if let Some(quarantine) = &done.quarantine {
        output::line(format!("Files that were replaced or moved aside are in {}", text::path(quarantine)))?;
    }
    if let Some(undo) = done.undo {
        let flag = match (done.files, done.conversation) {
            (true, false) => " --files",
            (false, true) => " --conversation",
            (true, true) | (false, false) => "",
        };
        output::line(format!("To undo this: {} rewind {} {undo}{flag}", output::program(), session.id))?;
    }
    for failure in &done.failed {
        output::report(&Error::new(format!("not restored: {failure}")));
    }
    Ok(())
}

/// Asks the user whether to rewind, and fails unless the answer is yes.
async fn confirm() -> Result<()> {
    let Some(keyboard) = Keyboard::find() else {
        let error = Error::new("nothing was changed, as there is no terminal to ask on");
        return Err(error.hint("run it again with --yes").exit(Exit::NEEDS_PERSON));
    };
    if keyboard.confirm("Rewind?").await { Ok(()) } else { Err(Error::new("nothing was changed")) }
}

/// Says why the rewind waits, and shows its progress on one line of a terminal, for as long as it is polled.
async fn show_progress(connection: &Connection, session: &Session) -> std::convert::Infallible {
    let is_terminal = output::is_capable(&io::stderr());
    let follow = Follow { id: session.id.clone(), from_seq: session.last_seq + 1, live: true, max_outage: None };
    let mut updates = follow.start(connection);
    while let Some(Ok(Update::Event(event))) = updates.next().await {
        match event.kind {
            Some(Kind::Progress(progress)) if is_terminal => {
                output::raw_stderr(&format!("{CLEAR_LINE}{}", text::one_line(&progress.text)));
            }
            Some(Kind::Notice(notice)) if notice.topic == "rewind" && !notice.to_model => {
                if is_terminal {
                    output::raw_stderr(CLEAR_LINE);
                }
                output::warn(&Error::new(notice.text));
            }
            _ => {}
        }
    }
    std::future::pending().await
}
