//! `grinta queue` shows what waits and for what, and pauses or resumes the queue.

use grinta_proto::Endpoint;
use grinta_proto::v1::{QueueChangeRequest, QueueStatus, QueueStatusRequest, WaitsFor};

use crate::connection::Connection;
use crate::describe::queue as describe;
use crate::environment;
use crate::error::{Error, Exit, Result};
use crate::output::{self, Table};

/// Show the queued tasks and what each waits for, or pause or resume the queue
#[derive(clap::Args)]
#[command(after_help = "Examples:
  grinta run --queue --detach --worktree \"port the parser\" && grinta queue
  grinta queue pause")]
pub struct Queue {
    /// What to do before showing the queue
    action: Option<Action>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Action {
    /// Start no more tasks; those at work go on
    Pause,
    /// Start tasks again, and give this shell's secrets to those that lost theirs in a reboot
    Resume,
}

impl Queue {
    pub async fn run(self, endpoint: &Endpoint) -> Result<Exit> {
        let connection = Connection::open(endpoint).await?;
        let change = || QueueChangeRequest { environment: Some(environment::current()) };
        let request = || async {
            match self.action {
                None => connection.queue().status(QueueStatusRequest::default()).await,
                Some(Action::Pause) => connection.queue().pause(change()).await,
                Some(Action::Resume) => connection.queue().resume(change()).await,
            }
        };
        let status = connection.repeat(request).await?;
        if self.json {
            return output::json(&status).map(Exit::from);
        }

        output::line(output::for_this_daemon(&describe::heading(&status)))?;
        if !status.tasks.is_empty() {
            table(&status).print()?;
        }
        if let Some(problem) = status.config_error.clone() {
            output::warn(&Error::from(problem));
        }
        if status.tasks.iter().any(|task| task.waits_for() == WaitsFor::Secret) {
            output::explain(&Error::new("secrets do not outlive a reboot").hint(describe::GIVE_SECRETS_BACK));
        }
        Ok(Exit::OK)
    }
}

fn table(status: &QueueStatus) -> Table {
    let named = status.tasks.iter().any(|task| task.name.is_some());
    let mut table = Table::new(&["ID", if named { "NAME" } else { "" }, "WAITS FOR", "TASK"]);
    for task in &status.tasks {
        let style = match task.waits_for() {
            WaitsFor::Nothing => output::GOOD,
            WaitsFor::Person | WaitsFor::Secret => output::NOTABLE,
            _ => output::PLAIN,
        };
        table.styled_row(style, &[&task.id, task.name(), &describe::wait(task), &task.title]);
    }
    table
}
