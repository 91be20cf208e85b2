//! Makes the C library's allocator give back the memory that a large job has freed.
//!
//! By itself glibc keeps it, in one heap for each thread. Other C libraries need none of this.

/// A block of this size gets a mapping of its own, and a heap gives back a free end of this size.
#[cfg(target_env = "gnu")]
const LARGE_BYTES: libc::c_int = 512 << 10;

/// Has large blocks given back as they are freed.
///
/// Otherwise glibc raises both of its thresholds with each larger block that is freed, up to 64 MiB for each heap.
#[allow(unsafe_code)]
pub fn return_large_blocks() {
    #[cfg(target_env = "gnu")]
    for threshold in [libc::M_MMAP_THRESHOLD, libc::M_TRIM_THRESHOLD] {
        // SAFETY: it takes no pointer, and the allocator works with either value of a threshold at any moment.
        unsafe { libc::mallopt(threshold, LARGE_BYTES) };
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
