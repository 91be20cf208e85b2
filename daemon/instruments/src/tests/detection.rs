//! Which debug adapters and language servers are found, given which files.

use std::collections::BTreeMap;

use super::host::FakeHost;
use crate::{Host, debugger, lsp};

/// Asserts that with `files` the programs `found` are found. A `rust-analyzer` next to a `rustup` is a link to it.
#[track_caller]
fn check(files: &[&str], found: &[&str]) {
    let host = FakeHost::new(|_, _| async {});
    for file in files {
        if *file == "bin/rust-analyzer" && files.contains(&"bin/rustup") {
            std::os::unix::fs::symlink("rustup", host.path(file)).unwrap();
        } else {
            host.write(file, "");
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
fn tsc_is_a_language_server_from_version_7_and_then_comes_first() {
    for (version, expected) in
        [("5.9.3", &["typescript-language-server"][..]), ("7.0.2", &["tsc", "typescript-language-server"])]
    {
        let host = FakeHost::new(|_, _| async {});
        host.write("bin/typescript-language-server", "");
        host.write("node_modules/.bin/tsc", "");
        host.write(
            "node_modules/typescript/package.json",
            &format!(r#"{{"name": "typescript", "version": "{version}"}}"#),
        );
        let servers = lsp::servers(&host.surroundings(), &BTreeMap::new());
        assert_eq!(servers.iter().map(|(name, _)| name).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn the_projects_own_environment_comes_first() {
    let debugpy = ".venv/lib/python3.12/site-packages/debugpy/adapter/__main__.py";
    check(&["bin/python3", "bin/debugpy-adapter", ".venv/bin/python", debugpy], &[".venv/bin/python"]);
    check(&["bin/debugpy-adapter", ".venv/bin/python"], &["bin/debugpy-adapter"]);
    check(&["bin/pylsp", ".venv/bin/python", ".venv/bin/pylsp"], &[".venv/bin/pylsp"]);
}
