//! The terminal UI: a thin client of the daemon, which can be killed at any moment.
//!
//! Its modules are layers, and each uses only those before it:
//!
//! | Module | Job |
//! |---|---|
//! | `key`, `rows` | Keys by their meaning, and text as styled rows |
//! | `message` | The messages that change the state, and the effects that it asks for |
//! | `transcript` | A session's history as something to scroll and search |
//! | `state` | Everything that the UI knows |
//! | `update`, `view` | A message changes the state, and the state becomes a frame |
//! | `runtime` | Reads the keyboard, draws frames and runs effects |
//!
//! Only `runtime` does I/O or reads a clock, and it decides nothing.

mod key;
mod message;
mod rows;
mod runtime;
mod state;
#[cfg(test)]
mod tests;
mod transcript;
mod update;
mod view;

use std::io::{self, IsTerminal};

use grinta_proto::Endpoint;
use grinta_proto::v1::{CreateRequest, Driver, ListRequest, Outcome, Session, SessionOptions};

use self::state::{App, Leave, labels};
use crate::connection::Connection;
use crate::error::{Error, Exit, Result};
use crate::options::SessionArgs;
use crate::systemd::logout;
use crate::text::{self, count, now_ms, one_line};
use crate::{output, terminal};

/// The latest session of a workspace is looked for among this many, which is as many as the API gives.
const SEARCHED_SESSIONS: u32 = 5000;

/// What the command line gives for the first message.
pub struct FirstMessage {
    pub text: Option<String>,
    /// The whole paths of its pictures.
    pub pictures: Vec<String>,
}

impl FirstMessage {
    /// Returns the message as it would have been typed, if it has any text.
    fn to_send(&self) -> Option<String> {
        let labels = self.pictures.iter().map(|path| format!(" {}", labels::label(path)));
        Some(self.text.clone()? + &labels.collect::<String>())
    }

    /// Leaves pictures that came with no text in the composer, for the user to write about.
    fn fill_composer(&self, app: &mut App) {
        if let (None, Some(open)) = (&self.text, &mut app.conversation) {
            for path in &self.pictures {
                open.composer.paste(&format!("{} ", labels::label(path)));
            }
        }
    }
}

/// Opens the session that holds the workspace, or else a new one there. A prompt always starts a new one.
pub async fn start(endpoint: &Endpoint, args: &SessionArgs, first: FirstMessage) -> Result<Exit> {
    let mut app = new_app(args)?;
    let connection = Connection::open(endpoint).await?;
    let holder = connection.holder(app.template.workspace.clone()).await?;
    // Options describe a new session, so with any of them the user has not asked for the old one.
    let wants_new = has_options(args) || first.text.is_some();
    app.pictures.add(&first.pictures);
    app.first_message = first.to_send();
    match holder.filter(|_| !wants_new) {
        Some(holder) => {
            update::open(&mut app, holder);
            app.say("Joined the session that holds this workspace. /new starts another.");
        }
        None => update::start_new(&mut app),
    }
    first.fill_composer(&mut app);
    run(app, connection).await
}

/// Opens the conversation that was last active in the workspace, and sends it the prompt if there is one.
pub async fn resume(endpoint: &Endpoint, args: &SessionArgs, first: FirstMessage) -> Result<Exit> {
    if has_options(args) {
        let error = Error::usage("-c goes on with a session as it is, and takes no session option but -C");
        return Err(error.hint("change it there with /model, /mode, /autonomy or /rename"));
    }
    let mut app = new_app(args)?;
    let connection = Connection::open(endpoint).await?;
    let listed = connection.list(ListRequest { limit: SEARCHED_SESSIONS, ..ListRequest::default() }).await?;
    let workspace = &app.template.workspace;
    let is_here = |session: &&Session| session.workspace == *workspace && session.driver() != Driver::Command;
    let Some(latest) = listed.sessions.iter().find(is_here) else {
        let error = Error::new(format!("there is no session to go on with in {}", text::path(workspace)));
        return Err(error.hint("start one with `grinta`, or choose among all with `grinta attach`"));
    };
    update::open(&mut app, connection.get(&latest.id).await?);
    app.pictures.add(&first.pictures);
    if let Some(prompt) = first.to_send() {
        update::say_first(&mut app, prompt);
    }
    first.fill_composer(&mut app);
    run(app, connection).await
}

fn has_options(args: &SessionArgs) -> bool {
    *args != SessionArgs { directory: args.directory.clone(), ..SessionArgs::default() }
}

/// Opens a session, or with none the list of them.
pub async fn attach(endpoint: &Endpoint, session: Option<&str>) -> Result<Exit> {
    let connection = Connection::open(endpoint).await?;
    let session = match session {
        Some(session) => Some(connection.get(session).await?),
        None => None,
    };
    // A plain command can be watched with no terminal.
    if let Some(command) = session.as_ref().filter(|session| session.driver() == Driver::Command) {
        return terminal::attach(&connection, &command.id).await;
    }

    let mut app = new_app(&SessionArgs::default())?;
    match session {
        Some(session) => update::open(&mut app, session),
        None => update::show_list(&mut app),
    }
    run(app, connection).await
}

/// Makes the UI's first state, or fails if there is no terminal to show it on.
fn new_app(args: &SessionArgs) -> Result<App> {
    if !io::stdin().is_terminal() || !output::is_capable(&io::stdout()) {
        let error = Error::usage("the terminal UI needs a terminal for both input and output");
        return Err(error.hint("without one, use `grinta run PROMPT` or `grinta events SESSION --follow`"));
    }
    let template = CreateRequest {
        workspace: args.workspace()?,
        name: args.name.clone().unwrap_or_default(),
        options: Some(SessionOptions { keep_alive: true, interactive: true, ..args.options() }),
        ..CreateRequest::default()
    };
    Ok(App::new(template, now_ms()))
}

/// Runs the UI until the user leaves it, and then says how to come back.
async fn run(mut app: App, connection: Connection) -> Result<Exit> {
    if let Some(mismatch) = connection.mismatch() {
        app.fail(mismatch);
    }
    if !app.is_done() {
        let result = runtime::run(&mut app, connection.clone()).await;
        result.map_err(|error| Error::new(format!("cannot use the terminal: {error}")))?;
    }

    if let Some(Leave::ToTerminal(id)) = &app.exit {
        return terminal::attach(&connection, id).await;
    }
    if let Some(open) = app.conversation.filter(|open| open.exists()) {
        output::note(parting_note(&open.session));
        if matches!(open.session.outcome(), Outcome::Working | Outcome::NeedsPerson) || !open.session.jobs.is_empty() {
            logout::warn(connection.status());
        }
    }
    Ok(Exit::OK)
}

/// Says what still runs in the session that the user has left, and how to come back to it.
fn parting_note(session: &Session) -> String {
    let id = &session.id;
    let state = match session.outcome() {
        Outcome::Working => ", which is still working",
        Outcome::NeedsPerson | Outcome::Quarantined => ", which waits for you",
        _ => "",
    };
    let mut lines = vec![format!("Detached from session {id}{state}.")];
    if !session.jobs.is_empty() {
        lines.push(output::for_this_daemon(&format!(
            "It has {} running, until `grinta stop {id}`:",
            count(session.jobs.len(), "job")
        )));
        lines.extend(session.jobs.iter().map(|job| format!("  {}", one_line(&job.command))));
    }
    lines.push(output::for_this_daemon(&format!("Come back with `grinta attach {id}`.")));
    lines.join("\n")
}
