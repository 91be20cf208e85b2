//! No path leads outside the workspace.

use std::fs;

use crate::{FileError, LineRange};

use super::scratch::{Scratch, assert_says, mask, query};

#[test]
fn paths_resolve_through_links_that_stay_inside() {
    let scratch = Scratch::with(&[(".git/config", ""), ("src/lib.rs", "")]);
    scratch.link("src/meta", "../.git");
    scratch.link("absolute", scratch.root.join("src"));
    scratch.link("dangling", ".git/hooks/pre-commit");
    scratch.link("../alias", "workspace");
    let root = scratch.root.display();
    for (path, resolved) in [
        ("./src//lib.rs", "src/lib.rs"),
        ("src/meta/config", ".git/config"),
        ("src/meta/../new", "new"),
        ("missing/../absolute/meta", ".git"),
        ("dangling", ".git/hooks/pre-commit"),
        (&format!("{root}/src/new.rs"), "src/new.rs"),
        (&format!("{}/alias/src", scratch.root.parent().unwrap().display()), "src"),
        ("", "."),
    ] {
        assert_eq!(scratch.workspace.resolve(path).unwrap().to_string(), resolved, "{path}");
    }
}

#[test]
fn paths_that_lead_outside_are_refused() {
    let scratch = Scratch::with(&[("../outside/f", "theirs"), ("../workspace2/f", ""), ("a/f", "")]);
    let outside = scratch.root.with_file_name("outside");
    scratch.link("relative", "../outside");
    scratch.link("absolute", &outside);
    scratch.link("dangling", "../outside/new");
    let root = scratch.root.display();
    for path in [
        "../outside/f",
        "a/../../outside/f",
        "missing/../../outside/f",
        "relative/f",
        "absolute/f",
        "dangling",
        "~/f",
        &format!("{}/f", outside.display()),
        &format!("{root}/../outside/f"),
        &format!("{root}2/f"),
    ] {
        assert!(matches!(scratch.write(path, "x"), Err(FileError::Outside { .. })), "{path}");
    }
    assert!(matches!(scratch.glob("../*/f"), Err(FileError::Outside { .. })));
    assert!(matches!(scratch.glob("relative/*"), Err(FileError::Outside { .. })));
    assert_eq!(scratch.glob("f").unwrap(), "a/f\n");
}

#[test]
fn a_link_swapped_in_after_the_check_is_not_followed() {
    for (swapped, target) in [("dir", "../outside"), ("dir/f", "../../outside/f"), ("dir", ".git")] {
        let scratch = Scratch::with(&[("../outside/f", "theirs"), (".git/f", "theirs"), ("dir/f", "ours")]);
        let workspace = &scratch.workspace;
        let path = workspace.resolve("dir/f").unwrap();
        let draft = workspace.draft(&path).unwrap();
        fs::rename(scratch.root.join(swapped), scratch.root.join("moved")).unwrap();
        scratch.link(swapped, target);

        let raced = |error| matches!(error, Some(FileError::Raced { .. }));
        assert!(raced(workspace.read(&path, LineRange::default(), &mask).err()));
        assert!(raced(workspace.grep(query("t"), &path, &mask, &|| false).err()));
        assert!(raced(draft.write("x").unwrap().commit().err()));
        assert_eq!([scratch.get("../outside/f"), scratch.get(".git/f")], ["theirs"; 2]);
    }
}

#[test]
fn malformed_paths_are_named() {
    let scratch = Scratch::with(&[]);
    scratch.link("loop", "loop");
    assert_says(scratch.read("loop").unwrap_err(), "symbolic links");
    assert_says(scratch.read("a\0b").unwrap_err(), "NUL");
    assert_says(scratch.read(&"a/".repeat(3000)).unwrap_err(), "longer than");
}
