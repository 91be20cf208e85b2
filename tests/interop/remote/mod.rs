//! `grinta --host`, through a real ssh and a real sshd on loopback.

mod commands;
mod cuts;
mod insiders;
mod logins;
mod network;
mod queue;
mod tui;

use std::os::fd::OwnedFd;
use std::os::unix::fs::symlink;
use std::process::Stdio;

use grinta_harness::{Invocation, World, installed, world};

use self::network::{Listener, Network};

/// Gives sshd its own users, system profile and empty directory, and hides the near machine's files from it.
const FAR_MACHINE: &str = r#"
mount --bind "$1/passwd" /etc/passwd && mount --bind "$1/profile" /etc/profile && mount -t tmpfs none "$2" &&
mount -t tmpfs none /var && mkdir /var/empty &&
exec "$3" -i -f "$1/sshd_config" -E "$1/sshd.log""#;

/// Two worlds that share only a network. For the near one's ssh, `devbox` is the far one across that network.
struct Machines {
    network: Network,
    _sshd: Listener,
    near: World,
    far: World,
}

impl Machines {
    fn new() -> Self {
        let near = world!();
        let far = world!();
        let sshd = start_sshd(&far, &near);
        let network = Network::to(sshd.port);
        install_ssh(&near, &far, network.listener.port);
        install_ssh(&far, &far, sshd.port);
        Self { network, _sshd: sshd, near, far }
    }

    /// Prepares `grinta --host devbox ARGS` on the near machine.
    fn grinta<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> Invocation<'_> {
        self.near.grinta(["--host", "devbox"]).args(args)
    }

    /// Prepares `grinta --host devbox COMMAND -C WORKSPACE ARGS`, with a path that only the far machine can follow.
    fn at_work<'a>(&self, command: &'a str, args: impl IntoIterator<Item = &'a str>) -> Invocation<'_> {
        self.grinta([command, "-C", "~/work"]).args(args)
    }

    fn assert_no_near_daemon(&self) {
        let made: Vec<_> = std::fs::read_dir(&self.near.state_dir).into_iter().flatten().flatten().collect();
        assert!(made.iter().all(|entry| entry.file_name() == "drafts"), "{made:?}");
    }
}

/// Serves logins to `far` as the user `dev`, whose profile alone says where the state directory is.
fn start_sshd(far: &World, near: &World) -> Listener {
    let etc = far.root().join("etc");
    let home = far.home.display();
    far.write(etc.join("passwd"), format!("dev:*:0:0::{home}:/bin/bash\nsshd:*:65534:65534::/:/bin/false\n"));
    far.write(etc.join("profile"), "PATH=/usr/bin:/bin\n");
    for key in ["host", "user"] {
        let keygen = far.program(installed("openssh/bin/ssh-keygen"));
        keygen.args(["-q", "-t", "ed25519", "-N", "", "-f"]).args([etc.join(key)]).ok();
    }
    let directory = etc.display();
    far.write(
        etc.join("sshd_config"),
        format!(
            "HostKey {directory}/host\nAuthorizedKeysFile {directory}/user.pub\nStrictModes no\nPermitRootLogin yes\n\
             PasswordAuthentication no\nKbdInteractiveAuthentication no\nPermitUserRC no\nDisableForwarding yes\n\
             SetEnv PATH={home}/bin:/usr/bin:/bin\n"
        ),
    );

    std::fs::create_dir(far.home.join("bin")).unwrap();
    symlink(&far.grintad, far.home.join("bin/grintad")).unwrap();
    symlink(&far.workspace, far.home.join("work")).unwrap();
    let profile = format!(
        "echo Welcome\numask 027\nexport GRINTA_STATE_DIR={:?} XDG_RUNTIME_DIR={:?} SIDE=far\n",
        far.state_dir,
        far.runtime_dir()
    );
    far.write(far.home.join(".profile"), profile);

    let sshd = far.sh(FAR_MACHINE).args(["sh"]).args([&etc, near.root(), &installed("openssh/bin/sshd")]);
    let mut sshd = sshd.under(["unshare", "--mount"]).command();
    Listener::start(move |stream| {
        stream.set_nodelay(true).unwrap();
        let socket = || OwnedFd::from(stream.try_clone().unwrap());
        let mut login = sshd.stdin(socket()).stdout(socket()).spawn().unwrap();
        sshd.stdin(Stdio::null()).stdout(Stdio::null());
        std::thread::spawn(move || login.wait());
    })
}

/// Gives `world` an `ssh` that reads only a config of its own, in which every name leads to this port of loopback.
fn install_ssh(world: &World, far: &World, port: u16) {
    let etc = far.root().join("etc");
    let known = world.write(world.home.join(".ssh/known_hosts"), format!("far {}", far.read(etc.join("host.pub"))));
    let config = format!(
        "Host stranger\n  User nobody\nHost *\n  HostName 127.0.0.1\n  Port {port}\n  User dev\n  HostKeyAlias far\n  \
         IdentityFile {:?}\n  IdentitiesOnly yes\n  UserKnownHostsFile {known:?}\n  GlobalKnownHostsFile /dev/null\n  \
         StrictHostKeyChecking yes\n  UpdateHostKeys no\n",
        etc.join("user")
    );
    let config = world.write(world.home.join(".ssh/config"), config);
    let script = format!("#!/bin/sh\nexec {:?} -F {config:?} \"$@\"\n", installed("openssh/bin/ssh"));
    world.write_program(world.home.join("bin/ssh"), &script);
    world.set_env("PATH", format!("{}/bin:/usr/sbin:/usr/bin:/bin", world.home.display()));
}
