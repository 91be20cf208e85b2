//! Starts the daemon through its user unit.
//!
//! A daemon that was started any other way would hold the lock against the unit, and would belong to the login that
//! started it. Invariant: the unit is started only for the state directory that it is known to serve.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use grinta_proto::Endpoint;

use super::Properties;
use crate::error::Error;
use crate::output;

pub(super) const NAME: &str = "grintad.service";

/// Starts the unit if it is enabled, stopped and meant for this endpoint, and says whether its daemon now listens.
pub fn start(endpoint: &Endpoint) -> bool {
    if !is_due(endpoint) {
        return false;
    }

    let started = Command::new("systemctl").args(["--user", "start", NAME]).stdin(Stdio::null()).output();
    if started.is_ok_and(|output| output.status.success()) {
        return true;
    }
    let warning = Error::new(format!("{NAME} is enabled but did not start, so the daemon will run outside systemd"));
    output::warn(&warning.hint(format!("see why with `systemctl --user status {NAME}`")));
    false
}

fn is_due(endpoint: &Endpoint) -> bool {
    if !super::is_present() {
        return false;
    }

    let wanted = "--property=UnitFileState,ActiveState,ExecStart,Environment,EnvironmentFiles";
    let unit = Properties::ask("systemctl", &["--user", "show", wanted, NAME]);
    let is_enabled = unit.get("UnitFileState").starts_with("enabled");
    // The daemon of a running unit is only between two versions, and the unit's own reload may be the one that asks.
    let is_running = matches!(unit.get("ActiveState"), "active" | "reloading");
    if !is_enabled || is_running {
        return false;
    }

    let manager = Properties::ask("systemctl", &["--user", "show", "--property=Environment"]);
    state_dir(&unit, &manager).is_some_and(|served| resolved(&served) == resolved(endpoint.state_dir()))
}

/// Works out the state directory that the unit's daemon would choose. `None` if that cannot be known.
fn state_dir(unit: &Properties, manager: &Properties) -> Option<PathBuf> {
    // systemd prints the arguments unquoted, between `argv[]=` and the next field.
    let (command, _) = unit.get("ExecStart").split_once("argv[]=")?.1.split_once(" ; ")?;
    let flag = command.split_once(" --state-dir").and_then(|(_, rest)| rest.strip_prefix([' ', '=']));
    let flag = flag.map(|directory| directory.strip_suffix(" serve").unwrap_or(directory).into());
    if flag.is_none() && !unit.get("EnvironmentFiles").is_empty() {
        return None;
    }

    let assignments = [manager.list("Environment"), unit.list("Environment")].concat();
    let variable = |name: &str| {
        let mut values = assignments.iter().filter_map(|assignment| assignment.strip_prefix(name)?.strip_prefix('='));
        values.next_back().filter(|value| !value.is_empty()).map(PathBuf::from)
    };
    // These are the rules of `Endpoint::locate`, in the unit's environment.
    flag.or_else(|| variable("GRINTA_STATE_DIR"))
        .or_else(|| Some(variable("XDG_STATE_HOME")?.join("grinta")))
        .or_else(|| Some(variable("HOME")?.join(".local/state/grinta")))
        .filter(|path| path.is_absolute())
}

/// Follows links, where the directory exists already.
fn resolved(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(arguments: &str, settings: &str, expected: Option<&str>) {
        let start = format!("ExecStart={{ path=/usr/bin/grintad ; argv[]=/usr/bin/grintad {arguments} ; pid=0 }}");
        let unit = Properties(format!("{start}\n{settings}"));
        let manager = Properties("Environment=HOME=/home/a XDG_STATE_HOME=/state LANG=C".to_owned());
        assert_eq!(state_dir(&unit, &manager), expected.map(PathBuf::from));
    }

    #[test]
    fn the_units_state_directory_comes_from_its_flag_then_its_environment_then_its_managers() {
        check("serve", "Environment=", Some("/state/grinta"));
        check("serve", "Environment=XDG_STATE_HOME=", Some("/home/a/.local/state/grinta"));
        check("serve", "Environment=A=b \"GRINTA_STATE_DIR=/my state\"", Some("/my state"));
        check("serve --state-dir /my flag", "Environment=GRINTA_STATE_DIR=/other", Some("/my flag"));
        check("--state-dir=/flag serve", "", Some("/flag"));
        check("serve --state-dir ${ELSEWHERE}", "", None);
        check("serve", "EnvironmentFiles=/etc/grinta (ignore_errors=no)", None);
    }
}
