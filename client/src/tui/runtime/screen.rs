//! The terminal as an output: its modes, and frames as the cells that changed.
//!
//! The modes are put back when a [`Screen`] is dropped, and on a panic in any thread.

use std::io::{self, Write};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use crossterm::clipboard::CopyToClipboard;
use crossterm::cursor::{Hide, MoveTo, Show};
use crossterm::queue;
use crossterm::terminal::{self, BeginSynchronizedUpdate, Clear, ClearType, EndSynchronizedUpdate};
use ratatui::backend::{Backend, CrosstermBackend};
use ratatui::buffer::Buffer;
use ratatui::style::Color;

use crate::output::has_colour;
use crate::text::{clip, one_line};
use crate::tui::view::Frame;

/// Switches on, in order: the alternate screen; no wrapping at the edge, since terminals differ on the width of an
/// emoji; bracketed paste; focus reports; the wheel but no pointer motion; and keys such as Shift+Enter, each
/// with the letter that it has on a Latin layout.
const ENTER: &str = "\x1b[?1049h\x1b[?7l\x1b[?2004h\x1b[?1004h\x1b[?1000h\x1b[?1006h\x1b[>5u";

/// Undoes [`ENTER`], and shows the cursor again.
const LEAVE: &str = "\x1b[<u\x1b[?1006l\x1b[?1000l\x1b[?1004l\x1b[?2004l\x1b[?7h\x1b[0m\x1b[?25h\x1b[?1049l";

/// The columns and rows that are assumed for a terminal that does not know its own size.
const DEFAULT_SIZE: (u16, u16) = (80, 24);

/// The width at which the text of a notification is cut.
const NOTIFICATION_CELLS: usize = 120;

/// Whether the terminal is in the UI's modes. The panic hook reads it too.
static ENTERED: AtomicBool = AtomicBool::new(false);

pub struct Screen {
    /// The frame that the terminal shows, if that is known.
    shown: Option<Frame>,
    colour: bool,
}

impl Screen {
    pub fn open() -> io::Result<Self> {
        static HOOK: Once = Once::new();
        HOOK.call_once(|| {
            let report = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| {
                leave();
                report(panic);
                // Only one task may have panicked, and the others would go on drawing.
                std::process::exit(101);
            }));
        });
        let mut screen = Self { shown: None, colour: has_colour(&io::stdout()) };
        screen.enter()?;
        Ok(screen)
    }

    /// Puts the terminal in the UI's modes.
    pub fn enter(&mut self) -> io::Result<()> {
        terminal::enable_raw_mode()?;
        ENTERED.store(true, Ordering::SeqCst);
        self.invalidate();
        write(ENTER.as_bytes())
    }

    /// Gives the terminal back until [`Self::enter`].
    pub fn leave(&mut self) {
        leave();
    }

    /// Makes the next frame start from a cleared screen.
    pub fn invalidate(&mut self) {
        self.shown = None;
    }

    /// Returns the columns and the rows.
    pub fn size(&self) -> (u16, u16) {
        let size = terminal::window_size().ok().map(|size| (size.columns, size.rows));
        size.filter(|(columns, rows)| *columns > 0 && *rows > 0).unwrap_or(DEFAULT_SIZE)
    }

    /// Writes the cells that differ from the last frame, and nothing at all if none does.
    pub fn show(&mut self, mut frame: Frame) -> io::Result<()> {
        if !self.colour {
            for cell in &mut frame.cells.content {
                cell.fg = Color::Reset;
            }
        }
        if self.shown.as_ref() == Some(&frame) {
            return Ok(());
        }

        let mut bytes = Vec::new();
        queue!(bytes, BeginSynchronizedUpdate, Hide)?;
        let before = match self.shown.take().filter(|shown| shown.cells.area == frame.cells.area) {
            Some(shown) => shown.cells,
            None => {
                queue!(bytes, Clear(ClearType::All))?;
                Buffer::empty(frame.cells.area)
            }
        };
        CrosstermBackend::new(&mut bytes).draw(before.diff_iter(&frame.cells))?;
        if let Some(cursor) = frame.cursor {
            queue!(bytes, MoveTo(cursor.x, cursor.y), Show)?;
        }
        queue!(bytes, EndSynchronizedUpdate)?;
        self.shown = Some(frame);
        write(&bytes)
    }

    pub fn copy(&self, text: &str) -> io::Result<()> {
        crossterm::execute!(io::stdout(), CopyToClipboard::to_clipboard_from(text))
    }

    /// Rings the bell, and shows a desktop notification if the terminal has them.
    pub fn notify(&self, text: &str) -> io::Result<()> {
        write(format!("\x1b]9;{}\x1b\\\x07", clip(&one_line(text), NOTIFICATION_CELLS)).as_bytes())
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        leave();
    }
}

fn leave() {
    if ENTERED.swap(false, Ordering::SeqCst) {
        // A terminal that has vanished needs neither.
        let _ = write(LEAVE.as_bytes());
        let _ = terminal::disable_raw_mode();
    }
}

fn write(bytes: &[u8]) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(bytes).and_then(|()| stdout.flush())
}
