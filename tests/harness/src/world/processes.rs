//! Finds, checks and kills the processes that came from a world.

use std::fs;
use std::path::Path;

use super::World;
use crate::wait::poll;
use crate::{Process, Signal, table, wait_for};

impl World {
    /// Returns every live process that came from this world, daemons and clients too, oldest first.
    ///
    /// It misses only an orphan that has both cleared its environment and left the world's directories, unless that was
    /// seen before or through [`Self::wait_for_pid`].
    pub fn processes(&self) -> Vec<Process> {
        let mut seen = self.seen.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        *seen = table::belonging_to(self.root(), &seen);
        seen.clone()
    }

    /// Waits for a process whose command line is exactly this, such as `sleep 300`.
    #[track_caller]
    pub fn wait_for_process(&self, command: &str) -> Process {
        wait_for(command, || self.processes().into_iter().find(|process| process.command == command))
    }

    /// Waits for a file written by `echo $$ >FILE` or `echo $! >FILE`, and returns that live process.
    #[track_caller]
    pub fn wait_for_pid(&self, file: impl AsRef<Path>) -> Process {
        let path = self.path(file);
        let read = || fs::read_to_string(&path).ok()?.strip_suffix('\n')?.parse().ok();
        let process = Process::find(wait_for(&format!("a pid in {}", path.display()), read));
        self.remember(process.clone());
        process.unwrap_or_else(|| panic!("the process in {} is gone already", path.display()))
    }

    /// Asserts that nothing runs but Grinta's own programs. Keepers may still be on their way out.
    #[track_caller]
    pub fn assert_no_payloads(&self) {
        let mut left = self.processes();
        let product = [&self.grinta, &self.grintad].map(|program| program.canonicalize().unwrap());
        left.retain(|process| {
            fs::read_link(format!("/proc/{}/exe", process.pid)).is_ok_and(|exe| !product.contains(&exe))
        });
        assert!(left.is_empty(), "processes remain: {left:#?}");
    }

    /// Waits until nothing at all runs in this world.
    #[track_caller]
    pub fn wait_for_no_processes(&self) {
        let empty = poll(|| self.processes().is_empty().then_some(()));
        assert!(empty.is_some(), "processes remain: {:#?}", self.processes());
    }

    pub(crate) fn remember(&self, process: Option<Process>) {
        self.seen.lock().unwrap().extend(process);
    }

    pub(super) fn kill_processes(&self) {
        // One empty listing can miss a process that forked and exited while it was read.
        let mut empty_listings = 0;
        poll(|| {
            let processes = self.processes();
            for process in &processes {
                process.signal(Signal::KILL);
            }
            empty_listings = if processes.is_empty() { empty_listings + 1 } else { 0 };
            (empty_listings == 2).then_some(())
        });
    }
}
