//! Finds values that are known to be secret, as they are and as programs encode them.

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::assignment::{LOOKBEHIND_BYTES, Lead};
use super::names::has;
use super::openings::Openings;
use super::values::is_stock;
use super::{Detection, Reach, Secret};

/// The shortest value that is masked wherever it stands. A shorter one occurs in ordinary text by chance.
pub(super) const MIN_VALUE_BYTES: usize = 8;
/// The shortest value that is masked after its own name.
const MIN_ASSIGNED_BYTES: usize = 4;
/// How much of a value must match before the match may go on after a line break, which `base64` and terminals insert.
const WRAP_AFTER_BYTES: usize = 8;
/// The most bytes of a possible secret that are shown early, so that a quiet terminal echoes what is typed.
const HARMLESS_BYTES: usize = 4;
/// The longest name that a placeholder shows.
pub(super) const MAX_LABEL_BYTES: usize = 64;

const URL_COMPONENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
const URL_PATH: &AsciiSet = &URL_COMPONENT.remove(b'/');
const JAVASCRIPT_COMPONENT: &AsciiSet =
    &URL_COMPONENT.remove(b'!').remove(b'*').remove(b'\'').remove(b'(').remove(b')');

pub(super) fn is_label_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.')
}

/// One spelling of a secret, such as its base64, with the name that its placeholder shows.
#[derive(Clone)]
struct Form {
    bytes: Vec<u8>,
    label: String,
    reach: Reach,
}

/// Every spelling of every known secret, indexed for a quick search.
pub(super) struct Values {
    /// The spellings, sorted by their bytes.
    forms: Vec<Form>,
    /// How the spellings start.
    pub openings: Openings,
}

impl Default for Values {
    fn default() -> Self {
        Self { forms: Vec::new(), openings: Openings::NONE }
    }
}

impl Values {
    /// Returns a copy that knows `secrets` as well.
    pub(super) fn with(&self, secrets: impl IntoIterator<Item = Secret>) -> Self {
        let mut forms = self.forms.clone();
        for secret in secrets {
            let value = secret.value.trim();
            if !secret.is_maskable() {
                continue;
            }
            let label = secret.label();
            // A value that is known already keeps its reach, which may have been narrowed to spare a path.
            let is_known = self.forms.binary_search_by(|form| form.bytes.as_slice().cmp(value.as_bytes())).is_ok();
            let reach = if is_known || value.len() < MIN_VALUE_BYTES { Reach::Assigned } else { secret.reach };
            for (index, text) in spellings(value).into_iter().enumerate() {
                // An encoded word is no longer a word.
                let is_encoded = index > 0 && text != value && !value.contains(' ');
                let reach = if is_encoded && reach == Reach::Alone { Reach::Everywhere } else { reach };
                if index == 0 || reach == Reach::Everywhere {
                    forms.push(Form { bytes: text.into(), label: label.clone(), reach });
                }
            }
        }
        // The sort is stable, so a value keeps the label that it was first known by.
        forms.sort_by(|a, b| a.bytes.cmp(&b.bytes));
        forms.dedup_by(|new, old| new.bytes == old.bytes && (old.reach == Reach::Everywhere || new.label == old.label));
        let mut openings = Openings::NONE;
        for form in &forms {
            openings.add(&form.bytes);
        }
        Self { forms, openings }
    }

    pub(super) fn has_label(&self, label: &str) -> bool {
        self.forms.iter().any(|form| form.label == label)
    }

    /// Detects a known value at the start of `text`. `complete` says that no more text follows.
    ///
    /// `before` is the text before it, which tells whether a value of a narrow [`Reach`] counts here.
    pub(super) fn detect(&self, before: &[u8], text: &[u8], complete: bool) -> Detection<'_> {
        let opening = &text[..text.len().min(2)];
        let first = self.forms.partition_point(|form| form.bytes.as_slice() < opening);
        let candidates = self.forms[first..].iter().take_while(|form| form.bytes.starts_with(opening));
        candidates.fold(Detection::Clear, |found, form| match form.reach {
            Reach::Everywhere => found.or(form.detect(text, complete)),
            Reach::Alone | Reach::Assigned => found.or(form.detect_word(before, text, complete)),
        })
    }
}

impl Secret {
    /// Returns whether a masker hides the value. It does not hide a very short one, or a stock one such as `postgres`.
    pub fn is_maskable(&self) -> bool {
        let value = self.value.trim();
        value.len() >= MIN_ASSIGNED_BYTES && !is_stock(value.as_bytes())
    }

    /// Returns the name as the placeholder shows it.
    pub fn label(&self) -> String {
        self.name.bytes().filter(|&byte| is_label_byte(byte)).take(MAX_LABEL_BYTES).map(char::from).collect()
    }
}

impl Form {
    /// Detects a value that may also be a path or an identifier, and so counts only in some places.
    fn detect_word(&self, before: &[u8], text: &[u8], complete: bool) -> Detection<'_> {
        let len = self.bytes.len();
        if !self.bytes.starts_with(&text[..len.min(text.len())]) {
            return Detection::Clear;
        }
        let is_assigned = is_assigned_to(before, &self.label);
        let may_be_alone = self.reach == Reach::Alone && matches!(before.last(), None | Some(b'\n'));
        if !is_assigned && !may_be_alone {
            return Detection::Clear;
        }
        if text.len() <= len && !complete {
            return Detection::Undecided { harmless: 0 };
        }
        let ends = |&next: &u8| matches!(next, b'\r' | b'\n') || (is_assigned && b" \t\"',;&<}@\\".contains(&next));
        if text.len() >= len && text.get(len).is_none_or(ends) {
            Detection::Secret { len, label: &self.label }
        } else {
            Detection::Clear
        }
    }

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

/// Returns whether `before` ends in the name `label`, and in what sets a name apart from its value.
fn is_assigned_to(before: &[u8], label: &str) -> bool {
    let before = &before[before.len().saturating_sub(LOOKBEHIND_BYTES)..];
    // The password in a variable's connection string is labelled `NAME.password`.
    let is_label =
        |name: &str| name.eq_ignore_ascii_case(label) || (label.ends_with(".password") && has("password pwd", name));
    if Lead::ending(before, b'a').is_some_and(|lead| is_label(lead.name)) {
        return true;
    }
    let gap = before.iter().rev().take_while(|byte| b" \t\r\n\"'=:|>-".contains(byte)).count();
    let (named, link) = before.split_at(before.len() - gap);
    // A line break comes between them only in YAML, which indents the value.
    let is_link = link.iter().any(|byte| b"=:".contains(byte)) && !link.ends_with(b"\n");
    is_link
        && named.strip_suffix(label.as_bytes()).is_some_and(|ahead| !ahead.last().copied().is_some_and(is_label_byte))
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
