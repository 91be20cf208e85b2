//! The limits on what a request may hold. Each is checked before any session is touched.

use grinta_proto::MESSAGE_BYTES;

use crate::error::{Error, Result};

/// A longer idempotency key is refused.
const KEY_BYTES: usize = 256;
/// A longer name for a session is refused.
const NAME_BYTES: usize = 64;

pub(super) fn check_text(text: &str) -> Result<()> {
    if text.len() > MESSAGE_BYTES {
        let message = format!("the message is {} bytes, and the limit is {MESSAGE_BYTES}", text.len());
        return Err(Error::invalid(message, "put the text in a file in the workspace, and name the file"));
    }
    Ok(())
}

pub(super) fn check_key(key: Option<&str>) -> Result<()> {
    let bytes = key.map_or(0, str::len);
    if bytes > KEY_BYTES {
        let message = format!("the idempotency key is {bytes} bytes, and the limit is {KEY_BYTES}");
        return Err(Error::invalid(message, "use a UUID or a hash"));
    }
    Ok(())
}

pub(super) fn check_name(name: Option<&str>) -> Result<()> {
    if name.is_some_and(|name| name.len() > NAME_BYTES || name.contains(char::is_control) || name.starts_with('-')) {
        let message = format!("a name has at most {NAME_BYTES} bytes, no control character and no leading dash");
        return Err(Error::invalid(message, "choose another, such as fix-login"));
    }
    Ok(())
}
