//! Each way to install Grinta gives both programs, and they work away from the checkout for an ordinary user.

use std::fs;
use std::path::Path;

use grinta_harness::{World, installed, world};
use nix::unistd::geteuid;

const NOBODY: &str = "65534";

/// `programs` is inside the world.
fn check_drill(world: &World, programs: &Path) {
    let mut drill = world.program(programs.join("grinta")).args(["drill"]).env("TMPDIR", &world.home);
    if geteuid().is_root() {
        world.program("chown").args(["-R", NOBODY]).args([world.root()]).ok();
        drill = drill.under(["setpriv", "--reuid", NOBODY, "--regid", NOBODY, "--clear-groups"]);
    }
    drill.ok().stdout_has("The drill passed.");
    world.wait_for_no_processes();
}

fn check_cargo_install(root: &str) {
    let world = world!();
    world.program("cp").args(["-r"]).args([installed(root).join("bin"), world.home.clone()]).ok();
    assert_eq!(world.sh("ls ~/bin").ok().stdout, "grinta\ngrintad\n");
    check_drill(&world, &world.home.join("bin"));
}

#[test]
fn cargo_install_from_a_path_passes_the_drill() {
    check_cargo_install("grinta/from-path");
}

#[test]
fn cargo_install_from_a_git_url_passes_the_drill() {
    check_cargo_install("grinta/from-git");
}

#[test]
fn the_debian_package_installs_whole_and_passes_the_drill() {
    let world = world!();
    let build = world.program(concat!(env!("CARGO_MANIFEST_DIR"), "/packaging/build-deb"));
    let build = build.args(["--output", ".", "--binaries"]).args([world.grinta.parent().unwrap()]);
    // Compressing programs of the dev profile would take longer than all the rest.
    let package = build.env("DPKG_DEB_COMPRESSOR_TYPE", "none").ok().stdout;
    world.program("dpkg-deb").args(["--field", package.trim(), "Depends"]).ok().stdout_has("libc6 (>=");

    // The scratch root has no record of the C library, which the programs find on this machine.
    let root = world.root().join("system");
    fs::create_dir_all(root.join("var/lib/dpkg")).unwrap();
    let dpkg = world.program("dpkg").args(["--force-not-root", "--force-depends", "--log=/dev/null", "--root"]);
    dpkg.args([&root]).args(["--install", package.trim()]).ok();

    let share = root.join("usr/share");
    for (page, words) in [("grinta", "drill"), ("grinta-run", "on-approval"), ("grintad-reap-lineage", "dry-run")] {
        let render = world.sh("zcat \"$0\" | groff -k -man -ww -Tascii -P-cbou");
        let rendered = render.args([share.join(format!("man/man1/{page}.1.gz"))]).ok().stdout_has(words);
        assert_eq!(rendered.stdout_has("Example").stderr, "");
    }
    for script in [
        "bash-completion/completions/grinta",
        "zsh/vendor-completions/_grinta",
        "fish/vendor_completions.d/grinta.fish",
    ] {
        assert!(world.read(share.join(script)).contains("on-approval"), "{script}");
    }

    let unit = world.read(root.join("usr/lib/systemd/user/grintad.service"));
    let unit = world.write("grintad.service", unit.replace("=/usr/bin/", &format!("={}/usr/bin/", root.display())));
    // It only warns of a misspelt key or value.
    let verified = world.program("systemd-analyze").args(["verify", "--user", "--man=no"]).args([unit]).ok();
    assert!(!verified.stderr.contains("grintad"), "{verified}");

    check_drill(&world, &root.join("usr/bin"));
}
