//! Keys in the first-run set-up.

use grinta_proto::v1::{SetDefaultRequest, SetKeyRequest};

use super::navigation;
use crate::error::Result;
use crate::text;
use crate::tui::key::Key;
use crate::tui::message::Effect;
use crate::tui::state::setup::{Choice, FieldKind, Setup};
use crate::tui::state::{App, Pane};

pub fn press(app: &mut App, key: Key) {
    let Pane::Setup(setup) = &mut app.pane else { return };
    let last_field = setup.field + 1 == setup.fields.len();
    match (key, setup.fields.get_mut(setup.field)) {
        (Key::Ctrl('c'), _) | (Key::Esc | Key::Char('q') | Key::Ctrl('d'), None) => navigation::quit(app),
        (Key::Enter, None) => {
            setup.fields = setup.choices[setup.at].fields();
            if setup.fields.is_empty() {
                app.effects.push(save(setup));
            }
        }
        (_, None) => {
            setup.at = setup.at.saturating_add_signed(key.motion(0).unwrap_or(0)).min(setup.choices.len() - 1);
        }
        (Key::Esc, Some(_)) => {
            setup.fields.clear();
            setup.field = 0;
        }
        (Key::Up | Key::BackTab, Some(_)) => setup.field = setup.field.saturating_sub(1),
        (Key::Enter | Key::Tab | Key::Down, Some(field)) if field.editor.text().trim().is_empty() => {}
        (Key::Enter, Some(_)) if last_field => app.effects.push(save(setup)),
        (Key::Enter | Key::Tab | Key::Down, Some(_)) => setup.field += usize::from(!last_field),
        (Key::Newline, Some(_)) => {}
        (_, Some(field)) => {
            field.editor.press(key);
        }
    }
}

pub fn paste(app: &mut App, text: &str) {
    if let Pane::Setup(setup) = &mut app.pane
        && let Some(field) = setup.fields.get_mut(setup.field)
    {
        field.editor.paste(&text.replace('\n', ""));
    }
}

/// Leaves the set-up once the choice is in the config file, whose path is in `result`.
pub fn saved(app: &mut App, result: Result<String>) {
    match result {
        Ok(path) => {
            app.pane = Pane::Conversation;
            app.say(format!("Saved in {}.", text::path(path)));
            navigation::preview(app);
        }
        Err(error) => app.fail(error),
    }
}

/// Returns the effect that stores the selected choice and its answers.
fn save(setup: &Setup) -> Effect {
    let provider = match &setup.choices[setup.at] {
        Choice::Provider(key) => key.provider.as_str(),
        Choice::Server { provider, .. } => provider,
        Choice::Agent(name) => {
            let default = SetDefaultRequest { agent: Some(name.clone()), ..SetDefaultRequest::default() };
            return Effect::SetUp { key: None, default };
        }
    };
    let model = setup.value(FieldKind::Model).map(|name| format!("{provider}/{name}"));
    let key = setup.value(FieldKind::Key);
    Effect::SetUp {
        key: key.map(|key| SetKeyRequest { provider: provider.to_owned(), key: Some(key), environment: None }),
        default: SetDefaultRequest { model, base_url: setup.value(FieldKind::Url), ..SetDefaultRequest::default() },
    }
}
