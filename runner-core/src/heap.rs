//! Makes the C library's allocator give back the memory that a large job has freed.
//!
//! By itself glibc keeps it, in each of the heaps that threads share. Other C libraries need none of this.

/// A block of this size gets a mapping of its own, and a heap gives back a free end of this size.
#[cfg(target_env = "gnu")]
const LARGE_BYTES: libc::c_int = 512 << 10;
/// Threads share this many heaps. What is free in one is of no use to a thread that has another.
#[cfg(target_env = "gnu")]
const MOST_HEAPS: libc::c_int = 4;

/// Keeps the allocator from holding on to much that is free. Call it before the process starts its threads.
///
/// Otherwise glibc makes eight heaps for each processor, and each comes to keep up to 64 MiB at its end.
#[allow(unsafe_code)]
pub fn keep_heap_small() {
    // SAFETY: these take no pointer, and the allocator works with the old value or the new one at any moment.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, LARGE_BYTES);
        libc::mallopt(libc::M_TRIM_THRESHOLD, LARGE_BYTES);
        libc::mallopt(libc::M_ARENA_MAX, MOST_HEAPS);
    }
}

/// Gives back the free pages that lie between blocks in use. After a large job this takes some milliseconds.
#[allow(unsafe_code)]
pub fn trim_heap() {
    // SAFETY: it takes the allocator's own locks, and touches no block that is in use.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::malloc_trim(0);
    }
}
