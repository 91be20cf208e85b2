//! Shows that a turn's files are on disk once it has ended, even those that no checkpoint holds.
//!
//! Each case has a file system to itself, and the state is on none of them, so that no sync helps another case.

use super::step::IGNORED;
use crate::machine::{FILE_SYSTEMS, Machine, quoted};
use crate::model;

const STATE: &str = "/run/state";
const CONTENT: &str = "written\n";

/// The file that one turn writes, and whether its store of checkpoints can be opened.
struct Case {
    file: String,
    has_store: bool,
}

/// Returns each case with its workspace.
fn cases() -> impl Iterator<Item = (String, Case)> {
    let cases: [Case; FILE_SYSTEMS.len()] = [
        Case { file: format!("{IGNORED}/file"), has_store: true },
        Case { file: "file".to_owned(), has_store: true },
        Case { file: "file".to_owned(), has_store: false },
    ];
    FILE_SYSTEMS.into_iter().map(|name| format!("/mnt/{name}/ended")).zip(cases)
}

/// Runs each turn to its end.
pub fn run(machine: &mut Machine) {
    let prompt = quoted(&model::prompt(&machine.boot_id(), &[model::shell("./work")]));
    let client = format!("HOME=/run/home grinta --state-dir {STATE}");
    super::task::start_daemon(machine, &client);

    for (workspace, case) in cases() {
        let work = quoted(&format!("#!/bin/sh\nprintf {} >{}", quoted(CONTENT), case.file));
        machine.run(&format!("mkdir -p {workspace}/{IGNORED}; cd {workspace}; echo {IGNORED}/ >.gitignore"));
        machine.run(&format!("cd {workspace}; echo {work} >work; chmod +x work; sync -f ."));
        if !case.has_store {
            machine.run(&format!("mv {STATE}/checkpoints {STATE}/moved; touch {STATE}/checkpoints"));
        }
        machine.run(&format!("{client} run -C {workspace} {prompt}"));
    }
}

/// Checks in the next boot that each turn's file is whole.
pub fn check(machine: &mut Machine) {
    for (workspace, case) in cases() {
        assert_eq!(machine.run(&format!("cat {workspace}/{}", case.file)), CONTENT, "in {workspace}");
    }
}
