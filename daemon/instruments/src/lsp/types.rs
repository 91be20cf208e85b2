//! The parts of a server's messages that are read. Any other member is ignored, so it cannot spoil an answer.

use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use crate::Error;

/// The name of each kind of symbol, in the order of the protocol's numbers, which count from 1.
const SYMBOL_KINDS: &str = "file module namespace package class method property field constructor enum interface \
    function variable constant string number boolean array object key null enummember struct event operator \
    typeparameter";

/// Reads the result of a request, or a part of one. Null gives `None`.
pub(super) fn parse<T: DeserializeOwned>(result: Value) -> Result<Option<T>, Error> {
    serde_json::from_value(result).map_err(|error| Error::failed(format!("its answer breaks the protocol: {error}")))
}

/// Returns the path that a `file:` URI names.
pub(super) fn path_of(uri: &str) -> Option<PathBuf> {
    Url::parse(uri).ok().filter(|url| url.scheme() == "file")?.to_file_path().ok()
}

/// A place in a file. Both numbers count from 0, and `character` is in UTF-16 units.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Position {
    pub line: u32,
    pub character: u32,
}

#[derive(Clone, Copy, Deserialize)]
pub(super) struct Range {
    pub start: Position,
}

/// The protocol's `Location`, or the target of a `LocationLink`.
#[derive(Deserialize)]
pub(super) struct Location {
    #[serde(alias = "targetUri")]
    pub uri: String,
    #[serde(alias = "targetSelectionRange")]
    pub range: Range,
}

#[derive(Clone, Deserialize)]
pub(super) struct Diagnostic {
    pub range: Range,
    pub message: String,
    severity: Option<i64>,
}

/// How grave a diagnostic is, the gravest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Severity {
    Error,
    Warning,
    Note,
}

impl Diagnostic {
    /// Returns the severity. A diagnostic with none is an error, as the protocol recommends.
    pub fn severity(&self) -> Severity {
        match self.severity {
            None | Some(1) => Severity::Error,
            Some(2) => Severity::Warning,
            Some(_) => Severity::Note,
        }
    }
}

/// The parameters of `textDocument/publishDiagnostics`.
#[derive(Deserialize)]
pub(super) struct Publication {
    pub uri: String,
    pub version: Option<i32>,
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Deserialize)]
pub(super) struct Hover {
    pub contents: OneOrMany<HoverText>,
}

/// A piece of a hover, which may come with the name of its language or markup.
#[derive(Deserialize)]
#[serde(untagged)]
pub(super) enum HoverText {
    Plain(String),
    Marked { value: String },
}

/// An entry of a file's outline, or of a flat list of symbols.
#[derive(Deserialize)]
pub(super) struct Symbol {
    pub name: String,
    kind: usize,
    #[serde(flatten)]
    pub place: SymbolPlace,
    pub children: Option<Vec<Symbol>>,
}

#[derive(Deserialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
pub(super) enum SymbolPlace {
    /// An entry of a flat list names its file.
    Anywhere { location: Location },
    /// An entry of an outline is in the file that was asked about.
    InFile { selection_range: Range },
}

impl Symbol {
    /// Returns the name of its kind, such as "class".
    pub fn kind(&self) -> &'static str {
        self.kind.checked_sub(1).and_then(|index| SYMBOL_KINDS.split(' ').nth(index)).unwrap_or("symbol")
    }
}

/// A list that a server may replace with its only entry.
#[derive(Deserialize)]
#[serde(untagged)]
pub(super) enum OneOrMany<T> {
    Many(Vec<T>),
    One(T),
}

impl<T> OneOrMany<T> {
    pub fn into_vec(self) -> Vec<T> {
        match self {
            Self::Many(all) => all,
            Self::One(only) => vec![only],
        }
    }
}
