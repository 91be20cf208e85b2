//! Threads for large jobs. Jobs that overlap share them, and they end with the last, which frees
//! their stacks and compressors.

use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use rayon::{ThreadPool, ThreadPoolBuilder};

/// The most threads that are started. More would only wait for the same disk and the same pack.
const MAX_THREADS: usize = 8;

/// One job's hold on the threads. It starts none until it is used.
#[derive(Default)]
pub(super) struct Pool(OnceLock<Arc<ThreadPool>>);

impl Pool {
    /// Runs `work`, whose parallel iterators then use these threads.
    pub fn run<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        self.0.get_or_init(shared).install(work)
    }
}

/// Returns the threads that another job is using, or starts them.
fn shared() -> Arc<ThreadPool> {
    static SHARED: Mutex<Weak<ThreadPool>> = Mutex::new(Weak::new());
    let mut shared = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
    shared.upgrade().unwrap_or_else(|| {
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        let pool = ThreadPoolBuilder::new().num_threads(threads).thread_name(|_| "checkpoint".into()).build();
        let pool = Arc::new(pool.expect("threads can be started"));
        *shared = Arc::downgrade(&pool);
        pool
    })
}
