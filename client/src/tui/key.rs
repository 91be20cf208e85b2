//! Keys, by what they mean here. Terminals spell many of them in several ways.

use terminput::{KeyCode, KeyEvent, KeyModifiers};

/// A key press, or a notch of the mouse wheel.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Key {
    Char(char),
    Ctrl(char),
    Alt(char),
    Enter,
    /// A new line in the draft: Enter with any modifier, or Ctrl+J.
    Newline,
    Esc,
    Tab,
    /// Shift+Tab.
    BackTab,
    Backspace,
    /// Backspace with Ctrl or Alt, which deletes a word.
    WordBackspace,
    Delete,
    Up,
    Down,
    Left,
    Right,
    WordLeft,
    WordRight,
    Home,
    End,
    /// Ctrl+Home.
    Top,
    /// Ctrl+End.
    Bottom,
    PageUp,
    PageDown,
    WheelUp,
    WheelDown,
}

/// How many rows one notch of the wheel scrolls.
const WHEEL_ROWS: isize = 3;

impl Key {
    /// Returns the key that a terminal event stands for, or `None` if the UI has no use for it.
    pub fn from_event(event: KeyEvent) -> Option<Self> {
        let ctrl = event.modifiers.contains(KeyModifiers::CTRL);
        let alt = event.modifiers.contains(KeyModifiers::ALT);
        Some(match event.code {
            KeyCode::Char('j') if ctrl => Self::Newline,
            KeyCode::Char('h') if ctrl => Self::Backspace,
            KeyCode::Char('[') if ctrl => Self::Esc,
            // The byte that Ctrl+_ sends is also that of Ctrl+7 and Ctrl+/.
            KeyCode::Char('7' | '/' | '-') if ctrl => Self::Ctrl('_'),
            KeyCode::Char(character) if ctrl => Self::Ctrl(character),
            KeyCode::Char(character) if alt => Self::Alt(character),
            KeyCode::Char(_) if event.modifiers.contains(KeyModifiers::SUPER) => return None,
            KeyCode::Char(character) => Self::Char(character),
            KeyCode::Enter if event.modifiers.is_empty() => Self::Enter,
            KeyCode::Enter => Self::Newline,
            KeyCode::Esc => Self::Esc,
            KeyCode::Tab if event.modifiers.contains(KeyModifiers::SHIFT) => Self::BackTab,
            KeyCode::Tab => Self::Tab,
            KeyCode::Backspace if ctrl || alt => Self::WordBackspace,
            KeyCode::Backspace => Self::Backspace,
            KeyCode::Delete => Self::Delete,
            KeyCode::Up => Self::Up,
            KeyCode::Down => Self::Down,
            KeyCode::Left if ctrl || alt => Self::WordLeft,
            KeyCode::Left => Self::Left,
            KeyCode::Right if ctrl || alt => Self::WordRight,
            KeyCode::Right => Self::Right,
            KeyCode::Home if ctrl => Self::Top,
            KeyCode::Home => Self::Home,
            KeyCode::End if ctrl => Self::Bottom,
            KeyCode::End => Self::End,
            KeyCode::PageUp => Self::PageUp,
            KeyCode::PageDown => Self::PageDown,
            _ => return None,
        })
    }

    /// Returns how many rows this key scrolls a view that is `height` rows high, whatever has the focus. Up is
    /// negative.
    pub fn scroll(self, height: usize) -> Option<isize> {
        let page = height.saturating_sub(2).max(1) as isize;
        match self {
            Self::PageUp => Some(-page),
            Self::PageDown => Some(page),
            Self::WheelUp => Some(-WHEEL_ROWS),
            Self::WheelDown => Some(WHEEL_ROWS),
            _ => None,
        }
    }

    /// Returns how many rows this key moves through a list or a page that takes no text. The start is `isize::MIN` and
    /// the end is `isize::MAX`.
    pub fn motion(self, height: usize) -> Option<isize> {
        match self {
            Self::Up | Self::Char('k') | Self::Ctrl('p') => Some(-1),
            Self::Down | Self::Char('j') | Self::Ctrl('n') => Some(1),
            Self::Home | Self::Top | Self::Char('g') => Some(isize::MIN),
            Self::End | Self::Bottom | Self::Char('G') => Some(isize::MAX),
            _ => self.scroll(height),
        }
    }
}
