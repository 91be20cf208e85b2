//! Whether every checkpoint can still be read back.

use super::Check;
use crate::checkpoints::{self, Stores, Verdict};

pub async fn check(stores: &Stores) -> Check {
    let mut checkpoints = 0;
    let mut bytes = 0;
    let mut faults = Vec::new();
    let mut busy = Vec::new();
    for report in checkpoints::verify_all(stores).await {
        match report {
            Verdict::Read { workspace, health } => {
                checkpoints += health.checkpoints;
                bytes += health.bytes;
                if let Some(first) = health.corrupt.first() {
                    let count = health.corrupt.len();
                    let first = workspace.join(first);
                    faults.push(format!("corrupt saved copies: {count}, such as that of {}", first.display()));
                }
            }
            Verdict::Busy(workspace) => busy.push(workspace.display().to_string()),
            Verdict::Unreadable(error) => faults.push(error.to_string()),
        }
    }
    let busy = (!busy.is_empty()).then(|| format!("busy, not verified: those of {}", busy.join(", ")));
    if faults.is_empty() {
        let plural = if checkpoints == 1 { "" } else { "s" };
        let detail = format!("{checkpoints} checkpoint{plural} in {:.1} MB, verified", bytes as f64 / 1e6);
        let Some(busy) = busy else { return Check::ok("checkpoints", detail) };
        let fix = "try again later; if it stays busy, check that its file system answers";
        return Check::warning("checkpoints", format!("{detail}; {busy}"), fix);
    }
    faults.extend(busy);
    let fix = "check the disk; a file that is still in its workspace is saved again by the next checkpoint, \
               and `grinta rm SESSION` drops the checkpoints that need the rest";
    Check::failed("checkpoints", faults.join("; "), fix)
}
