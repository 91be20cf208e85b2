//! Which sessions were at work when the machine went down, and have not had their workspaces checked since.
//!
//! The file `boot` names the boot of the last daemon. A daemon that finds another one there leaves a file `reboot` with
//! each active session, so that the check is still owed after a crash. Neither file needs a sync: after a power cut
//! the boot differs again, and the sessions are still active.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use runner_core::boot::{self, ThisBoot};
use runner_core::durable;

use crate::id::SessionId;
use crate::layout::Layout;

/// The first line of the file `boot`, which holds its format's version.
const HEADER: &str = "grinta boot 1\n";

pub struct Reboots {
    layout: Layout,
    unchecked: Mutex<HashSet<SessionId>>,
}

impl Reboots {
    /// Finds those of the `active` sessions that a reboot has caught, and records the present boot. This blocks.
    pub fn detect(layout: &Layout, active: Vec<SessionId>) -> Self {
        // The supervisor has read the id already, and no daemon starts without it.
        let present = format!("{HEADER}{}\n", boot::id().unwrap_or_default());
        let recorded = fs::read(layout.boot());
        let is_caught = |id: &SessionId| match &recorded {
            Ok(recorded) => recorded != present.as_bytes(),
            // Release 0.1.0 recorded no boot.
            Err(_) => became_active_in_an_earlier_boot(layout, id),
        };
        let unchecked: HashSet<_> =
            active.into_iter().filter(|id| is_caught(id) || layout.reboot(id).exists()).collect();

        if !recorded.is_ok_and(|recorded| recorded == present.as_bytes())
            && let Err(error) = record(layout, &unchecked, &present)
        {
            tracing::warn!(%error, "BOOT_NOT_RECORDED: the next daemon may check these sessions once more");
        }
        Self { layout: layout.clone(), unchecked: Mutex::new(unchecked) }
    }

    /// Says whether a session's workspace must be checked before the session goes on.
    pub fn is_unchecked(&self, id: &SessionId) -> bool {
        crate::lock(&self.unchecked).contains(id)
    }

    /// Puts off the check of a session whose workspace is not there. Its file stays, and says that the check is owed.
    pub fn postpone(&self, id: &SessionId) {
        crate::lock(&self.unchecked).remove(id);
    }

    /// Says whether a session's check has been put off. This blocks.
    pub fn is_postponed(&self, id: &SessionId) -> bool {
        !self.is_unchecked(id) && self.layout.reboot(id).exists()
    }

    /// Makes a check that was put off due.
    pub fn resume(&self, id: &SessionId) {
        crate::lock(&self.unchecked).insert(id.clone());
    }

    /// Notes that the result of a session's check is in its journal, or that it needs none. This blocks.
    pub fn settle(&self, id: &SessionId) {
        crate::lock(&self.unchecked).remove(id);

        // If a power cut brought the file back, its list of repairs would be taken for that of the next check.
        let removed = fs::remove_file(self.layout.reboot(id));
        if let Err(error) = removed.and_then(|()| durable::sync_directory(&self.layout.session(id))) {
            tracing::warn!(%error, "REBOOT_NOT_SETTLED: the next daemon may check this session once more");
        }
    }
}

/// Leaves a file with each unchecked session, and then records the boot. That comes last, so that a
/// daemon that dies before then leaves the next one the same evidence.
fn record(layout: &Layout, unchecked: &HashSet<SessionId>, boot: &str) -> io::Result<()> {
    for id in unchecked {
        // The file may hold the list of a repair that was interrupted.
        match File::options().append(true).create(true).open(layout.reboot(id)) {
            // The session's creation was cut short.
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => return Err(error),
            Ok(_) => {}
        }
    }
    durable::replace_unsynced(&layout.boot(), boot.as_bytes())
}

fn became_active_in_an_earlier_boot(layout: &Layout, id: &SessionId) -> bool {
    let Ok(marker) = fs::symlink_metadata(layout.active().join(id.as_str())) else { return false };
    let created = Duration::new(marker.ctime().try_into().unwrap_or_default(), marker.ctime_nsec() as u32);
    !ThisBoot::read().covers(SystemTime::UNIX_EPOCH + created)
}
