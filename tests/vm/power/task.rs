//! One session's work across a cut: its start, what the host witnessed of it, and what its user does after the boot.

use std::collections::BTreeMap;

use serde_json::Value;

use super::step::{EFFECT, IGNORED, Step};
use crate::machine::{FILE_SYSTEMS, Files, Machine, patiently, quoted, witness_device};
use crate::model;

pub struct Task {
    /// Which of the three daemons has it. Each keeps its state on one file system, and has one witness.
    pub daemon: usize,
    pub name: String,
    /// Where the workspace lies, which may or may not be beside the daemon's state.
    pub file_system: &'static str,
    pub steps: Vec<Step>,
    /// The directory of each step whose command has begun, once for each time.
    pub effects: Vec<String>,
    /// The events that the client printed before the cut.
    pub acknowledged: Vec<Value>,
    /// The workspace as the cut left it.
    pub after_cut: Files,
    /// What the user then made of some paths. `None` is a deletion.
    pub user_edits: BTreeMap<String, Option<String>>,
}

/// The client, aimed at one of the three daemons.
pub fn grinta(daemon: usize) -> String {
    format!("HOME=/run/home grinta --state-dir /mnt/{}/state", FILE_SYSTEMS[daemon])
}

/// Returns once the daemon that `client` is aimed at answers.
pub fn start_daemon(machine: &mut Machine, client: &str) {
    machine.run(&patiently(&format!("{client} daemon start")));
}

impl Task {
    /// One task for each daemon, and one workspace on each file system.
    pub fn one_for_each_daemon(cut: u64, dice: &mut fastrand::Rng) -> Vec<Self> {
        let shift = dice.usize(..FILE_SYSTEMS.len());
        let task = |daemon| Self {
            daemon,
            name: format!("cut{cut}"),
            file_system: FILE_SYSTEMS[(daemon + shift) % FILE_SYSTEMS.len()],
            steps: (0..dice.usize(2..=4)).map(|number| Step::random(number, &witness(daemon), dice)).collect(),
            effects: Vec::new(),
            acknowledged: Vec::new(),
            after_cut: Files::new(),
            user_edits: BTreeMap::new(),
        };
        (0..FILE_SYSTEMS.len()).map(task).collect()
    }

    pub fn workspace(&self) -> String {
        format!("/mnt/{}/{}", self.file_system, self.name)
    }

    /// Makes the workspace. It is on disk only after a `sync`.
    pub fn prepare(&self, machine: &mut Machine) {
        let directories: Vec<_> =
            self.steps.iter().map(|step| format!("{}/{}", self.workspace(), step.directory)).collect();
        let files: Vec<_> = self.steps.iter().map(Step::preparation).collect();
        machine.run(&format!("mkdir -p {}; cd {}; {}", directories.join(" "), self.workspace(), files.join("; ")));
        machine.run(&format!("echo {IGNORED}/ >{}/.gitignore", self.workspace()));
    }

    /// A script that starts the session, and leaves its client printing events to the witness.
    pub fn start(&self, boot: &str) -> String {
        let calls: Vec<_> = self.steps.iter().map(|step| step.call.clone()).collect();
        let prompt = quoted(&model::prompt(boot, &calls));
        let run = format!("run --json -C {} --name {} {prompt}", self.workspace(), self.name);
        format!("{} {run} >{} 2>/dev/console &", grinta(self.daemon), witness(self.daemon))
    }

    /// Notes what the present boot's witness has of this task.
    pub fn take_testimony(&mut self, machine: &Machine) {
        for line in machine.witnessed(self.daemon) {
            match line.strip_prefix(EFFECT) {
                Some(directory) => self.effects.push(directory.to_owned()),
                None => {
                    self.acknowledged.push(serde_json::from_str(&line).unwrap_or_else(|_| panic!("witnessed {line}")))
                }
            }
        }
    }

    /// Changes a file of a step that has run, before any daemon starts. Three of the four edits look like tears.
    pub fn edit_as_user(&mut self, machine: &mut Machine, dice: &mut fastrand::Rng) {
        let begun: Vec<_> = self.steps.iter().filter(|step| self.effects.contains(&step.directory)).collect();
        let Some(step) = dice.choice(begun) else { return };
        let editable: Vec<_> = step.after.keys().filter(|path| !path.contains(IGNORED)).collect();
        let Some(path) = dice.choice(editable) else { return };

        let content = match dice.u8(..4) {
            0 => Some("the user's own words\n".to_owned()),
            1 => Some(String::new()),
            2 => step.before.get(path).cloned(),
            _ => None,
        };
        let edit = match &content {
            Some(content) => format!("printf %s {} >{path}", quoted(content)),
            None => format!("touch {path}; rm {path}"),
        };
        // A second cut must not take the edit.
        machine.run(&format!("cd {}; {edit}; sync -f .", self.workspace()));
        self.user_edits.insert(path.clone(), content);
    }
}

/// A link to the daemon's witness. A command that named the device itself would count as dangerous.
fn witness(daemon: usize) -> String {
    format!("/run/witness{daemon}")
}

/// Gives a new boot the user's config and the links to the witnesses.
pub fn furnish(machine: &mut Machine) {
    let config = "/run/home/.config/grinta";
    machine.run(&format!("mkdir -p {config}; printf %s {} >{config}/config.toml", quoted(&model::config())));
    for daemon in 0..FILE_SYSTEMS.len() {
        machine.run(&format!("ln -s {} {}", witness_device(daemon), witness(daemon)));
    }
}
