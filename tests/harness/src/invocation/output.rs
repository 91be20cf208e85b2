//! Checks how a program ended, and what it printed.

use std::fmt;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use serde_json::Value;

/// How a program ended, and what it printed. Each assertion shows all of that when it fails.
#[derive(Clone, Debug)]
pub struct Output {
    /// The exit code, or 128 plus the signal that killed it.
    pub code: i32,
    /// Everything that the program wrote to stdout.
    pub stdout: String,
    /// Everything that the program wrote to stderr.
    pub stderr: String,
    pub(super) title: String,
}

impl Output {
    /// Asserts that the program ended with this exit code.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(self.code == code, "expected exit code {code} from {self}");
        self
    }

    /// Asserts that stdout contains `text`.
    #[track_caller]
    pub fn stdout_has(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "expected {text:?} on the stdout of {self}");
        self
    }

    /// Asserts that stderr contains `text`.
    #[track_caller]
    pub fn stderr_has(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "expected {text:?} on the stderr of {self}");
        self
    }

    /// Parses stdout as one JSON value.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("not JSON ({error}) from {self}"))
    }

    /// Parses each whole line of stdout as JSON.
    pub fn json_lines(&self) -> Vec<Value> {
        json_lines(&self.stdout)
    }
}

impl fmt::Display for Output {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { code, stdout, stderr, title } = self;
        let state = if *code < 0 { "still running".to_owned() } else { format!("exit code {code}") };
        write!(formatter, "`{title}` ({state})\n--- stdout\n{}\n--- stderr\n{}", tail(stdout), tail(stderr))
    }
}

pub(crate) fn exit_code(status: ExitStatus) -> i32 {
    status.code().or(status.signal().map(|signal| 128 + signal)).expect("it has ended")
}

pub(crate) fn json_lines(text: &str) -> Vec<Value> {
    let whole = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    whole.map(|line| serde_json::from_str(line).unwrap_or_else(|error| panic!("not JSON ({error}): {line}"))).collect()
}

/// Returns the last lines of `text`, cut to a size that suits a failure report.
pub(crate) fn tail(text: &str) -> String {
    const LINES: usize = 40;
    let lines: Vec<&str> = text.lines().collect();
    lines[lines.len().saturating_sub(LINES)..].iter().map(|line| format!("{line:.400}")).collect::<Vec<_>>().join("\n")
}
