//! A plain command's terminal, as the daemon keeps it for whoever attaches: the screen, and the
//! latest output. Both are masked. A viewer that is too slow misses output and slows nobody, unless it has asked
//! to pace the command.

use std::collections::VecDeque;
use std::num::NonZeroU16;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};
use std::{fs, io};

use runner_core::Control;
use tokio::sync::watch;

use crate::error::{Error, Result};

/// A viewer that is further behind gets the screen drawn afresh, or skips ahead.
const RECENT_BYTES: usize = 4 << 20;
/// A paced command may get this far ahead of its viewer. With what is on its way to the client, that is still within
/// what a keeper holds, so a restart of the daemon loses nothing either.
const PACED_AHEAD_BYTES: u64 = 192 << 10;
/// The most output in one message.
const PIECE_BYTES: usize = 64 << 10;
/// A terminal with more rows or more columns is refused.
const MOST_CELLS_ACROSS: u16 = 1000;
/// Begins a saved terminal, and is followed by the offset of the output on the next line.
const SAVED_HEADER: &str = "grinta-terminal 1 ";

#[derive(Clone, Copy, PartialEq)]
pub struct Size {
    pub rows: NonZeroU16,
    pub columns: NonZeroU16,
}

impl Size {
    pub const DEFAULT: Self = Self { rows: vt100::Parser::DEFAULT_ROWS, columns: vt100::Parser::DEFAULT_COLS };

    /// Zero stands for the default, as it does for a terminal that was never given a size.
    pub fn new(rows: u32, columns: u32) -> Result<Self> {
        let across = |cells: u32, default| {
            let cells = u16::try_from(cells).ok().filter(|cells| *cells <= MOST_CELLS_ACROSS)?;
            Some(NonZeroU16::new(cells).unwrap_or(default))
        };
        let size = across(rows, Self::DEFAULT.rows).zip(across(columns, Self::DEFAULT.columns));
        size.map(|(rows, columns)| Self { rows, columns }).ok_or_else(|| {
            let message = format!("the terminal is {columns} by {rows}, and the limit is {MOST_CELLS_ACROSS} each way");
            Error::invalid(message, "make the window smaller")
        })
    }
}

/// Holds a session's terminal in memory until its output has been saved.
#[derive(Default)]
pub struct TerminalSlot(Mutex<Option<Arc<Terminal>>>);

impl TerminalSlot {
    pub fn get(&self) -> Option<Arc<Terminal>> {
        crate::lock(&self.0).clone()
    }

    /// Returns the terminal in the slot, after putting a blank one there if it was empty.
    pub fn get_or_blank(&self) -> Arc<Terminal> {
        crate::lock(&self.0).get_or_insert_with(|| Terminal::new(None, Size::DEFAULT, false).into()).clone()
    }

    pub fn set(&self, terminal: Terminal) {
        *crate::lock(&self.0) = Some(terminal.into());
    }

    pub fn clear(&self) {
        *crate::lock(&self.0) = None;
    }
}

/// A plain command's screen and latest output, and the way to its keeper.
pub struct Terminal {
    inner: Mutex<Inner>,
    changed: watch::Sender<()>,
}

struct Inner {
    /// `None` once the command has ended: its output is then replayed, not drawn.
    screen: Option<vt100::Parser>,
    recent: VecDeque<u8>,
    /// The offset of the first byte of `recent`.
    start: u64,
    /// What to run. The daemon that created the session takes it, once.
    argv: Option<Vec<String>>,
    control: Option<Control>,
    exit_code: Option<i32>,
    /// The command waits for a viewer that must not miss any output.
    paced: bool,
    /// How many such viewers there have been. Only the latest may let the command run free.
    pacers: u64,
}

/// Where a viewer is in the output.
pub struct Viewer {
    /// `None` until the screen has been drawn for it.
    pub offset: Option<u64>,
    /// It is no terminal, so nothing is ever drawn for it.
    pub plain: bool,
    /// It must not miss any output, so the command waits for it while it reads.
    pub lossless: bool,
    /// It is across a network, and comes back if it is cut off.
    pub distant: bool,
}

impl Terminal {
    /// Makes a blank terminal. A `paced` one's command waits from its start for a lossless viewer.
    pub fn new(argv: Option<Vec<String>>, size: Size, paced: bool) -> Self {
        let screen = Some(vt100::Parser::new(size.rows, size.columns, 0));
        let recent = VecDeque::new();
        let inner = Inner { screen, recent, start: 0, argv, control: None, exit_code: None, paced, pacers: 0 };
        Self { inner: Mutex::new(inner), changed: watch::Sender::new(()) }
    }

    /// Reads the terminal of a command that has ended. It is blank if nothing was saved.
    pub fn load(path: &Path) -> Self {
        let terminal = Self::new(None, Size::DEFAULT, false);
        let saved = fs::read(path).unwrap_or_default();
        let parse = || {
            let mut parts = saved.strip_prefix(SAVED_HEADER.as_bytes())?.splitn(2, |byte| *byte == b'\n');
            Some((str::from_utf8(parts.next()?).ok()?.parse().ok()?, parts.next()?))
        };
        let (start, output) = parse().unwrap_or_default();
        terminal.change(|inner| {
            inner.screen = None;
            inner.start = start;
            inner.recent = output.to_vec().into();
        });
        terminal
    }

    pub fn save(&self, path: &Path) -> io::Result<()> {
        let inner = self.inner();
        let (front, back) = inner.recent.as_slices();
        let saved = [format!("{SAVED_HEADER}{}\n", inner.start).as_bytes(), front, back].concat();
        drop(inner);
        fs::write(path, saved)
    }

    fn inner(&self) -> MutexGuard<'_, Inner> {
        crate::lock(&self.inner)
    }

    fn change(&self, change: impl FnOnce(&mut Inner)) {
        change(&mut self.inner());
        self.changed.send_replace(());
    }

    pub fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    pub fn take_argv(&self) -> Option<Vec<String>> {
        self.inner().argv.take()
    }

    pub fn size(&self) -> Size {
        let size = self.inner().screen.as_ref().map(|parser| parser.screen().size());
        size.map_or(Size::DEFAULT, |(rows, columns)| Size { rows, columns })
    }

    pub fn connect(&self, control: Control, size: Size) {
        self.change(|inner| {
            inner.screen = Some(vt100::Parser::new(size.rows, size.columns, 0));
            inner.control = Some(control);
        });
    }

    pub fn show(&self, bytes: &[u8]) {
        self.change(|inner| {
            inner.screen.iter_mut().for_each(|parser| parser.process(bytes));
            inner.recent.extend(bytes);
            let excess = inner.recent.len().saturating_sub(RECENT_BYTES);
            inner.recent.drain(..excess);
            inner.start += excess as u64;
        });
    }

    /// Notes that this many bytes of output were lost on their way here.
    pub fn skip(&self, bytes: u64) {
        self.change(|inner| inner.start += std::mem::take(&mut inner.recent).len() as u64 + bytes);
    }

    pub fn close(&self, exit_code: Option<i32>) {
        self.change(|inner| {
            inner.screen = None;
            inner.control = None;
            inner.exit_code = exit_code;
        });
    }

    pub fn is_paced(&self) -> bool {
        self.inner().paced
    }

    /// Notes that a lossless viewer has joined, and returns its number.
    pub fn add_pacer(&self) -> u64 {
        let mut inner = self.inner();
        inner.pacers += 1;
        inner.pacers
    }

    /// Lets the command run free, unless a later viewer has taken the place of this one.
    pub fn remove_pacer(&self, number: u64) {
        let is_latest = self.inner().pacers == number;
        if is_latest {
            self.pace(false);
        }
    }

    /// Lets the command write a little more and then wait again, or with `false` lets it run free.
    pub fn pace(&self, paced: bool) {
        let mut inner = self.inner();
        inner.paced = paced;
        if let Some(control) = &inner.control {
            control.allow_output(paced.then_some(PACED_AHEAD_BYTES));
        }
    }

    /// The offset just past the last byte of output so far.
    pub fn end(&self) -> u64 {
        let inner = self.inner();
        inner.start + inner.recent.len() as u64
    }

    pub fn exit_code(&self) -> Option<i32> {
        self.inner().exit_code
    }

    /// Waits until the command has started, or has ended without. Gives `None` in the second case.
    pub async fn control(&self) -> Option<Control> {
        self.until(|inner| inner.control.is_some() || inner.screen.is_none()).await;
        self.inner().control.clone()
    }

    /// Waits until no command is connected, and so no more output can come.
    pub async fn disconnected(&self) {
        self.until(|inner| inner.control.is_none()).await;
    }

    async fn until(&self, condition: impl Fn(&Inner) -> bool) {
        let mut changes = self.changes();
        while !condition(&self.inner()) {
            changes.changed().await.expect("this terminal holds the sender");
        }
    }

    pub async fn resize(&self, Size { rows, columns }: Size) {
        if let Some(control) = self.control().await {
            self.inner().screen.iter_mut().for_each(|parser| parser.set_size(rows, columns));
            control.resize(rows.get(), columns.get());
        }
    }

    /// Returns what `viewer` is to be sent next, if anything, and moves its offset past that.
    pub fn read(&self, viewer: &mut Viewer) -> Option<Vec<u8>> {
        let inner = self.inner();
        let end = inner.start + inner.recent.len() as u64;
        let behind = viewer.offset.is_none_or(|offset| offset < inner.start);
        if let Some(screen) = inner.screen.as_ref().map(vt100::Parser::screen).filter(|_| behind && !viewer.plain) {
            viewer.offset = Some(end);
            let buffer = if screen.alternate_screen() { "\x1b[?1049h" } else { "" };
            return Some(format!("{buffer}{}", screen.state_formatted()).into_bytes());
        }
        // After an adoption a viewer can be ahead, until the keeper's copy has been replayed.
        let from = viewer.offset.unwrap_or(0).max(inner.start);
        let piece: Vec<u8> =
            inner.recent.range((from.min(end) - inner.start) as usize..).take(PIECE_BYTES).copied().collect();
        if piece.is_empty() {
            return None;
        }
        viewer.offset = Some(from + piece.len() as u64);
        Some(piece)
    }
}
