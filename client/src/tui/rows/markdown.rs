//! Markdown as rows. Any prefix of a document renders, so a reply can be drawn while it streams.

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use ratatui::style::Style;
use ratatui::text::Span;

use super::highlight::Highlights;
use super::spans::{Row, span};
use super::wrapping::{Break, wrap};
use super::{table, theme};

/// How many levels of quotes and lists are indented. Deeper ones are not indented further.
const INDENTED_LEVELS: usize = 8;

pub fn render(text: &str, width: usize, highlights: &mut Highlights) -> Vec<Row> {
    let mut page = Page { width, ..Page::default() };
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    for event in Parser::new_ext(text, options) {
        page.add(event, highlights);
    }
    page.end_line();
    page.rows
}

/// The rows made so far, and the Markdown elements that are still open.
#[derive(Default)]
struct Page {
    width: usize,
    rows: Vec<Row>,
    /// The line that is being written, before it is wrapped.
    line: Row,
    /// The style inside each open element, the innermost last.
    styles: Vec<Style>,
    margins: Vec<Margin>,
    /// For each open list, the next item's number if it has numbers.
    lists: Vec<Option<u64>>,
    /// The address of each open link.
    links: Vec<String>,
    /// The language and the text of the open code block.
    code: Option<(String, String)>,
    /// The cells of the open table, line by line.
    table: Vec<Vec<Row>>,
    /// Whether a blank row is due before the next one.
    gap: bool,
}

/// What a quote or a list item puts before its rows.
struct Margin {
    /// What stands before the first row, such as a bullet, until that row is written.
    first: Option<Span<'static>>,
    rest: Span<'static>,
}

impl Page {
    fn add(&mut self, event: Event, highlights: &mut Highlights) {
        match event {
            Event::Start(tag) => self.open(tag),
            Event::End(tag) => self.close(tag, highlights),
            Event::Text(text) => match &mut self.code {
                Some((_, code)) => code.push_str(&text),
                None => self.write(&text, theme::PLAIN),
            },
            Event::Code(text) | Event::InlineMath(text) | Event::DisplayMath(text) => self.write(&text, theme::ACCENT),
            Event::InlineHtml(text) | Event::FootnoteReference(text) => self.write(&text, theme::PLAIN),
            Event::Html(line) => {
                self.write(line.trim_end(), theme::PLAIN);
                self.end_line();
            }
            // Models break a line where they mean it to break.
            Event::SoftBreak | Event::HardBreak => self.end_line(),
            Event::Rule => {
                self.push(Span::styled("─".repeat(self.room()), theme::FAINT).into());
                self.gap = true;
            }
            Event::TaskListMarker(done) => self.write(if done { "[x] " } else { "[ ] " }, theme::FAINT),
        }
    }

    fn open(&mut self, tag: Tag) {
        match tag {
            Tag::Heading { level: HeadingLevel::H1, .. } => self.emphasize(theme::STRONG.underlined()),
            Tag::Heading { .. } | Tag::Strong => self.emphasize(theme::STRONG),
            Tag::Emphasis => self.emphasize(theme::PLAIN.italic()),
            Tag::Strikethrough => self.emphasize(theme::PLAIN.crossed_out()),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push(dest_url.into_string());
                self.emphasize(theme::PLAIN.underlined());
            }
            Tag::BlockQuote(_) => self.indent(Margin { first: None, rest: Span::styled("│ ", theme::FAINT) }),
            Tag::List(first_number) => {
                self.end_line();
                self.lists.push(first_number);
            }
            Tag::Item => {
                let bullet = match self.lists.last_mut() {
                    Some(Some(number)) => {
                        let bullet = format!("{number}. ");
                        *number += 1;
                        bullet
                    }
                    _ => "• ".to_owned(),
                };
                let rest = Span::raw(" ".repeat(bullet.chars().count()));
                self.indent(Margin { first: Some(Span::styled(bullet, theme::FAINT)), rest });
            }
            Tag::CodeBlock(kind) => {
                self.end_line();
                let info = if let CodeBlockKind::Fenced(info) = &kind { info.as_ref() } else { "" };
                self.code = Some((info.split([' ', ',']).next().unwrap_or_default().to_lowercase(), String::new()));
            }
            Tag::Table(_) => self.end_line(),
            Tag::TableHead => {
                self.table.push(Vec::new());
                self.emphasize(theme::STRONG);
            }
            Tag::TableRow => self.table.push(Vec::new()),
            _ => {}
        }
    }

    fn close(&mut self, tag: TagEnd, highlights: &mut Highlights) {
        match tag {
            TagEnd::Paragraph | TagEnd::HtmlBlock => self.end_block(),
            TagEnd::Heading(_) => {
                self.styles.pop();
                self.end_block();
            }
            TagEnd::Strong | TagEnd::Emphasis | TagEnd::Strikethrough | TagEnd::TableHead => {
                self.styles.pop();
            }
            TagEnd::Link | TagEnd::Image => {
                self.styles.pop();
                let address = self.links.pop().unwrap_or_default();
                if self.line.spans.last().is_none_or(|text| text.content != address) {
                    self.write(&format!(" ({address})"), theme::FAINT);
                }
            }
            TagEnd::BlockQuote(_) | TagEnd::Item => {
                self.end_line();
                if self.margins.last().is_some_and(|margin| margin.first.is_some()) {
                    self.push(Row::default());
                }
                self.margins.pop();
            }
            TagEnd::List(_) => {
                self.lists.pop();
                self.gap |= self.lists.is_empty();
            }
            TagEnd::CodeBlock => {
                let (language, code) = self.code.take().unwrap_or_default();
                self.indent(Margin { first: None, rest: Span::raw("  ") });
                for line in highlights.rows(&language, &code) {
                    self.push_wrapped(line, Break::Anywhere);
                }
                self.margins.pop();
                self.gap = true;
            }
            TagEnd::TableCell => {
                let cell = std::mem::take(&mut self.line);
                self.table.last_mut().expect("a cell is inside a row").push(cell);
            }
            TagEnd::Table => {
                let cells = std::mem::take(&mut self.table);
                for row in table::wrapped(cells, self.room()) {
                    self.push(row);
                }
                self.gap = true;
            }
            _ => {}
        }
    }

    fn style(&self) -> Style {
        self.styles.last().copied().unwrap_or_default()
    }

    fn emphasize(&mut self, style: Style) {
        self.styles.push(self.style().patch(style));
    }

    fn write(&mut self, text: &str, style: Style) {
        self.line.push_span(span(text, self.style().patch(style)));
    }

    fn indent(&mut self, margin: Margin) {
        self.end_line();
        self.leave_gap();
        self.margins.push(margin);
    }

    fn end_block(&mut self) {
        self.end_line();
        self.gap = true;
    }

    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.line);
        if !line.spans.is_empty() {
            self.push_wrapped(line, Break::Words);
        }
    }

    /// Returns the width that the open margins leave.
    fn room(&self) -> usize {
        self.width.saturating_sub(self.margins.iter().take(INDENTED_LEVELS).map(|margin| margin.rest.width()).sum())
    }

    /// Writes the blank row that is due, if one is.
    fn leave_gap(&mut self) {
        if std::mem::take(&mut self.gap) {
            self.rows.push(self.margins.iter().take(INDENTED_LEVELS).map(|margin| margin.rest.clone()).collect());
        }
    }

    fn push_wrapped(&mut self, line: Row, rule: Break) {
        for row in wrap(line, self.room(), rule) {
            self.push(row);
        }
    }

    /// Writes a row, after the open margins.
    fn push(&mut self, row: Row) {
        self.leave_gap();
        let margins = self.margins.iter_mut().take(INDENTED_LEVELS);
        let margins = margins.map(|margin| margin.first.take().unwrap_or_else(|| margin.rest.clone()));
        self.rows.push(margins.chain(row.spans).collect());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    pub(super) const DOCUMENT: &str = "# Title\n\nSome *prose* with `code` and a [link](https://example.org) that wraps.\n\n\
        1. first item, long enough to need a second row\n   - nested\n2. second\n\n> quoted\n>\n> twice\n\n\
        ```rust\nfn main() {\n\tlet 漢字 = 1;\n}\n```\n\n| name | note |\n|---|---|\n\
        | a | a cell that is too long for the page |\n\n---\n\n- [x] done\n";

    #[test]
    fn every_kind_of_block() {
        let rows = render(DOCUMENT, 36, &mut Highlights::default());
        insta::assert_snapshot!(rows.iter().map(|row| format!("{}\n", row.to_string().trim_end())).collect::<String>());
    }

    #[test]
    fn every_prefix_fits_its_width() {
        for (end, _) in DOCUMENT.char_indices() {
            for row in render(&DOCUMENT[..end], 20, &mut Highlights::default()) {
                assert!(Row::from(row.to_string().trim_end().to_owned()).width() <= 20, "{row}");
            }
        }
    }
}

#[cfg(test)]
mod fuzz {
    use super::*;

    #[test]
    fn no_markdown_puts_a_control_character_on_the_screen() {
        let words = "> - 1. 999999999. | ` ``` * [ ]( <b> &#27; \u{1b}[2J \t 漢";
        let target = grinta_fuzz::Target::new("Markdown", [tests::DOCUMENT]).words(words);
        target.inputs(300).may_allocate(8 << 20).run(|input, random| {
            let Ok(text) = str::from_utf8(input) else { return false };
            for row in render(text, random.usize(..60), &mut Highlights::default()) {
                assert!(!row.to_string().contains(char::is_control), "{row:?}");
            }
            true
        });
    }
}
