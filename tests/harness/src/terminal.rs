//! Runs a program on a pseudo-terminal, and shows its screen through a terminal emulator.

use std::fs::File;
use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixStream;
use std::process::Child;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::JoinHandle;

use nix::fcntl::OFlag;
use nix::poll::{PollFd, PollFlags, PollTimeout};
use nix::pty::{grantpt, posix_openpt, ptsname_r, unlockpt};
use rustix::termios::{Termios, Winsize, tcgetattr, tcsetwinsize};

use crate::invocation::exit_code;
use crate::wait::poll;
use crate::{Invocation, Process};

const SCROLLBACK_ROWS: usize = 1000;

/// A program that runs on a pseudo-terminal.
pub struct Terminal {
    child: Child,
    process: Option<Process>,
    line: Option<Line>,
    display: Arc<Mutex<Display>>,
}

/// The master side of the terminal, and the thread that reads it.
struct Line {
    master: Arc<File>,
    reader: JoinHandle<()>,
    /// A socket whose closing makes the reader stop.
    stop_reader: UnixStream,
}

struct Display {
    parser: vt100::Parser<Answers>,
    raw: Vec<u8>,
}

impl Terminal {
    #[track_caller]
    pub(crate) fn start(invocation: Invocation, rows: u16, columns: u16) -> Self {
        let master = posix_openpt(OFlag::O_RDWR | OFlag::O_NOCTTY | OFlag::O_CLOEXEC).unwrap();
        grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
        tcsetwinsize(&master, size(rows, columns)).unwrap();
        let name = ptsname_r(&master).unwrap();
        let slave = || File::options().read(true).write(true).custom_flags(nix::libc::O_NOCTTY).open(&name).unwrap();
        let (child, process) = invocation.start(invocation.command().stdin(slave()).stdout(slave()).stderr(slave()));

        let parser =
            vt100::Parser::new_with_callbacks(cells(rows), cells(columns), SCROLLBACK_ROWS, Answers::default());
        let display = Arc::new(Mutex::new(Display { parser, raw: Vec::new() }));
        let master = Arc::new(File::from(OwnedFd::from(master)));
        let (stop_reader, stop_signal) = UnixStream::pair().unwrap();
        let reader = std::thread::spawn({
            let master = master.clone();
            let display = display.clone();
            move || emulate(&master, &stop_signal, &display)
        });
        Self { child, process, line: Some(Line { master, reader, stop_reader }), display }
    }

    /// Returns the program's process.
    #[track_caller]
    pub fn process(&self) -> &Process {
        self.process.as_ref().unwrap_or_else(|| panic!("it ended at once:\n{}", self.text()))
    }

    /// Types keys: Enter is `\r`, Ctrl-C is `\x03`.
    pub fn send(&self, keys: impl AsRef<[u8]>) {
        self.master().write_all(keys.as_ref()).unwrap();
    }

    /// Changes the terminal's size, as resizing a window does.
    pub fn resize(&self, rows: u16, columns: u16) {
        let mut display = self.display();
        display.parser.set_size(cells(rows), cells(columns));
        tcsetwinsize(self.master(), size(rows, columns)).unwrap();
    }

    /// Returns the cells, the cursor and the modes as they are now.
    pub fn screen(&self) -> vt100::Screen {
        self.display().parser.screen().clone()
    }

    /// Returns the text on the screen.
    pub fn text(&self) -> String {
        self.display().parser.screen().contents()
    }

    /// Returns every byte that the program has written.
    pub fn raw(&self) -> Vec<u8> {
        self.display().raw.clone()
    }

    /// Returns the terminal's settings, such as whether it is in raw mode.
    pub fn termios(&self) -> Termios {
        tcgetattr(self.master()).unwrap()
    }

    /// Waits until the screen shows `text`.
    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        self.wait_until(&format!("{text:?}"), |screen| screen.contents().contains(text));
    }

    /// Waits until the screen meets `condition`. The test fails at once if no more output can come.
    #[track_caller]
    pub fn wait_until(&self, what: &str, mut condition: impl FnMut(&vt100::Screen) -> bool) {
        let met = poll(|| {
            let ended = self.is_drained();
            let is_met = condition(self.display().parser.screen());
            (is_met || ended).then_some(is_met)
        });
        assert!(met == Some(true), "waited in vain for {what} on this screen:\n{}", self.text());
    }

    /// Closes the terminal under the program, as a closed window or a dropped connection does.
    pub fn hang_up(&mut self) {
        if let Some(Line { reader, stop_reader, .. }) = self.line.take() {
            drop(stop_reader);
            reader.join().unwrap();
        }
    }

    /// Waits for the program's end and its last output. Returns its exit code, or 128 plus the signal.
    #[track_caller]
    pub fn wait(&mut self) -> i32 {
        match poll(|| self.child.try_wait().unwrap().filter(|_| self.is_drained())) {
            Some(status) => exit_code(status),
            None => panic!("gave up waiting for the end of the program on this screen:\n{}", self.text()),
        }
    }

    fn is_drained(&self) -> bool {
        self.line.as_ref().is_none_or(|line| line.reader.is_finished())
    }

    fn master(&self) -> &File {
        &self.line.as_ref().expect("the terminal was hung up").master
    }

    fn display(&self) -> MutexGuard<'_, Display> {
        self.display.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }
}

fn emulate(mut master: &File, stop_reader: &UnixStream, display: &Mutex<Display>) {
    let mut buffer = [0; 16 << 10];
    loop {
        let mut ends = [master.as_fd(), stop_reader.as_fd()].map(|end| PollFd::new(end, PollFlags::POLLIN));
        if nix::poll::poll(&mut ends, PollTimeout::NONE).is_err() {
            continue;
        }
        if ends[1].any() == Some(true) {
            return;
        }
        let Ok(count @ 1..) = master.read(&mut buffer) else { return };
        let Ok(mut display) = display.lock() else { return };
        display.raw.extend_from_slice(&buffer[..count]);
        display.parser.process(&buffer[..count]);
        let answers = std::mem::take(&mut display.parser.callbacks_mut().0);
        drop(display);
        let _ = master.write_all(answers.as_bytes());
    }
}

/// The replies that a real terminal gives when it is asked where its cursor is, or what kind it is.
#[derive(Default)]
struct Answers(String);

impl vt100::Callbacks for Answers {
    fn unhandled_csi(
        &mut self,
        screen: &mut vt100::Screen,
        mark: Option<u8>,
        _: Option<u8>,
        args: &[&[u16]],
        end: char,
    ) {
        let (row, column) = screen.cursor_position();
        match (mark, args, end) {
            (None, [[6]], 'n') => self.0.push_str(&format!("\x1b[{};{}R", row + 1, column + 1)),
            (None, _, 'c') => self.0.push_str("\x1b[?62;22c"),
            _ => {}
        }
    }
}

fn size(rows: u16, columns: u16) -> Winsize {
    Winsize { ws_row: rows, ws_col: columns, ws_xpixel: 0, ws_ypixel: 0 }
}

fn cells(count: u16) -> NonZeroU16 {
    NonZeroU16::new(count).expect("a terminal has cells")
}
