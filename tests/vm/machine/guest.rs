//! The guest's end of the control port. It runs the host's scripts as root, one at a time.

use std::fs::File;
use std::process::{Command, Stdio};

use grinta_harness::wait_for;

use super::frame;

/// The first port of the first virtio device.
const PORT: &str = "/dev/vport0p1";

/// Returns once the host has gone, which ends the guest too.
pub fn obey() {
    let mut port = wait_for("the control port", || File::options().read(true).write(true).open(PORT).ok());
    frame::write(&mut port, b"").unwrap();

    while let Ok(script) = frame::read(&mut port) {
        let script = String::from_utf8(script).unwrap();
        let output = Command::new("sh").args(["-ec", &script]).stdin(Stdio::null()).output().unwrap();

        let code = output.status.code().unwrap_or(-1).to_string();
        for part in [code.as_bytes(), &output.stdout, &output.stderr] {
            frame::write(&mut port, part).unwrap();
        }
    }
}
