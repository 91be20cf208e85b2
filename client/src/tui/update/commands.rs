//! What each slash command does.

use grinta_proto::v1::{ConfigureRequest, Mode};

use super::{browse, list, quit, session};
use crate::error::{Error, Result};
use crate::options::{AUTONOMIES, MODES};
use crate::tui::message::{Control, Effect, Report, Topic};
use crate::tui::state::commands::{COMMANDS, Command};
use crate::tui::state::pager::Pager;
use crate::tui::state::rewind::Rewind;
use crate::tui::state::{App, Pane};

pub fn run(app: &mut App, name: &str, argument: &str) -> Result<()> {
    let Some(open) = &mut app.conversation else { return Ok(()) };
    let entry = COMMANDS.iter().find(|entry| entry.name == name).ok_or_else(|| {
        Error::new(format!("there is no command {name}")).hint("/help lists them; a leading space sends it as text")
    })?;
    let usage = || Error::new(format!("usage: {name} {}", entry.argument));
    if entry.needs_argument() && argument.is_empty() || entry.argument.is_empty() && !argument.is_empty() {
        return Err(usage());
    }
    let session = Some(open.session.id.clone()).filter(|id| !id.is_empty());
    let session = session.ok_or_else(|| Error::new("there is no session yet").hint("your first message starts one"));
    match entry.command {
        Command::Help => app.pane = Pane::Pager(Pager::new("Help", Some(Report::Help))),
        Command::Health => fetch(app, "Health", session.unwrap_or_default(), Topic::Health),
        Command::Cost => fetch(app, "Cost", session?, Topic::Cost),
        Command::Ps => fetch(app, "Processes", session?, Topic::Processes),
        Command::Diff if argument.is_empty() => fetch(app, "Changes", session?, Topic::Diff("start".into())),
        Command::Diff => fetch(app, "Changes", session?, Topic::Diff(argument.to_owned())),
        Command::Rewind => {
            app.effects.push(Effect::ListCheckpoints(session?));
            app.pane = Pane::Rewind(Rewind { named: argument.to_owned(), ..Rewind::default() });
        }
        Command::Sessions => list::show(app),
        Command::New => {
            app.template.workspace.clone_from(&open.session.workspace);
            session::start_new(app);
        }
        Command::Model => {
            let mut words = argument.split_whitespace().map(str::to_owned);
            configure(app, ConfigureRequest { model: words.next(), base_url: words.next(), ..Default::default() });
        }
        Command::Mode => configure(app, ConfigureRequest { mode: choose(MODES, argument)?, ..Default::default() }),
        Command::Autonomy => {
            configure(app, ConfigureRequest { autonomy: choose(AUTONOMIES, argument)?, ..Default::default() });
        }
        Command::Search if argument.is_empty() => browse::begin_search(open),
        Command::Search => browse::search(open, argument),
        Command::Copy => {
            let reply = open.transcript.last_reply().ok_or_else(|| Error::new("there is no reply to copy"))?.to_owned();
            browse::copy(app, reply);
        }
        Command::Retry if !["", "force"].contains(&argument) => return Err(usage()),
        Command::Retry => control(app, session?, Control::Retry { force: argument == "force" }),
        Command::Cancel => control(app, session?, Control::Cancel),
        Command::Compact => control(app, session?, Control::Compact),
        Command::Stop => control(app, session?, Control::Stop),
        Command::Quit => quit(app),
    }
    Ok(())
}

pub fn next_mode(app: &mut App) {
    let Some(open) = &app.conversation else { return };
    let mode = match open.session.mode() {
        Mode::Agent | Mode::Unspecified => Mode::Plan,
        Mode::Plan => Mode::Chat,
        Mode::Chat => Mode::Agent,
    };
    configure(app, ConfigureRequest { mode: mode.into(), ..ConfigureRequest::default() });
}

fn choose<T: Copy + Into<i32>>(choices: &[(&str, T)], given: &str) -> Result<i32> {
    choices.iter().find(|(name, _)| *name == given).map(|(_, choice)| (*choice).into()).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
        Error::new(format!("`{given}` is not one of {}", names.join(", ")))
    })
}

fn fetch(app: &mut App, title: &str, session: String, topic: Topic) {
    app.pane = Pane::Pager(Pager::new(title, None));
    app.effects.push(Effect::Fetch { session, topic });
}

fn control(app: &mut App, session: String, control: Control) {
    app.effects.push(Effect::Control { session, control });
}

/// Before the first message, a setting goes into the request that will create the session.
fn configure(app: &mut App, change: ConfigureRequest) {
    if let Some(open) = app.conversation.as_ref().filter(|open| open.exists()) {
        return app.effects.push(Effect::Configure(ConfigureRequest { session: open.session.id.clone(), ..change }));
    }
    let options = app.template.options.get_or_insert_default();
    if change.model.is_some() {
        (options.model, options.base_url, options.agent) = (change.model, change.base_url, None);
    }
    for (setting, wanted) in [(&mut options.mode, change.mode), (&mut options.autonomy, change.autonomy)] {
        if wanted != 0 {
            *setting = wanted;
        }
    }
    session::preview(app);
}
