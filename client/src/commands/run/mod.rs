//! `grinta run` creates a session and follows its first turn.

mod foreground;
mod progress;
mod turn;

use clap::builder::NonEmptyStringValueParser;
use grinta_proto::Endpoint;
use grinta_proto::v1::{CreateRequest, Session, SessionRequest};
use tokio::signal::unix::{Signal, SignalKind};

use self::turn::{OnApproval, Turn};
use crate::connection::Connection;
use crate::error::{Exit, Result};
use crate::input::{self, Keyboard};
use crate::options::SessionArgs;
use crate::pictures::{self, PictureArgs};
use crate::{describe, outcome, output, text};

/// Start a session and follow one turn to its end
///
/// The final answer goes to stdout, and progress to stderr. Ctrl-C interrupts the turn; a closed
/// terminal or SIGTERM only detaches, and the session goes on. With --foreground, each of those
/// stops the work, and the same command continues it.
///
/// Exit codes: 0 finished, 1 failed or stopped, 2 usage or configuration, 3 needs a person,
/// 4 quarantined, 5 workspace busy, 130 interrupted.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  grinta run \"make the tests pass\"
  git diff | grinta run --mode chat --stdin \"review this\"
  grinta run --image mockup.png \"make the page look like this\"
  id=$(grinta run --detach \"port the parser\") && grinta wait \"$id\"
  grinta run --foreground --key \"$CI_PIPELINE_ID\" --on-approval deny \"update the changelog\"
  grinta run --queue --detach --worktree --max-time 2h --on-approval deny \"fix the flaky test\"")]
pub struct Run {
    /// The task, or - to read it from stdin
    prompt: String,
    /// Add standard input to the prompt; without this it is never read
    #[arg(long)]
    stdin: bool,
    #[command(flatten)]
    pictures: PictureArgs,
    /// Print the session's id and return at once
    #[arg(long)]
    detach: bool,
    /// Wait for a free place in the queue and for the workspace, instead of exiting with 5
    #[arg(long)]
    queue: bool,
    /// With --queue, start only once this session has succeeded; may be repeated
    #[arg(long, value_name = "SESSION", requires = "queue")]
    after: Vec<String>,
    /// Run a daemon of its own that ends with this command, for CI and batch systems
    #[arg(long, conflicts_with_all = ["detach", "queue", "keep_alive"])]
    pub(super) foreground: bool,
    /// With --foreground, continue the session that has this key, or print its result if it has ended
    #[arg(long, requires = "foreground", value_parser = NonEmptyStringValueParser::new())]
    key: Option<String>,
    /// What to do when a person is needed [default: ask on a terminal, else exit]
    #[arg(long, value_name = "WHAT")]
    on_approval: Option<OnApproval>,
    /// Print each event as a line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    session: SessionArgs,
}

impl Run {
    pub async fn run(self, endpoint: &Endpoint) -> Result<Exit> {
        let mut request = self.session.create_request()?;
        request.pictures = pictures::read_all(&self.pictures.paths)?;
        let options = request.options.get_or_insert_default();
        options.queue = self.queue;
        options.after = self.after.clone();
        options.unattended =
            (self.detach || self.queue || self.foreground) && self.on_approval == Some(OnApproval::Deny);
        let request = CreateRequest { prompt: input::message(&self.prompt, self.stdin, "prompt")?, ..request };
        if self.foreground {
            return self.run_in_foreground(endpoint, request).await;
        }
        let connection = Connection::open(endpoint).await?;

        // From here on a session may exist, which Ctrl-C must reach even before its id is known.
        let mut interrupts = input::catch(SignalKind::interrupt());
        let mut interrupted = false;
        let mut creation = std::pin::pin!(connection.create(request));
        let created = loop {
            tokio::select! {
                created = &mut creation => break created?,
                _ = interrupts.recv() => {
                    if interrupted {
                        return Ok(Exit::INTERRUPTED);
                    }
                    interrupted = true;
                }
            }
        };
        output::notes(&created.notices);
        let session = created.session.unwrap_or_default();
        if self.detach && !interrupted {
            return outcome::report_detached(connection.status(), &session, self.json);
        }
        self.follow(connection.clone(), session, Some(interrupts), interrupted).await
    }

    async fn run_in_foreground(&self, endpoint: &Endpoint, mut request: CreateRequest) -> Result<Exit> {
        if let Some(key) = &self.key {
            request.idempotency_key.clone_from(key);
        }
        let work = async |connection: Connection, request| {
            let asked_ms = text::now_ms();
            let created = connection.create(request).await?;
            output::notes(&created.notices);
            let session = created.session.unwrap_or_default();
            // Otherwise a job that uses its key again would look as if it had done its work again.
            if let Ok(age_ms @ 1..) = u64::try_from(asked_ms - session.created_ms) {
                let age = text::duration(age_ms);
                output::note(format!(
                    "a run with this key began {age} ago: its options hold, and what it did is shown and not done again"
                ));
            }
            self.follow(connection, session, None, false).await
        };
        foreground::with_own_daemon(endpoint, request, work).await
    }

    /// Shows the session's turn until it ends. It is `interrupted` if Ctrl-C came while the session was being made.
    async fn follow(
        &self,
        connection: Connection,
        session: Session,
        interrupts: Option<Signal>,
        interrupted: bool,
    ) -> Result<Exit> {
        if !self.json {
            let heading = format!("session {} · {} · {}", session.id, session.model, text::path(&session.workspace));
            output::styled_note(output::DIM, &heading);
        }
        if let Some(wait) = describe::queue::wait_of(&connection, &session).await {
            output::styled_note(output::DIM, &format!("queued: it waits for {wait}"));
        }
        let keyboard = match self.on_approval {
            Some(_) => None,
            None if self.prompt == "-" || self.stdin => Keyboard::find_past_stdin(),
            None => Keyboard::find(),
        };
        let policy = self.on_approval.unwrap_or(OnApproval::Exit);

        let mut turn = Turn::new(connection.clone(), session.id.clone(), policy, keyboard, self.json);
        if self.foreground {
            turn.catch_up_with(session.clone());
        }
        if interrupted {
            turn.interrupt();
        }
        let exit = turn.follow(interrupts).await;
        if !turn.has_ended() {
            return exit;
        }
        // A queued task had no worktree when it was created.
        let session = if self.queue { as_it_is_now(&connection, session).await } else { session };
        if let Some(advice) = describe::merge_advice(&session) {
            output::note(format!("to merge: {advice}"));
        }
        exit
    }
}

/// Asks once for the session's present state. With no answer, it returns `session` as it was.
async fn as_it_is_now(connection: &Connection, session: Session) -> Session {
    let request = SessionRequest { session: session.id.clone() };
    connection.sessions().get(request).await.map_or(session, |response| response.into_inner())
}
