//! Threads for large jobs. They end with their job, which frees their stacks and compressors.
//!
//! Invariant: no two jobs share a thread, so one whose files do not answer holds up no other.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::{ThreadPool, ThreadPoolBuilder};

/// Up to this many entries, the calling thread does the work. That is quicker than starting others.
pub(crate) const INLINE_ENTRIES: usize = 256;
/// The most threads that a job gets. More would only wait for the same disk and the same pack.
const MAX_THREADS: usize = 8;

/// How many jobs have threads. A new job gets the fewer, the more there are.
static JOBS: AtomicUsize = AtomicUsize::new(0);

/// One job's threads. It starts none until it is used.
#[derive(Default)]
pub(crate) struct Pool(OnceLock<Option<ThreadPool>>);

impl Pool {
    /// Runs `work`, whose parallel iterators then use these threads, or the calling one if none can be started.
    pub fn run<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        match self.0.get_or_init(start) {
            Some(pool) => pool.install(work),
            None => run_alone(work),
        }
    }

    pub fn is_started(&self) -> bool {
        self.0.get().is_some()
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        if self.is_started() {
            JOBS.fetch_sub(1, Ordering::Relaxed);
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

/// Counts a new job, and starts its share of the threads. There are none if the system refuses.
fn start() -> Option<ThreadPool> {
    let jobs = JOBS.fetch_add(1, Ordering::Relaxed) + 1;
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS).div_ceil(jobs);
    ThreadPoolBuilder::new().num_threads(threads).thread_name(|_| "workspace".into()).build().ok()
}

#[cfg(test)]
mod tests {
    use std::sync::{RwLock, mpsc};
    use std::thread;
    use std::time::Duration;

    use super::Pool;

    #[test]
    fn a_job_whose_threads_are_all_stuck_holds_up_no_other() {
        let file = RwLock::new(());
        let hung = file.write().unwrap();
        let (stuck, threads_stuck) = mpsc::channel();
        let (done, other_done) = mpsc::channel();
        let get_stuck = |thread: rayon::BroadcastContext| {
            stuck.send(thread.num_threads()).unwrap();
            drop(file.read());
        };

        thread::scope(|scope| {
            scope.spawn(|| Pool::default().run(|| rayon::broadcast(get_stuck)));
            for _ in 1..threads_stuck.recv().unwrap() {
                threads_stuck.recv().unwrap();
            }
            scope.spawn(|| Pool::default().run(|| done.send(())));
            let outcome = other_done.recv_timeout(Duration::from_secs(60));
            drop(hung);
            outcome.expect("the other job waited");
        });
    }
}
