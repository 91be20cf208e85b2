//! Work that waits for a disk, kept off the async workers.
//!
//! Invariant: no worker opens, reads or writes a file. There are only a few, and a file that does not answer would
//! take them one by one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use futures::future::BoxFuture;
pub use runner_core::task::in_place;
use tokio::sync::Semaphore;

use crate::erased::{Erased, erase, typed};

type Work = Box<dyn FnOnce() -> Erased + Send>;

/// Further work in one workspace waits for a thread, so a hung workspace cannot take all of the runtime's 512.
const THREADS_PER_WORKSPACE: usize = 32;

/// Runs `work` on a blocking thread. A panic in it continues in the caller. If the caller is dropped, `work` runs on
/// to its end.
pub fn run<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> impl Future<Output = T> + Send {
    typed(on_thread(None, Box::new(|| erase(work()))))
}

/// Like [`run`], for work that reads a workspace's files on behalf of a request, of which there may be any number.
pub fn run_in<T: Send + 'static>(
    workspace: impl AsRef<Path>,
    work: impl FnOnce() -> T + Send + 'static,
) -> impl Future<Output = T> + Send {
    typed(on_thread(Some(threads_of(workspace.as_ref())), Box::new(|| erase(work()))))
}

/// Whether anything is at `path`, even a link that leads nowhere.
pub fn exists(path: impl AsRef<Path>) -> impl Future<Output = bool> + Send {
    let path = path.as_ref().to_owned();
    run(move || path.symlink_metadata().is_ok())
}

/// Runs `work` once one of the `threads` is free, if it is limited to those.
fn on_thread(threads: Option<Arc<Semaphore>>, work: Work) -> BoxFuture<'static, Erased> {
    Box::pin(async move {
        let permit = match threads {
            Some(threads) => Some(threads.acquire_owned().await.expect("it is never closed")),
            None => None,
        };
        let span = tracing::Span::current();
        runner_core::task::blocking(move || {
            let _permit = permit;
            let value = span.in_scope(work);
            crate::memory::note_work();
            value
        })
        .await
    })
}

fn threads_of(workspace: &Path) -> Arc<Semaphore> {
    static IN_USE: Mutex<BTreeMap<PathBuf, Weak<Semaphore>>> = Mutex::new(BTreeMap::new());

    let mut in_use = crate::lock(&IN_USE);
    in_use.retain(|_, threads| threads.strong_count() > 0);
    if let Some(threads) = in_use.get(workspace).and_then(Weak::upgrade) {
        return threads;
    }
    let threads = Arc::new(Semaphore::new(THREADS_PER_WORKSPACE));
    in_use.insert(workspace.to_owned(), Arc::downgrade(&threads));
    threads
}
