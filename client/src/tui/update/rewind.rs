//! The rewind picker: choose, see what would happen, confirm.

use grinta_proto::v1::{Checkpoint, RewindRequest, RewindResponse};

use super::close_pane;
use crate::error::{Error, Result};
use crate::text;
use crate::tui::key::Key;
use crate::tui::message::{Effect, Topic};
use crate::tui::state::pager::Pager;
use crate::tui::state::rewind::Step;
use crate::tui::state::{App, Pane};

pub fn listed(app: &mut App, result: Result<Vec<Checkpoint>>) {
    let Pane::Rewind(rewind) = &mut app.pane else { return };
    let chosen = result.and_then(|checkpoints| {
        rewind.checkpoints = checkpoints.into_iter().rev().collect();
        let oldest = rewind.checkpoints.len().checked_sub(1);
        let oldest = oldest.ok_or_else(|| Error::new("this session has no checkpoint yet"))?;
        match rewind.named.as_str() {
            "" => Ok(0),
            "start" => Ok(oldest),
            named => {
                rewind.checkpoints.iter().position(|checkpoint| checkpoint.number.to_string() == named).ok_or_else(
                    || Error::new(format!("there is no checkpoint {named}")).hint("/rewind alone lists them"),
                )
            }
        }
    });
    match chosen {
        Ok(at) => select(app, at),
        Err(error) => {
            close_pane(app);
            app.fail(error);
        }
    }
}

pub fn press(app: &mut App, key: Key, typed: bool) {
    let Pane::Rewind(rewind) = &mut app.pane else { return };
    match (&rewind.step, key) {
        (Step::Confirming(_), Key::Esc | Key::Char('n')) => rewind.step = Step::Choosing,
        (_, Key::Esc | Key::Char('q') | Key::Ctrl('c')) => close_pane(app),
        (Step::Confirming(_), Key::Char(what @ ('y' | 'f' | 'c'))) if typed => {
            rewind.step = Step::Rewinding;
            request(app, RewindRequest { files: what != 'c', conversation: what != 'f', ..RewindRequest::default() });
        }
        (Step::Choosing, Key::Enter) if !rewind.checkpoints.is_empty() => {
            rewind.step = Step::Planning;
            request(app, RewindRequest { preview: true, ..RewindRequest::default() });
        }
        (Step::Choosing, _) if key.scroll(0).is_some() => rewind.preview.press(key),
        (Step::Choosing, _)
            if let (Some(step), Some(last)) = (key.motion(0), rewind.checkpoints.len().checked_sub(1)) =>
        {
            let at = rewind.at.saturating_add_signed(step).min(last);
            if at != rewind.at {
                select(app, at);
            }
        }
        _ => {}
    }
}

pub fn replied(app: &mut App, result: Result<RewindResponse>) {
    let step = if let Pane::Rewind(rewind) = &mut app.pane { Some(&mut rewind.step) } else { None };
    match (result, step) {
        (Ok(RewindResponse { undo: None, .. }), None | Some(Step::Choosing | Step::Confirming(_))) => {}
        (Ok(plan), Some(step @ Step::Planning)) => *step = Step::Confirming(plan),
        (Ok(done), step) => {
            if step.is_some() {
                close_pane(app);
                app.conversation.iter_mut().for_each(|open| open.transcript.follow());
            }
            let undo = done.undo.map(|number| format!("/rewind {number} undoes this."));
            let moved = done.quarantine.map(|path| format!("Newer files were moved to {}.", text::path(path)));
            let remarks = undo.into_iter().chain(moved).chain(done.warnings).collect::<Vec<_>>().join("\n");
            match done.failed.is_empty() {
                true => app.say(remarks),
                false => app.fail(Error::new(format!("Not restored: {}", done.failed.join("; "))).hint(remarks)),
            }
        }
        (Err(error), step) => {
            step.into_iter().for_each(|step| *step = Step::Choosing);
            app.fail(error);
        }
    }
}

fn select(app: &mut App, at: usize) {
    let (Pane::Rewind(rewind), Some(open)) = (&mut app.pane, &app.conversation) else { return };
    (rewind.at, rewind.preview) = (at, Pager::default());
    let topic = Topic::Diff(rewind.checkpoints[at].number.to_string());
    app.effects.push(Effect::Fetch { session: open.session.id.clone(), topic });
}

fn request(app: &mut App, request: RewindRequest) {
    let (Pane::Rewind(rewind), Some(open)) = (&app.pane, &app.conversation) else { return };
    let checkpoint = rewind.checkpoints[rewind.at].number.to_string();
    app.effects.push(Effect::Rewind(RewindRequest { session: open.session.id.clone(), checkpoint, ..request }));
}
