//! One call of a task: a way in which agents write files, with the files before and after it.
//!
//! Each step has a directory to itself, so the checker can tell what every file should hold from that one call's result.

use serde_json::{Value, json};

use crate::machine::{Files, quoted};
use crate::model;

/// Begins the line with which a command tells the witness that it runs.
pub const EFFECT: &str = "effect ";

/// The name of the directories that the workspace ignores, and that checkpoints therefore do not cover.
pub const IGNORED: &str = "ignored";

/// Each step's first file spans a few blocks.
const LINES: u32 = 2000;

pub struct Step {
    pub directory: String,
    pub call: Value,
    pub before: Files,
    pub after: Files,
}

fn numbers(first: u32, last: u32) -> String {
    (first..=last).map(|number| format!("{number}\n")).collect()
}

impl Step {
    /// `witness` is the file in which its command records that it ran.
    pub fn random(number: usize, witness: &str, dice: &mut fastrand::Rng) -> Self {
        let directory = format!("step{number}");
        let file = format!("{directory}/file");
        let other = format!("{directory}/other");
        let ignored = format!("{directory}/{IGNORED}/file");
        let old = numbers(1, LINES);
        let last = dice.u32(LINES + 1..2 * LINES);

        let shell = |command: String| model::shell(&format!("echo {EFFECT}{directory} >>{witness}; {command}"));
        let (call, after) = match dice.u8(..10) {
            0 => (shell(format!("seq 7 {last} >{file}")), vec![(&file, numbers(7, last))]),
            1 => (shell(format!("sed -i s/1/one/g {file}")), vec![(&file, old.replace('1', "one"))]),
            2 => (shell(format!("seq {} {last} >>{file}", LINES + 1)), vec![(&file, numbers(1, last))]),
            3 => (shell(format!("seq {last} >{other}")), vec![(&file, old.clone()), (&other, numbers(1, last))]),
            4 => (shell(format!("mv {file} {other}")), vec![(&other, old.clone())]),
            5 => (shell(format!("rm {file}")), vec![]),
            6 => (shell(format!("printf X 1<>{file}")), vec![(&file, old.replacen('1', "X", 1))]),
            // The size reaches the disk before the data, which is how files come back full of NULs.
            7 => {
                let new = numbers(1, last);
                let command = format!("truncate -s {} {other}; seq {last} 1<>{other}", new.len());
                (shell(command), vec![(&file, old.clone()), (&other, new)])
            }
            8 => {
                let command = format!("mkdir {directory}/{IGNORED}; seq {last} >{ignored}");
                (shell(command), vec![(&file, old.clone()), (&ignored, numbers(1, last))])
            }
            _ => {
                let call = json!({"tool": "write_file", "arguments": {"path": other, "content": "written\n"}});
                (call, vec![(&file, old.clone()), (&other, "written\n".to_owned())])
            }
        };

        let after = after.into_iter().map(|(path, content)| (path.clone(), content)).collect();
        Self { directory, call, before: Files::from([(file, old)]), after }
    }

    /// A script that makes [`Self::before`] in the workspace, once the step's directory exists.
    pub fn preparation(&self) -> String {
        format!("printf %s {} >{}/file", quoted(&numbers(1, LINES)), self.directory)
    }

    pub fn owns(&self, path: &str) -> bool {
        path.split('/').next() == Some(&self.directory)
    }
}
