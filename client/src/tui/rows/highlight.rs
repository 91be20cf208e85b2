//! Syntax colours. Parsing can be slow, so a frame never waits for it: code is drawn plain, asked
//! for, and drawn again once [`Code::highlight`] has run elsewhere.

use std::collections::HashMap;
use std::sync::LazyLock;

use ratatui::style::Style;
use syntect::easy::ScopeRegionIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

use super::spans::{Row, span};
use super::theme;

/// The largest block of code that is coloured. A larger one stays plain.
const BLOCK_BYTES: usize = 64 << 10;

/// The longest line that a block may have and still be coloured.
const LINE_BYTES: usize = 2_000;

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(SyntaxSet::load_defaults_newlines);
static SCOPES: LazyLock<[(Scope, Style); theme::SYNTAX.len()]> =
    LazyLock::new(|| theme::SYNTAX.map(|(name, style)| (Scope::new(name).expect("a valid scope"), style)));

/// Some whole lines of code in one language.
#[derive(Clone, Debug, PartialEq)]
pub struct Code {
    language: String,
    text: String,
}

/// Code together with its coloured rows.
#[derive(Debug)]
pub struct Highlighted {
    code: Code,
    /// The coloured rows. There are none if the language is unknown.
    rows: Vec<Row>,
}

/// The colours that have been worked out, and the code that still needs them.
#[derive(Default)]
pub struct Highlights {
    /// The coloured blocks by language and first line, which stay the same while a block is streamed.
    known: HashMap<(String, String), Vec<Highlighted>>,
    /// The code that was drawn plain, and has not yet been asked for.
    wanted: Vec<Code>,
    /// Whether a request for colours is on its way.
    asked: bool,
}

impl Highlights {
    /// Returns a row for each line of `text`, coloured as far as is known. The rest is noted as wanted.
    pub fn rows(&mut self, language: &str, text: &str) -> Vec<Row> {
        let whole_lines = &text[..text.rfind('\n').map_or(0, |end| end + 1)];
        let code = Code { language: language.to_owned(), text: whole_lines.to_owned() };
        let mut coloured: &[Row] = &[];
        if code.is_worth_highlighting() {
            let related =
                |known: &&Highlighted| known.code.text.starts_with(text) || text.starts_with(&known.code.text);
            let candidates = self.known.get(&code.key()).into_iter().flatten();
            let best = candidates.filter(related).max_by_key(|known| known.code.text.len());
            if let Some(best) = best {
                coloured = &best.rows[..best.rows.len().min(whole_lines.lines().count())];
            }
            if !self.asked && best.is_none_or(|best| best.code.text.len() < whole_lines.len()) {
                self.wanted.push(code);
            }
        }
        let plain = text.lines().skip(coloured.len()).map(|line| span(line, theme::PLAIN).into());
        coloured.iter().cloned().chain(plain).collect()
    }

    /// Returns the code to colour next. Nothing more is wanted until [`Self::learn`].
    pub fn take_wanted(&mut self) -> Option<Vec<Code>> {
        if self.wanted.is_empty() {
            return None;
        }
        self.asked = true;
        Some(std::mem::take(&mut self.wanted))
    }

    /// Stores new colours, in place of those for shorter versions of the same blocks.
    pub fn learn(&mut self, results: Vec<Highlighted>) {
        self.asked = false;
        for result in results {
            let known = self.known.entry(result.code.key()).or_default();
            known.retain(|older| !result.code.text.starts_with(&older.code.text));
            known.push(result);
        }
    }
}

impl Code {
    /// Parses the code and colours it, which can be slow.
    pub fn highlight(self) -> Highlighted {
        Highlighted { rows: self.parse().unwrap_or_default(), code: self }
    }

    fn key(&self) -> (String, String) {
        (self.language.clone(), self.text.lines().next().unwrap_or_default().to_owned())
    }

    fn is_worth_highlighting(&self) -> bool {
        !self.language.is_empty()
            && (1..=BLOCK_BYTES).contains(&self.text.len())
            && self.text.lines().all(|line| line.len() <= LINE_BYTES)
    }

    fn parse(&self) -> Option<Vec<Row>> {
        // The bundled definitions lack these names, and a near relative reads well enough.
        let token = match self.language.as_str() {
            "ts" | "tsx" | "typescript" | "jsx" => "js",
            "shell" | "console" => "sh",
            other => other,
        };
        let mut parser = ParseState::new(SYNTAXES.find_syntax_by_token(token)?);
        let mut stack = ScopeStack::new();
        let parse_line = |line: &str| {
            let operations = parser.parse_line(line, &SYNTAXES).ok()?;
            let mut row = Row::default();
            for (text, operation) in ScopeRegionIterator::new(&operations, line) {
                stack.apply(operation).ok()?;
                row.push_span(span(text.trim_end_matches(['\r', '\n']), style_of(&stack)));
            }
            Some(row)
        };
        self.text.split_inclusive('\n').map(parse_line).collect()
    }
}

fn style_of(stack: &ScopeStack) -> Style {
    let styled = |scope: &Scope| SCOPES.iter().find(|(prefix, _)| prefix.is_prefix_of(*scope));
    stack.as_slice().iter().rev().find_map(styled).map_or(theme::PLAIN, |(_, style)| *style)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn has_colour(row: &Row) -> bool {
        row.spans.iter().any(|span| span.style != theme::PLAIN)
    }

    #[test]
    fn a_growing_block_keeps_its_colours_and_is_asked_for_once_a_line() {
        let mut highlights = Highlights::default();
        assert!(!has_colour(&highlights.rows("json", "[1,\n")[0]));
        let wanted = highlights.take_wanted().unwrap();
        highlights.learn(wanted.into_iter().map(Code::highlight).collect());

        let rows = highlights.rows("json", "[1,\n2");
        assert_eq!(rows.iter().map(has_colour).collect::<Vec<_>>(), [true, false]);
        assert_eq!(highlights.take_wanted(), None);
        highlights.rows("json", "[1,\n2]\n");
        assert!(highlights.take_wanted().is_some());
    }
}
