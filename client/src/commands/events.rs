//! `grinta events` prints a session's journal, as text or as JSON.

use futures::StreamExt;
use grinta_proto::Endpoint;
use grinta_proto::v1::{Event, WatchRequest};

use crate::connection::{Connection, RETURN_WAIT};
use crate::describe::EventDescriber;
use crate::error::{Exit, Result};
use crate::follow::{Follow, Update};
use crate::{output, text};

/// Print a session's events, each with its sequence number
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  grinta events 7k2f --follow\n  grinta events 7k2f --from 120 --json")]
pub struct Events {
    /// An id, a unique prefix of one, or a name
    session: String,
    /// Begin with this event
    #[arg(long, value_name = "SEQ", default_value_t = 1)]
    from: u64,
    /// Keep printing new events, across turns and restarts of the daemon
    #[arg(long, short)]
    follow: bool,
    /// Print each event as a line of JSON
    #[arg(long)]
    json: bool,
}

impl Events {
    pub async fn run(self, endpoint: &Endpoint) -> Result<Exit> {
        let connection = Connection::open(endpoint).await?;
        let mut describer = EventDescriber::default();
        if self.follow {
            let id = connection.get(&self.session).await?.id;
            let mut updates =
                Follow { id, from_seq: self.from, live: false, max_outage: Some(RETURN_WAIT) }.start(&connection);
            while let Some(update) = updates.next().await {
                match update? {
                    Update::Event(event) => self.print(&mut describer, &event)?,
                    update => output::styled_note(output::NOTABLE, &update.notice()),
                }
            }
        } else {
            let request = WatchRequest { session: self.session.clone(), from_seq: self.from, ..Default::default() };
            let mut events = connection.sessions().watch(request).await?.into_inner();
            while let Some(event) = events.message().await? {
                self.print(&mut describer, &event)?;
            }
        }
        Ok(Exit::OK)
    }

    fn print(&self, describer: &mut EventDescriber, event: &Event) -> Result<()> {
        if self.json {
            output::json(event)?;
            return output::end_if_unread();
        }
        if event.repeat {
            return Ok(());
        }
        let Some(description) = describer.describe(event) else { return Ok(()) };

        let seq = event.seq.map_or("-".to_owned(), |seq| seq.to_string());
        let margin = format!("{seq:>5} {} ", text::local_time(event.time_ms, "%H:%M:%S"));
        let words = description.text.replace('\n', &format!("\n{}", " ".repeat(margin.len())));
        let unsaved = if event.provisional { " (not yet on disk)" } else { "" };
        let paint = |style, words| output::paint(&std::io::stdout(), style, words);
        output::raw(format!("{}{}{unsaved}\n", paint(output::DIM, &margin), paint(description.style, &words)))?;
        output::end_if_unread()
    }
}
