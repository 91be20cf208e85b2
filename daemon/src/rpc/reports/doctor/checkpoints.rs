//! Whether every checkpoint can still be read back.

use super::Check;
use crate::checkpoints;
use crate::daemon::Daemon;

pub async fn check(daemon: &Daemon) -> Check {
    let (mut checkpoints, mut bytes, mut faults) = (0, 0, Vec::new());
    for report in checkpoints::verify_all(&daemon.stores).await {
        match report {
            Ok((workspace, health)) => {
                (checkpoints, bytes) = (checkpoints + health.checkpoints, bytes + health.bytes);
                faults.extend(health.corrupt.first().map(|first| {
                    let (count, first) = (health.corrupt.len(), workspace.join(first));
                    format!("corrupt saved copies: {count}, such as that of {}", first.display())
                }));
            }
            Err(error) => faults.push(error.to_string()),
        }
    }
    if faults.is_empty() {
        let plural = if checkpoints == 1 { "" } else { "s" };
        let detail = format!("{checkpoints} checkpoint{plural} in {:.1} MB, verified", bytes as f64 / 1e6);
        return Check::ok("checkpoints", detail);
    }
    let fix = "check the disk; a file that is still in its workspace is saved again by the next checkpoint, \
               and `grinta rm SESSION` drops the checkpoints that need the rest";
    Check::failed("checkpoints", faults.join("; "), fix)
}
