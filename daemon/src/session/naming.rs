//! Renaming a session.
//!
//! Invariant: a name is reserved from before it is journalled until a view shows it, so no two sessions get one name.

use grinta_engine::Input;

use super::{Actor, Handle};
use crate::error::Result;

impl Handle {
    /// Gives the session a name that no other has, or with `None` takes its name away.
    pub async fn rename(&self, name: Option<String>) -> Result<()> {
        // The sessions at rest may not have been read yet, and their names count too.
        self.shared.registry.all().await;
        self.ask_durably(move |actor| actor.rename(name)).await
    }
}

impl Actor {
    fn rename(&mut self, name: Option<String>) -> Result<()> {
        self.require_journal()?;
        self.require_disk()?;
        let entry = self.handle.entry().clone();
        if let Some(name) = &name {
            self.handle.shared.registry.reserve_name(&entry, name).map_err(|taken| taken.refusal_of_name(name))?;
        }
        self.after_commit.push(Box::new(move |_written| entry.release_name()));
        self.decide(Input::Rename(name))
    }
}
