//! The first-run set-up: a list of ways to get a model, then the questions that the chosen one needs.

use ratatui::text::Span;

use super::composer;
use super::layout::{Panel, Size, footer, header, option, window};
use crate::tui::rows::{Row, faint, keys, prefixed, span, table, theme};
use crate::tui::state::editor::Editor;
use crate::tui::state::setup::{Choice, FieldKind, Setup};

pub fn view(setup: &mut Setup, note: Vec<Row>, size: Size) -> Panel {
    let choosing = setup.fields.is_empty();
    let hints: &[_] = if choosing {
        &[("↑↓", "choose"), ("Enter", "go on"), ("Esc", "quit")]
    } else {
        &[("Enter", if setup.field + 1 == setup.fields.len() { "save" } else { "go on" }), ("Esc", "back")]
    };
    let footer = footer(note, "", keys(hints), size);

    let question = match &setup.choices[setup.at] {
        _ if choosing => "What should do the work? You can change this later.".to_owned(),
        choice => describe(choice).0.to_owned(),
    };
    let mut body =
        Panel::from(vec![Row::default(), span(&format!("   {question}"), theme::STRONG).into(), Row::default()]);
    if choosing {
        body.add(choices(setup, size.width, size.above(&footer).saturating_sub(body.rows.len())));
    } else {
        body.add(questions(setup, size));
    }
    Panel::screen(header("grinta", "set-up", faint(""), size), body, footer, size)
}

/// Returns a choice's name, and a few words on what it is or needs.
fn describe(choice: &Choice) -> (&str, &str) {
    match choice {
        Choice::Provider(key) if key.in_environment || key.stored => {
            (&key.provider, "a provider whose key is already here")
        }
        Choice::Provider(key) => (&key.provider, "a provider, with your API key"),
        Choice::Server { name, url: "", .. } => (name, "any that speaks OpenAI's Chat Completions"),
        Choice::Server { name, .. } => (name, "a local server"),
        Choice::Agent(name) => (name, "an agent installed here, with its own login"),
    }
}

fn choices(setup: &Setup, width: usize, height: usize) -> Vec<Row> {
    let line = |(name, detail)| vec![span(name, theme::PLAIN).into(), faint(detail).into()];
    let rows = table::clipped(setup.choices.iter().map(describe).map(line).collect(), width.saturating_sub(4));
    window(setup.at, rows.len(), height).map(|at| option(rows[at].clone(), at == setup.at)).collect()
}

fn questions(setup: &mut Setup, size: Size) -> Panel {
    let mut panel = Panel::default();
    for (at, field) in setup.fields.iter_mut().enumerate() {
        let (label, advice) = match field.kind {
            FieldKind::Key => ("API key", "It is stored in a file that only you can read."),
            FieldKind::Url => ("Address", "It usually ends in /v1."),
            FieldKind::Model => ("Model", "Its name, as the provider or the server lists it."),
        };

        let current = at == setup.field;
        let prefix = span(&format!("   {label:<9}"), if current { theme::KEY } else { theme::PLAIN });
        let indent = Span::raw(" ".repeat(prefix.width()));
        let mut masked = Editor::with(&"•".repeat(field.editor.text().chars().count().min(size.width / 2)));
        let editor = if field.kind == FieldKind::Key { &mut masked } else { &mut field.editor };
        let row = composer::field(prefix, editor, "", size.width, 2);
        panel.add(Panel { cursor: row.cursor.filter(|_| current), ..row });
        panel.add(prefixed(indent, advice, theme::FAINT, size.inner()));
        panel.add(vec![Row::default()]);
    }
    panel
}
