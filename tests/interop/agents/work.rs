//! Every agent does ordinary work under approvals, through a handover and in a worktree, and it can be undone.

use std::path::Path;

use grinta_harness::model::Reply;
use grinta_harness::{Agent, world};

use super::{members, own_config, prepare, script};

fn asks_and_is_rewound(program: Agent) {
    let world = world!();
    let made = world.path("made");
    let [approved, denied] = ["echo new >notes; echo written", "touch denied"];
    let calls = [
        program.shell("cat notes"),
        program.shell(approved),
        program.shell("cat missing"),
        program.create(&made, "first"),
        program.edit(&made, "first", "edited"),
        program.shell(denied),
    ];
    let model = script(&world, program, calls.into_iter().chain([Reply::text("Done.")]).collect());
    world.write("notes", "old words\n");
    let session = world.start(["--agent", program.name(), "--autonomy", "conservative", "the task"]);
    for (asked, answer) in [(approved, "approve"), ("+first", "approve"), ("+edited", "approve"), (denied, "deny")] {
        session.wait().exits(3).stderr_has(asked);
        if asked == approved {
            world.grinta(["daemon", "restart"]).ok();
        }
        session.grinta(answer).ok();
    }
    session.wait().exits(0).stdout_has("Done.");
    world.assert_no_payloads();

    let missing = if program == Agent::Gemini { "ok" } else { "failed" };
    assert_eq!(members(&session, "call_finished", "status"), ["ok", "ok", missing, "ok", "ok", "refused"]);
    let outputs = members(&session, "call_finished", "output");
    for (output, expected) in outputs.iter().zip(["old words", "written"]) {
        assert_eq!(output.as_str().unwrap().trim_end(), expected);
    }
    assert_eq!(session.events_of("agent_started").len(), 1, "the restart of the daemon reached the agent");
    assert!(session.show()["usage"]["input"].as_u64() > Some(0));
    assert_eq!(model.rejections(), [""; 0]);
    assert!(world.read("notes") == "new\n" && world.read("made") == "edited\n" && !world.path("denied").exists());

    session.grinta("rewind").args(["start", "--yes"]).ok();
    assert!(world.read("notes") == "old words\n" && !made.exists());
}
on_every_agent!(asks_and_is_rewound);

fn works_in_a_worktree(program: Agent) {
    let (world, model) = prepare(program, vec![program.shell("touch made"), Reply::text("Done.")]);
    let instructions = match program {
        Agent::Claude => "CLAUDE.md",
        Agent::Gemini => "GEMINI.md",
        Agent::Codex | Agent::OpenCode => "AGENTS.md",
    };
    world.write(instructions, "Write in the manner of a lighthouse keeper.\n");
    world.commit_all();
    own_config::trust_in_gemini(&world);
    let trusted = world.home.join(".gemini/trustedFolders.json");
    let trusted_before = world.read(&trusted);

    let session = world.start(["--agent", program.name(), "--autonomy", "full", "--worktree", "the task"]);
    session.wait().exits(0).stdout_has("Done.");
    let worktree = session.show()["worktree"]["path"].clone();
    assert!(Path::new(worktree.as_str().unwrap()).join("made").exists() && !world.path("made").exists());
    let first = model.requests().into_iter().find(|request| !program.is_aside(request)).unwrap();
    assert!(first.text.contains("lighthouse keeper"));
    assert_eq!(world.read(&trusted), trusted_before);
}
on_every_agent!(works_in_a_worktree);
