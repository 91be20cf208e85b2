//! Says from the name of a variable, key, flag or header how likely its value is to be a secret.

/// The words that mark a name as secret when it has one of them.
const SECRET_WORDS: &str = "KEY PASS PAT AUTH CREDENTIAL CREDENTIALS COOKIE DSN WEBHOOK";
/// The words that do so in a file, but not in the environment, which has `PWD`.
const FILE_WORDS: &str = "PWD PW PSK SALT PEPPER AUTHORIZATION CREDS SIG";
/// The word endings that mark a name as secret, as `PASSWORD` does in `PGPASSWORD`.
const SECRET_ENDINGS: &str = "TOKEN SECRET PASSWORD PASSWD PASSPHRASE APIKEY AUTHKEY ACCESSKEY SECRETKEY PRIVATEKEY \
    MASTERKEY LICENSEKEY REQUIREPASS MASTERAUTH STOREPASS KEYPASS DBPASS BINDPW ROOTPW";
/// The last words of names that only describe a secret, as `FILE` does in `TOKEN_FILE`.
const DESCRIPTIONS: &str = "FILE PATH DIR SOCK NAME ID TYPE URL URI ENDPOINT HOST DOMAIN HEADER FIELD METHOD MODE \
    PROVIDER BACKEND STORE HELPER COMMAND USER USERNAME TTL TIMEOUT ENV LENGTH PREFIX ALGORITHM ISSUER AUDIENCE \
    ENABLED ARN REGION VERSION EXPIRATION REF NAMESPACE LABEL PATTERN REGEX VARIABLE FINGERPRINT LIFETIME \
    EXPIRY EXPIRES DURATION HASHER ENCODER CLASS SCOPE SCOPES FORMAT LOCATION ALIAS";
/// The words after which `KEY` does not mean a secret, as in `PUBLIC_KEY`.
const PUBLIC_KEY_WORDS: &str = "PUBLIC PUBLISHABLE GPG CACHE SORT PARTITION PRIMARY FOREIGN PROJECT IDEMPOTENCY";
/// The words after which `KEY` surely means a secret.
const SECRET_KEY_WORDS: &str = "API SECRET ACCESS PRIVATE ENCRYPTION SIGNING MASTER LICENSE ACCOUNT CLIENT APP AUTH \
    JWT SESSION SHARED SUBSCRIPTION ADMIN SERVICE HMAC";
/// The words of a name whose value names a secret that is kept elsewhere, as in `existingSecret`.
const REFERENCE_WORDS: &str = "EXISTING PULL";

/// How sure a name makes it that its value is a secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Secrecy {
    /// The name, such as `key`, is as often that of something else. Only a long random value counts.
    Possible,
    /// The name, such as `password_policy`, has a secret's word in it. Any value counts but a plain word.
    Likely,
    /// The name, such as `db.password`, ends in a secret's word.
    Certain,
}

/// Returns whether a variable of this name is likely to hold a secret.
pub(super) fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let words: Vec<&str> = name.split(['_', '-', '.']).collect();
    let is_secret = |(index, word): (usize, &&str)| {
        let is_public = *word == "KEY" && index > 0 && has(PUBLIC_KEY_WORDS, words[index - 1]);
        !is_public && (has(SECRET_WORDS, word) || has_secret_ending(word))
    };
    let describes = words.last().is_some_and(|last| has(DESCRIPTIONS, last));
    name == "MYSQL_PWD" || name.ends_with("WEBHOOK_URL") || (!describes && words.iter().enumerate().any(is_secret))
}

/// Rates a name in any of the usual spellings, such as `API_KEY`, `apiKey` and `--api-key`.
pub(super) fn secrecy(name: &str) -> Option<Secrecy> {
    if !may_be_secret(name.as_bytes()) || matches!(name, "PWD" | "OLDPWD") {
        return None;
    }
    let spaced = in_words(name);
    let words: Vec<&str> = spaced.split_whitespace().collect();
    let (&last, earlier) = words.split_last()?;
    let previous = earlier.last().copied().unwrap_or_default();
    if has(DESCRIPTIONS, last) || words.iter().any(|word| has(REFERENCE_WORDS, word)) {
        return None;
    }

    let is_sure = |word: &str| has_secret_ending(word) || has("PASS PWD PW PSK", word);
    if is_sure(last) || (last == "KEY" && has(SECRET_KEY_WORDS, previous)) {
        Some(Secrecy::Certain)
    } else if last == "KEY" && has(PUBLIC_KEY_WORDS, previous) {
        None
    } else if has("AUTH AUTHORIZATION CREDENTIAL CREDENTIALS CREDS PAT SALT PEPPER", last)
        || (previous == "AUTH" && has("IDENT STRING", last))
        || earlier.iter().any(|word| is_sure(word))
        || words.windows(2).any(|pair| pair[1] == "KEY" && has(SECRET_KEY_WORDS, pair[0]))
    {
        Some(Secrecy::Likely)
    } else {
        let is_secret = |word: &&str| has(SECRET_WORDS, word) || has(FILE_WORDS, word) || word.ends_with("KEY");
        (words.iter().any(is_secret) || has("TOKENS SECRETS KEYS PASSWORDS", last)).then_some(Secrecy::Possible)
    }
}

/// Returns whether a setting such as `TOKEN_STORAGE_KEY=auth_token` only says under which name a secret is kept.
pub(super) fn names_a_secret(name: &str, value: &str) -> bool {
    in_words(name).ends_with(" KEY")
        && secrecy(name) != Some(Secrecy::Certain)
        && super::values::is_words(value)
        && secrecy(value).is_some()
}

/// Returns whether a name has a few letters of some secret's word. Nearly every name in any output ends here, at little cost.
fn may_be_secret(name: &[u8]) -> bool {
    name.windows(2).enumerate().any(|(at, pair)| {
        let third = name.get(at + 2).map_or(0, u8::to_ascii_lowercase);
        matches!(
            &[pair[0].to_ascii_lowercase(), pair[1].to_ascii_lowercase(), third],
            b"key"
                | b"pas"
                | b"pat"
                | b"aut"
                | b"cre"
                | b"coo"
                | b"dsn"
                | b"hoo"
                | b"tok"
                | b"psk"
                | b"sal"
                | b"pep"
                | b"sig"
                | [b'p', b'w', _]
        )
    })
}

/// Returns the words of a name in upper case, with spaces between them and without digits.
fn in_words(name: &str) -> String {
    let mut spaced = String::with_capacity(name.len() + 4);
    let mut after_lower = false;
    for letter in name.chars() {
        if after_lower && letter.is_ascii_uppercase() {
            spaced.push(' ');
        }
        spaced.push(if letter.is_ascii_alphabetic() { letter.to_ascii_uppercase() } else { ' ' });
        after_lower = letter.is_ascii_lowercase();
    }
    spaced
}

fn has_secret_ending(word: &str) -> bool {
    SECRET_ENDINGS.split(' ').any(|ending| word.ends_with(ending))
}

/// Returns whether `list`, whose words are set apart by spaces, has `word` in either case.
pub(super) fn has(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed.eq_ignore_ascii_case(word))
}
