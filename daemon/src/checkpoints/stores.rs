//! One open store for each workspace, shared by its sessions and closed after the last.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use grinta_workspace::{Store, StoreError};

use crate::blocking;
use crate::layout::Layout;

/// Empty until it is first needed, and after a failure to open it or a panic.
type Slot = tokio::sync::Mutex<Option<Store>>;

#[derive(Clone)]
pub struct Stores {
    pub(super) layout: Layout,
    slots: Arc<Mutex<HashMap<PathBuf, Weak<Slot>>>>,
}

#[derive(Clone)]
pub struct SharedStore {
    pub(super) layout: Layout,
    workspace: PathBuf,
    slot: Arc<Slot>,
}

impl Stores {
    pub fn new(layout: &Layout) -> Self {
        Self { layout: layout.clone(), slots: Arc::default() }
    }

    pub fn of(&self, workspace: &Path) -> SharedStore {
        let mut slots = crate::lock(&self.slots);
        let slot = slots.get(workspace).and_then(Weak::upgrade).unwrap_or_else(|| {
            let slot = Arc::default();
            slots.retain(|_, slot| slot.strong_count() > 0);
            slots.insert(workspace.to_owned(), Arc::downgrade(&slot));
            slot
        });
        SharedStore { layout: self.layout.clone(), workspace: workspace.to_owned(), slot }
    }
}

impl SharedStore {
    pub fn has_pending_restore(&self) -> bool {
        Store::has_pending_restore(self.layout.root(), &self.workspace)
    }

    /// Runs `work` alone on the store, off the runtime. Callers take turns in the order of their calls.
    pub async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Store) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let mut slot = self.slot.clone().lock_owned().await;
        let Self { layout, workspace, .. } = self.clone();
        blocking::run(move || {
            let open = slot.take().filter(|store| !store.is_removed());
            let mut store = open.map_or_else(|| Store::open(layout.root(), &workspace), Ok)?;
            let result = work(&mut store);
            *slot = Some(store);
            result
        })
        .await
    }
}
