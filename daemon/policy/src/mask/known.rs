//! Finds values that are known to be secret, as they are and as programs encode them.

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{Detection, Secret};

/// The shortest value that is masked. A shorter one occurs in ordinary text by chance.
const MIN_VALUE_BYTES: usize = 8;
/// How much of a value must match before the match may go on after a line break, which `base64` and terminals insert.
const WRAP_AFTER_BYTES: usize = 8;
/// The most bytes of a possible secret that are shown early, so that a quiet terminal echoes what is typed.
const HARMLESS_BYTES: usize = 4;
/// The longest name that a placeholder shows.
pub(super) const MAX_LABEL_BYTES: usize = 64;

/// Default and example passwords, which are not masked: they protect nothing, and are common words in source code.
const STOCK_PASSWORDS: &str = "pass passwd password pwd pw mypassword yourpassword your_password your-password \
    changeme changeit example postgres postgresql mysql root admin guest test token xxx xxxx xxxxx redacted \
    x-oauth-basic minioadmin development production localhost disabled required undefined placeholder";

const URL_COMPONENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const URL_PATH: &AsciiSet = &URL_COMPONENT.remove(b'/');
const JAVASCRIPT_COMPONENT: &AsciiSet =
    &URL_COMPONENT.remove(b'!').remove(b'*').remove(b'\'').remove(b'(').remove(b')');

pub(super) fn is_stock_password(value: &[u8]) -> bool {
    STOCK_PASSWORDS.split(' ').any(|stock| stock.as_bytes().eq_ignore_ascii_case(value))
}

pub(super) fn is_label_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.')
}

/// One spelling of a secret, such as its base64, with the name that its placeholder shows.
#[derive(Clone)]
struct Form {
    bytes: Vec<u8>,
    label: String,
}

/// Every spelling of every known secret, indexed for a quick search.
pub(super) struct Values {
    /// The spellings, sorted by their bytes.
    forms: Vec<Form>,
    /// A filter that has, for each first byte, a bit for each second byte (modulo 128) that follows it in some form.
    openings: [u128; 256],
}

impl Default for Values {
    fn default() -> Self {
        Self { forms: Vec::new(), openings: [0; 256] }
    }
}

impl Values {
    /// Returns a copy that knows `secrets` as well.
    pub(super) fn with(&self, secrets: impl IntoIterator<Item = Secret>) -> Self {
        let mut forms = self.forms.clone();
        for secret in secrets {
            let value = secret.value.trim();
            if value.len() < MIN_VALUE_BYTES || is_stock_password(value.as_bytes()) {
                continue;
            }
            let name = secret.name.bytes().filter(|&byte| is_label_byte(byte)).take(MAX_LABEL_BYTES);
            let label: String = name.map(char::from).collect();
            forms.extend(spellings(value).into_iter().map(|text| Form { bytes: text.into(), label: label.clone() }));
        }
        forms.sort_by(|a, b| (&a.bytes, &a.label).cmp(&(&b.bytes, &b.label)));
        forms.dedup_by(|a, b| a.bytes == b.bytes);
        let mut openings = [0; 256];
        for form in &forms {
            openings[usize::from(form.bytes[0])] |= 1 << (form.bytes[1] & 127);
        }
        Self { forms, openings }
    }

    pub(super) fn has_label(&self, label: &str) -> bool {
        self.forms.iter().any(|form| form.label == label)
    }

    /// Returns whether a known value may start at `at`, judging by two bytes.
    pub(super) fn may_start(&self, text: &[u8], at: usize) -> bool {
        let seconds = self.openings[text[at] as usize];
        seconds != 0 && (at + 1 == text.len() || seconds >> (text[at + 1] & 127) & 1 == 1)
    }

    /// Detects a known value at the start of `text`. `complete` says that no more text follows.
    pub(super) fn detect(&self, text: &[u8], complete: bool) -> Detection<'_> {
        let opening = &text[..text.len().min(2)];
        let first = self.forms.partition_point(|form| form.bytes.as_slice() < opening);
        let candidates = self.forms[first..].iter().take_while(|form| form.bytes.starts_with(opening));
        candidates.fold(Detection::Clear, |found, form| found.or(form.detect(text, complete)))
    }
}

impl Form {
    fn detect(&self, text: &[u8], complete: bool) -> Detection<'_> {
        let mut matched = 0;
        let mut breaks = 0;
        for (index, &byte) in text.iter().enumerate() {
            if byte == self.bytes[matched] {
                matched += 1;
                breaks = 0;
                if matched == self.bytes.len() {
                    return Detection::Secret { len: index + 1, label: &self.label };
                }
            } else if matches!(byte, b'\r' | b'\n')
                && breaks < 2
                && (matched >= WRAP_AFTER_BYTES || self.bytes[matched] == b'\n')
            {
                breaks += 1;
            } else {
                return Detection::Clear;
            }
        }
        if complete {
            Detection::Clear
        } else {
            Detection::Undecided { harmless: HARMLESS_BYTES.min(self.bytes.len() / 4) }
        }
    }
}

/// Returns `value` as it is, and as JSON, URLs and base64 encode it.
fn spellings(value: &str) -> Vec<String> {
    let in_json = value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    let mut spellings = vec![value.to_owned(), in_json];
    for set in [URL_COMPONENT, URL_PATH, JAVASCRIPT_COMPONENT] {
        let encoded = utf8_percent_encode(value, set).to_string();
        spellings.extend([encoded.replace("%20", "+"), encoded]);
    }
    for engine in [&BASE64_STANDARD, &BASE64_URL_SAFE] {
        spellings.push(engine.encode(value));
        // Inside a longer text, as in `user:key`, the value may start at any of the three bytes of a group. The
        // characters at each end also depend on its neighbours, and are left out.
        for shift in 0..3_usize {
            let encoded = engine.encode([&[0; 2][..shift], value.as_bytes()].concat());
            let own = &encoded[(shift * 8).div_ceil(6)..(shift + value.len()) * 8 / 6];
            spellings.push(own.to_owned());
            if own.len() >= 4 * WRAP_AFTER_BYTES {
                // A line break among the first characters must not expose all the others.
                spellings.push(own[WRAP_AFTER_BYTES..].to_owned());
            }
        }
    }
    spellings
}
