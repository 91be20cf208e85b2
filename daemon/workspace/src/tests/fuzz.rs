//! Mutated patches, and mutated settings of a repository.

use std::fs;

use grinta_fuzz::Target;

use super::scratch::{Scratch, mask};
use crate::{FilePatch, GitRefs, PatchOperation, parse_patch};

const FILE: &str = "def a():\r\n    x = 1\r\n\r\ndef b():\n    é = 2";

#[test]
fn no_added_line_of_a_patch_is_lost() {
    let samples = [
        "*** Update File: f\n@@ def a():\n-    x = 1\n+    x = 2\n\n@@ -4 +4 @@ def b\n-    é = 2\n+z\n*** End of File",
        "*** Add File: g\n+one\n\n+two\n*** Delete File: h\n*** Update File: f\n*** Move to: i\n def a():\n+    pass",
    ];
    let samples = samples.map(|body| format!("*** Begin Patch\n{body}\n*** End Patch\n"));
    let scratch = Scratch::with(&[("f", FILE)]);
    let path = scratch.workspace.resolve("f").unwrap();

    Target::new("patches", samples).words("@@ + - *** é \t \n").inputs(1500).may_allocate(4 << 20).run(|input, _| {
        let patch = String::from_utf8_lossy(input);
        let Ok(files) = parse_patch(&patch) else { return false };
        let added: String = files.iter().map(added_text).collect();
        let body = patch.trim().strip_suffix("*** End Patch").unwrap();
        for line in body.lines().filter_map(|line| line.strip_prefix('+')) {
            assert!(added.contains(line.trim_end()), "{line:?} was passed over");
        }

        for file in &files {
            if let PatchOperation::Update { hunks, .. } = &file.operation {
                // Whether they fit or not, placing the hunks must end. Nothing is written.
                let _ = scratch.workspace.draft(&path).unwrap().apply_hunks(hunks, &mask);
            }
        }
        true
    });
}

fn added_text(file: &FilePatch) -> String {
    match &file.operation {
        PatchOperation::Add(content) => content.clone(),
        PatchOperation::Update { hunks, .. } => hunks.iter().map(|hunk| hunk.new.as_str()).collect(),
        PatchOperation::Delete => String::new(),
    }
}

#[test]
fn no_line_of_a_repositorys_settings_hides_one_before_it() {
    let sample = "[core] bare = false ; why\n[remote \"Origin\"]\n\turl = \"a#b\"\n\tmirror\n";
    let scratch = Scratch::with(&[(".git/HEAD", "ref: refs/heads/main\n"), (".git/config", "")]);
    let refs = GitRefs::of(&scratch.root).unwrap();
    Target::new("git's settings", [sample]).words("[ ] \" = # ; \\ é").may_allocate(4 << 20).run(|input, _| {
        fs::write(scratch.root.join(".git/config"), [b"[push]\ndefault = matching\n", input].concat()).unwrap();
        let settings = refs.settings(&[]);
        assert_eq!(settings["push.default"][0], "matching");
        settings.contains_key("remote.Origin.mirror")
    });
}
