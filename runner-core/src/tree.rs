//! Walks the descendants of a living keeper, at a cost that depends on them alone.

use std::collections::HashSet;
use std::io;
use std::path::Path;
use std::sync::LazyLock;

use crate::process::{Identity, Process, Stat};

/// Calls `visit` on each living descendant, parents first and the newest sibling first.
///
/// A process that changes parents during the walk can be missed, so a walk proves nothing.
pub(crate) fn walk(keeper: &Process, mut visit: impl FnMut(&Process)) -> io::Result<()> {
    static SUPPORTED: LazyLock<bool> = LazyLock::new(|| Path::new("/proc/thread-self/children").exists());
    if !*SUPPORTED {
        return Err(io::Error::other("this kernel was built without CONFIG_PROC_CHILDREN"));
    }
    let mut seen = HashSet::from([keeper.stat.identity.pid]);
    let mut pending = keeper.children()?;
    while let Some(pid) = pending.pop() {
        let Some(process) = Process::open(pid)? else { continue };
        // The pid may have gone to a stranger since its parent listed it.
        if process.stat.is_dead() || !seen.contains(&process.stat.parent) || !seen.insert(pid) {
            continue;
        }
        // Listed before the visit, which may kill the parent and so move them.
        pending.extend(process.children()?);
        visit(&process);
    }
    Ok(())
}

/// The living descendants of `keeper`, or `None` if it is dead.
pub(crate) fn descendants(keeper: Identity) -> io::Result<Option<Vec<Stat>>> {
    let Some(process) = Process::find(keeper)? else { return Ok(None) };
    let mut found = Vec::new();
    walk(&process, |member| found.push(member.stat.clone()))?;
    // A keeper that died meanwhile has handed its children on, and the walk missed them.
    Ok(Process::find(keeper)?.filter(|keeper| !keeper.stat.is_dying()).map(|_| found))
}
