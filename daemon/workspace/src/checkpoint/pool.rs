//! Threads for large jobs. Jobs that overlap share them, and they end with the last, which frees
//! their stacks and compressors.

use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use rayon::{ThreadPool, ThreadPoolBuilder};

/// The most threads that are started. More would only wait for the same disk and the same pack.
const MAX_THREADS: usize = 8;

/// One job's hold on the threads. It starts none until it is used.
#[derive(Default)]
pub(super) struct Pool(OnceLock<Option<Arc<ThreadPool>>>);

impl Pool {
    /// Runs `work`, whose parallel iterators then use these threads, or the calling one if none can be started.
    pub fn run<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        match self.0.get_or_init(shared) {
            Some(pool) => pool.install(work),
            None => run_alone(work),
        }
    }
}

/// Runs `work` with the calling thread as its only one. Waiting for more could keep this thread from stopping
/// whatever has used up the user's processes.
fn run_alone<T>(work: impl FnOnce() -> T) -> T {
    // A thread stays in such a pool for good, so this fails, harmlessly, from the second time on.
    if let Ok(pool) = ThreadPoolBuilder::new().num_threads(1).use_current_thread().build() {
        std::mem::forget(pool);
    }
    work()
}

/// Returns the threads that another job is using, or starts them. There are none if the system refuses.
fn shared() -> Option<Arc<ThreadPool>> {
    static SHARED: Mutex<Weak<ThreadPool>> = Mutex::new(Weak::new());
    let mut shared = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
    shared.upgrade().or_else(|| {
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        let pool = ThreadPoolBuilder::new().num_threads(threads).thread_name(|_| "checkpoint".into()).build();
        let pool = Arc::new(pool.ok()?);
        *shared = Arc::downgrade(&pool);
        Some(pool)
    })
}
