//! Changing what a session is called, where it works and what it works with.

use std::sync::Arc;

use super::limits::check_name;
use super::{Service, to_the_end};
use crate::error::Result;
use crate::registry::View;
use crate::session::{Changes, Submission};

/// What to change of a session. The rest stays as it is.
pub struct Configuration {
    /// The new name. An empty one takes the name away.
    pub name: Option<String>,
    /// The absolute path that the workspace has been moved to.
    pub workspace: Option<String>,
    pub settings: Changes,
}

impl Service {
    /// Changes the name, then the workspace, then the settings. If one is refused, those before it stay changed.
    pub async fn configure(&self, session: &str, configuration: Configuration) -> Result<Arc<View>> {
        let Configuration { name, workspace, settings } = configuration;
        check_name(name.as_deref())?;
        let handle = self.find(session).await?;
        to_the_end(async move {
            if let Some(name) = name {
                handle.rename(Some(name).filter(|name| !name.is_empty())).await?;
            }
            if let Some(workspace) = workspace {
                handle.move_to(workspace).await?;
            }
            if settings != Changes::default() {
                handle.submit(Submission::Configure(settings)).await?;
            }
            handle.view().await
        })
        .await
    }
}
