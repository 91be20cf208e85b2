//! Replaces secrets with placeholders such as `[masked:GITHUB_TOKEN]`.
//!
//! A placeholder names a secret and is derived from no byte of it. However the input is cut into chunks, the output
//! is the same: every detector says "undecided" rather than guess at the end of a chunk.

mod assignment;
mod context;
mod environment;
#[cfg(test)]
mod file_tests;
mod files;
mod known;
mod names;
mod openings;
mod private_key;
mod restore;
mod stream;
#[cfg(test)]
mod tests;
mod tokens;
mod values;

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use serde_json::Value;

pub use environment::{is_secret_variable, secrets_in_dotenv, secrets_in_environment};
pub use files::{SecretFile, secrets_in_arguments};
pub use restore::RestoreError;
pub use stream::MaskStream;

const PLACEHOLDER_START: &str = "[masked:";
const PLACEHOLDER_END: &str = "]";

/// Returns whether `text` may hold a placeholder of any masker, even one that knew other values.
pub fn may_hold_placeholder(text: &str) -> bool {
    text.contains(PLACEHOLDER_START)
}

/// A value of plain words that is shorter than this is likely to be a word of some text too.
const MIN_PHRASE_BYTES: usize = 12;

/// Where a known value is masked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// Wherever it stands, and however it is encoded.
    Everywhere,
    /// After its name, or on a line of its own. This is for a short word.
    Alone,
    /// Only after its name. This is for a value that is also a path or an identifier.
    Assigned,
}

/// A value to hide, and the name that its placeholder shows.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret {
    /// The name that the placeholder shows, such as that of an environment variable.
    pub name: String,
    /// The text to hide.
    pub value: String,
    /// Where it is hidden.
    pub reach: Reach,
}

impl Secret {
    /// Makes a secret whose `value` is shown as `[masked:NAME]`.
    pub fn new(name: impl Into<String>, value: impl Into<String>) -> Self {
        let value = value.into();
        let reach = match value.trim().len() {
            ..known::MIN_VALUE_BYTES => Reach::Assigned,
            len if len < MIN_PHRASE_BYTES && values::is_words(&value) => Reach::Alone,
            _ => Reach::Everywhere,
        };
        Self { name: name.into(), value, reach }
    }

    /// Returns whether the value could also be an identifier or a path, which a random one could not.
    pub fn could_be_name(&self) -> bool {
        values::could_be_name(self.value.trim())
    }

    /// Returns whether the value is made of words alone, with no digit or sign.
    pub fn is_words(&self) -> bool {
        values::is_words(self.value.trim())
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Secret").field("name", &self.name).finish_non_exhaustive()
    }
}

/// Hides known values, their encoded forms, and text that has the shape of a secret. The default knows no values.
#[derive(Clone, Default)]
pub struct Masker {
    known: Arc<known::Values>,
    /// The names whose values the user has declared not to be secret.
    exempt: Arc<[String]>,
}

impl fmt::Debug for Masker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Masker").finish_non_exhaustive()
    }
}

/// What a detector finds at one position of a text.
#[derive(Clone, Copy)]
enum Detection<'a> {
    /// No secret starts here.
    Clear,
    /// A secret may start here, and more input will tell. The first `harmless` bytes give nothing away either way.
    Undecided { harmless: usize },
    /// A secret of `len` bytes starts here, and its placeholder shows `label`.
    Secret { len: usize, label: &'a str },
}

impl Detection<'_> {
    /// Combines the answers of two detectors. It is undecided if either is; otherwise the longer secret wins, and
    /// `self` among equals.
    fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::Clear, detection) | (detection, Self::Clear) => detection,
            (Self::Undecided { harmless: a }, Self::Undecided { harmless: b }) => {
                Self::Undecided { harmless: a.min(b) }
            }
            (Self::Undecided { .. }, Self::Secret { .. }) | (Self::Secret { .. }, Self::Undecided { .. }) => {
                Self::Undecided { harmless: 0 }
            }
            (Self::Secret { len: a, .. }, Self::Secret { len: b, .. }) => {
                if b > a {
                    other
                } else {
                    self
                }
            }
        }
    }
}

/// A range of bytes to replace with one placeholder.
struct Span<'a> {
    range: Range<usize>,
    label: &'a str,
}

impl Span<'_> {
    fn placeholder(&self) -> String {
        [PLACEHOLDER_START, self.label, PLACEHOLDER_END].concat()
    }
}

/// The progress of a scan through a text.
#[derive(Clone, Copy, Default)]
struct Cursor {
    /// The offset of the next byte to examine.
    next: usize,
    /// The offset at which the last secret ends. Another may start before it and reach further.
    covered: usize,
    /// How many bytes from `next` on are undecided but harmless.
    harmless: usize,
}

impl Masker {
    /// Makes a masker that knows those of `secrets` that are [maskable](Secret::is_maskable).
    pub fn new(secrets: impl IntoIterator<Item = Secret>) -> Self {
        Self::default().with(secrets)
    }

    /// Returns a masker that knows `secrets` as well as what this one knows.
    pub fn with(&self, secrets: impl IntoIterator<Item = Secret>) -> Self {
        let secrets = secrets.into_iter().filter(|secret| !self.exempts(&secret.name));
        Self { known: Arc::new(self.known.with(secrets)), exempt: self.exempt.clone() }
    }

    /// Makes a masker that knows no value, and never hides one for having one of these `names`.
    pub fn exempting(names: &[String]) -> Self {
        Self { exempt: names.into(), ..Self::default() }
    }

    /// Returns whether the values of this name are left alone. Case does not matter.
    pub fn exempts(&self, name: &str) -> bool {
        let variable = name.strip_suffix(".password").filter(|variable| *variable == variable.to_ascii_uppercase());
        let is_named =
            |exempt: &String| [Some(name), variable].into_iter().flatten().any(|it| exempt.eq_ignore_ascii_case(it));
        self.exempt.iter().any(is_named)
    }

    /// Returns `text` with a placeholder in the place of each secret.
    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match self.mask_bytes(text.as_bytes()) {
            Cow::Borrowed(_) => Cow::Borrowed(text),
            Cow::Owned(bytes) => Cow::Owned(String::from_utf8_lossy(&bytes).into_owned()),
        }
    }

    /// Masks each string in `value`. Masking the JSON text instead could cut an escape in two.
    pub fn mask_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.mask(text).into_owned(),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_json(item)),
            Value::Object(members) => members.values_mut().for_each(|member| self.mask_json(member)),
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }

    /// Does what [`Self::mask`] does, for bytes that need not be UTF-8.
    pub fn mask_bytes<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]> {
        let spans = self.spans(text);
        if spans.is_empty() {
            return Cow::Borrowed(text);
        }
        let mut masked = Vec::with_capacity(text.len());
        let end = replace(text, 0, &spans, &mut masked);
        masked.extend_from_slice(&text[end..]);
        Cow::Owned(masked)
    }

    /// Starts masking output that arrives in chunks.
    pub fn stream(&self) -> MaskStream {
        MaskStream::new(self.clone())
    }

    fn spans(&self, text: &[u8]) -> Vec<Span<'_>> {
        self.scan(text, &mut Cursor::default(), true)
    }

    /// Returns the secrets from `cursor` on, and advances it to the end of `text`. Unless the text is `complete`, it
    /// stops at the first undecided position.
    fn scan(&self, text: &[u8], cursor: &mut Cursor, complete: bool) -> Vec<Span<'_>> {
        let mut spans = Vec::new();
        while cursor.next < text.len() {
            let at = cursor.next;
            let known = self.known.openings.may_start(text, at);
            let follows_sign = at >= cursor.covered && assignment::may_start(text, at);
            let shaped = at >= cursor.covered && tokens::OPENINGS.may_start(text, at);
            if known || shaped || follows_sign {
                let (before, rest) = text.split_at(at);
                let mut detection = if known { self.known.detect(before, rest, complete) } else { Detection::Clear };
                let lead = if follows_sign { assignment::Lead::ending(before, rest[0]) } else { None };
                let is_exempt = lead.is_some_and(|lead| self.exempts(lead.name));
                if shaped && !is_exempt {
                    detection =
                        detection.or(tokens::detect(before, rest, complete)).or(private_key::detect(rest, complete));
                }
                if follows_sign && !is_exempt {
                    detection = detection.or(context::detect(before, lead.as_ref(), rest, complete));
                }
                match detection {
                    Detection::Undecided { harmless } => {
                        cursor.harmless = harmless;
                        break;
                    }
                    Detection::Secret { len, label } if at + len > cursor.covered => {
                        spans.push(Span { range: at.max(cursor.covered)..at + len, label });
                        cursor.covered = at + len;
                    }
                    Detection::Secret { .. } | Detection::Clear => {}
                }
            }
            cursor.next += 1;
        }
        spans
    }
}

/// Appends `text` from `from` to the end of the last span, with placeholders, and returns where it stopped.
fn replace(text: &[u8], mut from: usize, spans: &[Span], output: &mut Vec<u8>) -> usize {
    for span in spans {
        output.extend_from_slice(&text[from..span.range.start.max(from)]);
        output.extend_from_slice(span.placeholder().as_bytes());
        from = from.max(span.range.end);
    }
    from
}

/// Returns the length of the run of `wanted` bytes that starts `text`, up to `limit`.
fn run_length(text: &[u8], limit: usize, wanted: impl Fn(u8) -> bool) -> usize {
    text.iter().take(limit).take_while(|&&byte| wanted(byte)).count()
}
