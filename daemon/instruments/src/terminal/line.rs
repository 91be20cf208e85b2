//! Follows the command line being typed, so that a command sent in pieces is judged whole.

/// A longer unfinished command is no longer followed.
const MAX_LINE_BYTES: usize = 64 << 10;

/// What has been typed of the present command.
#[derive(Clone, Default)]
pub(super) struct Line {
    /// Earlier lines of a command that ended inside quotes, or with a backslash or an operator.
    continued: String,
    text: String,
    /// History, completion or cursor keys were used, so the shell holds something other than `text`.
    edited: bool,
}

/// What some input amounts to.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Entry {
    /// The commands that it enters and the one that it leaves unfinished, each from its start.
    pub text: String,
    /// It enters a line whose contents are not known.
    pub blind: bool,
}

impl Line {
    /// Follows `input` as a line editor would. A `shell` also continues a command over several lines.
    pub fn type_in(&mut self, input: &str, shell: bool) -> Entry {
        let mut entry = Entry::default();
        for character in input.chars() {
            match character {
                '\r' | '\n' => {
                    entry.blind |= std::mem::take(&mut self.edited);
                    self.continued += &std::mem::take(&mut self.text);
                    self.continued.push('\n');
                    if !shell || is_complete(&self.continued) {
                        entry.text += &std::mem::take(&mut self.continued);
                    }
                }
                // What was typed before an interrupt is still judged: a program may take that key as text.
                '\x03' => entry.text += &std::mem::take(self).whole(),
                '\x15' if !self.edited => self.text.clear(),
                '\x7f' | '\x08' if !self.edited => {
                    self.text.pop();
                }
                // End of input, redraw, suspend and quit leave the line as it is.
                '\x04' | '\x0c' | '\x1a' | '\x1c' => {}
                // In both readline and zsh, ctrl+o enters the line, and ctrl+x starts bindings that can.
                '\x0f' | '\x18' => {
                    self.edited = true;
                    entry.blind = true;
                }
                _ if character.is_control() => self.edited = true,
                _ => self.text.push(character),
            }
        }
        entry.text += &self.whole();
        if self.continued.len() + self.text.len() > MAX_LINE_BYTES {
            *self = Self { edited: true, ..Self::default() };
        }
        entry
    }

    fn whole(&self) -> String {
        [self.continued.as_str(), &self.text].concat()
    }
}

fn is_complete(command: &str) -> bool {
    let command = command.trim_end_matches('\n');
    shlex::split(command).is_some() && !["|", "&&"].iter().any(|operator| command.trim_end().ends_with(operator))
}
