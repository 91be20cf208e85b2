//! Whether every checkpoint can still be read back.

use super::Check;
use crate::checkpoints::{self, Stores};

pub async fn check(stores: &Stores) -> Check {
    let mut checkpoints = 0;
    let mut bytes = 0;
    let mut faults = Vec::new();
    for report in checkpoints::verify_all(stores).await {
        match report {
            Ok((workspace, health)) => {
                checkpoints += health.checkpoints;
                bytes += health.bytes;
                if let Some(first) = health.corrupt.first() {
                    let count = health.corrupt.len();
                    let first = workspace.join(first);
                    faults.push(format!("corrupt saved copies: {count}, such as that of {}", first.display()));
                }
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
