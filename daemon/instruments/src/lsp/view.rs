//! A server's answers, as lines that start with a place.

use std::path::{Path, PathBuf};

use grinta_policy::Masker;
use lsp_types::{
    Diagnostic, DiagnosticSeverity, DocumentSymbol, DocumentSymbolResponse, GotoDefinitionResponse, Hover,
    HoverContents, MarkedString, SymbolKind,
};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::client::path_of;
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
        sorted.sort_by_key(|diagnostic| severity(diagnostic));
        let path = self.surroundings.shorten(path);
        let lines = sorted.into_iter().map(|diagnostic| {
            let severity = match severity(diagnostic) {
                DiagnosticSeverity::ERROR => "error",
                DiagnosticSeverity::WARNING => "warning",
                _ => "note",
            };
            let start = diagnostic.range.start;
            let message = self.clip(&diagnostic.message, MESSAGE_BYTES);
            format!("{path}:{}:{}: {severity}: {message}", from_one(start.line), from_one(start.character))
        });
        text::list(lines, limit)
    }

    /// Lists definitions or references, each with its line of source.
    pub async fn places(&self, result: Value) -> Result<String, Error> {
        let places = match parse(result)? {
            None => Vec::new(),
            Some(GotoDefinitionResponse::Scalar(place)) => vec![(place.uri, place.range)],
            Some(GotoDefinitionResponse::Array(all)) => all.into_iter().map(|at| (at.uri, at.range)).collect(),
            Some(GotoDefinitionResponse::Link(all)) => {
                all.into_iter().map(|link| (link.target_uri, link.target_selection_range)).collect()
            }
        };
        let mut places: Vec<(PathBuf, u32)> = (places.iter())
            .map(|(uri, range)| (path_of(uri).unwrap_or_else(|| uri.as_str().into()), range.start.line))
            .collect();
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
        let plain = |marked| match marked {
            MarkedString::String(text) => text,
            MarkedString::LanguageString(code) => code.value,
        };
        let hover = match parse::<Hover>(result)?.map(|hover| hover.contents) {
            None => String::new(),
            Some(HoverContents::Scalar(marked)) => plain(marked),
            Some(HoverContents::Array(all)) => all.into_iter().map(plain).collect::<Vec<_>>().join("\n"),
            Some(HoverContents::Markup(markup)) => markup.value,
        };
        Ok(text::head(self.masker.mask(&hover).trim(), HOVER_BYTES).into_owned())
    }

    pub fn symbols(&self, result: Value) -> Result<String, Error> {
        let mut lines = Vec::new();
        match parse(result)? {
            None => {}
            Some(DocumentSymbolResponse::Nested(symbols)) => self.outline(&symbols, 0, &mut lines),
            Some(DocumentSymbolResponse::Flat(symbols)) => lines.extend(symbols.iter().map(|symbol| {
                let path = self.surroundings.shorten(&path_of(&symbol.location.uri).unwrap_or_default());
                format!(
                    "{path}:{}: {}",
                    from_one(symbol.location.range.start.line),
                    self.name(symbol.kind, &symbol.name)
                )
            })),
        }
        Ok(text::list(lines.into_iter(), MAX_SYMBOLS))
    }

    fn outline(&self, symbols: &[DocumentSymbol], depth: usize, lines: &mut Vec<String>) {
        for symbol in symbols {
            let line = from_one(symbol.selection_range.start.line);
            lines.push(format!("{}{line}: {}", "  ".repeat(depth), self.name(symbol.kind, &symbol.name)));
            // A function's own variables would bury the outline.
            if !matches!(symbol.kind, SymbolKind::FUNCTION | SymbolKind::METHOD) {
                self.outline(symbol.children.as_deref().unwrap_or_default(), depth + 1, lines);
            }
        }
    }

    fn name(&self, kind: SymbolKind, name: &str) -> String {
        format!("{} {}", format!("{kind:?}").to_lowercase(), self.clip(name, LINE_BYTES))
    }

    fn clip(&self, value: &str, limit: usize) -> String {
        let line = self.masker.mask(value).split_whitespace().collect::<Vec<_>>().join(" ");
        text::head(&line, limit).into_owned()
    }
}

/// Returns a diagnostic's severity. One with none is an error, as the protocol recommends.
pub(super) fn severity(diagnostic: &Diagnostic) -> DiagnosticSeverity {
    diagnostic.severity.unwrap_or(DiagnosticSeverity::ERROR)
}

fn from_one(index: u32) -> u64 {
    u64::from(index) + 1
}

fn parse<T: DeserializeOwned>(result: Value) -> Result<Option<T>, Error> {
    serde_json::from_value(result).map_err(|error| Error::failed(format!("its answer breaks the protocol: {error}")))
}
