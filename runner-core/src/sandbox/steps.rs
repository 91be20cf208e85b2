//! What this program does when it is run again on a command's way into a sandbox.
//!
//! Invariant: a step that fails exits, so the command behind it never runs less confined than was asked.

use std::convert::Infallible;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::net::{SocketAddr, TcpListener};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::sys::signal::{SigHandler, Signal, signal};
use rustix::io::{FdFlags, fcntl_setfd};
use serde::{Deserialize, Serialize};

use super::{NetworkHandle, PrivateNetwork};
use crate::keeper::nursery;

/// The first argument of a step. Its second is the [`Step`] as JSON, and the rest is the command that it goes on to.
const FLAG: &str = "--sandbox-step";
/// The path by which this program is run outside a sandbox.
const OWN_PATH: &str = "/proc/self/exe";
/// The exit code of a step that fails, which is that of `env` and `timeout` too.
const FAILED: i32 = 125;
/// The descriptor through which this program is run inside a sandbox, where its path may be hidden. It is the first
/// free one, after the three streams that a keeper gives its payload.
const OWN_PROGRAM: i32 = 3;
/// A terminal sends these to bubblewrap as well as to the program in it.
const KEYBOARD_SIGNALS: [Signal; 2] = [Signal::SIGINT, Signal::SIGQUIT];

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Step {
    /// Joins the network, if there is one, and runs bubblewrap. On a terminal, bubblewrap is made to outlive Ctrl+C.
    Enter { network: Option<NetworkHandle>, on_terminal: bool, awaits_mounts: bool },
    /// Inside the sandbox, lets Ctrl+C reach the command again.
    HearKeyboard,
    /// Listens at this address in the network, and sends the socket over standard input.
    Listen(NetworkHandle, SocketAddr),
}

impl Step {
    /// Returns the words that take this step, to be put before a command.
    pub(super) fn command_line(self) -> Vec<OsString> {
        let program = match self {
            Self::Enter { .. } | Self::Listen(..) => OWN_PATH.to_owned(),
            Self::HearKeyboard => format!("/proc/self/fd/{OWN_PROGRAM}"),
        };
        vec![program.into(), FLAG.into(), serde_json::to_string(&self).expect("a step is plain data").into()]
    }

    fn take(self, command: &[OsString]) -> io::Result<Infallible> {
        let mut _inherited = None;
        match self {
            Self::Enter { network, on_terminal, .. } => {
                if on_terminal {
                    _inherited = Some(open_own_program()?);
                    handle_keyboard_signals(true)?;
                }
                if let Some(network) = network {
                    network.open()?.enter()?;
                }
            }
            Self::HearKeyboard => {
                crate::close_inherited_descriptors();
                handle_keyboard_signals(false)?;
            }
            Self::Listen(network, address) => {
                network.open()?.enter()?;
                nursery::send(io::stdin(), b"socket", &[TcpListener::bind(address)?.as_fd()])?;
                std::process::exit(0);
            }
        }
        let (program, arguments) = command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let error = Command::new(program).args(arguments).exec();
        Err(io::Error::other(format!("cannot run {}: {error}", program.display())))
    }
}

/// What a keeper does itself on a command's way into a sandbox.
pub(crate) struct Entry<'a> {
    /// The network that its child joins.
    pub network: Option<PrivateNetwork>,
    /// Whether it waits for bubblewrap's mounts.
    pub awaits_mounts: bool,
    /// What its child then runs.
    pub command: &'a [OsString],
}

impl<'a> Entry<'a> {
    /// Reads the step that `argv` begins with, if there is one.
    ///
    /// A keeper's child joins a network without loading this program, which would take longer than many commands do. On
    /// a terminal, or if the network cannot be opened, the step is left to run.
    pub fn of(argv: &'a [OsString]) -> Self {
        let plain = Self { network: None, awaits_mounts: false, command: argv };
        let [program, flag, step, command @ ..] = argv else { return plain };
        if program != OWN_PATH || flag != FLAG {
            return plain;
        }
        let Ok(Step::Enter { network, on_terminal, awaits_mounts }) = serde_json::from_slice(step.as_encoded_bytes())
        else {
            return plain;
        };
        match network.map(NetworkHandle::open).transpose() {
            Ok(network) if !on_terminal => Self { network, awaits_mounts, command },
            Ok(_) | Err(_) => Self { awaits_mounts, ..plain },
        }
    }
}

/// Takes a step and never returns, if this process was started for that. Otherwise it returns at once.
pub(crate) fn take_if_invoked() {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_none_or(|first| first != FLAG) {
        return;
    }
    let step = serde_json::from_slice::<Step>(arguments.next().unwrap_or_default().as_encoded_bytes());
    let Err(error) = step.map_err(io::Error::from).and_then(|step| step.take(&arguments.collect::<Vec<_>>()));
    let _ = writeln!(io::stderr(), "the sandbox could not be entered: {error}");
    std::process::exit(FAILED);
}

fn open_own_program() -> io::Result<File> {
    let program = File::open(OWN_PATH)?;
    assert_eq!(program.as_raw_fd(), OWN_PROGRAM, "a keeper leaves this descriptor free");
    fcntl_setfd(&program, FdFlags::empty())?;
    Ok(program)
}

#[allow(unsafe_code)]
fn handle_keyboard_signals(ignore: bool) -> io::Result<()> {
    for keyboard_signal in KEYBOARD_SIGNALS {
        // SAFETY: neither way of handling a signal runs code of ours.
        unsafe { signal(keyboard_signal, if ignore { SigHandler::SigIgn } else { SigHandler::SigDfl }) }?;
    }
    Ok(())
}
