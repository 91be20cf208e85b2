//! Where the cgroup comes from, for each way of starting the daemon.

use super::{HOG, MEMORY, WAIT_FOR_GO, assert_ended_for_memory};
use crate::machine::{patiently, quoted};
use crate::systemd::Guest;

/// The client of a daemon that root runs. The guest's scripts have no login, and so no systemd of their own.
const AS_ROOT: &str = "HOME=/root grinta --state-dir /root/state";

/// A command holds this much while it waits to become a hog.
const HELD_BYTES: u64 = 16 << 20;

/// Makes a script that starts a limited command, which turns into a hog once the file `go` appears.
fn start_hog(grinta: &str, name: &str) -> String {
    let command = quoted(&format!(
        "perl -e 'vec($x, {HELD_BYTES}, 8) = 1; system @ARGV' {}; {HOG}",
        quoted(&format!("true; {WAIT_FOR_GO}"))
    ));
    format!("cd /home/user; mkdir {name}; {grinta} exec --detach -C {name} --name {name} {MEMORY} -- sh -c {command}")
}

/// Sets off the hog, and checks that its limit still holds.
#[track_caller]
fn finish_hog(guest: &mut Guest, name: &str) {
    assert_ended_for_memory(&guest.try_user(&format!("touch {name}/go; grinta wait --json {name}")));
    assert_eq!(guest.limited_cgroups(), "");
}

pub fn on_demand(guest: &mut Guest) {
    guest.user(&start_hog("grinta", "on-demand"));
    let command = guest.read("on-demand/pid");
    let daemon = guest.daemon_pid();

    guest.log_out();
    guest.machine.run(&format!("kill -KILL {daemon}"));
    guest.log_in();
    guest.start_on_demand();
    assert!(guest.is_alive(&command));
    finish_hog(guest, "on-demand");
}

/// A desktop runs each terminal in a scope of the user's systemd.
pub fn desktop(guest: &mut Guest) {
    guest.user("grinta daemon stop");
    guest.user(&patiently("systemd-run --user --scope --quiet --collect grinta ls"));
    let daemon = guest.daemon_pid();
    let cgroup = guest.process_file(&daemon, "cgroup");
    let scope = cgroup.split('/').find(|name| name.starts_with("grintad-")).unwrap_or_else(|| panic!("{cgroup}"));

    let ended = guest.try_user(&format!(
        "mkdir desktop; grinta exec -C desktop {MEMORY} -- sh -c {}",
        quoted(&format!("cat /proc/self/cgroup; {HOG}"))
    ));
    assert!(ended.code == 1 && ended.stdout.contains(scope) && ended.stderr.contains("64 MiB of memory"), "{ended:#?}");
    assert_eq!(guest.daemon_pid(), daemon);
    let report = guest.try_user("grinta doctor -C desktop").stdout;
    assert!(report.contains("memory, processes and CPUs can be limited"), "{report}");
}

pub fn user_unit(guest: &mut Guest) {
    guest.user("grinta daemon stop; systemctl --user start grintad");
    guest.user(&start_hog("grinta", "unit"));
    let command = guest.read("unit/pid");

    guest.user("systemctl --user reload grintad");
    // The new daemon asks for a scope while it opens the session, and answers only then. A kill during that request
    // could have systemd start the scope around a process that has ended, and so never see the scope become empty.
    guest.user("grinta show unit");
    crash_user_unit(guest);
    // A cgroup whose limit was taken away and set again would have forgotten what its processes hold.
    assert!(guest.process_file(&command, "cgroup").contains(".scope/"));
    assert!(guest.cgroup_file(&command, "memory.current").parse::<u64>().unwrap() > HELD_BYTES);
    finish_hog(guest, "unit");
    guest.user("systemctl --user stop grintad");
}

/// With no scope to be had, the limits are in the unit's own cgroup.
pub fn user_unit_alone(guest: &mut Guest) {
    guest.user("mkdir no-bus; ln -s /bin/false no-bus/busctl; systemctl --user start grintad");
    guest.user(&start_hog("PATH=$PWD/no-bus:$PATH grinta", "alone"));
    let command = guest.read("alone/pid");
    assert!(guest.process_file(&command, "cgroup").contains("/grintad.service/"));

    guest.user("systemctl --user reload grintad");
    crash_user_unit(guest);
    // The daemon answers once it has opened the session.
    guest.user("grinta show alone");
    finish_hog(guest, "alone");
    guest.user("systemctl --user stop grintad");
}

/// Kills the unit's daemon, and returns once systemd has started another.
fn crash_user_unit(guest: &mut Guest) {
    let daemon = guest.daemon_pid();
    guest.user(&format!("kill -KILL {daemon}"));
    guest.user("until [ $(systemctl --user show grintad -P NRestarts) != 0 ]; do sleep 1; done");
    guest.user("systemctl --user start grintad");
}

fn start_service(guest: &mut Guest, name: &str, properties: &str) {
    let daemon = "/usr/bin/grintad serve --state-dir /root/state";
    guest.machine.run(&format!("systemd-run --unit {name} -p Type=notify {properties} {daemon}"));
}

pub fn system_service(guest: &mut Guest) {
    start_service(guest, "delegated", "-p Delegate=yes");
    guest.machine.run(&start_hog(AS_ROOT, "system"));
    let command = guest.read("system/pid");
    assert!(guest.process_file(&command, "cgroup").contains("/delegated.service/"));

    let waited = guest.machine.try_run(&format!("touch /home/user/system/go; {AS_ROOT} wait --json system"));
    let left = guest.limited_cgroups();
    guest.machine.run("systemctl stop delegated");
    assert_ended_for_memory(&waited);
    assert_eq!(left, "");
}

pub fn refusals(guest: &mut Guest) {
    for (name, properties, cause, remedy) in [
        ("plain", "", "plain.service, is not delegated", "Delegate=yes"),
        ("stuck", "-p Delegate=yes -p KillMode=process", "could not restart stuck.service", "lift-limits"),
    ] {
        start_service(guest, name, properties);
        let refused = guest.machine.try_run(&start_hog(AS_ROOT, name));
        let children =
            guest.machine.run(&format!("find /sys/fs/cgroup/system.slice/{name}.service -mindepth 1 -type d"));
        guest.machine.run(&format!("systemctl stop {name}"));

        assert!(refused.code == 2 && refused.stderr.contains(cause) && refused.stderr.contains(remedy), "{refused:#?}");
        assert_eq!(children, "");
    }
}

/// systemd removes a scope a moment after its last process has gone.
pub fn nothing_is_left(guest: &mut Guest) {
    let list = "find /sys/fs/cgroup -name \"grinta*\"";
    guest.machine.try_run(&format!("timeout 60 sh -c 'while {list} | grep -q .; do sleep 1; done'"));
    let left = guest.machine.run(list);
    assert_eq!(left, "", "{}", guest.machine.run("systemd-cgls --all --full /user.slice; journalctl -n 150"));
}
