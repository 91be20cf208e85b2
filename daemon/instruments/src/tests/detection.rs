use std::collections::BTreeMap;

use super::host::FakeHost;
use crate::{Host, debugger, lsp};

/// Each `rust-analyzer` next to a `rustup` is a link to it.
#[track_caller]
fn check(files: &[&str], found: &[&str]) {
    let host = FakeHost::new(|_, _| async {});
    for file in files {
        match *file == "bin/rust-analyzer" && files.contains(&"bin/rustup") {
            true => std::os::unix::fs::symlink("rustup", host.path(file)).unwrap(),
            false => host.write(file, ""),
        }
    }
    let surroundings = host.surroundings();
    let adapters = debugger::adapters(&surroundings, &BTreeMap::new()).into_iter().map(|adapter| adapter.command);
    let servers = lsp::servers(&surroundings, &BTreeMap::new()).into_iter().map(|(_, server)| server.command);
    let programs: Vec<String> =
        adapters.chain(servers).map(|command| surroundings.shorten(command[0].as_ref())).collect();
    assert_eq!((programs, host.counts().0), (found.iter().map(|&name| name.to_owned()).collect(), 0));
}

#[test]
fn only_programs_that_can_work_are_found() {
    check(&["bin/python3", "bin/gdb", "bin/rustup", "bin/rust-analyzer"], &[]);
    check(&["bin/gdb", "share/gdb/python/gdb/dap/server.py", "bin/lldb-dap"], &["bin/lldb-dap", "bin/gdb"]);
    check(&["bin/rust-analyzer"], &["bin/rust-analyzer"]);
    check(&["bin/rustup", "bin/rust-analyzer", "home/.rustup/toolchains/a/bin/rust-analyzer"], &["bin/rust-analyzer"]);
}

#[test]
fn the_projects_own_environment_comes_first() {
    let debugpy = ".venv/lib/python3.12/site-packages/debugpy/adapter/__main__.py";
    check(&["bin/python3", "bin/debugpy-adapter", ".venv/bin/python", debugpy], &[".venv/bin/python"]);
    check(&["bin/debugpy-adapter", ".venv/bin/python"], &["bin/debugpy-adapter"]);
    check(&["bin/pylsp", ".venv/bin/python", ".venv/bin/pylsp"], &[".venv/bin/pylsp"]);
}
