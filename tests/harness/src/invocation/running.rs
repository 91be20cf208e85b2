//! Watches a program while it runs.

use std::fs;
use std::ops::Deref;
use std::path::PathBuf;
use std::process::Child;

use serde_json::Value;

use super::{Output, exit_code, json_lines};
use crate::Process;
use crate::wait::poll;

/// A program that was started. It derefs to its [`Process`], for `pid`, `signal` and `kill`.
pub struct Running {
    pub(super) child: Child,
    pub(super) process: Option<Process>,
    pub(super) files: PathBuf,
    pub(super) title: String,
}

impl Running {
    /// Returns what the program has written to stdout so far.
    pub fn stdout(&self) -> String {
        self.printed("stdout")
    }

    /// Returns what the program has written to stderr so far.
    pub fn stderr(&self) -> String {
        self.printed("stderr")
    }

    /// Parses the whole lines that the program has written to stdout so far as JSON.
    pub fn json_lines(&self) -> Vec<Value> {
        json_lines(&self.stdout())
    }

    /// Waits until stdout contains `text`.
    #[track_caller]
    pub fn wait_for_stdout(&mut self, text: &str) {
        self.wait_for(&format!("{text:?} on stdout"), |running| running.stdout().contains(text).then_some(()));
    }

    /// Waits until stderr contains `text`.
    #[track_caller]
    pub fn wait_for_stderr(&mut self, text: &str) {
        self.wait_for(&format!("{text:?} on stderr"), |running| running.stderr().contains(text).then_some(()));
    }

    /// Calls `look` until it returns something. The test fails at once if the program ends first.
    #[track_caller]
    pub fn wait_for<T>(&mut self, what: &str, mut look: impl FnMut(&Self) -> Option<T>) -> T {
        let found = poll(|| {
            let ended = self.child.try_wait().unwrap().is_some();
            match look(self) {
                Some(found) => Some(Some(found)),
                None if ended => Some(None),
                None => None,
            }
        });
        match found.flatten() {
            Some(found) => found,
            None => panic!("waited in vain for {what} from {}", self.output()),
        }
    }

    /// Waits for the program to end.
    #[track_caller]
    pub fn wait(&mut self) -> Output {
        let ended = poll(|| self.child.try_wait().unwrap()).is_some();
        assert!(ended, "gave up waiting for the end of {}", self.output());
        self.output()
    }

    fn output(&mut self) -> Output {
        let code = self.child.try_wait().unwrap().map_or(-1, exit_code);
        Output { code, stdout: self.stdout(), stderr: self.stderr(), title: self.title.clone() }
    }

    fn printed(&self, stream: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.files.with_extension(stream)).unwrap()).into_owned()
    }
}

impl Deref for Running {
    type Target = Process;

    #[track_caller]
    fn deref(&self) -> &Process {
        self.process.as_ref().unwrap_or_else(|| panic!("`{}` ended at once: {}", self.title, self.stderr()))
    }
}
