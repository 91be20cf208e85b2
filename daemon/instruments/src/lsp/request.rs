//! The arguments of the `lsp` tool.

use std::path::PathBuf;

use lsp_types::Position;
use serde::{Deserialize, Serialize};

use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Diagnostics,
    Definition,
    References,
    Hover,
    Symbols,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    pub action: Action,
    pub path: PathBuf,
    pub line: Option<u32>,
    /// A name on the line. Models find names far more reliably than they count columns.
    pub symbol: Option<String>,
    /// In characters, from 1.
    pub column: Option<usize>,
    /// Makes `symbols` search the whole project.
    pub query: Option<String>,
}

impl Request {
    /// The protocol counts from 0, in UTF-16 units.
    pub(super) fn position(&self, source: &str) -> Result<Position, Error> {
        let incomplete = || Error::failed("give `line`, counting from 1, and the `symbol` on it");
        let line = self.line.and_then(|line| line.checked_sub(1)).ok_or_else(incomplete)?;
        let text = source.lines().nth(line as usize);
        let text = text.ok_or_else(|| Error::failed(format!("the file has only {} lines", source.lines().count())))?;
        let offset = match (self.symbol.as_deref().filter(|symbol| !symbol.is_empty()), self.column) {
            (Some(symbol), _) => find_name(text, symbol)
                .ok_or_else(|| Error::failed(format!("`{symbol}` is not on line {}; read the file again", line + 1)))?,
            (None, Some(column @ 1..)) => text.char_indices().nth(column - 1).map_or(text.len(), |(offset, _)| offset),
            (None, _) => return Err(incomplete()),
        };
        Ok(Position::new(line, text[..offset].encode_utf16().count() as u32))
    }
}

/// Prefers a whole word, and in `a.b` or `a::b` points at the last part.
fn find_name(line: &str, name: &str) -> Option<usize> {
    let is_word = |character: char| character.is_alphanumeric() || character == '_';
    let is_whole =
        |&start: &usize| !line[..start].ends_with(is_word) && !line[start + name.len()..].starts_with(is_word);
    let start = line.match_indices(name).map(|(start, _)| start).find(is_whole).or(line.find(name))?;
    Some(start + name.rfind(['.', ':']).map_or(0, |separator| separator + 1))
}
