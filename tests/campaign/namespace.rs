//! The campaign's own PID and mount namespace. No signal or mount reaches past it, and all its
//! processes end with it.

use std::os::unix::process::{CommandExt, parent_id};
use std::process::{Command, ExitCode};
use std::{env, fs};

use nix::mount::{MsFlags, mount};
use nix::sys::wait::{WaitStatus, wait};

/// Holds every site, and is a fresh tmpfs inside the namespace.
pub const SCRATCH: &str = "/dev/shm";

/// The newest pid of this namespace alone.
const LAST_PID: &str = "/proc/sys/kernel/ns_last_pid";
/// Pids start again from the bottom here, so that they are reused within seconds.
const HIGHEST_PID: u32 = 4000;

/// Runs this program again under `unshare`, then as a child of that first process, where it calls `conduct`.
pub fn enter(conduct: impl FnOnce() -> bool) -> ExitCode {
    let (program, arguments) = (env::current_exe().unwrap(), env::args_os().skip(1));
    match (std::process::id(), parent_id()) {
        (1, _) => init(Command::new(program).args(arguments)),
        (2, 1) => {
            std::thread::spawn(wrap_pids);
            ExitCode::from(u8::from(!conduct()))
        }
        _ => {
            let namespaces = ["--pid", "--fork", "--kill-child", "--mount-proc"];
            panic!(
                "cannot run unshare: {}",
                Command::new("unshare").args(namespaces).arg(program).args(arguments).exec()
            )
        }
    }
}

/// Buries orphans until the conductor ends.
fn init(conductor: &mut Command) -> ExitCode {
    let conductor = conductor.spawn().unwrap().id();
    assert_eq!(
        conductor, 2,
        "the campaign needs a PID namespace of its own, and cannot be a container's first process"
    );
    loop {
        match wait().unwrap() {
            WaitStatus::Exited(pid, code) if pid.as_raw() == 2 => return ExitCode::from(code as u8),
            WaitStatus::Signaled(pid, ..) if pid.as_raw() == 2 => return ExitCode::FAILURE,
            _ => {}
        }
    }
}

pub fn mount_tmpfs(path: &std::path::Path, options: &str) {
    fs::create_dir_all(path).unwrap();
    mount(Some("tmpfs"), path, Some("tmpfs"), MsFlags::empty(), Some(options)).expect("mounting needs root");
}

fn wrap_pids() {
    loop {
        crate::pause(250);
        if fs::read_to_string(LAST_PID).unwrap().trim().parse::<u32>().unwrap() > HIGHEST_PID {
            fs::write(LAST_PID, "2").unwrap();
        }
    }
}
