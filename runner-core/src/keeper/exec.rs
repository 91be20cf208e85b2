//! Runs a program in a session of its own, from a child that borrows the keeper's memory until it
//! has done so. `Command` would fork for a new session, and copying the keeper's page tables only
//! to drop them is felt in every step.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::ffi::{CString, OsStr, c_char};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;

use nix::errno::Errno;
use nix::sched::{CloneFlags, clone};
use nix::sys::signal::SigSet;
use nix::unistd::{chdir, dup2_stderr, dup2_stdin, dup2_stdout, setsid};
use rustix::process::Pid;

use super::placement::Placement;
use crate::limits::PreparedLimits;
use crate::sandbox::Entry;
use crate::sandbox::mount_watch::{self, MountWatch};
use crate::spawn::{Io, Spawn};
use crate::wire::Failure;

/// `execvpe` also copies the arguments' pointers to the stack, for a script with no `#!` line.
const STACK_BYTES: usize = 128 * 1024;

/// Starts the program and returns its pid. A child that fails to become it exits, and is waited for like any other.
#[allow(unsafe_code)]
pub(super) fn start(
    spawn: &Spawn,
    limits: &PreparedLimits,
    placement: &Placement,
    streams: &[OwnedFd; 3],
) -> Result<u32, Failure> {
    let [stdin, stdout, stderr] = streams;
    let Entry { network, awaits_mounts, command } = Entry::of(&spawn.argv);
    let watch = awaits_mounts.then(MountWatch::new).transpose();
    let (watch, watched) = watch.map_err(|error| Failure::Setup(error.raw_os_error().unwrap_or(libc::EINVAL)))?.unzip();
    let argv = c_strings(command.iter().map(|word| word.as_bytes().to_vec()))?;
    let variables: BTreeMap<_, _> = spawn.env.iter().map(|(name, value)| (name.as_os_str(), value)).collect();
    let env = c_strings(variables.iter().map(|(name, value)| [name.as_bytes(), b"=", value.as_bytes()].concat()))?;
    let cwd = CString::new(spawn.cwd.as_os_str().as_bytes()).map_err(|_| Failure::Directory(libc::EINVAL))?;
    let program = argv.first().ok_or(Failure::Exec(libc::ENOENT))?;
    let argv_pointers = pointers(&argv);
    let env_pointers = pointers(&env);
    if let Some(path) = variables.get(OsStr::new("PATH")) {
        // SAFETY: the keeper has one thread. `execvpe` searches its caller's path.
        unsafe { std::env::set_var("PATH", path) };
    }

    let become_program = || -> Result<Infallible, Failure> {
        let setup = |errno: Errno| Failure::Setup(errno as i32);
        setsid().map_err(setup)?;
        dup2_stdin(stdin).map_err(setup)?;
        dup2_stdout(stdout).map_err(setup)?;
        dup2_stderr(stderr).map_err(setup)?;
        if matches!(spawn.io, Io::Pty { .. }) {
            rustix::process::ioctl_tiocsctty(stdin).map_err(|errno| Failure::Setup(errno.raw_os_error()))?;
        }
        chdir(cwd.as_c_str()).map_err(|errno| Failure::Directory(errno as i32))?;
        SigSet::empty().thread_set_mask().map_err(setup)?;
        placement.apply().map_err(|errno| Failure::Setup(errno.raw_os_error()))?;
        // Here and not in the keeper, which must not die of a limit on memory or CPU time.
        limits.apply();
        // Last, since the right to raise a limit does not come along into the network's user namespace.
        if let Some(network) = &network {
            network.enter().map_err(setup)?;
        }
        if let Some(watched) = &watched {
            // SAFETY: the child has its own descriptors, and has no more use for the one that this may close.
            Errno::result(unsafe { libc::dup2(watched.as_raw_fd(), mount_watch::DESCRIPTOR) }).map_err(setup)?;
        }
        // SAFETY: both lists end in a null pointer, and their strings outlive the call.
        unsafe { libc::execvpe(program.as_ptr(), argv_pointers.as_ptr(), env_pointers.as_ptr()) };
        Err(Failure::Exec(Errno::last_raw()))
    };
    let failure = Cell::new(None);
    let child = Box::new(|| {
        failure.set(become_program().err());
        127
    });
    let mut stack = vec![0; STACK_BYTES + size_of_val(argv_pointers.as_slice())];
    // SAFETY: the keeper has one thread and no signal handler, and sleeps until the child has left its
    // memory. The child neither allocates nor locks, so it may be killed at any point.
    let pid = unsafe { clone(child, &mut stack, CloneFlags::CLONE_VM | CloneFlags::CLONE_VFORK, Some(libc::SIGCHLD)) };
    let pid = pid.map_err(|errno| Failure::Exec(errno as i32))?;
    failure.get().map_or(Ok(()), Err)?;

    // The watch ends only when no process has this end open.
    drop(watched);
    if watch.zip(Pid::from_raw(pid.as_raw())).is_some_and(|(watch, bubblewrap)| watch.has_failed(bubblewrap)) {
        return Err(Failure::Exec(libc::ESTALE));
    }
    Ok(pid.as_raw() as u32)
}

fn c_strings(words: impl Iterator<Item = Vec<u8>>) -> Result<Vec<CString>, Failure> {
    words.map(CString::new).collect::<Result<_, _>>().map_err(|_| Failure::Exec(libc::EINVAL))
}

fn pointers(strings: &[CString]) -> Vec<*const c_char> {
    strings.iter().map(|string| string.as_ptr()).chain([std::ptr::null()]).collect()
}
