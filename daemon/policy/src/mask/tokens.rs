//! Finds tokens whose issuer gave them a recognisable shape.

use super::openings::Openings;
use super::{Detection, private_key, run_length};

/// The most bytes of one token that are masked.
const MAX_TOKEN_BYTES: usize = 8192;

/// The form of one issuer's tokens: a prefix, followed by a body.
struct Shape {
    label: &'static str,
    prefixes: &'static [&'static str],
    /// The bytes that the body may hold besides letters and digits.
    punctuation: &'static [u8],
    min_body: usize,
    /// The check that tells a token's body from an identifier or an example with the same prefix.
    plausible: fn(&[u8]) -> bool,
}

const fn shape(
    label: &'static str,
    prefixes: &'static [&'static str],
    punctuation: &'static [u8],
    min_body: usize,
) -> Shape {
    Shape { label, prefixes, punctuation, min_body, plausible: is_varied }
}

const SHAPES: &[Shape] = &[
    shape("anthropic-key", &["sk-ant-"], b"-_", 24),
    shape("api-key", &["sk-proj-", "sk-svcacct-", "sk-admin-", "sk-or-v1-"], b"-_", 24),
    shape("api-key", &["sk-", "gsk_", "xai-", "pplx-"], b"", 32),
    shape("github-token", &["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], b"", 30),
    shape("github-token", &["github_pat_"], b"_", 40),
    shape("gitlab-token", &["glpat-", "glrt-", "gldt-"], b"-_", 20),
    shape("slack-token", &["xoxb-", "xoxp-", "xoxa-", "xoxs-", "xapp-"], b"-", 20),
    shape("stripe-key", &["sk_live_", "rk_live_", "sk_test_", "rk_test_", "whsec_"], b"", 20),
    shape("google-key", &["AIza"], b"-_", 35),
    shape("google-token", &["ya29.", "GOCSPX-"], b"-_", 28),
    shape("npm-token", &["npm_"], b"", 36),
    shape("pypi-token", &["pypi-AgE"], b"-_", 50),
    shape("huggingface-token", &["hf_"], b"", 34),
    shape("digitalocean-token", &["dop_v1_", "doo_v1_"], b"", 64),
    shape("docker-token", &["dckr_pat_"], b"-_", 24),
    shape("vault-token", &["hvs."], b"-_", 24),
    shape("sendgrid-key", &["SG."], b"-_.", 60),
    shape("shopify-token", &["shpat_", "shpss_", "shpca_"], b"", 32),
    shape("webhook", &["hooks.slack.com/services/", "discord.com/api/webhooks/"], b"-_/", 40),
    shape("age-key", &["AGE-SECRET-KEY-1"], b"", 58),
    Shape { plausible: is_aws_key_id, ..shape("aws-key-id", &["AKIA", "ASIA"], b"", 16) },
    Shape { plausible: is_signed_jwt, ..shape("jwt", &["eyJ"], b"-_.", 40) },
];

/// How the tokens' prefixes start, and a private key's `BEGIN` line.
pub(super) static OPENINGS: Openings = {
    let mut openings = Openings::NONE;
    openings.add(private_key::BEGIN);
    let mut shape = 0;
    while shape < SHAPES.len() {
        let mut prefix = 0;
        while prefix < SHAPES[shape].prefixes.len() {
            openings.add(SHAPES[shape].prefixes[prefix].as_bytes());
            prefix += 1;
        }
        shape += 1;
    }
    openings
};

pub(super) fn has_label(label: &str) -> bool {
    SHAPES.iter().any(|shape| shape.label == label)
}

/// Detects a token at the start of `text`, if a word starts there. `complete` says that no more text follows.
pub(super) fn detect(before: &[u8], text: &[u8], complete: bool) -> Detection<'static> {
    let mut found = Detection::Clear;
    if !starts_word(before) {
        return found;
    }
    for shape in SHAPES {
        for prefix in shape.prefixes {
            if prefix.as_bytes()[0] == text[0] {
                found = found.or(shape.detect(prefix.as_bytes(), text, complete));
            }
        }
    }
    found
}

impl Shape {
    fn detect(&self, prefix: &[u8], text: &[u8], complete: bool) -> Detection<'static> {
        let undecided = Detection::Undecided { harmless: prefix.len() + 4 };
        let Some(rest) = text.strip_prefix(prefix) else {
            return if !complete && prefix.starts_with(text) { undecided } else { Detection::Clear };
        };
        let len =
            run_length(rest, MAX_TOKEN_BYTES, |byte| byte.is_ascii_alphanumeric() || self.punctuation.contains(&byte));
        if len == rest.len() && !complete {
            return undecided;
        }
        let body = rest[..len].strip_suffix(b".").unwrap_or(&rest[..len]);
        if body.len() >= self.min_body && (self.plausible)(body) {
            Detection::Secret { len: prefix.len() + body.len(), label: self.label }
        } else {
            Detection::Clear
        }
    }
}

/// Returns whether a word can start after `before`. Escapes such as `\n`, `%20` and a terminal's colours end in a
/// letter or digit, yet separate words.
fn starts_word(before: &[u8]) -> bool {
    match before {
        [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', b'2' | b'3', _] => true,
        [sequence @ .., b'm' | b'K'] => {
            let parameters = sequence.iter().rev().take(32).take_while(|byte| matches!(byte, b'0'..=b'9' | b';'));
            sequence[..sequence.len() - parameters.count()].ends_with(b"\x1b[")
        }
        [.., last] => !last.is_ascii_alphanumeric(),
        [] => true,
    }
}

/// Returns whether `body` mixes two of digits, lower case and upper case, which `xxxxxxxx` and `your-key-goes-here` do
/// not.
fn is_varied(body: &[u8]) -> bool {
    let kinds = [u8::is_ascii_digit, u8::is_ascii_lowercase, u8::is_ascii_uppercase];
    kinds.into_iter().filter(|kind| body.iter().any(kind)).count() >= 2
}

fn is_aws_key_id(body: &[u8]) -> bool {
    body.len() == 16 && !body.iter().any(u8::is_ascii_lowercase)
}

fn is_signed_jwt(body: &[u8]) -> bool {
    let parts: Vec<&[u8]> = body.split(|&byte| byte == b'.').collect();
    matches!(parts[..], [_, claims, signature] if claims.starts_with(b"eyJ") && signature.len() >= 16)
}
