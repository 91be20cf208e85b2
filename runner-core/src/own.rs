//! The calling process itself.

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

/// Its resident memory, or zero if that cannot be read.
pub fn own_memory_bytes() -> u64 {
    let (Ok(mut system), pid) = (System::new(), Pid::from_u32(std::process::id())) else { return 0 };
    let memory = ProcessRefreshKind::nothing().without_tasks().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, memory);
    system.process(pid).map_or(0, sysinfo::Process::memory)
}

/// Closes all but the standard streams. Call it before the process opens anything of its own.
pub fn close_inherited_descriptors() {
    let listing = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    let open: Vec<i32> = listing.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|descriptor| *descriptor > 2) {
        // One of them was the listing's own, and is closed already.
        let _ = nix::unistd::close(descriptor);
    }
}
