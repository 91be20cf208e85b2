//! Text being typed, with readline's keys. The cursor moves and deletes by whole graphemes.

use std::collections::VecDeque;
use std::ops::Range;

use grinta_proto::MESSAGE_BYTES;
use unicode_segmentation::UnicodeSegmentation;

use crate::tui::key::Key;
use crate::tui::rows::{Break, cells, ranges, width_of};

/// How many changes can be undone.
const UNDO_STEPS: usize = 32;

/// A text with a cursor.
#[derive(Debug, Default)]
pub struct Editor {
    text: String,
    /// The byte offset of the cursor.
    cursor: usize,
    /// The text that was last cut, which Ctrl+Y puts back.
    killed: String,
    /// The text and the cursor before each change that can be undone, oldest first.
    undo: VecDeque<(String, usize)>,
    /// The width that it was last drawn at, which decides where Up and Down lead.
    pub width: usize,
}

/// The wrapped rows around the cursor, and where the cursor is among them.
pub struct Window {
    /// The byte range of each row.
    pub rows: Vec<Range<usize>>,
    pub cursor_row: usize,
    pub cursor_column: usize,
}

impl Editor {
    /// Makes an editor that holds `text`, with the cursor at its end.
    pub fn with(text: &str) -> Self {
        Self { text: text.to_owned(), cursor: text.len(), ..Self::default() }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    pub fn before_cursor(&self) -> &str {
        &self.text[..self.cursor]
    }

    pub fn is_at_end(&self) -> bool {
        self.cursor == self.text.len()
    }

    /// Replaces the whole text, as one step that can be undone.
    pub fn set(&mut self, text: &str) {
        self.replace(0..self.text.len(), text);
    }

    /// Inserts `text` at the cursor. Returns false, and changes nothing, if the result would be too long to send.
    pub fn paste(&mut self, text: &str) -> bool {
        let fits = self.text.len() + text.len() <= MESSAGE_BYTES;
        if fits {
            self.replace(self.cursor..self.cursor, text);
        }
        fits
    }

    /// Replaces a range as one step that can be undone, and leaves the cursor after `text`.
    pub fn replace(&mut self, range: Range<usize>, text: &str) {
        if self.undo.len() == UNDO_STEPS {
            self.undo.pop_front();
        }
        self.undo.push_back((self.text.clone(), self.cursor));
        self.splice(range, text);
    }

    /// Applies a key, and returns whether it had a meaning here. Up on the first row has none, nor has Down on the
    /// last.
    pub fn press(&mut self, key: Key) -> bool {
        let at = self.cursor;
        match key {
            Key::Char(character) => self.splice(at..at, character.encode_utf8(&mut [0; 4])),
            Key::Newline => self.splice(at..at, "\n"),
            Key::Backspace => self.splice(self.previous()..at, ""),
            Key::Delete | Key::Ctrl('d') => self.splice(at..self.next(), ""),
            Key::Left | Key::Ctrl('b') => self.cursor = self.previous(),
            Key::Right | Key::Ctrl('f') => self.cursor = self.next(),
            Key::WordLeft | Key::Alt('b') => self.cursor = self.word_start(is_word),
            Key::WordRight | Key::Alt('f') => self.cursor = self.word_end(),
            Key::Home | Key::Ctrl('a') => self.cursor = self.line_start(),
            Key::End | Key::Ctrl('e') => self.cursor = self.line_end(),
            Key::Up | Key::Ctrl('p') => return self.change_row(-1),
            Key::Down | Key::Ctrl('n') => return self.change_row(1),
            Key::Ctrl('w') => self.kill(self.word_start(|grapheme| !grapheme.trim().is_empty())..at),
            Key::WordBackspace => self.kill(self.word_start(is_word)..at),
            Key::Alt('d') => self.kill(at..self.word_end()),
            Key::Ctrl('u') => self.kill(self.line_start().min(self.previous())..at),
            Key::Ctrl('k') => self.kill(at..self.line_end().max(self.next())),
            Key::Ctrl('y') => {
                self.paste(&self.killed.clone());
            }
            Key::Ctrl('_') => {
                if let Some((text, cursor)) = self.undo.pop_back() {
                    self.text = text;
                    self.cursor = cursor;
                }
            }
            _ => return false,
        }
        true
    }

    /// Returns at most `height` rows around the cursor. Only nearby lines are wrapped, so a long paste costs little.
    pub fn window(&self, height: usize) -> Window {
        let start = self.before_cursor().rmatch_indices('\n').nth(height).map_or(0, |(at, _)| at + 1);
        let end = self.text[self.cursor..].match_indices('\n').nth(height).map(|(at, _)| self.cursor + at);
        let mut rows = Vec::new();
        let mut offset = start;
        for line in self.text[start..end.unwrap_or(self.text.len())].split('\n') {
            let wrapped = ranges(line, self.width, Break::Words);
            rows.extend(wrapped.into_iter().map(|row| offset + row.start..offset + row.end));
            offset += line.len() + 1;
        }

        let cursor_row = rows.iter().rposition(|row| row.start <= self.cursor).unwrap_or(0);
        let cursor_column = width_of(&self.text[rows[cursor_row].start..self.cursor]);
        let top = cursor_row.saturating_sub(height / 2).min(rows.len().saturating_sub(height));
        Window { rows: rows.into_iter().skip(top).take(height).collect(), cursor_row: cursor_row - top, cursor_column }
    }

    /// Moves the cursor to the row above or below, and returns whether there is one.
    fn change_row(&mut self, step: isize) -> bool {
        let window = self.window(3);
        let Some(row) = window.cursor_row.checked_add_signed(step).and_then(|row| window.rows.get(row)) else {
            return false;
        };
        // The end of a wrapped row is the start of the next one.
        let wrapped = window.rows.iter().any(|other| other != row && other.start == row.end);
        let mut used = 0;
        self.cursor = row.start;
        for grapheme in self.text[row.clone()].graphemes(true) {
            used += cells(grapheme);
            if used > window.cursor_column || wrapped && self.cursor + grapheme.len() == row.end {
                break;
            }
            self.cursor += grapheme.len();
        }
        true
    }

    /// Replaces a range without recording a step to undo.
    fn splice(&mut self, range: Range<usize>, text: &str) {
        self.cursor = range.start + text.len();
        self.text.replace_range(range, text);
    }

    /// Cuts a range, and keeps it for Ctrl+Y.
    fn kill(&mut self, range: Range<usize>) {
        if !range.is_empty() {
            self.killed = self.text[range.clone()].to_owned();
            self.replace(range, "");
        }
    }

    /// Returns where the grapheme before the cursor starts.
    fn previous(&self) -> usize {
        self.cursor - self.before_cursor().graphemes(true).next_back().map_or(0, str::len)
    }

    /// Returns where the grapheme after the cursor ends.
    fn next(&self) -> usize {
        self.cursor + self.text[self.cursor..].graphemes(true).next().map_or(0, str::len)
    }

    fn line_start(&self) -> usize {
        self.before_cursor().rfind('\n').map_or(0, |at| at + 1)
    }

    fn line_end(&self) -> usize {
        self.text[self.cursor..].find('\n').map_or(self.text.len(), |at| self.cursor + at)
    }

    fn word_start(&self, in_word: fn(&str) -> bool) -> usize {
        let word = self.before_cursor().grapheme_indices(true).rev().skip_while(|(_, grapheme)| !in_word(grapheme));
        word.take_while(|(_, grapheme)| in_word(grapheme)).last().map_or(0, |(at, _)| at)
    }

    fn word_end(&self) -> usize {
        let mut word = self.text[self.cursor..].grapheme_indices(true).skip_while(|(_, grapheme)| !is_word(grapheme));
        word.find(|(_, grapheme)| !is_word(grapheme)).map_or(self.text.len(), |(at, _)| self.cursor + at)
    }
}

fn is_word(grapheme: &str) -> bool {
    grapheme.starts_with(char::is_alphanumeric)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A bar stands for the cursor. Rows are eight cells wide.
    #[track_caller]
    fn check(before: &str, keys: &[Key], after: &str) {
        let cursor = before.find('|').unwrap();
        let mut editor = Editor { text: before.replace('|', ""), cursor, width: 8, ..Editor::default() };
        for key in keys {
            editor.press(*key);
        }
        editor.text.insert(editor.cursor, '|');
        assert_eq!(editor.text, after);
    }

    #[test]
    fn backspace_and_delete_remove_one_grapheme() {
        check("a👩‍👩‍👧|", &[Key::Backspace], "a|");
        check("ae\u{301}|", &[Key::Backspace], "a|");
        check("|🇮🇹🇫🇷", &[Key::Delete], "|🇫🇷");
        check("漢字|", &[Key::Left, Key::Backspace], "|字");
    }

    #[test]
    fn readline_keys_kill_yank_and_undo() {
        check("cat src/a.rs|", &[Key::Ctrl('w')], "cat |");
        check("cat src/a.rs|", &[Key::WordBackspace], "cat src/a.|");
        check("one |two", &[Key::Ctrl('k'), Key::Ctrl('a'), Key::Ctrl('y')], "two|one ");
        check("one|\ntwo", &[Key::Ctrl('k')], "one|two");
        check("one two|", &[Key::Ctrl('u'), Key::Ctrl('_')], "one two|");
        check("|one, two", &[Key::Alt('f'), Key::Alt('d')], "one|");
    }

    #[test]
    fn up_and_down_follow_rows_as_drawn() {
        check("one two thr|ee", &[Key::Up], "one| two three");
        check("漢字\nabc|", &[Key::Up], "漢|字\nabc");
        check("ab abcdefgh|", &[Key::Up], "ab| abcdefgh");
        check("a|b\n\ncd", &[Key::Down], "ab\n|\ncd");
    }

    #[test]
    fn a_paste_past_the_limit_changes_nothing() {
        let mut editor = Editor::with("kept");
        assert!(!editor.paste(&"a".repeat(MESSAGE_BYTES)));
        assert_eq!(editor.text(), "kept");
    }
}

#[cfg(test)]
mod fuzz {
    use super::*;

    #[test]
    fn any_keys_on_any_text_leave_the_cursor_in_view_and_moves_change_nothing() {
        let moves = [Key::Left, Key::Right, Key::Up, Key::Down, Key::Home, Key::End, Key::WordLeft, Key::WordRight];
        let mut edits = vec![Key::Backspace, Key::Delete, Key::WordBackspace, Key::Newline, Key::Alt('d')];
        edits.extend("wuky_".chars().map(Key::Ctrl).chain("a\u{301}\u{200d}漢🇮".chars().map(Key::Char)));

        let samples = ["one two, three\n\n漢字 e\u{301}\t👩‍👩‍👧 🇮🇹🇫🇷\r\nlast"];
        let target = grinta_fuzz::Target::new("the composer", samples).words("\u{301} \u{200d} \u{fe0f} 漢 \t \u{1b}");
        target.inputs(150).may_allocate(4 << 20).run(|input, random| {
            let Ok(text) = str::from_utf8(input) else { return false };
            let mut editor = Editor { width: random.usize(..20), ..Editor::with(text) };
            for _ in 0..20 {
                let before = editor.text.clone();
                editor.press(*random.choice(&moves).unwrap());
                assert_eq!(editor.text, before);
                editor.press(*random.choice(&edits).unwrap());

                let window = editor.window(random.usize(1..5));
                assert!(window.rows[window.cursor_row].start <= editor.cursor);
            }
            true
        });
    }
}
