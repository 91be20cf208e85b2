//! Which program a terminal's input goes to.

use std::path::PathBuf;

use crate::Control;
use crate::process::Process;

/// A longer chain of wrappers is followed no further.
const MAX_DEPTH: usize = 16;

/// The program that reads a terminal's input. It may have changed since, so nothing is signalled by it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Foreground {
    /// The program's name as the kernel has it, which is at most 15 bytes.
    pub name: String,
    /// The program's working directory, if it can be read.
    pub directory: Option<PathBuf>,
}

impl Control {
    /// Finds the program in the terminal's foreground. That is the newest descendant of the foreground group's
    /// leader within that group, so that a wrapper script is seen through.
    pub fn foreground(&self) -> Option<Foreground> {
        let open = |pid| Process::open(pid).ok().flatten();
        let leader = open(open(self.root_pid())?.stat.foreground_group)?;
        let newest_child = |parent: &Process| {
            let mut children = parent.children().ok()?.into_iter().rev().filter_map(open);
            children.find(|child| child.stat.group == parent.stat.group && !child.stat.is_dead())
        };
        let stat = std::iter::successors(Some(leader), newest_child).take(MAX_DEPTH).last()?.stat;
        let directory = std::fs::read_link(format!("/proc/{}/cwd", stat.identity.pid)).ok();
        Some(Foreground { name: stat.name, directory })
    }
}
