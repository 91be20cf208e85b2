//! Turns words into the arguments that a program would get, and analyzes the commands that they hold.
//!
//! Patterns such as `*.rs` are left as they are, and what only the running shell knows becomes [`UNKNOWN`].

use std::ops::Range;

use super::syntax::Syntax;
use super::{Analyzer, Content};
use crate::places::{SOME_NAME, SOME_NUMBER, UNKNOWN};

/// The character that marks where a word splits into two arguments.
pub(super) const FIELD_BREAK: char = '\x01';
/// The characters that stand for an unquoted `{`, `,` and `}` until braces are expanded.
const BRACES: [char; 3] = ['\x02', '\x03', '\x04'];
/// The text that stands for [`UNKNOWN`] in a script that was put together from words, since the parser stops at NUL.
pub(super) const UNKNOWN_IN_SOURCE: &str = "\x05";
/// The characters that have a meaning of their own here, so that a command that holds one cannot be analyzed.
pub(super) const RESERVED: [char; 6] = [UNKNOWN, FIELD_BREAK, BRACES[0], BRACES[1], BRACES[2], '\x05'];

/// Turns each [`UNKNOWN_IN_SOURCE`] in `text` back into [`UNKNOWN`].
pub(super) fn from_source(text: &str) -> String {
    text.replace(UNKNOWN_IN_SOURCE, "\0")
}

impl Syntax<'_> {
    pub(super) fn is_word(self) -> bool {
        matches!(
            self.kind(),
            "word"
                | "string"
                | "raw_string"
                | "ansi_c_string"
                | "translated_string"
                | "concatenation"
                | "expansion"
                | "simple_expansion"
                | "command_substitution"
                | "process_substitution"
                | "regex"
                | "extglob_pattern"
        )
    }
}

impl Analyzer<'_> {
    pub(super) fn expand(&mut self, node: Syntax) -> Vec<String> {
        self.expand_all(&[node])
    }

    pub(super) fn expand_all(&mut self, nodes: &[Syntax]) -> Vec<String> {
        let mut words: Vec<(String, bool)> = Vec::new();
        for (index, node) in nodes.iter().enumerate() {
            let text = self.word(*node, false);
            let is_quoted = node.text().contains(['"', '\'']);
            let gap = index.checked_sub(1).map(|last| node.source_at(nodes[last].range().end..node.range().start));
            // The grammar reads on into a line that starts with a backslash, where bash starts a new command.
            if gap.is_some_and(|gap| gap.replace("\\\n", "").contains('\n')) || node.text().starts_with('\n') {
                self.findings.add_unreadable("one of its lines may be a command or an argument");
            }
            match words.last_mut() {
                // The grammar also splits a word that is continued on the next line.
                Some((word, _)) if gap.is_some_and(|gap| gap.replace("\\\n", "").is_empty()) => word.push_str(&text),
                _ => words.push((text, is_quoted)),
            }
        }
        let mut arguments = Vec::new();
        for (word, is_quoted) in words {
            for variant in self.brace_variants(word) {
                let keeps_empty = is_quoted && variant.is_empty();
                let fields = variant.split(FIELD_BREAK).filter(|field| keeps_empty || !field.is_empty());
                arguments.extend(fields.map(str::to_owned));
            }
        }
        arguments
    }

    /// Expands a word without splitting it, as in an assignment or a here-string.
    pub(super) fn expand_unsplit(&mut self, node: Syntax) -> String {
        plain_braces(&self.word(node, true)).replace(FIELD_BREAK, " ")
    }

    fn word(&mut self, node: Syntax, is_quoted: bool) -> String {
        let text = node.text();
        let split = |value: String| {
            if is_quoted { value } else { value.replace([' ', '\t', '\n'], &FIELD_BREAK.to_string()) }
        };
        let value = self.nested(UNKNOWN.into(), |analyzer| match node.kind() {
            "raw_string" => from_source(inside(text, 1)),
            "ansi_c_string" => decode_escapes(inside(text, 2)),
            "string" => analyzer.interpolate(node, node.range().start + 1..node.range().end.saturating_sub(1)),
            "translated_string" | "command_name" | "concatenation" => {
                let parts = node.children().into_iter().skip((node.kind() == "translated_string").into());
                parts.map(|part| analyzer.word(part, is_quoted)).collect()
            }
            "simple_expansion" => split(analyzer.state.get(text.split_once('$').unwrap_or_default().1)),
            "expansion" => split(analyzer.parameter(node)),
            "command_substitution" => split(analyzer.substitution(node)),
            "process_substitution" => {
                let output = analyzer.in_subshell(|analyzer| analyzer.sequence(node, &Content::Unknown));
                analyzer.remember("/dev/fd/63", output);
                "/dev/fd/63".to_owned()
            }
            "brace_expression" => SOME_NUMBER.to_owned(),
            _ if node.named_children().is_empty() => {
                analyzer.unparsed_substitutions(text);
                unescape_unquoted(text)
            }
            _ => {
                analyzer.sequence(node, &Content::Nothing);
                SOME_NUMBER.to_owned()
            }
        });
        if self.spend_on_text(value.len()) { value } else { UNKNOWN.into() }
    }

    /// Expands the text between double quotes, or that of a here-document.
    pub(super) fn interpolate(&mut self, node: Syntax, range: Range<usize>) -> String {
        let mut value = String::new();
        let mut from = range.start;
        for part in node.named_children().into_iter().filter(|part| !part.kind().ends_with("_content")) {
            // An expansion's node may take in the spaces before it.
            let start = part.range().end - part.text().trim_start().len();
            value += &self.quoted_text(node.source_at(from..start));
            value += &self.word(part, true);
            from = part.range().end;
        }
        value + &self.quoted_text(node.source_at(from..range.end))
    }

    fn quoted_text(&mut self, text: &str) -> String {
        self.unparsed_substitutions(text);
        let mut value = String::new();
        let mut chars = text.chars().peekable();
        while let Some(c) = chars.next() {
            match chars.next_if(|next| c == '\\' && "$`\"\\\n".contains(*next)) {
                Some('\n') => {}
                escaped => value.push(escaped.unwrap_or(c)),
            }
        }
        from_source(&value)
    }

    /// Expands `${name}`, which may have an operator such as `:-`.
    fn parameter(&mut self, node: Syntax) -> String {
        let mut parts = node.named_children().into_iter();
        let Some(subject) = parts.next() else { return UNKNOWN.into() };
        let operand: String = parts.map(|part| self.word(part, true)).collect();
        let value = match subject.kind() {
            "variable_name" | "special_variable_name" => self.state.get(subject.text()),
            "subscript" if subject.text().ends_with("[@]") => self.state.get(subject.text().trim_end_matches("[@]")),
            "subscript" if subject.text() == "BASH_SOURCE[0]" => self.state.get("BASH_SOURCE"),
            _ => {
                self.word(subject, true);
                UNKNOWN.into()
            }
        };
        let is_known = !value.starts_with(UNKNOWN);
        match node.field("operator").map_or("", Syntax::text) {
            "" | "?" | ":?" => value,
            "-" | ":-" | "=" | ":=" if is_known && !value.is_empty() => value,
            "-" | ":-" | "=" | ":=" if operand.ends_with('/') || operand.starts_with(['/', '.', '~']) => operand,
            "-" | ":-" | "=" | ":=" => format!("{operand}{UNKNOWN}"),
            "%" | "%%" if is_known => value.strip_suffix(&operand).map_or(format!("{value}{UNKNOWN}"), str::to_owned),
            "##" if operand == "*/" => SOME_NAME.to_owned(),
            "@" => {
                self.findings.add_unreadable("a transformation of a variable can run commands");
                UNKNOWN.into()
            }
            "#" | "##" | "/" | "//" | "," | ",," | "^" | "^^" if is_known && !value.starts_with(['/', '.', '-']) => {
                SOME_NAME.to_owned()
            }
            _ => UNKNOWN.into(),
        }
    }

    fn substitution(&mut self, node: Syntax) -> String {
        let text = node.text().trim_start();
        // Backticks have their own escapes, and the grammar runs two neighbouring pairs together.
        if text.starts_with('`') && inside(text, 1).contains(['`', '\\']) {
            self.unparsed_substitutions(text);
            return UNKNOWN.into();
        }
        match self.in_subshell(|analyzer| analyzer.sequence(node, &Content::Nothing)) {
            Content::Text(output) => output.trim_end_matches('\n').to_owned(),
            Content::Nothing | Content::File | Content::Unknown => UNKNOWN.into(),
        }
    }

    /// Analyzes the commands in text that the grammar left whole: in here-documents, patterns and default values.
    fn unparsed_substitutions(&mut self, mut text: &str) {
        while let Some(start) = text.find(['\\', '`', '$']) {
            let rest = &text[start + 1..];
            let (script, len) = match (text.as_bytes()[start], rest.chars().next()) {
                (b'\\', Some(escaped)) => (None, escaped.len_utf8()),
                (b'`', _) => {
                    let len = closing(rest, None, '`');
                    (Some(rest[..len].replace("\\`", "`").replace("\\$", "$")), len + 1)
                }
                (b'$', Some('(')) => {
                    let len = closing(&rest[1..], Some('('), ')');
                    (Some(format!(": $({})", &rest[1..=len])), len + 2)
                }
                _ => (None, 0),
            };
            if let Some(script) = script {
                self.nested((), |analyzer| {
                    analyzer.in_subshell(|analyzer| analyzer.script(&script, &Content::Nothing));
                });
            }
            text = rest.get(len..).unwrap_or_default();
        }
    }

    /// Expands the braces in `word`, so that `a{b,c}` becomes `ab` and `ac`.
    fn brace_variants(&mut self, word: String) -> Vec<String> {
        let [open, comma, close] = BRACES;
        let mut pending = vec![word];
        let mut variants = Vec::new();
        while let Some(word) = pending.pop() {
            let group = word.find(close).map(|end| (word[..end].rfind(open), end));
            match group {
                _ if !self.spend_on_text(word.len()) => return variants,
                Some((Some(start), end)) if word[start..end].contains(comma) => {
                    let choices = word[start + 1..end].rsplit(comma);
                    for choice in choices.take_while(|_| self.spend_on_text(word.len())) {
                        pending.push([&word[..start], choice, &word[end + 1..]].concat());
                    }
                }
                Some((start, end)) => {
                    let start = start.unwrap_or(end);
                    let is_range = word[start..end].contains("..");
                    let middle = if is_range { "*".to_owned() } else { plain_braces(&word[start..=end]) };
                    pending.push([&word[..start], &middle, &word[end + 1..]].concat());
                }
                None => variants.push(plain_braces(&word)),
            }
        }
        variants
    }
}

/// Returns `text` without its opening quote, which has `opening` bytes, and its closing one.
fn inside(text: &str, opening: usize) -> &str {
    text.get(opening..text.len().saturating_sub(1)).unwrap_or_default()
}

/// Returns the offset of the first `close` in `text` that no `open` pairs with, or else the length of `text`.
fn closing(text: &str, open: Option<char>, close: char) -> usize {
    let mut depth = 0;
    let mut chars = text.char_indices();
    while let Some((index, c)) = chars.next() {
        match c {
            '\\' => {
                chars.next();
            }
            c if c == close && depth == 0 => return index,
            c if c == close => depth -= 1,
            c if Some(c) == open => depth += 1,
            _ => {}
        }
    }
    text.len()
}

fn plain_braces(word: &str) -> String {
    word.replace(BRACES[0], "{").replace(BRACES[1], ",").replace(BRACES[2], "}")
}

fn unescape_unquoted(text: &str) -> String {
    let mut value = String::new();
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match c {
            '\\' => value.extend(chars.next().filter(|&escaped| escaped != '\n')),
            c => value.push("{,}".find(c).map_or(c, |index| BRACES[index])),
        }
    }
    from_source(&value)
}

/// Decodes the escapes of `$'...'` and `printf`. A character that is given by its number becomes [`UNKNOWN`].
pub(crate) fn decode_escapes(text: &str) -> String {
    let mut value = String::new();
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        value.push(match if c == '\\' { chars.next() } else { None } {
            None => c,
            Some('n') => '\n',
            Some('t') => '\t',
            Some('r') => '\r',
            Some(literal @ ('\\' | '\'' | '"')) => literal,
            Some(_) => UNKNOWN,
        });
    }
    from_source(&value)
}
