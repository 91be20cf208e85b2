//! A call's arguments: masked wherever they are stored or shown, and exact where they are judged and run.

use std::collections::BTreeMap;

use grinta_engine::conversation::ToolCall;
use serde_json::Value;

use super::Context;
use crate::setup::Shelf;

/// They put the real values back themselves.
const RESTORING_TOOLS: [&str; 2] = ["write_file", "edit_file"];

/// The exact arguments of the latest reply's calls, by [`fingerprint`].
type Exact = BTreeMap<String, String>;

impl Context {
    /// Masks the calls of a new reply. The calls of the one before are closed by now, and need theirs no more.
    pub(super) fn conceal_arguments(&self, calls: &mut [ToolCall]) {
        let mut exact = Exact::new();
        for call in calls {
            if let Some(masked) = self.masked_arguments(&call.arguments) {
                let arguments = std::mem::replace(&mut call.arguments, masked);
                exact.insert(fingerprint(call), arguments);
            }
        }
        if !exact.is_empty() {
            self.vault().put(Shelf::Arguments, &exact);
        }
    }

    /// As the model wrote them. After a reboot only the masked ones are left, which [`Self::check_placeholders`] stops.
    pub fn exact_arguments(&self, call: &ToolCall) -> String {
        let is_masked = grinta_policy::may_hold_placeholder(&call.arguments);
        let exact = is_masked.then(|| self.vault().get::<Exact>(Shelf::Arguments)?.remove(&fingerprint(call)));
        exact.flatten().unwrap_or_else(|| call.arguments.clone())
    }

    /// A command could write a placeholder over the value that it stands for, or send it in its place.
    pub fn check_placeholders(&self, tool: &str, arguments: &str, read_only: bool) -> Result<(), String> {
        if read_only || RESTORING_TOOLS.contains(&tool) || !self.masker().holds_placeholder(arguments) {
            return Ok(());
        }
        Err("Nothing was done: the call holds a [masked:…] placeholder, which would be used as plain text. Refer to \
            the secret by its environment variable or its file, or change files with edit_file, which keeps it."
            .to_owned())
    }

    /// `None` if they hold no secret.
    fn masked_arguments(&self, arguments: &str) -> Option<String> {
        let masker = self.masker();
        let Ok(mut value) = serde_json::from_str::<Value>(arguments) else {
            return Some(masker.mask(arguments).into_owned()).filter(|masked| masked != arguments);
        };
        let exact = value.clone();
        masker.mask_json(&mut value);
        (value != exact).then(|| value.to_string())
    }
}

/// Some servers give every reply's first call the same id.
fn fingerprint(call: &ToolCall) -> String {
    format!("{} {}", call.id, blake3::hash(call.arguments.as_bytes()))
}
