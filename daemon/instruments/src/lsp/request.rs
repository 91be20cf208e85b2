//! The arguments of the `lsp` tool. Its schema has each optional field's doc comment, or a shorter text.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::types::Position;
use crate::Error;

/// The kinds of question that a language server answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "documented variants would turn the schema from a plain list into a `oneOf`")]
pub enum Action {
    Diagnostics,
    Definition,
    References,
    Hover,
    Symbols,
}

/// One call of the `lsp` tool.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Request {
    /// What to ask.
    pub action: Action,
    /// The file to ask about.
    pub path: PathBuf,
    /// The line, counting from 1.
    #[schemars(description = "From 1.")]
    pub line: Option<u32>,
    /// A name on that line.
    pub symbol: Option<String>,
    /// The place on the line, in characters from 1.
    // It is understood but not offered: models find names far more reliably than they count columns.
    #[schemars(skip)]
    pub column: Option<usize>,
    /// For symbols: a name to search the project for, instead of listing the file.
    #[schemars(description = "For symbols: search the whole project.")]
    pub query: Option<String>,
}

impl Request {
    /// Finds the place that the request means in `source`, as the protocol counts: from 0, in UTF-16 units.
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
        Ok(Position { line, character: text[..offset].encode_utf16().count() as u32 })
    }
}

/// Returns the offset of `name` in `line`. It prefers a whole word, and in `a.b` or `a::b` points at the last part.
fn find_name(line: &str, name: &str) -> Option<usize> {
    let is_word = |character: char| character.is_alphanumeric() || character == '_';
    let is_whole =
        |&start: &usize| !line[..start].ends_with(is_word) && !line[start + name.len()..].starts_with(is_word);
    let start = line.match_indices(name).map(|(start, _)| start).find(is_whole).or(line.find(name))?;
    Some(start + name.rfind(['.', ':']).map_or(0, |separator| separator + 1))
}
