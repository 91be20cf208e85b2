//! A server's answers, as lines that start with a place.

use std::path::{Path, PathBuf};

use grinta_policy::Masker;
use serde_json::Value;

use super::types::{Diagnostic, Hover, HoverText, Location, OneOrMany, Severity, Symbol, SymbolPlace, parse, path_of};
use crate::{Error, Surroundings, source, text};

/// A result shows this many places, and counts the rest.
const MAX_PLACES: usize = 100;
/// A result shows this many symbols, and counts the rest.
const MAX_SYMBOLS: usize = 300;
/// A longer source line or name is cut.
const LINE_BYTES: usize = 200;
/// A longer diagnostic is cut.
const MESSAGE_BYTES: usize = 400;
/// A longer hover text is cut.
const HOVER_BYTES: usize = 6000;

pub(super) struct View {
    pub surroundings: Surroundings,
    pub masker: Masker,
}

impl View {
    pub fn diagnostics(&self, path: &Path, diagnostics: &[Diagnostic], limit: usize) -> String {
        let mut sorted: Vec<&Diagnostic> = diagnostics.iter().collect();
        sorted.sort_by_key(|diagnostic| diagnostic.severity());
        let path = self.surroundings.shorten(path);
        let lines = sorted.into_iter().map(|diagnostic| {
            let severity = match diagnostic.severity() {
                Severity::Error => "error",
                Severity::Warning => "warning",
                Severity::Note => "note",
            };
            let start = diagnostic.range.start;
            let message = self.clip(&diagnostic.message, MESSAGE_BYTES);
            format!("{path}:{}:{}: {severity}: {message}", from_one(start.line), from_one(start.character))
        });
        text::list(lines, limit)
    }

    /// Lists definitions or references, each with its line of source.
    pub async fn places(&self, result: Value) -> Result<String, Error> {
        let locations = parse(result)?.map(OneOrMany::into_vec).unwrap_or_default();
        let place = |at: Location| (path_of(&at.uri).unwrap_or_else(|| at.uri.into()), at.range.start.line);
        let mut places: Vec<(PathBuf, u32)> = locations.into_iter().map(place).collect();
        places.sort();
        places.dedup();
        let mut lines = Vec::new();
        for file in places[..places.len().min(MAX_PLACES)].chunk_by(|a, b| a.0 == b.0) {
            let source = source::read(&file[0].0).await.unwrap_or_default();
            let source: Vec<&str> = source.lines().collect();
            lines.extend(file.iter().map(|(path, line)| {
                let quoted = self.clip(source.get(*line as usize).unwrap_or(&""), LINE_BYTES);
                format!("{}:{}: {quoted}", self.surroundings.shorten(path), from_one(*line))
            }));
        }
        lines.resize(places.len(), String::new());
        Ok(text::list(lines.into_iter(), MAX_PLACES))
    }

    pub fn hover(&self, result: Value) -> Result<String, Error> {
        let pieces = parse::<Hover>(result)?.map(|hover| hover.contents.into_vec()).unwrap_or_default();
        let plain = |(HoverText::Plain(text) | HoverText::Marked { value: text }): HoverText| text;
        let hover = pieces.into_iter().map(plain).collect::<Vec<_>>().join("\n");
        Ok(text::head(self.masker.mask(&hover).trim(), HOVER_BYTES).into_owned())
    }

    pub fn symbols(&self, result: Value) -> Result<String, Error> {
        let mut lines = Vec::new();
        self.outline(&parse::<Vec<Symbol>>(result)?.unwrap_or_default(), 0, &mut lines);
        Ok(text::list(lines.into_iter(), MAX_SYMBOLS))
    }

    fn outline(&self, symbols: &[Symbol], depth: usize, lines: &mut Vec<String>) {
        for symbol in symbols {
            let (margin, range) = match &symbol.place {
                SymbolPlace::Anywhere { location } => {
                    (self.surroundings.shorten(&path_of(&location.uri).unwrap_or_default()) + ":", location.range)
                }
                SymbolPlace::InFile { selection_range } => ("  ".repeat(depth), *selection_range),
            };
            let name = self.clip(&symbol.name, LINE_BYTES);
            lines.push(format!("{margin}{}: {} {name}", from_one(range.start.line), symbol.kind()));
            // A function's own variables would bury the outline.
            if !matches!(symbol.kind(), "function" | "method") {
                self.outline(symbol.children.as_deref().unwrap_or_default(), depth + 1, lines);
            }
        }
    }

    fn clip(&self, value: &str, limit: usize) -> String {
        let line = self.masker.mask(value).split_whitespace().collect::<Vec<_>>().join(" ");
        text::head(&line, limit).into_owned()
    }
}

fn from_one(index: u32) -> u64 {
    u64::from(index) + 1
}
