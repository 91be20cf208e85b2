//! The id of a session. It is stored and sent as a plain string.

use std::borrow::Borrow;
use std::fmt::{self, Display};
use std::ops::Deref;
use std::sync::Arc;

/// Crockford's base 32, which has no letters that look like digits.
const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
const ID_CHARS: usize = 10;

/// Names a session's directory, its lease and the owner of its processes. What a user types is not an id until the
/// registry has resolved it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SessionId(Arc<str>);

impl SessionId {
    /// Makes the id of a new session. An idempotency key always gives the same id, so a repeated request is
    /// recognised without any index.
    pub fn generate(key: Option<&str>) -> Self {
        let random = fastrand::u128(..).to_le_bytes();
        let hash = blake3::hash(key.map_or(&random, str::as_bytes));
        let letters = hash.as_bytes()[..ID_CHARS].iter().map(|byte| char::from(ALPHABET[usize::from(byte % 32)]));
        Self(letters.collect::<String>().into())
    }

    /// Takes back an id that a daemon stored: in a journal, as a file's name, or as the owner of a lineage.
    pub fn stored(id: &str) -> Self {
        Self(id.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Deref for SessionId {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for SessionId {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl Display for SessionId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}
