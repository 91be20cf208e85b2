//! Runs a test where loopback is the only network, since real agents call their makers' hosts unasked.

use std::process::Command;

const INSIDE: &str = "GRINTA_TEST_OFFLINE";

/// Returns a command that runs this program again with no route out, or `None` if this is that run.
pub fn again_offline() -> Option<Command> {
    if std::env::var_os(INSIDE).is_some() {
        let routes = std::fs::read_to_string("/proc/net/route").unwrap();
        assert!(routes.lines().nth(1).is_none(), "there is a route out:\n{routes}");
        return None;
    }
    let script = r#"PATH=$PATH:/usr/sbin:/sbin ip link set lo up && exec "$@""#;
    let mut command = Command::new("unshare");
    command.args(["--net", "--map-root-user", "sh", "-c", script, "sh"]);
    command.arg(std::env::current_exe().unwrap()).env(INSIDE, "1");
    Some(command)
}
