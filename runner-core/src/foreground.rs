//! Which program a terminal's input goes to.

use std::path::PathBuf;

use crate::Control;
use crate::process::Process;

/// A longer chain of wrappers is followed no further.
const MAX_DEPTH: usize = 16;

/// It may have changed by the time it is read, so nothing is signalled by it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Foreground {
    pub name: String,
    pub directory: Option<PathBuf>,
}

impl Control {
    /// The newest descendant of the foreground group's leader within that group: the program, not its wrapper.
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
