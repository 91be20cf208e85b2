//! A virtual machine that boots, runs scripts and loses its power. It knows nothing of what the rounds test.

mod frame;
pub mod guest;
mod hardware;

use std::collections::BTreeMap;
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};
use std::{fs, thread};

pub use self::hardware::{BARE_DISK, FILE_SYSTEMS, Hardware};

/// How many serial ports the guest has for saying what no power cut may take back.
pub const WITNESSES: usize = 3;

/// Only a failing round waits this long, so it can afford a host that is very busy.
const PATIENCE: Duration = Duration::from_secs(15 * 60);

/// What the guest runs as its first process.
#[derive(Clone, Copy)]
pub enum Init {
    /// A shell on a root that is read-only. It boots several times as fast.
    Minimal,
    Systemd,
}

/// One boot. Dropping it cuts the power.
pub struct Machine<'a> {
    hardware: &'a Hardware,
    qemu: Child,
    frames: Receiver<Vec<u8>>,
    /// How many of each witness's lines have been forgotten.
    forgotten: [usize; WITNESSES],
}

/// What a script did.
#[derive(Debug)]
pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// The content of each regular file beneath a directory, by its relative path.
pub type Files = BTreeMap<String, String>;

impl<'a> Machine<'a> {
    /// Returns once the guest takes scripts.
    pub fn boot(hardware: &'a Hardware, init: Init) -> Self {
        let mut qemu = hardware.qemu(init).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("qemu starts");
        let mut port = qemu.stdout.take().unwrap();
        let (sender, frames) = mpsc::channel();
        thread::spawn(move || {
            while let Ok(frame) = frame::read(&mut port)
                && sender.send(frame).is_ok()
            {}
        });

        let machine = Self { hardware, qemu, frames, forgotten: [0; WITNESSES] };
        machine.receive("its boot");
        machine
    }

    /// Runs a script with `sh -e` as root. It ends when its output does, so redirect what it leaves running.
    pub fn try_run(&mut self, script: &str) -> Output {
        frame::write(self.qemu.stdin.as_mut().unwrap(), script.as_bytes()).expect("qemu runs");
        let [code, stdout, stderr] = std::array::from_fn(|_| self.receive(script));
        Output { code: code.parse().unwrap(), stdout, stderr }
    }

    /// Runs a script that must succeed, and gives its output.
    #[track_caller]
    pub fn run(&mut self, script: &str) -> String {
        let output = self.try_run(script);
        assert!(output.code == 0, "`{script}` failed: {output:#?}\n{}", self.console());
        output.stdout
    }

    /// Waits until the last command of a script succeeds.
    #[track_caller]
    pub fn run_until_true(&mut self, script: &str) {
        self.run(&format!("until {script}; do sleep 0.3; done"));
    }

    pub fn boot_id(&mut self) -> String {
        self.run("read id </proc/sys/kernel/random/boot_id; printf $id")
    }

    /// Mounts each of [`FILE_SYSTEMS`] under `/mnt`, which replays its log after a cut.
    pub fn mount_data_disks(&mut self) {
        self.run("modprobe -a virtio_blk crc32c_generic xfs btrfs");
        for (name, letter) in FILE_SYSTEMS.into_iter().zip('a'..) {
            self.run(&format!("mount -t {name} /dev/vd{letter} /mnt/{name}"));
        }
    }

    /// Reads a tree of ASCII files that nothing is writing.
    pub fn files(&mut self, directory: &str) -> Files {
        let script =
            format!("cd {directory}; find . -type f -printf '%s %P\\n'; printf :; find . -type f -exec cat {{}} +");
        let output = self.run(&script);
        let (listing, mut contents) = output.split_once(':').unwrap();

        let mut files = Files::new();
        for line in listing.lines() {
            let (size, path) = line.split_once(' ').unwrap();
            let (content, rest) = contents.split_at(size.parse().unwrap());
            files.insert(path.to_owned(), content.to_owned());
            contents = rest;
        }
        files
    }

    /// The whole lines that the guest has written to [`witness_device`] in this boot.
    pub fn witnessed(&self, number: usize) -> Vec<String> {
        let bytes = fs::read(self.hardware.file(&format!("witness{number}"))).unwrap();
        let text = String::from_utf8_lossy(&bytes);
        let lines = text.split_inclusive('\n').filter_map(|line| line.strip_suffix("\r\n"));
        lines.skip(self.forgotten[number]).map(str::to_owned).collect()
    }

    /// Leaves the lines so far out of [`Self::witnessed`].
    pub fn forget_witnessed(&mut self) {
        for number in 0..WITNESSES {
            self.forgotten[number] += self.witnessed(number).len();
        }
    }

    /// Waits for something that the host can see by itself, so that the guest is not disturbed.
    #[track_caller]
    pub fn wait_until(&self, what: &str, condition: impl Fn(&Self) -> bool) {
        let began = Instant::now();
        while !condition(self) {
            assert!(began.elapsed() < PATIENCE, "gave up waiting for {what}\n{}", self.console());
            thread::sleep(Duration::from_millis(20));
        }
    }

    /// Kills qemu. What was witnessed can still be read, until the next boot.
    pub fn cut_power(&mut self) {
        self.qemu.kill().expect("qemu is our child");
        self.qemu.wait().expect("qemu is our child");
    }

    fn receive(&self, what: &str) -> String {
        match self.frames.recv_timeout(PATIENCE) {
            Ok(frame) => String::from_utf8_lossy(&frame).into_owned(),
            Err(error) => panic!("the guest did not finish {what}: {error}\n{}", self.console()),
        }
    }

    fn console(&self) -> String {
        let console = fs::read(self.hardware.file("console")).unwrap_or_default();
        format!("The guest's console:\n{}", String::from_utf8_lossy(&console))
    }
}

impl Drop for Machine<'_> {
    fn drop(&mut self) {
        self.cut_power();
    }
}

/// The guest's name for a serial port whose lines the host keeps.
pub fn witness_device(number: usize) -> String {
    format!("/dev/ttyS{}", number + 1)
}

/// Makes a script that tries a command several times. On a busy host a client can lose patience with an emulated
/// daemon that is starting.
pub fn patiently(command: &str) -> String {
    [command; 10].join(" || ")
}

/// Makes any text one word of a script.
pub fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
