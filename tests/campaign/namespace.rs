//! Gives the campaign its own PID and mount namespace. No signal or mount reaches past it, and all its processes end
//! with it.

use std::os::unix::process::{CommandExt, parent_id};
use std::process::{Command, ExitCode};
use std::{env, fs};

use nix::mount::{MsFlags, mount};
use nix::sys::wait::{WaitStatus, wait};

/// The directory that holds every site. Inside the namespace it is a fresh tmpfs.
pub const SCRATCH: &str = "/dev/shm";

/// The file that holds this namespace's newest pid.
const LAST_PID: &str = "/proc/sys/kernel/ns_last_pid";
/// The pid above which numbering starts again from the bottom, so that pids are reused within seconds.
const HIGHEST_PID: u32 = 4000;

/// Runs this program again under `unshare`, then as a child of that first process, where it calls `conduct`.
pub fn enter(conduct: impl FnOnce() -> bool) -> ExitCode {
    let program = env::current_exe().unwrap();
    let arguments = env::args_os().skip(1);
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

/// Acts as the namespace's first process: it starts `conductor`, and reaps orphans until that ends.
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
