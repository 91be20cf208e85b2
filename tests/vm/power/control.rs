//! Shows that a cut in this machine is a real one. Were it to keep everything, or to lose what was synced, the round's
//! counts would say nothing about Grinta.

use crate::machine::{BARE_DISK, FILE_SYSTEMS, Machine};

/// Keeps the kernel from writing anything back unasked, which a slow host would give it the time to do.
pub fn stop_writeback(machine: &mut Machine) {
    machine.run("echo 0 >/proc/sys/vm/dirty_writeback_centisecs");
}

/// Writes with and without a sync, to each file system and to the disk beneath, and cuts the power.
pub fn write_and_cut(mut machine: Machine) {
    for name in FILE_SYSTEMS {
        machine.run(&format!("cd /mnt/{name}; echo synced >control; sync control .; echo unsynced >>control"));
    }
    // Both of these pass the kernel's cache, so only the disk itself can drop the second.
    let write = format!("dd of={BARE_DISK} bs=4k oflag=direct status=none");
    machine.run(&format!("echo synced | {write} conv=sync,fdatasync; echo unsynced | {write} conv=sync seek=1"));
    machine.cut_power();
}

/// Checks in the next boot that exactly the synced writes are left.
pub fn check(machine: &mut Machine) {
    for name in FILE_SYSTEMS {
        assert_eq!(machine.run(&format!("cat /mnt/{name}/control")), "synced\n", "the control on {name}");
    }
    let blocks = machine.run(&format!("head -c 8192 {BARE_DISK} | tr -d '\\0'"));
    assert_eq!(blocks, "synced\n", "the control on the bare disk");
}
