//! Reads stdin for a command's terminal.

use std::io::{self, Read};

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

/// Ctrl-\, as a terminal sends it and as the kitty keyboard protocol does.
const DETACH_KEYS: [&[u8]; 2] = [b"\x1c", b"\x1b[92;5u"];
/// Ctrl-D. The first ends an unfinished line, and one on an empty line ends the input.
const END_OF_FILE: u8 = 0x04;
/// Reads that wait for the command. Past this, stdin is not read.
const QUEUED_READS: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    /// A person, who can detach. If the keyboard goes, so has the person.
    Keyboard,
    /// All the input that the command will get.
    Whole,
    /// Some input, for a command that others may type into later.
    Part,
}

/// Reads on a thread, because the only read that leaves stdin's flags alone is one that blocks.
pub fn read(source: Source, detached: CancellationToken) -> mpsc::Receiver<Vec<u8>> {
    let (sender, keys) = mpsc::channel(QUEUED_READS);
    std::thread::spawn(move || {
        let (mut buffer, mut last) = ([0; 4096], b'\n');
        while let Ok(count @ 1..) = io::stdin().read(&mut buffer) {
            let typed = &buffer[..count];
            let detaches = |at: &usize| DETACH_KEYS.iter().any(|key| typed[*at..].starts_with(key));
            let detach = (0..count).find(detaches).filter(|_| source == Source::Keyboard);
            if sender.blocking_send(typed[..detach.unwrap_or(count)].to_vec()).is_err() || detach.is_some() {
                break;
            }
            last = typed[count - 1];
        }
        match source {
            Source::Keyboard => detached.cancel(),
            Source::Whole => drop(sender.blocking_send(vec![END_OF_FILE; if last == b'\n' { 1 } else { 2 }])),
            Source::Part => {}
        }
    });
    keys
}
