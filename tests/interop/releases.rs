//! A session that each release stored can go on, and can be rewound.

use std::fs;

use grinta_harness::world;

#[test]
fn a_stored_session_takes_another_turn_and_is_rewound() {
    let folder = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/releases")).unwrap();
    let releases: Vec<_> = folder.map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect();
    assert!(!releases.is_empty());
    for release in releases {
        let world = world!();
        world.program("tar").args(["-xf"]).args([release.join("state.tar.gz")]).dir(world.root()).ok();
        // The sessions were recorded under /mnt.
        let root = world.root().to_str().unwrap();
        let bind = r#"mount --bind "$0" /mnt && exec "$@""#;
        let _daemon = world.grintad(["serve"]).under(["unshare", "--mount", "sh", "-c", bind, root]).serving();
        let session = world.session("edited");
        session.send("Go on");
        session.wait().exits(0).stdout_has("The second turn is done.");
        assert_eq!(world.read("notes.txt"), "after\n");
        session.grinta("rewind").args(["start", "--yes"]).ok();
        assert_eq!(world.read("notes.txt"), "before\n");
    }
}
