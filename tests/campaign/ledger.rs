//! Keeps the jobs' and agents' own account of what they did, in files that Grinta knows nothing of.
//!
//! Each locks one byte of `locks`, at its [`Place`]. The lock belongs to the open file, which every
//! descendant inherits, so the kernel holds it exactly as long as any of them lives, wherever they went. A job also locks
//! its byte of `calls`, which no descendant inherits.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{Seek, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;
use serde_json::Value;

/// How many low bits of a session's number are its serial. The bits above them name its workspace.
const SERIAL_BITS: u32 = 16;
const FIELD_BITS: u32 = 16;
const TREES: &str = "locks";
const CALLS: &str = "calls";

pub fn session_number(workspace: u64, serial: u64) -> u64 {
    workspace << SERIAL_BITS | serial
}

pub fn workspace_of(session: u64) -> u64 {
    session >> SERIAL_BITS
}

/// The session, attempt and step that a process belongs to. One attempt of one session counts as one writer, however
/// many steps it takes.
#[derive(clap::Args, Clone, Copy, Debug, PartialEq, Eq)]
pub struct Place {
    pub session: u64,
    pub attempt: u64,
    pub step: u64,
}

impl Place {
    /// The attempt of a task's own set-ups and checks, each of which has a step of its own.
    pub const TASK: u64 = (1 << FIELD_BITS) - 2;
    /// The attempt of those that a merge runs.
    pub const MERGE: u64 = Self::TASK + 1;

    fn byte(self) -> u64 {
        (self.session << FIELD_BITS | self.attempt) << FIELD_BITS | self.step
    }

    fn at(byte: u64) -> Self {
        let field = |shift: u32| byte >> shift & ((1 << FIELD_BITS) - 1);
        Self { session: byte >> (2 * FIELD_BITS), attempt: field(FIELD_BITS), step: field(0) }
    }

    /// Returns whether the two are different writers in the same workspace.
    fn conflicts_with(self, other: Self) -> bool {
        let are_different = match [self, other].map(|place| place.attempt >= Self::TASK) {
            [false, false] => (self.session, self.attempt) != (other.session, other.attempt),
            [true, true] => self != other,
            // An agent lives on while its work is checked.
            [true, false] | [false, true] => false,
        };
        workspace_of(self.session) == workspace_of(other.session) && are_different
    }
}

/// The directory that holds one site's locks and notes.
#[derive(Clone)]
pub struct Ledger(PathBuf);

impl Ledger {
    pub fn create(site: &Path) -> Self {
        let directory = site.join("ledger");
        fs::create_dir(&directory).unwrap();
        for file in [TREES, CALLS] {
            fs::write(directory.join(file), "").unwrap();
        }
        Self(directory)
    }

    /// Returns the ledger of the site whose copy of this program is running.
    pub fn of_this_site() -> Self {
        Self(std::env::current_exe().unwrap().parent().unwrap().with_file_name("ledger"))
    }

    pub fn directory(&self) -> &Path {
        &self.0
    }

    /// Holds `place` for as long as the file is open, and notes any other writer in the workspace.
    pub fn enter(&self, place: Place) -> File {
        let locks = self.hold(TREES, place);
        let alive = self.alive();
        for rival in alive.iter().filter(|other| place.conflicts_with(**other)) {
            self.note("overlaps", format!("{place:?} began while {rival:?} lived").into());
        }
        if crate::night::is_task(place.session) {
            self.note_company(&alive);
        }
        locks
    }

    /// Has a call count as running at `place` for as long as the file is open.
    pub fn begin_call(&self, place: Place) -> File {
        self.hold(CALLS, place)
    }

    fn hold(&self, file: &str, place: Place) -> File {
        let locks = File::open(self.0.join(file)).unwrap();
        fcntl(&locks, FcntlArg::F_OFD_SETLK(&lock(libc::F_RDLCK, place.byte()..place.byte() + 1))).unwrap();
        locks
    }

    /// Notes the tasks that were at work at one moment. A search takes time, so only places that a second one finds
    /// too are known to have been held together. A merge takes no place in the queue.
    fn note_company(&self, alive: &[Place]) {
        let together = self.alive().into_iter().filter(|place| alive.contains(place) && place.attempt != Place::MERGE);
        let tasks: BTreeSet<u64> = together.map(|place| place.session).collect();
        self.note("company", Vec::from_iter(tasks).into());
    }

    /// Returns the places that have a living process.
    pub fn alive(&self) -> Vec<Place> {
        self.held(TREES)
    }

    /// Returns the places at which a job, a set-up or a check is still running itself.
    pub fn calls(&self) -> Vec<Place> {
        self.held(CALLS)
    }

    fn held(&self, file: &str) -> Vec<Place> {
        let locks = File::open(self.0.join(file)).unwrap();
        let mut found = Vec::new();
        let mut unsearched = Vec::new();
        unsearched.push(0..i64::MAX as u64);
        while let Some(range) = unsearched.pop() {
            let mut held = lock(libc::F_WRLCK, range.clone());
            fcntl(&locks, FcntlArg::F_OFD_GETLK(&mut held)).unwrap();
            if i32::from(held.l_type) != libc::F_UNLCK {
                let byte = held.l_start as u64;
                found.push(Place::at(byte));
                unsearched.extend([range.start..byte, byte + 1..range.end].into_iter().filter(|rest| !rest.is_empty()));
            }
        }
        found
    }

    /// Adds a line with one write, so that no kill leaves half of it. Returns a number that grows with each.
    pub fn note(&self, topic: &str, line: Value) -> u64 {
        let mut file = File::options().create(true).append(true).open(self.0.join(topic)).unwrap();
        file.write_all(format!("{line}\n").as_bytes()).unwrap();
        file.stream_position().unwrap()
    }

    pub fn notes(&self, topic: &str) -> Vec<Value> {
        json_lines(&fs::read_to_string(self.0.join(topic)).unwrap_or_default())
    }
}

/// Parses the lines of `text` that are JSON. A program that was killed may have left half a line.
pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

fn lock(kind: i32, bytes: Range<u64>) -> libc::flock {
    let l_start = bytes.start as i64;
    let l_len = (bytes.end - bytes.start) as i64;
    libc::flock { l_type: kind as i16, l_whence: libc::SEEK_SET as i16, l_start, l_len, l_pid: 0 }
}
