//! Every style. Only the terminal's own palette is used, and of it only the hues that are legible
//! on both light and dark backgrounds. No meaning rests on colour alone.

use ratatui::style::{Color, Style};

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dim();
pub const ACCENT: Style = Style::new().fg(Color::Cyan);
pub const GOOD: Style = Style::new().fg(Color::Green);
pub const BAD: Style = Style::new().fg(Color::Red);
/// The style of what needs a person's eye.
pub const ATTENTION: Style = Style::new().fg(Color::Magenta);
/// The style of a key's name, and of the prompt.
pub const KEY: Style = Style::new().fg(Color::Cyan).bold();
/// The style of text that a search has found.
pub const MATCH: Style = Style::new().reversed();

/// The style for each scope of the syntax definitions, the more specific first.
pub const SYNTAX: [(&str, Style); 11] = [
    ("comment", FAINT.italic()),
    ("string", GOOD),
    ("constant", ACCENT),
    ("keyword.operator", PLAIN),
    ("keyword", ATTENTION),
    ("storage", ATTENTION),
    ("entity.name", STRONG),
    ("support", ACCENT),
    ("markup.inserted", GOOD),
    ("markup.deleted", BAD),
    ("markup.heading", STRONG),
];
